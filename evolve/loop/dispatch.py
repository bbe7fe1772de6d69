"""Turns executions into jobs, and checks each outcome before it is recorded."""

from dataclasses import replace

from evolve.core.jobs import Job, Outcome, allowed_variables
from evolve.core.records import BASELINE, Execution
from evolve.evaluators.stopping.rule import StoppingRule
from evolve.executors.executor import Executor
from evolve.loop.meter import Meter
from evolve.loop.results import checked_baseline, comparable, usual_seconds, valid
from evolve.loop.schedule import Schedule


class Dispatcher:
    """Stands between the schedule, which deals in records, and the executor, which deals in jobs and outcomes."""

    def __init__(self, schedule: Schedule, executor: Executor, meter: Meter | None = None) -> None:
        self._schedule, self._executor, self._meter = schedule, executor, meter
        self._ledger, self._spec = schedule.ledger, schedule.spec
        self._variables = allowed_variables(self._spec.sandbox.variables)
        # A score's *form* is its unit and where in a line it stood. A command's later scores must have its first one's.
        scores = (e for e in reversed(self._ledger.finished) if e.status == "ok" and e.purpose != "manual")
        self._forms = {execution.command: execution.forms for execution in scores}
        self._rounds_with_files: set[int] = set()
        self._stopping = StoppingRule(self._ledger, self._spec.fitness)

    def has_room(self) -> bool:
        if self._meter and not self._meter.has_room():
            return False
        return len(self._schedule.in_flight) < self._executor.capacity(usual_seconds(self._ledger))

    def job(self, execution: Execution) -> Job:
        snapshot = self._ledger.snapshot(self._ledger.candidates[execution.candidate].snapshot)
        keep = self._wants_files(execution)
        watch = not self._ledger.has_baseline  # to learn which editable files the scorer never opens
        cutoffs = self._stopping.cutoffs(execution)
        job = Job(snapshot, execution.seed, execution.purpose, execution.stage, self._variables, keep, watch, cutoffs)
        return replace(job, allowance=self._meter.allow(execution.id)) if self._meter else job

    def accept(self, name: str, outcome: Outcome) -> Outcome | None:
        """The outcome as it should be recorded: a score that cannot be trusted becomes a failure.

        `None` if the execution is not in flight, so that a result which comes twice counts once.
        """
        if name not in self._schedule.in_flight:
            return None
        execution = self._ledger.executions[name]
        outcome = self._meter.settle(name, outcome) if self._meter else outcome
        if outcome.unread is not None:  # it is the baseline, whose files were watched
            editable = self._ledger.snapshot(self._ledger.candidates[BASELINE].snapshot).files
            outcome = checked_baseline(outcome, tuple(editable))
        if outcome.status == "ok":
            outcome = comparable(outcome, self._forms.setdefault(execution.command, outcome.forms))
        outcome = valid(outcome, execution, self._ledger, self._spec.fitness)
        if outcome.status != "ok" or not outcome.kept or not self._wants_files(execution):
            return replace(outcome, kept={})
        self._rounds_with_files.add(execution.round)
        return outcome

    def _wants_files(self, execution: Execution) -> bool:
        """The files under `keep` can be large, so one execution of each confirmation's winner supplies them."""
        if not self._spec.fitness.keep or execution.purpose != "confirmation":
            return False
        round_ = (
            e for e in self._ledger.executions.values() if (e.purpose, e.round) == ("confirmation", execution.round)
        )
        is_winner = execution.candidate != BASELINE or all(each.candidate == BASELINE for each in round_)
        return is_winner and execution.round not in self._rounds_with_files
