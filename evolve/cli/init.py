"""`evolve init`."""

import shlex
import shutil
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

from evolve.cli.common import Json, emit, say
from evolve.errors import InputError, nearest


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: this folder, or the example's name.")
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Copy an example into a new folder: digits, language-model, circles or prompt."
        ),
    ] = None,
    skill: Annotated[
        bool, typer.Option("--skill", help="Write only an Agent Skill, which teaches your coding agent to use evolve.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a commented evolve.toml for your repository, or copy an example. Nothing is overwritten.

    A task for OpenEvolve, ShinkaEvolve or autoresearch is recognised, and runs with its files unchanged.
    """
    if skill:
        if example is not None:
            raise InputError("Give --skill or --example, not both.")
        from evolve.api.skill import write_skill

        emit(write_skill(folder or Path()), as_json, _show_skill)
        return
    if example is not None:
        emit(_copy_example(example, folder or Path(example)), as_json, _show_example)
        return
    from evolve.api.init import init

    emit(init(folder or "."), as_json, _show_task_file)


def _copy_example(name: str, folder: Path) -> dict[str, Any]:
    from evolve.export.folder import claim_folder

    with resources.as_file(resources.files("evolve.experiments")) as package:
        examples = {path.parent.name: path.parent for path in sorted(package.glob("tasks/*/evolve.toml"))}
        if name not in examples:
            raise InputError(f"The examples are {', '.join(examples)}; there is no {name!r}.{nearest(name, examples)}")
        try:
            claim_folder(folder)
            # Contents alone: an installed package may be read-only, and the copy is there to be edited.
            for source in examples[name].rglob("*"):
                if source.is_file() and "__pycache__" not in source.parts:
                    target = folder / source.relative_to(examples[name])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source, target)
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    return {"path": str(folder.resolve() / "evolve.toml"), "example": name}


def _show_example(document: dict[str, Any]) -> None:
    folder = Path(document["path"]).parent
    say(f"Copied the {document['example']} example to {folder}. Its README.md describes it. Next:")
    say(f"  evolve run {_typed(folder)}{'' if (folder / 'ideas').is_dir() else ' --model NAME'}")


def _show_skill(document: dict[str, Any]) -> None:
    for path in document["paths"]:
        say(f"The skill is in {path}.")
    say('Now tell your coding agent: "Improve this with evolve."')


def _show_task_file(document: dict[str, Any]) -> None:
    say(f"Wrote {document['path']}.")
    if document["kind"]:
        say(f"This is a task for {document['kind']}. Its files stay as they are.")
    if document["editable"]:
        say(f"Ideas may change: {', '.join(document['editable'])}")
    if document["protect"]:
        say(f"Worth protecting from ideas (uncomment the line 'protected'): {', '.join(document['protect'])}")
    if scorer := document["command"] or document["function"]:
        say(f"The score comes from: {scorer}")
    if document["objective"]:
        limits = f", with {' and '.join(document['constraints'])}" if document["constraints"] else ""
        say(f"The objective is {document['objective']}{limits}.")
    if document["data"]:
        say(f"Executions read in place: {', '.join(document['data'])}")
    for note in document["notes"]:
        say(note)
    say(f"Fill in the lines marked TODO ({', '.join(document['todo'])}). Then:" if document["todo"] else "Next:")
    say(f"  evolve check {_typed(Path(document['path']).parent)}")


def _typed(folder: Path) -> str:
    here = Path.cwd()
    name = str(folder.relative_to(here) if folder.is_relative_to(here) else folder)
    return shlex.quote("./" * name.startswith("-") + name)
