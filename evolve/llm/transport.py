"""One HTTP exchange through the openai client, with none of its own retries and a limit on what is read."""

import ipaddress
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import httpx2
import openai

OPENAI_URL = "https://api.openai.com/v1"
MAX_REPLY_BYTES = 8 * 2**20
_CONNECT_SECONDS = 10


class Unreachable(Exception):
    """No connection could be made, so nothing was sent."""


class Dropped(Exception):
    """The connection broke before the whole response had come."""


class Oversized(Exception):
    """The response is past `MAX_REPLY_BYTES`."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: str


class Transport:
    """The connections to one server. Raises `ValueError` if `base_url` is not an HTTP address."""

    def __init__(self, base_url: str, key: str | None) -> None:
        try:
            url = httpx2.URL(base_url)
        except httpx2.InvalidURL as error:
            raise ValueError(str(error)) from None
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise ValueError("it must look like http://127.0.0.1:8080/v1")
        self.address = f"{url.scheme}://{url.netloc.decode()}{url.path}"  # without any password in the URL
        connections = openai.DefaultAsyncHttpxClient(
            trust_env=not _is_loopback(url.host),  # a proxy cannot reach this machine's loopback
            follow_redirects=False,
            event_hooks={"response": [_limit_size]},
        )
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",  # the client insists on one, though local servers need none
            base_url=base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=connections,
        )
        if base_url.rstrip("/") != OPENAI_URL:
            self._client.organization = self._client.project = None

    async def send(self, body: Mapping[str, Any]) -> Response:
        """Post a chat completion and return the response, whatever its status. There is no limit on the time."""
        try:
            # The client's typed method is avoided, since it checks nothing in a reply and doubles a call's CPU time.
            response = await self._client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise (Unreachable if unsent else Dropped)(_root_cause(error)) from None
        return Response(response.status_code, response.headers, response.content.decode(errors="replace"))


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise Oversized
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _limit_size(response: httpx2.Response) -> None:
    response.stream = _Limited(cast(httpx2.AsyncByteStream, response.stream))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _root_cause(error: BaseException) -> str:
    """The message of the innermost exception. Each one around it says only that the connection failed."""
    message = type(error).__name__
    cause: BaseException | None = error
    while cause:
        message = "connection refused" if isinstance(cause, ConnectionRefusedError) else str(cause) or message
        cause = cause.__cause__ or cause.__context__
    return message
