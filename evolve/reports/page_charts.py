"""The series behind the page's charts, which assets/charts.js draws. A chart with nothing to show is `None`.

A point is (x, y, hover text, the id of the record that a click opens).
"""

import math
from collections import defaultdict
from statistics import fmean, quantiles

from evolve.core.attempts import FULL_PURPOSES, SEARCHED, attempt
from evolve.core.records import BASELINE, Execution, number
from evolve.core.stats import capped
from evolve.core.text import one_line
from evolve.reports import wording
from evolve.reports.documents import Document
from evolve.reports.page_view import View

MAX_CURVES = 8  # of running executions; page.css has a colour for each

Point = tuple[float, float, str, str]

# A score this many interquartile ranges worse than the rest is an outlier. Drawn to scale, it would flatten the chart.
_OUTLIER_RANGES = 6


def charts(view: View) -> Document:
    return {
        "progress": _progress(view),
        "curves": _curves(view),
        "front": _front(view),
        "forecast": _forecast(view),
        "lineage": {
            "everything": _graph(view, list(view.ledger.candidates)),
            "ancestry": _graph(view, sorted(view.ancestry, key=number)),
        },
    }


def _progress(view: View) -> Document | None:
    name, sign = view.objective
    ran = [e for e in view.ledger.executions.values() if e.purpose in FULL_PURPOSES and e.finished]
    if not ran:
        return None
    signed = [(sign * capped(e.metrics[name]), e.candidate) for e in ran if e.status == "ok"]
    floor = _floor([score for score, _ in signed], [score for score, candidate in signed if candidate == BASELINE])
    series: dict[str, list[Point]] = {
        key: [] for key in ("search", "outliers", "winner", "baseline", "ablation", "barred", "failed", "stopped")
    }
    barred = {candidate for candidate in view.scores if _cannot_win(view, candidate)}
    for execution in ran:
        x, label = number(execution.id), f"{execution.id}, {view.label(execution.candidate)}"
        if execution.status != "ok":
            strip = series["stopped" if execution.status == "stopped" else "failed"]
            strip.append((x, 0, f"{label} ({execution.status})", execution.id))
            continue
        score = capped(execution.metrics[name])
        kind = "outliers" if sign * score < floor else "barred" if execution.candidate in barred else _series(execution)
        y = sign * max(sign * score, floor)
        series[kind].append((x, y, f"{label} ({wording.figure(score, view.noises[name])})", execution.id))
    return {"metric": one_line(name, 60), "best": _best_so_far(view, ran), **series}


def _series(execution: Execution) -> str:
    if execution.candidate == BASELINE:
        return "baseline"
    return {"confirmation": "winner", "ablation": "ablation"}.get(execution.purpose, "search")


def _floor(scores: list[float], references: list[float]) -> float:
    """The lowest score that is drawn to scale. Anything lower is an outlier, and is drawn at this height instead.

    The `references` are never outliers. Scores must be signed so that higher is better.
    """
    if len(scores) < 8:
        return -math.inf
    low, _, high = quantiles(scores)
    low = min([low, *references])
    reach = min(_OUTLIER_RANGES * (high - low), 2 * (max(scores) - low)) or 2 * (max(scores) - low)
    return low - reach if reach else -math.inf


def _best_so_far(view: View, ran: list[Execution]) -> list[tuple[int, float]]:
    name, sign = view.objective
    searched = [execution for execution in ran if execution.purpose in SEARCHED]
    steps: list[tuple[int, float]] = []
    for execution in (each for each in searched if each.status == "ok" and not view.ledger.is_barred(each.candidate)):
        if not view.run.spec.fitness.broken(execution.metrics):
            score = capped(execution.metrics[name])
            if not steps or sign * score > sign * steps[-1][1]:
                steps.append((number(execution.id), score))
    return [*steps, (number(searched[-1].id), steps[-1][1])] if steps else []


