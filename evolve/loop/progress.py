"""What a person watching a run is shown."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from evolve.core.attempts import FULL_PURPOSES
from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, JOINT, TRY, UNCAPPED, Candidate, Execution, Idea, number
from evolve.loop.state import RunState
from evolve.reports import wording
from evolve.reports.activity import elapsed
from evolve.search.ablation import OPERATOR as ABLATION
from evolve.task.spec import Fitness

LATEST_IDEAS = 6
MOST_RUNNING = 6


@dataclass(frozen=True)
class Progress:
    run: str
    executions: int
    budget: int
    phase: str
    busy: int  # how many executions are running
    running: list[str]  # a line for each running execution and call
    tokens: int
    metric: str
    candidate: str
    estimate: float | None
    best: dict[str, str]  # the title of each of its ideas, with any tuned values
    latest: list[Idea]


class Heartbeat:
    """Says when a wait has lasted long enough to be mentioned: after `silence` seconds, and then ever more rarely."""

    def __init__(self, silence: float) -> None:
        self._silence, self._since = silence, time.monotonic()

    def reset(self, silence: float | None = None) -> None:
        self._silence, self._since = silence or self._silence, time.monotonic()

    def due(self) -> float | None:
        """The seconds waited so far, if it is time to mention them."""
        waited = time.monotonic() - self._since
        if waited <= self._silence:
            return None
        self._silence *= 3
        return waited


def progress(state: RunState, in_flight: Iterable[str], busy: int) -> Progress:
    run, ledger = state.run, state.ledger
    best = (ledger.edits[edit] for edit in ledger.candidates[run.verdict.candidate].edits)
    # Starter ideas that only wait are left out, since a long list of them would hide the ideas being worked on.
    touched = (idea for idea in reversed(ledger.ideas.values()) if idea.origin != "starter" or idea.status != "ready")
    asking = [call for call in ledger.calls.values() if call.status == "running" and call.kind != "score"]
    return Progress(
        run.name,
        sum(execution.purpose not in UNCAPPED for execution in ledger.finished),
        run.settings.executions,
        run.phase.value,
        busy,
        [_describe_running(ledger, ledger.executions[name]) for name in sorted(in_flight, key=number)[:MOST_RUNNING]]
        + [describe_call(ledger, call.id) for call in asking[:MOST_RUNNING]],
        sum(call.tokens for call in ledger.calls.values() if call.status != "running"),
        run.spec.fitness.objectives[0].name,
        run.verdict.candidate,
        run.verdict.estimate,
        {edit.idea: wording.titled(ledger.ideas[edit.idea].title, edit.knobs) for edit in best},
        list(islice(touched, LATEST_IDEAS)),
    )


def _describe_running(ledger: Ledger, execution: Execution) -> str:
    if (seconds := elapsed(execution)) is None:
        return f"{execution.id} {_subject(ledger, execution)}: starting"
    so_far = "".join(f", at {wording.figure(value)}" for value in ledger.log(execution.id).curve[-1:])
    return f"{execution.id} {_subject(ledger, execution)}: {wording.duration(seconds)}{so_far}"


def _subject(ledger: Ledger, execution: Execution) -> str:
    candidate = ledger.candidates[execution.candidate]
    what = "the baseline" if candidate.id == BASELINE else f"{candidate.id} ({candidate.operator})"
    if execution.purpose == "ablation" and candidate.operator == ABLATION:
        whole, kept = ledger.ideas_in(candidate.parents[0]), ledger.ideas_in(candidate.id)
        gone = [idea.id for idea in whole if idea not in kept]
        what = f"ablation {candidate.id} ({candidate.parents[0]} without {', '.join(gone)})"
    elif execution.purpose != "search":
        what = f"{execution.purpose} of {what if candidate.id == BASELINE else candidate.id}"
    elif any(e.purpose == "search" for e in _earlier(ledger, execution)):
        what = "the baseline again" if candidate.id == BASELINE else f"{candidate.id} again"
    elif candidate.operator == TRY:
        what = f"{candidate.id} (try {ledger.ideas[ledger.edits[candidate.edits[-1]].idea].title!r})"
    elif candidate.operator == JOINT:
        one, other = (idea.title for idea in ledger.ideas_in(candidate.id)[-2:])
        what = f"{candidate.id} (try {one!r} with {other!r})"
    elif candidate.parents and (tuned := _newly_tuned(ledger, candidate)):
        what = f"{candidate.id} ({candidate.operator}: {tuned})"
    return what


def _earlier(ledger: Ledger, execution: Execution) -> list[Execution]:
    return [each for each in ledger.executions_of(execution.candidate) if number(each.id) < number(execution.id)]


def describe_execution(ledger: Ledger, execution: Execution, fitness: Fitness) -> str:
    what = _subject(ledger, execution)
    if execution.status == "ok":
        metric, metrics = fitness.objectives[0].name, execution.metrics
        broken = fitness.broken(metrics) if execution.purpose in FULL_PURPOSES else []
        return f"{execution.id} {what}: {metric} {metrics[metric]:.5g}" + "".join(f"; breaks {each}" for each in broken)
    status = execution.status if execution.finished else "lost, and waits to be sent again"
    ending = "no score" if status == "stopped" else status  # its reason says that it was stopped
    return f"{execution.id} {what}: {ending}. {execution.reason}"


def _newly_tuned(ledger: Ledger, candidate: Candidate) -> str:
    """The tuned values that it does not have from its first parent."""
    inherited = set(ledger.candidates[candidate.parents[0]].edits)
    edits = (ledger.edits[edit] for edit in candidate.edits if edit not in inherited)
    return ", ".join(wording.tuned(edit.knobs) for edit in edits if edit.knobs)


def describe_call(ledger: Ledger, call_id: str) -> str:
    call = ledger.calls[call_id]
    subject = f" {ledger.ideas[call.idea].title!r}" if call.idea else ""
    if call.status == "ok":
        return f"{call.id} {call.kind}{subject}: {call.reason or 'ok'}"
    return f"{call.id} {call.kind}{subject}: {call.status}" + (f". {call.reason}" if call.reason else "")
