"""The queries behind reports and exports. Each reads only the rows that it needs, and returns plain records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection, Integer, Text, cast, func, literal, select

from evolve.core.attempts import CONCLUSIVE, FULL_PURPOSES, SEARCHED
from evolve.core.ledger import Ledger
from evolve.core.records import (
    TRY,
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
)
from evolve.core.snapshot import Snapshot
from evolve.core.view import Fetch
from evolve.errors import InputError, RunError
from evolve.store import rows, schema
from evolve.store.run import StoredRun

T = TypeVar("T", Idea, Edit, Candidate, Execution, Log, Call, Transcript, Credit, Prediction, Audit, Lesson)

_IDS_IN_A_QUERY = 5000  # SQLite and PostgreSQL both limit how many parameters a statement may have


class TriedEdit(NamedTuple):
    """One execution of a candidate that was made to try `edit` on the candidate `parent`."""

    edit: str
    parent: str
    execution: str
    status: str
    reason: str | None
    metrics: dict[str, float]


class CallTotals(NamedTuple):
    calls: int
    tokens: int
    dollars: float
    estimated: bool  # whether the tokens of any call had to be estimated
    cached_tokens: int
    costed: set[str]  # the models whose calls have cost anything


class RunReader:
    """Reads one run, in one consistent state of the database. Get one from `Store.read`."""

    def __init__(self, connection: Connection, run: StoredRun) -> None:
        self._connection = connection
        self.run = run

    def every(self, kind: type[T], **equal: object) -> list[T]:
        """The records whose fields have these values, oldest first."""
        where = (rows.TABLES[kind].c[name] == value for name, value in equal.items())
        return list(rows.read(self._connection, kind, self.run.id, *where))

    def some(self, kind: type[T], values: Iterable[str], field: str = "id") -> dict[str, T]:
        """The records whose `field` has one of these values, by id. Those that share a value come oldest first."""
        column = rows.TABLES[kind].c[field]
        found = (rows.read(self._connection, kind, self.run.id, column.in_(batch)) for batch in _batches(values))
        return {record.id: record for batch in found for record in batch}

    def find(self, kind: type[T], record_id: str) -> T | None:
        return rows.read_one(self._connection, kind, self.run.id, record_id)

    def one(self, kind: type[T], record_id: str) -> T:
        """The record with this id. Raises `InputError` if there is none, since the id may come from a user."""
        record = self.find(kind, record_id)
        if record is None:
            raise InputError(f"Run {self.run.name!r} has no {kind.__name__.lower()} {record_id!r}.")
        return record

    def ledger(self, fetch: Fetch | None = None) -> Ledger:
        """All of the run's records. Snapshots, logs and transcripts are not among them, but read through `fetch`."""
        kinds: tuple[type[Any], ...] = (Idea, Edit, Candidate, Execution, Prediction, Audit, Lesson)
        records = (rows.read(self._connection, kind, self.run.id) for kind in kinds)
        calls = rows.read(self._connection, Call, self.run.id, schema.calls.c.kind != "review")
        return Ledger(chain(*records, calls), fetch)

    def snapshot(self, snapshot: str) -> Snapshot:
        found = rows.read_snapshot(self._connection, snapshot)
        if found is None:
            raise RunError(f"The database is damaged: it lacks snapshot {snapshot} of run {self.run.name!r}.")
        return found

    def carried(self, candidates: Iterable[Candidate]) -> dict[str, tuple[Edit, Idea]]:
        """Every edit that these candidates carry, with its idea, by the edit's id."""
        edits = self.some(Edit, set().union(*(candidate.edits for candidate in candidates)))
        ideas = self.some(Idea, (edit.idea for edit in edits.values()))
        return {edit.id: (edit, ideas[edit.idea]) for edit in edits.values()}

    def titles(self, candidates: Iterable[str]) -> dict[str, list[tuple[str, dict[str, float]]]]:
        """The title and the tuned values of each candidate's ideas, in the order applied."""
        found = self.some(Candidate, candidates).values()
        titles = {edit.id: (idea.title, edit.knobs) for edit, idea in self.carried(found).values()}
        return {candidate.id: [titles[edit] for edit in candidate.edits] for candidate in found}

    def relatives(self, root: str, *, descendants: bool = False) -> list[str]:
        """The ids of an idea or a candidate and of all its ancestors, or descendants, in no order."""
        links = schema.parents.c
        near, far = (links.parent, links.child) if descendants else (links.child, links.parent)
        family = select(literal(root, Text).label("id")).cte("family", recursive=True)
        step = select(far).where(links.run_id == self.run.id, near == family.c.id)
        # UNION on the id alone visits each relative once. UNION ALL, or a depth column, would follow every path.
        return list(self._connection.scalars(select(family.union(step).c.id)))

    def successes(self, candidate: str, purposes: Collection[str] = FULL_PURPOSES) -> list[Execution]:
        """A candidate's executions that have one of these purposes and gave a score, oldest first."""
        return [found for found in self.every(Execution, candidate=candidate, status="ok") if found.purpose in purposes]

    def scores(self, candidates: Iterable[str]) -> dict[str, list[float | None]]:
        """The first objective in each full execution of these candidates, or `None` where it failed or timed out."""
        table, metric = schema.executions.c, self.run.spec.fitness.objectives[0].name
        query = select(table.candidate, table.status, table.metrics).where(
            table.run_id == self.run.id, table.purpose.in_(FULL_PURPOSES), table.status.in_(CONCLUSIVE)
        )
        scores: dict[str, list[float | None]] = defaultdict(list)
        for batch in _batches(candidates):
            for candidate, status, metrics in self._connection.execute(query.where(table.candidate.in_(batch))):
                scores[candidate].append(metrics[metric] if status == "ok" else None)
        return scores

    def stopped_candidates(self) -> set[str]:
        """The candidates of which an execution was stopped early."""
        table = schema.executions.c
        query = select(table.candidate).where(table.run_id == self.run.id, table.status == "stopped")
        return set(self._connection.scalars(query))

    def tries(self) -> list[TriedEdit]:
        """The search's executions of the candidates that were made to try a new edit, oldest first."""
        candidates, table = schema.candidates.c, schema.executions.c
        query = (
            select(candidates.edits, candidates.parents, table.id, table.status, table.reason, table.metrics)
            .where(candidates.run_id == self.run.id, candidates.operator == TRY)
            .where(table.run_id == self.run.id, table.candidate == candidates.id, table.purpose.in_(SEARCHED))
            .where(table.status.in_((*CONCLUSIVE, "stopped")))
            .order_by(table.number)
        )
        return [TriedEdit(edits[-1], parents[0], *rest) for edits, parents, *rest in self._connection.execute(query)]

    def execution_counts(self) -> dict[tuple[str, str], int]:
        """How many executions there are of each status and purpose, sorted by that pair."""
        table = schema.executions.c
        groups = (table.status, table.purpose)
        query = select(*groups, func.count()).where(table.run_id == self.run.id).group_by(*groups).order_by(*groups)
        return {(status, purpose): count for status, purpose, count in self._connection.execute(query)}

    def execution_seconds(self) -> list[float]:
        """The wall time and the CPU time of all executions together, and the time that stopping some early saved."""
        table = schema.executions.c
        sums = map(func.sum, (table.seconds, table.cpu_seconds, table.seconds_saved))
        return [
            total or 0.0 for total in self._connection.execute(select(*sums).where(table.run_id == self.run.id)).one()
        ]

    def usual_seconds(self) -> float | None:
        """The mean wall time of the full executions that gave a score."""
        table = schema.executions.c
        scored = (table.run_id == self.run.id, table.status == "ok", table.purpose.in_(FULL_PURPOSES))
        seconds: float | None = self._connection.scalar(select(func.avg(table.seconds)).where(*scored))
        return seconds

    def isolations(self) -> list[str]:
        """The kinds of isolation that executions ran under, sorted."""
        query = select(schema.executions.c.isolation).distinct().where(schema.executions.c.run_id == self.run.id)
        return sorted(filter(None, self._connection.scalars(query)))

    def executions_with_kept_files(self) -> set[str]:
        query = select(schema.kept.c.execution).distinct().where(schema.kept.c.run_id == self.run.id)
        return set(self._connection.scalars(query))

    def call_totals(self) -> CallTotals:
        """What the run's calls cost. Reviews are left out, as are running calls, whose rows hold only a reservation."""
        table = schema.calls.c
        counted = (table.run_id == self.run.id, table.status != "running", table.kind != "review")
        query = select(
            func.sum(table.requests),
            func.sum(table.prompt_tokens + table.completion_tokens),
            func.sum(table.dollars),
            func.max(cast(table.estimated, Integer)),
            func.sum(table.cached_tokens),
        ).where(*counted)
        calls, tokens, dollars, estimated, cached = self._connection.execute(query).one()
        costed = set(self._connection.scalars(select(table.model).distinct().where(*counted, table.dollars > 0)))
        return CallTotals(int(calls or 0), int(tokens or 0), dollars or 0.0, bool(estimated), int(cached or 0), costed)


def _batches(ids: Iterable[str]) -> Iterator[list[str]]:
    distinct = sorted(set(ids))
    return (distinct[start : start + _IDS_IN_A_QUERY] for start in range(0, len(distinct), _IDS_IN_A_QUERY))
