"""The commands with which a person takes part: add, ban, clear, guide, stop, ask and tell."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evolve.cli.common import Db, Json, RunName, emit, say
from evolve.cli.summary import command, paragraph
from evolve.errors import InputError


def add(
    name: RunName,
    text: Annotated[str | None, typer.Argument(help="The idea in words. Its first line is the title.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "--patch", metavar="FILE", help="A patch, or Markdown as in ideas/.")
    ] = None,
    expected_gain: Annotated[float | None, typer.Option(help="Your forecast, in the metric's units.")] = None,
    chance: Annotated[float | None, typer.Option(help="Your chance that it helps, from 0 to 1.")] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Put your own idea into a live or stopped run. It is tried next."""
    from evolve.api import steer

    if file is None and text and text.endswith((".md", ".patch", ".diff")) and (len(text.split()) == 1):
        file, text = Path(text), None

    def show(answer: dict[str, Any]) -> None:
        say(f"Added {answer['idea']}: {answer['title']}")
        if answer["needs_model"]:
            say("It has no diff and the run has no model, so it waits: give a patch, or resume with --model NAME.")
        elif answer["run_status"] == "finished":
            say(f"The run has finished. To try it: {command('resume', name, '--executions', 'MORE', db=db)}")
        elif answer["run_status"] in ("running", "waiting"):
            say("It is tried next, as soon as it has code and a worker is free.")
        else:
            say(f"It is tried first when the run goes on: {command('resume', name, db=db)}")

    emit(steer.add(name, text, file=file, expected_gain=expected_gain, chance=chance, db=db), as_json, show)


def ban(
    name: RunName,
    idea: Annotated[str, typer.Argument(help="The idea's id or title.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Ban an idea: it is not executed again, and cannot be in the winner."""
    from evolve.api import steer

    emit(steer.ban(name, idea, db=db), as_json, lambda answer: say(f"Banned {answer['idea']}: {answer['title']}"))


def clear(
    name: RunName,
    idea: Annotated[str, typer.Argument(help="The idea's id or title.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Overrule the audit: an idea that it flagged may run and win again."""
    from evolve.api import steer

    def show(answer: dict[str, Any]) -> None:
        say(f"Cleared {answer['idea']}: {answer['title']}")
        if answer["run_status"] != "running":
            say(f"To let it compete: {command('resume', name, '--executions', 'MORE', db=db)}")

    emit(steer.clear(name, idea, db=db), as_json, show)


def guide(
    name: RunName,
    text: Annotated[str | None, typer.Argument(help="What the model should keep in mind.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove all guidance.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Leave guidance that every later prompt carries."""
    from evolve.api import steer

    if clear == (text is not None):
        raise InputError("Give either the guidance or --clear.")

    def show(answer: dict[str, Any]) -> None:
        say("The model is now told:" if answer["guidance"] else "The guidance was cleared.")
        for line in answer["guidance"]:
            say(f"- {line}")

    emit(steer.guide(name, text, db=db), as_json, show)


def stop(
    name: RunName,
    now: Annotated[bool, typer.Option("--now", help="Do not confirm, and end the executions in flight.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Stop a run from another terminal. It confirms its best candidate first, and can be resumed."""
    from evolve.api import steer

    stopping = "The run is stopping." if now else "The run confirms its best candidate, then stops."
    answer = steer.stop(name, now=now, db=db)
    emit(answer, as_json, lambda _: say(stopping if answer["was_running"] else "The run is not running."))


def ask(name: RunName, db: Db = None, as_json: Json = False) -> None:
    """Get the next experiment that a person must carry out."""
    from evolve.api import steer

    def show(answer: dict[str, Any]) -> None:
        if answer["execution"]:
            what = "with these ideas:" if answer["ideas"] else "the baseline, unchanged."
            say(f"{answer['execution']}: measure {what}")
            for idea in answer["ideas"]:
                paragraph(f"\n{idea['id']}  {idea['title']}\n{idea['rationale']}")
            values = (f"{metric}=VALUE" for metric in answer["metrics"])
            say(f"\nThen: {command('tell', name, answer['execution'], *values, db=db)}")
        elif answer["run_status"] == "finished":
            say(f"Nothing is left to measure. The result: {command('status', name, db=db)}")
        else:
            say("There is nothing to hand out until a result is told or an idea is added.")
        for other in answer["waiting"]:
            say(f"Still out: {other['execution']}, {'; '.join(i['title'] for i in other['ideas']) or 'the baseline'}")

    emit(steer.ask(name, db=db), as_json, show)


def tell(
    name: RunName,
    execution: Annotated[str, typer.Argument(help="The id that `evolve ask` gave.")],
    values: Annotated[list[str] | None, typer.Argument(help="The score, or NAME=VALUE for each metric.")] = None,
    failed: Annotated[str | None, typer.Option(metavar="REASON", help="Why there is no score.")] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What you noticed; the model reads it.")] = "",
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Record the measured outcome of an experiment from `evolve ask`."""
    from evolve.api import steer

    metrics = {}
    for value in values or ():
        metric, _, number = value.rpartition("=")
        try:
            metrics[metric.strip()] = float(number)
        except ValueError:
            raise InputError(f"{value!r} is not a number or NAME=NUMBER. Write decimals with a point.") from None
    answer = steer.tell(name, execution, metrics or None, failed=failed, note=note, db=db)
    emit(answer, as_json, lambda _: say(f"Recorded {execution}. Next: {command('ask', name, db=db)}"))
