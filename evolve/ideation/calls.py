"""Turns assignments into requests that fit the model's context and the run's caps, and records what they cost."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from evolve.core.budget import Budget
from evolve.core.jobs import Reply, Request
from evolve.core.ledger import Ledger
from evolve.core.records import Call, Transcript
from evolve.core.settings import REPLY_TOKENS, Effort, Model
from evolve.errors import EvolveError
from evolve.ideation.assignment import Assignment
from evolve.llm import tokens
from evolve.operators.prompting import ROOM, for_agent

AGENT = "agent"
_SHORTEST_REPLY = 256  # tokens; a call with less is likely to be cut off, and so wasted
_AMPLE_REPLY = 1024
_SHRINK = 0.6  # of a prompt's size, each time that it proves too long
_LONGEST_REPLY = 4 * REPLY_TOKENS
_LESS_EFFORT: dict[Effort | None, Effort] = {
    "max": "high",
    "xhigh": "high",
    "high": "medium",
    "medium": "low",
    None: "low",
}


class CapReached(EvolveError):
    """No further call fits under a cap. The message names it."""


@dataclass(frozen=True)
class PendingCall:
    """A call that waits for its reply."""

    assignment: Assignment
    model: Model | None  # as the settings give it; `None` for the task's `[agent]` command
    prompt: str
    sent: Model | None  # with the reply limit and the effort that it was given
    messages: tuple[dict[str, str], ...]


class Calls:
    """`history` gives the files in which a model behind a coding agent can look things up."""

    def __init__(self, ledger: Ledger, budget: Budget, history: Callable[[], Mapping[str, str]] = dict) -> None:
        self._history = history
        self.flights: dict[str, PendingCall] = {}
        self._ledger = ledger
        self._budget = budget
        self._longest: dict[Model | None, int] = {}  # the prompt size, in characters, that a model may still take
        self._roomier: dict[Model, Model] = {}  # how a model is called since its reasoning used up a reply

    def send(self, assignment: Assignment, model: Model | None) -> Request | None:
        """Record a call at the most that it could cost. `None` if the calls in flight must first give some back."""
        prompt = self._fitted(assignment, self._longest.get(model))
        call = Call(self._ledger.next_id(Call), assignment.kind, AGENT, assignment.idea, assignment.base)
        sent = model and self._roomier.get(model, model)
        if sent is not None and sent.agent:
            if (held := self._budget.reservation(sent)) is None:
                if self._budget.awaits_refund:
                    return None
                raise CapReached(self._budget.shortfall(sent, 0))
            call = replace(call, model=sent.name, prompt_tokens=held[0], dollars=held[1], estimated=True)
        elif sent is not None:
            if self._reply_limit(sent, prompt) < sent.max_tokens:
                if self._budget.awaits_refund:
                    return None
                prompt = self._affordable(assignment, sent, prompt)
            read, written = tokens.upper_bound([prompt]), self._reply_limit(sent, prompt)
            sent = sent.model_copy(update={"max_tokens": written})
            call = replace(call, model=sent.name, prompt_tokens=read, completion_tokens=written, estimated=True)
            call = replace(call, dollars=self._budget.price(sent, read, written))
        request = Request(call.id, _messages(prompt), sent, capped=self._budget.has_cap)
        if sent is None:
            request = replace(request, snapshot=self._ledger.snapshot(assignment.base))
        elif sent.agent:
            request = self._for_agent(request, assignment, prompt)
        self._ledger.put(call)
        self._ledger.put(Transcript(call.id, request.messages))
        self.flights[call.id] = PendingCall(assignment, model, prompt, sent, request.messages)
        return request

    def receive(self, call_id: str, reply: Reply) -> Call:
        """Record a reply with its true cost, and whatever it holds. A call without an answer is "lost"."""
        flight, call = self.flights.pop(call_id), self._ledger.calls[call_id]
        answered = reply.status in ("ok", "unusable")
        if _was_crowded_out(reply, limit=call.completion_tokens):
            self.shrink(flight)
        # An estimate without an answer means that the server may have written one. Under a cap, or if the worker died
        # without a word, the reservation then stands.
        if not reply.estimated or (reply.prompt_tokens and (answered or not self._budget.has_cap)):
            call = _priced(call, flight.model, reply)
        if reply.only_reasoned and (remedy := self._make_room(flight)):
            answered, reply = False, replace(reply, reason=f"{reply.reason} {remedy}")
        if not answered:
            return self._ledger.put(replace(call, status="lost", reason=reply.reason, seconds=reply.seconds))
        self._ledger.put(Transcript(call_id, flight.messages, reply.text))
        result = flight.assignment.settle(reply, call)
        call = replace(call, status="ok" if result.usable else "failed", reason=result.reason, seconds=reply.seconds)
        return self._ledger.put(call)

    def _for_agent(self, request: Request, assignment: Assignment, prompt: str) -> Request:
        code, history, dollars = self._ledger.snapshot(assignment.base), self._history(), self._budget.left()[1]
        edits = assignment.kind in ("implement", "repair")
        request = replace(request, snapshot=code, history=history, edits=edits)
        messages = _messages(for_agent(prompt, code, edits, bool(history)))
        return replace(request, messages=messages, most_dollars=dollars if dollars < math.inf else None)

    def _make_room(self, flight: PendingCall) -> str | None:
        """Leave later calls room to answer after reasoning, and say how. A limit that the user has set is kept."""
        model, sent = flight.model, flight.sent
        if model is None or sent is None:
            return None
        now = self._roomier.get(model, model)
        if model.max_tokens == REPLY_TOKENS and sent.max_tokens in (REPLY_TOKENS, _LONGEST_REPLY // 2):
            self._roomier[model] = now.model_copy(update={"max_tokens": max(now.max_tokens, 2 * sent.max_tokens)})
            return f"The limit is now {self._roomier[model].max_tokens}."
        if effort := _LESS_EFFORT.get(sent.reasoning_effort):
            self._roomier[model] = now.model_copy(update={"reasoning_effort": effort})
            return f"The reasoning effort is now {effort}."
        return None

    def shrink(self, flight: PendingCall) -> bool:
        """Keep the model's later prompts shorter than this one. False if this one held nothing to spare."""
        size = min(len(flight.prompt), self._longest.get(flight.model, len(flight.prompt)))
        self._longest[flight.model] = int(size * _SHRINK)
        return len(flight.prompt) > len(flight.assignment.prompt(0))

    def _fitted(self, assignment: Assignment, size: int | None) -> str:
        return assignment.prompt(ROOM if size is None else max(0, min(ROOM, size - len(assignment.prompt(0)))))

    def _affordable(self, assignment: Assignment, model: Model, prompt: str) -> str:
        """Near a cap, a shorter prompt is better than no call."""
        size = len(prompt)
        while self._reply_limit(model, prompt) < min(_SHORTEST_REPLY, model.max_tokens):
            if len(prompt) <= len(assignment.prompt(0)):
                raise CapReached(self._budget.shortfall(model, tokens.upper_bound([prompt])))
            size = int(size * _SHRINK)
            prompt = self._fitted(assignment, size)
        return prompt

    def _reply_limit(self, model: Model, prompt: str) -> int:
        return self._budget.reply_limit(model, tokens.upper_bound([prompt]))


def _was_crowded_out(reply: Reply, limit: int) -> bool:
    """Whether a reply broke off early after a long prompt: the prompt fitted the context, but left no room in it."""
    broke_off = reply.status == "unusable" and bool(reply.text) and not reply.estimated
    return broke_off and reply.completion_tokens < min(limit, _AMPLE_REPLY) <= reply.prompt_tokens // 2


def _messages(prompt: str) -> tuple[dict[str, str], ...]:
    return ({"role": "user", "content": prompt},)  # some models take no system message


def _priced(call: Call, model: Model | None, reply: Reply) -> Call:
    read, written, cached = reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens
    listed = model.dollars(read, written, cached) if model else 0.0
    call = replace(call, prompt_tokens=read, completion_tokens=written, cached_tokens=cached, estimated=reply.estimated)
    return replace(call, dollars=listed if reply.dollars is None else reply.dollars)
