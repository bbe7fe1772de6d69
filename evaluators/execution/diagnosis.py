"""Explains in a sentence why an execution failed."""

import re
import signal

from pydantic import ByteSize

from evolve.core.text import one_line
from evolve.evaluators.execution import hints
from evolve.evaluators.execution.pipelines import SHELL_SIGNAL
from evolve.evaluators.execution.runner import Runner
from evolve.evaluators.sandbox.protocol import Exit

_ERROR_LINE = re.compile(r"error|exception|fatal|panic|denied|not found|no such", re.IGNORECASE)
_SIGNALS = {number.value: number.name for number in signal.Signals}


def failure(runner: Runner, who: str, ending: Exit, errors: str, seconds: float, part: str = "") -> str | None:
    """Why a process failed, or `None` if it did not.

    `errors` is the end of its standard error. `part` is the program that failed, if that was one inside a pipeline.
    """
    if not ending.code and not ending.exceeded:
        return None
    number = -ending.code if ending.code < 0 else ending.code - SHELL_SIGNAL
    line = _error_line(errors)
    if exceeded := ending.exceeded or ("disk" if number == signal.SIGXFSZ or "File too large" in line else None):
        return f"The {who} {_limit(runner, exceeded, seconds)}."
    if number == signal.SIGKILL:
        return f"The {who} was killed by SIGKILL, which is what the system does when the node runs out of memory."
    what = f"exited with code {ending.code}"
    if number in _SIGNALS:
        what = f"was killed by {_SIGNALS[number]}" + (f" (exit code {ending.code})" if ending.code > 0 else "")
    hint, part = hints.for_failure(runner, who, line, errors), one_line(part, 100)
    if part and not _ERROR_LINE.search(line):
        hint = hint or f" (If that status is no failure, write `({part} || true)` in its place.)"
    return f"The {who}" + f"'s `{part}`" * bool(part) + f" {what}" + (f": {line}" if line else ".") + hint


def _limit(runner: Runner, name: str, seconds: float) -> str:
    if name == "time":
        return f"timed out after {seconds:g} s"
    resources = runner.site.spec.resources
    size = {"memory": runner.memory, "disk": resources.disk, "output": resources.output}[name]
    return f"passed the {name} limit of {ByteSize(size).human_readable(separator=' ')} (`[resources] {name}`)"


def _error_line(errors: str) -> str:
    """The last line that speaks of an error, or else the last line. Many tools end with a version or a summary."""
    lines = [line for line in errors.splitlines() if line.strip()][-20:]
    telling = [line for line in lines if _ERROR_LINE.search(line) and not line[0].isspace()]
    return one_line((telling or lines or [""])[-1], 300)
