"""Decides when the surrogate is fitted again, so that the cost for each result does not grow with the run."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

from evolve.core.records import BASELINE
from evolve.search.context import SearchContext
from evolve.search.population import Population

_libraries = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small, so more BLAS threads would only take cores from the workers."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


class Refitter:
    """A `lazy` one fits rarely. It serves a strategy that decides nothing by the surrogate."""

    def __init__(self, context: SearchContext, lazy: bool) -> None:
        self._context, self._evidence, self._config = context, context.evidence, context.config
        self._lazy = lazy
        self._fresh_at = 0
        self._population: Population | None = None

    def follow(self) -> Population | None:
        """The population, or `None` until the baseline has run. Calling this more often causes no more fits."""
        evidence, population = self._evidence, self._population
        evidence.follow()
        results = len(evidence.touched)
        # With many executions in flight, a fit that lags by a share of them loses little, and keeps no worker waiting.
        gap = max(1 + results // self._config.population * 4, min(len(evidence.in_flight()), results) // 3)
        gap = self._config.longest_refit_gap if self._lazy else min(gap, self._config.longest_refit_gap)
        if population is None or population.banned != evidence.banned:
            self._fit(afresh=True)
        elif results >= population.results + gap:
            self._fit(afresh=results >= self._config.fresh_fit_growth * self._fresh_at)
        return self._population

    def settle(self) -> Population | None:
        """Fit from nothing to all results, as a resumed run would, so that both come to the same verdict."""
        self.follow()
        if self._fresh_at != len(self._evidence.touched):
            self._fit(afresh=True)
        return self._population

    def _fit(self, afresh: bool) -> None:
        if self._evidence.ran(BASELINE):
            with one_thread():
                self._population = Population(self._context, None if afresh else self._population)
            self._fresh_at = self._population.results if afresh else self._fresh_at
