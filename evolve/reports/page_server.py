"""Serves the pages live: on loopback, read-only, and only to a browser that asked for loopback by name."""

import json
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode

from evolve.core.snapshot import content_hash
from evolve.errors import EvolveError, InputError
from evolve.reports import listings, page
from evolve.reports.page_details import one_detail
from evolve.reports.page_view import View
from evolve.store.store import Store

# Any port passes, for the sake of `ssh -L`. A site that rebinds its own name to loopback still sends that name.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_REST = 5  # a reading is reused for this many times as long as it took, so that an open page cannot slow a run

Answer = tuple[HTTPStatus, str, str]  # a status, a media type and a body


@dataclass(frozen=True)
class _Reading:
    view: View
    version: str
    content: str
    expires: float


class PageServer(ThreadingHTTPServer):
    """Listens from construction on. `url` leads to the run's page, or without a run to the list of all."""

    def __init__(self, store: Store, run: str | None, port: int) -> None:
        super().__init__(("127.0.0.1", port), _PageHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/" + ("" if run is None else f"?{urlencode({'run': run})}")
        self._store = store
        self._run = run
        self._latest: _Reading | None = None
        self._turn = threading.Lock()  # a ledger is for one thread at a time

    def answer(self, path: str, query: Callable[[str], str]) -> Answer:
        name = query("run") or self._run
        with self._turn:
            if name is None and path == "/":
                return HTTPStatus.OK, "text/html", page.index(listings.runs(self._store))
            if name is None or path not in ("/", "/content", "/detail"):
                raise InputError("There is no such page.")
            if self._run not in (None, name):
                raise InputError(f"This server shows only run {self._run!r}.")
            reading = self._read(name)
            if path == "/":
                return HTTPStatus.OK, "text/html", page.document(reading.view, live=True)
            if path == "/detail":
                return HTTPStatus.OK, "application/json", json.dumps(one_detail(reading.view, query("id")))
        if query("version") == reading.version:
            return HTTPStatus.NO_CONTENT, "application/json", ""
        return HTTPStatus.OK, "application/json", reading.content

    def _read(self, name: str) -> _Reading:
        started = time.monotonic()
        if not self._latest or self._latest.view.run.name != name or started > self._latest.expires:
            view = View.read(self._store, name)
            content = page.content(view)
            version = content_hash(json.dumps(content).encode())
            expires = started + _REST * (time.monotonic() - started)
            self._latest = _Reading(view, version, json.dumps(content | {"version": version}), expires)
        return self._latest


class _PageHandler(BaseHTTPRequestHandler):
    """Has no method but GET, so every other is refused."""

    server: PageServer
    timeout = 60

    def do_GET(self) -> None:
        status, kind, body = self._answer()
        encoded = body.encode()
        with suppress(ConnectionError):  # the reader closed the tab
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(encoded)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("X-Frame-Options", "DENY")
            self.end_headers()
            self.wfile.write(encoded)

    def _answer(self) -> Answer:
        if not _LOOPBACK_HOST.fullmatch(self.headers.get("Host", "")):
            return HTTPStatus.FORBIDDEN, "text/plain", "Open this page as localhost or 127.0.0.1."
        path, _, query = self.path.partition("?")
        values = parse_qs(query)
        try:
            return self.server.answer(path, lambda key: values.get(key, [""])[0])
        except EvolveError as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
            return status, "text/plain", str(error)

    def log_message(self, format: str, *args: object) -> None:
        """An open page asks every two seconds, which would bury the terminal."""
