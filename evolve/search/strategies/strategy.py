"""What a strategy is. docs/development.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evolve.core.records import BASELINE, Idea, number
from evolve.search.context import SearchContext
from evolve.search.population import Population
from evolve.search.proposals import Proposal
from evolve.search.trials import Trials


@dataclass(frozen=True)
class SearchState:
    population: Population  # the candidates that have run, ranked by the surrogate
    ready: Sequence[Idea]  # the ideas that wait for their first execution, most urgent first
    left: int  # the executions that the strategy may still spend; at least 1
    ideas_coming: bool  # whether a model or an operator may bring more ideas


class Strategy(ABC):
    """Chooses what the search executes. The baseline, screening, seeds and confirmation are not its concern."""

    uses_surrogate = False  # if not, the surrogate is fitted rarely, no seed is shared, and the winner is not pruned
    learns = True  # if not, a model is shown no results and repairs no crashes

    def __init__(self, context: SearchContext) -> None:
        self.ledger = context.ledger
        self.evidence = context.evidence
        self.config = context.config
        self.trials = Trials(context)
        self._best, self._read, self._banned = BASELINE, 0, context.evidence.banned

    @abstractmethod
    def propose(self, state: SearchState) -> Iterator[Proposal]:
        """Yield what a free worker could execute, in order of preference. The first `Execute` is taken.

        Yield nothing to wait. The search ends when that happens with nothing running and no idea coming.
        """

    def base(self, population: Population) -> str:
        """The candidate that new ideas are implemented on. By default it is the winner."""
        return self.winner(population)

    def optional(self, population: Population) -> list[Idea]:
        """The ready ideas that it may never execute. They do not keep a model from being asked for more."""
        return []

    def winner(self, population: Population) -> str:
        """The candidate to confirm. By default it is the one with the highest single score."""
        evidence = self.evidence
        fresh = evidence.touched[self._read :]
        if self._banned != evidence.banned or (self._best in fresh and not evidence.eligible(self._best)):
            self._best, fresh = BASELINE, evidence.touched
        self._best = max([self._best, *filter(evidence.sound, fresh)], key=self._merit)
        self._read, self._banned = len(evidence.touched), evidence.banned
        return self._best

    def _merit(self, candidate: str) -> tuple[float, ...]:
        """Meeting the constraints comes before the score, and a tie goes to the older candidate."""
        return -self.evidence.shortfall(candidate), max(self.evidence.tallies[candidate].scores(0)), -number(candidate)
