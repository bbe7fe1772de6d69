"""The coordinator of a stored run: it saves the run, answers its inbox, watches the workers and tells the user."""

import time
from dataclasses import replace

from evolve.core.jobs import Outcome, Result
from evolve.core.phase import Phase
from evolve.core.records import Log, number
from evolve.errors import Paused, RunError
from evolve.executors.executor import Executor
from evolve.loop import inbox
from evolve.loop.loop import Coordinator, IdeaSource, run_loop
from evolve.loop.meter import Meter
from evolve.loop.progress import Heartbeat, describe_execution
from evolve.loop.results import baseline_failure, first_steps, usual_seconds
from evolve.loop.schedule import ATTEMPTS, Schedule
from evolve.loop.state import RunState, log

TICK_SECONDS = 0.5  # between looks at the inbox, the clock and the cluster
LOST_IN_A_ROW = 5
NODE_PATIENCE_SECONDS = 900  # for an autoscaler to bring a node that fits
_FIRST_SILENCE = 10.0  # seconds without a result, after which the user is told what is running


class RunCoordinator(Coordinator):
    """Stops the loop at a signal, or when the baseline or the workers fail. `evolve stop` counts as a signal.

    `signals` is the list that `deferred_signals` fills.
    """

    def __init__(self, state: RunState, schedule: Schedule, executor: Executor, signals: list[str]) -> None:
        self.signals: list[str] = signals
        self._state, self._schedule, self._executor = state, schedule, executor
        if model := state.run.settings.scoring_model:
            self.meter = Meter(state.ledger, state.budget, model)
        self._failure: str | None = None
        self._lost_in_a_row = 0
        self._heartbeat = Heartbeat(_FIRST_SILENCE)
        self._next_tick, self._last_had_room = 0.0, time.monotonic()

    def run(self, ideas: IdeaSource) -> None:
        """Raises `RunError` if the run cannot go on. Every result that had come by then is in the ledger."""
        run_loop(self._schedule, self._executor, ideas, self)
        if self._failure:
            raise RunError(self._failure)
        if self._is_at_rest and not self._schedule.done:
            raise Paused(f"{self.pause}\nThe run is paused, and no idea is blamed.")

    def goes_on(self) -> bool:
        if not (self._failure or self.signals) and time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            self._tick()
        return not (self._failure or self.signals or self._is_at_rest)

    def hold(self, result: Result) -> None:
        if result.status == "paused" and not self.pause:
            log.info("The run will pause as soon as what is running has ended.")
        super().hold(result)

    @property
    def _is_at_rest(self) -> bool:
        """Whether the run is to pause, and all that it has paid for has come back."""
        if not self.pause or self._schedule.in_flight:
            return False
        return all(call.status != "running" for call in self._state.ledger.calls.values())

    def save(self) -> None:
        self._state.update(phase=self._schedule.phase)
        self._state.save()

    def note(self, execution: str, outcome: Outcome) -> None:
        state, record = self._state, self._state.ledger.executions[execution]
        self._heartbeat.reset(max(_FIRST_SILENCE, 2 * usual_seconds(state.ledger), 2 * outcome.seconds))
        if outcome.status == "paused":
            return
        if outcome.status == "lost" and record.attempts < ATTEMPTS:
            log.info(f"{execution} is sent again. {outcome.reason}")
            return
        if outcome.kept:
            state.extras.kept[execution] = outcome.kept
        if outcome.isolation == "none":
            state.warn("Executions run without isolation here: they can read your files and use the network.")
        log.info(describe_execution(state.ledger, record, state.run.spec.fitness))
        if outcome.status == "ok" and outcome.unread:
            files = ", ".join(outcome.unread[:5]) + " and more" * (len(outcome.unread) > 5)
            state.warn(f"The baseline never opened these editable files, so edits there may do nothing: {files}.")
        self._lost_in_a_row = self._lost_in_a_row + 1 if outcome.status == "lost" else 0
        if outcome.status != "ok" and not state.ledger.has_baseline:
            self._failure = self._failure or baseline_failure(outcome)
        elif self._lost_in_a_row >= LOST_IN_A_ROW:
            self._failure = self._failure or f"{LOST_IN_A_ROW} executions in a row were lost. {outcome.reason}"

    def _tick(self) -> None:
        inbox.answer_all(self._state, self._stop)
        self._wait_for_a_node(self._executor.survey())
        self._follow_the_running()
        if not self._schedule.in_flight:
            self._heartbeat.reset()
        elif waited := self._heartbeat.due():
            running = ", ".join(sorted(self._schedule.in_flight, key=number)[:8])
            what = first_steps(self._state.task) if self._schedule.phase is Phase.BASELINE else "still running"
            log.info(f"{running}: {what} ({waited:.0f} s so far).")

    def _follow_the_running(self) -> None:
        ledger = self._state.ledger
        for name, interim in self._executor.outputs().items():
            ledger.put(Log(name, interim.output, curve=tuple(interim.curve), reports=interim.reports))
            if ledger.executions[name].started_at != interim.started_at:
                ledger.put(replace(ledger.executions[name], started_at=interim.started_at))

    def _stop(self, now: bool) -> None:
        self.signals.append("stop")

    def _wait_for_a_node(self, problem: str | None) -> None:
        """Only a cluster can grow, so a run on its own machine does not wait."""
        if problem is None:
            self._last_had_room = time.monotonic()
        elif not self._state.run.settings.address or time.monotonic() - self._last_had_room > NODE_PATIENCE_SECONDS:
            raise RunError(problem)
        else:
            self._state.warn(f"{problem} Waiting {NODE_PATIENCE_SECONDS // 60} minutes for one to join.")
