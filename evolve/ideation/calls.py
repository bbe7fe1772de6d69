"""Turns assignments into requests that fit the model's context and the run's caps, and records what they cost."""

from dataclasses import dataclass, replace

from evolve.core.budget import Budget
from evolve.core.jobs import Reply, Request
from evolve.core.ledger import Ledger
from evolve.core.records import Call, Transcript
from evolve.core.settings import Model
from evolve.errors import EvolveError
from evolve.ideation.assignment import Assignment
from evolve.llm import tokens
from evolve.operators.prompting import ROOM

AGENT = "agent"
_SHORTEST_REPLY = 256  # tokens; a call with less is likely to be cut off, and so wasted
_AMPLE_REPLY = 1024
_SHRINK = 0.6  # of a prompt's size, each time that it proves too long


class CapReached(EvolveError):
    """No further call fits under a cap. The message names it."""


@dataclass(frozen=True)
class PendingCall:
    """A call that waits for its reply."""

    assignment: Assignment
    model: Model | None  # as the settings give it; `None` for the coding agent
    prompt: str


class Calls:
    def __init__(self, ledger: Ledger, budget: Budget) -> None:
        self.flights: dict[str, PendingCall] = {}
        self._ledger = ledger
        self._budget = budget
        self._longest: dict[Model | None, int] = {}  # the prompt size, in characters, that a model may still take

    def send(self, assignment: Assignment, model: Model | None) -> Request | None:
        """Record a call at the most that it could cost. `None` if the calls in flight must first give some back."""
        prompt = self._fitted(assignment, self._longest.get(model))
        call = Call(self._ledger.next_id(Call), assignment.kind, AGENT, assignment.idea, assignment.base)
        limited = None
        if model is not None:
            if self._reply_limit(model, prompt) < model.max_tokens:
                if self._budget.awaits_refund:
                    return None
                prompt = self._affordable(assignment, model, prompt)
            limited = model.model_copy(update={"max_tokens": self._reply_limit(model, prompt)})
            call = _priced(
                replace(call, model=model.name), model, tokens.upper_bound([prompt]), limited.max_tokens, True
            )
        messages = _messages(prompt)
        self._ledger.put(call)
        self._ledger.put(Transcript(call.id, messages))
        self.flights[call.id] = PendingCall(assignment, model, prompt)
        return Request(call.id, messages, limited, None if model else self._ledger.snapshot(assignment.base))

    def receive(self, call_id: str, reply: Reply) -> Call:
        """Record a reply with its true cost, and whatever it holds. A call without an answer is "lost"."""
        flight, call = self.flights.pop(call_id), self._ledger.calls[call_id]
        answered = reply.status in ("ok", "unusable")
        if _was_crowded_out(reply, limit=call.completion_tokens):
            self.shrink(flight)
        # An estimate without an answer means that the server may have written one: the reservation stands.
        if flight.model and (answered or not reply.estimated):
            call = _priced(call, flight.model, reply.prompt_tokens, reply.completion_tokens, reply.estimated)
        if not answered:
            return self._ledger.put(replace(call, status="lost", reason=reply.reason, seconds=reply.seconds))
        self._ledger.put(Transcript(call_id, _messages(flight.prompt), reply.text))
        result = flight.assignment.settle(reply, call)
        call = replace(call, status="ok" if result.usable else "failed", reason=result.reason, seconds=reply.seconds)
        return self._ledger.put(call)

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


def _priced(call: Call, model: Model, read: int, written: int, estimated: bool) -> Call:
    dollars = model.dollars(read, written)
    return replace(call, prompt_tokens=read, completion_tokens=written, estimated=estimated, dollars=dollars)
