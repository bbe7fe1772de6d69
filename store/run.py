"""`StoredRun`, which holds a run's settings and state, and its conversion to and from a row of `runs`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Row

from evolve.core.phase import Phase
from evolve.core.records import Verdict
from evolve.core.settings import Settings
from evolve.store.rows import field_names, plain
from evolve.task.spec import TaskSpec

RunStatus = Literal[
    "running",
    "finished",
    "stopped",  # by `evolve stop`
    "interrupted",  # by a signal, or its coordinator died
    "paused",  # a quota or a usage limit is spent
    "failed",
    "waiting",  # a manual task, between `evolve ask` and `evolve tell`
]


@dataclass(frozen=True)
class StoredRun:
    id: int
    name: str
    task_name: str
    spec: TaskSpec
    settings: Settings
    created_at: float  # Unix time
    status: RunStatus = "running"
    stop_reason: str | None = None
    seconds: float = 0.0  # wall time, summed over the first start and every resume
    warnings: tuple[str, ...] = ()
    guidance: tuple[str, ...] = ()
    verdict: Verdict = field(default_factory=Verdict)
    # A fingerprint of each of the task's `data` paths, or `None` for a path that was absent.
    fingerprints: dict[str, str | None] = field(default_factory=dict)
    phase: Phase = Phase.BASELINE  # for a run that is not live, how far it came

    @property
    def is_live(self) -> bool:
        """Whether a process is working on it. An ablation leaves the status as the search left it."""
        return self.status == "running" or self.phase is Phase.ABLATION


_RUN = TypeAdapter(StoredRun)
_CHANGING = set(field_names(StoredRun)) - {"id", "name", "task_name", "spec", "created_at"}


def run_from_row(row: Row[Any]) -> StoredRun:
    return _RUN.validate_python({name: getattr(row, name) for name in field_names(StoredRun)})


def run_columns(run: StoredRun, *, changing_only: bool = False) -> dict[str, Any]:
    columns: dict[str, Any] = plain(_RUN.dump_python(run, include=_CHANGING if changing_only else None, exclude={"id"}))
    return columns
