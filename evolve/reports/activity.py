"""What a run is doing now, and for about how long it will go on."""

import math
import time

from evolve.core.phase import Phase
from evolve.core.records import UNCAPPED, UNFINISHED, Call, Execution, Idea, Log
from evolve.reports.documents import Document, title_fields
from evolve.store.queries import RunReader


def activity(reader: RunReader) -> Document:
    """A run that was cut off still has rows that say "running". Nothing is, so they are left out."""
    run = reader.run
    running = reader.every(Execution, status="running") if run.is_live or run.status == "waiting" else []
    if run.phase is Phase.ABLATION:
        running = [execution for execution in running if execution.purpose == "ablation"]
    return {
        "phase": run.phase.value,
        "running": _executions(reader, running),
        "calls_in_flight": _calls(reader) if run.is_live else [],
        "seconds_left": _seconds_left(reader, running) if run.is_live else None,
    }


def _executions(reader: RunReader, running: list[Execution]) -> list[Document]:
    titles = reader.titles(execution.candidate for execution in running)
    logs = reader.some(Log, (execution.id for execution in running))
    return [
        {
            **{key: getattr(execution, key) for key in ("id", "candidate", "purpose", "stage", "seed")},
            **title_fields(titles[execution.candidate]),
            "seconds": elapsed(execution) if reader.run.is_live else None,
            "curve": list(logs.get(execution.id, Log(execution.id)).curve),
        }
        for execution in running
    ]


def elapsed(execution: Execution) -> float | None:
    """For how long a running execution has run. `None` until its worker has first reported."""
    return None if execution.started_at is None else max(0.0, time.time() - execution.started_at)


def _calls(reader: RunReader) -> list[Document]:
    """A running call of kind "score" is left out, since it only holds an execution's allowance."""
    calls = [call for call in reader.every(Call, status="running") if call.kind != "score"]
    ideas = reader.some(Idea, (call.idea for call in calls if call.idea))
    return [
        {"id": call.id, "purpose": call.kind, "model": call.model, "idea": call.idea}
        | {"title": ideas[call.idea].title if call.idea else None}
        for call in calls
    ]


def _seconds_left(reader: RunReader, running: list[Execution]) -> float | None:
    """A search goes on at its pace so far until its budget is spent. Later phases have only their queue to finish."""
    run, counts = reader.run, reader.execution_counts().items()
    is_capped = run.settings.max_hours and run.phase is not Phase.ABLATION
    cap = (run.settings.max_hours or 0) * 3600 - run.seconds if is_capped else math.inf
    usual, left = reader.usual_seconds(), math.inf
    if usual is not None and run.phase is Phase.SEARCH:
        spent = sum(n for (status, purpose), n in counts if status not in UNFINISHED and purpose not in UNCAPPED)
        left = (run.settings.executions - spent) * run.seconds / max(1, spent + len(running) / 2)
    elif usual is not None and running and run.phase is not Phase.BASELINE:
        queued = sum(n for (status, _), n in counts if status == "queued")
        left = queued * usual / len(running) + max(0, usual - min(elapsed(each) or 0 for each in running))
    return None if min(cap, left) == math.inf else max(0.0, min(cap, left))
