"""What an outcome means for its execution, and for the run when it is the baseline's."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from evolve.core.jobs import Outcome
from evolve.core.records import BASELINE, Execution
from evolve.core.view import LedgerView
from evolve.evaluators.scores import advice
from evolve.task.spec import Fitness
from evolve.task.task import Task
from evolve.task.validity import fold, is_flag

OUTPUT_SHOWN = 3000


def usual_seconds(ledger: LedgerView) -> float:
    """A time that an execution seldom exceeds. Candidates that hang or crash do not count: none is confirmed."""
    if len(ledger.durations) < 2:
        return sum(ledger.durations)
    return statistics.quantiles(ledger.durations, n=5, method="inclusive")[-1]


def comparable(outcome: Outcome, forms: Mapping[str, str]) -> Outcome:
    """An outcome has failed if it reports a metric in another form than those that it would be compared with.

    1.2 s is not less than 900 ms, and a progress line's accuracy is not the final one that the baseline printed.
    """
    for name, line in outcome.lines.items() if outcome.status == "ok" else ():
        now, then = (each.get(name, "") for each in (outcome.forms, forms))
        if now != then:
            now, then = (f"({form or 'no unit, at the start of a line'})" for form in (now, then))
            reason = f"It reported {name!r} in another form {now} than the baseline {then}: {line!r}.{advice.UNITS}"
            return replace(outcome, status="failed", reason=reason, metrics={})
    return outcome


def valid(outcome: Outcome, execution: Execution, ledger: LedgerView, fitness: Fitness) -> Outcome:
    """A candidate's outcome has failed if it drops a validity flag that the baseline has always kept.

    A metric that the task names is left to the task's own objectives and constraints.
    """
    if outcome.status != "ok" or execution.candidate == BASELINE:
        return outcome
    alike = (each for each in ledger.executions_of(BASELINE) if each.command == execution.command)
    baseline = [_folded(each.metrics) for each in alike if each.status == "ok"]
    now, named = _folded(outcome.metrics), set(map(fold, fitness.required))
    for name in sorted(baseline[0].keys() - named) if baseline else ():
        dropped = is_flag(name) and now.get(name, 0) < 1 and all(each.get(name) == 1 for each in baseline)
        if dropped and not _is_count(name, baseline[0], ledger):
            printed = next(key for each in ledger.executions_of(BASELINE) for key in each.metrics if fold(key) == name)
            said = f"{printed} = {now[name]:g}" if name in now else f"no {printed!r}"
            reason = f"It reported {said}, where the baseline has {printed} = 1, so its score does not count."
            return replace(outcome, status="failed", reason=reason, metrics={})
    return outcome


def _is_count(name: str, baseline: Mapping[str, float], ledger: LedgerView) -> bool:
    """`correct: 1` can also be one answer of many."""
    of_many = name in ("correct", "passed") and baseline.get("total", 1) > 1
    return of_many or any(_folded(each.metrics).get(name, 0) > 1 for each in ledger.finished)


def _folded(metrics: Mapping[str, float]) -> dict[str, float]:
    return {fold(name): value for name, value in metrics.items()}


def checked_baseline(outcome: Outcome, editable: tuple[str, ...]) -> Outcome:
    """A baseline that scored without opening any editable file has failed: no edit could change its score."""
    if outcome.status != "ok" or outcome.unread is None or set(outcome.unread) != set(editable):
        return outcome
    reason = (
        f"It was scored without opening any editable file ({', '.join(editable[:5])}), so edits would do nothing. "
        "The scorer probably imports the original code, through an editable install, an installed copy or a fixed "
        "path. Make it use the files in its current folder, for example with PYTHONPATH=. or PYTHONPATH=src before "
        "the command."
    )
    return replace(outcome, status="failed", reason=reason, metrics={})


def first_steps(task: Task) -> str:
    """What a node does before its first result, for a person who waits for that."""
    setup = "running the set-up command and " * bool(task.spec.environment.setup)
    return f"copying {len(task.members):,} files, then {setup}running the baseline"


def baseline_failure(outcome: Outcome, when: str = "") -> str:
    output = outcome.output[-OUTPUT_SHOWN:].strip()
    return f"The baseline failed{when}. {outcome.reason}" + (f"\n\nIts output ended:\n{output}" if output else "")
