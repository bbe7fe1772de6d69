"""Rates starter ideas that have not run, by their author's hope and by what their *siblings* did.

Those are the ideas that give the same variable another value.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evolve.core.records import Idea
from evolve.search.acquisition import Acquisition
from evolve.search.context import SearchContext
from evolve.search.population import Population
from evolve.search.survival import hope, is_starter


class UntriedValues:
    def __init__(self, context: SearchContext, population: Population, base: str, optimism: float) -> None:
        self._context, self._population, self._space = context, population, population.space
        self._base, self._optimism = base, optimism

    def can_rate(self, idea: Idea) -> bool:
        return is_starter(idea) and self._column(idea) >= 0

    def are_siblings(self, one: Idea, other: Idea) -> bool:
        return self._column(other) in self._space.siblings.get(self._column(one), [])

    def best(self, ideas: Sequence[Idea], beside: Sequence[Idea] = ()) -> tuple[Idea, float]:
        """The idea with the most promise if it were tried on the base, `beside` some others, and that promise."""
        population, space = self._population, self._space
        tries = population.genomes.take([population.rows[self._base]] * len(ideas))
        for mask, idea in zip(tries.masks, ideas, strict=True):
            for column in map(self._column, (idea, *beside)):
                mask[space.siblings.get(column, [])] = False
                mask[column] = True
        tries.positions[~tries.masks[:, space.owners]] = 0
        promises = self._acquisition.rate(tries).promise
        hopes = np.array([np.mean([hope(each) for each in (idea, *beside)]) for idea in ideas])
        promises = np.where(promises > 0, promises * hopes, promises)
        return ideas[int(promises.argmax())], float(promises.max())

    @cached_property
    def _acquisition(self) -> Acquisition:
        return Acquisition(self._population, self._context.evidence.in_flight(), self._optimism, self._context.config)

    def _column(self, idea: Idea) -> int:
        return self._space.columns.get(self._context.ledger.edits_of(idea.id)[0].id, -1)
