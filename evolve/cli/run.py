"""The commands that execute: run, resume, ablate and check."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evolve.cli.common import Db, Json, RunName, cell, emit, note, say
from evolve.cli.display import display
from evolve.cli.summary import command, paragraph, show_summary
from evolve.errors import Paused, RunError
from evolve.reports.wording import count
from evolve.search.strategies import STRATEGIES

if TYPE_CHECKING:
    from evolve.api.options import Options, StartOptions


def _option(text: str, metavar: str = "N", *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


TaskFolder = Annotated[Path, typer.Argument(metavar="TASK", help="The folder with evolve.toml.", show_default=False)]
Executions = Annotated[int | None, _option("Caps all executions, baseline and confirmation included. Default: 100.")]
Workers = Annotated[int | None, _option("How many executions run at once. Default: as many as fit, up to 8 locally.")]
Models = Annotated[list[str] | None, _option("A model that invents and implements ideas. Repeat for several.", "NAME")]
Agent = Annotated[
    str | None,
    _option("A coding agent that does the model's work on your login: claude, codex, gemini or opencode.", "NAME"),
]
BaseUrl = Annotated[str | None, _option("The models' OpenAI-compatible server. The key is OPENAI_API_KEY.", "URL")]
Effort = Annotated[str | None, _option("How hard the models reason: low, medium, high and the like.", "LEVEL")]
Address = Annotated[str | None, _option("A Ray cluster to join: HOST:PORT, or auto.", "RAY")]
Seed = Annotated[int | None, _option("Seeds the search and the executions' own seeds. Default: 0.")]
Strategy = Annotated[str, typer.Option(help="The search, or a simple baseline.", metavar=f"[{'|'.join(STRATEGIES)}]")]
StartFrom = Annotated[str | None, _option("Start from this run's winner and ideas.", "RUN", "--from")]
ConfirmShare = Annotated[float | None, _option("The share of the executions kept for confirmation.", "SHARE")]
MaxHours = Annotated[float | None, _option("Caps wall time, over all resumes.", "HOURS")]
MaxTokens = Annotated[int | None, _option("Caps the models' tokens, over all resumes.")]
ChangedData = Annotated[
    bool, typer.Option("--allow-changed-data", help="Go on although the task's data has changed or moved.")
]
MaxDollars = Annotated[float | None, _option("Caps the models' cost. Needs their prices in evolve.toml.", "DOLLARS")]
Audit = Annotated[
    bool | None,
    typer.Option("--audit/--no-audit", help="Have the model check each diff against the goal's rules. Default: on."),
]


def run(
    task: TaskFolder,
    name: Annotated[str | None, _option("The run's name. Default: the task's, with a number.", "RUN")] = None,
    executions: Executions = None,
    workers: Workers = None,
    seed: Seed = None,
    strategy: Strategy = "evolve",
    model: Models = None,
    agent: Agent = None,
    base_url: BaseUrl = None,
    reasoning_effort: Effort = None,
    address: Address = None,
    start_from: StartFrom = None,
    confirm_share: ConfirmShare = None,
    max_hours: MaxHours = None,
    max_tokens: MaxTokens = None,
    max_dollars: MaxDollars = None,
    audit: Audit = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Evolve a task, and confirm the winner on fresh seeds."""
    from evolve.api.launch import start

    options: StartOptions = {
        "executions": executions,
        "workers": workers,
        "seed": seed,
        "strategy": strategy,
        "model": model,
        "agent": agent,
        "base_url": base_url,
        "reasoning_effort": reasoning_effort,
        "address": address,
        "confirm_share": confirm_share,
        "max_hours": max_hours,
        "max_tokens": max_tokens,
        "max_dollars": max_dollars,
        "audit": audit,
    }
    with _ending_in_summary(db, as_json) as names, display() as watch:
        start(task, options, name=name, db=db, start_from=start_from, watch=watch, named=names.append)


