"""Has a model check edits, and the winner's whole diff, against the goal's rules.

The search waits for an `Audit` of whatever it wants audited. So where no verdict can be had, or none in good time, an
"unusable" one is recorded, and the search goes on. A verdict that comes late still takes its place.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from evolve.core.budget import Budget
from evolve.core.jobs import Reply, Request
from evolve.core.ledger import Ledger
from evolve.core.records import Audit, Call
from evolve.core.settings import Model, Settings
from evolve.ideation import flags
from evolve.ideation.assignment import Assignment, ReplyResult
from evolve.ideation.calls import Calls, CapReached
from evolve.llm import tokens
from evolve.operators import audit
from evolve.operators.prompting import ROOM, Briefing
from evolve.task.task import Task

MOST_DIFFS = 5  # in one call
MOST_CHARACTERS = 12_000  # of the diffs in one call, unless it has only one
MOST_IN_FLIGHT = 8
TRIES = 2  # calls for one diff; and useless calls in a row, if the model has never given a verdict
USELESS_IN_A_ROW = 6  # if it has. After that, only the winner is audited.
PATIENCE_SECONDS = 15.0  # the least that the search waits for a verdict; it waits longer for a slow model
WINNER_PATIENCE = 4  # times as long
_DIFF_TOKENS, _REPLY_TOKENS = 4000, 2000  # kept for the winner's audit, beside the rest of its prompt
_LATE = "No answer came in time."


def auditing_model(settings: Settings) -> Model | None:
    """The first model that writes code, or else the first. `None` if the run has no audit."""
    models = sorted(settings.models, key=lambda model: not model.implements)
    return models[0] if models and settings.audit else None


class Auditor:
    """A *subject* is the id of an edit or of a candidate."""

    def __init__(self, ledger: Ledger, task: Task, model: Model, budget: Budget) -> None:
        self._ledger, self._task, self._model, self._budget = ledger, task, model, budget
        self.guidance: Sequence[str] = ()
        self._calls = Calls(ledger, budget)
        self._asked: dict[str, Sequence[str]] = {}  # the subjects of each call in flight
        self._wanted_since: dict[str, float] = {}
        # These no longer hold up the search, but still get their audit. On a resume, that is the last unchecked winner.
        unchecked = [each for each in ledger.audits.values() if each.outcome == "unusable" and self._is_winner(each.id)]
        self._owed = [each.id for each in unchecked[-1:]]
        self._tries: Counter[str] = Counter()
        self._useless, self._has_judged, self._is_late = 0, False, False
        self._complaint: str | None = None
        self.usual_seconds = 0.0  # within which an answer can be expected
        for call in ledger.calls.values():
            self.note(call)
        briefing = Briefing(task, task.baseline)
        size = tokens.upper_bound([audit.prompt(briefing, [task.baseline], (), None, ROOM // 4)])
        budget.set_aside(model, size + _DIFF_TOKENS, _REPLY_TOKENS)

    def note(self, call: Call) -> None:
        """Learn from any finished call how slow the model is."""
        if call.model == self._model.name and call.status in ("ok", "failed"):
            self.usual_seconds = max(0.9 * self.usual_seconds, 2 * call.seconds)

    def ask(self, wanted: Sequence[str], searching: bool) -> Iterator[Request]:
        """The calls to make now for the subjects that the search waits for. They are already in the ledger."""
        if not searching:
            self._budget.release()
            self._owed.clear()
        for subject in wanted:
            if self._has_given_up and not self._is_winner(subject):
                self._pass(subject, f"The model's audits were of no use. {self._complaint}")
            elif self._is_overdue(subject):
                self._is_late = True
                self._owed.append(subject)
                self._pass(subject, _LATE)
        while batch := self._batch([*(each for each in wanted if each not in self._ledger.audits), *self._owed]):
            try:
                request = self._calls.send(self._assignment(batch), self._model)
            except CapReached as error:
                self._drop(batch, str(error))
                continue
            if request is None:
                return
            self._asked[request.call] = batch
            yield request

    def tell(self, call_id: str, reply: Reply) -> None:
        flight, batch = self._calls.flights[call_id], self._asked.pop(call_id)
        call = self._calls.receive(call_id, reply)
        if reply.status == "paused" or (reply.status == "too-long" and self._calls.shrink(flight)):
            return
        self._is_late = reply.status == "unavailable"
        self._has_judged = self._has_judged or call.status == "ok"
        self._useless = 0 if call.status == "ok" else self._useless + 1
        self._complaint = None if call.status == "ok" else call.reason
        self._tries.update(batch)
        for subject in batch:
            found = self._ledger.audits.get(subject)
            if found and found.call == call_id:
                self._forget(subject)
            elif self._tries[subject] >= TRIES or self._has_given_up:
                self._drop([subject], call.reason or "The reply gave no verdict on it.", call_id)

    @property
    def _has_given_up(self) -> bool:
        return self._useless >= (USELESS_IN_A_ROW if self._has_judged else TRIES)

    def _is_winner(self, subject: str) -> bool:
        return subject in self._ledger.candidates

    def _is_overdue(self, subject: str) -> bool:
        waited = time.monotonic() - self._wanted_since.setdefault(subject, time.monotonic())
        patience = max(PATIENCE_SECONDS, self.usual_seconds)
        if not self._is_winner(subject):
            return self._is_late or waited > patience
        return waited > min(WINNER_PATIENCE * patience, max(self.usual_seconds, self._budget.seconds_left / 5))

    def _pass(self, subject: str, reason: str, call: str | None = None) -> None:
        if subject not in self._ledger.audits or self._ledger.audits[subject].outcome == "unusable":
            self._ledger.put(Audit(subject, "unusable", reason, call=call))

    def _drop(self, subjects: Sequence[str], reason: str, call: str | None = None) -> None:
        for subject in subjects:
            self._pass(subject, reason, call)
            self._forget(subject)

    def _forget(self, subject: str) -> None:
        self._owed = [other for other in self._owed if other != subject]

    def _batch(self, waiting: Sequence[str]) -> list[str]:
        """The first subject that can be asked about. An edit is joined by others that were written on the same code."""
        ledger, asked = self._ledger, {subject for batch in self._asked.values() for subject in batch}
        free = [subject for subject in waiting if subject not in asked]
        if winners := list(filter(self._is_winner, free)):
            return winners[:1]
        trusted = self._has_judged and not self._useless and not self._is_late
        if not free or self._has_given_up or len(self._asked) >= (MOST_IN_FLIGHT if trusted else 1):
            return []
        ready = (edit.id for idea in ledger.queue("ready") for edit in ledger.edits_of(idea.id)[-1:] if not edit.knobs)
        others = dict.fromkeys(
            [*free[1:], *(each for each in ready if each not in asked and each not in ledger.audits)]
        )
        batch, before = [free[0]], ledger.edits[free[0]].before
        alike = (each for each in others if each != free[0] and ledger.edits[each].before == before)
        room = MOST_CHARACTERS - self._size(free[0])
        for subject in islice(alike, 0 if self._tries[free[0]] else MOST_DIFFS - 1):
            if (room := room - self._size(subject)) < 0:
                break
            batch.append(subject)
        return batch

    def _size(self, edit: str) -> int:
        return sum(len(row.text) for row in flags.rows(self._ledger, edit))

    def _assignment(self, batch: Sequence[str]) -> Assignment:
        sides = [flags.sides(self._ledger, subject) for subject in batch]
        before, afters = sides[0][0], [after for _, after in sides]
        accepted = flags.accepted(self._ledger, batch[0]) if self._is_winner(batch[0]) else set()
        complaint = self._complaint if self._tries[batch[0]] else None
        prompt = partial(audit.prompt, Briefing(self._task, before, self.guidance), afters, accepted, complaint)
        return Assignment("audit", None, before.id, prompt, partial(self._settle, batch))

    def _settle(self, batch: Sequence[str], reply: Reply, call: Call) -> ReplyResult:
        if reply.status != "ok":
            return ReplyResult(False, reply.reason)
        try:
            judgements = audit.parse(reply.text, [flags.rows(self._ledger, subject) for subject in batch])
        except audit.NoVerdict as error:
            return ReplyResult(False, str(error))
        if self._is_winner(batch[0]) and not self._tries[batch[0]] and judgements[0].flagged and not judgements[0].rows:
            self._has_judged = True
            return ReplyResult(False, 'The verdict was "flagged", but "lines" named no added or removed line.')
        news = [
            said
            for place, each in judgements.items()
            for said in flags.record(self._ledger, batch[place], each, call.id)
        ]
        return ReplyResult(True, " ".join(news) or None)
