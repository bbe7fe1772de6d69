"""How far a run has come."""

from enum import StrEnum


class Phase(StrEnum):
    """A search goes through these in order, but for `ABLATION`, which `evolve ablate` adds to a finished run."""

    BASELINE = "baseline"  # nothing else is executed until the unchanged program has a score
    SEARCH = "search"
    CONFIRMATION = "confirmation"  # the search has stopped, and its winner meets the baseline on fresh seeds
    HELD_OUT = "held-out"
    ABLATION = "ablation"
    DONE = "done"
