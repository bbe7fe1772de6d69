"""Passes an execution's requests on to its model, within its allowance, and keeps the model's trouble off its score."""

import json
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from evolve.core.jobs import Allowance, Outcome, Reply, Request, Usage
from evolve.core.settings import Model
from evolve.llm import tokens

Ask = Callable[[Request], Reply]

# Other fields, such as a provider's web search, could cost more than is reserved or reach the network.
_PASSED_ON = frozenset(
    {"temperature", "top_p", "top_k", "min_p", "stop", "seed", "frequency_penalty", "presence_penalty", "logit_bias"}
    | {"logprobs", "top_logprobs", "response_format", "tools", "tool_choice", "parallel_tool_calls"}
    | {"reasoning_effort", "verbosity", "user"}
)
_READ_HERE = frozenset({"model", "messages", "max_tokens", "max_completion_tokens", "stream", "stream_options", "n"})
_SHORTEST_REPLY = 16
_ATTEMPTS = 4  # for a reply that breaks off


class Refusal(Exception):
    """The request gets an error with this status."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Relay:
    """Serves one execution, from many threads. Once `void` is set, the execution's result will not count."""

    def __init__(self, allowance: Allowance, ask: Ask) -> None:
        self.model, self._allowance, self._ask = allowance.model, allowance, ask
        self.void: Outcome | None = None
        self._changed = threading.Condition()
        self._usage = Usage()
        self._pending: dict[object, tuple[float, Usage]] = {}  # when each call began, and the most that it could cost
        self._refusal: str | None = None  # the first
        self._answers, self._slowest, self._waited = 0, 0.0, 0.0
        self._abandoned = 0.0  # the longest that a caller has waited in vain

    def complete(self, request: dict[str, Any], is_waiting: Callable[[], bool]) -> str:
        """The chat completion as JSON. Raises `Refusal`."""
        messages, model = _read(request, self.model)
        size, started = tokens.upper_bound(tokens.texts(messages, model.body)), time.monotonic()
        for _ in range(_ATTEMPTS):
            reply = self._attempt(messages, model, size)
            if reply.status != "interrupted":
                break
        with self._changed:
            seconds = time.monotonic() - started
            self._waited += seconds - reply.seconds + reply.waited
            if not is_waiting():
                self._abandoned = max(self._abandoned, seconds)
            elif reply.document:
                self._answers, self._slowest = self._answers + 1, max(self._slowest, reply.seconds - reply.waited)
        if reply.document:
            return reply.document
        if reply.status == "too-long" or (reply.status == "unusable" and not reply.prompt_tokens):
            raise Refusal(reply.reason or "The model rejected the request.")
        raise self._end(
            Outcome("lost" if reply.status in ("interrupted", "unusable") else "paused", reason=reply.reason)
        )

    def note(self, refusal: Refusal) -> None:
        self._refusal = self._refusal or str(refusal)

    def conclude(self, outcome: Outcome) -> Outcome:
        """The outcome with its usage. It becomes "lost" or "paused" if the model's trouble may have decided it."""
        with self._changed:
            abandoned = max([self._abandoned, *(time.monotonic() - began for began, _ in self._pending.values())])
            was_delayed = outcome.status == "timeout" and self._waited > outcome.seconds / 10
            if self.void:
                outcome = replace(self.void, seconds=outcome.seconds)
            elif was_delayed or (outcome.status != "stopped" and abandoned > max(1, 3 * self._slowest)):
                reason = f"It waited too long for model {self.model.name}, whose server was slow or asked for a pause."
                outcome = Outcome("lost", reason=reason, seconds=outcome.seconds)
            elif self._refusal and not self._answers and outcome.status in ("ok", "failed"):
                reason = f"{outcome.reason or ''} None of its requests to the model was accepted: {self._refusal}"
                outcome = replace(outcome, status="failed", reason=reason.strip(), metrics={})
            self._end(Outcome("lost", reason="The execution has ended."))
            return replace(outcome, usage=self._committed())

    def _attempt(self, messages: tuple[dict[str, Any], ...], model: Model, size: int) -> Reply:
        ticket = object()
        with self._changed:
            self._changed.wait_for(lambda: self.void or not self._pending or self._room(size) >= model.max_tokens)
            limit = math.floor(min(model.max_tokens, self._room(size)))
            if self.void or limit < min(model.max_tokens, _SHORTEST_REPLY):
                raise self._run_out()
            most = Usage(1, size, limit, 0, model.most_dollars(size, limit), estimated=True)
            self._pending[ticket] = time.monotonic(), most
        capped = min(self._allowance.tokens, self._allowance.dollars) < math.inf
        reply = self._ask(
            Request("", messages, model.model_copy(update={"max_tokens": limit}), capped=capped, relayed=True)
        )
        used = Usage(1, reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens, reply.dollars or 0.0)
        with self._changed:
            del self._pending[ticket]
            self._usage += (
                replace(used, estimated=reply.estimated) if reply.prompt_tokens or not reply.estimated else most
            )
            self._changed.notify_all()
            if limit < model.max_tokens and reply.status == "unusable" and reply.completion_tokens >= limit:
                raise self._run_out()  # the reply was cut off by the allowance, and not by the scorer's own limit
        return reply

    def _committed(self) -> Usage:
        return sum((most for _, most in self._pending.values()), self._usage)

    def _room(self, size: int) -> float:
        """The longest reply that the allowance still covers, after a prompt of this size."""
        used, price = self._committed(), self.model.most_dollars(0, 1)
        dollars = self._allowance.dollars - used.dollars - self.model.most_dollars(size, 0)
        by_dollars = dollars / price if price else math.inf if dollars >= 0 else 0
        return min(self._allowance.tokens - used.prompt_tokens - used.completion_tokens - size, by_dollars)

    def _run_out(self) -> Refusal:
        if not self.void:
            self._usage = replace(self._usage, ran_out=True)
        return self._end(Outcome("lost", reason="It needed more of the run's cap than was set aside for it."))

    def _end(self, outcome: Outcome) -> Refusal:
        with self._changed:
            self.void = self.void or outcome
            self._changed.notify_all()
            return Refusal(f"This execution will not count. {self.void.reason}", 402)


