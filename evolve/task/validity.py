"""Which metrics are validity flags, going by their names, and how a line of output reports one."""

import re
from collections.abc import Iterator

_FLAG = re.compile(
    r"(is|all)?(tests?|checks?|solution|results?|outputs?|answers?|constraints?|compile|runs)?(is)?"
    r"(valid|validity|correct|correctness|feasible|feasibility|pass|passed|satisfied|verified|compiled|ok"
    r"|success|successful|successfully)"
)
_REPORT = re.compile(
    r"""(?<![\w./-])(?P<name>^[a-z ]{2,40}?|[a-z_]{2,40})["']?(?:\ *[:=?]\ *|\ +)["']?(?:np\.)?
    (?:(?P<holds>true_?|yes|ok|pass(?:ed)?|1(?:\.0+)?)|false_?|no|fail(?:ed)?|0(?:\.0+)?)(?![\w/%-]|\.\d|\ of\b)""",
    re.IGNORECASE | re.VERBOSE,
)


def reported(line: str, beside_score: bool) -> Iterator[tuple[str, bool]]:
    """The flags that a line reports. Unless the line also has the score, the flag must be all that it says.

    A flag elsewhere is more likely to speak of one sample or one step.
    """
    if beside_score:
        found = list(_REPORT.finditer(line))
    else:
        found = [whole] if (whole := _REPORT.fullmatch(line.rstrip(".!"))) else []
    for report in found:
        if name := next(filter(is_flag, (report["name"].strip(), *report["name"].split()[-1:] * beside_score)), None):
            yield name, bool(report["holds"])


def is_flag(name: str) -> bool:
    """Such as `valid`, `isCorrect` or `all tests passed`."""
    return bool(_FLAG.fullmatch(fold(name)))


def fold(name: str) -> str:
    """A metric's name without its letter case and its separators."""
    return re.sub(r"[\W_]", "", name).casefold()
