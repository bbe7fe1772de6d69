"""One call to a model, with all its retries, under one deadline.

The openai client's timeout starts again at each read, so only cancelling an asynchronous call gives a true deadline.
All calls therefore run on one event loop in a background thread. The state that they share needs no locks, since only
that thread touches it.
"""

import asyncio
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
from evolve.llm.responses import ServerProblem
from evolve.llm.transport import MAX_REPLY_BYTES, OPENAI_URL, Dropped, Oversized, Transport, Unreachable

FIRST_CONTACT_SECONDS = 15.0  # how long a server that has never answered may stay out of reach
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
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
        return Reply("refused", reason=f"The base URL of model {model.name} is not valid: {error}.")
    return await _Call(endpoint, model, request.messages, bool(key)).run()


class _Call:
    def __init__(self, endpoint: _Endpoint, model: Model, messages: tuple[dict[str, str], ...], has_key: bool) -> None:
        self._endpoint = endpoint
        self._model = model
        self._messages = [{name: storable(text) for name, text in message.items()} for message in messages]
        self._has_key = has_key
        self._prompt_tokens = tokens.estimate(message["content"] for message in messages)
        self._dialect = endpoint.dialect
        self._name = f"Model {model.name} at {endpoint.transport.address}"
        self._trouble = "it asked for a pause"
        self._sending = False

    @property
    def _limit(self) -> int:
        return self._dialect.limit(self._model, self._prompt_tokens)

    async def run(self) -> Reply:
        try:
            async with asyncio.timeout(self._model.timeout):
                return await self._retry()
        except TimeoutError:
            trouble = "its reply never ended" if self._sending else self._trouble
            reason = f"{self._name} gave no answer within {self._model.timeout:g} s: {trouble}"
            reply = Reply("unavailable", reason=reason)
            return self._charged(reply) if self._sending else reply
        except Oversized:
            reason = f"The reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MB."
            return self._charged(Reply("unusable", reason=reason))

    def _charged(self, reply: Reply) -> Reply:
        """The reply, with the most tokens that the call could cost. A server may bill in full for an abandoned call."""
        return replace(reply, prompt_tokens=self._prompt_tokens, completion_tokens=self._limit, estimated=True)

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
                self._trouble = f"it cannot be reached ({error})"
                waited = time.monotonic() - started
                if not self._endpoint.reached and waited + pause > min(FIRST_CONTACT_SECONDS, self._model.timeout):
                    advice = "Check the base URL, and that the server is running."
                    return Reply("refused", reason=f"{self._name} cannot be reached: {error}. {advice}")
            except Dropped as error:
                self._trouble = f"the connection was dropped ({error})"
            self._sending = False
            # The jitter comes from the system, because the global random generator belongs to the seeded search.
            await asyncio.sleep(pause * SystemRandom().uniform(0.75, 1))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _negotiate(self) -> Reply | None:
        """Send the request, and after a rejection send it again at once if other parameters may help.

        Returns `None` if the trouble is temporary, and the caller should wait and retry.
        """
        while isinstance(answer := await self._send(), ServerProblem):
            if answer.hopeless:
                return self._refused(answer)
            if answer.passing and not answer.too_long:
                self._trouble = str(answer)
                self._endpoint.not_before = max(self._endpoint.not_before, time.monotonic() + answer.retry_after)
                return None
            if dialect := self._dialect.adapted(answer, self._model, self._prompt_tokens):
                self._dialect = dialect
            elif answer.too_long:
                return Reply("too-long", reason=str(answer))
            else:
                # If the server has accepted other prompts, the fault lies with this prompt and not the settings.
                reason = f"{self._name} rejected the request. {answer}"
                return Reply("unusable" if self._endpoint.worked else "refused", reason=reason)
        self._endpoint.worked = True
        self._endpoint.dialect = self._dialect
        return answer

    async def _send(self) -> Reply | ServerProblem:
        parameters = self._dialect.parameters(self._model, self._prompt_tokens)
        self._sending = True
        response = await self._endpoint.transport.send(
            {"model": self._model.name, "messages": self._messages, **parameters}
        )
        self._endpoint.reached = True
        return responses.read(response, self._prompt_tokens, self._limit)

    def _refused(self, problem: ServerProblem) -> Reply:
        variable = self._model.key_variable
        advice = f" The key is read from {variable}." if self._has_key else f" {variable} is not set."
        about_key = problem.status in (400, 401, 403)
        return Reply("refused", reason=f"{self._name}: {problem.hopeless}.{advice if about_key else ''} {problem}")
