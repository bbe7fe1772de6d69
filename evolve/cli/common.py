"""What every command shares: options, and output that is safe for a terminal or a pipe."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evolve.core.text import one_line, printable

RunName = Annotated[str, typer.Argument(metavar="RUN", help="The run's name.", show_default=False)]
Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="URL",
        help="The database. Default: EVOLVE_DB, else sqlite:///.evolve/runs.db.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def emit(document: Any, as_json: bool, show: Callable[[Any], None]) -> None:
    """Print a command's result: as JSON, or for a person through `show`."""
    if as_json:
        print(json.dumps(document, indent=2, allow_nan=False))
    else:
        show(document)


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    """Progress and warnings, which stay out of a pipe."""
    print(printable(text), file=sys.stderr, flush=True)


def cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else one_line(str(value))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows: fitted to a terminal, or aligned and whole for a pipe."""
    cells = [[cell(value) for value in row] for row in rows]
    if sys.stdout.isatty():
        fitted = Table(*headers, box=None, pad_edge=False)
        for column in fitted.columns:
            column.overflow = "fold"
        for row in cells:
            fitted.add_row(*map(Text, row))
        Console().print(fitted)
        return
    widths = [min(120, max(map(len, column))) for column in zip(headers, *cells, strict=True)]
    for line in (headers, *cells):
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())
