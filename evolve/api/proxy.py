"""Imported logs, the proxy's record, and a run as training data. docs/proxy.md and docs/rewards.md have the keys."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from evolve.api.files import write_file
from evolve.errors import InputError
from evolve.evaluators.proxy.trust import proxy_record
from evolve.evaluators.screening import stage_records
from evolve.study import dataset as training_data
from evolve.study.logs import read_log
from evolve.study.proxy_check import check, leak_warning
from evolve.task.load import read_spec

Direction = Literal["maximize", "minimize"]


def check_proxy(file: str | Path, direction: Direction, *, score: str | None = None) -> dict[str, Any]:
    """Predict each row of a log from earlier rows only. `score` names the score's column, where that is unclear."""
    history = read_log(Path(file), _sign(direction), score)
    return {**asdict(check(history)), "score": history.column}


def import_log(
    file: str | Path,
    direction: Direction | None = None,
    *,
    task: str | Path = ".",
    score: str | None = None,
    db: str | None = None,
) -> dict[str, Any]:
    """Add a log to a task's history, all or nothing. The direction is that of the task file by default."""
    from evolve.store.store import Store

    spec, folder = read_spec(task), Path(task).expanduser().resolve()
    name = spec.name or (folder if folder.is_dir() else folder.parent).name
    objective = spec.fitness.objectives[0]
    sign = objective.sign if direction is None else _sign(direction)
    history = read_log(Path(file), sign, score, objective.name)
    if history.backwards:
        raise InputError(
            f"Nearly every kept row of {file} has a {'lower' if sign > 0 else 'higher'} {history.column} than its "
            f"parent, so nothing was imported. Did you mean --{'minimize' if sign > 0 else 'maximize'}?"
        )
    with Store(db, create=True) as store:
        added = store.add_imported(name, history.trials)
    return {
        "task": name,
        "score": history.column,
        "ideas": len(history.trials),
        "crashes": sum(trial.change is None for trial in history.trials),
        "added": added,
        "warnings": [*history.warnings, *filter(None, [leak_warning(history)])],
    }


def proxy_status(run: str, *, db: str | None = None) -> dict[str, Any]:
    """How the proxy's stored predictions fared, and each screening stage's cost and agreement."""
    from evolve.store.store import Store

    with Store(db) as store:
        found = store.run(run)
        ledger = store.ledger(found)
    record = asdict(proxy_record(ledger, found.spec.fitness))
    measured = record.pop("skill")
    stages = [asdict(stage) for stage in stage_records(ledger, found.spec.fitness)]
    return {"run": found.name, "proxy": record | measured, "stages": stages}


def dataset(run: str, to: str | Path, *, pairs: bool = False, db: str | None = None) -> dict[str, Any]:
    """Write a run's outcomes, or preference pairs, as JSON Lines. A file that exists is never overwritten."""
    from evolve.store.store import Store

    with Store(db) as store:
        found = store.run(run)
        ledger, noise = store.ledger(found), found.verdict.noise
        if not pairs:
            rows = training_data.outcomes(ledger, found.spec)
        elif noise is None:
            raise InputError(f"The run {run!r} has not measured its noise, so no pair can be said to exceed it.")
        else:
            rows = training_data.pairs(ledger, found.spec, noise)
        lines = [json.dumps(row, allow_nan=False) + "\n" for row in rows]
    write_file(Path(to), "".join(lines).encode(), replace=False)
    return {"run": found.name, "path": str(to), "rows": len(lines), "noise": noise}


def _sign(direction: str) -> int:
    if direction not in ("maximize", "minimize"):
        raise InputError(f"The direction must be 'maximize' or 'minimize', not {direction!r}.")
    return 1 if direction == "maximize" else -1
