"""Decides which idea to implement or repair next, and records the edit that comes of it.

Every try is one call, and how often an idea has been tried is read from its calls, so a resumed run carries on
where it stopped. A call that got no answer is not one of them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from evolve.core import merge
from evolve.core.jobs import Reply
from evolve.core.ledger import Ledger
from evolve.core.patch import diff_text
from evolve.core.records import TRY, Call, Edit, Execution, Idea
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line
from evolve.core.view import since
from evolve.errors import EditError, InputError
from evolve.ideation.assignment import Assignment, ReplyResult, SearchView, is_stale
from evolve.ideation.findings import Findings
from evolve.ideation.repeats import Repeats
from evolve.operators import implement
from evolve.operators.implement import EditOrder, Implementation
from evolve.operators.invent import InventedIdea
from evolve.operators.knobs import unusable
from evolve.operators.prompting import Briefing
from evolve.operators.replies import answer
from evolve.task.ranges import Ranges, declared_ranges
from evolve.task.task import Task

KINDS = ("implement", "repair")
TRIES = 3  # replies for one edit
ROUNDS = 3  # edits for one idea: the first, and those after a crash or a collision
_REVISABLE = ("ready", "tried", "screened-out")


@dataclass(frozen=True)
class _Round:
    """The making of one edit."""

    idea: Idea
    shown: str  # the snapshot that the model changes
    revises: Edit | None = None
    crash: Execution | None = None


class Implementer:
    def __init__(self, ledger: Ledger, task: Task, search: SearchView, findings: Findings, repeats: Repeats) -> None:
        self._ledger = ledger
        self._task = task
        self._search = search
        self._findings = findings
        self._repeats = repeats
        self._blind = not search.learns
        self._calls_of: dict[str | None, list[str]] = defaultdict(list)
        self._crashes: dict[str, Execution] = {}  # by edit
        self._given_up: set[str] = set()
        self._stranded: list[str] = []
        self._stranded_at = -1
        self._seen_calls = self._seen_executions = 0

    def assignment(self, busy: Collection[str | None], only_urgent: bool, guidance: Sequence[str]) -> Assignment | None:
        """The most useful call for an idea that is not `busy`. An urgent idea is one from a person."""
        self._follow()
        chosen = next((each for each in self._rounds(only_urgent) if each.idea.id not in busy), None)
        if chosen is None:
            return None
        order = self._order(chosen)
        briefing = Briefing(self._task, self._ledger.snapshot(chosen.shown), guidance)
        write = implement.agent_prompt if self._task.spec.agent else implement.prompt
        base = None if chosen.crash else self._ledger.candidate_with(chosen.shown)
        prompt = partial(write, briefing, order, self._findings.accounts.scores(base) if base else [])
        repairs = order.crash or order.rejection
        settle = partial(self._settle, chosen)
        return Assignment("repair" if repairs else "implement", chosen.idea.id, chosen.shown, prompt, settle)

    def take(self, idea: Idea, proposal: InventedIdea, shown: str) -> None:
        """Record the edit that came with a new idea. If it does not fit, the idea waits for a call like any other."""
        with suppress(EditError):
            made = implement.from_replacements(proposal.edit, proposal.knobs, self._task, self._ledger.snapshot(shown))
            self._record(_Round(idea, shown), made)

    def has_work(self) -> bool:
        self._follow()
        return bool(self._ledger.count("proposed")) or next(self._repairs(), None) is not None

    def give_up(self, idea: str, reason: str) -> None:
        self._given_up.add(idea)
        if self._ledger.ideas[idea].status == "proposed":
            self._ledger.mark(idea, "unimplemented", reason)

    def _follow(self) -> None:
        ledger = self._ledger
        for call in since(ledger.calls, "m", self._seen_calls):
            if call.kind in KINDS:
                self._calls_of[call.idea].append(call.id)
        for execution in ledger.finished[self._seen_executions :]:
            candidate = ledger.candidates[execution.candidate]
            crashed = execution.status == "failed" and execution.purpose in ("search", "screening")
            if crashed and candidate.operator == TRY and not self._blind:
                self._crashes[candidate.edits[-1]] = execution
        self._seen_calls, self._seen_executions = len(ledger.calls), len(ledger.finished)

    def _rounds(self, only_urgent: bool) -> Iterator[_Round]:
        proposed = self._ledger.queue("proposed")
        yield from (self._first(idea) for idea in proposed if idea.is_urgent)
        if not only_urgent:
            yield from self._repairs()
            yield from self._reimplementations()
            yield from (self._first(idea) for idea in proposed if not idea.is_urgent)

    def _first(self, idea: Idea) -> _Round:
        """A rejected reply is corrected on the code that it was written for, even if a better base has come since."""
        rejected = [call.base for call in self._answered(idea.id)[-1:] if call.status == "failed"]
        host = self._ledger.rival_host(idea) or self._search.base()
        return _Round(idea, (rejected and rejected[0]) or host.snapshot)

    def _repairs(self) -> Iterator[_Round]:
        for edit_id, execution in list(self._crashes.items()):
            edit = self._ledger.edits[edit_id]
            idea, candidate = self._ledger.ideas[edit.idea], self._ledger.candidates[execution.candidate]
            repair = _Round(idea, candidate.snapshot, edit, execution)
            ran = any(
                each.status == "ok" and each.purpose == "search"
                for carrier in self._ledger.carriers_introducing(edit_id)
                for each in self._ledger.executions_of(carrier.id)
            )
            if ran or edit.knobs or self._ledger.edits_of(idea.id)[-1].id != edit_id or not self._is_open(repair):
                del self._crashes[edit_id]
            elif idea.status != "ready":  # else it crashed in a screening stage, and may get its full execution yet
                yield repair

    def _reimplementations(self) -> Iterator[_Round]:
        base, finished = self._search.base(), len(self._ledger.finished)
        if is_stale(self._stranded_at, finished):
            self._stranded, self._stranded_at = self._search.stranded(), finished
        for idea in self._stranded:
            edit = next(edit for edit in reversed(self._ledger.edits_of(idea)) if not edit.knobs)
            again = _Round(self._ledger.ideas[idea], base.snapshot, edit)
            held = any(self._ledger.edits[other].idea == idea for other in base.edits)
            stays = held or self._ledger.rival_host(again.idea)
            if again.idea.status == "tried" and not stays and edit.before != again.shown and self._is_open(again):
                yield again

    def _is_open(self, revision: _Round) -> bool:
        if revision.idea.id in self._given_up:
            return False
        calls = self._answered(revision.idea.id)
        first = self._ledger.edits_of(revision.idea.id)[: bool(revision.idea.call)]  # it may have come with the idea
        bases = {*(call.base for call in calls), *(edit.before for edit in first), revision.shown}
        if revision.idea.status not in _REVISABLE or len(bases) > ROUNDS:
            return False
        tries = [call for call in calls if call.base == revision.shown]
        return len(tries) < TRIES and all(call.status == "failed" for call in tries)

    def _answered(self, idea: str) -> list[Call]:
        calls = (self._ledger.calls[call] for call in self._calls_of.get(idea, ()))
        return [call for call in calls if call.status in ("ok", "failed")]

    def _rejected(self, current: _Round) -> list[Call]:
        return [call for call in self._answered(current.idea.id) if call.base == current.shown and call.status != "ok"]

    def _order(self, current: _Round) -> EditOrder:
        rejected = self._rejected(current)[-1:]
        # An idea that waits for its first edit may have one from an earlier run, which no longer fits.
        on_rival = bool(self._ledger.rival_host(current.idea))
        related = (current.idea.id, *(() if on_rival else current.idea.parents[:2]))
        earlier = [edit for idea in related for edit in self._ledger.edits_of(idea)[-1:]]
        edits = [current.revises] if current.revises else earlier
        return EditOrder(
            current.idea,
            [(self._ledger.ideas[edit.idea].title, self._diff(edit)) for edit in edits],
            self._findings.accounts.crash(current.crash) if current.crash else None,
            rejected[0].reason if rejected else None,
            answer(self._ledger.transcript(rejected[0].id).reply or "") if rejected else "",
            on_rival,
        )

    def _diff(self, edit: Edit) -> str:
        return diff_text(self._ledger.snapshot(edit.before), self._ledger.snapshot(edit.after))

    def _settle(self, current: _Round, reply: Reply, _call: Call) -> ReplyResult:
        self._follow()
        idea = self._ledger.ideas[current.idea.id]
        if idea.status not in (*(_REVISABLE if current.revises else ("proposed",)), "filtered"):
            return ReplyResult(True, f"The idea was {idea.status} by the time the reply came.")
        try:
            made = self._read(reply, self._ledger.snapshot(current.shown))
        except EditError as error:
            reason = one_line(str(error), 600)
            if not current.revises and len(self._rejected(current)) + 1 >= TRIES:
                self._ledger.mark(idea.id, "unimplemented", f"No usable edit in {TRIES} tries. {reason}")
            return ReplyResult(False, reason)
        return self._record(current, made)

    def _read(self, reply: Reply, code: Snapshot) -> Implementation:
        if reply.status != "ok":
            raise EditError(reply.reason or "The reply is unusable.")
        if reply.snapshot is not None:
            return implement.adopt(reply.text, self._task, code, reply.snapshot)
        return implement.parse(reply.text, self._task, code)

    def _record(self, current: _Round, made: Implementation) -> ReplyResult:
        """A revision that comes to nothing leaves the idea as its earlier edit left it."""
        idea = current.idea.id
        if made.after is None:
            if not current.revises:
                self._ledger.mark(idea, "repeat" if made.obsolete else "infeasible", made.note)
            return ReplyResult(True, f"The idea was declined: {made.note}")
        before = self._before(current)
        if reason := self._repeats.reason(before, made.after):
            if not current.revises:
                self._ledger.mark(idea, "repeat", reason)
            return ReplyResult(True, reason)
        revises = current.revises.id if current.revises else None
        departure = made.note or (current.revises.departure if current.crash and current.revises else None)
        ranges, problems = self._declared(current, made)
        self._ledger.add_edit(idea, before, made.after, revises=revises, departure=departure, ranges=ranges)
        problems += unusable(before, made.after, self._task.spec.knobs, ranges or {})
        if self._ledger.ideas[idea].status != "filtered":  # its edit is paid for, and waits in case the proxy errs
            self._ledger.mark(idea, "ready")
        return ReplyResult(True, one_line(" ".join(problems), 600) or None)

    def _declared(self, current: _Round, made: Implementation) -> tuple[Ranges | None, list[str]]:
        """The knobs that the idea's own text declares, else those of the reply, else those of the edit that it revises.

        A declaration that cannot be read is not worth another call. Nothing is tuned then, and the reason is returned.
        """
        try:
            ranges = declared_ranges(current.idea.rationale)
            ranges = declared_ranges(made.prose) if ranges is None else ranges
        except InputError as error:
            return {}, [f"Nothing is tuned. {error}"]
        return current.revises.ranges if ranges is None and current.revises else ranges, []

    def _before(self, current: _Round) -> Snapshot:
        """The code without the idea, so that a repaired edit holds the idea as well as its fix."""
        shown = self._ledger.snapshot(current.shown)
        if not (current.crash and current.revises):
            return shown
        before, after = map(self._ledger.snapshot, (current.revises.before, current.revises.after))
        try:
            return merge.apply(after, before, shown)
        except merge.Conflict:
            candidates = self._ledger.candidates
            return self._ledger.snapshot(candidates[candidates[current.crash.candidate].parents[0]].snapshot)
