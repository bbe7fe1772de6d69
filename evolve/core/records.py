"""The records of a run. Each is a frozen value; a changed record replaces the earlier one of the same id.

Ids are a letter and a number that counts from 1 within the run: `i3` is an idea, `d3` an edit, `c3` a candidate,
`e3` an execution, `m3` a model call and `l3` a lesson. `c1` is always the baseline.
Gains and effects are in the units of the first objective, and positive when better.
"""

from dataclasses import dataclass, field
from typing import Literal

BASELINE = "c1"
HUMAN = "human"
TRY = "try"  # the operator that puts a new edit on a parent for its first execution
JOINT = "joint"  # the one that does so with two edits at once

Origin = Literal["starter", "added", "inherited", "invent", "refine", "merge", "explore", "operator"]
IdeaStatus = Literal[
    "proposed",  # waits to be implemented
    "ready",  # its latest edit waits for a first execution
    "tried",  # an edit of it was sent to be executed
    "repeat",  # the same words or the same program as something earlier
    "infeasible",  # no script can run it here
    "filtered",  # proxy-scored, and never executed
    "screened-out",  # did poorly in a screening stage, and never had a full execution
    "unimplemented",  # no usable edit could be made
    "flagged",  # an audit found that it breaks the task's rules; a person can clear it
    "banned",
]
BARRED: tuple[IdeaStatus, ...] = ("flagged", "banned")  # no candidate that carries such an idea runs or wins
Purpose = Literal["search", "screening", "confirmation", "ablation", "held-out", "manual"]
UNCAPPED: tuple[Purpose, ...] = ("ablation", "manual")  # these do not count against the cap on executions
ExecutionStatus = Literal[
    "queued",  # planned, not yet handed out
    "running",
    "ok",
    "failed",
    "timeout",
    "stopped",  # cancelled early, since its curve was hopeless; neither a score nor a crash
    "lost",  # its worker died every time; says nothing about the candidate
]
UNFINISHED: tuple[ExecutionStatus, ...] = ("queued", "running")
CRASHED: tuple[ExecutionStatus, ...] = ("failed", "timeout")
CallKind = Literal[
    "invent", "refine", "merge", "explore", "implement", "repair", "audit", "review", "operator", "score"
]
Interval = tuple[float, float]


def number(record_id: str) -> int:
    """The place of a record among those of its kind."""
    return int(record_id[1:])


@dataclass(frozen=True, slots=True)
class Idea:
    """One change, in words."""

    id: str
    title: str
    rationale: str = ""
    source: str = HUMAN
    origin: Origin = "starter"
    parents: tuple[str, ...] = ()  # the ideas that it revises or merges
    expected_gain: float | None = None  # the forecast, made before it ran
    chance: float | None = None
    status: IdeaStatus = "proposed"
    reason: str | None = None  # why it has that status
    priority: float = 0.0  # higher goes first; the proxy stays within [-1, 1], and a person's idea is above that
    random_share: bool = False  # drawn by lot to run whatever the proxy says
    call: str | None = None  # the call that proposed it

    @property
    def is_urgent(self) -> bool:
        """Whether a person has asked for it, so that it goes before all others."""
        return self.priority > 1

    @property
    def must_run(self) -> bool:
        """Whether it is owed an execution, whatever the proxy says."""
        return self.random_share or self.origin in ("starter", "added", "inherited")


@dataclass(frozen=True, slots=True)
class Edit:
    """One implementation of an idea: a snapshot before and a snapshot after."""

    id: str
    idea: str
    before: str
    after: str
    revises: str | None = None  # the edit of the same idea that it tunes, repairs or implements again
    knobs: dict[str, float] = field(default_factory=dict)  # the tuned values, by name; empty unless tuned
    departure: str | None = None  # where the implementation departs from the idea
    # The knobs that its author declared, each with its least and greatest value. `None` if the author declared nothing.
    ranges: dict[str, list[float]] | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    """A program. No two candidates of a run share a snapshot."""

    id: str
    snapshot: str
    edits: tuple[str, ...] = ()  # in the order applied; at most one for each idea
    parents: tuple[str, ...] = ()
    operator: str = "baseline"
    generation: int = 0  # one more than that of its latest parent


@dataclass(frozen=True, slots=True)
class Rival:
    """An approach that is behind the best one. It is not stored: an idea written on it names `foot` as its parent."""

    head: Candidate  # its best code so far
    foot: str  # the idea that it began with


@dataclass(frozen=True, slots=True)
class Execution:
    """One run of a candidate on one seed. Once finished it never changes."""

    id: str
    candidate: str
    seed: int
    purpose: Purpose = "search"
    stage: str | None = None  # which screening stage
    round: int = 0  # which confirmation, held-out check or ablation it belongs to, from 1
    status: ExecutionStatus = "running"
    metrics: dict[str, float] = field(default_factory=dict)  # all finite; has every objective if the status is "ok"
    reason: str | None = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    attempts: int = 0  # how many workers died under it
    node: str | None = None
    isolation: str | None = None
    started_at: float | None = None  # Unix time
    # How each metric that the task names was reported, such as "ms, inside a line". Scores are compared only if these
    # agree. A bare number at the start of a line has no entry.
    forms: dict[str, str] = field(default_factory=dict)
    bound: float | None = None  # if it was stopped: the best that its first objective was still likely to reach
    seconds_saved: float = 0.0  # if it was stopped: about how much longer it would have run

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def command(self) -> tuple[str | None, bool]:
        """Tells the task's commands apart: each screening stage's, the held-out check's, and the main one."""
        return self.stage, self.purpose == "held-out"


