"""Keeps a full disk or a dead node from costing an idea its execution, or a confirmation its seeds.

A lost execution does not show whether the workers or the candidate were at fault. So it is not finished, and costs
no further budget: it waits until an execution that started later has run through, and is then sent again. While the
workers stay broken nothing runs through, the dispatcher stops the run, and a resume finds the execution queued.
"""

from dataclasses import replace
from itertools import count

from evolve.core.ledger import Ledger
from evolve.core.records import Execution
from evolve.loop.dispatch import ATTEMPTS
from evolve.search.rounds import if_banned
from evolve.search.search import OURS, Search

STRIKES = 2  # times that an execution may be lost again right after another ran through
MOST_ATTEMPTS = 20  # over all resumes, for an execution that nothing else could be run beside


class Losses:
    """Stands between the search and the dispatcher, and has the search's `ask` and `tell`."""

    def __init__(self, ledger: Ledger, search: Search) -> None:
        self._ledger = ledger
        self._search = search
        self._clock = count(1)
        self._sent_at: dict[str, int] = {}
        self._lost_at: dict[str, int] = {}  # the executions that wait, oldest first
        self._due: list[str] = []  # those that have seen the workers work, and go next
        self._strikes: dict[str, int] = {}

    def ask(self, ideas_coming: bool) -> Execution | None:
        execution = self._ledger.executions[self._due.pop(0)] if self._due else self._new(ideas_coming)
        if execution is None and self._lost_at and self._lost_at.keys() == self._running():
            execution = self._test_the_workers()
        if execution:
            self._sent_at[execution.id] = next(self._clock)
        return execution

    def tell(self, execution: Execution) -> None:
        sent_at = self._sent_at.pop(execution.id, 0)
        if execution.status == "lost" and self._deserves_another(execution):
            self._ledger.put(replace(self._ledger.executions[execution.id], reason=execution.reason))
            self._lost_at[execution.id] = next(self._clock)
            return
        self._search.tell(execution)
        if execution.status != "ok":
            return
        # One goes at a time, or several candidates that kill their workers would look like an outage.
        for waiting in [each for each, lost_at in self._lost_at.items() if lost_at < sent_at][:1]:
            del self._lost_at[waiting]
            self._due.append(waiting)
            self._strikes[waiting] = self._strikes.get(waiting, 0) + 1

    def shelve(self) -> None:
        """As the coordinator ends, queue what still waits."""
        for execution in (*self._due, *self._lost_at):
            self._ledger.put(replace(self._ledger.executions[execution], status="queued"))

    def _new(self, ideas_coming: bool) -> Execution | None:
        """What a resume has already sent again in vain waits, or it could stop every resume in the same way."""
        while execution := self._search.ask(ideas_coming):
            if execution.attempts <= ATTEMPTS or self._has_run_before(execution):
                return execution
            self._lost_at[execution.id] = next(self._clock)
        return None

    def _deserves_another(self, execution: Execution) -> bool:
        struck_out = self._strikes.get(execution.id, 0) >= STRIKES
        return not (struck_out or execution.attempts >= MOST_ATTEMPTS or if_banned(self._ledger, execution))

    def _running(self) -> set[str]:
        unfinished = self._ledger.unfinished.values()
        return {each.id for each in unfinished if each.status == "running" and each.purpose in OURS}

    def _test_the_workers(self) -> Execution | None:
        """With nothing else to run, send what is known to work. Failing that, send what was tried least."""
        waiting = sorted((self._ledger.executions[each] for each in self._lost_at), key=lambda each: each.attempts)
        chosen = next(filter(self._has_run_before, waiting), None)
        if chosen is None and all(each.id in self._strikes for each in waiting):
            # Each was lost once while the workers worked. A second proof is not worth more of the budget.
            chosen = waiting[0]
            self._strikes[chosen.id] = STRIKES
        if chosen is None and (repeat := self._search.repeat_baseline()):
            return repeat
        chosen = chosen or waiting[0]
        del self._lost_at[chosen.id]
        return chosen

    def _has_run_before(self, execution: Execution) -> bool:
        """Whether its candidate once ran through under the same command."""
        earlier = self._ledger.executions_of(execution.candidate)
        return any(each.status == "ok" and _command(each) == _command(execution) for each in earlier)


def _command(execution: Execution) -> tuple[str | None, bool]:
    return execution.stage, execution.purpose == "held-out"
