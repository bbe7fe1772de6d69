"""A task as a run holds it: frozen at the start, so that scores are never mixed."""

import ast
import io
import json
import tarfile
import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from evolve.core.snapshot import Snapshot, content_hash
from evolve.core.text import printable
from evolve.errors import EditError
from evolve.task.globs import matches
from evolve.task.limits import breach
from evolve.task.spec import TaskSpec

TASK_FILE = "evolve.toml"
MAX_EDITABLE_BYTES = 5 * 2**20


@dataclass(frozen=True)
class Task:
    spec: TaskSpec
    origin: Path  # the user's folder; relative `data` paths are read there
    archive: bytes  # a tar of every file that is neither ignored nor data
    functions: Mapping[str, bytes] = field(default_factory=dict)  # pickled: "fitness", "proxy", "operator0", ...

    @property
    def name(self) -> str:
        return self.spec.name or self.origin.name

    @cached_property
    def id(self) -> str:
        return content_hash(self.archive)

    @cached_property
    def members(self) -> dict[str, tarfile.TarInfo]:
        with self._open() as archive:
            return {member.name: member for member in archive}

    @cached_property
    def baseline(self) -> Snapshot:
        return Snapshot({path: self.read(path) for path in self._files() if not self.refusal(path)})

    @cached_property
    def context(self) -> dict[str, bytes]:
        """The read-only files that the model is shown."""
        shown = (path for path in self._files() if matches(path, self.spec.context) and not self.spec.is_hidden(path))
        return {path: self.read(path) for path in shown if path not in self.baseline.files}

    def read(self, path: str) -> bytes:
        member = self.members[path]
        return self.archive[member.offset_data : member.offset_data + member.size]

    def unpack(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with self._open() as archive:
            archive.extractall(folder, filter="tar")

    def refusal(self, path: str) -> str | None:
        """Why an edit may not touch this path, or `None` if it may."""
        parts = path.split("/")
        if {"", ".", "..", ".git"} & set(parts) or printable(path) != path or set(path) & set("\\\n\t"):
            return "it is not a plain relative path inside the task"
        if any(len(part.encode()) > 255 for part in parts):
            return "its name is too long"
        if not matches(path, self.spec.editable):
            return f"it is not editable; the editable files are {', '.join(self.spec.editable)}"
        if path == TASK_FILE or self.spec.is_hidden(path) or path in self._scorers:
            return "it is part of what scores the task"
        if any(PurePosixPath(path).is_relative_to(folder) for folder in self.spec.data):
            return "it is data"
        ancestry = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
        if any(name in self.members and self.members[name].issym() for name in ancestry):
            return "it is, or lies behind, a symbolic link"
        return None

    def check_edit(self, before: Snapshot, after: Snapshot) -> None:
        """Raise `EditError` unless this change is one that may run. Every source of edits goes through here."""
        changed = before.differences(after)
        if not changed:
            raise EditError("The edit changes nothing.")
        for path in changed:
            if reason := self.refusal(path):
                raise EditError(f"{path!r} cannot be changed: {reason}.")
            if path not in before.files and self._collides(path, after):
                raise EditError(f"{path!r} cannot be added: a file and a folder would share a name.")
        if sum(map(len, after.files.values())) > MAX_EDITABLE_BYTES:
            raise EditError(f"The editable files would exceed {MAX_EDITABLE_BYTES // 2**20} MB.")
        for seed in self.spec.fitness.fixed_seeds:
            if seed.path in changed and not seed.is_in(after.files.get(seed.path, b"")):
                raise EditError(f"{seed.text!r} must stay in {seed.path!r} as it is: each execution's seed goes there.")
        if problem := syntax_error(before, after) or breach(self.spec.protected, before, after):
            raise EditError(problem)

    def _collides(self, path: str, program: Snapshot) -> bool:
        """Whether a new file would lie beneath another file, or take the name of a folder."""
        others = chain(program.files, (name for name in self.members if name not in self.baseline.files))
        return any(_nested(path, other) for other in others)

    @cached_property
    def _scorers(self) -> set[str]:
        """The script that the judge command runs. A broad `editable` glob does not reach it."""
        words = (word.strip("'\"").removeprefix("./") for word in (self.spec.fitness.judge or "").split())
        return set([word for word in words if word in self.members][:1])

    def _files(self) -> list[str]:
        return [path for path, member in self.members.items() if member.isfile()]

    def _open(self) -> tarfile.TarFile:
        return tarfile.open(fileobj=io.BytesIO(self.archive), mode="r:")


def syntax_error(before: Snapshot, after: Snapshot) -> str | None:
    """Describe the first Python, JSON or TOML file that the change broke.

    A file that did not parse before is let through: it may be written for a newer Python than this one.
    """
    for path in before.differences(after):
        problem = _parse(path, after.files[path]) if path in after.files else None
        if problem and not (path in before.files and _parse(path, before.files[path])):
            return f"{path} does not parse: {problem}"
    return None


def _parse(path: str, content: bytes) -> str | None:
    try:
        if path.endswith(".py"):
            with warnings.catch_warnings(action="ignore"):
                ast.parse(content, path)
        elif path.endswith(".json"):
            json.loads(content)
        elif path.endswith(".toml"):
            tomllib.loads(content.decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error) or type(error).__name__
    return None


def _nested(one: str, other: str) -> bool:
    return one.startswith(other + "/") or other.startswith(one + "/")