@dataclass(frozen=True, slots=True)
class Log:
    """The end of an execution's output, and what its fitness had to say to the model. Has the execution's id."""

    id: str
    output: str = ""
    feedback: str = ""
    lines: dict[str, str] = field(default_factory=dict)  # where each metric that the task names was read
    curve: tuple[float, ...] = ()  # the reported values of the first objective, in order, thinned
    reports: int = 0  # how many values the curve had before it was thinned; 0 if that is not known
    examples: dict[str, float] = field(default_factory=dict)  # each example's score, by the scorer's name for it
    example_feedback: dict[str, str] = field(default_factory=dict)  # on some of them


@dataclass(frozen=True, slots=True)
class Call:
    """One request to a model, a coding agent or a custom operator. While it runs, its cost is what is reserved."""

    id: str
    kind: CallKind
    model: str
    idea: str | None = None
    base: str | None = None  # the snapshot that it was shown
    status: Literal["running", "ok", "failed", "lost"] = "running"
    reason: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False  # the server reported no usage
    dollars: float = 0.0
    seconds: float = 0.0
    cached_tokens: int = 0  # of the prompt's
    requests: int = 1  # one record of kind "score" adds up all the requests of an execution

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True, slots=True)
class Transcript:
    """The text of a call. Has the call's id."""

    id: str
    messages: tuple[dict[str, str], ...]
    reply: str | None = None


@dataclass(frozen=True, slots=True)
class Prediction:
    """What the proxy said of an idea before it ran. Has the idea's id."""

    id: str
    effect: float
    spread: float  # one standard deviation
    failure: float  # the chance that it crashes
    baseline: float  # what a predictor that reads no text said
    trusted: bool  # whether the proxy had its say at the time


@dataclass(frozen=True, slots=True)
class Audit:
    """A model's judgement of whether a diff keeps the task's rules.

    Has the id of what was read: an edit, or a candidate, whose whole diff against the baseline was.
    """

    id: str
    outcome: Literal[
        "clean",
        "flagged",
        "cleared",  # it was flagged, and a person overruled that
        "unusable",  # no usable answer came, so the rules were not checked
    ]
    reason: str | None = None
    lines: tuple[str, ...] = ()  # the lines of the diff that break a rule
    call: str | None = None


@dataclass(frozen=True, slots=True)
class Lesson:
    """What a model has concluded from executions. Nothing checks that it is true."""

    id: str
    text: str
    executions: tuple[str, ...]  # its evidence
    source: str  # the model that wrote it
    status: Literal[
        "current",
        "revised",  # a later lesson replaces it
        "dropped",  # to make room for newer ones
    ] = "current"
    replaces: tuple[str, ...] = ()
    call: str | None = None
    inherited_from: str | None = None  # the name of the run that learned it, and that its executions belong to


@dataclass(frozen=True, slots=True)
class Credit:
    """What an idea is worth. Has the idea's id; the numbers are `None` where nothing was measured."""

    id: str
    basis: Literal["estimated", "ablated", "entangled"]
    effect: float | None = None
    low: float | None = None
    high: float | None = None
    share: float | None = None  # for an idea of the winner: its Shapley value. These add up to the winner's gain.
    replaces: tuple[str, ...] = ()  # for another idea: the winner's ideas that it would oust, as its effect assumes


@dataclass(frozen=True, slots=True)
class Review:
    """One blind rating of an idea."""

    idea: str
    reviewer: str
    stage: Literal["before", "after"]
    metric: str
    score: float
    model_labelled: bool


@dataclass(frozen=True, slots=True)
class Trial:
    """An idea and its outcome from outside this run: a row of an imported log, or an idea of an earlier run."""

    text: str
    change: float | None  # against its parent, positive when better; `None` if it crashed
    diff: str = ""
    expected_gain: float | None = None
    chance: float | None = None


@dataclass(frozen=True, slots=True)
class Gain:
    """One metric of a candidate against the baseline, on fresh seeds. The interval is 95%."""

    metric: str
    score: float
    baseline: float
    gain: float
    interval: Interval
    seeds: int  # each of the two ran on so many
    earlier: int = 0  # how many of the baseline's scores date from the search; with none, the seeds are all paired


@dataclass(frozen=True, slots=True)
class Verdict:
    """The best candidate and the evidence for it. `gains` is empty until a confirmation has finished."""

    candidate: str = BASELINE
    estimate: float | None = None  # the search's own view of its first objective; never reported as the result
    gains: tuple[Gain, ...] = ()  # one for each objective, from the latest confirmation alone
    confirmed: bool = False
    confirmations: int = 0  # how often the run has tried to confirm a winner
    held_out: Gain | None = None
    front: dict[str, dict[str, float]] = field(default_factory=dict)  # the Pareto front: objectives by candidate
    noise: float | None = None  # standard deviation of one execution's first objective; 0 if the score is exact
    simpler: str | None = None  # the winner without the ideas that ablation found idle
    simpler_gain: Gain | None = None
    dropped: tuple[str, ...] = ()  # the ideas that were taken out of the search's best candidate before confirmation
    notes: tuple[str, ...] = ()  # what a reader must know, such as why the search's pick was rejected
