"""Where work runs: on Ray, in this process (`inline`), or by a person's hand (`manual`).

The loop submits a `Job`, a `Request` or an `Operation` under its record's id, and later polls for the result.
`executor.py` has the contract. An executor knows nothing of the ledger, and retries nothing.
"""

import os
from pathlib import Path
from pkgutil import resolve_name

from evolve.core.settings import Settings
from evolve.errors import InputError
from evolve.executors.executor import Executor
from evolve.task.task import Task

# Each is called with the task, the settings and the database's path, and is imported only then.
EXECUTORS = {
    "ray": "evolve.executors.ray.executor:RayExecutor",
    "inline": "evolve.executors.inline:in_process",
}


def chosen_executor() -> str:
    """The name in the variable `EVOLVE_EXECUTOR`, or else "ray". Raises `InputError` if no executor has that name."""
    name = os.environ.get("EVOLVE_EXECUTOR") or "ray"
    if name not in EXECUTORS:
        raise InputError(f"EVOLVE_EXECUTOR names {name!r}, which is none of {', '.join(EXECUTORS)}.")
    return name


def open_executor(task: Task, settings: Settings, database: Path | None = None) -> Executor:
    """The chosen executor. Use it as a context manager.

    `database` is the run's SQLite file, which no execution may read, even beneath a folder that the task allows.
    """
    executor: Executor = resolve_name(EXECUTORS[chosen_executor()])(task, settings, database)
    return executor
