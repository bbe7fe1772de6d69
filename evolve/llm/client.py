"""One call to a model, with all its retries, under one deadline.

The openai client's timeout starts again at each read, so only cancelling an asynchronous call gives a true deadline.
All calls therefore run on one event loop in a background thread. The state that they share needs no locks, since only
that thread touches it.
"""

import asyncio
import json
import os
import threading
import time
from dataclasses import dataclass, field, replace
from functools import cache
from random import SystemRandom

from evolve.core.jobs import Reply, Request
from evolve.core.settings import Model
from evolve.core.text import one_line, storable
from evolve.llm import responses, tokens
from evolve.llm.dialect import Dialect
from evolve.llm.problems import ServerProblem
from evolve.llm.responses import Answer
from evolve.llm.transport import MAX_REPLY_BYTES, OPENAI_URL, Dropped, Oversized, Transport, Unreachable

FIRST_CONTACT_SECONDS = 15.0  # how long a server that has never answered may stay out of reach
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_BILLED_ATTEMPTS = 4  # in one call, if the run has no cap
_LONGEST_WAIT = 900.0  # seconds; a server that asks for more, and for more than the timeout, pauses the run
_USEFUL_REPLY = 1024  # tokens; with credit for fewer, an account counts as spent
_SHORTEST_SECRET = 8  # a shorter key is a placeholder such as "EMPTY", which code in a reply may hold by chance
_STARTING = threading.Lock()


def complete(request: Request, key: str | None) -> Reply:
    """Send a request to its model and classify whatever happens. Thread-safe; never raises; never returns the key."""
    started = time.monotonic()
    key = (key or "").strip()
    with _STARTING:
        loop = _event_loop()
    try:
        reply = asyncio.run_coroutine_threadsafe(_complete(request, key), loop).result()
    except Exception as error:  # noqa: BLE001 - the client's errors cannot be pickled, so none may leave a worker
        reply = Reply("refused", reason=f"The call to the model failed: {type(error).__name__}: {error}")
    text, reason = reply.text, reply.reason or ""
    if len(key) >= _SHORTEST_SECRET:
        text, reason = text.replace(key, "[key]"), reason.replace(key, "[key]")
        reply = replace(reply, document=reply.document and reply.document.replace(key, "[key]"))
    return replace(reply, text=storable(text), reason=one_line(reason, 600) or None, seconds=time.monotonic() - started)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-calls", daemon=True).start()
    return loop


@dataclass
class _Endpoint:
    """What this process has learned about one model on one server."""

    transport: Transport
    dialect: Dialect = field(default_factory=Dialect)
    # `reached` says that the server has answered at all, and `worked` that it has accepted a request.
    reached: bool = False
    worked: bool = False
    not_before: float = 0.0  # when the pause that Retry-After asked for ends, on the monotonic clock
    interruptions: int = 0  # calls in a row that ended so
    longest_prompt: int = 0  # in the server's own count


@cache
def _endpoint(base_url: str, model: str, key: str) -> _Endpoint:
    return _Endpoint(Transport(base_url, key))


async def _complete(request: Request, key: str) -> Reply:
    model = request.model
    if model is None:
        return Reply("refused", reason="The request names no model.")
    base_url = model.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
    if not key and base_url.rstrip("/") == OPENAI_URL:
        return Reply("refused", reason=f"Model {model.name} needs an API key in {model.key_variable}, or a base URL.")
    if not (key.isascii() and key.isprintable()):
        return Reply("refused", reason=f"The API key in {model.key_variable} holds characters that no key has.")
    try:
        endpoint = _endpoint(base_url, model.name, key)
    except ValueError as error:
        return Reply("refused", reason=f"Model {model.name} cannot be called. {error}")
    return await _Call(endpoint, model, request, bool(key)).run()


