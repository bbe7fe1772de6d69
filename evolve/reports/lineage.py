"""The ancestors or descendants of an idea or a candidate."""

from collections import defaultdict
from statistics import fmean

from evolve.core.records import Candidate, Credit, Edit, Idea, number
from evolve.errors import InputError
from evolve.reports.documents import Document, added_and_dropped, credit_fields, title_fields
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun
from evolve.store.store import Store


def lineage(store: Store, run: StoredRun, record: str | None = None, *, descendants: bool = False) -> Document:
    """The lineage of a record, by default the winner.

    `nodes` holds the record and each relative once: ancestors newest first, and descendants oldest first.
    """
    root = run.verdict.candidate if record is None else record
    if root[:1] not in ("i", "c"):
        raise InputError(f"{root!r} has no lineage. Name an idea, such as i3, or a candidate, such as c7.")
    with store.read(run) as reader:
        if root.startswith("i"):
            nodes = _idea_nodes(reader, reader.relatives(reader.one(Idea, root).id, descendants=descendants))
        else:
            nodes = candidate_nodes(reader, reader.relatives(reader.one(Candidate, root).id, descendants=descendants))
    return {
        "run": run.name,
        "id": root,
        "kind": "idea" if root.startswith("i") else "candidate",
        "direction": "descendants" if descendants else "ancestors",
        "metric": run.spec.fitness.objectives[0].name,
        "nodes": sorted(nodes, key=lambda node: number(node["id"]), reverse=not descendants),
    }


def candidate_nodes(reader: RunReader, ids: list[str]) -> list[Document]:
    """A document for each candidate, with its mean score and the edits in which it differs from its first parent."""
    found = reader.some(Candidate, ids)
    first_parents = {parent for candidate in found.values() for parent in candidate.parents[:1]}
    known = found | reader.some(Candidate, first_parents - found.keys())
    carried: dict[str, Document] = {
        identity: {"idea": idea.id, "title": idea.title, "status": idea.status, **_edit_fields(edit)}
        for identity, (edit, idea) in reader.carried(known.values()).items()
    }
    scores, stopped = reader.scores(ids), reader.stopped_candidates()
    nodes = []
    for candidate in found.values():
        inherited = known[candidate.parents[0]].edits if candidate.parents else ()
        added, dropped = added_and_dropped(candidate.edits, inherited, lambda edit: carried[edit]["idea"])
        own = scores.get(candidate.id, [])
        valid = [score for score in own if score is not None]
        nodes.append(
            {
                "id": candidate.id,
                "parents": list(candidate.parents),
                "operator": candidate.operator,
                "generation": candidate.generation,
                **title_fields([(carried[edit]["title"], carried[edit]["knobs"]) for edit in candidate.edits]),
                "added": [carried[edit] for edit in added],
                "dropped": [carried[edit] for edit in dropped],
                "executions": len(own),
                "stopped": candidate.id in stopped,
                "mean_score": fmean(valid) if valid else None,
            }
        )
    return nodes


def _edit_fields(edit: Edit) -> Document:
    return {"edit": edit.id, "revises": edit.revises, "knobs": edit.knobs}


def _idea_nodes(reader: RunReader, ids: list[str]) -> list[Document]:
    credits = reader.some(Credit, ids)
    winner = reader.one(Candidate, reader.run.verdict.candidate)
    winning = {edit.idea for edit in reader.some(Edit, winner.edits).values()}
    edits = defaultdict(list)
    for edit in reader.some(Edit, ids, field="idea").values():
        edits[edit.idea].append(_edit_fields(edit))
    return [
        {
            "id": idea.id,
            "parents": list(idea.parents),
            "title": idea.title,
            "source": idea.source,
            "origin": idea.origin,
            "status": idea.status,
            "in_winner": idea.id in winning,
            "proxy_scored": idea.status == "filtered",
            **credit_fields(credits.get(idea.id)),
            "edits": edits[idea.id],
        }
        for idea in reader.some(Idea, ids).values()
    ]
