"""A ledger with a baseline, and the few moves that a search makes on it."""

from dataclasses import replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY, Candidate, Edit, Execution, Idea, Prediction
from evolve.core.snapshot import Snapshot
from evolve.task.spec import TaskSpec

BASE = Snapshot({"model.py": b"start = 0\n"})


def spec(**fitness):
    return TaskSpec(goal="Score.", editable="model.py", fitness={"command": "true", "maximize": "score", **fitness})


def new_ledger():
    """The baseline has run once, and scored 0."""
    ledger = Ledger()
    ledger.add_candidate(BASE)
    finish(ledger, start(ledger, BASELINE), 0.0)
    return ledger


def propose(ledger, title, ready=True, line=None, **details):
    details.setdefault("origin", "invent")
    idea = ledger.put(Idea(ledger.next_id(Idea), title, status="ready" if ready else "proposed", **details))
    if ready:
        implement(ledger, idea.id, line)
    return idea.id


def implement(ledger, idea, line=None, base=BASE):
    line = f"{line or 'step'} = {len(ledger.edits)}\n".encode()
    ledger.add_edit(idea, base, base.changed({"model.py": base.files["model.py"] + line}))
    ledger.mark(idea, "ready")


def start(ledger, candidate, purpose="search"):
    return ledger.put(Execution(ledger.next_id(Execution), candidate, len(ledger.executions), purpose))


def finish(ledger, execution, score, seconds=1.0, **metrics):
    """`score` may be a status instead, such as "failed"."""
    if isinstance(score, str):
        return ledger.put(replace(execution, status=score, reason="it broke", seconds=seconds))
    return ledger.put(replace(execution, status="ok", metrics={"score": score, **metrics}, seconds=seconds))


def send(ledger, idea):
    edit = ledger.edits_of(idea)[-1]
    candidate = ledger.add_candidate(ledger.snapshot(edit.after), [edit.id], [BASELINE], TRY)
    ledger.mark(idea, "tried")
    return start(ledger, candidate.id)


def run(ledger, idea, score, **details):
    return finish(ledger, send(ledger, idea), score, **details)


def reopened(ledger):
    """The same records in a new ledger, as after a restart."""
    tables = {Idea: ledger.ideas, Edit: ledger.edits, Candidate: ledger.candidates, Prediction: ledger.predictions}
    records = [record for table in tables.values() for record in table.values()]
    snapshots = [ledger.snapshot(edit.after) for edit in ledger.edits.values()]
    return Ledger([BASE, *snapshots, *records, *ledger.executions.values()])
