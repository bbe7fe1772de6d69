"""The tables. A record's table has a column for each of its fields. Every change here needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in types.items()]


def _run_id() -> Column[int]:
    return Column("run_id", Integer, ForeignKey("runs.id"), primary_key=True)


def _key(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]


def _records(name: str, *columns: Column[Any] | Index) -> Table:
    """A table for one kind of record. Its `number` column holds the digits of the id, so that i10 sorts after i9."""
    return Table(name, metadata, _run_id(), *_key("id"), *_required(number=Integer), *columns)


runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    *_required(task_name=Text, spec=JSON, origin=Text, archive=Text, functions=JSON, settings=JSON, status=Text),
    *_required(seconds=Double, warnings=JSON, guidance=JSON, verdict=JSON, created_at=Double, fingerprints=JSON),
    *_optional(stop_reason=Text, coordinator=Text),
    *_required(phase=Text),
)

# A blob is a file's content, compressed with zlib and keyed by the original's SHA-256. Runs share blobs and snapshots.
blobs = Table("blobs", metadata, *_key("hash"), *_required(content=LargeBinary))
snapshots = Table("snapshots", metadata, *_key("id"), *_required(manifest=JSON))

ideas = _records(
    "ideas",
    *_required(title=Text, rationale=Text, source=Text, origin=Text, parents=JSON, status=Text),
    *_required(priority=Double, random_share=Boolean),
    *_optional(expected_gain=Double, chance=Double, reason=Text, call=Text),
)
edits = _records(
    "edits",
    *_required(idea=Text, before=Text, after=Text, knobs=JSON),
    *_optional(revises=Text, departure=Text, ranges=JSON),
    Index("edits_by_idea", "run_id", "idea"),
)
candidates = _records(
    "candidates", *_required(snapshot=Text, edits=JSON, parents=JSON, operator=Text, generation=Integer)
)
executions = _records(
    "executions",
    *_required(candidate=Text, seed=BigInteger, purpose=Text, round=Integer, status=Text, metrics=JSON),
    *_required(seconds=Double, cpu_seconds=Double, attempts=Integer, forms=JSON, seconds_saved=Double),
    *_optional(stage=Text, reason=Text, node=Text, isolation=Text, started_at=Double, bound=Double),
    Index("executions_by_candidate", "run_id", "candidate"),
)
logs = _records(
    "logs",
    *_required(output=Text, feedback=Text, lines=JSON, curve=JSON, reports=Integer),
    *_required(examples=JSON, example_feedback=JSON),
)
calls = _records(
    "calls",
    *_required(kind=Text, model=Text, status=Text, prompt_tokens=BigInteger, completion_tokens=BigInteger),
    *_required(estimated=Boolean, dollars=Double, seconds=Double, cached_tokens=BigInteger, requests=Integer),
    *_optional(idea=Text, base=Text, reason=Text),
)
transcripts = _records("transcripts", *_required(messages=JSON), *_optional(reply=Text))
predictions = _records(
    "predictions", *_required(effect=Double, spread=Double, failure=Double, baseline=Double, trusted=Boolean)
)
audits = _records("audits", *_required(outcome=Text, lines=JSON), *_optional(reason=Text, call=Text))
lessons = _records(
    "lessons",
    *_required(text=Text, executions=JSON, source=Text, status=Text, replaces=JSON),
    *_optional(call=Text, inherited_from=Text),
)
credits = _records(
    "credits", *_required(basis=Text, replaces=JSON), *_optional(effect=Double, low=Double, high=Double, share=Double)
)

# This table repeats the `parents` of ideas and candidates as one row per link, so that SQL can follow links both ways.
parents = Table(
    "parents", metadata, _run_id(), *_key("child", "parent"), Index("parents_by_parent", "run_id", "parent", "child")
)
kept = Table("kept", metadata, _run_id(), *_key("execution", "path"), *_required(blob=Text))
reviews = Table(
    "reviews",
    metadata,
    _run_id(),
    *_key("idea", "reviewer", "stage", "metric"),
    *_required(score=Double, model_labelled=Boolean),
)
imported = Table(
    "imported",
    metadata,
    *_key("task_name", "fingerprint"),
    *_required(number=Integer, text=Text, diff=Text),
    *_optional(change=Double, expected_gain=Double, chance=Double),
)
inbox = Table(
    "inbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Integer, ForeignKey("runs.id"), nullable=False),
    *_required(kind=Text, body=JSON),
    *_optional(answer=Text),  # NULL until the coordinator has acted on it
)
