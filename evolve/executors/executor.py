"""What an executor is. tests/evolve/executors/test_contract.py holds each one to this."""

from abc import ABC, abstractmethod
from typing import Self

from evolve.core.jobs import Interim, Result, Work


class Executor(ABC):
    """Its methods are called from one thread."""

    slots: int = 1  # how many executions it runs at once; calls to a model or an operator take no slot

    @abstractmethod
    def submit(self, name: str, work: Work) -> None:
        """Take on a piece of work, and return at once. A name may be used again once its result is out."""

    @abstractmethod
    def poll(self, seconds: float) -> list[tuple[str, Result]]:
        """Results that have come in, by name, each of them once. It may wait so long for the first.

        Work that fails gives a result too, and raises nothing. If the fault was the worker's, a job's outcome is
        "lost", and a call's reply is "unavailable".
        """

    @abstractmethod
    def cancel(self, name: str) -> None:
        """End one piece of work, so that it gives no result. A name that is unknown or finished is ignored."""

    def close(self) -> None:  # noqa: B027 - optional
        """End all work that is still under way."""

    def capacity(self, usual_seconds: float) -> int:
        """How many executions may be submitted at a time, given how long one usually takes."""
        return self.slots

    def holds(self, name: str) -> bool:
        """Whether an execution that an earlier process submitted is still under way, and need not be sent again."""
        return False

    def survey(self) -> str | None:
        """Bring `slots` up to date. Returns the reason if no execution can start at present."""
        return None

    def outputs(self) -> dict[str, Interim]:
        """The output and the curve so far, of each running execution that has news since the last call."""
        return {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
