"""Takes a claimed run from start to end: Ray up, the loop, the ending stored, Ray down."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from evolve.core.jobs import Outcome
from evolve.errors import EvolveError, RunError
from evolve.executors.ray.executor import Pool, open_pool
from evolve.loop import inbox
from evolve.loop.coordinator import TICK_SECONDS, Coordinator
from evolve.loop.dispatch import Dispatcher
from evolve.loop.progress import Progress
from evolve.loop.publish import add_credits
from evolve.loop.signals import deferred_signals
from evolve.loop.state import RunState, log
from evolve.search.ablation import Ablation


def search(state: RunState, watch: Callable[[Progress], None] | None = None) -> None:
    """However it ends, the run's status says how. An error or a signal is raised again once that is stored."""
    state.update(status="running", stop_reason=None)
    state.abandon_calls()
    state.clock_in()
    state.save()
    with deferred_signals() as signals:
        try:
            with _pool(state, state.run.settings.workers) as pool:
                ending = Coordinator(state, pool, watch).run(signals)
                state.clock_in()
                state.update(status=ending.status, stop_reason=ending.reason)
                state.save()
        except EvolveError as error:
            state.update(status="failed", stop_reason=str(error))
            # If the database is what failed, the run shows as interrupted, and resumes just as well.
            with suppress(RunError):
                state.save()
            raise
    if state.run.status == "interrupted":
        raise KeyboardInterrupt


def ablate(state: RunState, executions: int | None, workers: int) -> None:
    run = state.run
    ablation = Ablation(state.ledger, run.spec, run.settings, run.verdict, executions)
    planned = sum(execution.purpose == "ablation" for execution in state.ledger.unfinished.values())
    log.info(f"Ablation: {planned} executions take each idea out; a few more then test a simpler winner, if any.")
    with deferred_signals() as signals, _pool(state, workers) as pool:
        dispatcher = Dispatcher(state, pool, ablation, workers, ablating=True)
        next_tick = 0.0
        try:
            while not ablation.done and not signals:
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + TICK_SECONDS
                    inbox.answer_all(state, lambda _: signals.append("stop"))
                    dispatcher.look_around()
                dispatcher.fill(ablation.ask)
                state.save()
                dispatcher.send()
                for name, outcome in pool.wait(TICK_SECONDS):
                    assert isinstance(outcome, Outcome)
                    if outcome.status == "ok" or not signals:  # the signal may be what killed it
                        dispatcher.receive(name, outcome)
            if ablation.done:
                state.update(verdict=ablation.verdict())
                add_credits(state, ablation.credits())
        finally:
            state.save()
    if signals:
        raise KeyboardInterrupt


def _pool(state: RunState, workers: int) -> AbstractContextManager[Pool]:
    return open_pool(state.task, state.run.settings.address, workers, state.store.database.path)
