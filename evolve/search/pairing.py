"""Compares two candidates on the seeds that they share, so that a lucky seed favours neither."""

from collections.abc import Iterable, Sequence

from evolve.core.objectives import Objective
from evolve.core.records import Execution, Gain
from evolve.core.stats import paired_gain
from evolve.search.designs import FEWEST_SEEDS


def paired(
    executions: Iterable[Execution],
    candidate: str,
    reference: str,
    objectives: Sequence[Objective],
    level: float = 0.95,
) -> tuple[Gain, ...]:
    """A candidate's gains over another, on the seeds where both ran through. Empty if those are fewer than two."""
    metrics = {(e.candidate, e.seed): e.metrics for e in executions if e.status == "ok"}
    shared = [seed for who, seed in metrics if who == candidate and (reference, seed) in metrics]
    if len(shared) < FEWEST_SEEDS:
        return ()
    return tuple(
        paired_gain(
            objective,
            [metrics[candidate, seed][objective.name] for seed in shared],
            [metrics[reference, seed][objective.name] for seed in shared],
            level,
        )
        for objective in objectives
    )
