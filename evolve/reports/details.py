"""One record in full, with the bulky text that listings leave out."""

from collections.abc import Callable
from dataclasses import asdict

from evolve.core.patch import diff_text
from evolve.core.records import BASELINE, Audit, Call, Candidate, Edit, Execution, Idea, Log, Transcript
from evolve.errors import InputError
from evolve.reports.documents import Document, audit_fields
from evolve.reports.lineage import candidate_nodes
from evolve.reports.listings import execution_documents, idea_documents
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun
from evolve.store.store import Store


def details(store: Store, run: StoredRun, record: str) -> Document:
    """The record with this id. The id's first letter selects the kind of record, which the result names as `kind`."""
    if record[:1] not in _KINDS:
        raise InputError(
            f"{record!r} is not an id. Name an idea (i3), an edit (d3), a candidate (c3), an execution (e3) or a "
            "call (m3)."
        )
    kind, read = _KINDS[record[0]]
    with store.read(run) as reader:
        return {"kind": kind, **read(reader, record)}


def _idea(reader: RunReader, identity: str) -> Document:
    idea = reader.one(Idea, identity)
    listed = next(document for document in idea_documents(reader) if document["id"] == idea.id)
    implementations = [call.id for call in reader.every(Call, idea=idea.id)]
    return listed | {
        "edits": [_edit(reader, edit.id) for edit in reader.every(Edit, idea=idea.id)],
        "calls": [_call(reader, call) for call in [idea.call, *implementations] if call],
    }


def _edit(reader: RunReader, identity: str) -> Document:
    edit = reader.one(Edit, identity)
    diff = diff_text(reader.snapshot(edit.before), reader.snapshot(edit.after))
    return asdict(edit) | {"audit": audit_fields(reader.find(Audit, edit.id)), "diff": diff}


def _candidate(reader: RunReader, identity: str) -> Document:
    candidate = reader.one(Candidate, identity)
    baseline = reader.snapshot(reader.one(Candidate, BASELINE).snapshot)
    return candidate_nodes(reader, [candidate.id])[0] | {
        "executions": execution_documents(reader, reader.every(Execution, candidate=candidate.id)),
        "audit": audit_fields(reader.find(Audit, candidate.id)),
        "diff": diff_text(baseline, reader.snapshot(candidate.snapshot)),
    }


def _execution(reader: RunReader, identity: str) -> Document:
    execution = reader.one(Execution, identity)
    log = reader.find(Log, execution.id) or Log(execution.id)
    texts = {"output": log.output, "feedback": log.feedback, "lines": log.lines, "curve": list(log.curve)}
    examples = [
        {"id": name, "score": score, "feedback": log.example_feedback.get(name, "")}
        for name, score in log.examples.items()
    ]
    return execution_documents(reader, [execution])[0] | texts | {"examples": examples}


def _call(reader: RunReader, identity: str) -> Document:
    fields = asdict(reader.one(Call, identity))
    text = reader.find(Transcript, identity) or Transcript(identity, ())
    return {"purpose": fields.pop("kind"), **fields, "messages": list(text.messages), "reply": text.reply}


_KINDS: dict[str, tuple[str, Callable[[RunReader, str], Document]]] = {
    "i": ("idea", _idea),
    "d": ("edit", _edit),
    "c": ("candidate", _candidate),
    "e": ("execution", _execution),
    "m": ("call", _call),
    "r": ("call", _call),  # a model's review
}
