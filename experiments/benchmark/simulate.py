"""Drives the real search, ledger and merge on a simulated clock, so that a run takes a fraction of a second."""

import heapq
import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from evolve.core.ledger import Ledger
from evolve.core.records import Execution, Idea, Origin
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.worlds import METRIC, SPEC
from evolve.search.search import Part, Search

Execute = Callable[[Execution], Execution]  # from the running record to the finished one, with its `seconds`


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


class AskTell(Protocol):
    @property
    def done(self) -> bool: ...

    def tell(self, execution: Execution) -> None: ...


def drive(loop: AskTell, ask: Callable[[], Execution | None], execute: Execute, workers: int) -> float:
    """Keep the workers fed until the loop is done. Returns the simulated seconds that it took."""
    clock = 0.0
    running: list[tuple[float, str, Execution]] = []
    while not loop.done:
        while len(running) < workers and (execution := ask()):
            finished = execute(execution)
            heapq.heappush(running, (clock + finished.seconds, finished.id, finished))
        if running:
            clock, _, finished = heapq.heappop(running)
            loop.tell(finished)
        elif not loop.done:
            raise RuntimeError("The loop is not done, and has nothing to run.")
    return clock


def executor(world: Simulated, ledger: Ledger) -> Execute:
    """Run times are lognormal, so that results come back out of order."""

    def execute(execution: Execution) -> Execution:
        score = world.score(ledger.snapshot(ledger.candidates[execution.candidate].snapshot), execution.seed)
        finished = replace(execution, seconds=random.Random(execution.seed).lognormvariate(0, 0.5))
        if score is None:
            return replace(finished, status="failed", reason="crashed")
        return replace(finished, status="ok", metrics={METRIC: score})

    return execute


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


def simulate(world: W, settings: Settings, starters: bool, without: Collection[Part] = ()) -> Simulation[W]:
    """One run. The ideas are all `starters`, or come from an instant model that writes each on the present base."""
    ledger = Ledger()
    ledger.add_candidate(world.baseline)
    unwritten = list(reversed(world.changes))

    def write(base: Snapshot, origin: Origin) -> None:
        change = unwritten.pop()
        idea = ledger.put(Idea(ledger.next_id(Idea), change.name, origin=origin, status="ready"))
        ledger.add_edit(idea.id, base, world.implement(change, base))

    def ask() -> Execution | None:
        while True:
            for _ in range(min(search.ideas_wanted(), len(unwritten))):
                write(ledger.snapshot(search.base().snapshot), "invent")
            execution = search.ask(ideas_coming=bool(unwritten))
            if execution or not (unwritten and search.ideas_wanted()):
                return execution

    while starters and unwritten:
        write(world.baseline, "starter")
    search = Search(ledger, SPEC, settings, without)
    drive(search, ask, executor(world, ledger), settings.workers)
    return Simulation(world, ledger, search)
