"""What a run takes over from an earlier one, whose files may have changed since."""

import re
from dataclasses import replace
from functools import partial

from evolve.core import merge
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, BASELINE, Candidate, Edit, Idea, IdeaStatus
from evolve.core.snapshot import Snapshot
from evolve.errors import EditError
from evolve.ideation import lessons
from evolve.task.task import Task

_DEFINITION = re.compile(
    rb"\b(?:def|class|function|fn|func|import|as|define) +([A-Za-z_]\w*)|^[ \t]*([A-Za-z_][\w, ]*)=(?!=)", re.MULTILINE
)
_WORD = re.compile(rb"\w+")
HELD = "The task's files already hold it."


class Inheritance:
    """Copies ideas from the `earlier` ledger into the new one. No score carries over.

    An idea that no longer fits waits for a model, unless its title is among `starters`, whose diffs do fit.
    """

    def __init__(self, ledger: Ledger, task: Task, earlier: Ledger, run: str, starters: set[str]) -> None:
        self._ledger = ledger
        self._task = task
        self._earlier = earlier
        self._run = run
        self._starters = starters

    def take(self, winner: str) -> Candidate | None:
        """Take the lessons, the winner's ideas, and those that waited or were barred. Returns what is left of it."""
        earlier, baseline = self._earlier, self._task.baseline
        lessons.inherit(self._ledger, earlier, self._run)
        held = [earlier.edits[edit] for edit in earlier.candidates[winner].edits]
        edits = [edit for edit in held if earlier.ideas[edit.idea].status not in BARRED and not self._is_flagged(edit)]
        taken = {edit.idea for edit in edits}
        others = [
            idea
            for idea in earlier.ideas.values()
            if idea.status in ("proposed", "ready", "banned") and idea.id not in taken
        ]
        if self._task.spec.fitness.manual:  # its edits are only notes, which the new run writes anew
            for idea in [*(earlier.ideas[edit.idea] for edit in edits), *others]:
                self._copy(idea, "banned" if idea.status == "banned" else "proposed")
            return None
        candidate = self._take_winner(edits, self._whole(winner) if edits == held else None)
        bases = [baseline, *([self._ledger.snapshot(candidate.snapshot)] if candidate else [])]
        for idea in others:
            if idea.status != "banned" and (latest := earlier.edits_of(idea.id)[-1:]):
                self._take_waiting(latest[0], bases)
            else:
                self._copy(idea, "banned" if idea.status == "banned" else "proposed", idea.reason)
        for idea in earlier.queue("flagged"):
            self._take_flagged(idea)
        return candidate

    def _is_flagged(self, edit: Edit) -> bool:
        return edit.id in self._earlier.audits and self._earlier.audits[edit.id].outcome == "flagged"

    def _take_flagged(self, idea: Idea) -> None:
        """It stays set aside until a person clears it, even in a run with no model to audit it again."""
        edit = next(filter(self._is_flagged, self._earlier.edits_of(idea.id)), None)
        if edit and (sides := self._alone(edit)):
            copy = self._copy_edit(edit, "flagged", *sides)
            self._ledger.mark(copy.idea, "flagged", idea.reason)
            self._ledger.put(replace(self._earlier.audits[edit.id], id=copy.id, call=None))

    def _whole(self, winner: str) -> Snapshot | None:
        """The winner's change made in one piece, if that fits."""
        old, new = (self._earlier.snapshot(self._earlier.candidates[each].snapshot) for each in (BASELINE, winner))
        try:
            return self._moved(old, new, self._task.baseline)
        except EditError:
            return None

    def _take_winner(self, edits: list[Edit], whole: Snapshot | None) -> Candidate | None:
        baseline = program = self._task.baseline
        steps: dict[str, tuple[Snapshot, Snapshot]] = {}
        misfits: dict[str, str] = {}
        for edit in edits if whole != baseline else ():
            try:
                after = self._moved(*self._sides(edit), program)
            except EditError as error:
                misfits[edit.id] = str(error)
                continue
            if after != program:
                steps[edit.id] = self._alone(edit) or (program, after)
                program = after
        if whole is not None:
            if whole != program:  # its edits were rewritten on top of each other, and fit only together
                steps |= {edit.id: self._sides(edit) for edit in edits if edit.id in misfits}
            program, misfits = whole, {}
        carried = []
        for edit in edits:
            if edit.id in steps:
                carried.append(self._copy_edit(edit, "tried", *steps[edit.id]).id)
            elif edit.id in misfits:
                self._hand_to_model(edit, misfits[edit.id])
            else:
                self._copy(self._earlier.ideas[edit.idea], "repeat", HELD)
        return self._ledger.add_candidate(program, carried, [BASELINE], "inherited") if program != baseline else None

    def _take_waiting(self, edit: Edit, bases: list[Snapshot]) -> None:
        problem = ""
        for base in bases:
            try:
                after = self._moved(*self._sides(edit), base)
            except EditError as error:
                problem = str(error)
                continue
            if after == base:
                self._copy(self._earlier.ideas[edit.idea], "repeat", HELD)
            else:
                self._copy_edit(edit, "ready", base, after)
            return
        self._hand_to_model(edit, problem)

    def _hand_to_model(self, edit: Edit, problem: str) -> None:
        """Its earlier edit comes along for the model to read, as far as the files are still editable."""
        idea = self._earlier.ideas[edit.idea]
        if idea.title in self._starters:
            return
        reason = f"Its edit from run {self._run!r} no longer fits. {problem} A model can implement it again."
        copy = self._copy(idea, "proposed", reason)
        before, after = (
            Snapshot({path: content for path, content in side.files.items() if not self._task.refusal(path)})
            for side in self._sides(edit)
        )
        if before != after:
            self._ledger.add_edit(copy.id, before, after)

    def _alone(self, edit: Edit) -> tuple[Snapshot, Snapshot] | None:
        """The edit as if written on the new baseline, so that the search can try it without the others."""
        baseline = self._task.baseline
        try:
            after = self._moved(*self._sides(edit), baseline)
        except EditError:
            return None
        return (baseline, after) if after != baseline else None

    def _moved(self, before: Snapshot, after: Snapshot, onto: Snapshot) -> Snapshot:
        """The change made in `onto`, or `EditError` with the reason why it does not fit there."""
        for path in before.differences(after):
            if path in before.files and path not in onto.files and path not in self._task.members:
                if path in after.files:
                    raise EditError(f"It changes {path!r}, which is gone.")
            elif refusal := self._task.refusal(path):
                raise EditError(f"{path!r} cannot be changed: {refusal}.")
        try:
            moved = merge.apply(before, after, onto)
        except merge.Conflict as error:
            raise EditError(f"The lines that it changes in {str(error)!r} are different now.") from error
        if moved != onto:
            self._task.check_edit(onto, moved)
            if name := _missing_name(before, onto, moved):
                raise EditError(f"It uses {name!r}, which the code no longer has.")
        return moved

    def _sides(self, edit: Edit) -> tuple[Snapshot, Snapshot]:
        return self._earlier.snapshot(edit.before), self._earlier.snapshot(edit.after)

    def _copy(self, idea: Idea, status: IdeaStatus, reason: str | None = None) -> Idea:
        fresh = replace(idea, id=self._ledger.next_id(Idea), origin="inherited", status=status, reason=reason)
        return self._ledger.put(replace(fresh, parents=(), priority=0.0, random_share=False, call=None))

    def _copy_edit(self, edit: Edit, status: IdeaStatus, before: Snapshot, after: Snapshot) -> Edit:
        """A tuned edit comes with the one that its author wrote, so that its values are still known to be tuned."""
        idea, written = self._copy(self._earlier.ideas[edit.idea], status), edit
        while written.knobs and written.revises:
            written = self._earlier.edits[written.revises]
        add = partial(self._ledger.add_edit, idea.id, before, departure=written.departure, ranges=written.ranges)
        if written is edit:
            return add(after)
        try:
            untuned = merge.apply(self._sides(edit)[1], self._sides(written)[1], after)
        except merge.Conflict:
            untuned = after
        return add(after, revises=add(untuned).id, knobs=edit.knobs)


def _missing_name(written_on: Snapshot, onto: Snapshot, moved: Snapshot) -> str | None:
    """A name that the new lines use, and that only the code which they were written on defined.

    Such an edit merges cleanly and then crashes: it needs an idea that did not fit, or something that was renamed.
    """
    added = b"\n".join(
        line
        for path in onto.differences(moved)
        for line in set(moved.files.get(path, b"").splitlines()) - set(onto.files.get(path, b"").splitlines())
    )
    old, new = (b"\n".join(side.files.values()) for side in (written_on, onto))
    used = (set(_WORD.findall(added)) - _defined(added)) & _defined(old)
    return next((name.decode() for name in sorted(used) if not re.search(rb"\b%b\b" % name, new)), None)


def _defined(text: bytes) -> set[bytes]:
    return {name for groups in _DEFINITION.findall(text) for name in _WORD.findall(b" ".join(groups))}