def resume(
    name: RunName,
    executions: Annotated[int | None, _option("The new total.")] = None,
    workers: Workers = None,
    model: Models = None,
    agent: Agent = None,
    base_url: BaseUrl = None,
    reasoning_effort: Effort = None,
    address: Annotated[str | None, _option("Another Ray cluster to join, or local.", "RAY")] = None,
    max_hours: MaxHours = None,
    max_tokens: MaxTokens = None,
    max_dollars: MaxDollars = None,
    audit: Audit = None,
    allow_changed_data: ChangedData = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Continue a run with its stored task and settings. An option given here replaces the stored one."""
    from evolve.api.launch import resume

    options: Options = {
        "executions": executions,
        "workers": workers,
        "model": model,
        "agent": agent,
        "base_url": base_url,
        "reasoning_effort": reasoning_effort,
        "address": address,
        "max_hours": max_hours,
        "max_tokens": max_tokens,
        "max_dollars": max_dollars,
        "audit": audit,
    }
    with _ending_in_summary(db, as_json) as names, display() as watch:
        resume(name, options, db=db, allow_changed_data=allow_changed_data, watch=watch, named=names.append)


def ablate(
    name: RunName,
    ideas: Annotated[list[str] | None, typer.Argument(help="Ids or titles. Default: all of the winner's.")] = None,
    executions: Annotated[int | None, _option("A cap of its own. Default: about 8 for each idea.")] = None,
    workers: Workers = None,
    allow_changed_data: ChangedData = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Take each idea out of the winner, on paired seeds, and offer a simpler winner."""
    from evolve.api.launch import ablate

    with display():
        ablate(
            name,
            ideas=ideas or (),
            db=db,
            executions=executions,
            workers=workers,
            allow_changed_data=allow_changed_data,
        )
    emit(_summary(name, db), as_json, lambda document: show_summary(document, db))


def check(
    task: Annotated[Path, typer.Argument(metavar="[TASK]", help="The folder with evolve.toml.")] = Path("."),
    repeats: Annotated[int, typer.Option(metavar="N", help="How often to run the baseline.")] = 4,
    executions: Annotated[int | None, _option("The budget to estimate for. Default: 100.")] = None,
    workers: Workers = None,
    model: Models = None,
    agent: Agent = None,
    base_url: BaseUrl = None,
    reasoning_effort: Effort = None,
    address: Address = None,
    audit: Audit = None,
    as_json: Json = False,
) -> None:
    """Try a task before a run: its noise, the model's server, and the likely time and cost. Stores nothing."""
    from evolve.api.launch import check

    with display():
        options: StartOptions = {
            "executions": executions,
            "workers": workers,
            "model": model,
            "agent": agent,
            "base_url": base_url,
            "reasoning_effort": reasoning_effort,
            "address": address,
            "audit": audit,
        }
        document = check(task, options, repeats)
    given = {"executions": executions, "workers": workers, "base-url": base_url, "address": address}
    given |= {"agent": agent, "reasoning-effort": reasoning_effort}
    pairs = [*(("model", name) for name in model or ()), *given.items()]
    flags = [word for flag, value in pairs if value is not None for word in (f"--{flag}", str(value))]
    flags += ["--no-audit"] * (audit is False)
    emit(document, as_json, lambda _: _show_check(document, command("run", str(task), *flags, db=None)))


@contextmanager
def _ending_in_summary(db: str | None, as_json: bool) -> Iterator[list[str]]:
    """Yields a list for the run's name. Once that is known, even a run that fails says how to go on."""
    names: list[str] = []
    try:
        yield names
    except (RunError, KeyboardInterrupt) as error:
        if not names:
            raise
        cause = str(error) or "The run was interrupted."
        note(f"Error: {cause}" if isinstance(error, RunError) and not isinstance(error, Paused) else cause)
        note(f"\nEvery result so far is stored. To go on from here: {command('resume', names[0], db=db)}")
        if as_json:
            emit(_summary(names[0], db) | {"error": cause}, True, print)
        raise typer.Exit(1) from None
    emit(_summary(names[0], db), as_json, lambda document: show_summary(document, db))


def _summary(name: str, db: str | None) -> dict[str, Any]:
    from evolve.api.query import RunView

    return RunView(name, db).status()


def _show_check(found: dict[str, Any], next_step: str) -> None:
    metric, unread = found["metric"], found["unread"]
    say(f"Editable: {', '.join(found['editable'])}")
    if unread:
        say(f"Never opened by the baseline: {', '.join(unread)}")
    say(f"Starter ideas: {found['ideas']}. Isolation: {found['isolation']}.")
    say(f"Baseline: {metric} {cell(found['baseline'])} on {count(len(found['scores']), 'seed')}.")
    for name, line in found["lines"][0].items():
        say(f"  On the first seed, {name} came from: {line}")
    if found["noise"]:
        paragraph(
            f"Noise: {found['noise']:.2g} (standard deviation). With {found['executions']} executions, "
            f"{found['confirmation_seeds']} seeds confirm the winner: enough to show a gain of about "
            f"{found['detectable_gain']:.2g} four times in five."
        )
    else:
        say("Noise: none. Any gain can be shown.")
    paragraph(
        f"Time: {found['execution_seconds']:.3g} s an execution, so about "
        f"{timedelta(seconds=round(found['estimated_seconds']))} for {found['executions']} of them, "
        f"{found['workers']} at once, plus any wait for a model."
    )
    for model in found["models"]:
        say(f"Model: {model['name']} answered in {model['seconds']:.1f} s.")
    dollars = found["estimated_dollars"]
    price = "no price is set in evolve.toml" if dollars is None else f"${dollars:,.2f}"
    audits = f" ({found['estimated_audits']} of them audits)" if found["estimated_audits"] else ""
    usage = f"roughly {found['estimated_calls']} calls{audits} and {found['estimated_tokens']:,} tokens; {price}"
    say(f"Cost: {usage}." if found["models"] else "Model: none is named. Name one with --model NAME or --agent NAME.")
    if scorer := found["scorer"]:
        price = "" if scorer["dollars"] is None else f"; ${scorer['dollars'] * found['executions']:,.2f}"
        paragraph(
            f"The scorer's calls to {scorer['model']} come on top: {scorer['tokens']:,} tokens an execution, so about "
            f"{scorer['tokens'] * found['executions']:,} in all{price}."
        )
    for warning in found["warnings"]:
        paragraph(f"Warning: {warning}")
    say(f"\nNext: {next_step}")
