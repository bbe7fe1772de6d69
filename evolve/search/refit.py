"""Keeps the population up with the evidence, at a cost for each result that does not grow with the run."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

from evolve.core.records import BASELINE
from evolve.operators.genome import Genes
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.window import WINDOW
from evolve.task.spec import Fitness

_LONGEST_STRIDE = 12  # results between two fits
_AFRESH = 1.25  # the growth in results after which a fit starts from nothing

_libraries = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small, so more BLAS threads would only take cores from the workers."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


class Refitter:
    """A `lazy` one serves a strategy that decides nothing by the model."""

    def __init__(self, evidence: Evidence, genes: Genes, fitness: Fitness, lazy: bool) -> None:
        self._evidence = evidence
        self._genes = genes
        self._fitness = fitness
        self._lazy = lazy
        self._fresh_at = 0
        self._population: Population | None = None

    def follow(self) -> Population | None:
        """`None` until the baseline has run. Fits fall on the same results however often this is called."""
        evidence, population = self._evidence, self._population
        evidence.follow()
        results = len(evidence.touched)
        # With many executions in flight, a fit that lags by a share of them loses little, and keeps no worker waiting.
        stride = max(1 + results // WINDOW * 4, min(len(evidence.in_flight()), results) // 3)
        stride = _LONGEST_STRIDE if self._lazy else min(stride, _LONGEST_STRIDE)
        if population is None or population.banned != evidence.banned:
            self._fit(afresh=True)
        elif results >= population.results + stride:
            self._fit(afresh=results >= _AFRESH * self._fresh_at)
        return self._population

    def settle(self) -> Population | None:
        """Fit as one that was rebuilt from the ledger would, so that both lead to the same verdict."""
        self.follow()
        if self._fresh_at != len(self._evidence.touched):
            self._fit(afresh=True)
        return self._population

    def _fit(self, afresh: bool) -> None:
        if self._evidence.ran(BASELINE):
            with one_thread():
                self._population = Population(
                    self._evidence, self._genes, self._fitness, None if afresh else self._population
                )
            self._fresh_at = self._population.results if afresh else self._fresh_at
