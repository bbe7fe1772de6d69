"""Leaves executions to a person, who takes them with `evolve ask` and reports with `evolve tell`."""

from collections.abc import Iterable

from evolve.core.jobs import Job, Outcome, Result, Work
from evolve.executors.inline import InlineExecutor
from evolve.executors.worker import Worker
from evolve.task.task import Task


class ManualExecutor(InlineExecutor):
    """Lives for one command. `out` are the executions that the person has from earlier ones, and takes `more` beside.

    The person is waiting at the terminal, so calls to a model are made in this process.
    """

    def __init__(self, task: Task, out: Iterable[str] = (), more: int = 1) -> None:
        self.out = list(out)
        self.is_idle = False  # whether the last poll found that nothing happens until the person acts
        self._told: list[tuple[str, Result]] = []
        self._more = more
        super().__init__(Worker(task).perform, len(self.out) + more)

    def tell(self, name: str, outcome: Outcome) -> None:
        if name in self.out:
            self.out.remove(name)
            self._told.append((name, outcome))

    def submit(self, name: str, work: Work) -> None:
        if isinstance(work, Job):
            self.out.append(name)
            self._more -= 1
        else:
            super().submit(name, work)

    def poll(self, seconds: float) -> list[tuple[str, Result]]:
        results, self._told = self._told or super().poll(seconds), []
        self.is_idle = not results
        return results

    def cancel(self, name: str) -> None:
        super().cancel(name)
        self.out = [each for each in self.out if each != name]
        self._told = [result for result in self._told if result[0] != name]

    def capacity(self, usual_seconds: float) -> int:
        return len(self.out) + len(self._told) + self._more

    def holds(self, name: str) -> bool:
        return name in self.out or name in dict(self._told)
