"""The gap within a run: what was forecast for each idea, against what its first execution measured."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from evolve.core.attempts import Attempt, attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.objectives import Objective
from evolve.core.records import Idea
from evolve.study import statistics
from evolve.study.gap import MAX_SCORE, Rating

OUTCOMES = ("improved", "no_gain", "crashed", "not_implemented", "not_executed")


@dataclass(frozen=True)
class JudgedIdea:
    """What became of an idea."""

    idea: Idea
    attempt: Attempt | None

    @property
    def stopped(self) -> bool:
        return self.attempt is not None and self.attempt.execution.status == "stopped"

    @property
    def change(self) -> float | None:
        """Only what was measured."""
        change = None if self.attempt is None or self.stopped else self.attempt.change
        return None if change is None else _bounded(change)

    @property
    def outcome(self) -> str:
        if self.attempt is None:
            return "not_implemented" if self.idea.status in ("unimplemented", "infeasible") else "not_executed"
        if self.change is None:
            return "no_gain" if self.stopped else "crashed"
        return "improved" if self.change > 0 else "no_gain"

    @property
    def unselected(self) -> bool:
        """Whether it was due to run however it was rated. An inherited idea was selected by an earlier run."""
        return self.idea.must_run and self.idea.origin != "inherited"


def fates(ledger: Ledger, objective: Objective) -> list[JudgedIdea]:
    return [JudgedIdea(idea, attempt_or_stop(ledger, objective, idea.id)) for idea in ledger.ideas.values()]


def forecast_ratings(ideas: list[JudgedIdea]) -> list[Rating]:
    """Forecasts as ratings before, and measurements as ratings after, for the executed ideas that nobody selected.

    A crash or an early stop has no effect to compare, but it counts as no success.
    """
    ratings = []
    for fate in ideas:
        if not (fate.attempt and fate.unselected):
            continue
        idea = fate.idea
        compared = [("success", idea.chance, float(fate.outcome == "improved"))]
        if fate.change is not None:
            compared.append(("effect", idea.expected_gain, fate.change))
        for metric, forecast, measured in compared:
            ratings.append(Rating(idea.id, idea.source, "after", metric, measured))
            if forecast is not None:
                ratings.append(Rating(idea.id, idea.source, "before", metric, _bounded(forecast)))
    return ratings


def outcomes(ideas: list[JudgedIdea]) -> dict[str, dict[str, int]]:
    """For each source, how many of its ideas came to each end."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for fate in ideas:
        counts[fate.idea.source][fate.outcome] += 1
    return {source: {outcome: counts[source][outcome] for outcome in OUTCOMES} for source in sorted(counts)}


def random_share(ideas: list[JudgedIdea]) -> dict[str, Any]:
    """How many ideas were drawn by lot, and how far the gap of the selected ideas lies from theirs."""
    eligible = [fate for fate in ideas if fate.idea.origin not in ("starter", "added", "inherited")]
    drawn = [fate for fate in eligible if fate.idea.random_share]
    selected, by_lot = _gaps([fate for fate in eligible if not fate.idea.random_share]), _gaps(drawn)
    return {
        "proposed": len(eligible),
        "drawn": len(drawn),
        "executed": sum(fate.attempt is not None for fate in drawn),
        "selection_bias": fmean(selected) - fmean(by_lot) if selected and by_lot else None,
        "interval": statistics.difference_interval(selected, by_lot),
    }


def notes(ideas: list[JudgedIdea], share: dict[str, Any], objective: Objective) -> list[str]:
    """What the figures of a run rest on, in words. `share` is from `random_share`."""
    executed = [fate for fate in ideas if fate.attempt]
    if not executed:
        return ["No idea has been executed yet."]
    said = [
        f"effect compares the forecast gain in {objective.name} with the change that an idea's first execution "
        "measured; success compares the forecast chance with whether that change was a gain.",
        f"Both count only ideas that were due to run however they were rated, {sum(f.unselected for f in executed)} "
        f"of the {len(executed)} executed: starter ideas, added ideas and the random share.",
    ]
    if stopped := sum(fate.stopped for fate in executed):
        said.append(
            f"{stopped} of the executed were stopped early. They count as no success and have no effect, so the "
            "measured effects read high. `[fitness] stop_early = false` avoids that."
        )
    if share["proposed"]:
        said.append(
            f"The random share is {share['drawn']} of the {share['proposed']} ideas proposed during the run "
            f"({share['drawn'] / share['proposed']:.0%}), and {share['executed']} of them were executed."
        )
    if share["interval"]:
        low, high = share["interval"]
        said.append(
            f"The gap of the other executed ideas minus that of the random share is {share['selection_bias']:+.3g} "
            f"(95% interval {low:.3g} to {high:.3g}): the bias that counting selected ideas would bring."
        )
    return said


def _bounded(value: float) -> float:
    return max(-MAX_SCORE, min(MAX_SCORE, value))


def _gaps(ideas: list[JudgedIdea]) -> list[float]:
    return [
        fate.change - _bounded(fate.idea.expected_gain)
        for fate in ideas
        if fate.change is not None and fate.idea.expected_gain is not None
    ]
