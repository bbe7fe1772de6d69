"""What the executions so far say of each candidate and each edit, before any surrogate is fitted.

A *column* is one measured quantity. The objectives come first, turned so that higher is better. Then comes, for each
constraint, the room that is left to its bound, which is negative if the constraint is broken.
"""

from bisect import insort
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import fsum

from evolve.core.objectives import Constraint
from evolve.core.records import BASELINE, JOINT, TRY, Execution, number
from evolve.core.stats import capped, same
from evolve.core.view import LedgerView
from evolve.operators.genome import Genes
from evolve.search.config import SearchConfig
from evolve.search.reliability import Reliability
from evolve.task.spec import Fitness


@dataclass(slots=True)
class Tally:
    """One candidate's search and confirmation executions."""

    # For each execution that ran through: its number, its value in each column, and its seed.
    results: list[tuple[int, tuple[float, ...], int]] = field(default_factory=list)
    bound: float | None = None  # if an execution was stopped early: the most that it was likely to reach in column 0
    failures: int = 0
    timeouts: int = 0
    violations: int = 0
    latest: int = 0  # the number of its latest execution

    def scores(self, column: int = 0) -> list[float]:
        return [values[column] for _, values, _ in self.results]

    def seeds(self) -> list[int]:
        return [seed for *_, seed in self.results]

    def mean(self, column: int = 0) -> float:
        return fsum(self.scores(column)) / len(self.results)

    def ties_with(self, other: "Tally") -> bool:
        """Whether they shared a seed, and gave the very same values on each seed that they shared."""
        theirs = {seed: values for _, values, seed in other.results}
        return {values == theirs[seed] for _, values, seed in self.results if seed in theirs} == {True}


