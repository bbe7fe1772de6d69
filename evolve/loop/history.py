"""What a run knows beforehand: what was tried on its task, and the user's own proxy."""

import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from evolve.core.attempts import attempt_or_stop
from evolve.core.pace import paced
from evolve.core.records import Trial
from evolve.evaluators.proxy.experience import idea_text
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.task.functions import load_function
from evolve.task.task import Task

EARLIER_RUNS = 5
TRIALS_PER_RUN = 300


def history(store: Store, run: StoredRun) -> list[Trial]:
    """Imported logs, then the latest runs of the same task and first objective, oldest first."""
    objective = run.spec.fitness.objectives[0]
    earlier = [
        other
        for other in store.runs(run.task_name)
        if other.id < run.id and other.spec.fitness.objectives[0] == objective
    ]
    return store.imported(run.task_name) + [
        trial for other in earlier[-EARLIER_RUNS:] for trial in _trials(store, other)
    ]


def own_proxy(task: Task) -> Callable[..., object] | None:
    if not task.spec.plugins.proxy:
        return None
    folder = tempfile.TemporaryDirectory()
    task.unpack(Path(folder.name))
    proxy = load_function("proxy", task.spec.plugins.proxy, task.functions, Path(folder.name))
    # The proxy may read files beside its module when it is called, so the folder lives as long as it does.
    weakref.finalize(proxy, folder.cleanup)
    return proxy


def _trials(store: Store, run: StoredRun) -> list[Trial]:
    ledger = store.ledger(run)
    trials = []
    for idea in paced(list(ledger.ideas.values())[-TRIALS_PER_RUN:], f"Reading the ideas of run {run.name!r}"):
        if tried := attempt_or_stop(ledger, run.spec.fitness.objectives[0], idea.id):
            trials.append(Trial(idea_text(idea), tried.change))
    return trials
