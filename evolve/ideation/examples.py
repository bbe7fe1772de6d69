"""Puts a scorer's scores and feedback for single examples into words for the model."""

from collections.abc import Iterable

from evolve.core.objectives import Objective
from evolve.core.records import Log
from evolve.core.text import one_line
from evolve.operators.prompting import fitting

_NAMED = 12


def failures(log: Log, objective: Objective, room: int) -> list[str]:
    """Those that did not get the execution's best score, worst first. If all scored alike, those with feedback."""
    ranked = sorted(log.examples, key=lambda example: objective.sign * log.examples[example])
    behind = [example for example in ranked if log.examples[example] != log.examples[ranked[-1]]]
    chosen = behind or [example for example in ranked if example in log.example_feedback]
    return _within([_line(log, example, "") for example in chosen], room)


def differences(log: Log, parent: Log, objective: Objective, room: int) -> dict[str, str]:
    """Where an execution differs from its parent's, by label."""
    shared = (example for example in log.examples if example in parent.examples)
    changes = {example: objective.sign * (log.examples[example] - parent.examples[example]) for example in shared}
    ranked = sorted(changes, key=changes.__getitem__)
    worse = [_line(log, each, f" (was {parent.examples[each]:.4g})") for each in ranked if changes[each] < 0]
    return {
        "Better on the examples": named([example for example in reversed(ranked) if changes[example] > 0]),
        "Worse on the examples": "\n".join(_within(worse, room)),
    }


def named(examples: Iterable[str]) -> str:
    names = list(examples)
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _line(log: Log, example: str, remark: str) -> str:
    feedback = one_line(log.example_feedback.get(example, ""))
    return f"- {example}: {log.examples[example]:.4g}{remark}" + f". {feedback}" * bool(feedback)


def _within(lines: list[str], room: int) -> list[str]:
    kept = fitting(lines, room) or lines[:1]
    return kept + [f"- and {len(lines) - len(kept)} more"] * (len(kept) < len(lines))