def _read(request: dict[str, Any], model: Model) -> tuple[tuple[dict[str, Any], ...], Model]:
    """The messages, and the model with the request's limit and further fields."""
    request = {name: value for name, value in request.items() if value is not None}
    if request.get("model", model.name) != model.name:
        raise Refusal(f"Only the model {model.name!r} is served. Its name is in EVOLVE_MODEL.", 404)
    for name in sorted(request.keys() - _PASSED_ON - _READ_HERE):
        raise Refusal(f"The field {json.dumps(name[:80])} is not passed on. Set it in `body` under [fitness.model].")
    messages, limit = request.get("messages"), request.get("max_completion_tokens", request.get("max_tokens"))
    if not (messages and _are_objects(messages) and all(_are_of("text", each.get("content")) for each in messages)):
        raise Refusal("'messages' must be a list of messages, which hold only text.")
    if request.get("n", 1) != 1 or not _are_of("function", request.get("tools")):
        raise Refusal("'n' must be 1, and 'tools' must be functions.")
    if limit is not None and (type(limit) is not int or limit < 1):
        raise Refusal("The reply limit must be a positive whole number.")
    body = {name: request[name] for name in request.keys() & _PASSED_ON} | model.body
    # An answer in one piece keeps all its fields, such as tool calls and log probabilities.
    changes = {"body": body, "max_tokens": min(limit or model.max_tokens, model.max_tokens), "stream": False}
    return tuple(messages), model.model_copy(update=changes)


def _are_objects(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(each, dict) for each in values)


def _are_of(kind: str, parts: Any) -> bool:
    return isinstance(parts, str | None) or (_are_objects(parts) and all(each.get("type") == kind for each in parts))
