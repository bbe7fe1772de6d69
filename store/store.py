"""Creates, finds and reads runs. It also stores what needs no lock on a run: messages, reviews and imported trials."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, func, insert, select
from sqlalchemy.exc import IntegrityError

from evolve.core.ledger import Ledger, Record
from evolve.core.phase import Phase
from evolve.core.records import (
    Call,
    Credit,
    Review,
    Transcript,
    Trial,
)
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot, content_hash
from evolve.core.text import storable
from evolve.errors import InputError, nearest
from evolve.store import rows, schema
from evolve.store.database import Database
from evolve.store.locks import run_lock
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun, run_columns, run_from_row
from evolve.task.task import Task


class Store:
    """An open database, as a context manager. `url` defaults to `EVOLVE_DB`, then to `.evolve/runs.db`."""

    def __init__(self, url: str | None = None, *, create: bool = False) -> None:
        self.database = Database(url, create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def create_run(self, name: str, task: Task, settings: Settings, records: Sequence[Record]) -> StoredRun:
        """Store a run with its task and first records, all or nothing."""
        run = StoredRun(0, name, task.name, task.spec, settings, time.time())

        def create(connection: Connection) -> int:
            files = {
                "origin": storable(str(task.origin)),
                "archive": rows.write_blobs(connection, {"": task.archive})[""],
                "functions": rows.write_blobs(connection, task.functions),
            }
            try:
                added = connection.execute(insert(schema.runs).returning(schema.runs.c.id), run_columns(run) | files)
            except IntegrityError as error:
                raise InputError(
                    f"A run named {name!r} already exists. Continue it with `evolve resume`, or choose another --name."
                ) from error
            run_id: int = added.scalar_one()
            rows.write(connection, run_id, records)
            return run_id

        return replace(run, id=self.database.transact(create))

    def names(self) -> list[str]:
        with self.database.read() as connection:
            return list(connection.scalars(select(schema.runs.c.name).order_by(schema.runs.c.id)))

    def runs(self, task_name: str | None = None) -> list[StoredRun]:
        """All runs, or those of one task, oldest first."""
        return self._runs(*([] if task_name is None else [schema.runs.c.task_name == task_name]))

    def run(self, name: str) -> StoredRun:
        found = self._runs(schema.runs.c.name == storable(name))
        if not found:
            raise InputError(f"There is no run named {name!r} in {self.database.label}.{nearest(name, self.names())}")
        return found[0]

    def task(self, run: StoredRun) -> Task:
        """The task as it was when the run began."""
        with self.database.read() as connection:
            row = connection.execute(select(schema.runs).where(schema.runs.c.id == run.id)).one()
            archive = rows.read_blobs(connection, {"": row.archive})[""]
            return Task(run.spec, Path(row.origin), archive, rows.read_blobs(connection, row.functions))

    @contextmanager
    def read(self, run: StoredRun) -> Iterator[RunReader]:
        """A reader for queries about one run. It sees no later write, and is valid until the block ends."""
        with self.database.read() as connection:
            yield RunReader(connection, run)

    def ledger(self, run: StoredRun) -> Ledger:
        """All of a run's records. Snapshots, logs and transcripts are read on demand, while the store is open."""

        def fetch(kind: type[Any], record_id: str) -> Any:
            def read(connection: Connection) -> Any:
                if kind is Snapshot:
                    return rows.read_snapshot(connection, record_id)
                return rows.read_one(connection, kind, run.id, record_id)

            return self.database.transact(read, write=False)

        with self.read(run) as reader:
            return reader.ledger(fetch)

    def credits(self, run: StoredRun) -> dict[str, Credit]:
        with self.read(run) as reader:
            return {credit.id: credit for credit in reader.every(Credit)}

    def kept(self, run: StoredRun, execution: str) -> dict[str, bytes]:
        """The files kept from one execution."""
        table = schema.kept
        query = select(table.c.path, table.c.blob).where(table.c.run_id == run.id, table.c.execution == execution)
        with self.database.read() as connection:
            return rows.read_blobs(connection, {row.path: row.blob for row in connection.execute(query)})

    def post(self, run: StoredRun, kind: str, body: dict[str, Any]) -> int:
        """Leave a message that the run's coordinator reads now or when it next runs. Returns the id for `answer`."""
        statement = insert(schema.inbox).returning(schema.inbox.c.id)
        row = {"run_id": run.id, "kind": kind, "body": rows.plain(body)}
        return int(self.database.transact(lambda connection: connection.execute(statement, row).scalar_one()))

    def answer(self, message: int) -> str | None:
        with self.database.read() as connection:
            answer: str | None = connection.scalar(select(schema.inbox.c.answer).where(schema.inbox.c.id == message))
        return answer

    def reviews(self, run: StoredRun) -> list[Review]:
        table = schema.reviews
        query = select(*(table.c[name] for name in rows.field_names(Review))).where(table.c.run_id == run.id)
        with self.database.read() as connection:
            return [Review(*row) for row in connection.execute(query.order_by(*table.primary_key))]

    def add_reviews(
        self, run: StoredRun, reviews: Iterable[Review], call: tuple[Call, Transcript] | None = None
    ) -> None:
        """Store reviews. A reviewer's later score for the same idea, stage and metric replaces the earlier one.

        A model's `call`, of kind "review", is stored under a new id (`r1`, `r2`, ...), outside the run's caps.
        """
        values = {(r.idea, r.reviewer, r.stage, r.metric): {"run_id": run.id, **rows.as_row(r)} for r in reviews}

        def add(connection: Connection) -> None:
            rows.upsert(connection, schema.reviews, list(values.values()))
            if call:
                connection.execute(select(schema.runs.c.id).where(schema.runs.c.id == run.id).with_for_update())
                earlier = select(func.count()).where(schema.calls.c.run_id == run.id, schema.calls.c.kind == "review")
                identity = f"r{connection.execute(earlier).scalar_one() + 1}"
                rows.write(connection, run.id, [replace(call[0], id=identity), replace(call[1], id=identity)])

        self.database.transact(add)

    def imported(self, task_name: str) -> list[Trial]:
        table = schema.imported
        query = select(*(table.c[name] for name in rows.field_names(Trial))).where(table.c.task_name == task_name)
        with self.database.read() as connection:
            return [Trial(*row) for row in connection.execute(query.order_by(table.c.number))]

    def add_imported(self, task_name: str, trials: Sequence[Trial]) -> int:
        """Add to a task's history, all or nothing, and return how many were new.

        A trial is new unless one with the same text and outcome is stored. Repeats within a log are numbered, so they
        all count, while importing the log a second time adds nothing.
        """
        table = schema.imported
        seen: Counter[str] = Counter()
        by_fingerprint = {}
        for trial in trials:
            outcome = "crashed" if trial.change is None else f"{trial.change + 0.0:.9g}"
            key = storable(f"{' '.join(trial.text.split())}\n{outcome}")
            seen[key] += 1
            by_fingerprint[content_hash(f"{key}\n{seen[key]}".encode())] = trial

        def add(connection: Connection) -> int:
            known = set(connection.scalars(select(table.c.fingerprint).where(table.c.task_name == task_name)))
            new = [(fingerprint, trial) for fingerprint, trial in by_fingerprint.items() if fingerprint not in known]
            values = [
                {"task_name": task_name, "fingerprint": fingerprint, "number": place, **rows.as_row(trial)}
                for place, (fingerprint, trial) in enumerate(new, len(known) + 1)
            ]
            rows.upsert(connection, table, values)
            return len(new)

        return self.database.transact(add)

    def _runs(self, *where: Any) -> list[StoredRun]:
        query = select(schema.runs).where(*where).order_by(schema.runs.c.id)

        def read() -> list[StoredRun]:
            with self.database.read() as connection:
                return [run_from_row(row) for row in connection.execute(query)]

        runs = read()
        dead = {run.id for run in runs if run.is_live and not run_lock(self.database, run.id).taken()}
        if not dead:
            return runs
        # Read again: a coordinator may have finished, and let go of its lock, since the first reading.
        return [_abandoned(run) if run.id in dead else run for run in read()]


def _abandoned(run: StoredRun) -> StoredRun:
    """A run as it stands once its coordinator is gone."""
    if run.status == "running":
        run = replace(run, status="interrupted", stop_reason="Its coordinator died.")
    return replace(run, phase=Phase.DONE) if run.phase is Phase.ABLATION else run
