"""What the search can ask the loop to record.

Proposals come from generators. The loop records each one before it asks for the next, and stops asking at the first
`Execute`. So a generator yields its wishes in order of preference, and reads a ledger that is up to date.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from evolve.core.phase import Phase
from evolve.core.records import IdeaStatus, Purpose
from evolve.core.snapshot import Snapshot
from evolve.operators.genome import TunedEdit

C = TypeVar("C")


class NewCandidate(NamedTuple):
    """A candidate that may not be in the ledger yet. If its program is there already, that candidate is used."""

    snapshot: Snapshot
    edits: Sequence[str | TunedEdit]
    parents: Sequence[str]
    operator: str


class Execute(NamedTuple):
    """Execute a candidate now."""

    candidate: str | NewCandidate
    seed: int | None = None  # by default, one that this candidate has not had
    stage: str | None = None  # a screening stage to run in the place of the task's command


class Mark(NamedTuple):
    """Give an idea another status."""

    idea: str
    status: IdeaStatus
    reason: str | None = None


class Round(NamedTuple):
    """Queue executions on seeds that the run has not used. A later proposal with the same number adds to the round.

    They are all stored at once, so that a run which is killed can finish them when it resumes.
    """

    purpose: Purpose
    number: int
    lineups: Sequence[Sequence[str | NewCandidate]]  # for each seed, the candidates that run on it, in order


def alternating(candidates: Sequence[C], seeds: range) -> list[Sequence[C]]:
    """Lineups that run forwards and backwards in turn, so that a machine which slows down favours no candidate."""
    return [candidates[:: -1 if seed % 2 else 1] for seed in seeds]


Proposal = Execute | Mark | Round


class Planner(Protocol):
    """What the loop drives: a search, an ablation or a check."""

    purposes: tuple[Purpose, ...]  # those of the executions that it plans
    phase: Phase

    def propose(self, ideas_coming: bool) -> Iterator[Proposal]:
        """What to execute on a free worker. It yields no `Execute` if nothing should start now."""

    def advance(self) -> Iterator[Round]:
        """Learn from the new results, and go on to the next phase if this one is over."""
