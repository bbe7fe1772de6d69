"""A stored run in the hands of the one process that may change it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from evolve.core.budget import Budget
from evolve.core.ledger import Record
from evolve.core.phase import Phase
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

    @cached_property
    def budget(self) -> Budget:
        """It keeps the caps that the run had at its first use."""
        return Budget(self.ledger, self.run.settings, lambda: self.run.seconds)

    def update(self, **fields: Any) -> None:
        if any(getattr(self.run, name) != value for name, value in fields.items()):
            self.writer.run = replace(self.run, **fields)

    def begin(self, phase: Phase) -> None:
        """Show that work is starting. What an earlier process left running has to start again."""
        self.update(phase=phase)
        self.ledger.abandon_calls()
        for execution in list(self.ledger.unfinished.values()):
            if execution.started_at and execution.purpose != "manual":
                self.ledger.put(replace(execution, started_at=None))
        self.save()

    def clock_in(self) -> None:
        """Add the time since the last call to the run's wall time."""
        now = time.monotonic()
        self.update(seconds=self.run.seconds + now - (self._clock or now))
        self._clock = now

    def warn(self, warning: str) -> None:
        """Tell the user, and keep it with the run. Each warning is given once."""
        if warning not in self.run.warnings:
            log.warning(warning)
            self.update(warnings=(*self.run.warnings, warning))

    def save(self) -> None:
        """If a save fails, its records go into the next one, so that the stored run never has a gap."""
        self._unsaved |= {(type(record), record.id): record for record in self.ledger.drain()}
        self.writer.save(list(self._unsaved.values()), self.extras)
        self._unsaved, self.extras = {}, Extras()


@contextmanager
def claimed(name: str, db: str | None) -> Iterator[RunState]:
    """Be the run's coordinator inside the block, or raise `Busy`."""
    with Store(db) as store, Writer(store, store.run(name)) as writer:
        yield RunState(store, writer)