def _curves(view: View) -> Document:
    """The curves of the running executions, and that of the best candidate's latest execution to draw them over."""
    best = view.run.verdict.candidate
    scored = [e for e in view.ledger.executions_of(best) if e.status == "ok" and e.purpose in FULL_PURPOSES]
    reference = view.curve(scored[-1].id) if scored else None
    reference = reference if reference and len(reference["values"]) > 1 else None
    curves = (view.curve(each["id"]) for each in view.summary["running"][:MAX_CURVES])
    running = [curve | {"colour": place} for place, curve in enumerate(curves) if curve]
    return {
        "metric": one_line(view.objective.name, 60),
        "best": reference and reference | {"name": "baseline" if best == BASELINE else f"best ({best})"},
        "running": running,
        "hidden": not (
            wording.is_live(view.summary) and (running or reference)
        ),  # an open execution still needs `best`
    }


def _front(view: View) -> Document | None:
    front = {point["candidate"]: point["metrics"] for point in view.summary["front"]}
    names = [objective.name for objective in view.run.spec.fitness.objectives[:2]]
    if not front or len(names) < 2:
        return None
    series: dict[str, list[Point]] = {"front": [], "others": [], "barred": [], "baseline": [], "winner": []}
    for candidate, scores in (view.scores | front).items():
        point = scores[names[0]], scores[names[1]], view.label(candidate), candidate
        if candidate in front:
            series["front"].append(point)
        if candidate in (BASELINE, view.run.verdict.candidate):
            series["baseline" if candidate == BASELINE else "winner"].append(point)
        elif candidate not in front:
            series["barred" if _cannot_win(view, candidate) else "others"].append(point)
    directions = ("higher" if objective.sign > 0 else "lower" for objective in view.run.spec.fitness.objectives)
    return {
        "metrics": [f"{one_line(n, 60)} ({d} is better)" for n, d in zip(names, directions, strict=False)],
        **series,
    }


def _cannot_win(view: View, candidate: str) -> bool:
    return candidate != BASELINE and (view.ledger.is_barred(candidate) or view.breaks_a_constraint(candidate))


def _forecast(view: View) -> Document | None:
    measured = [
        (idea, idea.expected_gain, capped(tried.change))
        for idea in view.ledger.ideas.values()
        if idea.expected_gain is not None
        and (tried := attempt(view.ledger, view.objective, idea.id))
        and tried.change is not None
    ]
    floor = _floor([change for _, _, change in measured], [0])
    series: dict[str, list[Point]] = {"unselected": [], "selected": [], "outliers": []}
    for idea, forecast, change in measured:
        kind = "outliers" if change < floor else "unselected" if idea.must_run else "selected"
        hover = f"{one_line(idea.title, 60)} ({one_line(idea.source, 30)}): {wording.signed(change)}"
        series[kind].append((forecast, max(change, floor), hover, idea.id))
    return {"metric": one_line(view.objective.name, 60), **series} if measured else None


def _graph(view: View, candidates: list[str]) -> Document:
    """Lay out these candidates as a graph, with a column for each generation.

    The best candidate's ancestors are in the middle of each column, and the others are near their parents.
    """
    generations: dict[int, list[str]] = defaultdict(list)
    parents = {candidate: view.ledger.candidates[candidate].parents for candidate in candidates}
    for candidate in candidates:
        generations[view.ledger.candidates[candidate].generation].append(candidate)
    heights: dict[str, float] = {}
    for _, members in sorted(generations.items()):
        members.sort(key=lambda member: fmean([heights[parent] for parent in parents[member]] or [0]))
        main = [member for member in members if member in view.ancestry]
        others = [member for member in members if member not in view.ancestry]
        column = others[: len(others) // 2] + main + others[len(others) // 2 :]
        middle = len(others) // 2 + (len(main) - 1) / 2
        heights |= {member: place - middle for place, member in enumerate(column)}
    places = {candidate: place for place, candidate in enumerate(candidates)}
    return {
        "nodes": [
            (view.ledger.candidates[node].generation, heights[node], view.label(node), node, _kind(view, node))
            for node in candidates
        ],
        "edges": [(places[parent], places[child]) for child in candidates for parent in parents[child]],
    }


def _kind(view: View, candidate: str) -> str:
    if candidate == BASELINE:
        return "baseline"
    if candidate in view.ancestry:
        return "winner" if candidate == view.run.verdict.candidate else "ancestor"
    return "scored" if candidate in view.scores else "failed" if view.failure(candidate) else "unscored"
