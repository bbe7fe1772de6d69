"""What the parts of ideation pass to each other, and what they need from the search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from evolve.core.jobs import Reply
from evolve.core.records import Call, CallKind, Candidate, Credit, Rival, Verdict


class SearchView(Protocol):
    """`evolve.search.search.Search` explains each of these."""

    @property
    def learns(self) -> bool: ...
    def ideas_wanted(self) -> int: ...
    def base(self) -> Candidate: ...
    def rival(self) -> Rival | None: ...
    def stranded(self) -> list[str]: ...
    def effects(self) -> list[Credit]: ...
    def verdict(self) -> Verdict: ...


@dataclass(frozen=True)
class ReplyResult:
    """What came of a reply. It has a `reason` unless it gave something new."""

    usable: bool
    reason: str | None = None


@dataclass(frozen=True)
class Assignment:
    """One call that is worth making. Nothing is recorded of it until it is sent."""

    kind: CallKind
    idea: str | None
    base: str  # the snapshot that the prompt shows
    prompt: Callable[[int], str]  # given the room, in characters, for what a prompt can do without
    settle: Callable[[Reply, Call], ReplyResult]  # records what the reply to this call holds


def is_stale(read_at: int, finished: int) -> bool:
    """Whether to ask the search again, given how many executions had finished then and have now.

    Its answers cost in proportion to the run, so they are fetched as much more rarely.
    """
    return finished > read_at * 1.02
