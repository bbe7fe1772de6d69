"""One record in full, with the bulky text that listings leave out."""

from collections.abc import Callable
from dataclasses import asdict

from evolve.core.patch import diff_text
from evolve.core.records import BASELINE, Call, Candidate, Edit, Execution, Idea, Log, Transcript
from evolve.errors import InputError
from evolve.reports.lineage import candidate_nodes
from evolve.reports.listings import execution_documents, idea_documents
from evolve.reports.lookup import Document, Lookup
from evolve.store import rows
from evolve.store.run import StoredRun
from evolve.store.store import Store


def details(store: Store, run: StoredRun, record: str) -> Document:
    """The id's letter says which kind of record it is, and so does `kind` in the result."""
    if record[:1] not in _KINDS:
        raise InputError(
            f"{record!r} is not an id. Name an idea (i3), an edit (d3), a candidate (c3), an execution (e3) or a "
            "call (m3)."
        )
    kind, read = _KINDS[record[0]]
    with store.database.read() as connection:
        return {"kind": kind, **read(Lookup(connection, run), record)}


def _idea(lookup: Lookup, identity: str) -> Document:
    idea = lookup.one(Idea, identity)
    listed = next(document for document in idea_documents(lookup) if document["id"] == idea.id)
    implementations = [call.id for call in lookup.every(Call, idea=idea.id)]
    return listed | {
        "edits": [_edit(lookup, edit.id) for edit in lookup.every(Edit, idea=idea.id)],
        "calls": [_call(lookup, call) for call in [idea.call, *implementations] if call],
    }


def _edit(lookup: Lookup, identity: str) -> Document:
    edit = lookup.one(Edit, identity)
    return asdict(edit) | {"diff": diff_text(lookup.snapshot(edit.before), lookup.snapshot(edit.after))}


def _candidate(lookup: Lookup, identity: str) -> Document:
    candidate = lookup.one(Candidate, identity)
    baseline = lookup.snapshot(lookup.one(Candidate, BASELINE).snapshot)
    return candidate_nodes(lookup, [candidate.id])[0] | {
        "executions": execution_documents(lookup, lookup.every(Execution, candidate=candidate.id)),
        "diff": diff_text(baseline, lookup.snapshot(candidate.snapshot)),
    }


def _execution(lookup: Lookup, identity: str) -> Document:
    execution = lookup.one(Execution, identity)
    log = rows.read_one(lookup.connection, Log, lookup.run.id, execution.id) or Log(execution.id)
    texts = {"output": log.output, "feedback": log.feedback, "lines": log.lines, "curve": list(log.curve)}
    return execution_documents(lookup, [execution])[0] | texts


def _call(lookup: Lookup, identity: str) -> Document:
    fields = asdict(lookup.one(Call, identity))
    text = rows.read_one(lookup.connection, Transcript, lookup.run.id, identity) or Transcript(identity, ())
    return {"purpose": fields.pop("kind"), **fields, "messages": list(text.messages), "reply": text.reply}


_KINDS: dict[str, tuple[str, Callable[[Lookup, str], Document]]] = {
    "i": ("idea", _idea),
    "d": ("edit", _edit),
    "c": ("candidate", _candidate),
    "e": ("execution", _execution),
    "m": ("call", _call),
    "r": ("call", _call),  # a model's review
}