class _Call:
    def __init__(self, endpoint: _Endpoint, model: Model, request: Request, has_key: bool) -> None:
        self._endpoint, self._model, self._capped, self._has_key = endpoint, model, request.capped, has_key
        self._messages = [
            {name: storable(value) if isinstance(value, str) else value for name, value in message.items()}
            for message in request.messages
        ]
        self._texts, self._relayed = tokens.texts(request.messages, model.body), request.relayed
        self._started, self._waited = time.monotonic(), 0.0
        self._prompt_tokens = tokens.estimate(self._texts)
        self._dialect = endpoint.dialect
        self._name = f"Model {model.name} at {endpoint.transport.address}"
        self._deadline = self._started + model.timeout
        self._trouble = "it asked for a pause"
        self._sending = self._was_rejected = False
        self._short_of_credit: ServerProblem | None = None
        self._bills: list[Reply] = []  # one for each attempt that the server may charge for

    @property
    def _limit(self) -> int:
        limit = self._dialect.limit(self._model, self._prompt_tokens)
        return min(limit, (self._short_of_credit and self._short_of_credit.affordable) or limit)

    async def run(self) -> Reply:
        """The reply, with the cost of all the attempts."""
        try:
            async with asyncio.timeout(self._model.timeout):
                reply = await self._retry()
        except TimeoutError:
            trouble = "its reply never ended" if self._sending else self._trouble
            reason = f"{self._name} gave no answer within {self._model.timeout:g} s: {trouble}"
            reply = Reply("unavailable", reason=reason)
        except Oversized:
            reply = Reply("unusable", reason=f"The reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MB.")
        if self._sending:
            self._bills.append(responses.lost(self._model, self._prompt_tokens, self._limit))
        return replace(
            reply,
            prompt_tokens=sum(bill.prompt_tokens for bill in self._bills),
            completion_tokens=sum(bill.completion_tokens for bill in self._bills),
            cached_tokens=sum(bill.cached_tokens for bill in self._bills),
            dollars=sum(bill.dollars or 0.0 for bill in self._bills),
            waited=self._waited,
            estimated=any(bill.estimated for bill in self._bills),
        )

    async def _retry(self) -> Reply:
        """Try until there is a reply, with growing pauses. The caller's deadline is what ends the attempts."""
        started, pause = time.monotonic(), _FIRST_PAUSE
        while True:
            while (wait := self._endpoint.not_before - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            try:
                if reply := await self._negotiate():
                    return reply
            except Unreachable as error:
                self._trouble, self._sending = f"it cannot be reached ({error})", False
                waited = time.monotonic() - started
                if not self._endpoint.reached and waited + pause > min(FIRST_CONTACT_SECONDS, self._model.timeout):
                    advice = "Check the base URL, and that the server is running."
                    return Reply("refused", reason=f"{self._name} cannot be reached: {error}. {advice}")
            except Dropped as error:
                self._trouble, self._sending = f"the connection was dropped ({error})", False
                self._bills.append(responses.lost(self._model, self._prompt_tokens, self._limit))
            if self._may_not_repeat:
                self._hold_back(min(_FIRST_PAUSE * 2 ** min(self._endpoint.interruptions, 10), _LONGEST_PAUSE))
                self._endpoint.interruptions += 1
                return Reply("interrupted", reason=f"{self._name} did not finish its reply: {self._trouble}")
            # The jitter comes from the system, because the global random generator belongs to the seeded search.
            await asyncio.sleep(pause * SystemRandom().uniform(0.75, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    @property
    def _may_not_repeat(self) -> bool:
        return len(self._bills) >= (1 if self._capped else _BILLED_ATTEMPTS)

    def _hold_back(self, seconds: float) -> None:
        self._endpoint.not_before = max(self._endpoint.not_before, time.monotonic() + seconds)

    async def _negotiate(self) -> Reply | None:
        """Send the request, and after a rejection send it again at once if other parameters may help.

        Returns `None` if the trouble is temporary, and the caller should wait and retry.
        """
        while not (self._capped and self._dialect.limit_field is None):
            answer = await self._send()
            if answer.problem is None:
                return self._accept(answer)
            self._trouble = str(answer.problem)
            if self._may_not_repeat or not self._adapt(answer.problem):
                return self._give_up(answer.problem)
        reason = f"{self._name} accepts no limit on its reply, so a call could pass the run's cap. Use another server."
        return Reply("paused", reason=reason)

    async def _send(self) -> Answer:
        path, body = self._dialect.request(self._model, self._messages, self._limit)
        self._sending, self._waited = True, time.monotonic() - self._started
        response = await self._endpoint.transport.send(path, body)
        self._endpoint.reached, self._sending = True, False
        answer = responses.read(response, self._model, self._prompt_tokens, self._limit)
        if answer.reply.prompt_tokens:
            self._bills.append(answer.reply)
        return answer

    def _accept(self, answer: Answer) -> Reply:
        endpoint, reply = self._endpoint, answer.reply
        endpoint.worked, endpoint.interruptions, endpoint.dialect = True, 0, self._dialect
        if reply.estimated:
            if (
                "streamed" in answer.completion and self._capped
            ):  # in one piece it may come with its usage, which a cap relies on
                endpoint.dialect = self._dialect.lacking("stream")
        elif tokens.was_cut(self._texts, reply.prompt_tokens, endpoint.longest_prompt):
            reason = (
                f"{self._name} read only {reply.prompt_tokens:,} tokens of a prompt of about {self._prompt_tokens:,}. "
                "Give the server a longer context; for Ollama, set OLLAMA_CONTEXT_LENGTH."
            )
            return Reply("too-long", reason=reason)
        else:
            endpoint.longest_prompt = max(endpoint.longest_prompt, reply.prompt_tokens)
        if answer.cut_off and self._short_of_credit:
            return self._paused(self._short_of_credit)
        return replace(reply, document=json.dumps(answer.completion)) if self._relayed and answer.completion else reply

    def _adapt(self, problem: ServerProblem) -> bool:
        """Change the request to suit an error. Returns whether to send it again at once."""
        model, worked = self._model, self._endpoint.worked
        if _USEFUL_REPLY <= (problem.affordable or 0) < self._limit:
            self._short_of_credit = problem
            return True
        if self._is_spent(problem) or problem.flagged:
            return False
        dialect = self._dialect.adapted(problem, model, self._prompt_tokens, worked)
        if dialect is None and not (problem.hopeless or problem.passing or problem.too_long):
            # A rejection without a cause may be a stray one, so nothing is concluded from it until it comes again.
            dialect = self._dialect if not self._was_rejected else None if worked else self._dialect.plainer(model)
            self._was_rejected = True
        self._dialect = dialect or self._dialect
        return dialect is not None

    def _give_up(self, problem: ServerProblem) -> Reply | None:
        """What an error means for the call. `None` if it is temporary."""
        if self._is_spent(problem):
            return self._paused(problem)
        if problem.flagged:
            return Reply("unusable", reason=f"{self._name} rejected the prompt's content. {problem}")
        if problem.hopeless:
            variable = self._model.key_variable
            advice = f" The key is read from {variable}." if self._has_key else f" {variable} is not set."
            about_key = problem.status in (400, 401, 403)
            return Reply("refused", reason=f"{self._name}: {problem.hopeless}.{advice if about_key else ''} {problem}")
        if problem.too_long:
            return Reply("too-long", reason=str(problem))
        if problem.passing:
            self._hold_back(problem.retry_after)
            return None
        # If the server has accepted other prompts, the fault lies with this prompt and not the settings.
        reason = f"{self._name} rejected the request. {problem}"
        return Reply("unusable" if self._endpoint.worked or self._relayed else "refused", reason=reason)

    def _is_spent(self, problem: ServerProblem) -> bool:
        asks_too_much = problem.passing and problem.retry_after > max(self._model.timeout, _LONGEST_WAIT)
        return problem.is_spent(self._deadline - time.monotonic()) or (asks_too_much and not problem.too_long)

    def _paused(self, problem: ServerProblem) -> Reply:
        wait = f" for about {problem.retry_after / 60:,.0f} minutes" if problem.retry_after > 90 else ""
        return Reply("paused", reason=f"{self._name} has no quota or credit left{wait}. {problem}")
