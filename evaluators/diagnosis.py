"""Words for why an execution failed, and for what the user can do about it."""

import re
import signal

from pydantic import ByteSize

from evolve.evaluators.pipelines import SHELL_SIGNAL
from evolve.evaluators.sandbox.protocol import Ending
from evolve.evaluators.station import Station
from evolve.text import one_line

_ERROR_LINE = re.compile(r"error|exception|fatal|panic|denied|not found|no such", re.IGNORECASE)
_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_NETWORK = re.compile(r"network is unreachable|ENETUNREACH|name resolution|resolve host|EAI_AGAIN|gaierror", re.I)
_NO_FILE = re.compile(r"no such file|FileNotFoundError|ENOENT|does not exist|can(?:no|')t open", re.IGNORECASE)
_NO_ACCESS = re.compile(r"permission denied|PermissionError|EACCES", re.IGNORECASE)
_NO_GPU = re.compile(r"no CUDA|no NVIDIA driver|CUDA_ERROR_NO_DEVICE", re.IGNORECASE)
_SIGNALS = {number.value: number.name for number in signal.Signals}


def failure(station: Station, who: str, ending: Ending, errors: str, seconds: float, part: str = "") -> str | None:
    """Why a process failed, or `None` if it did not.

    `errors` is the end of its standard error. `part` is the program that failed, if that was one inside a pipeline.
    """
    if not ending.code and not ending.exceeded:
        return None
    number = -ending.code if ending.code < 0 else ending.code - SHELL_SIGNAL
    line = _error_line(errors)
    if exceeded := ending.exceeded or ("disk" if number == signal.SIGXFSZ or "File too large" in line else None):
        return f"The {who} {_limit(station, exceeded, seconds)}."
    if number == signal.SIGKILL:
        return f"The {who} was killed by SIGKILL, which is what the system does when the node runs out of memory."
    what = f"exited with code {ending.code}"
    if number in _SIGNALS:
        what = f"was killed by {_SIGNALS[number]}" + (f" (exit code {ending.code})" if ending.code > 0 else "")
    hint, part = _hint(station, who, line, errors[-2000:]), one_line(part, 100)
    if part and not _ERROR_LINE.search(line):
        hint = hint or f" (If that status is no failure, write `({part} || true)` in its place.)"
    return f"The {who}" + f"'s `{part}`" * bool(part) + f" {what}" + (f": {line}" if line else ".") + hint


def _limit(station: Station, name: str, seconds: float) -> str:
    if name == "time":
        return f"timed out after {seconds:g} s"
    resources = station.site.spec.resources
    size = {"memory": station.memory, "disk": resources.disk, "output": resources.output}[name]
    return f"passed the {name} limit of {ByteSize(size).human_readable(separator=' ')} (`[resources] {name}`)"


def _error_line(errors: str) -> str:
    """The last line that speaks of an error. Many tools sign off with a version or a summary."""
    lines = [line for line in errors.splitlines() if line.strip()][-20:]
    telling = [line for line in lines if _ERROR_LINE.search(line) and not line[0].isspace()]
    return one_line((telling or lines or [""])[-1], 300)


def _hint(station: Station, who: str, line: str, errors: str) -> str:
    site = station.site
    if missing := _NO_MODULE.search(line):
        return _module_hint(station, who, missing[1].partition(".")[0])
    if _NO_NETWORK.search(errors) and not site.spec.sandbox.network and who != "agent":
        return " (Executions have no network unless `[sandbox] network = true`.)"
    if _NO_GPU.search(line) and not site.spec.resources.gpus:
        return " (Executions get no GPU unless `[resources] gpus` asks for one.)"
    if _NO_ACCESS.search(line) and str(site.origin) in line:
        return (
            " (Executions run in a copy, and the original folder is closed to them, since edits would have no effect "
            "there. Use a relative path for code, and list data under `data`, which is read-only.)"
        )
    if _NO_ACCESS.search(line):
        return (
            " (Executions write only to their copy and $TMPDIR. Allow other paths under `data`, `[sandbox] read` or "
            "`[sandbox] write`.)"
        )
    if _NO_FILE.search(line):
        return " (Ignored files and those outside the task are only there if listed under `data` or `[sandbox] read`.)"
    return ""


def _module_hint(station: Station, who: str, module: str) -> str:
    own = (path.removesuffix(".py").split("/") for path in station.template.pristine if path.endswith(".py"))
    if parts := next((parts for parts in own if module in parts), None):
        folder = "/".join(parts[: parts.index(module)]) or "."
        remedy = f"sys.path.insert(0, {folder!r})" if who == "function" else f"PYTHONPATH={folder}"
        return (
            f" ({module!r} is the task's own code. An editable install or a fixed path leads to the original, where "
            f"edits have no effect, so that is closed. Import it from the copy, as with `{remedy}`.)"
        )
    return f" (The {who}'s `python` is {station.interpreter.executable}; `[environment] python` names another.)"
