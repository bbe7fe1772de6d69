"""A local OpenAI-compatible endpoint, through which an execution calls the task's model without its key.

The endpoint runs in the worker. Where the execution has a network of its own, the sandbox opens the listening socket in
there and hands it out, so nothing else becomes reachable.
"""

import hmac
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from evolve.evaluators.execution.relay import Refusal, Relay

PORT = 29173  # in an execution's own network; below the ports that the kernel hands out
_MOST_BYTES = 4 * 2**20
_MOST_CONNECTIONS = 256


class Endpoint:
    """Serves one process of an execution."""

    def __init__(self, relay: Relay, stack: ExitStack) -> None:
        self._relay, self._stack = relay, stack
        self._token = secrets.token_hex(16)  # on a shared network, it keeps other processes out

    def variables(self, port: int) -> dict[str, str]:
        url = f"http://127.0.0.1:{port}/v1"
        names = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": self._token}
        return {**names, "EVOLVE_MODEL": self._relay.model.name}

    def serve(self, listener: socket.socket) -> None:
        """Answer on this socket, and close it, until the stack is closed."""
        self._stack.enter_context(_serving(_Server(listener, self._relay, self._token)))


class _Server(ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, listener: socket.socket, relay: Relay, token: str) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.relay, self.token = listener, relay, token
        self.room = threading.Semaphore(_MOST_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self.room.acquire(blocking=False)


@contextmanager
def _serving(server: _Server) -> Iterator[None]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        try:
            with suppress(OSError):  # the execution has ended
                super().handle()
        finally:
            self.server.room.release()

    def do_POST(self) -> None:
        try:
            request = self._request()
            document = self.server.relay.complete(request, self._is_waiting)
        except Refusal as refusal:
            self.server.relay.note(refusal)
            self._send(refusal.status, json.dumps({"error": {"message": str(refusal), "type": "evolve_endpoint"}}))
        else:
            self._send(200, *((_events(document), "text/event-stream") if request.get("stream") else (document,)))

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _request(self) -> dict[str, Any]:
        size = self.headers.get("Content-Length", "")
        if not (size.isdecimal() and len(size) < 10 and int(size) <= _MOST_BYTES):
            raise Refusal(f"A request needs a Content-Length of at most {_MOST_BYTES // 2**20} MB.", 413)
        body = self.rfile.read(int(size))
        if not hmac.compare_digest(
            self.headers.get("Authorization", "").encode(), b"Bearer " + self.server.token.encode()
        ):
            raise Refusal("Send the value of OPENAI_API_KEY as the key.", 401)
        if not self.path.partition("?")[0].endswith("/chat/completions"):
            raise Refusal("Only /v1/chat/completions is served.", 404)
        with suppress(ValueError, RecursionError):
            if isinstance(request := json.loads(body), dict):
                json.dumps(request, allow_nan=False, ensure_ascii=False).encode()  # it can be sent on
                return request
        raise Refusal("The request is not a JSON object.")

    def _is_waiting(self) -> bool:
        """Whether the caller has not hung up."""
        try:
            return bool(self.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def _send(self, status: int, body: str, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content := body.encode())))
        self.end_headers()
        self.wfile.write(content)


def _events(document: str) -> str:
    """A whole completion as a stream of one chunk."""
    chunk = json.loads(document) | {"object": "chat.completion.chunk"}
    choice = chunk["choices"][0]
    choice["delta"] = delta = choice.pop("message", None) or {}
    for index, call in enumerate(delta.get("tool_calls") or ()):
        call["index"] = index
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
