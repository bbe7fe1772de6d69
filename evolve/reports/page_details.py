"""What a click opens: an idea, or a candidate with its diff and log."""

from collections.abc import Iterable

from evolve.core.patch import diff_text
from evolve.core.records import BASELINE, TRY
from evolve.core.text import one_line, printable
from evolve.reports import wording
from evolve.reports.documents import Document
from evolve.reports.page_view import View

LONGEST_TEXT = 200_000  # a diff, log or rationale is cut to this many characters

# The texts of a saved page share this many characters equally. The best candidate's ancestors share a second allowance.
_ALLOWANCE = 8_000_000
_ANCESTORS_ALLOWANCE = 2_000_000


def every_detail(view: View) -> Document:
    """The details of every idea and candidate, for a saved page. Texts are cut so that the page's size is bounded."""
    share = min(LONGEST_TEXT, _ALLOWANCE // (2 * len(view.ledger.candidates) + len(view.ideas)))
    ancestors_share = min(LONGEST_TEXT, max(share, _ANCESTORS_ALLOWANCE // (2 * len(view.ancestry))))
    candidates = {}
    for candidate in view.ledger.candidates:
        candidates[candidate] = _candidate(view, candidate, ancestors_share if candidate in view.ancestry else share)
        view.ledger.drain()  # frees the snapshots and logs that the ledger has cached
    return {"candidates": candidates, "ideas": _ideas(view, view.ideas, share)}


def one_detail(view: View, record: str) -> Document:
    """The part of `every_detail` that shows one idea or candidate, with longer texts. Empty for an unknown id."""
    ideas = [record] if record in view.ideas else []
    candidate = record if record in view.ledger.candidates else _tried_in(view, record)
    candidates = {candidate: _candidate(view, candidate, LONGEST_TEXT)} if candidate else {}
    for found in candidates.values():
        ideas += found["added"] + found["dropped"]
    return {"candidates": candidates, "ideas": _ideas(view, ideas, LONGEST_TEXT)}


def diff(view: View, before: str, after: str, limit: int = LONGEST_TEXT) -> str:
    """The diff between two candidates, cut to `limit` characters."""
    snapshots = (view.ledger.snapshot(view.ledger.candidates[candidate].snapshot) for candidate in (before, after))
    return _head(diff_text(*snapshots), limit)


def _candidate(view: View, candidate: str, limit: int) -> Document:
    own = view.ledger.candidates[candidate]
    added, dropped = view.changes(candidate)
    executions = [execution for execution in view.ledger.executions_of(candidate) if execution.status != "queued"]
    how = "a first try of an idea" if own.operator == TRY else f"made by {printable(own.operator)}"
    detail: Document = {
        "result": " ".join([_result(view, candidate, limit), *_qualifications(view, candidate)]),
        "origin": "The baseline" if candidate == BASELINE else f"{wording.count(len(own.edits), 'idea')}; {how},",
        "parents": own.parents,
        "added": added,
        "dropped": dropped,
    }
    if own.parents:
        detail["diff"] = diff(view, own.parents[0], candidate, limit)
    if executions:
        last = executions[-1]
        detail["execution"] = f"{last.id} ({last.purpose}, seed {last.seed}, {last.status})"
        log = view.ledger.log(last.id)
        detail["log"] = _tail("\n".join(filter(None, [log.output, log.feedback])), limit)
    return detail


def _result(view: View, candidate: str, limit: int) -> str:
    if candidate in view.scores:
        return f"Mean {wording.values(view.scores[candidate])}."
    failure = view.failure(candidate)
    if not failure and any(execution.status == "stopped" for execution in view.ledger.executions_of(candidate)):
        return "It was stopped early, since its curve was hopeless, and has no score."
    return f"Failed: {_head(failure, limit)}" if failure else "It has no score from a full execution."


def _qualifications(view: View, candidate: str) -> Iterable[str]:
    if view.ledger.is_barred(candidate):
        yield "It cannot win, because of a ban or an audit's flag."
    edits = (view.ledger.edits[edit] for edit in view.ledger.candidates[candidate].edits)
    if tuned := "; ".join(wording.tuned(edit.knobs) for edit in edits if edit.knobs):
        yield f"It ran with {one_line(tuned, 300)}."


def _ideas(view: View, ideas: Iterable[str], limit: int) -> Document:
    return {
        idea: {
            "title": printable(view.ideas[idea]["title"]),
            "facts": _head(" ".join(_facts(view.ideas[idea])), max(limit, 400)),
            "rationale": _head(view.ideas[idea]["rationale"], limit),
            "candidate": _tried_in(view, idea),
        }
        for idea in ideas
    }


def _facts(idea: Document) -> Iterable[str]:
    gain, chance = idea["forecast"]["gain"], idea["forecast"]["chance"]
    yield f"Idea {idea['id']}, source {idea['source']}, {idea['status']}."
    if idea["knobs"]:
        yield f"In the best candidate it is tuned to {wording.tuned(idea['knobs'])}."
    if idea["parents"]:
        yield f"Derived from {', '.join(idea['parents'])}."
    yield f"Effect: {wording.effect(idea)}."
    if gain is not None:
        yield f"Forecast: {wording.signed(gain)}{'' if chance is None else f', with a chance of {chance:.0%}'}."
    if idea["reason"]:
        yield idea["reason"]
    for departure in idea["departures"]:
        yield f"The implementation departs from the idea: {departure}"


def _tried_in(view: View, idea: str) -> str | None:
    """The candidate that was made to try the idea's latest edit, leaving out edits that only tune values."""
    edits = [edit for edit in view.ledger.edits_of(idea) if not edit.knobs]
    return next((found.id for edit in reversed(edits) for found in view.ledger.carriers_introducing(edit.id)), None)


def _head(text: str, limit: int) -> str:
    return printable(text[:limit]) + (f"\n… {len(text) - limit:,} more characters" if len(text) > limit else "")


def _tail(text: str, limit: int) -> str:
    cut = max(0, len(text) - limit)
    return (f"… {cut:,} earlier characters\n" if cut else "") + printable(text[cut:])
