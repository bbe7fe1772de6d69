"""Reads the few records that a query needs, so that no query loads a whole run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection

from evolve.core.records import Call, Candidate, Credit, Edit, Execution, Idea, Prediction
from evolve.core.snapshot import Snapshot
from evolve.errors import InputError, RunError
from evolve.store import rows
from evolve.store.run import StoredRun

Document = dict[str, Any]
T = TypeVar("T", Idea, Edit, Candidate, Execution, Call, Credit, Prediction)

FULL_PURPOSES = ("search", "confirmation", "ablation", "manual")  # the others score with another command

_IDS_IN_A_QUERY = 5000  # both databases limit a statement's parameters


@dataclass(frozen=True)
class Lookup:
    """One run, in one consistent state of the database."""

    connection: Connection
    run: StoredRun

    def every(self, kind: type[T], **equal: object) -> list[T]:
        """The records whose fields have these values, oldest first."""
        where = (rows.TABLES[kind].c[name] == value for name, value in equal.items())
        return list(rows.read(self.connection, kind, self.run.id, *where))

    def some(self, kind: type[T], ids: Iterable[str]) -> dict[str, T]:
        """Those of the ids that exist."""
        column = rows.TABLES[kind].c.id
        found = (rows.read(self.connection, kind, self.run.id, column.in_(batch)) for batch in batches(ids))
        return {record.id: record for batch in found for record in batch}

    def one(self, kind: type[T], record_id: str) -> T:
        """The record that a user named."""
        record = rows.read_one(self.connection, kind, self.run.id, record_id)
        if record is None:
            raise InputError(f"Run {self.run.name!r} has no {kind.__name__.lower()} {record_id!r}.")
        return record

    def snapshot(self, snapshot: str) -> Snapshot:
        found = rows.read_snapshot(self.connection, snapshot)
        if found is None:
            raise RunError(f"The database is damaged: it lacks snapshot {snapshot} of run {self.run.name!r}.")
        return found

    def carried(self, candidates: Iterable[Candidate]) -> dict[str, tuple[Edit, Idea]]:
        """Every edit that these candidates carry, with its idea, by the edit's id."""
        edits = self.some(Edit, set().union(*(candidate.edits for candidate in candidates)))
        ideas = self.some(Idea, (edit.idea for edit in edits.values()))
        return {edit.id: (edit, ideas[edit.idea]) for edit in edits.values()}

    def titles(self, candidates: Iterable[str]) -> dict[str, list[str]]:
        """The titles of each candidate's ideas, in the order applied."""
        found = self.some(Candidate, candidates).values()
        carried = self.carried(found)
        return {candidate.id: [carried[edit][1].title for edit in candidate.edits] for candidate in found}


def batches(ids: Iterable[str]) -> Iterator[list[str]]:
    distinct = sorted(set(ids))
    return (distinct[start : start + _IDS_IN_A_QUERY] for start in range(0, len(distinct), _IDS_IN_A_QUERY))


def credit_fields(credit: Credit | None) -> Document:
    if credit is None:
        return {"effect": None, "interval": None, "basis": None}
    interval = None if credit.low is None or credit.high is None else [credit.low, credit.high]
    return {"effect": credit.effect, "interval": interval, "basis": credit.basis}
