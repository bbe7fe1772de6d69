"""What the run has found so far, in words for the model, at a cost and a size that do not grow with the run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean

from evolve.core.attempts import SEARCHED, Attempt, attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, BASELINE, Candidate, Credit, Execution, Idea, Log, Trial
from evolve.core.text import one_line, printable
from evolve.ideation.assignment import SearchView, is_stale
from evolve.operators.invent import Digest
from evolve.operators.prompting import tail
from evolve.task.spec import TaskSpec

_LATEST = 16  # ideas told in full
_LEADERS = 8
_LISTED = 60  # ideas told by title, in any one section
_METRICS = 8

_FATES = {
    "proposed": "waits to be tried",
    "ready": "waits to be tried",
    "tried": "no result yet",
    "repeat": "dropped as a repeat",
    "infeasible": "cannot run here",
    "filtered": "not run, since it was predicted to do poorly",
    "screened-out": "stopped after a cheap trial",
    "unimplemented": "could not be implemented",
    "flagged": "set aside, since it breaks the rules",
    "banned": "banned",
}


class Findings:
    """Reads search executions only: confirmation and held-out results must never steer the model."""

    def __init__(self, ledger: Ledger, spec: TaskSpec, search: SearchView, history: Sequence[Trial]) -> None:
        self._ledger = ledger
        self._fitness = spec.fitness
        self._objective = spec.fitness.objectives[0]
        self._search = search
        self._history = _history(history)
        self._read_at = -1
        self._credits: dict[str, Credit] = {}
        self._ranking: list[str] = []
        self._noise: float | None = None

    def digest(self, base: Candidate) -> Digest:
        self._refresh()
        held = self._ledger.ideas_in(base.id)[::-1]
        told = {idea.id for idea in held}
        latest = self._recent(told, _LATEST)
        told.update(idea.id for idea in latest)
        leaders = list(islice((idea for idea in self.contenders(base) if idea.id not in told), _LEADERS))
        told.update(idea.id for idea in leaders)
        sections = {
            "The last output of the current code": self._output(base),
            "Ideas that the current code was built from, newest first; later ones may have replaced earlier ones or "
            "tuned their values (effects are against the code without the idea, and positive when better)": map(
                self._brief, held[:_LISTED]
            ),
            "The latest other ideas, newest first (a forecast or a change is against the code of its time, and "
            "positive when better)": map(self.account, latest),
            "The best of the earlier ideas that it does not hold": map(self._brief, leaders),
            "Other earlier ideas": map(self._brief, self._recent(told, _LISTED)),
            "Tried before this run, perhaps on other code (changes are positive when better)": self._history,
        }
        lines = {heading: list(section) for heading, section in sections.items()}
        return Digest([*self.scores(base), *self._noise_note()], lines | self._banned())

    def blind_digest(self) -> Digest:
        """No outcome of any idea: only what the model needs so as not to repeat itself."""
        titles = [_title(idea) for idea in self._recent(set(), 3 * _LISTED)]
        return Digest(self.scores(self._ledger.candidates[BASELINE]), {"Already proposed": titles} | self._banned())

    def scores(self, base: Candidate) -> list[str]:
        names = {BASELINE: "The baseline"} | {base.id: "The current code" if self._ledger.edits else "The baseline"}
        lines = []
        for candidate, name in names.items():
            if executions := self._successes(candidate):
                means = {
                    metric: fmean(each.metrics[metric] for each in executions if metric in each.metrics)
                    for metric in self._shown(executions[-1].metrics, 0 if self._fitness.hidden else _METRICS)
                }
                seconds = fmean(execution.seconds for execution in executions)
                timing = "" if self._fitness.manual else f", in {seconds:.3g} s"
                lines.append(f"{name}: {_listed(means)}{timing} (mean of {len(executions)}).")
        return lines

    def contenders(self, base: Candidate) -> Iterable[Idea]:
        """The measured ideas that `base` does not hold, best first."""
        self._refresh()
        held = {idea.id for idea in self._ledger.ideas_in(base.id)}
        ideas = (self._ledger.ideas[idea] for idea in self._ranking if idea not in held)
        return (idea for idea in ideas if idea.status not in BARRED)

    def effect(self, idea: str) -> float:
        credit = self._credits.get(idea)
        return (credit and credit.effect) or 0.0

    def account(self, idea: Idea) -> str:
        """An idea, its forecast, and all that came of it."""
        lines = [_title(idea), one_line(idea.rationale, 240)]
        if idea.expected_gain is not None:
            lines.append(f"Forecast: {idea.expected_gain:+.3g}")
        if tried := attempt_or_stop(self._ledger, self._objective, idea.id):
            lines += self._attempt(tried)
            lines.append(self._credit(idea.id, "Effect over all executions: "))
        else:
            quotes_judge = self._fitness.hidden and idea.status == "screened-out"
            reason = "" if quotes_judge else one_line(idea.reason or "", 200)
            lines.append(f"Result: {_FATES[idea.status]}. {reason}".strip())
        return "\n  ".join(filter(None, lines))

    def crash(self, execution: Execution) -> str:
        """Why an execution failed, with the end of its output."""
        reason, log = self._visible(execution)
        parts = (tail(log.output, 5000), tail(log.feedback, 1000), one_line(reason, 500))
        return printable("\n".join(part.strip("\n") for part in parts if part))

    def _visible(self, execution: Execution) -> tuple[str, Log]:
        """Why an execution failed, and its log, as far as the model may know them.

        Whatever a judge prints may quote the hidden files, tracebacks too. Only its feedback is for the model.
        """
        reason, log = execution.reason or "", self._ledger.log(execution.id)
        if self._fitness.hidden and not reason.startswith("The command"):
            return reason and "The judge gave no score.", replace(log, output="")
        return reason, log

    def _attempt(self, tried: Attempt) -> list[str]:
        execution = tried.execution
        reason, log = self._visible(execution)
        if tried.change is None or execution.status != "ok":
            result = f"{execution.status}: {one_line(reason, 200)}"
        else:
            metrics = {name: execution.metrics[name] for name in self._shown(execution.metrics, 0)}
            broken = "".join(f"; breaks {limit}" for limit in self._fitness.limits if not limit.holds(metrics))
            timing = "" if self._fitness.manual else f", in {execution.seconds:.3g} s"
            before = metrics[self._objective.name] - self._objective.sign * tried.change
            result = f"{_listed(metrics)}, a change of {tried.change:+.3g} from {before:.6g}{timing}{broken}"
        remarks = {
            "Result": result,
            "Implemented differently": one_line(tried.edit.departure or "", 200),
            "Feedback": one_line(log.feedback[:1000], 400),
            "Output ends": one_line(tail(self._telling(log.output, tried), 300 if tried.change is None else 120)),
        }
        return [f"{label}: {text}" for label, text in remarks.items() if text]

    def _telling(self, output: str, tried: Attempt) -> str:
        """Nothing, if the output is just the line with the score."""
        only_score = tried.change is not None and "\n" not in output.strip() and self._objective.name in output
        return "" if only_score else output

    def _brief(self, idea: Idea) -> str:
        if credit := self._credit(idea.id, ": "):
            return _title(idea) + credit
        if idea.status != "tried":
            return f"{_title(idea)}: {_FATES[idea.status]}"
        tried = attempt_or_stop(self._ledger, self._objective, idea.id)
        if tried and tried.execution.status == "stopped":
            return f"{_title(idea)}: stopped early, since it was doing badly"
        return f"{_title(idea)}: its effect could not be measured separately"

    def _credit(self, idea: str, lead: str) -> str:
        credit = self._credits.get(idea)
        if credit is None or credit.effect is None:
            return ""
        spread = f" ({credit.low:+.3g} to {credit.high:+.3g})" if credit.low != credit.high else ""
        return f"{lead}{credit.effect:+.3g}{spread}"

    def _output(self, base: Candidate) -> list[str]:
        logs = [self._visible(execution)[1] for execution in self._successes(base.id)[-1:]]
        texts = (text for log in logs for text in (tail(log.feedback, 1500), tail(log.output, 1000)))
        return [f"    {line}" for text in texts for line in printable(text).splitlines() if line.strip()]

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
            "Banned by the user: propose neither these nor anything like them": list(map(_title, banned)),
            "Set aside for breaking the rules: do not break them in these ways again": [
                f"{_title(idea)}. {one_line(idea.reason or '', 300)}" for idea in flagged
            ],
        }

    def _recent(self, told: set[str], count: int) -> list[Idea]:
        window = islice(reversed(self._ledger.ideas.values()), 10 * _LISTED)
        fresh = (idea for idea in window if idea.id not in told and idea.status not in (*BARRED, "repeat"))
        return list(islice(fresh, count))

    def _successes(self, candidate: str) -> list[Execution]:
        executions = reversed(self._ledger.executions_of(candidate))
        usable = (each for each in executions if each.status == "ok" and each.purpose in SEARCHED)
        return list(islice(usable, 20))[::-1]

    def _shown(self, metrics: Mapping[str, float], others: int) -> list[str]:
        """The metrics that count, then a few of the rest."""
        counted = [each.name for each in self._fitness.objectives] + [each.metric for each in self._fitness.limits]
        return [name for name in dict.fromkeys([*counted, *islice(metrics, others)]) if name in metrics]

    def _refresh(self) -> None:
        finished = len(self._ledger.finished)
        if is_stale(self._read_at, finished):
            self._read_at = finished
            self._credits = {credit.id: credit for credit in self._search.credits() if credit.effect is not None}
            self._ranking = sorted(self._credits, key=self.effect, reverse=True)
            self._noise = self._search.verdict().noise


def _title(idea: Idea) -> str:
    return f"- {one_line(idea.title, 200)}"


def _listed(metrics: Mapping[str, float]) -> str:
    return ", ".join(f"{one_line(name, 60)} {value:.6g}" for name, value in metrics.items())


def _history(trials: Sequence[Trial]) -> list[str]:
    """The best trials, then the latest."""
    gains = sorted((trial for trial in trials if (trial.change or 0) > 0), key=lambda trial: -(trial.change or 0))
    return [
        f"- {one_line(trial.text, 160)}: {'failed' if trial.change is None else format(trial.change, '+.3g')}"
        for trial in dict.fromkeys([*gains[: _LISTED // 3], *trials[: -2 * _LISTED : -1]])
    ]
