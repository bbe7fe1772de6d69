"""Reads metrics from an execution's output, in bounded memory and time."""

import json
import re
from collections.abc import Iterable, Mapping

from evolve.evaluators.sandbox.function import FEEDBACK, MAX_FEEDBACK
from evolve.text import one_line, printable

MAX_METRICS = 100  # besides those that the task names
MAX_NAME = 80
WINDOW = 2**20  # the longest line, and how much of the end is read for metrics that the task does not name

_COLOUR = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE)
_PAIR = re.compile(r"([^:=]+)[:=](.*)")


class Readings:
    """The last value of each name, finite or not. A wanted name matches in any case, and keeps its own spelling."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.wanted = tuple(wanted)
        self.values: dict[str, float] = {}
        self.feedback = ""
        self._spellings: dict[str, list[str]] = {}
        for name in self.wanted:
            self._spellings.setdefault(name.casefold(), []).append(name)

    def note(self, name: str, value: object) -> None:
        """`None` for a wanted name is how JSON writes NaN."""
        spellings = self._spellings.get(name.casefold())
        if isinstance(value, str) and name.casefold() == FEEDBACK:
            self.feedback = printable(value.strip()[:MAX_FEEDBACK])
        elif spellings and (value is None or isinstance(value, float | bool)):
            self.values.update(dict.fromkeys(spellings, float("nan" if value is None else value)))
        elif isinstance(value, float | bool) and 0 < len(name) <= MAX_NAME and one_line(name) == name:
            self.values.pop(name, None)
            self.values[name] = float(value)
            if len(self.values) > MAX_METRICS + len(self.wanted):
                del self.values[next(other for other in self.values if other not in self.wanted)]

    def note_all(self, values: Mapping[str, object]) -> None:
        for name, value in values.items():
            self.note(name, value)

    def note_line(self, line: str) -> None:
        if line.startswith("{") and line.endswith("}"):
            if isinstance(values := parse_json(line), dict):
                self.note_all(values)
        elif pair := _PAIR.fullmatch(line):
            text = pair[2].strip()
            self.note(pair[1].strip(), float(text) if _NUMBER.fullmatch(text) else text)


class MetricReader:
    """Reads one stream, which may arrive in pieces of any size."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._readings = Readings(wanted)
        self._pending = bytearray()
        self._mid_line = False  # the start of the pending line was dropped for its length

    def feed(self, chunk: bytes) -> None:
        self._pending += chunk.replace(b"\r", b"\n")
        if len(self._pending) > 3 * WINDOW:
            cut = self._pending.find(b"\n", len(self._pending) - 2 * WINDOW, len(self._pending) - WINDOW) + 1
            self._skim(self._take(cut or len(self._pending) - WINDOW))

    def finish(self) -> Readings:
        for line in self._take(len(self._pending), last=True).split("\n"):
            self._readings.note_line(line.strip())
        return self._readings

    def _take(self, size: int, last: bool = False) -> str:
        """The whole lines among the first bytes, without colour codes and bytes that are not UTF-8."""
        block = bytes(self._pending[:size])
        del self._pending[:size]
        start = block.find(b"\n") + 1 or size if self._mid_line else 0
        end = size if last else block.rfind(b"\n") + 1
        self._mid_line = end < size
        return _COLOUR.sub(b"", block[start:end]).decode("utf-8-sig", errors="ignore")

    def _skim(self, text: str) -> None:
        """Read only each wanted name's last value. Parsing every line of a huge log would hold the execution up."""
        folded = "\n" + text.casefold()
        for name in self._readings.wanted:
            key = re.escape(name.casefold())
            last_line = re.compile(rf'(?s:.*)\n[ \t]*({key}[ \t]*[:=].*|\{{.*"{key}".*)')
            end = len(folded) if name.casefold() in folded else 0
            while match := last_line.match(folded, 0, end):
                end, found = match.start(1), Readings([name])
                found.note_line(match[1].strip())
                if name in found.values:
                    self._readings.note(name, found.values[name])
                    break


def parse_json(text: str | bytes) -> object:
    """Every number comes as a float. `None` if the text is not JSON."""
    try:
        return json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return None
