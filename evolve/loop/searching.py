"""What a search needs of its coordinator beyond any run: the cap on time, `evolve stop`, and its conclusions stored."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from evolve.core.jobs import Outcome
from evolve.core.phase import Phase
from evolve.errors import RunError
from evolve.executors.executor import Executor
from evolve.loop.coordinator import TICK_SECONDS, RunCoordinator
from evolve.loop.losses import PatientSchedule
from evolve.loop.progress import Progress, progress
from evolve.loop.publish import publish, stop_reason
from evolve.loop.results import usual_seconds
from evolve.loop.state import RunState, log
from evolve.loop.supply import IdeaSupply
from evolve.loop.warnings import fixed_seed_warning
from evolve.search.search import Search
from evolve.store.run import RunStatus

STOPPED = "A person stopped it."
_MARGIN = 1.25  # near a cap, each execution is expected to take this many times the usual time and money

Watch = Callable[[Progress], None] | None


class Ending(NamedTuple):
    status: RunStatus
    reason: str


class SearchCoordinator(RunCoordinator):
    """Builds a search's parts, and runs the loop on them. `watch` is shown the run's progress twice a second."""

    def __init__(self, state: RunState, executor: Executor, signals: list[str], watch: Watch) -> None:
        run = state.run
        self._search = Search(state.ledger, run.spec, run.settings, state.budget)
        self._ideas = IdeaSupply(state, self._search, self._wind_down)
        self._patient = PatientSchedule(state.ledger, run.spec, self._search, run.settings.seed)
        super().__init__(state, self._patient, executor, signals)
        self._watch, self._shown_phase = watch, run.phase
        self._status: RunStatus = "finished"  # how the run will have ended, unless a signal or an error comes first
        self._ordered_stop: str | None = None  # why the search was told to stop and confirm
        self._cut_short: str | None = None  # why it ends without waiting for a confirmation
        self._next_publication = 0.0
        self._affordable = math.inf  # the executions that the caps on tokens and dollars still pay for

    def search(self) -> Ending:
        """Work until the run ends. Raises `RunError` if it cannot go on."""
        try:
            self.run(self._ideas)
            if self._ideas.operator_fault:  # it came in the loop's last turn
                raise RunError(self._ideas.operator_fault)
            if self._search.phase is Phase.DONE:
                return self._conclude()
            if self._cut_short:
                return Ending("stopped", self._cut_short)
            return Ending("interrupted", f"It was interrupted by {self.signals[0]}.")
        finally:
            self._patient.shelve()
            self._publish()
            self._state.ledger.abandon_calls()

    def goes_on(self) -> bool:
        return super().goes_on() and not self._cut_short

    def _tick(self) -> None:
        self._state.clock_in()
        super()._tick()
        self._mind_the_caps()
        self._mind_the_clock()
        if time.monotonic() >= self._next_publication:
            self._publish()
        self._show()

    def save(self) -> None:
        """A new phase is shown before its work is sent, since a quick result would come before the next tick."""
        super().save()
        if self._state.run.phase not in (self._shown_phase, Phase.DONE):
            self._show()

    def _show(self) -> None:
        self._shown_phase = self._state.run.phase
        if self._watch:
            in_flight = self._schedule.in_flight
            self._watch(progress(self._state, in_flight, min(len(in_flight), self._executor.slots)))

    def _stop(self, now: bool) -> None:
        self._status = "stopped"
        if now:
            self._cut_short = STOPPED
        else:
            self._wind_down(STOPPED)

    def _wind_down(self, reason: str) -> None:
        if self._search.stop is None:
            log.info(f"Confirming the best candidate so far. {reason}")
            self._ordered_stop = reason
            self._search.wind_down()

    def note(self, execution: str, outcome: Outcome) -> None:
        super().note(execution, outcome)
        self._mind_the_caps()

    def _mind_the_caps(self) -> None:
        """Where executions call a model, begin confirming while the caps can still pay for that."""
        if self.meter is None or self._search.stop or (affordable := self.meter.affordable) == math.inf:
            return
        self._affordable = affordable / _MARGIN
        self._search.expect(self._affordable)
        if self._affordable < self._search.reserve() + len(self._schedule.in_flight) + 1:
            self._wind_down(self.meter.shortfall)

    def _mind_the_clock(self) -> None:
        """Begin confirming early enough to end within the cap on time. At the cap, stop whatever is left."""
        left, ledger = self._state.budget.seconds_left, self._state.ledger
        if left == math.inf:
            return
        reason = f"It reached its cap of {self._state.run.settings.max_hours:g} hours."
        slots, seconds = self._executor.slots, _MARGIN * (usual_seconds(ledger) + 0.1)
        if self._search.stop is None:
            self._search.expect(min(self._affordable, max(0, left) * slots / seconds))
        # Two more waves of executions come beside the confirmation: those that are running, and the held-out check.
        waiting = max(0, len(self._schedule.in_flight) - slots)
        needed = seconds * (math.ceil((waiting + self._search.reserve()) / slots) + 2) + self._ideas.audit_seconds
        if left < 2 * TICK_SECONDS:
            self._cut_short = reason
        elif left < needed + 4 * TICK_SECONDS:
            if len(ledger.candidates) == 1:
                self._state.warn(f"--max-hours leaves no time for an idea: confirming takes {needed:.0f} s.")
            self._wind_down(reason)

    def _publish(self) -> None:
        """Credits cost more as the run grows, so the pause between two publications is fifty times what one took."""
        start, state = time.monotonic(), self._state
        publish(state, self._search)
        is_exact = state.run.verdict.gains and state.run.verdict.noise == 0
        if is_exact and (warning := fixed_seed_warning(state.task, state.run.warnings)):
            state.warn(warning)
        self._next_publication = time.monotonic() + max(2.0, 50 * (time.monotonic() - start))

    def _conclude(self) -> Ending:
        """A run whose model gave nothing fails, but only now that its winner is confirmed.

        If the model had ideas, and the run ended while it was still trying to implement them, a warning will do.
        """
        ideation, verdict = self._ideas.ideation, self._search.verdict()
        failure = ideation.failure or (None if ideation.gave_ideas else ideation.complaint)
        if failure and self._status == "finished" and not ideation.fault:
            outcome = f"its winner, {verdict.candidate}, is confirmed" if verdict.confirmed else "confirmed no gain"
            raise RunError(
                f"{failure}\nThe model gave nothing, so the run searched on with the ideas that it had, "
                f"and {outcome}. `evolve status` and `evolve export` have the result."
            )
        if ideation.complaint:
            self._state.warn(ideation.complaint)
        reasons = dict.fromkeys(filter(None, (ideation.stop_reason, self._ordered_stop, stop_reason(self._search))))
        return Ending(self._status, " ".join(reasons))
