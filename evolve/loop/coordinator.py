"""The loop: invent, screen, implement, recombine, execute, select, confirm. No step waits for another."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from evolve.core.jobs import Outcome, Reply, Request
from evolve.errors import RunError
from evolve.executors.ray.executor import Pool
from evolve.ideation.ideation import Ideation
from evolve.ideation.triage import Triage
from evolve.loop import inbox
from evolve.loop.dispatch import Dispatcher
from evolve.loop.history import history, own_proxy
from evolve.loop.losses import Losses
from evolve.loop.operators import Operators
from evolve.loop.progress import Progress, describe_call, progress
from evolve.loop.publish import publish
from evolve.loop.state import RunState, log
from evolve.loop.warnings import fixed_seed_warning
from evolve.search.search import Search
from evolve.store.run import RunStatus

TICK_SECONDS = 0.5  # between looks at the inbox, the clock and the cluster
TAIL_EXECUTIONS = 8
STOPPED = "A person stopped it."


@dataclass(frozen=True)
class Ending:
    status: RunStatus
    reason: str | None


class Coordinator:
    def __init__(self, state: RunState, pool: Pool, watch: Callable[[Progress], None] | None) -> None:
        run, ledger = state.run, state.ledger
        past = history(state.store, run)
        self._state, self._pool, self._watch = state, pool, watch
        self._search = Search(ledger, run.spec, run.settings)
        self._ideation = Ideation(ledger, state.task, run.settings, self._search, past)
        self._triage = Triage(ledger, run.spec, past, run.settings.seed, own_proxy(state.task))
        self._operators = Operators(state, pool, self._search)
        self._losses = Losses(ledger, self._search)
        self._dispatcher = Dispatcher(state, pool, self._losses, run.settings.workers)
        self._ending: Ending | None = None
        self._winding_down = False
        self._stopped = False
        self._last_execution = 0
        self._next_tick = self._next_publication = 0.0

    def run(self, signals: list[str]) -> Ending:
        """Work until the run ends or `signals` gets an entry. Raises `RunError` if it cannot go on."""
        try:
            while not self._search.done:
                if signals:
                    return Ending("interrupted", f"It was interrupted by {signals[0]}.")
                if time.monotonic() >= self._next_tick:
                    self._tick()
                if self._ending:
                    return self._ending
                self._hand_out_work()
                results = [] if self._search.done else self._pool.wait(TICK_SECONDS / 2)
                # A scheduler signals every process at once, and an execution that it killed did not fail.
                self._receive([(name, result) for name, result in results if not signals or result.status == "ok"])
            return self._conclude()
        finally:
            self._losses.shelve()
            self._publish()
            self._state.abandon_calls()

    def _hand_out_work(self) -> None:
        self._ideation.repeats.follow()
        if warning := self._ideation.repeats.warning:
            self._state.warn(warning)
        self._triage.update()
        requests: list[Request] = []
        if self._dispatcher.has_baseline and not self._winding_down:
            requests.extend(iter(self._ideation.ask, None))
            self._operators.fill(self._ideation.active)
        if failure := self._ideation.fault or (self._ideation.failure if self._has_no_idea() else None):
            raise RunError(failure)
        if self._ideation.capped and (reason := self._ideation.stop_reason):
            self._finish_what_is_paid_for(reason)
        coming = not self._winding_down and (self._ideation.active or self._operators.active)
        self._dispatcher.fill(lambda: self._losses.ask(coming))
        self._state.save()
        self._dispatcher.send()
        self._operators.send()
        for request in requests:
            self._pool.call(request)

    def _has_no_idea(self) -> bool:
        """Whether no idea has been executed, and only a model could bring one that can be."""
        ledger = self._state.ledger
        return not (ledger.count("ready") or len(ledger.candidates) > 1 or self._operators.active)

    def _conclude(self) -> Ending:
        """A run whose model gave nothing fails, but only now that its winner is confirmed.

        If the model had ideas, and the run ended while it was still trying to implement them, a warning will do.
        """
        ideation, verdict = self._ideation, self._search.verdict()
        failure = ideation.failure or (None if ideation.gave_ideas else ideation.complaint)
        if failure and not (self._stopped or ideation.fault):
            outcome = f"its winner, {verdict.candidate}, is confirmed" if verdict.confirmed else "confirmed no gain"
            raise RunError(
                f"{failure}\nThe model gave nothing, so the run searched on with the ideas that it had, "
                f"and {outcome}. `evolve status` and `evolve export` have the result."
            )
        if ideation.complaint:
            self._state.warn(ideation.complaint)
        return Ending("stopped" if self._stopped else "finished", self._stop_reason())

    def _receive(self, results: list[tuple[str, Outcome | Reply]]) -> None:
        """Every result of the batch is recorded, even if one of them ends the run."""
        ledger, errors = self._state.ledger, []
        for name, result in results:
            try:
                if isinstance(result, Outcome):
                    self._dispatcher.receive(name, result)
                elif ledger.calls[name].kind == "operator":
                    self._operators.receive(name, result)
                else:
                    self._ideation.tell(name, result)
                    log.info(describe_call(ledger, name))
            except RunError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _tick(self) -> None:
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._state.clock_in()
        inbox.answer_all(self._state, self._stop)
        self._ideation.guidance = list(self._state.run.guidance)
        self._dispatcher.look_around()
        self._mind_the_clock()
        if time.monotonic() >= self._next_publication:
            self._publish()
        if self._watch:
            self._watch(progress(self._state, min(len(self._dispatcher.in_flight), self._dispatcher.width)))

    def _mind_the_clock(self) -> None:
        """Begin confirming early enough to end within the cap on time. At the cap, stop whatever is left."""
        hours = self._state.run.settings.max_hours
        if hours is None:
            return
        left = hours * 3600 - self._state.run.seconds
        reason = f"It reached its cap of {hours:g} hours."
        width, seconds = self._dispatcher.width, 1.25 * (self._dispatcher.long_execution + 0.1)
        if not self._winding_down:
            self._search.expect(max(0, left) * width / seconds)
        # Beside the confirmation itself: the jobs in flight, and the held-out check, which waits for it.
        waiting = max(0, len(self._dispatcher.in_flight) - width)
        rounds = math.ceil((waiting + self._search.reserve()) / width) + 2
        if left < 2 * TICK_SECONDS:
            self._ending = Ending("stopped", reason)
        elif left < rounds * seconds + 4 * TICK_SECONDS:
            if len(self._state.ledger.candidates) == 1:
                self._state.warn(f"--max-hours leaves no time for an idea: confirming takes {rounds * seconds:.0f} s.")
            self._wind_down(reason)

    def _finish_what_is_paid_for(self, reason: str) -> None:
        """At a cap on the model, recombine for a while longer, but leave executions for when the cap is raised."""
        planned = len(self._state.ledger.executions)
        self._last_execution = self._last_execution or planned + max(TAIL_EXECUTIONS, planned // 2)
        if planned >= self._last_execution:
            self._wind_down(reason)

    def _stop_reason(self) -> str:
        return " ".join(dict.fromkeys(filter(None, (self._ideation.stop_reason, self._search.stop_reason))))

    def _stop(self, now: bool) -> None:
        self._stopped = True
        if now:
            self._ending = Ending("stopped", STOPPED)
        else:
            self._wind_down(STOPPED)

    def _wind_down(self, reason: str) -> None:
        if not self._winding_down:
            self._winding_down = True
            log.info(f"Confirming the best candidate so far. {reason}")
            self._search.wind_down(reason)

    def _publish(self) -> None:
        """Credits cost more as the run grows, so they are refreshed more rarely, for a twentieth of the time."""
        start = time.monotonic()
        publish(self._state, self._search)
        verdict = self._state.run.verdict
        if (
            verdict.gains
            and verdict.noise == 0
            and (text := fixed_seed_warning(self._state.task, self._state.run.warnings))
        ):
            self._state.warn(text)
        self._next_publication = time.monotonic() + max(2.0, 20 * (time.monotonic() - start))
