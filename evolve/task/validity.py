"""Which metrics are validity flags, going by their names."""

import re

_FLAG = re.compile(
    r"(is|all)?(tests?|checks?|solution|results?|outputs?|answers?|constraints?|compile|runs)?(is)?"
    r"(valid|validity|correct|correctness|feasible|feasibility|pass|passed|satisfied|verified|compiled|ok"
    r"|success|successful|successfully)"
)


def is_flag(name: str) -> bool:
    """Such as `valid`, `isCorrect` or `all tests passed`."""
    return bool(_FLAG.fullmatch(fold(name)))


def fold(name: str) -> str:
    """A metric's name without its letter case and its separators."""
    return re.sub(r"[\W_]", "", name).casefold()
