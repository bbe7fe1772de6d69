"""A scripted OpenAI-compatible server on loopback.

    def script(request):
        if request.invents:
            return ideas("Set X to 2", {"title": "Set X to 3", "expected_gain": 0.5})
        return edit("main.py", "X = 1", "X = " + request.idea[-1])

    with serve(script) as server:
        ...  # --model scripted --base-url {server.url}; afterwards, look at server.requests

A script returns the text of a reply, or an `Http` (see `completion` and `error`), or `DROP`, or `TRICKLE`.
It is called on the server's threads, one call at a time unless `concurrent` is set.
Audits go to `auditor`, a script of their own, which by default finds every change clean.
"""

import json
import re
import threading
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # close the connection without a word
TRICKLE = object()  # send a blank now and then, for ever


@dataclass(frozen=True)
class Asked:
    """One request, as the server saw it."""

    body: dict
    headers: dict = field(default_factory=dict)  # names in lower case
    number: int = 1
    path: str = ""

    @classmethod
    def of(cls, request):
        """The view of an `evolve.core.jobs.Request`, for tests that need no HTTP."""
        return cls({"messages": list(request.messages), "model": request.model and request.model.name})

    @property
    def prompt(self):
        return "\n\n".join(message["content"] for message in self.body.get("messages") or self.body["input"])

    @property
    def kind(self):
        """invent, refine, merge, explore, implement, repair or audit; `None` for any other prompt."""
        return next(reversed(re.findall(r"^# Your job: (\w+)", self.prompt, re.M)), None)

    @property
    def invents(self):
        return self.kind in ("invent", "refine", "merge", "explore")

    @property
    def idea(self):
        """The title of the idea to implement or repair."""
        return next(reversed(re.findall(r"^Idea: (.*)", self.prompt, re.M)), None)

    @property
    def files(self):
        """The editable files that the prompt shows, by path."""
        shown = re.findall(r"^FILE: ([^\n]+)\n(`{3,})\n(.*?)^\2$", self.prompt.split("\n# Your job: ")[0], re.M | re.S)
        return {path: text for path, _, text in shown}

    @property
    def diffs(self):
        """For each change to audit, its added and removed lines by their numbers."""
        changes = re.split(r"^## Change \d+$", self.prompt, flags=re.M)[1:]
        return [{int(n): row for n, row in re.findall(r"^ *(\d+)\| ([-+](?![-+]).*)", text, re.M)} for text in changes]

    @property
    def limit(self):
        return self.body.get("max_tokens", self.body.get("max_completion_tokens"))


@dataclass(frozen=True)
class Http:
    status: int
    body: object  # bytes, text, or a value to send as JSON
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", usage=None):
    """A reply with status 200. `usage` is a pair of token counts, or `None` to report none."""
    message = {"role": "assistant", "content": content}
    body = {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Http(200, body)


def error(status, message="Something went wrong.", headers=None, **details):
    """An error in OpenAI's form. `details` are its further fields, such as `code` and `param`."""
    return Http(status, {"error": {"message": message, **details}}, headers or {})


def ideas(*proposals, **more):
    """A reply that proposes ideas. Each is a title, or a dict of the fields that differ from the defaults."""
    defaults = {"rationale": "It may help.", "expected_gain": 0.1, "chance": 0.5}
    listed = [defaults | ({"title": each} if isinstance(each, str) else each) for each in proposals]
    return f"```json\n{json.dumps({**more, 'ideas': listed}, indent=1)}\n```\n"


def edit(path, search, replace):
    """A reply, or a part of one, that replaces whole lines of a file."""
    search, replace = (text.removesuffix("\n") + "\n" if text else "" for text in (search, replace))
    return f"FILE: {path}\n<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"


def whole_file(path, content):
    """A reply, or a part of one, that adds or rewrites a file."""
    return f"FILE: {path}\n````\n" + content.removesuffix("\n") + "\n````\n"


def flagging(*words):
    """A script for audits that flags each line which holds one of these words."""

    def script(request):
        named = [[n for n, row in diff.items() if any(word in row for word in words)] for diff in request.diffs]
        audits = [
            {"change": n, "verdict": "flagged" if lines else "clean", "reason": "So it seems.", "lines": lines}
            for n, lines in enumerate(named, 1)
        ]
        return json.dumps({"audits": audits})

    return script


def _metered(asked, text):
    """Count four characters to a token, and honour the token limit as a real server does."""
    kept = text[: 4 * asked.limit] if asked.limit else text
    return completion(kept, "stop" if kept == text else "length", (len(asked.prompt) // 4, -(-len(kept) // 4)))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] not in ("/v1/chat/completions", "/v1/responses"):
            return self._send(error(404, f"No route {self.path}."))
        answer = self.server.answer(body, {name.lower(): value for name, value in self.headers.items()}, self.path)
        with suppress(ConnectionError):  # the client may have given up, or been killed
            if answer is TRICKLE:
                self._trickle()
            elif answer is not DROP:
                self._send(answer)

    def _send(self, answer):
        content = answer.body if isinstance(answer.body, bytes | str) else json.dumps(answer.body)
        content = content.encode() if isinstance(content, str) else content
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _trickle(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        while not self.server.closing.wait(0.05):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script, port, concurrent):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.tokens = 0  # all that its replies reported
        self.closing = threading.Event()
        self.mistakes = []
        self._script = script
        self._counting = threading.Lock()
        self._turn = nullcontext() if concurrent else threading.Lock()

    def answer(self, body, headers, path):
        with self._counting:
            asked = Asked(body, headers, len(self.requests) + 1, path)
            self.requests.append(asked)
        try:
            with self._turn:
                answer = self._script(asked)
        except Exception as mistake:  # noqa: BLE001 - raised again in the test's own thread
            self.mistakes.append(mistake)
            return error(401, f"The test's script raised {mistake!r}.")
        if isinstance(answer, str):
            answer = _metered(asked, answer)
            with self._counting:
                self.tokens += answer.body["usage"]["total_tokens"]
        return answer


@contextmanager
def serve(script, port=0, concurrent=False, auditor=None):
    """Serve `script`. Yields the server, with its `url`, the `requests` it has seen and the `tokens` it has charged."""
    auditor = auditor or flagging()
    with _Server(lambda asked: (auditor if asked.kind == "audit" else script)(asked), port, concurrent) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
    if server.mistakes:
        raise server.mistakes[0]
