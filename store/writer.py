"""The one writer of a run's state."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from sqlalchemy import Connection, bindparam, delete, select, update

from evolve.core.ledger import Record
from evolve.core.records import Credit
from evolve.errors import RunError
from evolve.store import rows, schema
from evolve.store.locks import run_lock
from evolve.store.run import StoredRun, run_columns
from evolve.store.store import Store

# This update matches no row once another writer has claimed the run.
_UPDATE_IF_CLAIMED = update(schema.runs).where(
    schema.runs.c.id == bindparam("run"), schema.runs.c.coordinator == bindparam("token")
)


class Busy(RunError):
    """Another process is the run's coordinator."""


@dataclass(frozen=True)
class Message:
    id: int
    kind: str
    body: dict[str, Any]


@dataclass
class Extras:
    """What is stored beside the ledger's records, in the same transaction."""

    credits: Sequence[Credit] | None = None  # if given, these replace all of the run's credits
    kept: dict[str, Mapping[str, bytes]] = field(default_factory=dict)  # the files to keep, by execution id
    answers: dict[int, str] = field(default_factory=dict)  # answers to the inbox, by message id

    def __bool__(self) -> bool:
        return self.credits is not None or bool(self.kept or self.answers)


class Writer:
    """Claims a run, or raises `Busy`. Use as a context manager.

    Every write checks that the claim still stands, since a database that restarts forgets its locks.
    """

    def __init__(self, store: Store, run: StoredRun, patience: float = 2.0) -> None:
        store.database.refuse_shared_sessions()
        self._database = store.database
        self._lock = run_lock(store.database, run.id)
        self._token = secrets.token_hex(16)
        deadline = time.monotonic() + patience
        # The lock is tried for a while, since readers and commands such as `evolve add` hold it for a moment.
        while not self._lock.acquire():
            if time.monotonic() > deadline:
                self._lock.release()
                raise Busy(f"Run {run.name!r} is already running: another coordinator holds it.")
            time.sleep(0.05)
        claim = update(schema.runs).where(schema.runs.c.id == run.id).values(coordinator=self._token)
        try:
            self._database.transact(lambda connection: connection.execute(claim))
            self.run = self._saved = store.run(run.name)
        except RunError:
            self._lock.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def save(self, records: Sequence[Record], extras: Extras | None = None) -> None:
        """Commit `self.run`, these records and the extras together."""
        run = self.run
        if not records and not extras and run is self._saved:
            return
        columns = {"seconds": run.seconds} if run is self._saved else run_columns(run, changing_only=True)

        def write(connection: Connection) -> None:
            if not connection.execute(_UPDATE_IF_CLAIMED, {"run": run.id, "token": self._token, **columns}).rowcount:
                raise Busy(f"Another coordinator took over run {run.name!r}.")
            rows.write(connection, run.id, records)
            if extras:
                self._write_extras(connection, extras)

        self._database.transact(write)
        self._saved = run

    def messages(self) -> list[Message]:
        """The inbox's unanswered messages, oldest first."""
        table = schema.inbox
        query = select(table.c.id, table.c.kind, table.c.body).order_by(table.c.id)
        query = query.where(table.c.run_id == self.run.id, table.c.answer.is_(None))
        found = self._database.transact(lambda connection: connection.execute(query).all(), write=False)
        self._lock.acquire()  # takes the lock back if a restart of the database dropped it
        return [Message(*row) for row in found]

    def _write_extras(self, connection: Connection, extras: Extras) -> None:
        run_id = self.run.id
        if extras.credits is not None:
            connection.execute(delete(schema.credits).where(schema.credits.c.run_id == run_id))
            rows.write(connection, run_id, extras.credits)
        for execution, files in extras.kept.items():
            hashes = rows.write_blobs(connection, files)
            values = [{"run_id": run_id, "execution": execution, "path": p, "blob": hashes[p]} for p in hashes]
            rows.upsert(connection, schema.kept, rows.plain(values))
        for message, answer in extras.answers.items():
            connection.execute(update(schema.inbox).where(schema.inbox.c.id == message), {"answer": rows.plain(answer)})
