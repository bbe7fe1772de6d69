"""Starts, resumes, ablates and checks runs."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evolve.api.options import Options, StartOptions, settings_for
from evolve.core.ledger import Ledger
from evolve.core.pace import announced
from evolve.core.settings import Settings
from evolve.core.text import one_line
from evolve.errors import InputError
from evolve.loop import check as dry_run
from evolve.loop import drive, inbox
from evolve.loop.data import check_data, warn_if_data_changed
from evolve.loop.opening import first_ledger, retry_baseline
from evolve.loop.searching import Watch
from evolve.loop.state import RunState, claimed, log
from evolve.loop.warnings import opening_warnings
from evolve.search.search import minimum_executions
from evolve.store.database import parse_url, sqlite_path
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.store.writer import Writer
from evolve.task.load import Function, load_task
from evolve.task.task import Task

Named = Callable[[str], None] | None
MAX_NAME = 100


def start(
    task: str | Path,
    options: StartOptions,
    *,
    fitness: Function | None = None,
    operators: Sequence[Function] = (),
    proxy: Function | None = None,
    name: str | None = None,
    db: str | None = None,
    start_from: str | None = None,
    watch: Watch = None,
    named: Named = None,
) -> str:
    """Run to the end and return the run's name. `named` learns the name early, once the run is stored."""
    if name is not None:
        check_name(name)
    loaded = load_task(task, fitness=fitness, proxy=proxy, operators=operators, exclude=sqlite_path(parse_url(db)))
    settings = settings_for(loaded.spec, None, options)
    with _earlier(start_from, db) as earlier, announced("Applying the first ideas"):
        ledger = first_ledger(loaded, earlier)
    with Store(db, create=True) as store:
        with announced("Storing the task"):
            run = store.create_run(name or _free_name(store, loaded), loaded, settings, ledger.drain())
        with Writer(store, run) as writer:
            state = RunState(store, writer)
            if named:
                named(run.name)
            check_data(state, settings)
            for warning in opening_warnings(loaded, settings, ledger):
                state.warn(warning)
            _go(state, watch)
    return run.name


def resume(
    name: str,
    options: Options,
    *,
    db: str | None = None,
    allow_changed_data: bool = False,
    watch: Watch = None,
    named: Named = None,
) -> None:
    with claimed(name, db) as state:
        run = state.run
        settings = settings_for(run.spec, run.settings, options)
        if settings.executions < (spent := state.ledger.spent):
            raise InputError(f"--executions is the new total, and the run has already used or planned {spent}.")
        if named:
            named(name)
        inbox.answer_all(state)
        if run.status == "finished" and _has_nothing_new(state, settings):
            state.save()
            log.info("The run had already finished. To go on, raise a cap, for example with --executions.")
            return
        check_data(state, settings, allow_changed_data)
        state.update(settings=settings)
        retry_baseline(state.ledger)
        _go(state, watch)


def ablate(
    name: str,
    *,
    db: str | None = None,
    executions: int | None = None,
    workers: int | None = None,
    allow_changed_data: bool = False,
    ideas: Sequence[str] = (),
) -> None:
    with claimed(name, db) as state:
        run = state.run
        if run.spec.fitness.manual:
            raise InputError("Ablation executes programs, and this task is measured by a person.")
        if not run.verdict.gains:
            raise InputError(f"Run {name!r} has no confirmed winner to take apart yet. Resume it first.")
        settings = settings_for(run.spec, run.settings, {"workers": workers})
        check_data(state, settings, allow_changed_data)
        drive.ablate(state, executions, settings, [ideas] if isinstance(ideas, str) else ideas)


def check(task: str | Path, options: StartOptions, repeats: int, fitness: Function | None = None) -> dict[str, Any]:
    if not 2 <= repeats <= 1000:
        raise InputError("--repeats must be between 2 and 1000: the noise shows only between executions.")
    loaded = load_task(task, fitness=fitness)
    if loaded.spec.fitness.manual:
        raise InputError("The task file is valid. A manual task has no baseline that a check could run.")
    settings = settings_for(loaded.spec, None, options)
    with announced("Applying the first ideas"):
        ledger = first_ledger(loaded)
    return dry_run.check(loaded, settings, ledger, repeats)


def check_name(name: str) -> None:
    if not name or name != one_line(name) or len(name) > MAX_NAME:
        raise InputError(f"A run's name is one line of 1 to {MAX_NAME} printable characters, which {name!r} is not.")


def _go(state: RunState, watch: Watch) -> None:
    run = state.run
    if run.spec.fitness.manual:
        state.update(status="waiting", stop_reason=None)
        state.save()
        return
    log.info(f"Run {run.name!r}: up to {run.settings.executions} executions, {run.settings.workers} at once.")
    if not run.settings.models and not run.settings.scoring_model:
        log.info("No model is named, so nothing is sent anywhere: the run works with the starter ideas alone.")
    drive.search(state, watch)
    warn_if_data_changed(state)


def _has_nothing_new(state: RunState, settings: Settings) -> bool:
    run, ledger = state.run, state.ledger
    same = settings == run.settings.model_copy(update={"workers": settings.workers, "address": settings.address})
    added = any(idea.origin == "added" for idea in ledger.queue("ready") + ledger.queue("proposed"))
    uncapped = not (settings.max_hours or settings.max_tokens or settings.max_dollars)
    room = len(ledger.executions) + minimum_executions(run.spec) <= settings.executions
    if settings.models and uncapped and room:  # the model had given up, and gets another chance
        return False
    return same and not added and not ledger.is_barred(run.verdict.candidate)


@contextmanager
def _earlier(name: str | None, db: str | None) -> Iterator[tuple[StoredRun, Ledger] | None]:
    if name is None:
        yield None
        return
    with Store(db) as store:
        run = store.run(name)
        yield run, store.ledger(run)


def _free_name(store: Store, task: Task) -> str:
    stem = re.sub(r"[^\w.]+", "-", task.name).strip("-")[: MAX_NAME - 10] or "run"
    taken = set(store.names())
    return next(name for number in itertools.count(1) if (name := f"{stem}-{number}") not in taken)
