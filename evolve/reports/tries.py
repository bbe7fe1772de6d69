"""What happened when ideas were first tried."""

from collections.abc import Collection
from statistics import fmean

from evolve.core.attempts import SEARCHED
from evolve.core.records import Edit
from evolve.core.stats import capped
from evolve.store.queries import RunReader


def failures(reader: RunReader, edits: dict[str, Edit]) -> dict[str, str]:
    """How the latest try ended, for each idea that was tried and never gave a score, by the idea's id."""
    reasons, worked = {}, set()
    for tried in (each for each in reader.tries() if each.edit in edits):
        idea = edits[tried.edit].idea
        if tried.status == "ok":
            worked.add(idea)
        else:
            ending = "gave no score." if tried.status == "stopped" else "failed:"
            reasons[idea] = f"Execution {tried.execution} {ending} {tried.reason or tried.status}"
    return {idea: reason for idea, reason in reasons.items() if idea not in worked}


def first_changes(reader: RunReader, ideas: Collection[str]) -> dict[str, float]:
    """How much each idea's first score improved on the mean score of the candidate that it was tried on.

    Each figure rests on a single execution of the idea, so it includes that execution's noise.
    """
    owners = {edit.id: idea for idea in ideas for edit in reader.every(Edit, idea=idea)}
    name, sign = reader.run.spec.fitness.objectives[0]
    changes = {}
    for tried in reader.tries() if owners else ():
        idea = owners.get(tried.edit)
        if idea is None or idea in changes or tried.status != "ok":
            continue
        if scores := [execution.metrics[name] for execution in reader.successes(tried.parent, SEARCHED)]:
            changes[idea] = sign * (capped(tried.metrics[name]) - fmean(map(capped, scores)))
    return changes
