"""A run in the hands of its coordinator."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from evolve.core.ledger import Record
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.store.writer import Extras, Writer
from evolve.task.task import Task

log = logging.getLogger("evolve")


class RunState:
    """Change the ledger, the extras or the run's own fields; `save` then commits them together."""

    def __init__(self, store: Store, writer: Writer) -> None:
        self.store = store
        self.writer = writer
        self.ledger = store.ledger(writer.run)
        self.extras = Extras()
        self._unsaved: dict[tuple[type, str], Record] = {}
        self._clock: float | None = None

    @property
    def run(self) -> StoredRun:
        return self.writer.run

    @cached_property
    def task(self) -> Task:
        return self.store.task(self.run)

    def update(self, **fields: Any) -> None:
        if any(getattr(self.run, name) != value for name, value in fields.items()):
            self.writer.run = replace(self.run, **fields)

    def clock_in(self) -> None:
        """Add the time since the last call to the run's wall time."""
        now = time.monotonic()
        self.update(seconds=self.run.seconds + now - (self._clock or now))
        self._clock = now

    def abandon_calls(self) -> None:
        """No reply will come to the calls in flight. They stay charged at what was reserved for them."""
        for call in [call for call in self.ledger.calls.values() if call.status == "running"]:
            self.ledger.put(replace(call, status="lost", reason="The run stopped before the reply came."))

    def warn(self, warning: str) -> None:
        """Tell the user, and keep it with the run. Each warning is given once."""
        if warning not in self.run.warnings:
            log.warning(warning)
            self.update(warnings=(*self.run.warnings, warning))

    def save(self) -> None:
        """What a failed save held goes into the next, so that the stored run never has a hole."""
        self._unsaved |= {(type(record), record.id): record for record in self.ledger.drain()}
        self.writer.save(list(self._unsaved.values()), self.extras)
        self._unsaved, self.extras = {}, Extras()


@contextmanager
def claimed(name: str, db: str | None) -> Iterator[RunState]:
    """Be the run's coordinator inside the block, or raise `Busy`."""
    with Store(db) as store, Writer(store, store.run(name)) as writer:
        yield RunState(store, writer)
