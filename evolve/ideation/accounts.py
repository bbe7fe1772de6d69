"""Puts what came of one idea or one candidate into words for the model, as far as the model may know it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean

from evolve.core.attempts import SEARCHED, Attempt, attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Candidate, Credit, Execution, Idea, Log
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line, printable
from evolve.evaluators.sandbox.function import MAX_FEEDBACK
from evolve.evaluators.scores.stream import EXAMPLES_LINE
from evolve.ideation import examples
from evolve.operators.audit import rows_of
from evolve.operators.prompting import clip, tail
from evolve.task.spec import Fitness

_FULL_DIFF, _SPECIALIST_DIFF = 4000, 2000  # characters
_LONGEST_LINE = 1000
_CURVE_POINTS = 8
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


class Accounts:
    """Reads search executions only: confirmation and held-out results must never steer the model."""

    def __init__(self, ledger: Ledger, fitness: Fitness) -> None:
        self._ledger, self._fitness, self._objective = ledger, fitness, fitness.objectives[0]
        self.credits: dict[str, Credit] = {}  # by idea; its owner keeps them up to date

    def scores(self, base: Candidate, name: str = "The current code") -> list[str]:
        names = {BASELINE: "The baseline"} | {base.id: name if self._ledger.edits else "The baseline"}
        lines = []
        for candidate, label in names.items():
            if executions := self._successes(candidate):
                means = {
                    metric: fmean(each.metrics[metric] for each in executions if metric in each.metrics)
                    for metric in self._shown(executions[-1].metrics, 0 if self._fitness.hidden else _METRICS)
                }
                seconds = fmean(execution.seconds for execution in executions)
                timing = "" if self._fitness.manual else f", in {seconds:.3g} s"
                lines.append(
                    f"{label}: {_listed(means)}{timing} (mean of {len(executions)}, last {executions[-1].id})."
                )
        return lines

    def brief(self, idea: Idea) -> str:
        if credit := self._credit(idea.id, ": "):
            return title(idea) + credit
        if idea.status != "tried":
            return f"{title(idea)}: {_FATES[idea.status]}"
        tried = attempt_or_stop(self._ledger, self._objective, idea.id)
        if tried and tried.execution.status == "stopped":
            return f"{title(idea)}: stopped early, since it was doing badly"
        return f"{title(idea)}: its effect could not be measured separately"

    def short(self, idea: Idea) -> str:
        """An idea and its result, in a few short lines."""
        tried = attempt_or_stop(self._ledger, self._objective, idea.id)
        if tried is None and self._ledger.joint_try(idea.id):
            return f"{self.brief(idea)}. It was first tried together with another idea."
        if tried is None:
            quotes_judge = self._fitness.hidden and idea.status == "screened-out"
            reason = "" if quotes_judge else one_line(idea.reason or "", 200)
            return f"{title(idea)}: {_FATES[idea.status]}. {reason}".strip()
        feedback = one_line(self._ledger.log(tried.execution.id).feedback, 200)
        return "\n  ".join([title(idea), *self._result(idea, tried), *_labelled({"Feedback": feedback})])

    def in_full(self, idea: Idea) -> str:
        """All that may explain an idea's result, for a call that is about this idea."""
        return self.in_detail(idea, _FULL_DIFF, MAX_FEEDBACK, None)

    def in_detail(self, idea: Idea, diff_room: int, feedback_room: int, shown: Candidate | None) -> str:
        """The prompt has the code and the last output of the candidate that is `shown`, so those are not repeated."""
        ledger, tried = self._ledger, attempt_or_stop(self._ledger, self._objective, idea.id)
        if tried is None:
            return self.short(idea)
        execution, log = tried.execution, self._visible(tried.execution)[1]
        parent = self._successes(ledger.candidates[execution.candidate].parents[0])[-1:]
        for known in (ledger.log(each.id) for each in self._successes(shown.id)[-1:]) if shown else ():
            log = replace(log, output="") if log.id == known.id else log
            log = replace(log, feedback="") if log.feedback == known.feedback else log
        diff = _changed_lines(ledger.snapshot(tried.edit.before), ledger.snapshot(tried.edit.after))
        remarks = {
            "Forecast": "" if idea.expected_gain is None else f"{idea.expected_gain:+.3g}",
            "Implemented differently": one_line(tried.edit.departure or "", 200),
            **({} if self._fitness.hidden or not parent else self._beside(execution, parent[0])),
            "Diff": clip(diff, diff_room),
            **examples.differences(
                log, ledger.log(parent[0].id) if parent else log, self._objective, feedback_room // 2
            ),
            "Feedback": clip(log.feedback, feedback_room),
            "Output ends": tail(
                self._telling(log.output, tried).strip(), diff_room // (2 if tried.change is None else 4)
            ),
        }
        rationale = one_line(idea.rationale, diff_room // 4)
        return "\n  ".join(filter(None, [title(idea), rationale, *self._result(idea, tried), *_labelled(remarks)]))

    def output(self, base: Candidate) -> list[str]:
        logs = [self._visible(execution)[1] for execution in self._successes(base.id)[-1:]]
        texts = (text for log in logs for text in (log.feedback, tail(log.output, 1000)))
        return [f"    {line}" for text in texts for line in printable(text).splitlines() if line.strip()]

    def failures(self, base: Candidate) -> list[str]:
        logs = (self._ledger.log(execution.id) for execution in self._successes(base.id)[-1:])
        return [line for log in logs for line in examples.failures(log, self._objective, MAX_FEEDBACK)]

    def specialist(self, base: Candidate, candidate: str, wins: Sequence[str]) -> str:
        ledger, last = self._ledger, self._successes(candidate)[-1]
        diff = _changed_lines(ledger.snapshot(base.snapshot), ledger.snapshot(ledger.candidates[candidate].snapshot))
        score = _listed({self._objective.name: last.metrics[self._objective.name]})
        heading = f"- The code of {last.id}, with {score}, is the best on: {examples.named(wins)}"
        return "\n  ".join([heading, *_labelled({"Diff from the current code": clip(diff, _SPECIALIST_DIFF)})])

    def crash(self, execution: Execution) -> str:
        """Why an execution failed, with the end of its output."""
        reason, log = self._visible(execution)
        parts = (tail(log.output, 5000), log.feedback, one_line(reason, 500))
        return printable("\n".join(part.strip("\n") for part in parts if part))

    def _visible(self, execution: Execution) -> tuple[str, Log]:
        """Why an execution failed, and its log, as far as the model may know them.

        Whatever a judge prints may quote the hidden files, tracebacks too. Only its feedback is for the model.
        """
        reason, log = execution.reason or "", self._ledger.log(execution.id)
        if self._fitness.hidden and not reason.startswith("The command"):
            return reason and "The judge gave no score.", replace(log, output="")
        if log.examples:  # they are told elsewhere. A very long line is most likely the end of their report.
            lines = log.output.split("\n")
            rest = (line for line in lines if len(line) < _LONGEST_LINE and not EXAMPLES_LINE.match(line))
            log = replace(log, output="\n".join(rest))
        return reason, log

    def _result(self, idea: Idea, tried: Attempt) -> list[str]:
        execution = tried.execution
        if tried.change is None or execution.status != "ok":
            result = f"{execution.status}: {one_line(self._visible(execution)[0], 200)}"
        else:
            metrics = {name: execution.metrics[name] for name in self._shown(execution.metrics, 0)}
            broken = "".join(f"; breaks {limit}" for limit in self._fitness.broken(metrics))
            timing = "" if self._fitness.manual else f", in {execution.seconds:.3g} s"
            before = metrics[self._objective.name] - self._objective.sign * tried.change
            result = f"{_listed(metrics)}, a change of {tried.change:+.3g} from {before:.6g}{timing}{broken}"
        effect = self._credit(idea.id, "")
        effect = "" if tried.change is not None and effect == f"{tried.change:+.3g}" else effect
        return _labelled({f"Result of {execution.id}": result, "Effect over all executions": effect})

    def _beside(self, execution: Execution, parent: Execution) -> dict[str, str]:
        """An execution's other metrics and its curve, each with that of the code that the idea was tried on."""
        ours, theirs = execution.metrics, parent.metrics
        others = [name for name in ours if name != self._objective.name and ours[name] != theirs.get(name)]
        pairs = (
            _listed({name: ours[name]}) + (f" (was {theirs[name]:.6g})" if name in theirs else "")
            for name in others[: 2 * _METRICS]
        )
        curve, before = (self._ledger.log(each.id).curve for each in (execution, parent))
        # A curve that broke off must not be set beside the whole of its parent's, as if the two ended together.
        reports, whole = (self._ledger.log(each.id).reports for each in (execution, parent))
        if execution.status != "ok" and 0 < reports < whole:
            before = before[: max(2, round(len(before) * reports / whole))]
        curves = {"Its curve": _sketch(curve), f"The curve without it ({parent.id})": _sketch(before)}
        return {"Other metrics that changed": ", ".join(pairs)} | (curves if len(curve) > 1 else {})

    def _telling(self, output: str, tried: Attempt) -> str:
        """Nothing, if the output is just the line with the score."""
        only_score = tried.change is not None and "\n" not in output.strip() and self._objective.name in output
        return "" if only_score else output

    def _credit(self, idea: str, lead: str) -> str:
        credit = self.credits.get(idea)
        if credit is None or credit.effect is None:
            return ""
        spread = f" ({credit.low:+.3g} to {credit.high:+.3g})" if credit.low != credit.high else ""
        return f"{lead}{credit.effect:+.3g}{spread}"

    def _successes(self, candidate: str) -> list[Execution]:
        executions = reversed(self._ledger.executions_of(candidate))
        usable = (each for each in executions if each.status == "ok" and each.purpose in SEARCHED)
        return list(islice(usable, 20))[::-1]

    def _shown(self, metrics: Mapping[str, float], others: int) -> list[str]:
        """The metrics that count, then a few of the rest."""
        counted = [each.name for each in self._fitness.objectives] + [each.metric for each in self._fitness.limits]
        return [name for name in dict.fromkeys([*counted, *islice(metrics, others)]) if name in metrics]


def title(idea: Idea) -> str:
    return f"- {one_line(idea.title, 200)}"


def _labelled(remarks: Mapping[str, str]) -> list[str]:
    """Those that are not empty. A text of several lines stands below its label, and is indented."""
    texts = {label: printable(text).strip("\n").splitlines() for label, text in remarks.items() if text.strip()}
    return [f"{label}:" + ("\n    " if len(rows) > 1 else " ") + "\n    ".join(rows) for label, rows in texts.items()]


def _changed_lines(before: Snapshot, after: Snapshot) -> str:
    """A diff without context. Files are named only if the program has several."""
    rows = (row for row in rows_of(before, after) if row.path or (len(after.files) > 1 and row.text.startswith("+++")))
    return "\n".join(row.text for row in rows)


def _sketch(curve: Sequence[float]) -> str:
    places = sorted({round(step * (len(curve) - 1) / (_CURVE_POINTS - 1)) for step in range(_CURVE_POINTS)})
    return " ".join(f"{curve[place]:.4g}" for place in places) if curve else ""


def _listed(metrics: Mapping[str, float]) -> str:
    return ", ".join(f"{one_line(name, 60)} {value:.6g}" for name, value in metrics.items())
