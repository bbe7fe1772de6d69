"""What qualifies a verdict, in sentences. They go wherever the verdict goes: terminal, JSON, page, patch and commit."""

from collections.abc import Iterator

from evolve.core.records import BASELINE, Audit, Candidate, Edit, Idea
from evolve.core.text import one_line
from evolve.reports import wording
from evolve.store.queries import RunReader

UNCHECKED = "The rules were not checked"
# A verdict's notes can say these two things too, with less detail than the caveats that are made here.
_SAID_HERE = ("The gain did not carry over to the held-out check.", "The winner carries ")


def caveats(reader: RunReader, candidate: Candidate) -> list[str]:
    """Those of any candidate, the gravest first. The best candidate also has those of its confirmation."""
    found = [*_barred(reader, candidate)]
    if candidate.id == reader.run.verdict.candidate:
        found += _of_the_confirmation(reader)
    if candidate.id != BASELINE and not reader.run.spec.fitness.manual and (why := _why_unchecked(reader, candidate)):
        found.append(f"{UNCHECKED}: {why}. Read the diff before you merge it.")
    return found


def set_aside(reader: RunReader) -> list[dict[str, object]]:
    """The ideas on which an audit's flag stands. `knobs` is not empty if only those tuned values were flagged."""
    flags = {audit.id: audit for audit in reader.every(Audit, outcome="flagged")}
    edits = reader.some(Edit, flags)
    ideas = reader.some(Idea, (edit.idea for edit in edits.values()))
    return [
        {"idea": edit.idea, "title": ideas[edit.idea].title, "knobs": edit.knobs}
        | {"reason": flags[edit.id].reason, "lines": list(flags[edit.id].lines)}
        for edit in edits.values()
    ]


def _barred(reader: RunReader, candidate: Candidate) -> Iterator[str]:
    """Bans and flags on the candidate or on its ideas, and flags that a person overruled."""
    carried = reader.carried([candidate]).values()
    ideas, tuned = {idea.id: idea for _, idea in carried}, {edit.idea for edit, _ in carried if edit.knobs}
    audits = {a.id: a for outcome in ("cleared", "flagged") for a in reader.every(Audit, outcome=outcome)}
    edits = reader.some(Edit, audits).values()
    # A flag on tuned values does not touch a candidate that carries the idea as it was written.
    flags = {edit.idea: audits[edit.id] for edit in edits if not edit.knobs or edit.idea in tuned}
    advice = " Resume the run to choose another winner." * (candidate.id == reader.run.verdict.candidate)
    for idea in ideas.values():
        carries, flag = f"{candidate.id} carries {idea.id} ({one_line(idea.title)})", flags.get(idea.id)
        if idea.status == "banned":
            yield f"{carries}, which a person banned.{advice}"
        elif flag:
            yield f"{carries}, which {_flag(flag)}{advice * (flag.outcome == 'flagged')}"
        elif idea.status == "flagged":
            yield f"{carries}, which is flagged. {one_line(idea.reason or '')}{advice}"
    own = audits.get(candidate.id)
    if own and not any(flags[idea].reason == own.reason for idea in ideas.keys() & flags.keys()):
        yield f"The whole diff of {candidate.id} is one that {_flag(own)}"


def _flag(audit: Audit) -> str:
    cleared = " and a person cleared" * (audit.outcome == "cleared")
    return f"the audit flagged{cleared}. Its reason (model-labelled): {_clause(audit.reason)}."


def _of_the_confirmation(reader: RunReader) -> Iterator[str]:
    verdict = reader.run.verdict
    if (held := verdict.held_out) and held.interval[0] <= 0:
        figures = {"score": held.score, "gain": held.gain, "interval": held.interval}
        outcome = "It did worse than the baseline on" if held.gain < 0 else "The gain was not shown to carry over to"
        yield f"{outcome} held-out data: {wording.comparison(held.metric, figures, held.baseline)}."
    if verdict.confirmations > 1:
        yield f"Confirmation was tried {verdict.confirmations} times, and each try is another chance for luck."
    yield from (note for note in verdict.notes if not note.startswith(_SAID_HERE))


def _why_unchecked(reader: RunReader, candidate: Candidate) -> str | None:
    audit, settings = reader.find(Audit, candidate.id), reader.run.settings
    if audit:
        return f"the audit gave no usable answer ({_clause(audit.reason)})" if audit.outcome == "unusable" else None
    if not settings.models:
        return "the run has no model to audit the code"
    if not settings.audit:
        return "the audit was turned off"
    return f"the whole diff of {candidate.id} has had no audit{' yet' * (reader.run.status == 'running')}"


def _clause(reason: str | None) -> str:
    return one_line(reason or "none was given", 600).rstrip(".")
