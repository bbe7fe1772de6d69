"""Has a coding agent answer a call in a scratch copy of the task: a named agent, or the task's own command."""

import filecmp
import os
import shlex
import stat
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from evolve.core.jobs import Reply, Request
from evolve.core.settings import Model
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line, storable
from evolve.errors import EditError, InputError
from evolve.evaluators.execution import diagnosis, login
from evolve.evaluators.execution.capture import Capture, Tail
from evolve.evaluators.execution.runner import Runner, landlock_version, runner_for
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.workspace import is_regular
from evolve.evaluators.sandbox.client import ERRORS, OUTPUT
from evolve.llm import agent_output, agents
from evolve.operators.prompting import HISTORY_FOLDER
from evolve.task.globs import matches
from evolve.task.task import MAX_EDITABLE_BYTES

_MOST_OUTPUT = 2**25  # bytes
_CANNOT_START = (126, 127)  # a shell's exit status for a program that it cannot run or find
_CACHES = ("__pycache__", "node_modules")


class _Output(Tail):
    """Also keeps standard output apart, and far more of it."""

    def __init__(self) -> None:
        super().__init__()
        self.printed = bytearray()

    def add(self, chunk: bytes, stream: int = ERRORS) -> None:
        super().add(chunk, stream)
        if stream == OUTPUT:
            self.printed += chunk
            del self.printed[:-_MOST_OUTPUT]


class _Watch(Capture):
    """Ends an agent that would wait out its usage limit."""

    limit: str | None = None

    def __call__(self, stream: int, chunk: bytes) -> bool:
        super().__call__(stream, chunk)
        self.limit = self.limit or agent_output.asleep(self.errors())
        return self.limit is not None


def ask(site: Site, request: Request) -> Reply:
    """Run the agent on `request.snapshot`. The reply holds the editable files that it left. Never raises."""
    start = time.monotonic()
    try:
        with runner_for(site) as runner:
            reply = _run_named(runner, request, request.model) if request.model else _run_command(runner, request)
    except InputError as error:
        reply = Reply("refused", reason=str(error))
    except OSError as error:
        reply = Reply("unavailable", reason=f"The node could not run the agent: {one_line(str(error), 300)}.")
    return replace(reply, seconds=time.monotonic() - start)


def _run_named(runner: Runner, request: Request, model: Model) -> Reply:
    agent, users, before = model.agent or "", request.variables, request.snapshot or Snapshot({})
    confined = bool(landlock_version())
    command = shlex.join(agents.command(model, users, request.most_dollars, confined))
    own = _furnish(runner, request, before)
    variables, grants = login.lend(agent, users, runner.area.home, confined)
    output, known = _Output(), {**users, **login.tokens(agent, users)}
    capture, script = _Watch(output, Secrets(known)), f'exec {command} < "$EVOLVE_IDEA_FILE"'
    ending = runner.run("agent", script, variables | own, model.timeout, capture, grants=grants)
    capture.finish()
    failure = capture.limit or diagnosis.failure(runner, "agent", ending, capture.complaints(), model.timeout)
    reply = agent_output.read(agent, output.printed.decode(errors="replace"), capture.errors(), failure)
    if reply.status != "ok":
        return reply
    renewed = {f"NEW_{name}": token for name, token in login.tokens(agent, users).items()}
    secrets = Secrets(known | renewed)
    reply = replace(reply, text=storable(secrets.blank(reply.text)))
    if request.edits:
        reply = _with_edit(reply, runner, before, secrets)
    unchanged = reply.snapshot is not None and reply.snapshot.id == before.id
    return replace(reply, snapshot=None) if unchanged else reply  # then its text may hold the edit, as a model's does


def _run_command(runner: Runner, request: Request) -> Reply:
    agent, before = runner.site.spec.agent, request.snapshot
    if agent is None or before is None:
        raise InputError("The task names no coding agent under `[agent]`.")
    variables, tail = {**request.variables, **_furnish(runner, request, before)}, Tail()
    capture = Capture(tail, Secrets(request.variables, any_long_value=True))
    ending = runner.run("agent", f'exec < "$EVOLVE_IDEA_FILE"; {agent.command}', variables, agent.timeout, capture)
    capture.finish()
    reason = diagnosis.failure(runner, "agent", ending, capture.complaints(), agent.timeout)
    if reason is None:
        return _with_edit(Reply("ok", str(tail)), runner, before, Secrets(request.variables))
    if agent_output.is_usage_limit(reason):
        return Reply("paused", str(tail), reason)
    return Reply("refused" if ending.code in _CANNOT_START else "unusable", str(tail), reason)


def _furnish(runner: Runner, request: Request, code: Snapshot) -> dict[str, str]:
    """Fill the agent's folder. Returns the variable that names the file with its prompt."""
    area = runner.area
    runner.template.build(area, code)
    prompt = area.root / "idea.md"
    prompt.write_text(storable("\n\n".join(message["content"] for message in request.messages)), encoding="utf-8")
    for name, text in request.history.items():
        (area.task / HISTORY_FOLDER).mkdir(parents=True, exist_ok=True)
        (area.task / HISTORY_FOLDER / name).write_text(storable(text), encoding="utf-8")
    return {"EVOLVE_IDEA_FILE": str(prompt)}


def _with_edit(reply: Reply, runner: Runner, before: Snapshot, secrets: Secrets) -> Reply:
    left = dict(runner.area.written())
    try:
        _check_fixed_files(runner, left)
        after = _editable_files(runner, before, left)
        for path in before.differences(after):
            if secrets.occur_in(after.files.get(path, b"")) and not secrets.occur_in(before.files.get(path, b"")):
                raise EditError(f"The agent wrote the value of a secret variable or of its login into {path!r}.")
    except EditError as error:
        return replace(reply, status="unusable", reason=str(error))
    return replace(reply, snapshot=after)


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
