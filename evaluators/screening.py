"""What the screening stages measured, and whether each agrees with the full score.

A *pair* is an edit that had both a stage and a full execution. A stage's *evidence* is the rank correlation of the two
changes over its pairs, in standard errors above zero.
"""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from evolve.core.attempts import Attempt, attempt
from evolve.core.objectives import Objective
from evolve.core.records import BASELINE, TRY, Edit, Execution
from evolve.core.view import LedgerView
from evolve.evaluators.proxy.ranks import crashes_last, evidence, spearman
from evolve.task.spec import Fitness

_WINDOW = 120  # a stage is judged on this many of its latest edits
# A stage comes into use with this many pairs and this much evidence. The bar is low because the user chose the stage,
# and because the ideas that it screened out are given back if it is dropped later.
_EARN_PAIRS, _EARN_EVIDENCE = 5, 0.8
_CLEAR_EVIDENCE = 1.64  # with this much evidence, a stage may also hold back an idea whose gain is small
# A stage is dropped if its evidence is below a threshold, which rises in a straight line with the number of pairs.
_DROP_PAIRS, _DROP_EVIDENCE = (8, 34), (-0.3, 1.0)
# This top share of a stage's results passes even if all are worse than their base, whose score may have been lucky.
_ALWAYS_PASS = 0.3

StageState = Literal["on trial", "in use", "dropped"]


@dataclass(frozen=True)
class StageResult:
    """One edit at one stage: the execution of the code after the edit, and that of the code before it (`base`)."""

    execution: Execution
    base: Execution

    def change(self, objective: Objective) -> float | None:
        """The edit's gain over its base, or `None` if it crashed or the stage does not print this objective."""
        if self.execution.status != "ok" or objective.name not in self.execution.metrics.keys() & self.base.metrics:
            return None
        return objective.sign * (self.execution.metrics[objective.name] - self.base.metrics[objective.name])


@dataclass(frozen=True)
class Agreement:
    """How well a stage agrees with the full score, and whether it may therefore screen ideas out."""

    state: StageState
    reason: str
    pairs: int = 0  # edits that had both this stage and a full execution
    spearman: float | None = None  # between the stage's change and the full change, with a crash ranked last
    bar: float = 0.0  # an idea passes the stage if its change is at least this


@dataclass(frozen=True)
class StageRecord:
    """A stage's cost and its agreement with the full score."""

    name: str
    state: StageState
    reason: str
    executions: int
    seconds: float  # the total of its executions
    relative_cost: float | None  # its mean seconds, as a share of the mean seconds of a full execution
    pairs: int
    spearman: float | None
    screened_out: int


class Screenings:
    """An index of a ledger's screening executions. Call `follow` before reading it."""

    def __init__(self, ledger: LedgerView, fitness: Fitness) -> None:
        self._ledger = ledger
        self._fitness = fitness
        self._objective = fitness.objectives[0]
        self._cursor = 0
        self._results: dict[tuple[str, str], Execution] = {}
        self._screened: dict[str, list[Edit]] = defaultdict(list)
        self._attempts: dict[str, Attempt] = {}
        self._agreements: dict[str, Agreement] = {}

    def follow(self) -> None:
        for execution in self._ledger.finished[self._cursor :]:
            self._agreements.clear()
            if execution.stage is None or execution.status == "lost":
                continue
            candidate = self._ledger.candidates[execution.candidate]
            self._results[candidate.snapshot, execution.stage] = execution
            if (
                candidate.operator == TRY
                and (edit := self._ledger.edits[candidate.edits[-1]]).after == candidate.snapshot
            ):
                self._screened[execution.stage].append(edit)
        self._cursor = len(self._ledger.finished)

    def result(self, snapshot: str, stage: str) -> Execution | None:
        return self._results.get((snapshot, stage))

    def reading(self, edit: Edit, stage: str) -> StageResult | None:
        execution, base = self.result(edit.after, stage), self.result(edit.before, stage)
        return StageResult(execution, base) if execution and base and base.status == "ok" else None

    def last_reading(self, idea: str) -> StageResult | None:
        """The result of the idea's latest edit at the last stage that it reached."""
        edits, stages = self._ledger.edits_of(idea)[-1:], reversed(self._fitness.stages)
        return next(filter(None, (self.reading(edit, stage.name) for stage in stages for edit in edits)), None)

    def agreement(self, stage: str) -> Agreement:
        if stage not in self._agreements:
            self._agreements[stage] = self._judge(stage)
        return self._agreements[stage]

    def _judge(self, stage: str) -> Agreement:
        baseline = self.result(self._ledger.candidates[BASELINE].snapshot, stage)
        if baseline and baseline.status != "ok":
            return Agreement("dropped", f"it fails on the baseline: {baseline.reason or baseline.status}")
        readings = ((edit, self.reading(edit, stage)) for edit in self._screened[stage][-_WINDOW:])
        changes = [(edit, reading.change(self._objective)) for edit, reading in readings if reading]
        pairs = [(change, full.change) for edit, change in changes if (full := self._attempt(edit))]
        correlation = spearman(crashes_last([one for one, _ in pairs]), crashes_last([other for _, other in pairs]))
        scores = [change for _, change in changes if change is not None]
        strength = evidence(correlation, len(pairs))
        # The bar rises above zero only as far as the stage's false gains, which the full score did not bear out.
        vain = [change for change, full in pairs if change is not None and full is not None and change > 0 >= full]
        doubtful = float(np.quantile(vain, 0.75)) if vain and strength >= _CLEAR_EVIDENCE else 0.0
        bar = min(doubtful, float(np.quantile(scores, 1 - _ALWAYS_PASS))) if scores else 0.0
        return Agreement(*_state(strength, len(pairs)), len(pairs), correlation, bar)

    def _attempt(self, edit: Edit) -> Attempt | None:
        found = self._attempts.get(edit.idea) or attempt(self._ledger, self._objective, edit.idea)
        if found and found.change is not None:
            self._attempts[edit.idea] = found
        return found if found and found.edit.id == edit.id else None


def _state(strength: float, pairs: int) -> tuple[StageState, str]:
    if pairs >= _DROP_PAIRS[0] and strength < np.interp(pairs, _DROP_PAIRS, _DROP_EVIDENCE):
        return "dropped", "it does not agree with the full score"
    if pairs >= _EARN_PAIRS and strength >= _EARN_EVIDENCE:
        return "in use", "it agrees with the full score"
    return "on trial", "it screens nothing out until it is seen to agree with the full score"


def stage_records(ledger: LedgerView, fitness: Fitness) -> list[StageRecord]:
    """Each stage's record so far, in the order of the task file. Changes nothing."""
    screenings = Screenings(ledger, fitness)
    screenings.follow()
    full = [run.seconds for run in ledger.finished if run.purpose == "search" and run.status == "ok"]
    readings = filter(None, (screenings.last_reading(idea.id) for idea in ledger.queue("screened-out")))
    stopped_at = [reading.execution.stage for reading in readings]
    records = []
    for stage in fitness.stages:
        runs = [run for run in ledger.finished if run.stage == stage.name]
        whole = [run.seconds for run in runs if run.status == "ok"]
        agreement = screenings.agreement(stage.name)
        records.append(
            StageRecord(
                name=stage.name,
                state=agreement.state,
                reason=agreement.reason,
                executions=len(runs),
                seconds=sum(run.seconds for run in runs),
                relative_cost=fmean(whole) / fmean(full) if whole and any(full) else None,
                pairs=agreement.pairs,
                spearman=agreement.spearman,
                screened_out=stopped_at.count(stage.name),
            )
        )
    return records
