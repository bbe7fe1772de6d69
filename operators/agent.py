"""Has a coding agent implement an idea in a scratch copy of the task."""

import filecmp
import os
import stat
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evolve.core.jobs import Reply, Request
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line, storable
from evolve.errors import EditError, InputError
from evolve.evaluators.execution import diagnosis
from evolve.evaluators.execution.capture import Capture, Tail
from evolve.evaluators.execution.runner import Runner, runner_for
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.workspace import is_regular
from evolve.task.globs import matches
from evolve.task.task import MAX_EDITABLE_BYTES

_CANNOT_START = (126, 127)  # a shell's exit status for a program that it cannot run or find
_CACHES = ("__pycache__", "node_modules")


def implement(site: Site, request: Request) -> Reply:
    """Run the task's agent on `request.snapshot`. The reply holds the editable files that it left. Never raises."""
    start, tail = time.monotonic(), Tail()
    try:
        with runner_for(site) as runner:
            reply = _run(runner, request, tail)
    except EditError as error:
        reply = Reply("unusable", reason=str(error))
    except InputError as error:
        reply = Reply("refused", reason=str(error))
    except OSError as error:
        reply = Reply("unavailable", reason=f"The node could not run the agent: {one_line(str(error), 300)}.")
    return replace(reply, text=str(tail), seconds=time.monotonic() - start)


def _run(runner: Runner, request: Request, tail: Tail) -> Reply:
    agent, area, before = runner.site.spec.agent, runner.area, request.snapshot
    if agent is None or before is None:
        raise InputError("The task names no coding agent under `[agent]`.")
    runner.template.build(area, before)
    idea = area.root / "idea.md"
    idea.write_text(storable("\n\n".join(message["content"] for message in request.messages)), encoding="utf-8")
    secrets, capture = Secrets(request.variables), Capture(tail, Secrets(request.variables, any_long_value=True))
    command = f'exec < "$EVOLVE_IDEA_FILE"; {agent.command}'
    ending = runner.run("agent", command, {**request.variables, "EVOLVE_IDEA_FILE": str(idea)}, agent.timeout, capture)
    capture.finish()
    if reason := diagnosis.failure(runner, "agent", ending, capture.complaints(), agent.timeout):
        return Reply("refused" if ending.code in _CANNOT_START else "unusable", reason=reason)
    left = dict(area.written())
    _check_fixed_files(runner, left)
    after = _editable_files(runner, before, left)
    for path in before.differences(after):
        if secrets.occur_in(after.files.get(path, b"")) and not secrets.occur_in(before.files.get(path, b"")):
            raise EditError(f"The agent wrote the value of a secret variable into {path!r}.")
    return Reply("ok", snapshot=after)


def _check_fixed_files(runner: Runner, left: Mapping[str, os.DirEntry[str]]) -> None:
    site, template = runner.site, runner.template
    for path, status in template.pristine.items():
        if not template.is_fixed(path) or site.spec.is_hidden(path):
            continue
        entry, original = left.get(path), site.folder / path
        if entry is None:
            raise EditError(f"The agent deleted {path!r}, which is not editable.")
        if stat.S_ISLNK(status.st_mode):
            same = entry.is_symlink() and os.readlink(entry) == os.readlink(original)
        else:
            same = is_regular(entry) and filecmp.cmp(entry, original, shallow=False)
        if not same:
            raise EditError(f"The agent changed {path!r}, which is not editable.")


def _editable_files(runner: Runner, before: Snapshot, left: Mapping[str, os.DirEntry[str]]) -> Snapshot:
    files, room = {}, MAX_EDITABLE_BYTES
    folders = {str(folder) for path in before.files for folder in Path(path).parents}
    for path, entry in left.items():
        if not (path in before.files or (path in folders and entry.is_symlink()) or _is_new_source(runner, path)):
            continue
        if not is_regular(entry):
            raise EditError(f"The agent left {path!r} as a symbolic link or something else that is no readable file.")
        room -= entry.stat().st_size
        if room < 0:
            raise EditError(f"The editable files would exceed {MAX_EDITABLE_BYTES // 2**20} MB.")
        files[path] = Path(entry).read_bytes()
    return Snapshot(files)


def _is_new_source(runner: Runner, path: str) -> bool:
    """Whether a file that the agent made belongs in the edit.

    Caches and dot files do not, even if a broad `editable` glob matches them: agents leave their history in those.
    """
    template = runner.template
    is_litter = any(part.startswith(".") or part in _CACHES for part in path.split("/"))
    return matches(path, runner.site.spec.editable) and not (
        is_litter or template.is_fixed(path) or template.is_linked(path)
    )
