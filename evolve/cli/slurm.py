"""The command that writes a Slurm batch script."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolve.cli import run
from evolve.cli.common import Db, Json, emit, say
from evolve.cli.summary import paragraph
from evolve.reports.wording import count

if TYPE_CHECKING:
    from evolve.api.options import StartOptions


def slurm(
    task: run.TaskFolder,
    name: Annotated[str, typer.Option(metavar="RUN", help="The run to start, or to resume if it exists.")],
    time: Annotated[str, typer.Option(metavar="H:MM:SS", help="The time limit of one job.")] = "4:00:00",
    nodes: Annotated[int, typer.Option(metavar="N", min=1, help="How many nodes to ask for.")] = 1,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="How many executions run at once, in all. Default: one a node.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The script. Default: .evolve/RUN.sbatch.")] = None,
    executions: run.Executions = None,
    seed: run.Seed = None,
    strategy: run.Strategy = "evolve",
    model: run.Models = None,
    agent: run.Agent = None,
    base_url: run.BaseUrl = None,
    reasoning_effort: run.Effort = None,
    start_from: run.StartFrom = None,
    confirm_share: run.ConfirmShare = None,
    max_hours: run.MaxHours = None,
    max_tokens: run.MaxTokens = None,
    max_dollars: run.MaxDollars = None,
    audit: run.Audit = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Write a Slurm batch script that runs a task, and requeues itself at each time limit until the run ends."""
    from evolve.api.slurm import write_script

    options: StartOptions = {
        "executions": executions,
        "workers": workers,
        "seed": seed,
        "strategy": strategy,
        "model": model,
        "agent": agent,
        "base_url": base_url,
        "reasoning_effort": reasoning_effort,
        "confirm_share": confirm_share,
        "max_hours": max_hours,
        "max_tokens": max_tokens,
        "max_dollars": max_dollars,
        "audit": audit,
    }
    document = write_script(task, options, name=name, nodes=nodes, time=time, start_from=start_from, db=db, out=out)
    emit(document, as_json, _show)


def _show(job: dict[str, Any]) -> None:
    gpus = f", {count(job['gpus'], 'GPU')}" if job["gpus"] else ""
    paragraph(
        f"Wrote {job['script']}. To run {count(job['workers'], 'execution')} at once, it asks for "
        f"{count(job['nodes'], 'node')} with {job['cpus']} cores{gpus} and {job['memory_gib']} GiB a node, "
        f"for {job['time']} at a time."
    )
    if job["sqlite"]:
        paragraph(
            f"The run will be kept in {job['sqlite']}. SQLite is safe on a shared filesystem only while one machine "
            "has it open, so follow the job in its log, or use PostgreSQL with --db."
        )
    say(f"\nNext, with your --partition and --account: sbatch {shlex.quote(str(Path(job['script']).absolute()))}")
