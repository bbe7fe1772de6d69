"""Does the work in this process, one piece at a time and in the order given. It needs no Ray, and is repeatable."""

from collections.abc import Callable
from pathlib import Path

from evolve.core.jobs import Result, Work
from evolve.core.settings import Settings
from evolve.executors.executor import Executor
from evolve.executors.worker import Worker
from evolve.task.task import Task


class InlineExecutor(Executor):
    """`poll` calls `perform` on the oldest piece of work, however long that takes."""

    def __init__(self, perform: Callable[[Work], Result], slots: int = 1) -> None:
        self.slots = slots
        self._perform = perform
        self._waiting: dict[str, Work] = {}

    def submit(self, name: str, work: Work) -> None:
        self._waiting[name] = work

    def poll(self, seconds: float) -> list[tuple[str, Result]]:
        name = next(iter(self._waiting), None)
        return [] if name is None else [(name, self._perform(self._waiting.pop(name)))]

    def cancel(self, name: str) -> None:
        self._waiting.pop(name, None)


def in_process(task: Task, settings: Settings, database: Path | None = None) -> InlineExecutor:
    """One that really executes the task, in the same sandbox as on Ray."""
    return InlineExecutor(Worker(task, database).perform, settings.workers)
