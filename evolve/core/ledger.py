"""A run's records in memory: the one state that the search and the model's loop read and write."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from evolve.core.records import (
    TRY,
    Call,
    Candidate,
    Edit,
    Execution,
    Idea,
    IdeaStatus,
    Log,
    Prediction,
    Transcript,
    number,
)
from evolve.core.snapshot import Snapshot

Record = Idea | Edit | Candidate | Execution | Call | Prediction | Snapshot | Log | Transcript
R = TypeVar("R", bound=Record)
Bulky = TypeVar("Bulky", Snapshot, Log, Transcript)
Fetch = Callable[[type[Any], str], Any]

_LETTERS: dict[type, str] = {Idea: "i", Edit: "d", Candidate: "c", Execution: "e", Call: "m"}
_BULKY_IN_MEMORY = 512


class Ledger:
    """Holds the records, indexes them, and remembers which have changed since the last `drain`.

    Snapshots, logs and transcripts are bulky. Given `fetch`, which reads one back from storage or returns `None`,
    only the recently used stay in memory. Without it, as in a simulation, they all do.
    Read the dictionaries freely; write through `put` alone.
    """

    def __init__(self, records: Iterable[Record] = (), fetch: Fetch | None = None) -> None:
        self.ideas: dict[str, Idea] = {}
        self.edits: dict[str, Edit] = {}
        self.candidates: dict[str, Candidate] = {}
        self.executions: dict[str, Execution] = {}
        self.calls: dict[str, Call] = {}
        self.predictions: dict[str, Prediction] = {}
        self.unfinished: dict[str, Execution] = {}
        self.finished: list[Execution] = []  # only ever grows, so a reader can keep its place with an index
        self._tables: dict[type, dict[str, Any]] = {
            Idea: self.ideas,
            Edit: self.edits,
            Candidate: self.candidates,
            Execution: self.executions,
            Call: self.calls,
            Prediction: self.predictions,
        }
        self._ideas_by_status: dict[str, dict[str, Idea]] = defaultdict(dict)
        self._queues: dict[str, list[Idea]] = {}  # by status, until one of its ideas changes
        self._edits_of: dict[str, list[str]] = defaultdict(list)
        self._executions_of: dict[str, list[str]] = defaultdict(list)
        self._by_snapshot: dict[str, Candidate] = {}
        self._introducers: dict[str, list[Candidate]] = defaultdict(list)
        self._bulky: dict[tuple[type, str], Any] = {}
        self._changed: dict[tuple[type, str], Record] = {}
        self._fetch = fetch
        for record in records:
            self.put(record)
        self._changed.clear()

    def next_id(self, kind: type[Idea | Edit | Candidate | Execution | Call]) -> str:
        """The id for the next record of this kind. It is taken only once that record is `put`."""
        return f"{_LETTERS[kind]}{len(self._tables[kind]) + 1}"

    def put(self, record: R) -> R:
        """Add a record, or replace the one with its id."""
        key = (type(record), record.id)
        if isinstance(record, Snapshot | Log | Transcript):
            self._bulky[key] = record
        else:
            self._index(record)
            self._tables[type(record)][record.id] = record
        self._changed[key] = record
        return record

    def mark(self, idea: str, status: IdeaStatus, reason: str | None = None) -> Idea:
        return self.put(replace(self.ideas[idea], status=status, reason=reason))

    def add_edit(self, idea: str, before: Snapshot, after: Snapshot, **details: Any) -> Edit:
        """Record an edit with both its snapshots. `details` are further fields of `Edit`."""
        return self.put(Edit(self.next_id(Edit), idea, self.put(before).id, self.put(after).id, **details))

    def add_candidate(
        self, snapshot: Snapshot, edits: Iterable[str] = (), parents: Iterable[str] = (), operator: str = "baseline"
    ) -> Candidate:
        """Record a candidate, or return the one that already has this snapshot."""
        if known := self._by_snapshot.get(snapshot.id):
            return known
        lineage = tuple(dict.fromkeys(parents))
        generation = max((self.candidates[parent].generation + 1 for parent in lineage), default=0)
        identity = self.next_id(Candidate)
        return self.put(Candidate(identity, self.put(snapshot).id, tuple(edits), lineage, operator, generation))

    def drain(self) -> list[Record]:
        """The records that are new or changed since the last call. Store them before reading again."""
        changed = list(self._changed.values())
        self._changed.clear()
        while self._fetch and len(self._bulky) > _BULKY_IN_MEMORY:
            del self._bulky[next(iter(self._bulky))]
        return changed

    def queue(self, status: IdeaStatus) -> list[Idea]:
        """The ideas with this status: by priority, then oldest first."""
        if status not in self._queues:
            ideas = self._ideas_by_status[status].values()
            self._queues[status] = sorted(ideas, key=lambda idea: (-idea.priority, number(idea.id)))
        return list(self._queues[status])

    def count(self, status: IdeaStatus) -> int:
        return len(self._ideas_by_status[status])

    def edits_of(self, idea: str) -> list[Edit]:
        return [self.edits[edit] for edit in self._edits_of.get(idea, ())]

    def ideas_in(self, candidate: str) -> list[Idea]:
        return [self.ideas[self.edits[edit].idea] for edit in self.candidates[candidate].edits]

    def executions_of(self, candidate: str) -> list[Execution]:
        return [self.executions[execution] for execution in self._executions_of.get(candidate, ())]

    def candidate_with(self, snapshot: str) -> Candidate | None:
        return self._by_snapshot.get(snapshot)

    def carriers_introducing(self, edit: str) -> list[Candidate]:
        """The candidates made to try this edit: it is their last, and their first parent is what it was tried on."""
        return self._introducers.get(edit, [])

    def snapshot(self, snapshot: str) -> Snapshot:
        found = self._recall(Snapshot, snapshot)
        if found is None:
            raise KeyError(snapshot)
        return found

    def log(self, execution: str) -> Log:
        return self._recall(Log, execution) or Log(execution)

    def transcript(self, call: str) -> Transcript:
        return self._recall(Transcript, call) or Transcript(call, ())

    def _recall(self, kind: type[Bulky], record_id: str) -> Bulky | None:
        found: Bulky | None = self._bulky.pop((kind, record_id), None)
        if found is None and self._fetch:
            found = self._fetch(kind, record_id)
        if found is not None:
            self._bulky[kind, record_id] = found
        return found

    def _index(self, record: Record) -> None:
        match record:
            case Idea():
                if earlier := self.ideas.get(record.id):
                    del self._ideas_by_status[earlier.status][record.id]
                    self._queues.pop(earlier.status, None)
                self._ideas_by_status[record.status][record.id] = record
                self._queues.pop(record.status, None)
            case Edit() if record.id not in self.edits:
                self._edits_of[record.idea].append(record.id)
            case Candidate():
                self._by_snapshot[record.snapshot] = record
                if record.operator == TRY:
                    self._introducers[record.edits[-1]].append(record)
            case Execution():
                self._index_execution(record)

    def _index_execution(self, execution: Execution) -> None:
        earlier = self.executions.get(execution.id)
        if earlier is None:
            self._executions_of[execution.candidate].append(execution.id)
        elif earlier.finished:
            raise ValueError(f"Execution {execution.id} is finished and cannot change.")
        if execution.finished:
            self.unfinished.pop(execution.id, None)
            self.finished.append(execution)
        else:
            self.unfinished[execution.id] = execution
