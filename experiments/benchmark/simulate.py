"""Runs the real loop, search and merge on a simulated clock, so that a run takes a fraction of a second."""

import heapq
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

from evolve.core.budget import Budget
from evolve.core.jobs import Job, Outcome, Result
from evolve.core.ledger import Ledger
from evolve.core.records import Execution, Idea, Origin
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.executors.inline import InlineExecutor
from evolve.experiments.benchmark.worlds import METRIC, SPEC
from evolve.loop.loop import Coordinator, IdeaSource, run_loop
from evolve.loop.schedule import Schedule
from evolve.search.config import SearchConfig
from evolve.search.search import Search
from evolve.task.spec import TaskSpec

Measure = Callable[[Job], Outcome]  # the outcome's `seconds` say how long the job takes on the simulated clock


class Simulated(Protocol):
    """A task whose true scores are known. Each of its changes has a `name`."""

    @property
    def changes(self) -> Sequence[Any]: ...
    @property
    def baseline(self) -> Snapshot: ...
    def implement(self, change: Any, base: Snapshot) -> Snapshot: ...
    def score(self, snapshot: Snapshot, seed: int) -> float | None: ...
    def truth(self, snapshot: Snapshot) -> float | None: ...


W = TypeVar("W", bound=Simulated)


class SimulatedExecutor(InlineExecutor):
    """Gives results back in the order in which they would finish, were the jobs really to run side by side."""

    def __init__(self, measure: Measure, schedule: Schedule, workers: int) -> None:
        super().__init__(lambda work: measure(cast(Job, work)), workers)
        self._schedule = schedule
        self._clock = 0.0
        self._running: list[tuple[float, str, Result]] = []

    def poll(self, seconds: float) -> list[tuple[str, Result]]:
        while started := super().poll(0):
            for name, outcome in started:
                heapq.heappush(self._running, (self._clock + outcome.seconds, name, outcome))
        if self._running:
            self._clock, name, outcome = heapq.heappop(self._running)
            return [(name, outcome)]
        if not self._schedule.done:
            raise RuntimeError("The loop is not done, and has nothing to run.")
        return []


class InstantModel(Schedule):
    """A search's schedule, with a model that takes no time: it writes each idea on the present base, as one is wanted.

    `unwritten` are the ideas to come, each as a title and a function from the base to the edited program.
    """

    def __init__(self, ledger: Ledger, spec: TaskSpec, search: Search, seed: int) -> None:
        super().__init__(ledger, spec, search, seed)
        self._search = search
        self.unwritten: list[tuple[str, Callable[[Snapshot], Snapshot]]] = []
        self.screen: Callable[[], None] = lambda: None

    def write(self, base: Snapshot, origin: Origin) -> None:
        title, implement = self.unwritten.pop(0)
        idea = self.ledger.put(Idea(self.ledger.next_id(Idea), title, origin=origin, status="ready"))
        self.ledger.add_edit(idea.id, base, implement(base))

    def ask(self, ideas_coming: bool = False) -> Execution | None:
        while True:
            for _ in range(min(self._search.ideas_wanted(), len(self.unwritten))):
                self.write(self.ledger.snapshot(self._search.base().snapshot), "invent")
            self.screen()
            execution = super().ask(ideas_coming=bool(self.unwritten))
            if execution or not (self.unwritten and self._search.ideas_wanted()):
                return execution


def drive(schedule: Schedule, measure: Measure, workers: int) -> None:
    """Run the loop to its end."""
    run_loop(schedule, SimulatedExecutor(measure, schedule, workers), IdeaSource(), Coordinator())


def scored(score: float | None, seconds: float) -> Outcome:
    if score is None:
        return Outcome("failed", reason="crashed", seconds=seconds)
    return Outcome("ok", {METRIC: score}, seconds=seconds)


def measure_in(world: Simulated) -> Measure:
    """Run times are lognormal, so that results come back out of order."""
    return lambda job: scored(world.score(job.snapshot, job.seed), random.Random(job.seed).lognormvariate(0, 0.5))


@dataclass(frozen=True)
class Simulation(Generic[W]):
    world: W
    ledger: Ledger
    search: Search

    def truth(self, candidate: str) -> float | None:
        return self.world.truth(self.ledger.snapshot(self.ledger.candidates[candidate].snapshot))

    @property
    def gain(self) -> float:
        """The true gain of the winner."""
        return self.truth(self.search.verdict().candidate) or 0.0


def simulate(world: W, settings: Settings, starters: bool, config: SearchConfig | None = None) -> Simulation[W]:
    """One run. The world's ideas are all `starters`, or else come from an instant model."""
    ledger = Ledger()
    ledger.add_candidate(world.baseline)
    search = Search(ledger, SPEC, settings, Budget(ledger, settings), config)
    model = InstantModel(ledger, SPEC, search, settings.seed)
    model.unwritten = [(change.name, partial(world.implement, change)) for change in world.changes]
    while starters and model.unwritten:
        model.write(world.baseline, "starter")
    drive(model, measure_in(world), settings.workers)
    return Simulation(world, ledger, search)
