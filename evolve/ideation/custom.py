"""Decides when to call the user's own operators, and records what they make as ideas."""

import random
from collections.abc import Callable
from dataclasses import replace

from evolve.core.jobs import Operation, Reply
from evolve.core.ledger import Ledger
from evolve.core.records import Call, Idea, number
from evolve.core.text import one_line
from evolve.errors import EditError
from evolve.ideation.assignment import SearchView
from evolve.task.spec import PASSED_FUNCTION
from evolve.task.task import Task

AT_ONCE = 2
USELESS_IN_A_ROW = 25
HEAD_START = 4  # ideas that operators may be ahead of a model, which is far slower and would get no executions


class CustomOperators:
    def __init__(self, ledger: Ledger, task: Task, seed: int, search: SearchView, warn: Callable[[str], None]) -> None:
        self._ledger, self._task, self._seed, self._search, self._warn = ledger, task, seed, search, warn
        references = task.spec.plugins.operators
        self._names = [f"operator {n}" if name == PASSED_FUNCTION else name for n, name in enumerate(references, 1)]
        self._useless = self._turn = 0
        self._parents: dict[str, tuple[str, ...]] = {}  # of the idea that each call in flight may give
        self._made = sum(idea.origin == "operator" for idea in ledger.ideas.values())
        self._programs = {edit.after for edit in ledger.edits.values()}
        self.fault: str | None = None  # why the run must stop

    @property
    def active(self) -> bool:
        """Whether more ideas may still come."""
        return bool(self._names) and (self._useless < USELESS_IN_A_ROW or bool(self._parents))

    def ask(self, model_at_work: bool) -> dict[str, Operation]:
        """The calls to make now, by their ids in the ledger. The operators take turns."""
        if not self._names or self._useless >= USELESS_IN_A_ROW:
            return {}
        room, operations = min(AT_ONCE, self._search.ideas_wanted()), {}
        if model_at_work:
            room = min(room, len(self._ledger.ideas) - 2 * self._made + HEAD_START)
        while len(self._parents) < room:
            place, rival = self._turn % len(self._names), self._search.rival()
            base = (rival.head if rival else self._search.base()).snapshot
            call = self._ledger.put(Call(self._ledger.next_id(Call), "operator", self._names[place], base=base))
            seed = random.Random(f"operator {self._seed} {call.id}").randrange(2**31)
            operations[call.id] = Operation(place, self._ledger.snapshot(base), seed)
            self._parents[call.id] = (rival.foot,) if rival else ()
            self._turn += 1
        return operations

    def tell(self, call_id: str, reply: Reply) -> None:
        call, parents = self._ledger.calls[call_id], self._parents.pop(call_id)
        try:
            self._ledger.put(replace(call, status="ok", idea=self._record(call, reply, parents).id))
            self._useless = 0
        except EditError as error:
            self._ledger.put(replace(call, status="failed", reason=str(error)))
            self._useless += 1
            if reply.status == "refused":
                self.fault = self.fault or f"The operator {call.model!r} failed: {error}"
            elif self._useless == USELESS_IN_A_ROW:
                self._warn(f"The operators were dropped after {USELESS_IN_A_ROW} useless results. {error}")

    def _record(self, call: Call, reply: Reply, parents: tuple[str, ...]) -> Idea:
        if reply.snapshot is None:
            raise EditError(reply.reason)
        before = self._ledger.snapshot(call.base or "")
        self._task.check_edit(before, reply.snapshot)
        if reply.snapshot.id in self._programs or self._ledger.candidate_with(reply.snapshot.id):
            raise EditError("It gave a program that was already seen.")
        self._programs.add(reply.snapshot.id)
        self._made += 1
        title = one_line(reply.text, 200) or f"Change {number(call.id)} by {call.model}"
        idea = Idea(
            self._ledger.next_id(Idea), title, source=call.model, origin="operator", parents=parents, status="ready"
        )
        self._ledger.add_edit(self._ledger.put(idea).id, before, reply.snapshot)
        return idea
