"""What the run has found so far, in words for the model, at a cost and a size that do not grow with the run."""

from collections.abc import Iterable, Sequence
from itertools import islice

from evolve.core.attempts import attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, BASELINE, TRY, Candidate, Idea, Lesson, Trial
from evolve.core.specialists import Specialists
from evolve.core.text import one_line
from evolve.ideation.accounts import Accounts, title
from evolve.ideation.assignment import SearchView, is_stale
from evolve.ideation.lessons import standing
from evolve.operators.invent import Digest
from evolve.task.spec import TaskSpec

_NEWS = 8  # ideas whose results are new to the model, and are told with their diffs, curves and feedback
_NEWS_DIFF, _NEWS_FEEDBACK = 4000, 16_000  # characters that those ideas share
_LATEST = 16  # ideas told with their results
_SPECIALISTS = 2
_LEADERS = 8
_LISTED = 60  # ideas told by title, in any one section


class Findings:
    """Chooses which ideas and candidates the model is told of, and in how much detail. `accounts` words each."""

    def __init__(self, ledger: Ledger, spec: TaskSpec, search: SearchView, history: Sequence[Trial]) -> None:
        self._ledger = ledger
        self.accounts = Accounts(ledger, spec.fitness)
        self._objective = spec.fitness.objectives[0]
        self._search = search
        self._specialists = Specialists(ledger, self._objective)
        self._history = _history(history)
        self._read_at = -1
        self._ranking: list[str] = []
        self._noise: float | None = None

    def digest(self, base: Candidate, seen: int, apart: Sequence[Idea] = ()) -> Digest:
        """The model has been told of the first `seen` executions to finish. The prompt tells of `apart` elsewhere."""
        self._refresh()
        held = self._ledger.ideas_in(base.id)[::-1]
        news = [idea for idea in self._tried_since(seen) if idea not in apart]
        share = max(4, len(news))
        stories = (self.accounts.in_detail(idea, _NEWS_DIFF // share, _NEWS_FEEDBACK // share, base) for idea in news)
        told = {idea.id for idea in (*held, *news, *apart)}
        latest = self._recent(told, _LATEST)
        told.update(idea.id for idea in latest)
        leaders = list(islice((idea for idea in self.contenders(base) if idea.id not in told), _LEADERS))
        told.update(idea.id for idea in leaders)
        sections = {
            "Tried before this run, perhaps on other code (changes are positive when better)": self._history,
            "Lessons so far, which a model wrote and which may be wrong": map(_lesson, standing(self._ledger)[::-1]),
            "The last output of the current code": self.accounts.output(base),
            "The examples on which the current code did worst, with their scores": self.accounts.failures(base),
            "Other code that is the best on some examples, and may hold what the current code lacks": (
                line
                for pair in self._best_elsewhere(base).items()
                for line in self.accounts.specialist(base, *pair).split("\n")
            ),
            "Ideas that the current code was built from, newest first; later ones may have replaced earlier ones or "
            "tuned their values (effects are against the code without the idea, and positive when better)": map(
                self.accounts.brief, held[:_LISTED]
            ),
            "New results (a forecast or a change is against the code of its time, and positive when better)": (
                line for story in stories for line in story.split("\n")
            ),
            "The latest other ideas, newest first": map(self.accounts.short, latest),
            "The best of the earlier ideas that it does not hold": map(self.accounts.brief, leaders),
            "Other earlier ideas": map(self.accounts.brief, self._recent(told, _LISTED)),
        }
        lines = {heading: list(section) for heading, section in sections.items()}
        return Digest([*self.accounts.scores(base), *self._noise_note()], lines | self._banned())

    def blind_digest(self) -> Digest:
        """No outcome of any idea: only what the model needs so as not to repeat itself."""
        titles = [title(idea) for idea in self._recent(set(), 3 * _LISTED)]
        return Digest(
            self.accounts.scores(self._ledger.candidates[BASELINE]), {"Already proposed": titles} | self._banned()
        )

    def contenders(self, base: Candidate) -> Iterable[Idea]:
        """The measured ideas that `base` does not hold, best first."""
        self._refresh()
        held = {idea.id for idea in self._ledger.ideas_in(base.id)}
        ideas = (self._ledger.ideas[idea] for idea in self._ranking if idea not in held)
        return (idea for idea in ideas if idea.status not in BARRED)

    def specialities(self, base: Candidate) -> list[Idea]:
        """The ideas that `base` lacks, of the candidates that are the best on some examples."""
        held = self._ledger.ideas_in(base.id)
        theirs = (idea for candidate in self._best_elsewhere(base) for idea in self._ledger.ideas_in(candidate)[::-1])
        return list(dict.fromkeys(idea for idea in theirs if idea not in held))

    def effect(self, idea: str) -> float:
        credit = self.accounts.credits.get(idea)
        return (credit and credit.effect) or 0.0

    def _best_elsewhere(self, base: Candidate) -> dict[str, list[str]]:
        return self._specialists.beside(base.id, lambda other: not self._ledger.is_barred(other), _SPECIALISTS)

    def _tried_since(self, seen: int) -> list[Idea]:
        """The ideas whose attempts are among the executions after the first `seen`, newest first."""
        ledger, found = self._ledger, dict[str, Idea]()
        for execution in ledger.finished[max(seen, len(ledger.finished) - 10 * _LISTED) :][::-1]:
            if ledger.candidates[execution.candidate].operator == TRY and len(found) < _NEWS:
                idea = ledger.ideas_in(execution.candidate)[-1]
                tried = attempt_or_stop(ledger, self._objective, idea.id)
                if tried and tried.execution.id == execution.id and idea.status not in BARRED:
                    found[idea.id] = idea
        return list(found.values())

    def _noise_note(self) -> list[str]:
        if self._noise is None:
            return []
        if self._noise == 0:
            return ["So far, the same code has scored the same on every seed."]
        return [f"One measurement of {self._objective.name} has a noise of {self._noise:.2g} (standard deviation)."]

    def _banned(self) -> dict[str, list[str]]:
        banned = self._ledger.queue("banned")[::-1][:_LISTED]
        flagged = self._ledger.queue("flagged")[::-1][:_LATEST]
        return {
            "Banned by the user: propose neither these nor anything like them": list(map(title, banned)),
            "Set aside for breaking the rules: do not break them in these ways again": [
                f"{title(idea)}. {one_line(idea.reason or '', 300)}" for idea in flagged
            ],
        }

    def _recent(self, told: set[str], count: int) -> list[Idea]:
        window = islice(reversed(self._ledger.ideas.values()), 10 * _LISTED)
        fresh = (idea for idea in window if idea.id not in told and idea.status not in (*BARRED, "repeat"))
        return list(islice(fresh, count))

    def _refresh(self) -> None:
        finished = len(self._ledger.finished)
        if is_stale(self._read_at, finished):
            self._read_at = finished
            self.accounts.credits = {
                credit.id: credit for credit in self._search.effects() if credit.effect is not None
            }
            self._ranking = sorted(self.accounts.credits, key=self.effect, reverse=True)
            self._noise = self._search.verdict().noise


def _lesson(lesson: Lesson) -> str:
    evidence = "from an earlier run, perhaps on other code" if lesson.inherited_from else ", ".join(lesson.executions)
    return f"- {lesson.id}: {lesson.text} ({evidence})"


def _history(trials: Sequence[Trial]) -> list[str]:
    """The best trials, then the latest."""
    gains = sorted((trial for trial in trials if (trial.change or 0) > 0), key=lambda trial: -(trial.change or 0))
    return [
        f"- {one_line(trial.text, 160)}: {'failed' if trial.change is None else format(trial.change, '+.3g')}"
        for trial in dict.fromkeys([*gains[: _LISTED // 3], *trials[: -2 * _LISTED : -1]])
    ]
