"""What a strategy is, and the two plain ones that evolution is measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evolve.core.records import BASELINE, Idea, number
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.trials import Trials


@dataclass(frozen=True)
class SearchState:
    population: Population
    ready: Sequence[Idea]  # cleared for a full execution, in order
    left: int  # executions, before those set aside for confirmation
    ideas_coming: bool


class Policy(Protocol):
    def choose(self, moment: SearchState) -> str | None:
        """The candidate to execute, or `None` if none is worth it now."""

    def base(self, population: Population) -> str:
        """The candidate that new ideas go on."""

    def winner(self, population: Population) -> str:
        """The candidate to confirm."""


class RawScores:
    """Trusts the highest score that the search has seen. Greedy builds on it; best-of-n builds on the baseline."""

    def __init__(self, evidence: Evidence, trials: Trials, greedy: bool) -> None:
        self._evidence = evidence
        self._trials = trials
        self._greedy = greedy
        self._best, self._read, self._banned = BASELINE, 0, evidence.banned

    def choose(self, moment: SearchState) -> str | None:
        base = self.base(moment.population)
        if candidate := self._trials.first(moment.ready, base):
            return candidate
        if self._greedy and not moment.ideas_coming:
            return self._trials.elsewhere(base) or self._trials.again([base]) or self._rematch(base)
        return None

    def base(self, population: Population) -> str:
        return self.winner(population) if self._greedy else BASELINE

    def winner(self, population: Population) -> str:
        evidence = self._evidence
        fresh = evidence.touched[self._read :]
        if not evidence.eligible(self._best) and (self._best in fresh or self._banned != evidence.banned):
            self._best, fresh = BASELINE, evidence.touched
        self._best = max([self._best, *filter(evidence.sound, fresh)], key=self._merit)
        self._read, self._banned = len(evidence.touched), evidence.banned
        return self._best

    def _rematch(self, base: str) -> str | None:
        """Once every idea has lost on the base, each may try its luck again, unless the score is exact."""
        evidence = self._evidence
        losers = [c for c in self._trials.tried_on(base) if evidence.eligible(c) and c not in evidence.in_flight()]
        return None if evidence.exact else min(losers, key=lambda c: evidence.tallies[c].latest, default=None)

    def _merit(self, candidate: str) -> tuple[float, ...]:
        return (
            -self._evidence.shortfall(candidate),
            max(self._evidence.tallies[candidate].scores(0)),
            -number(candidate),
        )
