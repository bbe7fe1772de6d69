"""A document is a dict that can be printed as JSON. These are the parts that several reports share."""

from collections.abc import Callable, Sequence
from typing import Any

from evolve.core.records import Audit, Credit
from evolve.reports import wording

Document = dict[str, Any]


def credit_fields(credit: Credit | None) -> Document:
    if credit is None:
        return {"effect": None, "interval": None, "basis": None, "replaces": []}
    interval = None if credit.low is None or credit.high is None else [credit.low, credit.high]
    return {"effect": credit.effect, "interval": interval, "basis": credit.basis, "replaces": list(credit.replaces)}


def audit_fields(audit: Audit | None) -> Document | None:
    if audit is None:
        return None
    return {"outcome": audit.outcome, "reason": audit.reason, "lines": list(audit.lines), "call": audit.call}


def title_fields(carried: Sequence[tuple[str, dict[str, float]]]) -> Document:
    """The titles of a candidate's ideas: as written, and with the tuned values that it ran with."""
    return {"ideas": [title for title, _ in carried], "as_run": [wording.titled(*each) for each in carried]}


def added_and_dropped(
    edits: Sequence[str], inherited: Sequence[str], idea_of: Callable[[str], str]
) -> tuple[list[str], list[str]]:
    """The edits that a candidate adds to those of its first parent, and those that it drops.

    An edit that is replaced by another edit of the same idea, as in tuning, does not count as dropped.
    """
    different = set(edits).symmetric_difference(inherited)
    added = [edit for edit in edits if edit in different]
    revised = set(map(idea_of, added))
    return added, [edit for edit in inherited if edit in different and idea_of(edit) not in revised]
