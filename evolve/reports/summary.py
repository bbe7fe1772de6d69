"""A run in one document: what won, the evidence for it, and what it cost. docs/lineage.md lists the keys."""

from collections import Counter
from statistics import fmean

from evolve.core.records import BASELINE, UNCAPPED, UNFINISHED, Candidate, Credit, Gain, Idea, Verdict
from evolve.reports import tries
from evolve.reports.activity import activity
from evolve.reports.caveats import caveats, set_aside
from evolve.reports.documents import Document, credit_fields, title_fields
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun
from evolve.store.store import Store


def summary(store: Store, run: StoredRun) -> Document:
    objective = run.spec.fitness.objectives[0]
    verdict, settings = run.verdict, run.settings
    with store.read(run) as reader:
        baseline = _baseline_score(reader)
        front = _front(verdict)
        titles = reader.titles([*front, *filter(None, [verdict.simpler])])
        dropped = reader.some(Idea, verdict.dropped)
        return {
            "run": run.name,
            "task": run.task_name,
            "goal": run.spec.goal,
            "manual": run.spec.fitness.manual,
            "status": run.status,
            "stop_reason": run.stop_reason,
            **activity(reader),
            **_counts(reader),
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
            "best": _best(reader, baseline),
            "confirmations": verdict.confirmations,
            "held_out": _gain(verdict.held_out),
            "other_objectives": [_gain(gain) for gain in verdict.gains[1:] if verdict.candidate != BASELINE],
            "front": [
                {"candidate": candidate, **title_fields(titles[candidate]), "metrics": metrics}
                for candidate, metrics in front.items()
            ],
            "simpler": verdict.simpler
            and {
                "candidate": verdict.simpler,
                **title_fields(titles[verdict.simpler]),
                **_figures(verdict.simpler_gain),
            },
            "dropped": [{"idea": idea, "title": dropped[idea].title} for idea in verdict.dropped],
            "flagged": set_aside(reader),
            "noise": verdict.noise,
            "isolation": reader.isolations(),
            "cost": _cost(reader),
            "warnings": list(run.warnings),
            "notes": list(verdict.notes),
        }


def changes(reader: RunReader, candidate: Candidate) -> list[Document]:
    """A candidate's ideas in the order applied, with their effects, tuned values and, in the winner, shares."""
    carried = reader.carried([candidate])
    credits = reader.some(Credit, (idea.id for _, idea in carried.values()))
    first = tries.first_changes(reader, [credit.id for credit in credits.values() if credit.basis == "entangled"])
    shares = {credit.id: credit.share for credit in credits.values() if candidate.id == reader.run.verdict.candidate}
    return [
        {"idea": idea.id, "title": idea.title, "share": shares.get(idea.id), **credit_fields(credits.get(idea.id))}
        | {"first_change": first.get(idea.id), "knobs": edit.knobs}
        for edit, idea in map(carried.__getitem__, candidate.edits)
    ]


def _best(reader: RunReader, baseline: float | None) -> Document:
    verdict = reader.run.verdict
    candidate = reader.one(Candidate, verdict.candidate)
    carried = changes(reader, candidate)
    if verdict.candidate != BASELINE:
        figures = _figures(verdict.gains[0] if verdict.gains else None)
    elif reader.run.status == "finished" or verdict.gains:
        figures = _figures(None) | {"score": baseline, "gain": 0.0, "interval": [0.0, 0.0]}
    else:
        figures = _figures(None)
    return {
        "candidate": verdict.candidate,
        "ideas": [change["title"] for change in carried],
        **figures,
        "confirmed": verdict.confirmed and bool(figures["seeds"]),
        "caveats": caveats(reader, candidate),
        "estimate": verdict.estimate,
        "changes": carried,
    }


def _front(verdict: Verdict) -> dict[str, dict[str, float]]:
    """If the search's estimates leave a measured winner off the front, it is added with its scores on fresh seeds."""
    if not verdict.front or not verdict.gains or verdict.candidate in (BASELINE, *verdict.front):
        return verdict.front
    return {verdict.candidate: {gain.metric: gain.score for gain in verdict.gains}, **verdict.front}


def _figures(gain: Gain | None) -> Document:
    if gain is None:
        return {"score": None, "gain": None, "interval": None, "seeds": 0, "earlier": 0}
    evidence = {"interval": list(gain.interval), "seeds": gain.seeds, "earlier": gain.earlier}
    return {"score": gain.score, "gain": gain.gain, **evidence}


def _gain(gain: Gain | None) -> Document | None:
    return None if gain is None else {"metric": gain.metric, "baseline": gain.baseline, **_figures(gain)}


def _baseline_score(reader: RunReader) -> float | None:
    """The baseline's mean score. Beside a measured winner it is the one compared, so they differ by the gain."""
    verdict = reader.run.verdict
    if verdict.gains and verdict.candidate != BASELINE:
        return verdict.gains[0].baseline
    metric = reader.run.spec.fitness.objectives[0].name
    scores = [execution.metrics[metric] for execution in reader.successes(BASELINE)]
    return fmean(scores) if scores else None


def _counts(reader: RunReader) -> Document:
    by_status: Counter[str] = Counter()
    by_purpose: Counter[str] = Counter()
    for (status, purpose), count in reader.execution_counts().items():
        by_status[status] += count
        if status not in UNFINISHED:
            by_purpose[purpose] += count
    spent = sum(count for purpose, count in by_purpose.items() if purpose not in UNCAPPED)
    return {"executions": spent, "by_status": dict(by_status), "by_purpose": dict(by_purpose)}


def _cost(reader: RunReader) -> Document:
    seconds, cpu_seconds, seconds_saved = reader.execution_seconds()
    totals = reader.call_totals()
    models = filter(None, (*reader.run.settings.models, reader.run.settings.scoring_model))
    is_priced = all(model.knows_cost(model.name in totals.costed) for model in models)
    return {
        "seconds": reader.run.seconds,
        "execution_seconds": seconds,
        "cpu_seconds": cpu_seconds,
        "seconds_saved": seconds_saved,
        "calls": totals.calls,
        "tokens": totals.tokens,
        "cached_tokens": totals.cached_tokens,
        "dollars": totals.dollars if is_priced else None,
        "estimated": totals.estimated,
    }
