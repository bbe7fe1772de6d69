"""The waterfall and the ideas' intervals. They are drawn in HTML, so that their titles wrap and are links."""

from itertools import accumulate

from evolve.reports import wording
from evolve.reports.documents import Document
from evolve.reports.page_view import View


def waterfall(view: View) -> Document:
    """The steps from the baseline to the best candidate, the largest share first. Without shares, they have no bars."""
    summary, best = view.summary, view.summary["best"]
    changes = sorted(best["changes"], key=lambda change: -(change["share"] or 0))
    noise = wording.reach(best["interval"]) or summary["noise"]
    start, shown = wording.figure(summary["baseline"], noise), wording.shares(changes, noise)
    if not shown or summary["baseline"] is None:
        end = wording.figure(best["estimate"] if best["score"] is None else best["score"], noise)
        return {"start": start, "end": end, "bar": None, "steps": [c | {"bar": None, "shown": ""} for c in changes]}
    levels = [0.0, *accumulate(change["share"] for change in changes)]
    least, most = min(levels), max(levels)

    def bar(one: float, other: float) -> str:
        left, right = sorted(_percent(level, least, most) for level in (one, other))
        return f"left:{left:.2f}%;width:{right - left:.2f}%"

    return {
        "start": start,
        "steps": [c | {"bar": bar(*levels[n : n + 2]), "shown": shown[n]} for n, c in enumerate(changes)],
        "bar": bar(0, levels[-1]),
        "total": shown[-1],
        "end": wording.figure(summary["baseline"] + view.objective.sign * levels[-1], noise),
    }


def intervals(view: View) -> dict[str, str]:
    """For each idea with an effect, the CSS variables that place it and its interval on a scale that all share."""
    measured = [idea for idea in view.ideas.values() if idea["effect"] is not None]
    ends = {idea["id"]: idea["interval"] or [idea["effect"]] * 2 for idea in measured}
    most = max([0.0, *(high for _, high in ends.values())])
    least = min([0.0, *(low for low, _ in ends.values())])
    least = max(least, -most) if most else least  # one ruinous idea would flatten the rest, so it stops at the edge
    places = {idea["id"]: (0.0, idea["effect"], *ends[idea["id"]]) for idea in measured}
    names = ("zero", "effect", "low", "high")
    return {
        idea: ";".join(f"--{name}:{_percent(x, least, most):.1f}%" for name, x in zip(names, values, strict=True))
        for idea, values in places.items()
    }


def _percent(value: float, least: float, most: float) -> float:
    return 100 * max(0.0, value - least) / ((most - least) or 1)
