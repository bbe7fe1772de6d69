"""Gets executions to the workers and their results back, each counted once."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from evolve.core.jobs import Job, Outcome
from evolve.core.records import BASELINE, Execution, Log, number
from evolve.errors import RunError
from evolve.executors.ray.cluster import no_room, slots
from evolve.executors.ray.executor import Pool, allowed_variables
from evolve.loop.progress import describe_execution
from evolve.loop.results import baseline_failure, checked_baseline, comparable, finished, first_steps
from evolve.loop.state import RunState, log
from evolve.search.rounds import if_banned

ATTEMPTS = 3  # workers that may die under one execution
LOST_IN_A_ROW = 5
NODE_PATIENCE_SECONDS = 900  # for an autoscaler to bring a node that fits
_FIRST_SILENCE = 10.0  # seconds
_SLOTS_FOR_ONE_AHEAD = 8
_SHORT_SECONDS = 20  # of an execution; a longer one gains less by a job that waits than by a later, better choice


class Planner(Protocol):
    def tell(self, execution: Execution) -> None: ...


class Dispatcher:
    """`fill` plans, `send` sends: between the two the caller saves, so that a job is stored before it leaves."""

    def __init__(self, state: RunState, pool: Pool, planner: Planner, workers: int, ablating: bool = False) -> None:
        self._state, self._pool, self._planner = state, pool, planner
        self._ledger = state.ledger
        self._workers = workers
        self._variables = allowed_variables(state.run.spec.sandbox.variables)
        self._again = deque(
            execution
            for execution in self._ledger.unfinished.values()
            if execution.status == "running" and execution.purpose != "manual"
            if (execution.purpose == "ablation") == ablating
        )
        self._planned: list[Execution] = []
        self._durations = deque((e.seconds for e in self._ledger.finished if _is_typical(e)), maxlen=20)
        # Each command's first score sets the form for its later ones.
        self._forms = {_command(e): e.forms for e in reversed(self._ledger.finished) if _is_scripted_score(e)}
        self._kept: set[int] = set()
        self._lost_in_a_row = 0
        self._last_result, self._silence = time.monotonic(), _FIRST_SILENCE
        self._slots = 0
        self._last_had_slots = time.monotonic()
        self.in_flight: set[str] = set()
        self.has_baseline = any(e.status == "ok" for e in self._ledger.executions_of(BASELINE))
        self.look_around()

    @property
    def width(self) -> int:
        """How many executions run at once."""
        return max(1, min(self._workers, self._slots))

    @property
    def long_execution(self) -> float:
        """Seconds that an execution seldom exceeds."""
        if len(self._durations) < 2:
            return sum(self._durations)
        return statistics.quantiles(self._durations, n=5, method="inclusive")[-1]

    def fill(self, ask: Callable[[], Execution | None]) -> None:
        most = self._most_in_flight()
        while len(self.in_flight) < most:
            execution = self._again.popleft() if self._again else ask()
            if execution is None:
                return
            if dropped := if_banned(self._ledger, execution):
                self._planner.tell(dropped)
                continue
            self._planned.append(execution)
            self.in_flight.add(execution.id)

    def send(self) -> None:
        for execution in self._planned:
            job = Job(
                self._ledger.snapshot(self._ledger.candidates[execution.candidate].snapshot),
                execution.seed,
                execution.purpose,
                execution.stage,
                self._variables,
                keep=self._wants_files(execution),
                watch=self._is_first_baseline(execution),
            )
            self._pool.execute(execution.id, job)
        self._planned.clear()

    def receive(self, execution_id: str, outcome: Outcome) -> None:
        """Raises `RunError`, after recording the result, if the run cannot go on."""
        if execution_id not in self.in_flight:
            return
        self.in_flight.remove(execution_id)
        self._last_result, self._silence = (
            time.monotonic(),
            max(_FIRST_SILENCE, 2 * self.long_execution, 2 * outcome.seconds),
        )
        execution = self._ledger.executions[execution_id]
        if outcome.status == "lost":
            execution = self._ledger.put(replace(execution, attempts=execution.attempts + 1))
            if execution.attempts < ATTEMPTS:
                log.info(f"{execution.id} is sent again. {outcome.reason}")
                self._again.append(execution)
                return
        first = self._is_first_baseline(execution)
        if first:
            outcome = checked_baseline(outcome, tuple(self._state.task.baseline.files))
        self._record(execution, outcome)
        if first:
            self._judge_baseline(outcome)
        self._lost_in_a_row = self._lost_in_a_row + 1 if outcome.status == "lost" else 0
        if self._lost_in_a_row >= LOST_IN_A_ROW:
            raise RunError(f"{LOST_IN_A_ROW} executions in a row were lost. {outcome.reason}")

    def look_around(self) -> None:
        """Follow the cluster's size, and store what running executions have printed."""
        run = self._state.run
        self._slots = slots(run.spec.resources)
        if self._slots:
            self._last_had_slots = time.monotonic()
        else:
            problem = no_room(run.spec.resources)
            if not run.settings.address or time.monotonic() - self._last_had_slots > NODE_PATIENCE_SECONDS:
                raise RunError(problem)
            self._state.warn(f"{problem} Waiting {NODE_PATIENCE_SECONDS // 60} minutes for one to join.")
        for execution, output in self._pool.outputs().items():
            self._ledger.put(Log(execution, output))
        self._break_silence()

    def _break_silence(self) -> None:
        """Say what runs when no result has come for longer than usual, and then ever more rarely."""
        waited = time.monotonic() - self._last_result
        if not self.in_flight:
            self._last_result = time.monotonic()
        elif waited > self._silence:
            self._silence *= 3
            running = ", ".join(sorted(self.in_flight, key=number)[:8])
            what = "still running" if self.has_baseline else first_steps(self._state.task)
            log.info(f"{running}: {what} ({waited:.0f} s so far).")

    def _most_in_flight(self) -> int:
        """Where the cluster itself keeps the executions to `workers`, a few jobs may wait in Ray's queue.

        They spare short executions the wait for the coordinator. And one job more than the cluster holds is the
        demand that makes an autoscaler add a node.
        """
        if self._slots > self._workers:
            return self._workers
        ahead = self._slots // _SLOTS_FOR_ONE_AHEAD if self.long_execution < _SHORT_SECONDS else 0
        grows = self._state.run.settings.address is not None
        return min(self._slots + max(ahead, 1), self._workers + (0 if grows else ahead))

    def _record(self, execution: Execution, outcome: Outcome) -> None:
        if outcome.status == "ok":
            outcome = comparable(outcome, self._forms.setdefault(_command(execution), outcome.forms))
        self._ledger.put(Log(execution.id, outcome.output, outcome.feedback, outcome.lines, outcome.curve))
        if outcome.status == "ok" and outcome.kept and self._wants_files(execution):
            self._kept.add(execution.round)
            self._state.extras.kept[execution.id] = outcome.kept
        result = finished(execution, outcome)
        if _is_typical(result):
            self._durations.append(result.seconds)
        if outcome.isolation == "none":
            self._state.warn("Executions run without isolation here: they can read your files and use the network.")
        self._planner.tell(result)
        log.info(describe_execution(self._ledger, self._ledger.executions[execution.id], self._state.run.spec.fitness))

    def _judge_baseline(self, outcome: Outcome) -> None:
        if outcome.status != "ok":
            raise RunError(baseline_failure(outcome))
        self.has_baseline = True
        if outcome.unread:
            files = ", ".join(outcome.unread[:5]) + " and more" * (len(outcome.unread) > 5)
            self._state.warn(f"The baseline never opened these editable files, so edits there may do nothing: {files}.")

    def _is_first_baseline(self, execution: Execution) -> bool:
        return not self.has_baseline and execution.candidate == BASELINE and execution.purpose == "search"

    def _wants_files(self, execution: Execution) -> bool:
        """Kept files can be large, so one execution of each confirmation's winner supplies them."""
        if (
            not self._state.run.spec.fitness.keep
            or execution.purpose != "confirmation"
            or execution.round in self._kept
        ):
            return False
        rivals = (
            e for e in self._ledger.executions.values() if e.purpose == "confirmation" and e.round == execution.round
        )
        return execution.candidate != BASELINE or all(e.candidate == BASELINE for e in rivals)


def _command(execution: Execution) -> tuple[str | None, bool]:
    """Tells the task's commands apart: each screening stage's, the held-out check's, and the main one."""
    return execution.stage, execution.purpose == "held-out"


def _is_scripted_score(execution: Execution) -> bool:
    return execution.status == "ok" and execution.purpose != "manual"


def _is_typical(execution: Execution) -> bool:
    """Of what a confirmation will take. A candidate that hangs or crashes never gets one."""
    return execution.purpose == "search" and execution.status == "ok"
