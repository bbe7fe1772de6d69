"""What a run knows beforehand: what was tried and learned on its task, and the user's own proxy."""

import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from evolve.core.attempts import attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.pace import paced
from evolve.core.records import Lesson, Trial
from evolve.evaluators.proxy.experience import idea_text
from evolve.ideation import lessons
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.task.functions import load_function
from evolve.task.task import Task

EARLIER_RUNS = 5
TRIALS_PER_RUN = 300


def history(store: Store, run: StoredRun) -> list[Trial]:
    """Imported logs, then the latest runs of the same task and first objective, oldest first."""
    earlier = _earlier_runs(store, run)[-EARLIER_RUNS:]
    return store.imported(run.task_name) + [trial for other in earlier for trial in _trials(store, other)]


def inherit_lessons(store: Store, run: StoredRun, ledger: Ledger) -> None:
    """Give a run that has a model, and no lessons yet, those of the latest such run that has any."""
    for other in reversed(_earlier_runs(store, run)) if run.settings.models and not ledger.lessons else ():
        with store.read(other) as reader:
            if reader.every(Lesson, status="current"):
                lessons.inherit(ledger, reader.ledger(), other.name)
                return


def own_proxy(task: Task) -> Callable[..., object] | None:
    if not task.spec.plugins.proxy:
        return None
    folder = tempfile.TemporaryDirectory()
    task.unpack(Path(folder.name))
    proxy = load_function("proxy", task.spec.plugins.proxy, task.functions, Path(folder.name))
    # The proxy may read files beside its module when it is called, so the folder lives as long as it does.
    weakref.finalize(proxy, folder.cleanup)
    return proxy


def _earlier_runs(store: Store, run: StoredRun) -> list[StoredRun]:
    objective = run.spec.fitness.objectives[0]
    others = (other for other in store.runs(run.task_name) if other.id < run.id)
    return [other for other in others if other.spec.fitness.objectives[0] == objective]


def _trials(store: Store, run: StoredRun) -> list[Trial]:
    ledger = store.ledger(run)
    trials = []
    for idea in paced(list(ledger.ideas.values())[-TRIALS_PER_RUN:], f"Reading the ideas of run {run.name!r}"):
        if tried := attempt_or_stop(ledger, run.spec.fitness.objectives[0], idea.id):
            trials.append(Trial(idea_text(idea), tried.change))
    return trials
