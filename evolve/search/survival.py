"""Chooses which candidates stay in the population, whose cap keeps the cost of a fit flat however long the run."""

import random
from collections.abc import Iterable
from heapq import nlargest
from itertools import islice
from math import sqrt

from evolve.core.records import BASELINE, Idea, number
from evolve.operators.select import survivors
from evolve.operators.variables import VariableSpace
from evolve.search.context import SearchContext


def members(context: SearchContext, shortlist: Iterable[str]) -> list[str]:
    """The best and the latest of these candidates, oldest first. The baseline is always among them."""
    evidence, config = context.evidence, context.config
    candidates = sorted({BASELINE, *shortlist}, key=number)
    if len(candidates) <= config.population:
        return candidates
    kept = {BASELINE, *_elite(context, [c for c in candidates if evidence.sound(c)])}
    kept.update(
        context.specialists.beside(BASELINE, set(filter(evidence.sound, candidates)).__contains__, config.specialists)
    )
    others = (candidate for candidate in candidates if candidate not in kept)
    kept.update(
        nlargest(config.population - len(kept), others, key=lambda candidate: evidence.tallies[candidate].latest)
    )
    return sorted(kept, key=number)


def space_of(context: SearchContext, candidates: Iterable[str], earlier: VariableSpace | None) -> VariableSpace:
    """The edits that these candidates carry, a few other working ones, so that none is forgotten for good, and those
    of the starter ideas that wait. An `earlier` space of the same edits is used again.
    """
    evidence, genes = context.evidence, context.genes
    numbers = set().union(*(genes.layout(candidate)[0].tolist() for candidate in candidates))
    roots = {f"d{root}" for root in numbers}
    absent = sorted(evidence.working.keys() - roots)
    recalled = random.Random(len(evidence.touched)).sample(absent, min(len(absent), context.config.recalled_edits))
    starters = islice(filter(is_starter, context.ledger.queue("ready")), context.config.rated_starters)
    waiting = [context.ledger.edits_of(idea.id)[0].id for idea in starters]
    roots.update(recalled, waiting)
    return earlier if earlier and earlier.columns.keys() == roots else VariableSpace(genes, roots, context.assignment)


def is_starter(idea: Idea) -> bool:
    """Whether it came with the task, and no person has asked for it since."""
    return idea.origin == "starter" and not idea.is_urgent


def hope(idea: Idea) -> float:
    """A starter idea's `Chance:`, over an even chance. It is 1 for any other idea, and if the author gave none."""
    return 2 * idea.chance if is_starter(idea) and idea.chance is not None else 1.0


def _elite(context: SearchContext, candidates: list[str]) -> list[str]:
    """The best by a low estimate of their scores, so that one lucky execution does not earn a place."""
    evidence, objectives = context.evidence, len(context.fitness.objectives)
    feasible = [candidate for candidate in candidates if not evidence.tallies[candidate].violations]
    if not feasible:
        return sorted(candidates, key=evidence.shortfall)[: context.config.elite]
    noises = [evidence.noise(feasible, column) for column in range(objectives)]
    tallies = (evidence.tallies[candidate] for candidate in feasible)
    margins = [context.config.elite_caution * noise for noise in noises]
    cautious = [[t.mean(c) - margin / sqrt(len(t.results)) for c, margin in enumerate(margins)] for t in tallies]
    return [feasible[row] for row in survivors(cautious, context.config.elite)]
