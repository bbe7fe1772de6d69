"""The loop in which ideas are invented, screened, implemented, recombined, executed, selected and confirmed.

It drives a search, an ablation, a check, a manual run and a simulation alike. They give it different parts.
No step waits for another: each turn starts whatever can start, and takes up the results that have come.
"""

from collections.abc import Sequence

from evolve.core.jobs import Outcome, Reply, Result, Work
from evolve.executors.executor import Executor
from evolve.loop.dispatch import Dispatcher
from evolve.loop.meter import Meter
from evolve.loop.schedule import Schedule

POLL_SECONDS = 0.25


def run_loop(schedule: Schedule, executor: Executor, ideas: "IdeaSource", coordinator: "Coordinator") -> None:
    """Returns when the schedule is done, or when the coordinator says to stop."""
    dispatcher = Dispatcher(schedule, executor, coordinator.meter)
    while not schedule.done and coordinator.goes_on():
        # Screen the ideas that came last turn: drop those that repeat others, and let the proxy order the rest.
        ideas.screen()

        # Invent and implement: these calls ask a model for new ideas, and for the edits of those that have none.
        calls = {} if coordinator.pause else ideas.ask()

        # Recombine: the schedule asks the strategy to fill each free worker, with a new idea or a child of the best.
        # Confirm: once the search has stopped, it gives the winner and the baseline on fresh seeds instead.
        jobs: dict[str, Work] = {}
        while not coordinator.pause and dispatcher.has_room() and (execution := schedule.ask(ideas.coming)):
            jobs[execution.id] = dispatcher.job(execution)

        # Execute. Work is stored before it is sent, so that a run which is killed knows what to send again.
        coordinator.save()
        for name, work in (jobs | calls).items():
            executor.submit(name, work)

        # Select: `schedule.tell` has the search refit its surrogate, which ranks the parents and the winner.
        for name, result in executor.poll(0 if schedule.done else POLL_SECONDS):
            if coordinator.signals and result.status != "ok":
                continue  # the signal that ends the run may have killed it too, which is no fault of the candidate
            if isinstance(result, Reply):
                coordinator.hold(result)
                ideas.tell(name, result)
            elif outcome := dispatcher.accept(name, result):
                coordinator.hold(outcome)
                schedule.tell(name, outcome)
                coordinator.note(name, outcome)


class IdeaSource:
    """Where the loop's new ideas and edits come from. This base brings none; a search has `IdeaSupply`."""

    @property
    def coming(self) -> bool:
        """Whether more may still come, so that the search should keep some budget for them."""
        return False

    def screen(self) -> None:
        """Set aside the waiting ideas that are not worth an execution, and order the others."""

    def ask(self) -> dict[str, Work]:
        """The calls to make now, by their ids in the ledger."""
        return {}

    def tell(self, call: str, reply: Reply) -> None:
        """Record a reply, and the ideas or the edit in it."""


class Coordinator:
    """What surrounds the loop. This base stores nothing and never stops it; a stored run has a `RunCoordinator`."""

    signals: Sequence[str] = ()  # the names of those that this process has received
    pause: str | None = None  # why nothing more may start
    meter: Meter | None = None  # if executions call a model

    def hold(self, result: Result) -> None:
        """Pause the run, once what is running has ended, if this result says that a quota is spent."""
        if result.status == "paused":
            self.pause = self.pause or result.reason or "A quota is spent."

    def goes_on(self) -> bool:
        """Called before each turn of the loop."""
        return True

    def save(self) -> None:
        """Store what the ledger has gained."""

    def note(self, execution: str, outcome: Outcome) -> None:
        """Called when an execution's outcome has been recorded."""
