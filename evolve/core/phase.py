"""How far a run has come, and why its search ended."""

from enum import Enum, StrEnum, auto


class Phase(StrEnum):
    """A search goes through these in order, but for `ABLATION`, which `evolve ablate` adds to a finished run."""

    BASELINE = "baseline"  # nothing else is executed until the unchanged program has a score
    SEARCH = "search"
    CONFIRMATION = "confirmation"  # the search has stopped, and its winner meets the baseline on fresh seeds
    HELD_OUT = "held-out"
    ABLATION = "ablation"
    DONE = "done"


class Stop(Enum):
    """Why a search proposes no more."""

    SPENT = auto()  # it has used its share of the executions
    SPARED = auto()  # the same, and confirmation then left some of its own share unused
    EXHAUSTED = auto()  # nothing is left to try
    ORDERED = auto()  # by a person, or by a cap on time or money
