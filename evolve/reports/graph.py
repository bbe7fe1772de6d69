"""Draws a lineage: as a tree for the terminal, or as DOT."""

from collections.abc import Iterator

from evolve.core.records import BARRED, number
from evolve.core.text import one_line
from evolve.reports import wording
from evolve.reports.documents import Document


def tree(lineage: Document) -> Iterator[str]:
    """Lines that show each relative once, and name all its parents.

    A node's largest branch continues straight down and only the others are indented. A chain of any length thus
    stays at one depth, and n nodes are never nested deeper than log2(n).
    """
    nodes = {node["id"]: node for node in lineage["nodes"]}
    branches = _branches(lineage)
    pending = [(lineage["id"], "", "")]
    while pending:
        identity, lead, margin = pending.pop()
        heading, *details = _describe(nodes[identity], lineage)
        yield f"{lead}● {heading}"
        own = branches[identity]
        yield from (f"{margin}{'│' if own else ' '}   {detail}" for detail in details)
        pending += [(trunk, margin, margin) for trunk in own[:1]]
        pending += [(side, f"{margin}├─", f"{margin}│ ") for side in own[1:]]


def dot(lineage: Document) -> str:
    """The lineage in Graphviz's DOT language. Arrows lead from parent to child."""
    ids = {node["id"] for node in lineage["nodes"]}
    lines = ["digraph lineage {", "  node [shape=box];"]
    for node in lineage["nodes"]:
        label = "".join(_escaped(line) + "\\l" for line in _describe(node, lineage))
        lines.append(f'  {node["id"]} [label="{label}"{", penwidth=2" * (node["id"] == lineage["id"])}];')
        lines += [f"  {parent} -> {node['id']};" for parent in node["parents"] if parent in ids]
    return "\n".join([*lines, "}", ""])


def _escaped(text: str) -> str:
    """Graphviz reads backslash codes and HTML entities even within a quoted label."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _branches(lineage: Document) -> dict[str, list[str]]:
    """The nodes to draw directly under each node, largest branch first. Every node is placed under just one other."""
    links: dict[str, list[str]] = {node["id"]: [] for node in lineage["nodes"]}
    for node in sorted(lineage["nodes"], key=lambda node: number(node["id"])):
        for parent in filter(links.__contains__, node["parents"]):
            if lineage["direction"] == "ancestors":
                links[node["id"]].append(parent)
            else:
                links[parent].append(node["id"])
    above: dict[str, str] = {}
    pending = [(lineage["id"], "")]
    while pending:
        identity, holder = pending.pop()
        if identity not in above:
            above[identity] = holder
            pending += [(link, identity) for link in reversed(links[identity])]
    sizes = dict.fromkeys(above, 1)
    for identity in reversed(above):
        if above[identity]:
            sizes[above[identity]] += sizes[identity]
    return {
        identity: sorted((link for link in own if above[link] == identity), key=lambda link: -sizes[link])
        for identity, own in links.items()
    }


def _describe(node: Document, lineage: Document) -> list[str]:
    """A heading, then a line for each change."""
    origin = one_line(node["origin" if lineage["kind"] == "idea" else "operator"])
    if node["parents"]:
        origin += f" from {' and '.join(node['parents'])}"
    if lineage["kind"] == "idea":
        fate = "proxy-scored, never executed" if node["proxy_scored"] else f"effect {wording.effect(node)}"
        revisions = [f"{edit['edit']} {_revision(edit)}" for edit in node["edits"] if edit["revises"]]
        about = f"{one_line(node['source'])}, {origin}, {node['status']}; {fate}"
        return [f"{node['id']}  {one_line(node['title'])}", about, *revisions]
    return [f"{node['id']}  {origin}, {_result(node, lineage['metric'])}", *_change_lines(node)]


def _change_lines(node: Document) -> list[str]:
    """How a candidate differs from its first parent."""
    lines = []
    for sign, key in (("+", "added"), ("-", "dropped")):
        for change in node[key]:
            revision = f" ({change['edit']} {_revision(change)})" if change["revises"] and sign == "+" else ""
            barred = f" [{change['status']}]" * (change["status"] in BARRED)
            lines.append(f"{sign} {change['idea']} {one_line(change['title'])}{revision}{barred}")
    return lines


def _revision(edit: Document) -> str:
    return f"revises {edit['revises']}: " + (
        f"tuned to {wording.tuned(edit['knobs'])}" if edit["knobs"] else "rewritten"
    )


def _result(node: Document, metric: str) -> str:
    if node["mean_score"] is None:
        return "failed" if node["executions"] else "stopped early" if node.get("stopped") else "not executed"
    repeats = f" over {node['executions']:,} executions" if node["executions"] > 1 else ""
    return f"{one_line(metric)} {wording.figure(node['mean_score'])}{repeats}"
