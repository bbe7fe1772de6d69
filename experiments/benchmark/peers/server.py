"""An OpenAI-compatible server on loopback whose replies come from a function."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, respond: Callable[[str], str]) -> None:
        super().__init__(("127.0.0.1", 0), _ScriptedModel)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = 0
        self.errors = 0  # prompts that the script could not answer
        self._respond = respond
        self._lock = threading.Lock()

    def answer(self, prompt: str) -> str:
        with self._lock:
            self.calls += 1
            self.errors += 1
            reply = self._respond(prompt)
            self.errors -= 1
            return reply


class _ScriptedModel(BaseHTTPRequestHandler):
    server: ScriptedServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = "\n".join(message["content"] for message in request["messages"])
        reply = self.server.answer(prompt)
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(reply) // 4}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        body = json.dumps({"model": request["model"], "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Thousands of requests would bury the benchmark's progress."""


@contextmanager
def serving(respond: Callable[[str], str]) -> Iterator[ScriptedServer]:
    with ScriptedServer(respond) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
