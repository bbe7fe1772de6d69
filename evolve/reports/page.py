"""A run as one web page. A saved page holds everything; a live one fetches fresh `content`, and details on a click."""

import base64
import hashlib
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evolve.core.records import BASELINE
from evolve.core.text import one_line, printable
from evolve.reports import page_bars, page_details, wording
from evolve.reports.documents import Document
from evolve.reports.fates import TONES
from evolve.reports.page_charts import MAX_CURVES, charts
from evolve.reports.page_view import View


def content(view: View) -> Document:
    """The parts of the page that change with the run: `sections` of HTML by element id, and the series of `charts`."""
    best, order = view.run.verdict.candidate, list(TONES)
    tone, headline, evidence = _verdict(view)
    ideas = sorted(view.ideas.values(), key=lambda idea: (order.index(idea["fate"]), -(idea["effect"] or 0)))
    template = _templates().get_template("sections.html")
    context = template.new_context(
        {
            "view": view,
            "run": view.summary,
            "tone": tone,
            "headline": headline,
            "evidence": evidence,
            "skipped": ["ablation", "done", *["held-out"] * (not view.run.spec.fitness.held_out)],
            "max_curves": MAX_CURVES,
            "waterfall": page_bars.waterfall(view),
            "diff": "" if best == BASELINE else page_details.diff(view, BASELINE, best),
            "ideas": ideas,
            "fates": Counter(idea["fate"] for idea in ideas),
            "tones": TONES,
            "intervals": page_bars.intervals(view),
        }
    )
    sections = {name: "".join(block(context)) for name, block in template.blocks.items()}
    return {"sections": sections, "charts": charts(view)}


def document(view: View, *, live: bool) -> str:
    """The whole page as HTML."""
    current = content(view)
    data = {"charts": current["charts"], "details": None if live else page_details.every_detail(view)}
    sections = {name: Markup(html) for name, html in current["sections"].items()}
    return _framed("page.html", view.run.name, _script(), live, sections=sections, data=data)


def index_content(runs: list[Document], only_one: bool) -> Document:
    """As `content`, for the list of runs. `only_one` says that the server shows no other than the one listed."""
    template = _templates().get_template("runs.html")
    context = template.new_context({"runs": runs, "only_one": only_one})
    return {"sections": {"runs": "".join(template.blocks["runs"](context))}}


def index(runs: list[Document], only_one: bool) -> str:
    """An HTML page that lists the runs, each linked to its live page."""
    script = _asset("follow.js") + 'follow("runs/content");'
    return _framed("runs.html", "Runs", script, True, runs=runs, only_one=only_one)


def _framed(template: str, title: str, script: str, live: bool, **context: object) -> str:
    frame = {"title": title, "policy": _policy(script, live), "style": Markup(_asset("page.css")), "live": live}
    return _templates().get_template(template).render(frame, script=Markup(script), **context)


def _verdict(view: View) -> tuple[str, str, str]:
    """Whether the finding is good, bad or in doubt; a short headline; and the sentence that backs it."""
    summary, best, held_out = view.summary, view.summary["best"], view.summary["held_out"]
    lead, _, evidence = wording.finding(summary).partition(": ")
    evidence = re.sub(r"^(on|the) ", lambda start: start[0].capitalize(), evidence)
    if not best["confirmed"]:
        return "bad" if wording.baseline_failed(summary) else "doubt", f"{lead}.", evidence
    if view.ledger.is_barred(best["candidate"]):
        return "bad", "The best candidate scores better, but it is flagged or banned.", evidence
    if held_out and held_out["gain"] < 0:
        return "bad", "The gain did not carry over: on held-out data, the best candidate did worse.", evidence
    if held_out and held_out["interval"][0] <= 0:
        return "doubt", "The gain is confirmed on fresh seeds, but was not shown on held-out data.", evidence
    scores = summary["baseline"], best["score"]
    before, after = (wording.figure(score, wording.reach(best["interval"])) for score in scores)
    if before == after:
        before, after = next(
            pair for n in range(6, 18) if len(set(pair := [f"{x:.{n}g}" for x in scores])) > 1 or n == 17
        )
    change = f"{'rose' if scores[1] > scores[0] else 'fell'} from {before} to {after}"
    return "good", f"{lead}: {summary['metric']} {change}.", evidence


def _policy(script: str, live: bool) -> str:
    """A Content Security Policy that allows only our script and no outside request, whatever a run's text holds."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data: blob:"
    return f"default-src 'none'; base-uri 'none'; form-action 'none'; {allowed}" + "; connect-src 'self'" * live


def _asset(name: str) -> str:
    return files("evolve.reports").joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _script() -> str:
    from plotly.offline import get_plotlyjs

    return "\n;".join([get_plotlyjs(), *map(_asset, ("follow.js", "charts.js", "drawer.js", "page.js"))])


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("evolve.reports", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.globals["wording"] = wording
    templates.filters |= {"line": one_line, "duration": lambda seconds: timedelta(seconds=round(seconds))}
    templates.filters["date"] = lambda moment: f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
