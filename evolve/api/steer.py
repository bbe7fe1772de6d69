"""What a person can do to a run, live or stopped."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Execution
from evolve.core.text import one_line, read_bytes
from evolve.errors import InputError
from evolve.loop import inbox, manual
from evolve.loop.state import claimed
from evolve.store.store import Store
from evolve.task.starters import MAX_IDEA_BYTES, MAX_TITLE, WrittenIdea, parse_idea

MAX_GUIDANCE = 4000


def add(
    name: str,
    text: str | None = None,
    *,
    file: str | Path | None = None,
    expected_gain: float | None = None,
    chance: float | None = None,
    db: str | None = None,
) -> dict[str, Any]:
    """`text` is the idea in words; its first line is the title. `file` is a patch, or Markdown as in `ideas/`."""
    written = _written(text, file)
    if (chance is not None and not 0 <= chance <= 1) or not math.isfinite(expected_gain or 0):
        raise InputError("The chance must be between 0 and 1, and the expected gain a finite number.")
    forecast = {"expected_gain": expected_gain, "chance": chance}
    body = asdict(written) | {key: value for key, value in forecast.items() if value is not None}
    with Store(db) as store:
        run = store.run(name)
        can_implement = bool(run.settings.models or run.spec.agent or run.spec.fitness.manual)
        answer = inbox.send(store, run, "add", body)
        return answer | {"run_status": run.status, "needs_model": not (written.diff or can_implement)}


def ban(name: str, idea: str, *, db: str | None = None) -> dict[str, Any]:
    return _send(name, db, "ban", idea=idea)


def clear(name: str, idea: str, *, db: str | None = None) -> dict[str, Any]:
    return _send(name, db, "clear", idea=idea)


def guide(name: str, text: str | None, *, db: str | None = None) -> dict[str, Any]:
    """Add to the guidance that every later prompt carries. `None` clears it."""
    if text is not None and not 0 < len(text.strip()) <= MAX_GUIDANCE:
        raise InputError(f"Guidance must have between 1 and {MAX_GUIDANCE} characters.")
    return _send(name, db, "guide", text=text)


def stop(name: str, *, now: bool = False, db: str | None = None) -> dict[str, Any]:
    return _send(name, db, "stop", now=now)


def ask(name: str, *, db: str | None = None) -> dict[str, Any]:
    """Hand out the next experiment. Its `execution` is `None` if there is none; `waiting` lists those still out."""
    with Store(db) as store:
        run = store.run(name)
        if run.spec.fitness.manual:
            with claimed(name, db) as state:
                handed = manual.hand_out(state)
                state.save()
        else:
            handed = inbox.send(store, run, "ask", {})["execution"]
        run, ledger = store.run(name), store.ledger(run)
        experiments = {e.id: _experiment(ledger, e) for e in manual.waiting(ledger, run.spec.fitness.manual)}
    return {
        **experiments.pop(handed or "", {"execution": None}),
        "metrics": [objective.name for objective in run.spec.fitness.objectives],
        "waiting": list(experiments.values()),
        "run_status": run.status,
    }


def tell(
    name: str,
    execution: str,
    score: float | Mapping[str, float] | None = None,
    *,
    failed: str | None = None,
    note: str = "",
    db: str | None = None,
) -> dict[str, Any]:
    if (score is None) == (not failed):
        raise InputError("Give either the score or, with --failed, the reason why there is none.")
    try:
        named = {} if score is None else score if isinstance(score, Mapping) else {"": score}
        metrics = {metric: float(value) for metric, value in named.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"A score must be a number: {error}.") from error
    return _send(name, db, "tell", execution=execution, metrics=metrics, failed=failed, note=note)


def _send(name: str, db: str | None, kind: str, **body: Any) -> dict[str, Any]:
    with Store(db) as store:
        return inbox.send(store, store.run(name), kind, body)


def _written(text: str | None, file: str | Path | None) -> WrittenIdea:
    words = (text or "").strip()
    if len(words) > MAX_IDEA_BYTES:
        raise InputError(f"An idea may have at most {MAX_IDEA_BYTES // 2**20} MB.")
    if not words and file is None:
        raise InputError("Give the idea in words, or as a patch or a Markdown file with --file.")
    written = WrittenIdea("") if file is None else parse_idea(read_bytes(Path(file), MAX_IDEA_BYTES), str(file))
    if not words:
        return written
    first, _, rest = words.partition("\n")
    rationale = words if len(first) > MAX_TITLE else rest.strip()
    return replace(written, title=one_line(first, MAX_TITLE), rationale=rationale or written.rationale)


def _experiment(ledger: Ledger, execution: Execution) -> dict[str, Any]:
    return {
        "execution": execution.id,
        "candidate": execution.candidate,
        "purpose": execution.purpose,
        "baseline": execution.candidate == BASELINE,
        "ideas": [
            {"id": idea.id, "title": idea.title, "rationale": idea.rationale}
            for idea in ledger.ideas_in(execution.candidate)
        ],
    }
