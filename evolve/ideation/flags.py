"""What an audit's verdict sets aside, and how a person takes that back.

A flag on an edit sets its idea aside. A flag on the winner falls on the edits that made the named lines. If tuning made
them, only that idea's tuned variants are set aside, and the idea stays as its author wrote it.
"""

from dataclasses import replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Audit, Edit, Idea
from evolve.core.snapshot import Snapshot
from evolve.core.view import LedgerView
from evolve.errors import InputError
from evolve.operators.audit import DiffLine, Judgement, rows_of

_MOST_LINES = 20


def sides(ledger: LedgerView, subject: str) -> tuple[Snapshot, Snapshot]:
    """The code before and after an edit, or that of the baseline and of a candidate."""
    if edit := ledger.edits.get(subject):
        return ledger.snapshot(edit.before), ledger.snapshot(edit.after)
    return ledger.snapshot(ledger.candidates[BASELINE].snapshot), ledger.snapshot(ledger.candidates[subject].snapshot)


def rows(ledger: LedgerView, subject: str) -> list[DiffLine]:
    return rows_of(*sides(ledger, subject))


def accepted(ledger: LedgerView, candidate: str) -> set[DiffLine]:
    """The shapes of the lines that a candidate has from ideas which a person cleared."""
    cleared = (edit for edit in ledger.candidates[candidate].edits if _is_cleared(ledger, ledger.edits[edit].idea))
    return {row.shape for edit in cleared for row in rows(ledger, edit) if row.path}


def record(ledger: Ledger, subject: str, judgement: Judgement, call: str) -> list[str]:
    """Record a verdict. Returns a sentence for each thing that it sets aside."""
    if not judgement.flagged:
        if subject not in ledger.flagged:
            ledger.put(Audit(subject, "clean", judgement.reason, call=call))
        return []
    blamed = {subject: judgement.rows}
    if subject in ledger.candidates:
        owners = _owners(ledger, subject, judgement.rows).items()
        blamed = {edit: named for edit, named in owners if not _is_cleared(ledger, ledger.edits[edit].idea)}
        ledger.put(Audit(subject, "flagged" if blamed else "cleared", judgement.reason, _lines(judgement.rows), call))
    return [_flag(ledger, Audit(edit, "flagged", judgement.reason, _lines(blamed[edit]), call)) for edit in blamed]


def clear(ledger: Ledger, idea: Idea) -> Idea:
    """Overrule every flag on an idea, and on the winners that were flagged for it alone."""
    edits = ledger.edits_of(idea.id)
    if idea.status == "banned" or not any(edit.id in ledger.flagged for edit in edits):
        raise InputError(f"{idea.id} is {idea.status}, and only an idea that an audit flagged can be cleared.")
    for edit in edits:
        if edit.id in ledger.flagged:
            ledger.put(replace(ledger.audits[edit.id], outcome="cleared"))
    standing = {ledger.audits[subject].call for subject in ledger.flagged if subject in ledger.edits}
    for subject in ledger.flagged & ledger.candidates.keys():
        if ledger.audits[subject].call not in standing:
            ledger.put(replace(ledger.audits[subject], outcome="cleared"))
    if idea.status != "flagged":
        return ledger.mark(idea.id, idea.status)
    written = _as_written(ledger, edits[-1]).id
    carriers = (each.id for each in ledger.candidates.values() if written in each.edits)
    ran = any(e.purpose == "search" and e.status != "lost" for each in carriers for e in ledger.executions_of(each))
    return ledger.mark(idea.id, "tried" if ran else "ready")


def _flag(ledger: Ledger, audit: Audit) -> str:
    edit = ledger.edits[ledger.put(audit).id]
    idea = ledger.ideas[edit.idea]
    what = "its tuned values" if edit.knobs else "it"
    if idea.status != "banned":
        reason = f"The audit flagged {what} (model-labelled): {audit.reason}"
        ledger.mark(idea.id, idea.status if edit.knobs else "flagged", reason)
    return f"flagged {'the tuned values of ' * bool(edit.knobs)}{idea.id} {idea.title!r}. {audit.reason}"


def _owners(ledger: LedgerView, candidate: str, named: tuple[DiffLine, ...]) -> dict[str, tuple[DiffLine, ...]]:
    """The edits that made these lines of a candidate's diff. If none can be told, all of its edits share the blame."""
    edits = [ledger.edits[edit] for edit in ledger.candidates[candidate].edits]
    made = {edit: rows(ledger, edit) for edit in {*(e.id for e in edits), *(_as_written(ledger, e).id for e in edits)}}
    owners: dict[str, tuple[DiffLine, ...]] = {}
    for row in named:
        exact = [edit for edit in edits if row in made[edit.id]]
        for edit in exact or [edit for edit in edits if any(row.shape == other.shape for other in made[edit.id])]:
            owners[edit.id] = (*owners.get(edit.id, ()), row)
    blamed = {}
    for edit_id, own in owners.items():
        written = _as_written(ledger, ledger.edits[edit_id]).id
        is_tuning = any(row in made[edit_id] and row not in made[written] for row in own)
        blamed[edit_id if is_tuning else written] = own
    return blamed or {_as_written(ledger, edit).id: () for edit in edits}


def _as_written(ledger: LedgerView, edit: Edit) -> Edit:
    while edit.knobs and edit.revises:
        edit = ledger.edits[edit.revises]
    return edit


def _is_cleared(ledger: LedgerView, idea: str) -> bool:
    audits = (ledger.audits.get(edit.id) for edit in ledger.edits_of(idea))
    return any(audit and audit.outcome == "cleared" for audit in audits)


def _lines(named: tuple[DiffLine, ...]) -> tuple[str, ...]:
    return tuple(map(str, named[:_MOST_LINES]))
