"""Records a planner's proposals in the ledger, hands out the executions, and records their outcomes."""

import hashlib
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import count

from evolve.core.jobs import Outcome
from evolve.core.ledger import Ledger
from evolve.core.phase import Phase
from evolve.core.records import BASELINE, Execution, Log
from evolve.operators.genome import TunedEdit
from evolve.search.proposals import Execute, Mark, NewCandidate, Planner, Proposal, Round
from evolve.task.spec import TaskSpec

# An execution is sent this many times in a row while its workers die. In a search, `losses.py` may send it again later.
ATTEMPTS = 3
_LOGGED = ("output", "feedback", "lines", "curve", "reports", "examples", "example_feedback")
_MEASURED = (
    *("status", "metrics", "reason", "seconds", "cpu_seconds", "started_at", "node", "isolation", "forms"),
    *("bound", "seconds_saved"),
)


class Schedule:
    """Records what a planner proposes, so that the planner itself writes nothing.

    Executions that an earlier process left running are sent again, unless `is_under_way` says that they still are.
    """

    def __init__(
        self,
        ledger: Ledger,
        spec: TaskSpec,
        planner: Planner,
        seed: int,
        is_under_way: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.ledger, self.spec = ledger, spec
        self._planner, self._seed = planner, seed
        running = self._unfinished("running")
        self.in_flight = {execution.id for execution in running if is_under_way(execution.id)}
        self._again = deque(execution for execution in running if execution.id not in self.in_flight)
        self._advance()

    @property
    def phase(self) -> Phase:
        return self._planner.phase

    @property
    def done(self) -> bool:
        return self.phase is Phase.DONE

    def ask(self, ideas_coming: bool = False) -> Execution | None:
        """The next execution, in the ledger as running. `None` if nothing should start now."""
        while execution := self._again.popleft() if self._again else self._next(ideas_coming):
            if not self.ledger.is_barred(execution.candidate):
                self.in_flight.add(execution.id)
                return execution
            self._finish(_dropped(execution))
        return None

    def tell(self, name: str, outcome: Outcome) -> None:
        """Record an execution's outcome. If its worker died, it is sent again a few times first."""
        self.in_flight.discard(name)
        execution = self.ledger.executions[name]
        if outcome.status == "paused":
            self.ledger.put(replace(execution, status="queued"))
            return
        if outcome.status == "lost":
            execution = self.ledger.put(replace(execution, attempts=execution.attempts + 1))
            if execution.attempts < ATTEMPTS:
                self._again.append(execution)
                return
        self.ledger.put(Log(name, **{field: getattr(outcome, field) for field in _LOGGED}))
        self._finish(replace(execution, **{field: getattr(outcome, field) for field in _MEASURED}))

    def record(self, proposals: Iterable[Proposal]) -> Execution | None:
        """Record proposals up to the first that starts an execution, and return that execution."""
        for proposal in proposals:
            match proposal:
                case Mark():
                    self.ledger.mark(*proposal)
                case Round():
                    self._queue(proposal)
                case Execute(str(candidate), stage=None) if self.ledger.is_barred(candidate):
                    continue  # it would be dropped unsent, and yet be charged to the budget
                case Execute():
                    return self._start(proposal)
        return None

    def _next(self, ideas_coming: bool) -> Execution | None:
        """What is queued goes first. When there is nothing to start, the next phase may have something."""
        while not self.done:
            execution = self._oldest_queued() or self.record(self._planner.propose(ideas_coming))
            if execution or not self._advance():
                return execution
        return None

    def _finish(self, execution: Execution) -> None:
        self.ledger.put(execution)
        self._advance()

    def _advance(self) -> bool:
        """Returns whether that changed the phase or queued a round."""
        before = self.phase, len(self.ledger.executions)
        self.record(self._planner.advance())
        return before != (self.phase, len(self.ledger.executions))

    def _oldest_queued(self) -> Execution | None:
        for execution in self._unfinished("queued"):
            if self.phase is Phase.BASELINE and execution.candidate != BASELINE:
                continue
            if not self.ledger.is_barred(execution.candidate):
                return self.ledger.put(replace(execution, status="running"))
            self.ledger.put(_dropped(execution))
        return None

    def _unfinished(self, status: str) -> list[Execution]:
        return [
            e for e in self.ledger.unfinished.values() if e.status == status and e.purpose in self._planner.purposes
        ]

    def _start(self, proposal: Execute) -> Execution:
        candidate, identity, seed = self._candidate(proposal.candidate), self.ledger.next_id(Execution), proposal.seed
        if seed is None:
            used = {execution.seed for execution in self.ledger.executions_of(candidate)}
            seed = next(_seeds(f"{self._seed} {identity}", used))
        execution = Execution(identity, candidate, seed, "screening" if proposal.stage else "search", proposal.stage)
        return self.ledger.put(execution)

    def _queue(self, round_: Round) -> None:
        ledger, (purpose, number, lineups) = self.ledger, round_
        used = {execution.seed for execution in ledger.executions.values()}
        for lineup, seed in zip(lineups, _seeds(f"{self._seed} {purpose} {number}", used), strict=False):
            for candidate in dict.fromkeys(map(self._candidate, lineup)):
                ledger.put(
                    Execution(ledger.next_id(Execution), candidate, seed, purpose, round=number, status="queued")
                )

    def _candidate(self, candidate: str | NewCandidate) -> str:
        if isinstance(candidate, str):
            return candidate
        edits = [self._edit(edit) for edit in candidate.edits]
        return self.ledger.add_candidate(candidate.snapshot, edits, candidate.parents, candidate.operator).id

    def _edit(self, edit: str | TunedEdit) -> str:
        return edit if isinstance(edit, str) else self.ledger.add_edit(**edit._asdict()).id


def _dropped(execution: Execution) -> Execution:
    return replace(execution, status="lost", reason="not run, since it carries a banned or flagged idea")


def _seeds(label: str, avoid: Container[int]) -> Iterator[int]:
    """Endless distinct seeds below 2**31, always the same for one label."""
    drawn: set[int] = set()
    for index in count():
        seed = int.from_bytes(hashlib.sha256(f"{label} {index}".encode()).digest()[:4]) >> 1
        if seed not in drawn and seed not in avoid:
            drawn.add(seed)
            yield seed
