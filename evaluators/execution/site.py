"""Makes a task ready on this node: unpacked once, by content hash, and set up once."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evolve.errors import RunError
from evolve.evaluators.execution.secrets import Secrets
from evolve.task.spec import TaskSpec
from evolve.task.task import Task

SETUP_SECONDS = 3600
UNUSED_SECONDS = 3 * 24 * 3600

_SETUP_VARIABLES_WITHHELD = ("RAY_AUTH_TOKEN", "EVOLVE_DB")


@dataclass(frozen=True)
class Site:
    """A task made ready on one node."""

    spec: TaskSpec
    folder: Path  # the pristine files, hidden ones included; never written to
    editable: tuple[str, ...]  # the paths in `folder` that a snapshot replaces
    origin: Path  # the user's folder, which may not exist on this node
    environment: Path  # what the set-up command may fill; executions read it, with its `bin` first on the PATH
    functions: Mapping[str, bytes] = field(default_factory=dict)  # the pickled functions, as in `Task.functions`
    private: tuple[Path, ...] = ()  # the database's files, closed to executions even beneath an allowed path


def prepare(task: Task) -> Site:
    """Unpack the task and run its set-up command, unless this node has done so already.

    Many processes may call this at once. Raises `RunError` if the node cannot take the task.
    """
    try:
        home = _cache() / task.id[:24]
        home.mkdir(exist_ok=True)
        site = Site(task.spec, home / "task", tuple(task.baseline.files), task.origin, home / "env", task.functions)
        with (home / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.utime(home)
            if not is_whole(task, site):
                _install(task, site)
                (home / "ready").write_text(json.dumps(_missing(task, site)))  # a set-up may remove files
                _sweep(home.parent)
    except OSError as error:
        raise RunError(f"The task could not be unpacked on this node: {error}") from error
    return site


def is_whole(task: Task, site: Site) -> bool:
    """Whether the site is set up and still has all its files, which a cleaner of the temporary folder may delete.

    The call also marks the site as in use, so that it is not removed as an old one.
    """
    with suppress(OSError, ValueError):
        os.utime(site.folder.parent)
        removed = json.loads((site.folder.parent / "ready").read_text())
        return site.environment.is_dir() and set(_missing(task, site)) <= set(removed)
    return False


def _missing(task: Task, site: Site) -> list[str]:
    return [name for name in task.members if not os.path.lexists(site.folder / name)]


def _cache() -> Path:
    cache = Path(tempfile.gettempdir()).resolve() / f"evolve-{os.getuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.lstat().st_uid != os.getuid():
        raise RunError(f"{cache} belongs to another user. Set TMPDIR to a folder of your own.")
    return cache


def _install(task: Task, site: Site) -> None:
    (site.folder.parent / "ready").unlink(missing_ok=True)
    for folder in (site.folder, site.environment):
        shutil.rmtree(folder, ignore_errors=True)
    task.unpack(site.folder)
    site.environment.mkdir(exist_ok=True)
    if task.spec.environment.setup:
        _set_up(task.spec.environment.setup, site)


def _set_up(command: str, site: Site) -> None:
    models = filter(None, (*site.spec.models, site.spec.fitness.model))
    withheld = {*_SETUP_VARIABLES_WITHHELD, "OPENAI_API_KEY", *(model.key_variable for model in models)}
    variables = {name: value for name, value in os.environ.items() if name not in withheld}
    with tempfile.TemporaryFile() as output:
        try:
            code = subprocess.run(
                command,
                shell=True,
                cwd=site.folder,
                env=variables | {"EVOLVE_ENV": str(site.environment)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=SETUP_SECONDS,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired as error:
            raise RunError(f"The set-up command ran for more than {SETUP_SECONDS} s.") from error
        if code:
            output.seek(max(0, output.tell() - 2**16))
            shown = Secrets(variables).blank_bytes(output.read())[-2000:].decode(errors="replace")
            raise RunError(f"The set-up command exited with {code}:\n{shown}")


def _sweep(cache: Path) -> None:
    for home in cache.iterdir():
        with suppress(OSError):
            if time.time() - home.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(home)
