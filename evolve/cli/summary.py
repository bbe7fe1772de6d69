"""The screen that ends `evolve run` and `evolve resume`, and that `evolve status` shows."""

import re
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import zip_longest
from typing import Any

from evolve.cli.common import say, table
from evolve.core.records import BASELINE, CRASHED
from evolve.core.text import one_line
from evolve.reports import wording

Document = dict[str, Any]

_PASSWORD = re.compile(r"(://[^:/@]*:).*(?=@)|([?&]password=)[^&]*")


def show_summary(document: Document, db: str | None = None) -> None:
    """`db` is the `--db` that the user gave, for the commands that are suggested."""
    paragraph(_headline(document))
    if document["stop_reason"]:
        say(f"Why it stopped: {document['stop_reason']}")
    _show_activity(document)
    say()
    paragraph(wording.finding(document))
    show_caveats(document["best"]["caveats"])
    _show_changes(document["best"], document["metric"])
    _show_left_out(document)
    _show_front(document["front"])
    say()
    for line in (*_evidence(document), *_circumstances(document)):
        paragraph(line)
    say("\nNext:")
    steps = [(command(verb, document["run"], *rest, db=db), purpose) for purpose, verb, *rest in _steps(document)]
    width = max(len(typed) for typed, _ in steps)
    for typed, purpose in steps:
        say(f"  {typed:{width}}  # {purpose}")


def show_caveats(caveats: Sequence[str]) -> None:
    for caveat in caveats:
        paragraph(f"Caveat: {caveat}")


def paragraph(text: str) -> None:
    """Wrapped at spaces in a terminal; left whole in a pipe, for grep."""
    width = min(shutil.get_terminal_size().columns, 120)
    for line in text.splitlines():
        say(textwrap.fill(line, width, break_on_hyphens=False, break_long_words=False) if sys.stdout.isatty() else line)


def command(verb: str, run: str, *arguments: str, db: str | None) -> str:
    """A command line to paste into a shell. A database's password is masked."""
    options = [*arguments, *(["--db", _PASSWORD.sub(r"\1\2***", db)] if db else [])]
    return shlex.join(["evolve", verb, *([*options, "--", run] if run.startswith("-") else [run, *options])])


def show_effects(
    ids: Sequence[str], ideas: Sequence[Document], best: Document | None = None, /, **further: Sequence[str]
) -> None:
    """A table of ideas, with further columns. To fit a terminal, it leaves out those that would say nothing.

    If they are the ideas of `best`, their shares are shown, and a last row has the sum.
    """
    effects, intervals = zip(*(wording.rounded(idea["effect"], idea["interval"]) for idea in ideas), strict=True)
    titles = [wording.titled(idea["title"], idea["knobs"]) for idea in ideas]
    shares = wording.shares(ideas, wording.reach(best["interval"])) if best else []
    total = f"Together: {wording.total(best)}" if best else ""
    columns = {"idea": ids, "title": [*titles, total] if shares else titles, "share": shares, "effect": effects}
    if not set(intervals) <= {"exact", "-"}:
        columns["95% interval"] = intervals
    columns["in place of"] = [", ".join(idea["replaces"]) for idea in ideas]
    bases = {idea["basis"] for idea in ideas} - {None}
    if bases != {"estimated"}:
        columns["basis"] = [idea["basis"] for idea in ideas]
    columns = {header: cells for header, cells in (columns | further).items() if any(cells)}
    table(list(columns), zip_longest(*columns.values(), fillvalue=""))
    if shares:
        paragraph("A share is an idea's part of the gain. An effect is what is lost without that idea alone.")
    if bases == {"estimated"}:
        say(f"These {'shares and ' * bool(shares)}effects are estimated from the search.")
    if "entangled" in bases:
        paragraph("Entangled: later ideas build on its lines or rewrote them, so it cannot be taken out and measured.")


def _headline(document: Document) -> str:
    spent = f"{document['executions']:,} of {wording.count(document['budget']['executions'], 'execution')}"
    if told := document["by_purpose"].get("manual"):
        spent += f" and {told:,} told by hand"
    if ablations := document["by_purpose"].get("ablation"):
        spent += f" and {ablations:,} for ablation"
    unusual = [f"{n:,} {status}" for status, n in wording.statuses(document).items() if status != "ok"]
    details = f" ({', '.join(unusual)})" if unusual else ""
    return f"Run {one_line(document['run'])}: {document['status']}, {spent}{details}."


def _show_activity(document: Document) -> None:
    if not wording.is_live(document):
        return
    left = "" if document["seconds_left"] is None else f" About {wording.roughly(document['seconds_left'])} left."
    paragraph(f"Phase: {document['phase']}, {wording.PHASES[document['phase']]}.{left}")
    rows = [
        (
            *(each[key] for key in ("id", "candidate", "purpose")),
            "starting" if each["seconds"] is None else wording.duration(each["seconds"]),
            each["curve"][-1] if each["curve"] else None,
            one_line("; ".join(reversed(each["as_run"])), 120) or "the baseline",
        )
        for each in document["running"]
    ]
    if rows:
        say()
        table(("running", "candidate", "purpose", "time", "score so far", "ideas"), rows)
    for call in document["calls_in_flight"]:
        subject = f" {one_line(call['title'], 80)!r}" if call["title"] else ""
        say(f"Waiting for {one_line(call['model'])}: {call['id']} {call['purpose']}{subject}")


