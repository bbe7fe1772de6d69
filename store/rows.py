"""Turns records into rows and back."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Insert, Select, Table, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from evolve.core.records import (
    Audit,
    Call,
    Candidate,
    Credit,
    Edit,
    Execution,
    Idea,
    Lesson,
    Log,
    Prediction,
    Transcript,
    number,
)
from evolve.core.snapshot import Snapshot, content_hash
from evolve.core.text import storable
from evolve.store import schema

TABLES: dict[type, Table] = {
    Idea: schema.ideas,
    Edit: schema.edits,
    Candidate: schema.candidates,
    Execution: schema.executions,
    Log: schema.logs,
    Call: schema.calls,
    Transcript: schema.transcripts,
    Prediction: schema.predictions,
    Audit: schema.audits,
    Lesson: schema.lessons,
    Credit: schema.credits,
}

T = TypeVar("T")


def read(connection: Connection, kind: type[T], run_id: int, *where: ColumnElement[bool]) -> Iterator[T]:
    """A run's records of one kind, oldest first. `where` holds conditions on the columns of `TABLES[kind]`."""
    # Candidates repeat the same edit ids many times over; sharing them keeps a long run small in memory.
    shared: dict[str, str] = {}
    query = _select_statement(TABLES[kind], field_names(kind))
    for row in connection.execute(query.where(*where) if where else query, {"run": run_id}):
        yield kind(*[_frozen(value, shared) if isinstance(value, list) else value for value in row])


def read_one(connection: Connection, kind: type[T], run_id: int, record_id: str) -> T | None:
    found = list(read(connection, kind, run_id, TABLES[kind].c.id == storable(record_id)))
    return found[0] if found else None


def read_snapshot(connection: Connection, snapshot: str) -> Snapshot | None:
    manifest = connection.scalar(select(schema.snapshots.c.manifest).where(schema.snapshots.c.id == snapshot))
    return None if manifest is None else Snapshot(read_blobs(connection, manifest))


def read_blobs(connection: Connection, hashes: Mapping[str, str]) -> dict[str, bytes]:
    """Given hashes by name, return the stored contents by the same names."""
    query = select(schema.blobs).where(schema.blobs.c.hash.in_(set(hashes.values())))
    contents = {row.hash: zlib.decompress(row.content) for row in connection.execute(query)}
    return {name: contents[digest] for name, digest in hashes.items()}


def write(connection: Connection, run_id: int, records: Iterable[Any]) -> None:
    """Insert or replace records. Writing the same ones twice changes nothing."""
    rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    files: dict[str, bytes] = {}
    for record in records:
        if isinstance(record, Snapshot):
            rows[schema.snapshots].append({"id": record.id, "manifest": record.manifest})
            files.update({digest: record.files[path] for path, digest in record.manifest.items()})
            continue
        rows[TABLES[type(record)]].append({"run_id": run_id, "number": number(record.id), **as_row(record)})
        if isinstance(record, Idea | Candidate):
            rows[schema.parents] += [{"run_id": run_id, "child": record.id, "parent": p} for p in record.parents]
    _write_hashed(connection, files)
    for table, values in rows.items():
        upsert(connection, table, values)


def write_blobs(connection: Connection, contents: Mapping[str, bytes]) -> dict[str, str]:
    """Store the contents, and return their hashes by the same names."""
    hashes = {name: content_hash(content) for name, content in contents.items()}
    _write_hashed(connection, {hashes[name]: content for name, content in contents.items()})
    return hashes


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(_upsert_statement(connection.dialect.name, table), rows)


def as_row(record: Any) -> dict[str, Any]:
    return {name: plain(getattr(record, name)) for name in field_names(type(record))}


def plain(value: Any) -> Any:
    """The value in built-in types and storable text. A NumPy number would otherwise be stored as bytes, or refused."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def field_names(kind: Any) -> tuple[str, ...]:
    return tuple(kind.__dataclass_fields__)


def _frozen(items: list[Any], shared: dict[str, str]) -> tuple[Any, ...]:
    return tuple(shared.setdefault(item, item) if isinstance(item, str) else item for item in items)


def _write_hashed(connection: Connection, contents: Mapping[str, bytes]) -> None:
    if contents:
        known = set(connection.scalars(select(schema.blobs.c.hash).where(schema.blobs.c.hash.in_(contents))))
        new = [{"hash": key, "content": zlib.compress(contents[key], 1)} for key in sorted(contents.keys() - known)]
        upsert(connection, schema.blobs, new)


@cache
def _select_statement(table: Table, names: tuple[str, ...]) -> Select[Any]:
    query = select(*(table.c[name] for name in names)).where(table.c.run_id == bindparam("run"))
    # The id breaks ties, since a model call (m2) and a review call (r2) can have the same number.
    return query.order_by(table.c.number, table.c.id)


@cache
def _upsert_statement(dialect: str, table: Table) -> Insert:
    statement = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
    if not changes or table in (schema.blobs, schema.snapshots):
        return statement.on_conflict_do_nothing()
    # A finished execution never changes, so only the row of an unfinished one may be replaced.
    unfinished = (table.c.status == "queued") | (table.c.status == "running") if table is schema.executions else None
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes, where=unfinished)
