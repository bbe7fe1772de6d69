"""`evolve import`, `evolve proxy` and `evolve dataset`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from evolve.cli.common import Db, Json, RunName, emit, note, say, table
from evolve.errors import InputError
from evolve.reports.wording import count

LogFile = Annotated[Path, typer.Argument(metavar="FILE", help="A results.tsv, or any table of idea and score.")]
Maximize = Annotated[bool, typer.Option("--maximize", help="A higher score is better.")]
Minimize = Annotated[bool, typer.Option("--minimize", help="A lower score is better.")]
Score = Annotated[str | None, typer.Option(metavar="COLUMN", help="The score's column, where that is unclear.")]

_STAGES = ("stage", "state", "executions", "seconds", "cost of a full one", "pairs", "Spearman", "screened out")

app = typer.Typer(help="See how well ideas can be judged before they run.", no_args_is_help=True, rich_markup_mode=None)


def import_log(
    file: LogFile,
    maximize: Maximize = False,
    minimize: Minimize = False,
    task: Annotated[Path, typer.Option(metavar="DIR", help="The task whose history it is.")] = Path("."),
    score: Score = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Add a log of earlier ideas to a task's history, for the proxy and the model."""
    from evolve.api import proxy as api

    document = api.import_log(file, _direction(maximize, minimize), task=task, score=score, db=db)
    emit(document, as_json, _show_import)
    _warn(document)


@app.command()
def check(
    file: LogFile, maximize: Maximize = False, minimize: Minimize = False, score: Score = None, as_json: Json = False
) -> None:
    """Predict each row of a log from earlier rows only."""
    direction = _direction(maximize, minimize)
    if direction is None:
        raise InputError("Say which way the score is better: --maximize or --minimize.")
    from evolve.api.proxy import check_proxy

    document = check_proxy(file, direction, score=score)
    emit(document, as_json, _show_check)
    _warn(document)


@app.command()
def status(run: RunName, db: Db = None, as_json: Json = False) -> None:
    """Show the record of a run's proxy and of its screening stages."""
    from evolve.api.proxy import proxy_status

    emit(proxy_status(run, db=db), as_json, _show_status)


def dataset(
    run: RunName,
    to: Annotated[Path, typer.Option(metavar="FILE.jsonl", help="A file that does not exist yet.")],
    pairs: Annotated[bool, typer.Option("--pairs", help="Write preference pairs, not outcomes.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Write a run's ideas and outcomes as training data."""
    from evolve.api import proxy as api

    document = api.dataset(run, to, pairs=pairs, db=db)
    emit(document, as_json, lambda _: say(f"Wrote {count(document['rows'], 'pair' if pairs else 'outcome')} to {to}."))
    if not document["rows"]:
        note("No two ideas differ by more than the noise." if pairs else "No idea has had a full execution.")


def _direction(maximize: bool, minimize: bool) -> Literal["maximize", "minimize"] | None:
    if maximize and minimize:
        raise InputError("Give only one of --maximize and --minimize.")
    return "maximize" if maximize else "minimize" if minimize else None


def _warn(document: dict[str, Any]) -> None:
    for warning in document["warnings"]:
        note(f"Warning: {warning}")


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"


def _show_import(document: dict[str, Any]) -> None:
    ideas = count(document["ideas"], "idea")
    say(f"Read {ideas} after the baseline, scored by {document['score']}; {document['crashes']} crashed.")
    say("Added {added} that were new to the history of the task {task!r}.".format(**document))


def _show_check(document: dict[str, Any]) -> None:
    predicted = count(document["predictions"], "idea")
    say(f"Predicted the change in {document['score']} of {predicted}, each from earlier rows only.")
    say(f"Spearman {_figure(document['spearman'])} with the true change (0 is chance).")
    say(f"AUC {_figure(document['auc'])} for doing better than the parent (0.5 is chance).")


def _show_status(document: dict[str, Any]) -> None:
    proxy = document["proxy"]
    say(
        "The proxy has earned its say." if proxy["trusted"] else "The proxy has no say: it has not beaten its baseline."
    )
    predicted = count(proxy["predictions"], "idea")
    say(f"{predicted} predicted, {proxy['filtered']} filtered, {proxy['random_share']} in the random share.")
    if proxy["outcomes"] == 1:
        say("Only one of them has an outcome, which is too few to judge the proxy by.")
    elif proxy["outcomes"]:
        say(
            f"Over the latest {proxy['outcomes']} outcomes: Spearman {_figure(proxy['spearman'])}; "
            f"the no-text baseline {_figure(proxy['baseline_spearman'])}; "
            f"the proxy beyond that baseline {_figure(proxy['beyond_baseline'])}."
        )
    say()
    if not document["stages"]:
        say("The task has no screening stages.")
        return
    table(_STAGES, map(_stage_row, document["stages"]))
    for stage in document["stages"]:
        say("The stage {name!r} is {state}: {reason}".format(**stage).removesuffix(".") + ".")


def _stage_row(stage: dict[str, Any]) -> tuple[object, ...]:
    cost = None if stage["relative_cost"] is None else f"{stage['relative_cost']:.0%}"
    spent = (stage["executions"], stage["seconds"], cost)
    return (stage["name"], stage["state"], *spent, stage["pairs"], _figure(stage["spearman"]), stage["screened_out"])