def _show_changes(best: Document, metric: str) -> None:
    if changes := best["changes"]:
        say()
        carries = f"{best['candidate']} carries {wording.count(len(changes), 'idea')}"
        paragraph(f"Candidate {carries}. Figures are in {one_line(metric)}, positive when better:")
        first = ["" if change["first_change"] is None else wording.signed(change["first_change"]) for change in changes]
        show_effects([change["idea"] for change in changes], changes, best, **{"when first tried": first})


def _show_left_out(document: Document) -> None:
    if dropped := document["dropped"]:
        names = "; ".join(f"{idea['idea']} {one_line(idea['title'])}" for idea in dropped)
        paragraph(f"Taken out before confirmation, for want of evidence that they help: {names}.")
    if document["flagged"]:
        say("\nSet aside by the audit, as breaking the rules (model-labelled):")
    for flag in document["flagged"]:
        paragraph(
            f"{flag['idea']} {wording.titled(flag['title'], flag['knobs'])}: {one_line(flag['reason'] or '', 300)}"
        )


def _show_front(front: list[Document]) -> None:
    if front:
        say("\nThe Pareto front, as the search estimates it:")
        rows = [(point["candidate"], wording.values(point["metrics"]), "; ".join(point["as_run"])) for point in front]
        table(("candidate", "objectives", "ideas"), rows)


def _evidence(document: Document) -> Iterator[str]:
    for other in document["other_objectives"]:
        yield f"Also: {wording.comparison(other['metric'], other, other['baseline'])}."
    if held_out := wording.carried_over(document["held_out"]):
        yield held_out
    if simpler := document["simpler"]:
        gain = ""
        if simpler["gain"] is not None:
            gain = f" and gains {wording.measured(simpler['gain'], simpler['interval'])} on seeds of its own"
        keeps = f"keeps {wording.count(len(simpler['ideas']), 'idea')} ({'; '.join(simpler['as_run'])})"
        yield f"A simpler winner, {simpler['candidate']}, {keeps}{gain}."
    if document["noise"]:
        yield f"One execution's score varies by about {document['noise']:.2g} (standard deviation)."
    elif document["noise"] == 0 and not (document["best"]["seeds"] and wording.is_exact(document["best"]["interval"])):
        yield "The score looks exact: it did not vary between seeds."


def _circumstances(document: Document) -> Iterator[str]:
    cost = document["cost"]
    wall, work = (timedelta(seconds=round(cost[key])) for key in ("seconds", "execution_seconds"))
    spent = f"Cost: {wall} of wall time, {work} in executions"
    if cost["calls"]:
        spent += f", {wording.count(cost['calls'], 'call')}, {wording.count(cost['tokens'], 'token')}"
        spent += "" if cost["dollars"] is None else f", ${cost['dollars']:,.2f}"
        spent += " (usage partly estimated)" * cost["estimated"]
    yield f"{spent}." + (f" Isolation: {'; '.join(document['isolation'])}." if document["isolation"] else "")
    if stopped := document["by_status"].get("stopped"):
        saved = wording.duration(cost["seconds_saved"])
        yield f"Stopping {wording.count(stopped, 'hopeless execution')} early saved about {saved}."
    if not document["models"] and not cost["calls"]:
        yield (
            "No model was used: the run worked with the ideas that it was given. To have one invent ideas, add "
            "--model NAME to `evolve run` or `evolve resume`, with OPENAI_API_KEY set or --base-url URL."
        )
    for warning in document["warnings"]:
        yield f"Warning: {warning}"


def _steps(document: Document) -> Iterator[tuple[str, ...]]:
    """Each is a purpose, a subcommand, and what follows the run's name."""
    status, best, budget = document["status"], document["best"], document["budget"]["executions"]
    stem = re.sub(r"[^\w.-]+", "-", document["run"]).strip("-.") or "run"
    if status == "waiting":
        yield "get the next idea to try", "ask"
    elif wording.is_live(document):
        yield "watch it live", "ui"
    elif status != "finished":
        yield "go on from here", "resume"
    if document["by_status"].keys() & CRASHED and not best["confirmed"]:
        yield "see why executions failed", "executions"
    for flag in document["flagged"][:1]:
        yield "the lines that the audit flagged", "show", flag["idea"]
    yield "every idea and its effect", "ideas"
    if best["candidate"] != BASELINE:
        yield "how the best candidate came about", "lineage"
    if best["candidate"] != BASELINE and not document["manual"]:
        yield from _code_steps(document, stem)
    yield "one page with all the evidence", "report", "--to", f"{stem}.html"
    if status == "finished":
        yield "search further", "resume", "--executions", str(2 * budget)


def _code_steps(document: Document, stem: str) -> Iterator[tuple[str, ...]]:
    best, simpler = document["best"], document["simpler"]
    yield "its code; also --patch or --branch", "export", "--to", f"{stem}-best"
    if simpler:
        yield "the simpler winner's code", "export", "--candidate", simpler["candidate"], "--to", f"{stem}-simple"
    elif best["confirmed"] and len(best["ideas"]) > 1 and "ablation" not in document["by_purpose"]:
        yield "measure each idea, and drop the idle ones", "ablate"
