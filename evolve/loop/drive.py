"""Takes a claimed run from start to end: the executor up, the loop, the ending stored, the executor down."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

from evolve.core.phase import Phase
from evolve.core.settings import Settings
from evolve.errors import EvolveError, Paused, RunError
from evolve.executors import open_executor
from evolve.loop.coordinator import RunCoordinator
from evolve.loop.inbox import find_idea
from evolve.loop.loop import IdeaSource
from evolve.loop.publish import add_credits
from evolve.loop.schedule import Schedule
from evolve.loop.searching import SearchCoordinator, Watch
from evolve.loop.signals import deferred_signals
from evolve.loop.state import RunState, log
from evolve.search.ablation import Ablation


def search(state: RunState, watch: Watch = None) -> None:
    """However it ends, the run's status says how. An error or a signal is raised again once that is stored."""
    state.update(status="running", stop_reason=None)
    state.clock_in()
    state.begin(Phase.SEARCH if state.ledger.has_baseline else Phase.BASELINE)
    with deferred_signals() as signals:
        try:
            with open_executor(state.task, state.run.settings, state.store.database.path) as executor:
                ending = SearchCoordinator(state, executor, signals, watch).search()
                state.clock_in()
                state.update(status=ending.status, stop_reason=ending.reason)
                state.save()
        except EvolveError as error:
            state.update(status="paused" if isinstance(error, Paused) else "failed", stop_reason=str(error))
            # If the database is what failed, the run shows as interrupted, and resumes just as well.
            with suppress(RunError):
                state.save()
            raise
    if state.run.status == "interrupted":
        raise KeyboardInterrupt


def ablate(state: RunState, executions: int | None, settings: Settings, ideas: Sequence[str] = ()) -> None:
    """Take out these ideas, or by default all. `settings` say where it runs, and on how many workers."""
    run = state.run
    chosen = [find_idea(state.ledger, idea).id for idea in ideas]
    ablation = Ablation(state.ledger, run.spec, run.settings, run.verdict, executions, chosen)
    schedule = Schedule(state.ledger, run.spec, ablation, run.settings.seed)
    planned = sum(execution.purpose == "ablation" for execution in state.ledger.unfinished.values())
    log.info(f"Ablation: {planned} executions take ideas out; more then try each alone, and a simpler winner.")
    state.begin(Phase.ABLATION)
    with deferred_signals() as signals, ExitStack() as stack:
        try:
            executor = stack.enter_context(open_executor(state.task, settings, state.store.database.path))
            RunCoordinator(state, schedule, executor, signals).run(IdeaSource())
            if ablation.phase is Phase.DONE:
                state.update(verdict=ablation.verdict())
                add_credits(state, ablation.credits(), ablation.shares())
        finally:
            state.update(phase=run.phase)
            state.ledger.abandon_calls()
            state.save()
    if signals:
        raise KeyboardInterrupt
