"""The commands that read a run: `status`, `runs`, `compare`, `ideas`, `executions`, `lessons`, `lineage` and `show`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolve.cli import screens
from evolve.cli.common import Db, Json, RunName, emit
from evolve.cli.details import show_details
from evolve.cli.summary import show_summary
from evolve.errors import InputError

if TYPE_CHECKING:
    from evolve.api.query import RunView

Csv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]


def status(run: RunName, db: Db = None, as_json: Json = False) -> None:
    """Say what has won so far, by how much, and at what cost."""
    emit(_view(run, db).status(), as_json, partial(show_summary, db=db))


def runs(db: Db = None, as_json: Json = False, as_csv: Csv = False) -> None:
    """List the database's runs."""
    from evolve.api.query import runs

    _emit_listing("runs", runs(db), as_json, as_csv)


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A run's name.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another run's name.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Set two runs side by side."""
    emit(_view(first, db).compare(second), as_json, screens.show_comparison)


def ideas(
    run: RunName,
    text: Annotated[str | None, typer.Option(help="Only with this in the title or rationale.")] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Only from this model, or 'human'.")] = None,
    status: Annotated[str | None, typer.Option(metavar="WORD", help="Only with this status, such as 'tried'.")] = None,
    fate: Annotated[str | None, typer.Option(metavar="WORDS", help="Only with this fate, such as 'crashed'.")] = None,
    min_effect: Annotated[float | None, typer.Option(metavar="X", help="Only with an effect of at least X.")] = None,
    max_effect: Annotated[float | None, typer.Option(metavar="X", help="Only with an effect of at most X.")] = None,
    db: Db = None,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List a run's ideas with their effects, what became of each, and why."""
    found = _view(run, db).ideas(
        text=text, source=source, status=status, fate=fate, min_effect=min_effect, max_effect=max_effect
    )
    _emit_listing("ideas", found, as_json, as_csv)


def executions(run: RunName, db: Db = None, as_json: Json = False, as_csv: Csv = False) -> None:
    """List a run's executions."""
    _emit_listing("executions", _view(run, db).executions(), as_json, as_csv)


def lessons(run: RunName, db: Db = None, as_json: Json = False) -> None:
    """Show what the model has concluded from the executions."""
    emit(_view(run, db).lessons(), as_json, screens.show_lessons)


def lineage(
    run: RunName,
    record: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An idea (i3) or a candidate (c7). Default: the winner.")
    ] = None,
    descendants: Annotated[
        bool, typer.Option("--descendants", help="What came of it, not where it came from.")
    ] = False,
    dot: Annotated[bool, typer.Option("--dot", help="Print a graph for Graphviz.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show an idea's or a candidate's ancestors."""
    if dot and as_json:
        raise InputError("Give either --dot or --json.")
    if dot:
        print(_view(run, db).dot(record, descendants=descendants), end="")
    else:
        emit(_view(run, db).lineage(record, descendants=descendants), as_json, screens.show_lineage)


def show(
    run: RunName,
    record: Annotated[str, typer.Argument(metavar="ID", help="Such as i3, d3, c3, e3 or m3.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show an idea, edit, candidate, execution or model call, with its diffs, log or prompts."""
    emit(_view(run, db).show(record), as_json, show_details)


def _view(run: str, db: str | None) -> "RunView":
    from evolve.api.query import RunView

    return RunView(run, db)


def _emit_listing(name: str, listing: list[dict[str, Any]], as_json: bool, as_csv: bool) -> None:
    if as_csv and as_json:
        raise InputError("Give either --csv or --json.")
    tables = {"runs": screens.show_runs, "ideas": screens.show_ideas, "executions": screens.show_executions}
    emit(listing, as_json, partial(screens.show_csv, name) if as_csv else tables[name])
