"""One HTTP exchange through the openai client, with none of its own retries and a limit on what is read."""

import ipaddress
import re
import socket
import urllib.request
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import httpx2
import openai

OPENAI_URL = "https://api.openai.com/v1"
MAX_REPLY_BYTES = 8 * 2**20
_STREAM_OVERHEAD = 16  # a stream wraps each token in an event of its own
_LAST_EVENT = re.compile(rb"[\r\n]data: ?\[DONE\]\s+\Z")
_CONNECT_SECONDS = 10
# Probes keep a router from forgetting a connection on which a model thinks in silence. macOS spells the second name.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, getattr(socket, name), value) for name, value in _PROBES.items() if hasattr(socket, name)),
]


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
    """The connections to one server. Raises `ValueError`, with a sentence for the user, if none can be made."""

    def __init__(self, base_url: str, key: str | None) -> None:
        try:
            url = httpx2.URL(base_url)
        except httpx2.InvalidURL as error:
            raise ValueError(f"The base URL is not valid: {error}.") from None
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise ValueError("The base URL must look like http://127.0.0.1:8080/v1.")
        self.address = f"{url.scheme}://{url.netloc.decode()}{url.path}"  # without any password in the URL
        connections = openai.DefaultAsyncHttpxClient(
            transport=_connections(url),
            trust_env=False,  # `_connections` has read the environment
            follow_redirects=False,
            event_hooks={"response": [_limit_size]},
        )
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",  # the client insists on one, though local servers need none
            base_url=url.copy_with(query=None),
            default_query=dict(url.params),  # such as Azure's api-version
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            http_client=connections,
        )
        if base_url.rstrip("/") != OPENAI_URL:
            self._client.organization = self._client.project = None

    async def send(self, path: str, body: Mapping[str, Any]) -> Response:
        """Post a request and return the response, whatever its status. There is no limit on the time."""
        try:
            # The client's typed method is avoided, since it checks nothing in a reply and doubles a call's CPU time.
            response = await self._client.post(path, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            unsent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
            raise (Unreachable if unsent else Dropped)(_root_cause(error)) from None
        return Response(response.status_code, response.headers, response.content.decode(errors="replace"))


def _connections(url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
    try:
        certificates = httpx2.create_ssl_context()
    except OSError as error:
        raise ValueError(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}.") from None
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    try:
        return httpx2.AsyncHTTPTransport(certificates, limits=limits, proxy=_proxy(url), socket_options=_KEEP_ALIVE)
    except (ValueError, httpx2.InvalidURL):
        names = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise ValueError(f"The proxy in {names} must look like http://HOST:PORT or socks5://HOST:PORT.") from None


def _proxy(url: httpx2.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    # A proxy cannot reach this machine's loopback.
    if not proxy or _is_loopback(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return re.sub("^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most: int) -> None:
        self._stream, self._most = stream, most

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, end = 0, b""
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._most:
                raise Oversized
            yield chunk
            if _LAST_EVENT.search(end := (end + chunk)[-32:]):  # a server may leave the connection open after it
                return

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _limit_size(response: httpx2.Response) -> None:
    most = MAX_REPLY_BYTES * (_STREAM_OVERHEAD if "event-stream" in response.headers.get("content-type", "") else 1)
    response.stream = _Limited(cast(httpx2.AsyncByteStream, response.stream), most)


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
