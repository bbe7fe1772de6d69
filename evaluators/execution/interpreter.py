"""Finds the interpreter that `python` means for a task."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evolve.errors import InputError
from evolve.evaluators.execution.site import Site
from evolve.task.spec import PASSED_FUNCTION

_PATIENCE = 120  # seconds
_NAMES_ENVIRONMENT = re.compile(r"(?<![\w./~$-])([\w.][\w./-]*)/bin/")
_MAKES_ENVIRONMENT = re.compile(r"\buv\b|-m venv|virtualenv")

# The interpreter runs this script to describe itself, because a shim or a wrapper hides where it really is. Editable
# installs may lie outside `sys.path`, so the script also reads the finder modules in which setuptools lists them.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, site
finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
packages = {name: path for finder in finders for name, path in getattr(finder, "MAPPING", {}).items()}
mapped = list(packages.values())
print("\\n" + json.dumps({
    "executable": sys.executable,
    "prefixes": [sys.prefix, getattr(sys, "base_prefix", sys.prefix)],
    "imports": sys.path + mapped + [path + ".py" for path in mapped],
    "roots": sys.path + [path[: -len(name) - 1] for name, path in packages.items() if path.endswith("/" + name)],
    "user_base": site.USER_BASE if site.ENABLE_USER_SITE else None,
}))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    prefixes: list[str]  # its virtual environment, and the Python installation behind that
    imports: list[str]  # where it finds modules
    roots: list[str]  # the folders that would give the same modules if they were on PYTHONPATH
    user_base: str | None  # where `pip install --user` puts packages


def find_interpreter(site: Site) -> Interpreter:
    """The interpreter that runs the task on this node. Raises `InputError` if it is missing or does not start."""
    return _probe(site, _program(site))


def own_environments(site: Site) -> dict[str, Interpreter]:
    """The virtual environments in the user's folder that the commands may use, by their relative path.

    Each is linked read-only into an execution's copy, so that `.venv/bin/python` and `uv run` work there.
    """
    commands = " ".join(site.spec.fitness.commands)
    if not commands or (site.spec.sandbox.network and _MAKES_ENVIRONMENT.search(commands)):
        return {}
    found = {}
    for name in dict.fromkeys([".venv", "venv", *_NAMES_ENVIRONMENT.findall(commands)]):
        folder = site.origin / name
        if (folder / "pyvenv.cfg").is_file() and not os.path.lexists(site.folder / name) and name != ".":
            with suppress(InputError):  # the command may never use a broken environment
                found[os.path.normpath(name)] = _probe(site, os.path.normpath(folder / "bin" / "python"))
    return found


def editable_installs(site: Site, interpreters: Iterable[Interpreter]) -> list[str]:
    """The task's own folders that these interpreters import from, relative to its root."""
    origin = site.origin.resolve()
    roots = (Path(root).resolve() for interpreter in interpreters for root in interpreter.roots)
    inside = (str(root.relative_to(origin)) for root in roots if root.is_relative_to(origin))
    return [name for name in dict.fromkeys(inside) if (site.folder / name).is_dir() and "site-packages" not in name]


def _probe(site: Site, program: str) -> Interpreter:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        # The probe runs in the task's folder, so that a version manager honours the task's choice of version.
        probe = subprocess.run(
            [program, "-B", "-c", _PROBE],
            cwd=site.origin if site.origin.is_dir() else site.folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except (FileNotFoundError, PermissionError, subprocess.TimeoutExpired) as error:
        raise InputError(_unusable(program, str(error))) from error
    try:
        return Interpreter(**json.loads(probe.stdout.strip().rpartition("\n")[2]))
    except (ValueError, TypeError) as error:
        raise InputError(_unusable(program, probe.stderr.strip()[:300])) from error


def _program(site: Site) -> str:
    named = site.spec.environment.python
    if named == "self" or site.spec.fitness.function == PASSED_FUNCTION:
        return sys.executable
    if named is None:
        made = shutil.which(site.environment / "bin" / "python")
        return os.path.abspath(made or shutil.which("python") or shutil.which("python3") or sys.executable)
    path = Path(os.path.expanduser(named))
    places = [place for root in (site.environment, site.origin) for place in (root / path, root / path / "bin/python")]
    found = next(filter(None, map(shutil.which, [*places, site.environment / "bin" / path, path])), None)
    if found is None:
        raise InputError(f"`[environment] python` names {named!r}, but this node has no such interpreter.")
    return os.path.abspath(found)


def _unusable(program: str, detail: str) -> str:
    return f"The interpreter {program} does not start: {detail}. Name another under `[environment] python`."
