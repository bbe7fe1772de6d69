"""What happened when ideas were first tried, read from the database."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

from sqlalchemy import select

from evolve.core.attempts import SEARCHED
from evolve.core.records import TRY, Edit, Execution
from evolve.core.stats import capped
from evolve.reports.lookup import Lookup
from evolve.store import schema


def failures(lookup: Lookup, edits: dict[str, Edit]) -> dict[str, str]:
    """Why it last failed, for each idea that was tried and never ran through."""
    reasons, worked = {}, set()
    for tried in _tries(lookup):
        idea = edits[tried.edits[-1]].idea
        if tried.status == "ok":
            worked.add(idea)
        else:
            reasons[idea] = f"Execution {tried.id} failed: {tried.reason or tried.status}"
    return {idea: reason for idea, reason in reasons.items() if idea not in worked}


def first_changes(lookup: Lookup, ideas: Collection[str]) -> dict[str, float]:
    """Each idea's first score, against the candidate that it was tried on. It holds that execution's noise."""
    owners = {edit.id: idea for idea in ideas for edit in lookup.every(Edit, idea=idea)}
    name, sign = lookup.run.spec.fitness.objectives[0]
    changes = {}
    for tried in _tries(lookup) if owners else ():
        idea = owners.get(tried.edits[-1])
        if idea is not None and idea not in changes and tried.status == "ok":
            before = lookup.every(Execution, candidate=tried.parents[0], status="ok")
            if scores := [execution.metrics[name] for execution in before if execution.purpose in SEARCHED]:
                changes[idea] = sign * (capped(tried.metrics[name]) - fmean(map(capped, scores)))
    return changes


def _tries(lookup: Lookup) -> Sequence[Any]:
    candidates, table = schema.candidates.c, schema.executions.c
    query = (
        select(candidates.edits, candidates.parents, table.id, table.status, table.reason, table.metrics)
        .where(candidates.run_id == lookup.run.id, candidates.operator == TRY)
        .where(table.run_id == lookup.run.id, table.candidate == candidates.id, table.purpose.in_(SEARCHED))
        .where(table.status.in_(("ok", "failed", "timeout")))
        .order_by(table.number)
    )
    return lookup.connection.execute(query).all()
