"""Splits a candidate into one commit for each idea."""

import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from evolve.core import merge
from evolve.core.records import BARRED
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line
from evolve.export.program import Exported, Step
from evolve.reports import wording
from evolve.task.ranges import is_declaration


class Commit(NamedTuple):
    snapshot: Snapshot
    message: str


def commits(program: Exported) -> Iterator[Commit]:
    """A commit for each idea, in order. The last has exactly the candidate's files, even if a merge failed."""
    if not program.steps and program.snapshot != program.baseline:
        yield Commit(program.snapshot, _joined(f"Apply candidate {program.candidate}", _verdict(program)))
    state = program.baseline
    for place, step in enumerate(program.steps, 1):
        alone = _merged(step.before, step.after, state)
        last = place == len(program.steps)
        if last:
            state = program.snapshot
        else:
            state = alone or _without(program, program.steps[place:]) or _overwritten(step, state)
        yield Commit(state, _message(program, step, separate=state == alone, last=last))


def _merged(before: Snapshot, after: Snapshot, onto: Snapshot) -> Snapshot | None:
    try:
        return merge.apply(before, after, onto)
    except merge.Conflict:
        return None


def _without(program: Exported, later: list[Step]) -> Snapshot | None:
    """The candidate with the `later` edits taken out, or `None` on a conflict.

    This finds the files for an edit that cannot be merged forwards, as when it rewrote the lines of a dropped idea.
    """
    state: Snapshot | None = program.snapshot
    for step in reversed(later):
        state = state and _merged(step.after, step.before, state)
    return state


def _overwritten(step: Step, state: Snapshot) -> Snapshot:
    """`state` with each file that the edit changed replaced whole by the edit's version. This is the last resort."""
    return state.changed({path: step.after.files.get(path) for path in step.before.differences(step.after)})


def _message(program: Exported, step: Step, *, separate: bool, last: bool) -> str:
    idea, edit, metric = step.idea, step.edit, program.task.spec.fitness.objectives[0].name
    paragraphs = [
        *(
            paragraph
            for paragraph in idea.rationale.split("\n\n")
            if "\n" in paragraph or not is_declaration(paragraph)
        ),
        edit.knobs and f"Tuned to {wording.tuned(edit.knobs)}, in place of any value that the idea names.",
        step.share and f"Its share is {step.share}.",
        f"Effect on {metric} (positive when better): {step.effect}.",
        edit.departure and f"Departs from the idea: {edit.departure}",
        idea.status in BARRED and f"This idea is {idea.status}. {idea.reason or ''}",
        not separate and "Its lines overlap those of other ideas, so this commit is not this idea's edit alone.",
        *(_verdict(program) if last else ()),
        f"Idea {idea.id} of run {program.run}. Source: {idea.source}.",
    ]
    return _joined(step.title or idea.id, [paragraph for paragraph in paragraphs if isinstance(paragraph, str)])


def _verdict(program: Exported) -> list[str]:
    caveats = (f"Caveat: {caveat}" for caveat in program.caveats)
    return [f"This completes candidate {program.candidate}. {program.finding}", *caveats]


def _joined(subject: str, paragraphs: list[str]) -> str:
    return "\n\n".join([subject, *map(_wrapped, filter(one_line, paragraphs))]) + "\n"


def _wrapped(text: str) -> str:
    """A line that starts like a patch is indented, since `git am` would end the message there."""
    lines = textwrap.wrap(one_line(text), 72, break_on_hyphens=False, break_long_words=False)
    return "\n".join(" " * line.startswith(("---", "diff -", "Index: ", "From ")) + line for line in lines)
