"""The analysis of "The Ideation-Execution Gap" (Si, Hashimoto and Yang): what becomes of a rating on execution.

An idea's ratings are averaged for each stage, and its gap is after minus before. The idea is the unit of every test.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Any, Literal, NamedTuple

from evolve.core.tables import keyword
from evolve.core.text import one_line
from evolve.errors import InputError, nearest
from evolve.study import statistics

Stage = Literal["before", "after"]
SCALES = ("novelty", "excitement", "effectiveness", "overall")
MAX_SCORE = 1e60  # Welch's test takes fourth powers, which must stay finite


class Rating(NamedTuple):
    idea: str
    source: str
    stage: Stage
    metric: str
    score: float


class Pair(NamedTuple):
    before: float
    after: float

    @property
    def gap(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Group:
    """One source's ideas on one metric: the mean rating of each idea, for each stage."""

    before: dict[str, float]
    after: dict[str, float]

    @property
    def pairs(self) -> list[Pair]:
        return sorted(Pair(self.before[idea], self.after[idea]) for idea in self.before.keys() & self.after.keys())

    @property
    def gaps(self) -> list[float]:
        return [pair.gap for pair in self.pairs]


Groups = Mapping[str, Mapping[str, Group]]  # by metric, then by source


def group(ratings: Iterable[Rating]) -> Groups:
    """Average the ratings. The result does not depend on their order."""
    scores: dict[tuple[str, str, Stage, str], list[float]] = defaultdict(list)
    for rating in ratings:
        scores[rating.metric, rating.source, rating.stage, rating.idea].append(rating.score)
    groups: dict[str, dict[str, Group]] = defaultdict(dict)
    for (metric, source, stage, idea), values in sorted(scores.items()):
        found = groups[metric].setdefault(source, Group({}, {}))
        (found.before if stage == "before" else found.after)[idea] = fmean(values)
    return {metric: groups[metric] for metric in sorted(groups, key=_place)}


def analyse(groups: Groups, drops_more: str | None = None) -> dict[str, Any]:
    """The figures of every metric. With `drops_more`, the test is whether that source's gap is below the others'."""
    suspect = None if drops_more is None else _find_source(drops_more, groups)
    metrics = {metric: _metric(sources, suspect) for metric, sources in groups.items()}
    corrected = statistics.adjusted([figures["p"] for figures in metrics.values()])
    return {
        "drops_more": suspect,
        "metrics": {name: {**metrics[name], "p_adjusted": p} for name, p in zip(metrics, corrected, strict=True)},
    }


def omissions(groups: Groups) -> list[str]:
    """Say which ideas the gaps leave out, and which sources the tests."""
    half_rated: dict[str, set[str]] = {"before": set(), "after": set()}
    small = set()
    for sources in groups.values():
        for source, ideas in sources.items():
            half_rated["before"] |= ideas.before.keys() - ideas.after.keys()
            half_rated["after"] |= ideas.after.keys() - ideas.before.keys()
            if len(sources) > 1 and len(ideas.pairs) < 2:
                small.add(source)
    notes = [
        f"Rated only {stage} execution on one or more metrics, and left out of their gaps: {some(sorted(ideas))}."
        for stage, ideas in half_rated.items()
        if ideas
    ]
    if small:
        notes.append(f"Left out of a test, with fewer than two ideas rated at both stages: {some(sorted(small))}.")
    return notes


def some(names: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(one_line(str(name), 60) for name in names[:8])
    return shown if len(names) <= 8 else f"{shown} and {len(names) - 8} more"


def _place(metric: str) -> int:
    return next((place for place, scale in enumerate(SCALES) if keyword(metric).startswith(scale)), -1)


def _find_source(name: str, groups: Groups) -> str:
    known = sorted({source for sources in groups.values() for source in sources})
    for source in sorted(known, key=lambda source: source != name):
        if keyword(source) == keyword(name):
            return source
    raise InputError(f"No rated idea has the source {name!r}. The sources are: {some(known)}.{nearest(name, known)}")


def _metric(sources: Mapping[str, Group], suspect: str | None) -> dict[str, Any]:
    summaries = {source: _source(ideas) for source, ideas in sources.items()}
    pairs = [pair for ideas in sources.values() for pair in ideas.pairs]
    before, after = [pair.before for pair in pairs], [pair.after for pair in pairs]
    rho, rho_interval = statistics.spearman(before, after)
    return {
        "sources": summaries,
        **_compare({source: ideas.gaps for source, ideas in sources.items()}, suspect),
        "rank_flips": _flips({source: summary for source, summary in summaries.items() if summary["ideas"]}),
        "reversed_pairs": statistics.reversed_share(before, after),
        "spearman": rho,
        "spearman_interval": rho_interval,
    }


def _source(ideas: Group) -> dict[str, Any]:
    """Means are over the ideas rated at both stages. A source with no such idea shows what it has, and no gap."""
    pairs = ideas.pairs
    return {
        "ideas": len(pairs),
        "before": statistics.mean([pair.before for pair in pairs] or list(ideas.before.values())),
        "after": statistics.mean([pair.after for pair in pairs] or list(ideas.after.values())),
        "gap": statistics.mean(ideas.gaps),
        "interval": statistics.mean_interval(ideas.gaps),
    }


def _compare(gaps: Mapping[str, list[float]], suspect: str | None) -> dict[str, Any]:
    if suspect is None:
        tested = [source for source in gaps if len(gaps[source]) > 1]
        samples = [gaps[source] for source in tested]
    else:
        tested = [suspect]
        samples = [gaps.get(suspect, []), [gap for source in gaps if source != suspect for gap in gaps[source]]]
    difference = None
    if len(samples) == 2 and all(samples):
        difference = {
            "source": tested[0],
            "gap": fmean(samples[0]) - fmean(samples[1]),
            "interval": statistics.difference_interval(*samples),
        }
    return {"difference": difference, "p": statistics.welch(samples, first_is_lower=suspect is not None)}


def _flips(summaries: Mapping[str, dict[str, Any]]) -> list[list[str]]:
    """Each pair of sources of which the first led before execution and the second led after."""
    ranked = sorted(summaries, key=lambda source: -summaries[source]["before"])
    return [
        [one, other]
        for one, other in combinations(ranked, 2)
        if summaries[one]["before"] > summaries[other]["before"] and summaries[one]["after"] < summaries[other]["after"]
    ]
