"""Keeps the lessons that a model draws from executions: few, each with its evidence, and none ever rewritten."""

from collections.abc import Iterable
from dataclasses import replace

from evolve.core.attempts import SEARCHED
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, TRY, Call, Lesson
from evolve.core.view import LedgerView
from evolve.operators.lessons import WrittenLesson

MOST_LESSONS = 12  # that are current at one time


def standing(ledger: LedgerView) -> list[Lesson]:
    """The current lessons, oldest first, without those that rest on the trial of a banned or flagged idea."""
    return [
        lesson
        for lesson in _current(ledger)
        if lesson.inherited_from or not any(_tries_barred_idea(ledger, each) for each in lesson.executions)
    ]


def record(ledger: Ledger, written: Iterable[WrittenLesson], call: Call) -> None:
    """A lesson counts only if it cites an execution whose result the model may know, and says something new."""
    for each in written:
        current = {lesson.id: lesson for lesson in _current(ledger)}
        cited = tuple(execution for execution in each.executions if _is_evidence(ledger, execution))
        same = [lesson for lesson in current.values() if lesson.text.casefold() == each.text.casefold()]
        if not cited or any(not lesson.inherited_from and set(cited) <= set(lesson.executions) for lesson in same):
            continue
        replaced = tuple(lesson.id for lesson in current.values() if lesson.id in each.replaces or lesson in same)
        for lesson in replaced:
            ledger.put(replace(current[lesson], status="revised"))
        ledger.put(Lesson(ledger.next_id(Lesson), each.text, cited, call.model, replaces=replaced, call=call.id))
    for oldest in _current(ledger)[:-MOST_LESSONS]:
        ledger.put(replace(oldest, status="dropped"))


def inherit(ledger: Ledger, earlier: LedgerView, run: str) -> None:
    """Copy the lessons of the run named `run`. They go on citing the executions of the run that learned them."""
    for lesson in standing(earlier):
        origin = lesson.inherited_from or run
        ledger.put(replace(lesson, id=ledger.next_id(Lesson), replaces=(), call=None, inherited_from=origin))


def _current(ledger: LedgerView) -> list[Lesson]:
    return [lesson for lesson in ledger.lessons.values() if lesson.status == "current"]


def _is_evidence(ledger: LedgerView, execution: str) -> bool:
    found = ledger.executions.get(execution)
    return found is not None and found.finished and found.status != "lost" and found.purpose in SEARCHED


def _tries_barred_idea(ledger: LedgerView, execution: str) -> bool:
    candidate = ledger.candidates[ledger.executions[execution].candidate]
    return candidate.operator == TRY and ledger.ideas_in(candidate.id)[-1].status in BARRED
