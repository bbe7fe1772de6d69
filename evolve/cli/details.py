"""One record in full, for a person."""

from typing import Any

from evolve.cli.common import cell, say
from evolve.cli.screens import fate, show_executions
from evolve.core.text import one_line
from evolve.reports import wording

Document = dict[str, Any]


def show_details(record: Document) -> None:
    screens = {"idea": _idea, "edit": _edit, "candidate": _candidate, "execution": _execution, "call": _call}
    screens[record["kind"]](record)


def _idea(idea: Document) -> None:
    forecast = idea["forecast"]
    _fields(
        f"Idea {idea['id']}: {wording.titled(idea['title'], idea['knobs'])}",
        source=idea["source"],
        origin=idea["origin"],
        parents=", ".join(idea["parents"]),
        status=idea["status"],
        fate=fate(idea),
        cause=idea["cause"],
        effect=wording.effect(idea),
        forecast_gain=forecast["gain"],
        forecast_chance=forecast["chance"],
        proxy_prediction=idea["predicted_effect"],
    )
    _block("Rationale", idea["rationale"])
    for key, show in (("edits", _edit), ("calls", _call)):
        for record in idea[key]:
            say()
            show(record)


def _edit(edit: Document) -> None:
    heading = f"Edit {edit['id']} of idea {edit['idea']}"
    ranges = ", ".join(f"{name} {least:g} to {most:g}" for name, (least, most) in (edit["ranges"] or {}).items())
    _fields(
        heading,
        revises=edit["revises"],
        declared_knobs=None if edit["ranges"] is None else ranges or "none",
        tuned_to=wording.tuned(edit["knobs"]),
        departure=edit["departure"],
    )
    _audit(edit["audit"])
    _block("Diff", edit["diff"])


def _audit(audit: Document | None) -> None:
    if audit:
        lines = (f"    {line}" for line in audit["lines"])
        reason = f"  {audit['outcome'].capitalize()}. {one_line(audit['reason'] or '')}".rstrip()
        _block("Audit (model-labelled)", "\n".join([reason, *lines]))


def _candidate(candidate: Document) -> None:
    _fields(
        f"Candidate {candidate['id']}",
        operator=candidate["operator"],
        parents=", ".join(candidate["parents"]),
        generation=candidate["generation"],
        mean_score=candidate["mean_score"],
    )
    _block("Ideas", "\n".join(f"  {one_line(title)}" for title in candidate["as_run"]))
    _audit(candidate["audit"])
    if candidate["executions"]:
        say()
        show_executions(candidate["executions"])
    _block("Diff against the baseline", candidate["diff"])


def _execution(execution: Document) -> None:
    keys = ("purpose", "stage", "seed", "status", "reason", "seconds", "node", "isolation")
    _fields(
        f"Execution {execution['id']} of candidate {execution['candidate']}",
        ideas="; ".join(execution["as_run"]),
        **{key: execution[key] for key in keys},
        likely_at_best=execution["bound"],
        seconds_saved=execution["seconds_saved"] or None,
        metrics=wording.values(execution["metrics"]),
    )
    _block("Read from", "\n".join(f"  {name}: {line}" for name, line in execution["lines"].items()))
    _block("Curve", " ".join(f"{value:.4g}" for value in execution["curve"]) if len(execution["curve"]) > 1 else None)
    _block("Feedback", execution["feedback"])
    examples = (f"{each['id']}: {each['score']:.5g}  {one_line(each['feedback'])}" for each in execution["examples"])
    _block("Examples", "\n".join(f"  {line.rstrip()}" for line in examples))
    _block("The end of its output" + " so far" * (execution["status"] == "running"), execution["output"] or "(none)")


def _call(call: Document) -> None:
    _fields(
        f"Call {call['id']}",
        **{key: call[key] for key in ("purpose", "model", "idea", "status", "reason", "seconds")},
        tokens=f"{call['prompt_tokens']:,} in, {call['completion_tokens']:,} out" + " (estimated)" * call["estimated"],
        dollars=call["dollars"] or None,
    )
    for message in call["messages"]:
        _block(f"Prompt ({one_line(message['role'])})", message["content"])
    _block("Reply", call["reply"])


def _fields(heading: str, **fields: object) -> None:
    """Those with no value are left out."""
    say(heading)
    shown = {name.replace("_", " "): value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        say(f"  {name:{width}}  {cell(value)}")


def _block(heading: str, text: str | None) -> None:
    if text:
        say(f"\n{heading}:")
        say(text.removesuffix("\n"))
