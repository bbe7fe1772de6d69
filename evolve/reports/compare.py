"""Two runs side by side."""

import math

from evolve.reports.documents import Document
from evolve.reports.listings import ideas
from evolve.reports.summary import summary
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.task.task import TASK_FILE, Task

_SCORING_KEYS = {"command", "function", "manual", "judge", "hidden", "maximize", "minimize", "constraints"}


def compare(store: Store, first: StoredRun, second: StoredRun) -> Document:
    """Both runs' summaries, and the ideas that they share.

    `difference` is the second run's gain minus the first's, or `None` unless both were measured and are comparable.
    """
    summaries = [summary(store, run) for run in (first, second)]
    reasons = _why_incomparable(store.task(first), store.task(second))
    earlier = {idea["title"]: idea for idea in ideas(store, first)}
    return {
        "runs": summaries,
        "comparable": not reasons,
        "reasons": reasons,
        "difference": None if reasons else _difference(summaries[0]["best"], summaries[1]["best"]),
        "shared_ideas": [
            {"title": idea["title"]} | {key: [other[key], idea[key]] for key in ("id", "effect", "in_winner")}
            for idea in ideas(store, second)
            if (other := earlier.get(idea["title"]))
        ],
    }


def _why_incomparable(one: Task, other: Task) -> list[str]:
    """The reasons, if any, why gains on these two tasks cannot be compared."""
    reasons = []
    scoring = [task.spec.fitness.model_dump(include=_SCORING_KEYS) for task in (one, other)]
    if keys := [key for key in scoring[0] if scoring[0][key] != scoring[1][key]]:
        reasons.append(f"They are scored differently: [fitness] differs in {', '.join(keys)}.")
    if one.functions.get("fitness") != other.functions.get("fitness"):
        reasons.append("They were passed different fitness functions.")
    if one.spec.data != other.spec.data:
        reasons.append("They name different data.")
    files = [_scored_files(task) for task in (one, other)]
    if paths := sorted(path for path in files[0].keys() | files[1].keys() if files[0].get(path) != files[1].get(path)):
        more = f" and {len(paths) - 5:,} more" if len(paths) > 5 else ""
        reasons.append(f"They started from different files: {', '.join(paths[:5])}{more}.")
    return reasons


def _scored_files(task: Task) -> dict[str, bytes | str]:
    """The files that can affect a score. Starter ideas cannot, and the task file's scoring keys are compared apart."""
    return {
        path: member.linkname or task.read(path)
        for path, member in task.members.items()
        if path != TASK_FILE and not path.startswith("ideas/")
    }


def _difference(first: Document, second: Document) -> Document | None:
    """The difference of two gains, with Banerjee's interval, which covers at least 95% if the runs are independent.

    Its half-width is the root of the summed squares of the two gains' half-widths.
    """
    if first["gain"] is None or second["gain"] is None:
        return None
    gain = second["gain"] - first["gain"]
    reach = math.hypot(*((best["interval"][1] - best["interval"][0]) / 2 for best in (first, second)))
    return {"gain": gain, "interval": [gain - reach, gain + reach]}
