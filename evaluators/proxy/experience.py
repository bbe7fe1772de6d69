"""A run's own ideas, as the proxy sees them before they run and learns from them afterwards."""

from collections import deque
from dataclasses import dataclass

from evolve.core.attempts import attempt_or_stop
from evolve.core.patch import diff_text
from evolve.core.records import TRY, Edit, Idea, Trial
from evolve.core.view import LedgerView
from evolve.evaluators.screening import Screenings
from evolve.task.spec import Fitness

_MAX_UNSETTLED = 256  # ideas whose outcome is still looked for; one whose parent never scores would wait for ever


@dataclass(frozen=True)
class ProxyInput:
    """An idea that has not run. A user's own proxy is called with one."""

    title: str
    rationale: str = ""
    diff: str = ""  # empty until the idea is implemented
    expected_gain: float | None = None
    chance: float | None = None

    @classmethod
    def of(cls, ledger: LedgerView, idea: Idea, edit: Edit | None) -> "ProxyInput":
        diff = diff_text(ledger.snapshot(edit.before), ledger.snapshot(edit.after)) if edit else ""
        return cls(idea.title, idea.rationale, diff, idea.expected_gain, idea.chance)


def idea_text(idea: Idea) -> str:
    """All that the learned proxy reads of an idea."""
    return f"{idea.title}\n{idea.rationale}".strip()


@dataclass(frozen=True)
class IdeaResult:
    edit: Edit
    change: float | None  # `None` if it crashed


class Experience:
    """Follows a ledger, and lists what each idea did, in the order that this became known.

    An idea that was screened out counts with its stage's change, and one that was stopped early with its bound. Were
    they left out, the proxy would learn nothing of the very ideas that it should keep from the queue.
    """

    def __init__(self, ledger: LedgerView, fitness: Fitness) -> None:
        self.results: dict[str, IdeaResult] = {}
        self._ledger = ledger
        self._objective = fitness.objectives[0]
        self._screenings = Screenings(ledger, fitness)
        self._cursor = 0
        self._unsettled: dict[str, None] = {}

    def follow(self) -> int:
        """Catch up with the ledger. Returns how many results are new or changed."""
        self._screenings.follow()
        for execution in self._ledger.finished[self._cursor :]:
            candidate = self._ledger.candidates[execution.candidate]
            if candidate.operator == TRY and execution.purpose in ("search", "manual", "screening"):
                self._unsettled[self._ledger.edits[candidate.edits[-1]].idea] = None
        self._cursor = len(self._ledger.finished)
        news = 0
        for idea in list(self._unsettled):
            if result := self._result(idea):
                del self._unsettled[idea]
                known = self.results.get(idea)
                news += known is None or known.edit != result.edit
                self.results[idea] = result
        self._unsettled = dict.fromkeys(list(self._unsettled)[-_MAX_UNSETTLED:])
        return news

    def trials(self, latest: int) -> list[Trial]:
        """The latest results, as the proxy learns from them."""
        results = deque(self.results.items(), latest)
        return [Trial(idea_text(self._ledger.ideas[idea]), result.change) for idea, result in results]

    def _result(self, idea: str) -> IdeaResult | None:
        if full := attempt_or_stop(self._ledger, self._objective, idea):
            return IdeaResult(full.edit, full.change)
        if self._ledger.ideas[idea].status == "screened-out" and (reading := self._screenings.last_reading(idea)):
            return IdeaResult(self._ledger.edits_of(idea)[-1], reading.change(self._objective))
        return None
