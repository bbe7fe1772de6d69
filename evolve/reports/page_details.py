"""What a click opens: an idea, a candidate with its diff, or an execution with its curve and log."""

from collections.abc import Iterable, Mapping

from evolve.core.attempts import FULL_PURPOSES
from evolve.core.patch import diff_text
from evolve.core.records import BASELINE, CRASHED, JOINT, TRY, Execution
from evolve.core.text import one_line, printable
from evolve.evaluators.scores.series import CURVE_POINTS
from evolve.reports import wording
from evolve.reports.documents import Document
from evolve.reports.fates import TONES
from evolve.reports.page_view import View

LONGEST_TEXT = 200_000  # a diff, log or rationale is cut to this many characters

# The texts of a saved page share this many characters equally. The best candidate's ancestors share a second allowance.
_ALLOWANCE = 8_000_000
_ANCESTORS_ALLOWANCE = 2_000_000

_HOW = {
    TRY: "a first try of an idea",
    JOINT: "a first try of two ideas",
    "prune": "the best candidate without its idle ideas",
}


def every_detail(view: View) -> Document:
    """The details of every record, for a saved page. Texts are cut so that the page's size is bounded."""
    ledger = view.ledger
    share = min(LONGEST_TEXT, _ALLOWANCE // (len(ledger.candidates) + len(ledger.executions) + len(view.ideas)))
    ancestors_texts = sum(1 + len(ledger.executions_of(candidate)) for candidate in view.ancestry)
    ancestors_share = min(LONGEST_TEXT, max(share, _ANCESTORS_ALLOWANCE // ancestors_texts))
    candidates: Document = {}
    executions: Document = {}
    for candidate in ledger.candidates:
        limit = ancestors_share if candidate in view.ancestry else share
        candidates[candidate] = _candidate(view, candidate, limit)
        executions |= {each.id: _execution(view, each, limit) for each in ledger.executions_of(candidate)}
        ledger.drain()  # frees the snapshots and logs that the ledger has cached
    return {"candidates": candidates, "ideas": _ideas(view, view.ideas, share), "executions": executions}


def one_detail(view: View, record: str) -> Document:
    """The part of `every_detail` that shows one record, with longer texts. Empty for an unknown id."""
    ledger, ideas = view.ledger, [record] if record in view.ideas else []
    if execution := ledger.executions.get(record):
        return {"candidates": {}, "ideas": {}, "executions": {record: _execution(view, execution, LONGEST_TEXT)}}
    candidate = record if record in ledger.candidates else _tried_in(view, record)
    if candidate is None:
        return {"candidates": {}, "ideas": _ideas(view, ideas, LONGEST_TEXT)}
    found = _candidate(view, candidate, LONGEST_TEXT)
    return {
        "candidates": {candidate: found},
        "ideas": _ideas(view, [*ideas, *found["added"], *found["dropped"], *found["inherited"]], LONGEST_TEXT),
        "executions": {
            each.id: _execution(view, each, LONGEST_TEXT) if each.id == found["execution"] else _outcome(view, each)
            for each in ledger.executions_of(candidate)
        },
    }


def diff(view: View, before: str, after: str, limit: int = LONGEST_TEXT) -> str:
    """The diff between two candidates, cut to `limit` characters."""
    snapshots = (view.ledger.snapshot(view.ledger.candidates[candidate].snapshot) for candidate in (before, after))
    return _head(diff_text(*snapshots), limit)


def _candidate(view: View, candidate: str, limit: int) -> Document:
    own = view.ledger.candidates[candidate]
    added, dropped = view.changes(candidate)
    executions = view.ledger.executions_of(candidate)
    begun = [execution for execution in executions if execution.status != "queued"]
    telling = [execution for execution in begun if execution.status in CRASHED] or begun
    inherited = (
        [idea for idea, _ in view.carried(candidate) if idea not in added] if len(own.edits) < limit / 20 else []
    )
    how = _HOW.get(own.operator, f"made by {printable(own.operator)}")
    detail: Document = {
        "result": " ".join([_result(view, candidate, limit), *_qualifications(view, candidate)]),
        "origin": "The baseline" if candidate == BASELINE else f"{wording.count(len(own.edits), 'idea')}; {how},",
        "parents": own.parents,
        "added": added,
        "dropped": dropped,
        "inherited": inherited,
        "executions": [execution.id for execution in executions],
        "execution": telling[-1].id if telling else None,  # the one whose log is shown
    }
    if own.parents:
        detail["diff"] = diff(view, own.parents[0], candidate, limit)
    return detail


def _execution(view: View, execution: Execution, limit: int) -> Document:
    log, curve = view.ledger.log(execution.id), view.curve(execution.id, min(CURVE_POINTS, 2 + limit // 40))
    facts = f"Of {view.label(execution.candidate)}. Seed {execution.seed}"
    facts += f", {wording.duration(execution.seconds)}" * execution.finished + f", on {execution.node}" * bool(
        execution.node
    )
    others = {name: value for name, value in execution.metrics.items() if name not in view.noises}
    return _outcome(view, execution, limit) | {
        "facts": _head(f"{facts}." + f" Also {wording.values(others)}." * bool(others), max(limit, 400)),
        "log": _tail("\n".join(filter(None, [log.output, log.feedback])), limit),
        "curve": curve if curve and (len(curve["values"]) > 1 or not execution.finished) else None,
    }


def _outcome(view: View, execution: Execution, limit: int = LONGEST_TEXT) -> Document:
    if execution.status == "ok":
        broken = view.run.spec.fitness.broken(execution.metrics) if execution.purpose in FULL_PURPOSES else ()
        result = _scores(view, execution.metrics) + "".join(f"; breaks {limit}" for limit in broken)
    elif execution.status == "running":
        result = "running" if any(each["id"] == execution.id for each in view.summary["running"]) else "cut off"
    else:
        result = f"{execution.status}. {execution.reason or ''}".removeprefix("stopped. ")
    return {"result": _head(f"{execution.stage or execution.purpose}: {result}", max(limit, 400))}


def _scores(view: View, metrics: Mapping[str, float]) -> str:
    objectives = ((name, noise) for name, noise in view.noises.items() if name in metrics)
    return ", ".join(f"{one_line(name)} = {wording.figure(metrics[name], noise)}" for name, noise in objectives)


def _result(view: View, candidate: str, limit: int) -> str:
    if candidate in view.scores:
        return f"Mean {_scores(view, view.scores[candidate])}."
    failure = view.failure(candidate)
    if not failure and any(execution.status == "stopped" for execution in view.ledger.executions_of(candidate)):
        return "It was stopped early, since its curve was hopeless, and has no score."
    return f"Failed: {_head(failure, limit)}" if failure else "It has no score from a full execution."


def _qualifications(view: View, candidate: str) -> Iterable[str]:
    if view.ledger.is_barred(candidate):
        yield "It cannot win, because of a ban or an audit's flag."
    if view.breaks_a_constraint(candidate):
        yield "It breaks a constraint."
    edits = (view.ledger.edits[edit] for edit in view.ledger.candidates[candidate].edits)
    if tuned := "; ".join(wording.tuned(edit.knobs) for edit in edits if edit.knobs):
        yield f"It ran with {one_line(tuned, 300)}."


def _ideas(view: View, ideas: Iterable[str], limit: int) -> Document:
    return {idea: _idea(view, view.ideas[idea], limit) for idea in ideas}


def _idea(view: View, idea: Document, limit: int) -> Document:
    candidate, edits = _tried_in(view, idea["id"]), view.ledger.edits_of(idea["id"])
    detail = {
        "title": printable(idea["title"]),
        "fate": idea["fate"],
        "tone": TONES[idea["fate"]],
        "cause": _head(idea["cause"], max(limit, 400)),
        "audits": view.audits(idea["id"]),
        "facts": _head(" ".join(_facts(idea)), max(limit, 400)),
        "rationale": _head(idea["rationale"], limit),
        "candidate": candidate,
    }
    if edits and not candidate:
        detail["diff"] = _head(diff_text(*map(view.ledger.snapshot, (edits[-1].before, edits[-1].after))), limit)
    return detail


def _facts(idea: Document) -> Iterable[str]:
    gain, chance = idea["forecast"]["gain"], idea["forecast"]["chance"]
    yield f"Idea {idea['id']}, source: {idea['source']}."
    if idea["knobs"]:
        yield f"In the best candidate it is tuned to {wording.tuned(idea['knobs'])}."
    if idea["parents"]:
        yield f"Derived from {', '.join(idea['parents'])}."
    yield f"Effect: {wording.effect(idea)}."
    if gain is not None:
        yield f"Forecast: {wording.signed(gain)}{'' if chance is None else f', with a chance of {chance:.0%}'}."
    for departure in idea["departures"]:
        yield f"The implementation departs from the idea: {departure}"


def _tried_in(view: View, idea: str) -> str | None:
    """The candidate that was made to try the idea's latest edit, leaving out edits that only tune values."""
    edits = [edit for edit in view.ledger.edits_of(idea) if not edit.knobs]
    alone = (found for edit in reversed(edits) for found in view.ledger.carriers_introducing(edit.id))
    found = next(alone, view.ledger.joint_try(idea))
    return found.id if found else None


def _head(text: str, limit: int) -> str:
    return printable(text[:limit]) + (f"\n… {len(text) - limit:,} more characters" if len(text) > limit else "")


def _tail(text: str, limit: int) -> str:
    cut = max(0, len(text) - limit)
    return (f"… {cut:,} earlier characters\n" if cut else "") + printable(text[cut:])
