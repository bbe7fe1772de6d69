"""What an idea did when it was tried: its own candidate against the one that it was tried on."""

from dataclasses import dataclass
from statistics import fmean

from evolve.core.objectives import Objective
from evolve.core.records import CRASHED, Edit, Execution
from evolve.core.view import LedgerView

SEARCHED = ("search", "manual")  # the purposes whose results selection may see
# Executions with these purposes are "full": they use the task's own fitness. Screening and held-out checks do not.
FULL_PURPOSES = ("search", "confirmation", "ablation", "manual")
CONCLUSIVE = ("ok", *CRASHED)  # the statuses that say something about the candidate, as "lost" does not


@dataclass(frozen=True)
class Attempt:
    """The first full execution of an edit. Unlike a credit, `change` includes that one execution's noise."""

    edit: Edit
    execution: Execution
    change: float | None  # positive when better; `None` if the execution failed


def attempt(ledger: LedgerView, objective: Objective, idea: str) -> Attempt | None:
    """The idea's first attempt that gave a score, else its last failed one, or `None` while there is neither."""
    failed = None
    for edit in ledger.edits_of(idea):
        if edit.knobs:
            continue
        for candidate in ledger.carriers_introducing(edit.id):
            execution = next(iter(_searched(ledger, candidate.id)), None)
            if execution is None:
                continue
            if execution.status != "ok":
                failed = Attempt(edit, execution, None)
            elif (base := _score(ledger, objective, candidate.parents[0])) is not None:
                return Attempt(edit, execution, objective.sign * (execution.metrics[objective.name] - base))
            break
    return failed


def attempt_or_stop(ledger: LedgerView, objective: Objective, idea: str) -> Attempt | None:
    """As `attempt`, but one that was stopped early counts too, unless another gave a score.

    Its `change` is then no measurement, but the most that was likely.
    """
    full = attempt(ledger, objective, idea)
    return full if full and full.change is not None else _stopped_attempt(ledger, objective, idea) or full


def _stopped_attempt(ledger: LedgerView, objective: Objective, idea: str) -> Attempt | None:
    for edit in ledger.edits_of(idea):
        for candidate in () if edit.knobs else ledger.carriers_introducing(edit.id):
            stopped = next((each for each in ledger.executions_of(candidate.id) if each.status == "stopped"), None)
            base = _score(ledger, objective, candidate.parents[0])
            if stopped and stopped.bound is not None and base is not None:
                return Attempt(edit, stopped, objective.sign * (stopped.bound - base))
    return None


def _searched(ledger: LedgerView, candidate: str) -> list[Execution]:
    return [
        execution
        for execution in ledger.executions_of(candidate)
        if execution.purpose in SEARCHED and execution.status in CONCLUSIVE
    ]


def _score(ledger: LedgerView, objective: Objective, candidate: str) -> float | None:
    scores = [
        execution.metrics[objective.name] for execution in _searched(ledger, candidate) if execution.status == "ok"
    ]
    return fmean(scores) if scores else None
