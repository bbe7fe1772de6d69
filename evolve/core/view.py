"""The questions that can be asked of a run's records. Whoever gets a view, and not the ledger, cannot write."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from evolve.core.records import (
    BARRED,
    BASELINE,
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
    number,
)
from evolve.core.snapshot import Snapshot

T = TypeVar("T")
Bulky = TypeVar("Bulky", Snapshot, Log, Transcript)
Fetch = Callable[[type[Any], str], Any]


class LedgerView:
    """The records by id, and indexes over them. `Ledger` fills both.

    Snapshots, logs and transcripts are bulky. Given `fetch`, which reads one back from storage or returns `None`,
    only the recently used ones stay in memory. Without it, as in a simulation, they all do.
    """

    def __init__(self, fetch: Fetch | None) -> None:
        self.ideas: dict[str, Idea] = {}
        self.edits: dict[str, Edit] = {}
        self.candidates: dict[str, Candidate] = {}
        self.executions: dict[str, Execution] = {}
        self.calls: dict[str, Call] = {}
        self.predictions: dict[str, Prediction] = {}
        self.audits: dict[str, Audit] = {}
        self.lessons: dict[str, Lesson] = {}
        self.flagged: set[str] = set()  # the edits and candidates on which an audit's flag stands
        self.unfinished: dict[str, Execution] = {}
        self.finished: list[Execution] = []  # only ever grows, so a reader can keep its place with an index
        self.durations: deque[float] = deque(maxlen=20)  # of the latest search executions that ran through
        self.spent = 0  # the executions that count against the cap, finished or not
        self._ideas_by_status: dict[str, dict[str, Idea]] = defaultdict(dict)
        self._queues: dict[str, list[Idea]] = {}  # by status; each is kept until one of its ideas changes
        self._edits_of: dict[str, list[str]] = defaultdict(list)
        self._executions_of: dict[str, list[str]] = defaultdict(list)
        self._by_snapshot: dict[str, Candidate] = {}
        self._introducers: dict[str, list[Candidate]] = defaultdict(list)
        self._joint_tries: dict[str, Candidate] = {}
        self._bulky: dict[tuple[type, str], Any] = {}
        self._fetch = fetch

    @property
    def has_baseline(self) -> bool:
        """Whether the baseline has run through."""
        return any(self.executions[each].status == "ok" for each in self._executions_of.get(BASELINE, ()))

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

    def barred_ideas(self) -> frozenset[str]:
        """The banned and the flagged ideas. `flagged` is among them, so that any change to what is barred shows."""
        return frozenset(idea for status in BARRED for idea in self._ideas_by_status[status]).union(self.flagged)

    def untunable(self) -> set[str]:
        """The ideas that may run only as they were written, since an audit flagged their tuned values."""
        return {edit.idea for edit in map(self.edits.get, self.flagged) if edit and edit.knobs}

    def is_barred(self, candidate: str) -> bool:
        """Whether it carries a banned or a flagged idea or flagged tuning, or was itself flagged."""
        if candidate in self.flagged:
            return True
        edits = (self.edits[edit] for edit in self.candidates[candidate].edits)
        if (untunable := self.untunable()) and any(edit.knobs and edit.idea in untunable for edit in edits):
            return True
        return any(map(self.count, BARRED)) and any(idea.status in BARRED for idea in self.ideas_in(candidate))

    def executions_of(self, candidate: str) -> list[Execution]:
        return [self.executions[execution] for execution in self._executions_of.get(candidate, ())]

    def candidate_with(self, snapshot: str) -> Candidate | None:
        return self._by_snapshot.get(snapshot)

    def carriers_introducing(self, edit: str) -> list[Candidate]:
        """The candidates made to try this edit: it is their last, and their first parent is what it was tried on."""
        return self._introducers.get(edit, [])

    def tries_of(self, idea: str) -> list[Candidate]:
        """The candidates made to try any edit of this idea."""
        return [candidate for edit in self.edits_of(idea) for candidate in self.carriers_introducing(edit.id)]

    def joint_try(self, idea: str) -> Candidate | None:
        """The candidate that first tried this idea together with another. Those two are its last ideas."""
        return self._joint_tries.get(idea)

    def rival_host(self, idea: Idea) -> Candidate | None:
        """The candidate that an idea was written on, if that is a rival's: one that holds the idea's own parent."""
        if idea.origin not in ("refine", "operator") or not idea.parents:
            return None
        call, edits = self.calls.get(idea.call or ""), self.edits_of(idea.id)
        host = self.candidate_with((call.base if call else edits and edits[0].before) or "")
        return host if host and any(held.id == idea.parents[0] for held in self.ideas_in(host.id)) else None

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


def since(records: Mapping[str, T], letter: str, seen: int) -> Iterator[T]:
    """The records of one kind after the first `seen`, without a pass over the rest. Their ids start with `letter`."""
    return (records[f"{letter}{place}"] for place in range(seen + 1, len(records) + 1))
