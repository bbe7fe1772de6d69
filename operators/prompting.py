"""What every prompt says about the task, and the templates in `prompts/` that say it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from evolve.core.snapshot import Snapshot
from evolve.core.source import Source
from evolve.core.text import one_line, storable
from evolve.task.limits import marked_files
from evolve.task.task import TASK_FILE, Task

# In characters. The editable files are always shown whole, on top of these.
MOST_CONTEXT = 64_000
MOST_HISTORY = 40_000
ROOM = 80_000  # for the two together
_MOST_CODE_FOR_AGENT = 40_000
_MOST_GUIDANCE = 8_000
_MOST_NAMES = 60
_SHORTEST_EXCERPT = 200

HISTORY_FOLDER = ".evolve/history"  # in a coding agent's copy of the task


@dataclass(frozen=True)
class Briefing:
    """The part of a prompt that does not depend on the job."""

    task: Task
    code: Snapshot
    guidance: Sequence[str] = ()


def render(template: str, briefing: Briefing, room: int, **job: Any) -> str:
    """Fill a template that extends `briefing.md`, with about `room` characters for what a prompt can do without.

    The context has first call on that room; the template gets the rest as `room`, for its history.
    """
    task = briefing.task
    context, left_out = _context(task.context, min(MOST_CONTEXT, room * 4 // 5))
    room = min(MOST_HISTORY, room - sum(map(len, context.values())))
    others = (path for path in task.members if _is_background(task, path))
    names = [*left_out, *islice(others, _MOST_NAMES + 1)]
    shown = min(_MOST_NAMES, room // 100)
    text = (
        _templates()
        .get_template(template)
        .render(
            spec=task.spec,
            fitness=task.spec.fitness,
            files={path: readable(content) for path, content in sorted(briefing.code.files.items())},
            marked=marked_files(task.baseline),
            context=context,
            other_files=names[:shown] + ["and more"] * (0 < shown < len(names)),
            guidance=fitting([clip(note, _MOST_GUIDANCE - 1) for note in reversed(briefing.guidance)], _MOST_GUIDANCE),
            room=room,
            **job,
        )
    )
    return storable(text)


def for_agent(prompt: str, code: Snapshot, edits: bool, has_history: bool) -> str:
    """A model's prompt, fitted to a coding agent. It tells of the agent's folder, and leaves large files to that."""
    room = _MOST_CODE_FOR_AGENT
    for path in sorted(code.files, key=lambda path: len(code.files[path])):
        room -= len(code.files[path])
        if room < 0 and (text := readable(code.files[path])):
            prompt = prompt.replace(f"FILE: {path}\n{fenced(text)}", f"{path} is in your working directory.")
    template = _templates().get_template("workplace.md")
    return template.render(prompt=prompt, edits=edits, history=has_history and HISTORY_FOLDER)


def readable(content: bytes) -> str | None:
    """A file as the model sees it, with plain line ends. `None` if it is binary."""
    text = Source(content).text
    return None if "\0" in text else text.replace("\r\n", "\n")


def fenced(text: str) -> str:
    """The text in a code block whose fence it cannot close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return fence + "\n" + (text.removesuffix("\n") + "\n" if text else "") + fence


def clip(text: str, limit: int) -> str:
    """The start of a text, in whole lines where it has any, marked where it was cut."""
    mark = "\n[the rest is left out]"
    if len(text) <= limit:
        return text
    start = text[: max(0, limit - len(mark))]
    return (start.rpartition("\n")[0] or start) + mark


def tail(text: str, limit: int) -> str:
    """The end of a text, marked where it was cut."""
    return text if len(text) <= limit else "…" + text[len(text) - limit :]


def fitting(lines: Sequence[str], room: int) -> list[str]:
    """As many of the first lines as fit."""
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return list(lines[:count])
    return list(lines)


def _context(files: Mapping[str, bytes], room: int) -> tuple[dict[str, str], list[str]]:
    """The files to show, and the names of the rest. Small files go first, so that a large one cannot crowd them out."""
    shown, left_out = {}, []
    for place, path in enumerate(sorted(files, key=lambda path: len(files[path]))):
        share = max(room // (len(files) - place), min(room, 10 * _SHORTEST_EXCERPT))
        text = readable(files[path]) if share >= _SHORTEST_EXCERPT else None
        if text is None:
            left_out.append(path)
        else:
            shown[path] = clip(text, share)
            room -= len(shown[path]) + len(path) + len("READ-ONLY: \n```\n```\n\n")
    return dict(sorted(shown.items())), left_out


def _is_background(task: Task, path: str) -> bool:
    """Whether a file is one that the model should know of by name alone."""
    shown = path in task.baseline.files or path in task.context
    noise = path == TASK_FILE or path.startswith(("ideas/", "."))
    return not (shown or noise or task.members[path].isdir() or task.spec.is_hidden(path))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("evolve.operators", "prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(fenced=fenced, clip=clip, tail=tail, one_line=one_line)
    return environment
