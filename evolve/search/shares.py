"""Divides the winner's gain among its ideas.

An idea's *share* is its Shapley value: what it adds, on average over all the orders in which the winner's ideas could
be brought in. The surrogate gives the score of each set of ideas on the way. An ablation measures the sets that weigh
most, which are each idea alone and the winner without it, and the surrogate is then fitted to those too.
"""

from itertools import permutations
from math import factorial

import numpy as np

from evolve.core.records import BASELINE
from evolve.evaluators.surrogate import Observations, Surrogate
from evolve.operators.variables import VariableSpace
from evolve.search.context import SearchContext
from evolve.search.population import Population


def shares(context: SearchContext, population: Population, winner: str, gain: float | None) -> dict[str, float]:
    """By idea. They add up to `gain`, which is the measured one, or without it to the surrogate's estimate."""
    roots = [gene.root for gene in context.genes.of(winner)]
    if not roots:
        return {}
    candidates, seen = _observations(context, population)
    carried = (gene.root for candidate in candidates for gene in context.genes.of(candidate))
    space = VariableSpace(context.genes, [*roots, *carried], context.assignment)
    model = Surrogate.fit(space.inputs(space.encode(candidates)), seen)
    turns = _orders(len(roots), context.config.shapley_sets)  # for each order, when each idea comes in
    sets = space.encode([winner]).take(np.zeros(len(turns) * (len(roots) + 1), np.intp))
    present = turns[:, None] < np.arange(len(roots) + 1)[:, None]
    sets.masks[:, [space.columns[root] for root in roots]] = present.reshape(-1, len(roots))
    scores = np.array([model.warp.back(level) for level in model.mean(space.inputs(sets)).tolist()])
    values = np.take_along_axis(np.diff(scores.reshape(len(turns), -1)), turns, axis=1).mean(axis=0)
    if gain is not None:
        weights = np.abs(values) + 1e-300
        values += (gain - values.sum()) * (weights / weights.sum())
    return dict(zip(map(context.genes.idea, roots), values.tolist(), strict=True))


def _orders(ideas: int, most_sets: int) -> np.ndarray:
    """A sample holds each order's reverse too, which makes it exact where ideas interact only in pairs."""
    if ideas < 10 and factorial(ideas) * ideas <= most_sets:
        return np.array(list(permutations(range(ideas))))
    drawn = np.random.default_rng(0).random((max(1, most_sets // ideas // 2), ideas)).argsort(axis=1)
    return np.vstack([drawn, ideas - 1 - drawn])


def _observations(context: SearchContext, population: Population) -> tuple[list[str], Observations]:
    """The first objective of the population and of all ablations, without the candidates that diverged."""
    ledger, evidence, (metric, sign) = context.ledger, context.evidence, context.fitness.objectives[0]
    tallies = {candidate: evidence.tallies[candidate] for candidate in population.candidates}
    results = {c: list(zip(tally.scores(0), tally.seeds(), strict=True)) for c, tally in tallies.items()}
    ablations = (each for (purpose, _), round_ in evidence.rounds.items() if purpose == "ablation" for each in round_)
    for execution in map(ledger.executions.__getitem__, ablations):
        if execution.status == "ok":
            results.setdefault(execution.candidate, []).append((sign * execution.metrics[metric], execution.seed))
    diverged = population.models[0].warp.diverged
    sane = [c for c, row in results.items() if c == BASELINE or (row and not diverged(min(row)[0]))]
    scores, seeds = [[score for score, _ in results[c]] for c in sane], [[seed for _, seed in results[c]] for c in sane]
    return sane, Observations(scores, population.exact[0], seeds)
