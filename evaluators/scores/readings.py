"""Decides which report of each metric counts, or why none does. docs/scores.md states these rules."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evolve.core.text import one_line
from evolve.evaluators.scores import advice
from evolve.evaluators.scores.lines import Name
from evolve.evaluators.scores.series import Place, Report, Series
from evolve.evaluators.scores.stream import Figures, OtherMetrics, Stream

_QUOTED = 300  # characters of a line


@dataclass(frozen=True)
class Reading:
    """What an execution said of one metric. It has a `problem` unless the value can be used."""

    value: float = math.nan
    problem: str | None = None  # ends a sentence that begins "The command"
    line: str = ""  # where the value came from
    form: str = ""  # its unit, and where it stood; empty for a bare number at the start of a line
    curve: tuple[float, ...] = ()
    reports: int = 0  # how many values the curve had before it was thinned


@dataclass
class Readings:
    named: dict[str, Reading] = field(default_factory=dict)  # the task's metrics that were reported, in its spelling
    extras: OtherMetrics = field(default_factory=OtherMetrics)

    def metrics(self) -> dict[str, float]:
        """The finite values. Those that the task names come first."""
        taken = {name.casefold() for name in self.named}
        named = {name: reading.value for name, reading in self.named.items() if not reading.problem}
        others = {name: value for name, value in self.extras.values.items() if name.casefold() not in taken}
        return {name: value for name, value in (named | others).items() if math.isfinite(value)}


def printed(output: Stream, errors: Stream) -> Readings:
    """The order between two streams is unknown, so standard output wins over standard error."""
    found = {name: _choose(name, output.figures[name], errors.figures[name]) for name in output.figures}
    readings = Readings({name: reading for name, reading in found.items() if reading}, errors.extras)
    readings.extras.note_all(output.extras.values)
    readings.extras.feedback = output.extras.feedback or errors.extras.feedback
    readings.extras.examples = output.extras.examples or errors.extras.examples
    return readings


def returned(result: Mapping[str, object], wanted: Iterable[str], shown: Readings) -> Readings:
    """A function's result. What it printed on the way, `shown`, only starts the curves."""
    readings = Readings()
    readings.extras.note_all(result)
    by_name = {name.casefold(): value for name, value in result.items()}
    for name in wanted:
        if name.casefold() in by_name:
            series = Series()
            progress = shown.named.get(name, Reading())
            earlier = progress.curve
            last = Report.of("", by_name[name.casefold()])
            for order, value in enumerate(earlier[:-1] if earlier[-1:] == (last.value,) else earlier):
                series.add(order, Report("", value))
            series.add(len(earlier), last)
            reading = last_of(name, series)
            readings.named[name] = replace(reading, reports=reading.reports + progress.reports - len(earlier))
    return readings


def last_of(name: str, series: Series, place: str = "", others: Sequence[Series] = ()) -> Reading:
    """The reading that a series ends in. An earlier report never stands in for the last."""
    last, before, line = series.last, series.before, _quoted(series.last)
    curve, reports = series.curve(others)
    if last.value is None:
        problem = f"last reported {name!r} in a form that is not one number: {line!r}.{advice.PATTERN}"
    elif not math.isfinite(last.value):
        problem = f"gave {name} = {last.value}, which is not a finite number" + (f": {line!r}." if line else ".")
    # A bare `name: number` line is a script's own last word, whatever its progress lines showed.
    elif before and before.unit != last.unit and not last.plain:
        problem = f"changed the unit of {name!r}: {line!r} follows {_quoted(before)!r}.{advice.UNITS}"
    else:
        return Reading(last.value, None, line, ", ".join(filter(None, (last.unit, last.split, place))), curve, reports)
    return Reading(problem=problem, line=line, curve=curve, reports=reports)


def _choose(name: str, *streams: Figures) -> Reading | None:
    """`streams` come in order of preference."""
    leading = [(series, figures) for figures in streams for series in _leading(figures)]
    if leading:
        series, figures = max(leading, key=lambda pair: (pair[0].has_plain, pair[0].last.place))
        progress = [other for other in figures.values() if other is not series and other.last.figure == ("", "", 0)]
        return last_of(name, series, others=progress)
    mentions = {figure: series for figures in reversed(streams) for (_, figure), series in _inside(figures).items()}
    readable = {figure: series for figure, series in mentions.items() if series.readable} or mentions
    # "val loss" means itself, even beside "best val loss". A single word is too vague for that.
    if Name(name).is_compound and (exact := {f: series for f, series in readable.items() if not f[1]}):
        readable = exact
    if len(readable) > 1 and any(series.readable for series in readable.values()):
        return Reading(problem=advice.which(name, [series.readable for series in readable.values() if series.readable]))
    return last_of(name, [*readable.values()][-1], "inside a line") if readable else None


def _leading(figures: Figures) -> list[Series]:
    """A line such as "Loss: CrossEntropy" before the first figure is a setting, and no report."""
    latest = max((series.order for series in figures.values() if series.readable), default=0)
    return [series for (place, _), series in figures.items() if place and (series.readable or series.order > latest)]


def _inside(figures: Figures) -> Figures:
    return {key: series for key, series in figures.items() if key[0] == Place.INSIDE}


def _quoted(report: Report) -> str:
    """Of a long line, the part around the value."""
    start = max(0, report.start - _QUOTED // 2) if len(report.line) > _QUOTED else 0
    return "…" * bool(start) + one_line(report.line[start : start + 4 * _QUOTED], _QUOTED)
