"""Keeps a full disk or a dead node from costing an idea its execution, or a confirmation its seeds.

A lost execution does not show whether the workers or the candidate were at fault. So it is not finished, and costs
no further budget: it waits until an execution that started later has run through, and is then sent again. While the
workers stay broken nothing runs through, the coordinator stops the run, and a resume finds the execution queued.
"""

from dataclasses import replace
from itertools import count

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Execution
from evolve.loop.schedule import ATTEMPTS, Schedule
from evolve.search.proposals import Execute
from evolve.search.search import Search
from evolve.task.spec import TaskSpec

STRIKES = 2  # times that an execution may be lost again right after another ran through
MOST_ATTEMPTS = 20  # over all resumes, for an execution that nothing else could be run beside


class PatientSchedule(Schedule):
    """A search's schedule, in which lost executions wait."""

    def __init__(self, ledger: Ledger, spec: TaskSpec, search: Search, seed: int) -> None:
        super().__init__(ledger, spec, search, seed)
        self._search = search
        self._clock = count(1)  # orders the sendings and the losses
        self._sent_at: dict[str, int] = {}
        self._lost_at: dict[str, int] = {}  # the executions that wait, oldest first
        self._due: list[str] = []  # those that waited until the workers were seen to work, and go next
        self._strikes: dict[str, int] = {}

    def shelve(self) -> None:
        """As the run stops, put what still waits back in the queue."""
        for execution in (*self._due, *self._lost_at):
            self.ledger.put(replace(self.ledger.executions[execution], status="queued"))

    def _next(self, ideas_coming: bool) -> Execution | None:
        execution = self.ledger.executions[self._due.pop(0)] if self._due else self._new(ideas_coming)
        if execution is None and self._lost_at and self._lost_at.keys() == {e.id for e in self._unfinished("running")}:
            execution = self._test_the_workers()
        if execution:
            self._sent_at[execution.id] = next(self._clock)
        return execution

    def _finish(self, execution: Execution) -> None:
        sent_at = self._sent_at.pop(execution.id, 0)
        if execution.status == "lost" and self._deserves_another(execution):
            self.ledger.put(replace(self.ledger.executions[execution.id], reason=execution.reason))
            self._lost_at[execution.id] = next(self._clock)
            return
        super()._finish(execution)
        if execution.status != "ok":
            return
        # Only one goes at a time, or several candidates that kill their workers would look like an outage.
        for waiting in [each for each, lost_at in self._lost_at.items() if lost_at < sent_at][:1]:
            del self._lost_at[waiting]
            self._due.append(waiting)
            self._strikes[waiting] = self._strikes.get(waiting, 0) + 1

    def _new(self, ideas_coming: bool) -> Execution | None:
        """One that was lost too often before a resume, and never ran through, waits until another has succeeded.

        Otherwise it could kill the workers at the start of every resume.
        """
        while execution := super()._next(ideas_coming):
            if execution.attempts <= ATTEMPTS or self._has_run_before(execution):
                return execution
            self._lost_at[execution.id] = next(self._clock)
        return None

    def _deserves_another(self, execution: Execution) -> bool:
        struck_out = self._strikes.get(execution.id, 0) >= STRIKES
        return not (struck_out or execution.attempts >= MOST_ATTEMPTS or self.ledger.is_barred(execution.candidate))

    def _test_the_workers(self) -> Execution:
        """With nothing else to run, send what is known to work. Failing that, send what was tried least."""
        waiting = sorted((self.ledger.executions[each] for each in self._lost_at), key=lambda each: each.attempts)
        chosen = next(filter(self._has_run_before, waiting), None)
        if chosen is None and all(each.id in self._strikes for each in waiting):
            # Each was lost again after another execution ran through. So one gets a last try, and no execution of
            # the baseline is spent on testing the workers first.
            chosen = waiting[0]
            self._strikes[chosen.id] = STRIKES
        if chosen is None and self._search.can_spare_one():
            return self._start(Execute(BASELINE))
        chosen = chosen or waiting[0]
        del self._lost_at[chosen.id]
        return chosen

    def _has_run_before(self, execution: Execution) -> bool:
        """Whether its candidate once ran through under the same command."""
        earlier = self.ledger.executions_of(execution.candidate)
        return any(each.status == "ok" and each.command == execution.command for each in earlier)