class Evidence:
    """`follow` brings it up to date. What it holds does not depend on the order in which executions finished."""

    def __init__(self, ledger: LedgerView, fitness: Fitness, genes: Genes, config: SearchConfig) -> None:
        self._ledger = ledger
        self._fitness = fitness
        self._genes = genes
        self._config = config
        self._read = self._counted = 0
        self._lost: dict[str, int] = {}
        self.tallies: dict[str, Tally] = {}
        self.touched: list[str] = []  # the candidate of each result, in the order that they came
        self.working: dict[str, None] = {}  # the edits that ran through at least once, as an ordered set
        self.crashed: dict[str, list[str]] = {}  # the other edits, with the candidates in which they failed
        self.repeated: set[str] = set()  # the candidates with two scores or more
        # For each column, whether a repeat has ever given another value.
        self.varies = [False] * (len(fitness.objectives) + len(fitness.limits))
        self.banned: frozenset[str] = frozenset()  # the ideas that are banned or flagged
        self.auditing = False  # whether an audit can still be expected for what has none
        self.searches = 0  # how many executions had the purpose "search"
        self.last_search = 0  # the number of the latest of them
        self.since_try = 0  # how many of them came after the latest that tried a new edit
        self.reliability = Reliability(ledger, config)
        self.rounds: dict[tuple[str, int], list[str]] = {}  # executions, by purpose and round

    def follow(self) -> None:
        while self._counted < len(self._ledger.executions):
            self._counted += 1
            self._count(self._ledger.executions[f"e{self._counted}"])
        for execution in self._ledger.finished[self._read :]:
            if execution.purpose in ("search", "confirmation"):
                self._tally(execution)
        self._read = len(self._ledger.finished)
        self.banned = self._ledger.barred_ideas()

    @property
    def exact(self) -> bool:
        """Whether some candidate was repeated, and no repeat has given another score."""
        return bool(self.repeated) and not any(self.varies)

    def ran(self, candidate: str) -> bool:
        return candidate in self.tallies and bool(self.tallies[candidate].results)

    def measured(self, candidate: str) -> bool:
        """Whether it has a score or, since it was stopped early, a bound on one."""
        return self.ran(candidate) or (candidate in self.tallies and self.tallies[candidate].bound is not None)

    def allowed(self, candidate: str) -> bool:
        return not self._ledger.is_barred(candidate)

    def sound(self, candidate: str) -> bool:
        """Whether it ran, carries no banned idea, and never failed by its own fault. The baseline has no fault."""
        if not self.ran(candidate):
            return False
        tally = self.tallies[candidate]
        excused = not tally.failures or self.reliability.excuses(tally.failures, len(tally.results))
        return candidate == BASELINE or (excused and self.allowed(candidate))

    def eligible(self, candidate: str) -> bool:
        """Whether it may win: it is sound, and has broken no constraint."""
        return self.sound(candidate) and not self.tallies[candidate].violations

    def usable(self, root: str) -> bool:
        """Whether a child may carry this edit."""
        return root in self.working and self._genes.idea(root) not in self.banned and not self.awaits_audit(root)

    def awaits_audit(self, subject: str) -> bool:
        """Of an edit or a candidate."""
        return self.auditing and subject != BASELINE and subject not in self._ledger.audits

    def vetted(self, candidate: str) -> bool:
        """Whether others may build on it, since none of its edits waits for an audit."""
        return not (self.auditing and any(self.awaits_audit(gene.root) for gene in self._genes.of(candidate)))

    def in_flight(self) -> list[str]:
        """The candidate of each search execution that is not back yet."""
        return [execution.candidate for execution in self._ledger.unfinished.values() if execution.purpose == "search"]

    def executions(self, candidate: str) -> int:
        """How many of its executions have given a score, have failed or are still running."""
        tally = self.tallies.get(candidate, Tally())
        return len(tally.results) + tally.failures + self.in_flight().count(candidate)

    def untried(self, candidate: str) -> bool:
        """Whether nothing is known of it, and nothing is on its way."""
        return candidate not in self.tallies and candidate not in self.in_flight()

    def lost_candidate(self) -> str | None:
        """A candidate whose executions were all lost, and that has not been shown to be the cause."""
        lost = (candidate for candidate in self._lost if not self.given_up(candidate))
        return next((candidate for candidate in lost if self.untried(candidate) and self.allowed(candidate)), None)

    def given_up(self, candidate: str) -> bool:
        return self._lost.get(candidate, 0) >= self._config.most_lost

    def shortfall(self, candidate: str) -> float:
        """How far it is from meeting the constraints, with the baseline's own distance from each as the unit."""
        tally, baseline = self.tallies[candidate], self.tallies[BASELINE]
        if not tally.violations:
            return 0.0
        columns = range(len(self._fitness.objectives), len(self.varies))
        return 1e-9 + sum(max(0, -min(tally.scores(c))) / (abs(baseline.mean(c)) or 1) for c in columns)

    def noise(self, candidates: Iterable[str], column: int = 0) -> float:
        """A rough standard deviation of one score, which a few diverged executions do not move."""
        pairs = (self.tallies[candidate].scores(column) for candidate in self.repeated.intersection(candidates))
        gaps = sorted(abs(scores[0] - scores[1]) for scores in pairs)
        return gaps[(len(gaps) - 1) // 2] if gaps else 0.0

    def _count(self, execution: Execution) -> None:
        if execution.purpose == "search":
            self.searches += 1
            self.last_search = self._counted
            self.since_try = 0 if self._is_first_try(execution) else self.since_try + 1
        elif execution.round:
            self.rounds.setdefault((execution.purpose, execution.round), []).append(execution.id)

    def _is_first_try(self, execution: Execution) -> bool:
        if self._ledger.candidates[execution.candidate].operator not in (TRY, JOINT):
            return False
        searches = (each.id for each in self._ledger.executions_of(execution.candidate) if each.purpose == "search")
        return next(searches) == execution.id

    def _tally(self, execution: Execution) -> None:
        candidate = execution.candidate
        if execution.status == "lost":
            is_cause = execution.attempts >= self._config.most_deaths
            self._lost[candidate] = self._config.most_lost if is_cause else self._lost.get(candidate, 0) + 1
            return
        tally = self.tallies.setdefault(candidate, Tally())
        tally.latest = max(tally.latest, number(execution.id))
        self.touched.append(candidate)
        roots = [gene.root for gene in self._genes.of(candidate) if gene.root not in self.working]
        self.reliability.note(execution)
        if execution.status in ("ok", "stopped"):
            self._score(execution, tally)
            for root in roots:
                self.working[root] = None
                self.crashed.pop(root, None)
        else:
            tally.failures += 1
            tally.timeouts += execution.status == "timeout"
            for root in roots:
                self.crashed.setdefault(root, []).append(candidate)

    def _score(self, execution: Execution, tally: Tally) -> None:
        metrics, limits = execution.metrics, self._fitness.limits
        if execution.status == "stopped":
            tally.bound = self._fitness.objectives[0].sign * capped(execution.bound or 0.0)
            return
        objectives = (sign * capped(metrics[name]) for name, sign in self._fitness.objectives)
        values = (*objectives, *(_room(limit, metrics) for limit in limits))
        tally.violations += bool(self._fitness.broken(metrics))
        if tally.results:
            self.repeated.add(execution.candidate)
            columns = zip(self.varies, values, tally.results[0][1], strict=True)
            self.varies = [varies or not same(new, old) for varies, new, old in columns]
        insort(tally.results, (number(execution.id), values, execution.seed))


def _room(limit: Constraint, metrics: Mapping[str, float]) -> float:
    """Negative where the constraint is violated."""
    if limit.metric not in metrics:
        return -(abs(limit.bound) or 1.0)
    above = capped(metrics[limit.metric] - limit.bound)
    return {">": above, "<": -above, "=": -abs(above)}[limit.comparison[0]]
