"""A run's records in memory, and the rules for changing them. Every change to a run goes through `Ledger.put`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from evolve.core.records import (
    JOINT,
    TRY,
    UNCAPPED,
    Audit,
    Call,
    Candidate,
    Edit,
    Execution,
    Idea,
    IdeaStatus,
    Lesson,
    Log,
    Prediction,
    Transcript,
)
from evolve.core.snapshot import Snapshot
from evolve.core.view import Fetch, LedgerView

Record = Idea | Edit | Candidate | Execution | Call | Prediction | Audit | Lesson | Snapshot | Log | Transcript
R = TypeVar("R", bound=Record)

# Which status may follow which. records.py says what each means. A status that has no entry is final:
# its record cannot be replaced at all.
TRANSITIONS: dict[type, dict[str, set[str]]] = {
    Idea: {
        "proposed": {"ready", "repeat", "infeasible", "filtered", "unimplemented", "banned"},
        "ready": {"tried", "repeat", "filtered", "screened-out", "unimplemented", "flagged", "banned"},
        "tried": {"ready", "flagged", "banned"},  # it is ready again when a model has repaired or rewritten its edit
        "flagged": {"ready", "tried", "banned"},
        # A filtered idea comes back if the proxy proves unreliable, and a model's edit can arrive after the filtering.
        "filtered": {"proposed", "ready", "repeat", "infeasible", "unimplemented", "flagged", "banned"},
        "screened-out": {"ready", "flagged", "banned"},
        "infeasible": {"ready", "banned"},  # a person can carry it out
        "repeat": {"flagged", "banned"},
        "unimplemented": {"flagged", "banned"},
        "banned": set(),
    },
    Execution: {
        "queued": {"running", "lost"},
        "running": {"queued", "ok", "failed", "timeout", "stopped", "lost"},
    },
    Call: {"running": {"ok", "failed", "lost"}},
}

_LETTERS: dict[type, str] = {Idea: "i", Edit: "d", Candidate: "c", Execution: "e", Call: "m", Lesson: "l"}
_BULKY_IN_MEMORY = 512


class Ledger(LedgerView):
    """Holds the records, and remembers which have changed since the last `drain`, so that they can be stored.

    The indexes that it keeps up are declared, and read, in `LedgerView`.
    """

    def __init__(self, records: Iterable[Record] = (), fetch: Fetch | None = None) -> None:
        super().__init__(fetch)
        self._tables: dict[type, dict[str, Any]] = {
            Idea: self.ideas,
            Edit: self.edits,
            Candidate: self.candidates,
            Execution: self.executions,
            Call: self.calls,
            Prediction: self.predictions,
            Audit: self.audits,
            Lesson: self.lessons,
        }
        self._changed: dict[tuple[type, str], Record] = {}
        for record in records:
            self.put(record)
        self._changed.clear()

    def next_id(self, kind: type[Idea | Edit | Candidate | Execution | Call | Lesson]) -> str:
        """The id for the next record of this kind. It is taken only once that record is `put`."""
        return f"{_LETTERS[kind]}{len(self._tables[kind]) + 1}"

    def put(self, record: R) -> R:
        """Add a record, or replace the one with its id. Raises `ValueError` if `TRANSITIONS` forbids that."""
        key = (type(record), record.id)
        if isinstance(record, Snapshot | Log | Transcript):
            self._bulky[key] = record
        else:
            self._check_transition(record)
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

    def abandon_calls(self) -> None:
        """No reply will come to the calls that are running. They stay charged at what was reserved for them."""
        for call in [call for call in self.calls.values() if call.status == "running"]:
            self.put(replace(call, status="lost", reason="The run stopped before the reply came."))

    def drain(self) -> list[Record]:
        """The records that are new or changed since the last call.

        Store them before reading from the ledger again, since the bulky ones may now be dropped from memory.
        """
        changed = list(self._changed.values())
        self._changed.clear()
        while self._fetch and len(self._bulky) > _BULKY_IN_MEMORY:
            del self._bulky[next(iter(self._bulky))]
        return changed

    def _check_transition(self, record: Record) -> None:
        if isinstance(record, Idea | Execution | Call) and (earlier := self._tables[type(record)].get(record.id)):
            allowed = TRANSITIONS[type(record)].get(earlier.status)
            if allowed is None or record.status not in (earlier.status, *allowed):
                raise ValueError(f"{record.id} is {earlier.status}, and cannot change to {record.status}.")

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
                elif record.operator == JOINT:
                    self._joint_tries |= {self.edits[edit].idea: record for edit in record.edits[-2:]}
            case Audit():
                (self.flagged.add if record.outcome == "flagged" else self.flagged.discard)(record.id)
            case Execution():
                self._index_execution(record)

    def _index_execution(self, execution: Execution) -> None:
        if execution.id not in self.executions:
            self._executions_of[execution.candidate].append(execution.id)
            self.spent += execution.purpose not in UNCAPPED
        if execution.finished:
            self.unfinished.pop(execution.id, None)
            self.finished.append(execution)
            if execution.purpose == "search" and execution.status == "ok":
                self.durations.append(execution.seconds)
        else:
            self.unfinished[execution.id] = execution
