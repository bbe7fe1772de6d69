"""Listings, lineages and comparisons, for a person."""

from typing import Any

from evolve.cli.common import say, table
from evolve.cli.summary import paragraph, show_effects
from evolve.core.records import BARRED
from evolve.core.text import one_line
from evolve.reports import wording

Document = dict[str, Any]

_RESULT = ("score", "gain", "95% interval", "confirmed")


def show_csv(name: str, listing: list[Document]) -> None:
    from evolve.core.tables import to_csv
    from evolve.reports.columns import flatten

    print(to_csv(*flatten(name, listing)), end="")


def show_runs(runs: list[Document]) -> None:
    keys = ("run", "task", "status", "executions")
    table((*keys, *_RESULT), [(*(run[key] for key in keys), *_result(run)) for run in runs])
    if any(run["caveats"] for run in runs):
        say("`evolve status RUN` gives the caveats.")


def show_ideas(ideas: list[Document]) -> None:
    """The best first, then those with no number."""
    if not ideas:
        say("No ideas to list.")
        return
    ranked = sorted(ideas, key=lambda idea: (idea["effect"] is None, -(idea["effect"] or 0)))
    sources = [idea["source"] for idea in ranked]
    show_effects([idea["id"] for idea in ranked], ranked, source=sources, fate=list(map(fate, ranked)))
    if any(idea["effect"] is not None and not idea["in_winner"] for idea in ideas):
        paragraph("For an idea outside the winner, the effect is what adding it to the winner would do.")
    if causes := [
        (idea["id"], idea["fate"], idea["cause"]) for idea in ideas if idea["fate"] != "kept" or idea["reason"]
    ]:
        say()
        table(("idea", "fate", "cause"), causes)


def fate(idea: Document) -> str:
    if idea["in_winner"] and idea["status"] in BARRED:
        return f"{idea['fate']} (in the winner)"
    return str(idea["fate"]) + " (proxy-scored)" * bool(idea["proxy_scored"])


def show_executions(executions: list[Document]) -> None:
    rows = [
        (
            *(execution[key] for key in ("id", "candidate", "purpose", "seed", "status")),
            f"{execution['seconds']:.1f}",
            execution["reason"] or wording.values(execution["metrics"]) or None,
        )
        for execution in executions
    ]
    table(("execution", "candidate", "purpose", "seed", "status", "seconds", "result"), rows)


def show_lessons(lessons: list[Document]) -> None:
    """The current ones, each with those that it replaced."""
    if not lessons:
        say("No lessons. A model writes them beside its ideas, once it has seen results.")
        return
    texts = {lesson["id"]: lesson["text"] for lesson in lessons}
    paragraph("These lessons are model-written. Check them against the executions that they cite.")
    for lesson in (lesson for lesson in lessons if lesson["status"] == "current"):
        origin = f" of run {lesson['inherited_from']!r}" if lesson["inherited_from"] else ""
        say()
        paragraph(f"{lesson['id']}  {lesson['text']}")
        paragraph(f"    From {', '.join(lesson['executions'])}{origin}, by {one_line(lesson['source'])}.")
        for earlier in lesson["replaces"]:
            paragraph(f"    It replaces {earlier}: {texts[earlier]}")


def show_lineage(lineage: Document) -> None:
    from evolve.reports.graph import tree

    relatives = wording.count(len(lineage["nodes"]) - 1, lineage["direction"].removesuffix("s"))
    heading = f"{lineage['kind'].capitalize()} {lineage['id']} has {relatives}."
    if lineage["kind"] == "candidate":
        heading += " Changes are against the first parent. Scores are raw means, luck included."
    paragraph(heading)
    say()
    for line in tree(lineage):
        say(line)


def show_comparison(comparison: Document) -> None:
    names = [one_line(run["run"]) for run in comparison["runs"]]
    columns = [_column(run) for run in comparison["runs"]]
    table(("run", *names), [(label, *(column[label] for column in columns)) for label in columns[0]])
    if shared := comparison["shared_ideas"]:
        say()
        rows = [(idea["title"], *map(wording.signed, idea["effect"])) for idea in shared]
        table(("effect of ideas in both", *names), rows)
    say()
    paragraph(_conclusion(comparison, *names))
    for name, run in zip(names, comparison["runs"], strict=True):
        for caveat in run["best"]["caveats"]:
            paragraph(f"Caveat for {name}: {caveat}")


def _result(best: Document) -> tuple[object, ...]:
    confirmed = ("no", "yes")[best["confirmed"]]
    if best["caveats"]:
        confirmed += f", with {wording.count(len(best['caveats']), 'caveat')}"
    interval = None if best["interval"] == [0, 0] else best["interval"]  # the baseline against itself
    return best["score"], *wording.rounded(best["gain"], interval), confirmed


def _column(run: Document) -> Document:
    return {
        **{key: run[key] for key in ("task", "status", "strategy", "executions", "metric", "baseline")},
        **dict(zip(_RESULT, _result(run["best"]), strict=True)),
        "ideas in the winner": len(run["best"]["ideas"]),
        "models": ", ".join(run["models"]) or None,
        "seconds": round(run["cost"]["seconds"]),
        **{key: run["cost"][key] for key in ("tokens", "dollars")},
    }


def _conclusion(comparison: Document, first: str, second: str) -> str:
    if not comparison["comparable"]:
        return " ".join(["The two runs are not comparable.", *comparison["reasons"]])
    if (difference := comparison["difference"]) is None:
        return "The gains cannot be compared until both runs have tried their winners on fresh seeds."
    low, high = difference["interval"]
    better = (
        f"The winner of {second if low > 0 else first} is better"
        if low > 0 or high < 0
        else "Neither winner was shown to be better"
    )
    return (
        f"{better}: the gain of {second} minus that of {first} is {wording.measured(difference['gain'], (low, high))}."
    )
