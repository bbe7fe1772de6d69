"""The one benchmark command. Each part is a module with `measure()`, `markdown(results)` and perhaps `plot`."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from evolve.errors import EvolveError, InputError, nearest
from evolve.experiments.benchmark.isolation import isolate
from evolve.experiments.benchmark.pages import write_table
from evolve.experiments.benchmark.peers.tools import install

PEER_PARTS = ("tasks", "noise", "overhead", "busy")  # they need the peers installed
PARTS = (*PEER_PARTS, "tables", "examples", "honesty", "simulated", "proxy", "stopping", "scale", "growth")
PAGES = dict.fromkeys(PEER_PARTS, "peers") | {"growth": "scale", "examples": "tables"}  # others have their own

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def benchmark(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}. Default: all.")] = None,
    out: Annotated[Path, typer.Option(help="The folder of the pages and plots.")] = Path("docs/benchmarks"),
    work: Annotated[Path, typer.Option(help="Holds the peers, and finished runs.")] = Path(".evolve/benchmark"),
    tables: Annotated[Path | None, typer.Option(help="The folder of the tables of real results.")] = None,
) -> None:
    """Measure, in a network namespace with loopback alone, and write each table into its page."""
    chosen, work = parts or PARTS, work.resolve()
    for part in chosen:
        if part not in PARTS:
            raise InputError(f"There is no part {part!r}.{nearest(part, PARTS)}")
    if set(chosen) & set(PEER_PARTS):
        install(work)
    isolate()
    arguments = dict.fromkeys((*PEER_PARTS, "examples"), (work,)) | {"tables": (work, tables)}
    for part in chosen:
        module = import_module(f"evolve.experiments.benchmark.{part}")
        with threadpool_limits(1):
            results = module.measure(*arguments.get(part, ()))
        table = module.markdown(results)
        print(table, flush=True)
        write_table(out / f"{PAGES.get(part, part)}.md", part, table)
        if hasattr(module, "plot"):
            module.plot(results, out / f"{part}.png")


if __name__ == "__main__":
    try:
        app()
    except EvolveError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
