"""A run in one document: what won, the evidence for it, and what it cost. docs/lineage.md lists the keys."""

from collections import Counter
from statistics import fmean

from sqlalchemy import Integer, cast, func, select

from evolve.core.records import BASELINE, Candidate, Credit, Execution, Gain
from evolve.reports import tries
from evolve.reports.lookup import FULL_PURPOSES, Document, Lookup, credit_fields
from evolve.store import schema
from evolve.store.run import StoredRun
from evolve.store.store import Store

_OUTSIDE_THE_CAP = ("ablation", "manual")
_UNFINISHED = ("queued", "running")


def summary(store: Store, run: StoredRun) -> Document:
    objective = run.spec.fitness.objectives[0]
    verdict, settings = run.verdict, run.settings
    with store.database.read() as connection:
        lookup = Lookup(connection, run)
        baseline = _baseline_score(lookup)
        titles = lookup.titles([*verdict.front, *filter(None, [verdict.simpler])])
        return {
            "run": run.name,
            "task": run.task_name,
            "goal": run.spec.goal,
            "manual": run.spec.fitness.manual,
            "status": run.status,
            "stop_reason": run.stop_reason,
            **_counts(lookup),
            "budget": {
                "executions": settings.executions,
                "hours": settings.max_hours,
                "tokens": settings.max_tokens,
                "dollars": settings.max_dollars,
            },
            "strategy": settings.strategy,
            "models": [model.name for model in settings.models],
            "metric": objective.name,
            "direction": "maximize" if objective.sign > 0 else "minimize",
            "baseline": baseline,
            "best": _best(lookup, baseline),
            "confirmations": verdict.confirmations,
            "held_out": _gain(verdict.held_out),
            "other_objectives": [_gain(gain) for gain in verdict.gains[1:] if verdict.candidate != BASELINE],
            "front": [
                {"candidate": candidate, "ideas": titles[candidate], "metrics": metrics}
                for candidate, metrics in verdict.front.items()
            ],
            "simpler": verdict.simpler
            and {"candidate": verdict.simpler, "ideas": titles[verdict.simpler], **_figures(verdict.simpler_gain)},
            "noise": verdict.noise,
            "isolation": _isolation(lookup),
            "cost": _cost(lookup),
            "warnings": list(run.warnings),
            "notes": list(verdict.notes),
        }


def changes(lookup: Lookup, candidate: Candidate) -> list[Document]:
    """A candidate's ideas in the order applied, each with its effect and its tuned values."""
    carried = lookup.carried([candidate])
    credits = lookup.some(Credit, (idea.id for _, idea in carried.values()))
    first = tries.first_changes(lookup, [credit.id for credit in credits.values() if credit.basis == "entangled"])
    return [
        {"idea": idea.id, "title": idea.title, **credit_fields(credits.get(idea.id))}
        | {"first_change": first.get(idea.id), "knobs": edit.knobs}
        for edit, idea in map(carried.__getitem__, candidate.edits)
    ]


def _best(lookup: Lookup, baseline: float | None) -> Document:
    verdict = lookup.run.verdict
    carried = changes(lookup, lookup.one(Candidate, verdict.candidate))
    if verdict.candidate != BASELINE:
        figures = _figures(verdict.gains[0] if verdict.gains else None)
    elif lookup.run.status == "finished" or verdict.gains:
        figures = _figures(None) | {"score": baseline, "gain": 0.0, "interval": [0.0, 0.0]}
    else:
        figures = _figures(None)
    return {
        "candidate": verdict.candidate,
        "ideas": [change["title"] for change in carried],
        **figures,
        "confirmed": verdict.confirmed and bool(figures["seeds"]),
        "estimate": verdict.estimate,
        "changes": carried,
    }


def _figures(gain: Gain | None) -> Document:
    if gain is None:
        return {"score": None, "gain": None, "interval": None, "seeds": 0}
    return {"score": gain.score, "gain": gain.gain, "interval": list(gain.interval), "seeds": gain.seeds}


def _gain(gain: Gain | None) -> Document | None:
    return None if gain is None else {"metric": gain.metric, "baseline": gain.baseline, **_figures(gain)}


def _baseline_score(lookup: Lookup) -> float | None:
    """Beside a winner, from the same seeds as its score, so that the two differ by the gain."""
    verdict = lookup.run.verdict
    if verdict.gains and verdict.candidate != BASELINE:
        return verdict.gains[0].baseline
    metric = lookup.run.spec.fitness.objectives[0].name
    executions = lookup.every(Execution, candidate=BASELINE, status="ok")
    scores = [execution.metrics[metric] for execution in executions if execution.purpose in FULL_PURPOSES]
    return fmean(scores) if scores else None


def _counts(lookup: Lookup) -> Document:
    table = schema.executions
    groups = (table.c.status, table.c.purpose)
    query = select(*groups, func.count()).where(table.c.run_id == lookup.run.id).group_by(*groups).order_by(*groups)
    by_status: Counter[str] = Counter()
    by_purpose: Counter[str] = Counter()
    for status, purpose, count in lookup.connection.execute(query):
        by_status[status] += count
        if status not in _UNFINISHED:
            by_purpose[purpose] += count
    spent = sum(count for purpose, count in by_purpose.items() if purpose not in _OUTSIDE_THE_CAP)
    return {"executions": spent, "by_status": dict(by_status), "by_purpose": dict(by_purpose)}


def _isolation(lookup: Lookup) -> list[str]:
    table = schema.executions
    query = select(table.c.isolation).distinct().where(table.c.run_id == lookup.run.id)
    return sorted(filter(None, lookup.connection.scalars(query)))


def _cost(lookup: Lookup) -> Document:
    """A call in flight holds what is reserved for it, not what it cost, and is left out."""
    executions, calls, run = schema.executions.c, schema.calls.c, lookup.run
    work = select(func.sum(executions.seconds), func.sum(executions.cpu_seconds)).where(executions.run_id == run.id)
    seconds, cpu_seconds = lookup.connection.execute(work).one()
    usage = select(
        func.count(),
        func.sum(calls.prompt_tokens + calls.completion_tokens),
        func.sum(calls.dollars),
        func.max(cast(calls.estimated, Integer)),
    ).where(calls.run_id == run.id, calls.status != "running", calls.kind != "review")
    count, tokens, dollars, estimated = lookup.connection.execute(usage).one()
    priced = all(model.input_price is not None or model.output_price is not None for model in run.settings.models)
    return {
        "seconds": run.seconds,
        "execution_seconds": seconds or 0.0,
        "cpu_seconds": cpu_seconds or 0.0,
        "calls": count,
        "tokens": int(tokens or 0),
        "dollars": (dollars or 0.0) if priced else None,
        "estimated": bool(estimated),
    }
