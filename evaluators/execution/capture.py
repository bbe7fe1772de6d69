"""Collects what a process prints and returns."""

import time
from collections.abc import Callable, Iterable, Mapping

from evolve.core.jobs import Interim
from evolve.core.text import printable
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.sandbox.client import ERRORS, OUTPUT, RESULT
from evolve.evaluators.scores.readings import Reading, Readings, printed
from evolve.evaluators.scores.stream import WINDOW, Stream
from evolve.evaluators.stopping.monitor import Monitor
from evolve.task.spec import Fitness

TAIL = 8192  # bytes of output that are kept
_REPORT_EVERY = 2.0  # seconds


class Tail:
    """The end of an execution's output: both streams of all its processes, in the order of arrival."""

    def __init__(self) -> None:
        self._bytes = b""

    def add(self, chunk: bytes, stream: int = ERRORS) -> None:
        self._bytes = (self._bytes + chunk[-TAIL:])[-TAIL:]

    def __str__(self) -> str:
        """The output as printable text. A line that was redrawn, such as a progress bar, shows only its last state."""
        lines = self._bytes.decode(errors="replace").split("\n")
        return printable("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


class ReportingTail(Tail):
    """Also sends itself, with the curve so far, whenever it has changed, but at most every two seconds.

    The output is parsed only then, so a short execution pays nothing for it.
    """

    def __init__(self, send: Callable[[Interim], None], fitness: Fitness) -> None:
        super().__init__()
        self._send, self._metric, self._started_at = send, fitness.objectives[0].name, time.time()
        self._streams = {stream: Stream([self._metric], fitness.patterns) for stream in (OUTPUT, ERRORS)}
        self._due, self._has_news = time.monotonic() + _REPORT_EVERY, True

    def add(self, chunk: bytes, stream: int = ERRORS) -> None:
        super().add(chunk)
        self._streams[stream].feed(chunk)
        self._has_news |= bool(chunk)
        if self._has_news and time.monotonic() >= self._due:
            for reader in self._streams.values():
                reader.catch_up()
            reading = printed(self._streams[OUTPUT], self._streams[ERRORS]).named.get(self._metric, Reading())
            self._send(Interim(self._started_at, str(self), reading.curve, reading.reports))
            self._due, self._has_news = time.monotonic() + _REPORT_EVERY, False


class Capture:
    """Receives one process's standard output, standard error and function result, chunk by chunk.

    Secrets are blanked as they arrive, before anything is cut short, read or shown.
    """

    def __init__(
        self,
        tail: Tail,
        secrets: Secrets,
        wanted: Iterable[str] = (),
        patterns: Mapping[str, str] | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        self._tail, self._secrets, self._monitor = tail, secrets, monitor
        self._streams = {stream: Stream(wanted, patterns or {}) for stream in (OUTPUT, ERRORS)}
        self._held = dict.fromkeys((OUTPUT, ERRORS, RESULT), b"")
        self._errors = Tail()
        self.result = b""

    def __call__(self, stream: int, chunk: bytes) -> bool:
        """Returns whether the process should be stopped early."""
        content = self._held[stream] + chunk
        cut = len(content) - self._secrets.unfinished(content)
        self._held[stream] = content[cut:]
        self._take(stream, content[:cut])
        return bool(self._monitor and self._monitor.stopped)

    def finish(self) -> Readings:
        """Return the metrics that the process printed. Call this once, when the process has ended."""
        for stream, content in self._held.items():
            self._take(stream, content)
        for reader in self._streams.values():
            reader.finish()
        return printed(self._streams[OUTPUT], self._streams[ERRORS])

    def errors(self) -> str:
        """The end of standard error."""
        return str(self._errors).strip()

    def complaints(self) -> str:
        """The end of standard error, or of all output if that is empty."""
        return self.errors() or str(self._tail)

    def text(self) -> str:
        """The end of standard error and then the end of standard output, as they were searched for metrics."""
        return f"{self._streams[ERRORS].text[-4 * TAIL :]}\n{self._streams[OUTPUT].text[-4 * TAIL :]}"

    def _take(self, stream: int, content: bytes) -> None:
        content = self._secrets.blank_bytes(content)
        if stream == RESULT:
            self.result += content[: WINDOW - len(self.result)]
            return
        self._streams[stream].feed(content)
        self._tail.add(content, stream)
        if self._monitor:
            self._monitor.feed(stream, content)
        if stream == ERRORS:
            self._errors.add(content)
