"""Follows one stream of a process's output, in bounded memory and time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evolve.core.text import one_line, printable
from evolve.evaluators.sandbox.function import EXAMPLES, FEEDBACK, MAX_EXAMPLES, MAX_FEEDBACK, plain_examples
from evolve.evaluators.scores.lines import Name
from evolve.evaluators.scores.numbers import parse_json, plain_number
from evolve.evaluators.scores.patterns import Pattern
from evolve.evaluators.scores.series import Place, Report, Series, thinned
from evolve.task import validity

MAX_METRICS = 100  # besides those that the task names
MAX_NAME = 80
WINDOW = 2**20  # the longest line, and how much of the end is read for metrics that the task does not name
EXAMPLES_LINE = re.compile(rf'(?:\{{ *")?{EXAMPLES}"? *[:=] *[\[{{]')

_MOST_FIGURES = 50  # that one name is followed for
_SAMPLED_LINES = 200  # of each part of a huge log, for the curve
_LAST_LINES = 30
_FLAG_LINES = 1000  # the last ones, in which validity flags are looked for
_COLOUR = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_PAIR = re.compile(r"([^:=]+)[:=](.*)")

Figures = dict[tuple[Place, tuple[str, str, int]], Series]


class OtherMetrics:
    """The feedback, the examples, and the last value of each metric that the task does not name."""

    def __init__(self) -> None:
        self.values: dict[str, float] = {}
        self.feedback = ""
        self.examples: dict[str, dict[str, Any]] = {}  # as `plain_examples` gives them

    def note(self, name: str, value: object) -> None:
        if isinstance(value, str) and name.casefold() == FEEDBACK:
            self.feedback = printable(value.strip()[:MAX_FEEDBACK])
        elif name == EXAMPLES and isinstance(value, list | dict) and len(self.examples) < MAX_EXAMPLES:
            self.examples |= plain_examples(value, len(self.examples) + 1)
        elif isinstance(value, float | bool) and 0 < len(name) <= MAX_NAME and one_line(name) == name:
            self.values.pop(name, None)
            self.values[name] = float(value)
            if len(self.values) > MAX_METRICS:
                del self.values[next(iter(self.values))]

    def note_all(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            self.note(name, value)

    def note_line(self, line: str) -> None:
        if isinstance(values := _as_json(line), dict):
            self.note_all(values)
        elif start := EXAMPLES_LINE.match(line):
            self.note(EXAMPLES, parse_json(line[start.end() - 1 :]))
        elif pair := _PAIR.fullmatch(line):
            value = plain_number(text := pair[2].strip())
            self.note(pair[1].strip(), text if value is None else value)


class Stream:
    """Takes the output in pieces of any size. After `finish`, `figures` holds the reports of each wanted name."""

    def __init__(self, wanted: Iterable[str], patterns: Mapping[str, str]) -> None:
        by_name = {name.casefold(): pattern for name, pattern in patterns.items()}
        self.figures: dict[str, Figures] = {name: {} for name in wanted}
        self.extras = OtherMetrics()
        self.text = ""  # the end of the output, as it was read
        self._finders = {
            name: Pattern(by_name[name.casefold()]) if name.casefold() in by_name else Name(name)
            for name in self.figures
        }
        self._order = 0
        self._pending = bytearray()
        self._mid_line = False  # the start of the pending line was dropped for its length

    def feed(self, chunk: bytes) -> None:
        self._pending += _with_breaks(chunk)
        if len(self._pending) > 3 * WINDOW:
            cut = self._pending.find(b"\n", len(self._pending) - 2 * WINDOW, len(self._pending) - WINDOW) + 1
            self._read(self._take(cut or len(self._pending) - WINDOW), sample=True)

    def follow(self, chunk: bytes) -> None:
        """In the place of `feed`, this reads each line as soon as it is whole."""
        self._pending += _with_breaks(chunk)
        if size := len(self._pending) if len(self._pending) > WINDOW else self._pending.rfind(b"\n") + 1:
            self._read(self._take(size), sample=False)

    def catch_up(self) -> None:
        """Read the whole lines that `feed` has held back, or a sample if they are many. That will do for a curve."""
        if size := self._pending.rfind(b"\n") + 1:
            self._read(self._take(size), sample=True)

    def finish(self) -> None:
        self.text = self._take(len(self._pending), last=True)
        self._read(self.text, sample=False)
        for line in self.text.split("\n"):
            self.extras.note_line(line.strip())
        self._note_flags()

    def _note_flags(self) -> None:
        """A validity flag is also read where it is a word, or shares its line with a score."""
        scores = {series.last.line for figures in self.figures.values() for series in figures.values()}
        others = (line.strip() for line in self.text.rsplit("\n", _FLAG_LINES)[-_FLAG_LINES:])
        flags = {n: holds for line in others for n, holds in validity.reported(line, beside_score=line in scores)}
        self.extras.note_all(
            {name: holds for name, holds in flags.items() if self.extras.values.get(name, 0) in (0, 1)}
        )

    def _take(self, size: int, last: bool = False) -> str:
        """The whole lines among the first bytes, without colour codes and bytes that are not UTF-8."""
        block = bytes(self._pending[:size])
        del self._pending[:size]
        start = block.find(b"\n") + 1 or size if self._mid_line else 0
        end = size if last else block.rfind(b"\n") + 1
        self._mid_line = end < size
        lines = block[start:end]
        return (_COLOUR.sub(b"", lines) if b"\x1b" in lines else lines).decode("utf-8-sig", errors="ignore")

    def _read(self, text: str, sample: bool) -> None:
        for name, finder in self._finders.items():
            figures = self.figures[name]
            for report in finder.reports(text) if isinstance(finder, Pattern) else _by_name(finder, text, sample):
                self._order += 1
                if (key := (report.place, report.figure)) in figures or report.place or len(figures) < _MOST_FIGURES:
                    (figures.get(key) or figures.setdefault(key, Series())).add(self._order, report)


def _with_breaks(chunk: bytes) -> bytes:
    """The characters with which a progress bar redraws its line count as the end of a line."""
    return chunk.replace(b"\r", b"\n").replace(b"\b", b"\n")


def _by_name(name: Name, text: str, sample: bool) -> Iterator[Report]:
    """Reading every line of a huge log would hold the execution up, so its earlier parts are sampled.

    The sample has the last lines that mention the name, and the last that start with it, since those decide the score.
    """
    folded = text.casefold()
    if name.key not in folded:
        return
    lines, folded_lines = text.split("\n"), folded.split("\n")
    places = [place for place, line in enumerate(folded_lines) if name.key in line]
    if sample and len(places) > _SAMPLED_LINES:
        starts = (name.first_word, "{")
        leading = [place for place in places if folded_lines[place].lstrip().startswith(starts)]
        places = sorted({*thinned(places, _SAMPLED_LINES), *places[-_LAST_LINES:], *leading[-_LAST_LINES:]})
    for place in places:
        line = lines[place].strip()
        examples = EXAMPLES_LINE.match(line)  # an example's score or feedback is no report of a metric
        yield from name.reports(examples[0] if examples else line, _as_json(line))


def _as_json(line: str) -> object:
    return parse_json(line) if line.startswith("{") and line.endswith("}") else None
