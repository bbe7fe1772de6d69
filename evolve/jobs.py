"""The plain values that go to workers and come back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evolve.records import Purpose
from evolve.snapshot import Snapshot
from evolve.task.spec import Model, TaskSpec


@dataclass(frozen=True)
class Site:
    """A task made ready on one node."""

    spec: TaskSpec
    folder: Path  # the pristine files, hidden ones included; never written to
    editable: tuple[str, ...]  # those of them that a snapshot replaces
    origin: Path  # the user's folder, which may not exist on this node
    environment: Path  # what the set-up command may fill; executions read it, with its `bin` first on the PATH
    functions: Mapping[str, bytes] = field(default_factory=dict)  # as in `Task`
    private: tuple[Path, ...] = ()  # closed to executions even beneath an allowed path: the database's files


@dataclass(frozen=True)
class Job:
    """One execution."""

    snapshot: Snapshot
    seed: int
    purpose: Purpose = "search"
    stage: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # the values of those that the task allows
    keep: bool = False  # bring back the files under `keep`
    watch: bool = False  # note which editable files are never opened


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "failed", "timeout", "lost"]
    metrics: dict[str, float] = field(default_factory=dict)
    reason: str | None = None
    output: str = ""
    feedback: str = ""
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    started_at: float | None = None
    node: str | None = None
    isolation: str | None = None  # such as "landlock-6+seccomp", or "none"
    kept: dict[str, bytes] = field(default_factory=dict)
    unread: tuple[str, ...] | None = None  # `None` if nobody watched
    forms: dict[str, str] = field(default_factory=dict)  # as in `Execution`
    lines: dict[str, str] = field(default_factory=dict)  # as in `Log`
    curve: tuple[float, ...] = ()


@dataclass(frozen=True)
class Request:
    """One call. It goes to `model`, or, where that is `None`, to the task's coding agent with `snapshot`."""

    call: str
    messages: tuple[dict[str, str], ...]
    model: Model | None
    snapshot: Snapshot | None = None


@dataclass(frozen=True)
class Reply:
    status: Literal[
        "ok",
        "unusable",  # an answer came, and is paid for, but it is empty or cut off
        "too-long",  # the prompt exceeds the model's context
        "unavailable",  # no answer before the deadline, or the worker died
        "refused",  # no retry can help: a bad key, no quota, an unknown model
    ]
    text: str = ""
    reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False
    seconds: float = 0.0
    snapshot: Snapshot | None = None  # what a coding agent left behind
