"""The ancestors or descendants of an idea or a candidate."""

from collections import defaultdict
from statistics import fmean

from sqlalchemy import Text, literal, select

from evolve.core.records import Candidate, Credit, Edit, Idea, number
from evolve.errors import InputError
from evolve.reports.lookup import FULL_PURPOSES, Document, Lookup, batches, credit_fields
from evolve.store import rows, schema
from evolve.store.run import StoredRun
from evolve.store.store import Store


def lineage(store: Store, run: StoredRun, record: str | None = None, *, descendants: bool = False) -> Document:
    """`nodes` holds the record, by default the winner, and each relative once, nearest in age first."""
    root = run.verdict.candidate if record is None else record
    if root[:1] not in ("i", "c"):
        raise InputError(f"{root!r} has no lineage. Name an idea, such as i3, or a candidate, such as c7.")
    with store.database.read() as connection:
        lookup = Lookup(connection, run)
        if root.startswith("i"):
            nodes = _idea_nodes(lookup, relatives(lookup, lookup.one(Idea, root).id, descendants=descendants))
        else:
            nodes = candidate_nodes(lookup, relatives(lookup, lookup.one(Candidate, root).id, descendants=descendants))
    return {
        "run": run.name,
        "id": root,
        "kind": "idea" if root.startswith("i") else "candidate",
        "direction": "descendants" if descendants else "ancestors",
        "metric": run.spec.fitness.objectives[0].name,
        "nodes": sorted(nodes, key=lambda node: number(node["id"]), reverse=not descendants),
    }


def relatives(lookup: Lookup, root: str, *, descendants: bool = False) -> list[str]:
    """The ids of a record and of all its ancestors, or descendants, in no order."""
    links = schema.parents.c
    near, far = (links.parent, links.child) if descendants else (links.child, links.parent)
    family = select(literal(root, Text).label("id")).cte("family", recursive=True)
    step = select(far).where(links.run_id == lookup.run.id, near == family.c.id)
    # UNION on the id alone visits each relative once. UNION ALL, or a depth column, would follow every path.
    return list(lookup.connection.scalars(select(family.union(step).c.id)))


def candidate_nodes(lookup: Lookup, ids: list[str]) -> list[Document]:
    """What is `added` and `dropped` is against the first parent. A tuned edit is a revision, and drops nothing."""
    found = lookup.some(Candidate, ids)
    first_parents = {parent for candidate in found.values() for parent in candidate.parents[:1]}
    known = found | lookup.some(Candidate, first_parents - found.keys())
    carried = {
        identity: {"idea": idea.id, "title": idea.title, **edit_fields(edit)}
        for identity, (edit, idea) in lookup.carried(known.values()).items()
    }
    scores = _scores(lookup, ids)
    nodes = []
    for candidate in found.values():
        inherited = known[candidate.parents[0]].edits if candidate.parents else ()
        different = set(inherited).symmetric_difference(candidate.edits)
        added = [carried[edit] for edit in candidate.edits if edit in different]
        revised = {change["idea"] for change in added}
        own = scores.get(candidate.id, [])
        valid = [score for score in own if score is not None]
        nodes.append(
            {
                "id": candidate.id,
                "parents": list(candidate.parents),
                "operator": candidate.operator,
                "generation": candidate.generation,
                "ideas": [carried[edit]["title"] for edit in candidate.edits],
                "added": added,
                "dropped": [carried[e] for e in inherited if e in different and carried[e]["idea"] not in revised],
                "executions": len(own),
                "mean_score": fmean(valid) if valid else None,
            }
        )
    return nodes


def edit_fields(edit: Edit) -> Document:
    return {"edit": edit.id, "revises": edit.revises, "knobs": edit.knobs}


def _scores(lookup: Lookup, ids: list[str]) -> dict[str, list[float | None]]:
    """The first objective of each candidate's full executions; `None` for one that failed."""
    table, metric = schema.executions.c, lookup.run.spec.fitness.objectives[0].name
    query = select(table.candidate, table.status, table.metrics).where(
        table.run_id == lookup.run.id, table.purpose.in_(FULL_PURPOSES), table.status.in_(("ok", "failed", "timeout"))
    )
    scores: dict[str, list[float | None]] = defaultdict(list)
    for batch in batches(ids):
        for candidate, status, metrics in lookup.connection.execute(query.where(table.candidate.in_(batch))):
            scores[candidate].append(metrics[metric] if status == "ok" else None)
    return scores


def _idea_nodes(lookup: Lookup, ids: list[str]) -> list[Document]:
    credits = lookup.some(Credit, ids)
    edits = defaultdict(list)
    for batch in batches(ids):
        for edit in rows.read(lookup.connection, Edit, lookup.run.id, schema.edits.c.idea.in_(batch)):
            edits[edit.idea].append(edit_fields(edit))
    return [
        {
            "id": idea.id,
            "parents": list(idea.parents),
            "title": idea.title,
            "source": idea.source,
            "origin": idea.origin,
            "status": idea.status,
            "proxy_scored": idea.status == "filtered",
            **credit_fields(credits.get(idea.id)),
            "edits": edits[idea.id],
        }
        for idea in lookup.some(Idea, ids).values()
    ]
