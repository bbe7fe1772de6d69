"""The `evolve` command: its subcommands, and the edge where errors become exit statuses."""

import atexit
import gc
import json
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from evolve.cli import export, gap, init, proxy, query, report, run, slurm, steer
from evolve.cli.common import note
from evolve.errors import EvolveError, InputError

app = typer.Typer(
    help="Evolve research ideas by executing them. Start with `evolve init`, then `evolve check .` and `evolve run .`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# Subcommands, in the order of the help text.
for launcher in (run.check, run.run, run.resume, run.ablate, slurm.slurm):
    app.command()(launcher)
for command in (steer.add, steer.ban, steer.clear, steer.guide, steer.stop, steer.ask):
    app.command()(command)
app.command(context_settings={"ignore_unknown_options": True})(steer.tell)  # so that a score may be negative
app.command()(init.init)
app.command()(query.status)
app.command()(query.ideas)
app.command()(query.executions)
app.command()(query.lessons)
app.command()(query.lineage)
app.command()(query.show)
app.command()(query.runs)
app.command()(query.compare)
app.command()(export.export)
app.command()(report.report)
app.command()(report.ui)
app.command()(gap.gap)
app.command()(gap.review)
app.command("import")(proxy.import_log)
app.add_typer(proxy.app, name="proxy")
app.command()(proxy.dataset)


@app.callback(invoke_without_command=True)
def _options(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if show_version:
        print(version("idea-evolve"))
        raise typer.Exit


def main() -> None:
    # Searching the imported libraries for garbage, as they load and again at exit, takes a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="evolve")
    except EvolveError as error:
        note(f"Error: {error}")
        if "--json" in sys.argv:
            print(json.dumps({"error": str(error)}))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
