"""Calls the user's own operators, and records what they make as ideas."""

import random
from dataclasses import replace

from evolve.core.jobs import Reply
from evolve.core.records import Call, Idea, number
from evolve.core.text import one_line
from evolve.errors import EditError, RunError
from evolve.executors.ray.executor import Pool
from evolve.loop.opening import implement
from evolve.loop.state import RunState
from evolve.search.search import Search
from evolve.task.spec import PASSED_FUNCTION

AT_ONCE = 2
USELESS_IN_A_ROW = 25
HEAD_START = 4  # ideas that operators may be ahead of a model, which is far slower and would get no executions


class Operators:
    def __init__(self, state: RunState, pool: Pool, search: Search) -> None:
        self._state, self._pool, self._search = state, pool, search
        self._ledger = state.ledger
        references = state.run.spec.plugins.operators
        self._names = [f"operator {n}" if name == PASSED_FUNCTION else name for n, name in enumerate(references, 1)]
        self._planned: list[Call] = []
        self._in_flight = 0
        self._useless = 0
        self._turn = 0
        self._made = sum(idea.origin == "operator" for idea in self._ledger.ideas.values())
        self._programs = {edit.after for edit in self._ledger.edits.values()}

    @property
    def active(self) -> bool:
        return bool(self._names) and (self._useless < USELESS_IN_A_ROW or self._in_flight > 0)

    def fill(self, model_at_work: bool) -> None:
        if not self._names or self._useless >= USELESS_IN_A_ROW:
            return
        room = min(AT_ONCE, self._search.ideas_wanted())
        if model_at_work:
            room = min(room, len(self._ledger.ideas) - 2 * self._made + HEAD_START)
        while self._in_flight < room:
            name = self._names[self._turn % len(self._names)]
            call = Call(self._ledger.next_id(Call), "operator", name, base=self._search.base().snapshot)
            self._planned.append(self._ledger.put(call))
            self._turn += 1
            self._in_flight += 1

    def send(self) -> None:
        for call in self._planned:
            seed = random.Random(f"operator {self._state.run.settings.seed} {call.id}").randrange(2**31)
            self._pool.operate(call.id, self._names.index(call.model), self._ledger.snapshot(call.base or ""), seed)
        self._planned.clear()

    def receive(self, call_id: str, reply: Reply) -> None:
        self._in_flight -= 1
        call = self._ledger.calls[call_id]
        try:
            self._ledger.put(replace(call, status="ok", idea=self._record(call, reply).id))
            self._useless = 0
        except EditError as error:
            self._ledger.put(replace(call, status="failed", reason=str(error)))
            self._useless += 1
            if reply.status == "refused":
                raise RunError(f"The operator {call.model!r} failed: {error}") from error
            if self._useless == USELESS_IN_A_ROW:
                self._state.warn(f"The operators were dropped after {USELESS_IN_A_ROW} useless results. {error}")

    def _record(self, call: Call, reply: Reply) -> Idea:
        if reply.snapshot is None:
            raise EditError(reply.reason)
        before = self._ledger.snapshot(call.base or "")
        self._state.task.check_edit(before, reply.snapshot)
        if reply.snapshot.id in self._programs or self._ledger.candidate_with(reply.snapshot.id):
            raise EditError("It gave a program that was already seen.")
        self._programs.add(reply.snapshot.id)
        self._made += 1
        title = one_line(reply.text, 200) or f"Change {number(call.id)} by {call.model}"
        idea = self._ledger.put(Idea(self._ledger.next_id(Idea), title, source=call.model, origin="operator"))
        implement(self._ledger, idea, before, reply.snapshot)
        return idea
