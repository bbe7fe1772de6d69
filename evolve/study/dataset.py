"""A run's ideas and outcomes as training data."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from evolve.core.attempts import Attempt, attempt
from evolve.core.ledger import Ledger
from evolve.core.records import number
from evolve.evaluators.proxy.experience import ProxyInput, idea_text
from evolve.task.spec import TaskSpec

_DEVIATIONS = 3  # of a difference's noise; at 2, one pair in twenty of equal ideas would pass
_NEIGHBOURS = 10  # later ideas that each is compared with: they met a similar program, and the file stays linear
_ROUNDING = 1e-12


def outcomes(ledger: Ledger, spec: TaskSpec) -> Iterator[dict[str, Any]]:
    """One row for each idea that had a full execution, in the order of those executions."""
    for tried in _attempts(ledger, spec):
        idea = ledger.ideas[tried.edit.idea]
        yield {
            "prompt": _prompt(spec),
            "completion": _words(ledger, tried),
            "idea": idea.id,
            "source": idea.source,
            "expected_gain": idea.expected_gain,
            "chance": idea.chance,
            "diff": ProxyInput.of(ledger, idea, tried.edit).diff,
            "status": tried.execution.status,
            "reason": tried.execution.reason,
            "change": tried.change if tried.change is not None and math.isfinite(tried.change) else None,
        }


def pairs(ledger: Ledger, spec: TaskSpec, noise: float) -> Iterator[dict[str, Any]]:
    """Preferences that noise does not explain. `noise` is the standard deviation of one execution's score."""
    attempts = _attempts(ledger, spec)
    for place, first in enumerate(attempts):
        for second, swap in product(attempts[place + 1 : place + 1 + _NEIGHBOURS], (False, True)):
            chosen, rejected = (second, first) if swap else (first, second)
            if _clearly_better(ledger, spec, chosen, rejected, noise):
                yield {
                    "prompt": _prompt(spec),
                    "chosen": _words(ledger, chosen),
                    "rejected": _words(ledger, rejected),
                    "chosen_idea": chosen.edit.idea,
                    "rejected_idea": rejected.edit.idea,
                }


def _clearly_better(ledger: Ledger, spec: TaskSpec, chosen: Attempt, rejected: Attempt, noise: float) -> bool:
    """A crash may be the implementation's fault and not the idea's, so it loses only to a clear gain."""
    if chosen.change is None or not _feasible(spec, chosen) or _words(ledger, chosen) == _words(ledger, rejected):
        return False
    parents = {ledger.candidates[tried.execution.candidate].parents[0] for tried in (chosen, rejected)}
    # A shared parent's score cancels in the difference.
    scores = 4 if len(parents) == 2 and rejected.change is not None else 2
    rounding = _ROUNDING * abs(chosen.execution.metrics[spec.fitness.objectives[0].name])
    return chosen.change - (rejected.change or 0.0) > _DEVIATIONS * noise * math.sqrt(scores) + rounding


def _feasible(spec: TaskSpec, tried: Attempt) -> bool:
    return not spec.fitness.broken(tried.execution.metrics)


def _attempts(ledger: Ledger, spec: TaskSpec) -> list[Attempt]:
    found = (attempt(ledger, spec.fitness.objectives[0], idea) for idea in ledger.ideas)
    return sorted(filter(None, found), key=lambda tried: number(tried.execution.id))


def _words(ledger: Ledger, tried: Attempt) -> str:
    return idea_text(ledger.ideas[tried.edit.idea])


def _prompt(spec: TaskSpec) -> str:
    name, sign = spec.fitness.objectives[0]
    return f"{spec.goal}\n\nPropose one change that {'raises' if sign > 0 else 'lowers'} {name}.\n"
