"""A run as one web page. A saved page holds everything; a live one fetches fresh `content`, and details on a click."""

import base64
import hashlib
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evolve.core.records import BASELINE
from evolve.core.text import one_line, printable
from evolve.reports import page_details, wording
from evolve.reports.documents import Document
from evolve.reports.page_charts import MAX_EFFECTS, charts
from evolve.reports.page_view import View

_CAUSE_BY_STATUS = {
    "unimplemented": "Could not be implemented",
    "infeasible": "No script can run it here",
    "screened-out": "Held back by a screening stage",
    "filtered": "Proxy-scored, and never executed",
    "repeat": "Repeated an earlier idea, or what the code does",
    "flagged": "Flagged by the audit (model-labelled), and set aside",
    "banned": "Banned by a person",
}


def content(view: View) -> Document:
    """The parts of the page that change with the run: `sections` of HTML by element id, and the series of `charts`."""
    best = view.run.verdict.candidate
    headline, evidence = _verdict(view.summary)
    template = _templates().get_template("sections.html")
    context = template.new_context(
        {
            "run": view.summary,
            "verdict": view.run.verdict,
            "headline": headline,
            "evidence": evidence,
            "started": datetime.fromtimestamp(view.run.created_at, UTC),
            "ideas": sorted(view.ideas.values(), key=lambda idea: (idea["effect"] is None, -(idea["effect"] or 0))),
            "max_effects": MAX_EFFECTS,
            "failures": _failures(view),
            "diff": "" if best == BASELINE else page_details.diff(view, BASELINE, best),
        }
    )
    sections = {name: "".join(block(context)) for name, block in template.blocks.items()}
    return {"sections": sections, "charts": charts(view)}


def document(view: View, *, live: bool) -> str:
    """The whole page as HTML."""
    current = content(view)
    data = {"charts": current["charts"], "details": None if live else page_details.every_detail(view)}
    page = _templates().get_template("page.html")
    return page.render(
        title=view.run.name,
        policy=_policy(_script(), live),
        style=Markup(_asset("page.css")),
        script=Markup(_script()),
        sections={name: Markup(html) for name, html in current["sections"].items()},
        data=data,
    )


def index(runs: list[Document]) -> str:
    """An HTML page that lists the runs, each linked to its live page."""
    page = _templates().get_template("runs.html")
    return page.render(title="Runs", policy=_policy("", live=False), style=Markup(_asset("page.css")), runs=runs)


def _verdict(summary: Document) -> tuple[str, str]:
    """The finding as a short headline, and the sentence that backs it."""
    lead, _, evidence = wording.finding(summary).partition(": ")
    evidence = re.sub(r"^(on|the) ", lambda start: start[0].capitalize(), evidence)
    if not summary["best"]["confirmed"]:
        return f"{lead}.", evidence
    before, after = summary["baseline"], summary["best"]["score"]
    digits = next((n for n in range(4, 17) if f"{before:.{n}g}" != f"{after:.{n}g}"), 17)
    change = f"{'rose' if after > before else 'fell'} from {before:.{digits}g} to {after:.{digits}g}"
    return f"{lead}: {summary['metric']} {change}.", evidence


def _failures(view: View) -> list[tuple[str, list[Document]]]:
    """The ideas that did not help, by cause. Rare causes come first, so that a few crashes are not buried."""
    causes = defaultdict(list)
    for idea in view.ideas.values():
        if cause := not idea["in_winner"] and _cause(idea):
            causes[cause].append(idea)
    return sorted(causes.items(), key=lambda cause: len(cause[1]))


def _cause(idea: Document) -> str | None:
    if idea["status"] != "tried":
        return _CAUSE_BY_STATUS.get(idea["status"])
    if re.match(r"Execution \w+ failed", idea["reason"] or ""):
        return "Crashed or timed out"
    if re.match(r"Execution \w+ gave no score", idea["reason"] or ""):
        return "Stopped early, since its curve was hopeless"
    if idea["interval"] and idea["interval"][1] < 0:
        return "Ran, and made the score worse"
    if idea["interval"] and idea["interval"][0] <= 0:
        return "Ran, and showed no clear effect"
    return None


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

    return "\n;".join([get_plotlyjs(), _asset("charts.js"), _asset("page.js")])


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
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
