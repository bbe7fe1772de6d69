"""The work that an executor is given, and the results that it gives back. All are plain values that can be pickled."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from evolve.core.records import Purpose
from evolve.core.settings import Model
from evolve.core.snapshot import Snapshot


@dataclass(frozen=True)
class Checkpoint:
    """What is hopeless once an execution has made so many reports, and has run for so long."""

    report: int
    seconds: float
    # These are signed, so that higher is better.
    cutoff: float  # an execution whose curve is below this is stopped
    values: tuple[float, ...]  # rising
    bounds: tuple[float, ...]  # for each of `values`, the best score that is still likely from there


@dataclass(frozen=True)
class Cutoffs:
    """When to stop an execution early, by the curve of its first objective."""

    checkpoints: tuple[Checkpoint, ...]
    reports: int  # how many a whole curve is expected to have
    parent: tuple[float, ...]  # the parent's curve, thinned, and signed so that higher is better


@dataclass(frozen=True)
class Allowance:
    """What an execution may spend on the task's scoring model. An amount without a cap is infinite."""

    model: Model
    tokens: float
    dollars: float


@dataclass(frozen=True)
class Usage:
    """What an execution has spent of its `Allowance`."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    dollars: float = 0.0
    estimated: bool = False
    ran_out: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(one or two if isinstance(one, bool) else one + two for one, two in pairs))


@dataclass(frozen=True)
class Job:
    """One execution: a program to run on one seed."""

    snapshot: Snapshot
    seed: int
    purpose: Purpose = "search"
    stage: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # the values of those that the task allows
    keep: bool = False  # bring back the files under `keep`
    watch: bool = False  # note which editable files are never opened
    cutoffs: Cutoffs | None = None  # without them, it runs to its end
    allowance: Allowance | None = None


@dataclass(frozen=True)
class Outcome:
    """What came of a `Job`. It is "lost" if the worker failed, which says nothing about the candidate.

    It is "paused" if its scoring model cannot be had for now. The run then pauses, and the execution waits.
    """

    status: Literal["ok", "failed", "timeout", "lost", "stopped", "paused"]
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
    reports: int = 0
    examples: dict[str, float] = field(default_factory=dict)
    example_feedback: dict[str, str] = field(default_factory=dict)
    bound: float | None = None  # as in `Execution`
    seconds_saved: float = 0.0
    usage: Usage | None = None


@dataclass(frozen=True)
class Interim:
    """What a job that is still running has shown so far. The fields are those of its `Outcome`."""

    started_at: float
    output: str
    curve: Sequence[float]
    reports: int


@dataclass(frozen=True)
class Request:
    """One call. It goes to `model`, or, where that is `None`, to the task's `[agent]` command."""

    call: str
    messages: tuple[dict[str, Any], ...]
    model: Model | None
    snapshot: Snapshot | None = None  # the code in a coding agent's folder
    variables: Mapping[str, str] = field(default_factory=dict)  # the user's, as far as a coding agent gets them
    # The run has a cap, and has reserved the price of one attempt. So the reply limit must be sent, and an attempt
    # that may have been billed is not repeated.
    capped: bool = False
    relayed: bool = False  # an execution made it, and gets the whole answer in `Reply.document`
    # These are for a model behind a coding agent.
    edits: bool = False  # what it changes in its folder is a part of its answer
    history: Mapping[str, str] = field(default_factory=dict)  # the texts that it may look up, by file name
    most_dollars: float | None = None


@dataclass(frozen=True)
class Operation:
    """One call of a user's own operator."""

    operator: int  # its place under `[plugins] operators`
    snapshot: Snapshot
    seed: int


@dataclass(frozen=True)
class Reply:
    """The answer to a `Request` or an `Operation`."""

    status: Literal[
        "ok",
        "unusable",  # an answer came, and is paid for, but it is empty or cut off
        "too-long",  # the prompt exceeds the model's context
        "unavailable",  # no answer before the deadline, or the worker died
        "interrupted",  # the answer broke off through the server's fault; another call may well work
        "paused",  # a quota or a usage limit is spent: the run pauses, and no idea is blamed
        "refused",  # no retry can help: a bad key, an unknown model
    ]
    text: str = ""
    reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False
    seconds: float = 0.0
    snapshot: Snapshot | None = None  # what a coding agent or an operator made
    cached_tokens: int = 0  # of the prompt's
    dollars: float | None = None  # `None` if it follows from the token counts and the model's prices
    only_reasoned: bool = False  # it reached its limit before the answer began
    waited: float = 0.0  # the seconds before its last attempt
    document: str | None = None


Work = Job | Request | Operation
Result = Outcome | Reply


def allowed_variables(names: Iterable[str]) -> dict[str, str]:
    """The values, in this process, of the variables that a task passes on."""
    return {name: os.environ[name] for name in names if name in os.environ}
