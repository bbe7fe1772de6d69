"""Chooses what the surrogate is fitted to, so that its cost stays flat however long the run."""

import random
from collections.abc import Iterable
from heapq import nlargest
from math import sqrt

from evolve.core.records import BASELINE, number
from evolve.operators.genome import Genes, Space
from evolve.operators.select import survivors
from evolve.search.evidence import Evidence

WINDOW = 192  # candidates
_ELITE = 64  # of them are the best; the others are the latest
_RECALLED = 12  # edits that no candidate in the window carries, so that each can be bred in again some time


def window(evidence: Evidence, shortlist: Iterable[str], objectives: int) -> list[str]:
    """The best and the latest of these candidates, oldest first. The baseline is always among them."""
    candidates = sorted({BASELINE, *shortlist}, key=number)
    if len(candidates) <= WINDOW:
        return candidates
    kept = {BASELINE, *_elite(evidence, [c for c in candidates if evidence.sound(c)], objectives)}
    others = (candidate for candidate in candidates if candidate not in kept)
    kept.update(nlargest(WINDOW - len(kept), others, key=lambda candidate: evidence.tallies[candidate].latest))
    return sorted(kept, key=number)


def space_of(evidence: Evidence, genes: Genes, candidates: Iterable[str]) -> Space:
    numbers = set().union(*(genes.layout(candidate)[0].tolist() for candidate in candidates))
    roots = {f"d{root}" for root in numbers}
    absent = sorted(evidence.working.keys() - roots)
    return Space(genes, [*roots, *random.Random(len(evidence.touched)).sample(absent, min(len(absent), _RECALLED))])


def _elite(evidence: Evidence, candidates: list[str], objectives: int) -> list[str]:
    feasible = [candidate for candidate in candidates if not evidence.tallies[candidate].violations]
    if not feasible:
        return sorted(candidates, key=evidence.shortfall)[:_ELITE]
    noises = [evidence.noise(feasible, column) for column in range(objectives)]
    tallies = (evidence.tallies[candidate] for candidate in feasible)
    floors = [[t.mean(c) - 3 * noise / sqrt(len(t.results)) for c, noise in enumerate(noises)] for t in tallies]
    return [feasible[row] for row in survivors(floors, _ELITE)]
