"""An execution's own copy of the task."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from evolve.evaluators.access import entries, locate
from evolve.evaluators.sandbox import disk
from evolve.jobs import Site
from evolve.snapshot import Snapshot
from evolve.task.globs import matches
from evolve.task.seeds import varied
from evolve.text import storable

MAX_KEPT_BYTES = 256 * 2**20
_AGE_STEP = 10  # seconds; more than the coarsest clock of a file system


@dataclass(frozen=True)
class Area:
    """The one folder that an execution writes in."""

    root: Path

    @property
    def task(self) -> Path:
        return self.root / "task"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def temporary(self) -> Path:
        return self.root / "tmp"

    def written(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Everything in the copy but folders, by relative path. Nothing behind a link is reached."""
        if not os.path.islink(self.task):
            yield from _leaves(self.task)


class Template:
    """What every copy of one site starts from."""

    def __init__(self, site: Site, hidden: Collection[Path]) -> None:
        self._site, self._hidden = site, frozenset(hidden)
        spec = site.spec
        names = sorted({os.path.normpath(name) for name in spec.data + spec.sandbox.read + spec.sandbox.write})
        self._linked = [name for name in names if not os.path.isabs(name) and name not in (".", "~")]
        self.pristine = {
            path: entry.stat(follow_symlinks=False) for path, entry in _leaves(site.folder) if not self.is_linked(path)
        }
        self._secret = {path for path in self.pristine if spec.is_hidden(path)}
        self._editable = set(site.editable)
        self._originals: dict[str, bytes] = {}

    def is_linked(self, path: str) -> bool:
        """Whether the path is read in place."""
        return any(path == name or path.startswith(name + "/") for name in self._linked)

    def is_fixed(self, path: str) -> bool:
        """Whether it is one of the task's files that no candidate may change."""
        return path in self.pristine and path not in self._editable

    def build(self, area: Area, snapshot: Snapshot, *, seed: int | None = None, judge: bool = False) -> None:
        """Fill a new area. Only a judge's holds the hidden files. `seed` replaces those that the task file names.

        Builds such as `make` go by modification times. So that they rebuild all that an edit can reach, the files that
        the candidate changed are the newest, then its other source files, then the rest with any old build products.
        """
        for folder in (area.root, area.task, area.home, area.temporary):
            folder.mkdir()
        fixed = [path for path in self.pristine if self.is_fixed(path) and (judge or path not in self._secret)]
        for parent in sorted({os.path.dirname(path) for path in (*fixed, *snapshot.files)} - {""}):
            os.makedirs(area.task / parent, exist_ok=True)
        now, seeds = time.time(), self._site.spec.fitness.fixed_seeds if seed is not None else ()
        seeded = {each.path for each in seeds}
        files = {**{path: self._original(path) for path in fixed if path in seeded}, **snapshot.files}
        for path, content in files.items():
            age = 0 if content != self._original(path) else 2 if b"\0" in content else 1
            self._write(path, f"{area.task}/{path}", varied(content, path, seeds, seed or 0), now - age * _AGE_STEP)
        for path in fixed:
            if path not in files:
                self._copy(path, f"{area.task}/{path}", now - 2 * _AGE_STEP)
        for name in self._linked:
            place = area.home / name[2:] if name.startswith("~/") else Path(os.path.normpath(area.task / name))
            if place.is_relative_to(area.root) and not any(map(os.path.islink, place.parents)):
                _link(locate(self._site, name), place, () if judge else self._hidden)

    def _original(self, path: str) -> bytes:
        if path in self.pristine and path not in self._originals:
            self._originals[path] = (self._site.folder / path).read_bytes()
        return self._originals.get(path, b"")

    def _copy(self, path: str, target: str, modified: float) -> None:
        source, mode = f"{self._site.folder}/{path}", self.pristine[path].st_mode
        if not stat.S_ISREG(mode):
            shutil.copyfile(source, target, follow_symlinks=False)
            return
        with open(source, "rb", buffering=0) as original, self._create(path, target, modified) as copy:
            shutil.copyfileobj(original, copy)

    def _write(self, path: str, target: str, content: bytes, modified: float) -> None:
        with self._create(path, target, modified) as file:
            file.write(content)

    @contextmanager
    def _create(self, path: str, target: str, modified: float) -> Iterator[BinaryIO]:
        executable = path in self.pristine and self.pristine[path].st_mode & stat.S_IXUSR
        with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644), "wb") as file:
            yield file
            file.flush()
            os.utime(file.fileno(), (modified, modified))


def kept_files(area: Area, globs: tuple[str, ...]) -> tuple[dict[str, bytes], list[str]]:
    """The regular files that match, smallest first while they fit, and the paths of those that were left."""
    found = [(path, entry) for path, entry in area.written() if matches(path, globs) and is_regular(entry)]
    kept, left, room = {}, [], MAX_KEPT_BYTES
    for path, entry in sorted(found, key=lambda item: item[1].stat().st_size):
        if disk.blocks(entry.stat().st_size) <= room and storable(path) == path:
            kept[path] = Path(entry).read_bytes()
            room -= disk.blocks(len(kept[path]))
        else:
            left.append(path)
    return kept, left


def is_regular(entry: os.DirEntry[str]) -> bool:
    """Whether it is a plain file that can be read."""
    return entry.is_file(follow_symlinks=False) and os.access(entry, os.R_OK)


def _leaves(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    start = len(str(folder)) + 1
    return ((entry.path[start:], entry) for entry in disk.walk(str(folder)) if not entry.is_dir(follow_symlinks=False))


def _link(source: Path, place: Path, hidden: Collection[Path]) -> None:
    """Show `source` at `place`. A folder that holds something hidden is shown entry by entry, without it."""
    if source in hidden or os.path.lexists(place):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if beneath := {path for path in hidden if path.is_relative_to(source)}:
        place.mkdir()
        for entry in entries(source):
            _link(entry, place / entry.name, beneath)
    else:
        place.symlink_to(source)
