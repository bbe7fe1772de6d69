"""Writes a first task file for an existing repository."""

from pathlib import Path
from typing import Any

from evolve.api.files import write_file
from evolve.errors import InputError
from evolve.task.autoresearch import autoresearch
from evolve.task.draft import Draft
from evolve.task.guess import guess, worth_protecting
from evolve.task.other_tools import openevolve, shinka
from evolve.task.survey import Survey
from evolve.task.task import TASK_FILE

_GO_CACHE = "~/.cache/go-build"


def init(folder: str | Path = ".") -> dict[str, Any]:
    """Write a commented `evolve.toml`, unless there is one. None of the folder's code is run.

    `kind` names the tool that the folder was written for, if any. `todo` names the keys that must still be filled in,
    and `likely` gives the likely answers for each.
    """
    origin = Path(folder).expanduser().resolve()
    path = origin / TASK_FILE
    if not origin.is_dir():
        raise InputError(f"{folder} is not a folder. To start from an example, add --example NAME.")
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists, and was left as it is.")
    survey = Survey(origin)
    draft = shinka(survey) or openevolve(survey) or autoresearch(survey) or guess(survey)
    draft.data += survey.data()
    draft.python = survey.environment
    draft.protect = worth_protecting(survey, draft)
    _share_go_cache(draft)
    write_file(path, draft.toml().encode(), replace=False)
    return {
        "path": str(path),
        "kind": draft.kind,
        "editable": draft.editable,
        "protect": draft.protect,
        "command": draft.command or None,
        "function": draft.function or None,
        "objective": draft.objective or None,
        "constraints": draft.constraints,
        "data": draft.data,
        "todo": list(draft.todo()),
        "likely": draft.todo(),
        "notes": draft.notes,
    }


def _share_go_cache(draft: Draft) -> None:
    """In an empty home folder Go compiles its standard library first, and a scorer that times `go run` counts that."""
    if not any(name.endswith(".go") for name in draft.editable):
        return
    if Path(_GO_CACHE).expanduser().is_dir():
        draft.write = [_GO_CACHE]
    else:
        draft.notes.append(f'Build once with Go, then add write = ["{_GO_CACHE}"] under [sandbox], to spare its time.')
