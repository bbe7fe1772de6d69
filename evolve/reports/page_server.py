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

# Checking the Host header stops DNS rebinding, since a site that points its name at loopback still sends that name.
# Any port is accepted, so that the page works through `ssh -L`.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
# A page is cached for this many times as long as it took to build, so that an open tab cannot slow the run.
_CACHE_FACTOR = 5

Answer = tuple[HTTPStatus, str, str]  # a status, a media type and a body


@dataclass(frozen=True)
class _CachedPage:
    view: View | None  # the list of runs has none
    version: str
    content: str
    expires: float


class PageServer(ThreadingHTTPServer):
    """Listens as soon as it is made. `url` leads to the run's page, or to the list of runs if none is named."""

    def __init__(self, store: Store, run: str | None, port: int) -> None:
        super().__init__(("127.0.0.1", port), _PageHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/" + ("" if run is None else f"?{urlencode({'run': run})}")
        self._store = store
        self._run = run
        self._pages: dict[str | None, _CachedPage] = {}  # by run; the list of runs is under `None`
        self._lock = threading.Lock()  # requests take turns, since a ledger is not thread-safe

    def answer(self, path: str, query: Callable[[str], str]) -> Answer:
        name = None if path in ("/runs", "/runs/content") else query("run") or self._run
        if path not in (("/", "/content", "/detail") if name else ("/", "/runs", "/runs/content")):
            raise InputError("There is no such page.")
        if name and self._run not in (None, name):
            raise InputError(f"This server shows only run {self._run!r}.")
        with self._lock:
            if name is None and path != "/runs/content":
                return HTTPStatus.OK, "text/html", page.index(listings.runs(self._store, self._run), bool(self._run))
            cached = self._read(name)
            if cached.view and path == "/":
                return HTTPStatus.OK, "text/html", page.document(cached.view, live=True)
            if cached.view and path == "/detail":
                return HTTPStatus.OK, "application/json", json.dumps(one_detail(cached.view, query("id")))
        if query("version") == cached.version:
            return HTTPStatus.NO_CONTENT, "application/json", ""
        return HTTPStatus.OK, "application/json", cached.content

    def _read(self, name: str | None) -> _CachedPage:
        started = time.monotonic()
        self._pages = {key: cached for key, cached in self._pages.items() if started <= cached.expires}
        if name not in self._pages:
            if view := None if name is None else View.read(self._store, name):
                content = page.content(view)
            else:
                content = page.index_content(listings.runs(self._store, self._run), bool(self._run))
            version = content_hash(json.dumps(content).encode())
            expires = started + _CACHE_FACTOR * (time.monotonic() - started)
            self._pages[name] = _CachedPage(view, version, json.dumps(content | {"version": version}), expires)
        return self._pages[name]


class _PageHandler(BaseHTTPRequestHandler):
    """Answers GET requests. The base class refuses every other method."""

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
        """Log nothing: an open page polls every two seconds, which would flood the terminal."""
