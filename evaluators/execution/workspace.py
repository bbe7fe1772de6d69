"""An execution's own copy of the task."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from evolve.core.snapshot import Snapshot
from evolve.core.text import storable
from evolve.evaluators.execution.access import entries, locate
from evolve.evaluators.execution.site import Site
from evolve.evaluators.sandbox import disk
from evolve.task.globs import matches
from evolve.task.seeds import varied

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
        """Yield every entry of the task's copy that is no folder, with its relative path. Links are not followed."""
        if not os.path.islink(self.task):
            yield from _leaves(self.task)


class Template:
    """Builds an execution's copy of a site, and clears it for the next execution.

    `hidden` holds the paths that only a judge may see. `shown` holds further folders to link into the copy, each under
    its path there.
    """

    def __init__(self, site: Site, hidden: Collection[Path], shown: Mapping[str, Path]) -> None:
        self._site, self._hidden = site, frozenset(hidden)
        spec = site.spec
        names = sorted({os.path.normpath(name) for name in spec.data + spec.sandbox.read + spec.sandbox.write})
        self._links = {name: locate(site, name) for name in names if not os.path.isabs(name) and name not in (".", "~")}
        # The task may be a subfolder of a repository, whose `.git` Git would not find from the copy without a link.
        history = next((name for name in (*spec.data, *spec.sandbox.read) if Path(name).name == ".git"), None)
        self._links = {**({".git": locate(site, history)} if history else {}), **shown, **self._links}
        self.pristine = {
            path: entry.stat(follow_symlinks=False) for path, entry in _leaves(site.folder) if not self.is_linked(path)
        }
        self._editable = set(site.editable)
        self._fixed = [path for path in self.pristine if path not in self._editable]
        self._judge_only = {path for path in self._fixed if spec.is_hidden(path)} if spec.fitness.hidden else set()
        self._seeded = {seed.path for seed in spec.fitness.fixed_seeds}
        self._originals: dict[str, bytes] = {}
        self._folder_mode = 0  # the mode that a folder has when this process makes it
        self._old = int(time.time()) - 2 * _AGE_STEP

    def is_linked(self, path: str) -> bool:
        """Whether the path is reached through a link to the original, as data is, and so is not copied."""
        return any(path == name or path.startswith(name + "/") for name in self._links)

    def is_fixed(self, path: str) -> bool:
        """Whether the path is one of the task's files that no candidate may change."""
        return path in self.pristine and path not in self._editable

    def build(self, area: Area, snapshot: Snapshot, *, seed: int | None = None, judge: bool = False) -> None:
        """Fill a new area, or one that `reset` has emptied, with the task and the snapshot's files.

        The hidden files are included only for a `judge`. `seed` replaces the hard-coded seeds that the task file names.

        Tools such as `make` go by modification times, and must rebuild all that an edit can reach. The files that the
        candidate changed are therefore dated newest, then its other source files, then the rest with any old build
        products.
        """
        for folder in (area.root, area.task, area.home, area.temporary):
            folder.mkdir(exist_ok=True)
        self._folder_mode = area.home.stat().st_mode
        present = {path for path, _ in area.written()}
        fixed = [path for path in self._fixed if path not in present and (judge or path not in self._judge_only)]
        for parent in sorted({os.path.dirname(path) for path in (*fixed, *snapshot.files)} - {""}):
            os.makedirs(area.task / parent, exist_ok=True)
        now, seeds = time.time(), self._site.spec.fitness.fixed_seeds if seed is not None else ()
        files = {**{path: self._original(path) for path in fixed if path in self._seeded}, **snapshot.files}
        for path, content in files.items():
            modified = now if content != self._original(path) else self._old if b"\0" in content else now - _AGE_STEP
            with self._create(area, path, modified) as file:
                file.write(varied(content, path, seeds, seed or 0))
        for path in fixed:
            if path not in files:
                self._copy(area, path)
        for name, source in self._links.items():
            place = area.home / name[2:] if name.startswith("~/") else Path(os.path.normpath(area.task / name))
            if place.is_relative_to(area.root) and not any(map(os.path.islink, place.parents)):
                _link(source, place, () if judge else self._hidden)

    def reset(self, area: Area) -> None:
        """Empty an area, apart from the fixed files that are still exactly as they were copied.

        Comparing a file is several times cheaper than writing it again, and does not wait for a busy disk.
        """
        try:
            self._prune(str(area.root), None)
        except (OSError, RecursionError):  # the execution took permissions away, or nested folders without end
            disk.remove(str(area.root))

    def _prune(self, folder: str, prefix: str | None) -> bool:
        """Delete all in a folder but the intact fixed files, and return whether any were kept.

        `prefix` is the folder's path within the task's copy, or `None` for the area's root, which lies above the copy.
        """
        if os.lstat(folder).st_mode != self._folder_mode:
            raise PermissionError(folder)
        keeps = False
        for entry in list(os.scandir(folder)):
            path = entry.name if prefix is None else prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if prefix is not None and self._is_intact(path, entry):
                    keeps = True
                else:
                    os.unlink(entry.path)
            elif (prefix is not None or path == "task") and self._prune(
                entry.path, "" if prefix is None else path + "/"
            ):
                keeps = True
            else:
                disk.empty(entry.path)
                os.rmdir(entry.path)
        return keeps

    def _is_intact(self, path: str, entry: os.DirEntry[str]) -> bool:
        if not self.is_fixed(path) or path in self._judge_only or path in self._seeded:
            return False
        status, original = entry.stat(follow_symlinks=False), self.pristine[path]
        if (status.st_mode, status.st_size, status.st_mtime, status.st_nlink) != (
            stat.S_IFREG | self._mode(path),
            original.st_size,
            self._old,
            1,
        ):
            return False
        with (
            open(entry.path, "rb", buffering=0) as copy,
            open(f"{self._site.folder}/{path}", "rb", buffering=0) as file,
        ):
            return copy.read() == file.read()

    def _original(self, path: str) -> bytes:
        if path in self.pristine and path not in self._originals:
            self._originals[path] = (self._site.folder / path).read_bytes()
        return self._originals.get(path, b"")

    def _copy(self, area: Area, path: str) -> None:
        source = f"{self._site.folder}/{path}"
        if not stat.S_ISREG(self.pristine[path].st_mode):
            shutil.copyfile(source, area.task / path, follow_symlinks=False)
            return
        with open(source, "rb", buffering=0) as original, self._create(area, path, self._old) as copy:
            shutil.copyfileobj(original, copy)

    @contextmanager
    def _create(self, area: Area, path: str, modified: float) -> Iterator[BinaryIO]:
        with open(f"{area.root}/task/{path}", "xb") as file:
            yield file
            file.flush()
            os.fchmod(file.fileno(), self._mode(path))
            os.utime(file.fileno(), (modified, modified))

    def _mode(self, path: str) -> int:
        return 0o755 if path in self.pristine and self.pristine[path].st_mode & stat.S_IXUSR else 0o644


def kept_files(area: Area, globs: tuple[str, ...]) -> tuple[dict[str, bytes], list[str]]:
    """The contents of the regular files that match the globs, and the paths of those that could not be kept.

    The smallest files are taken first, up to `MAX_KEPT_BYTES` in all.
    """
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
    """Link `source` at `place`. In a folder that holds something hidden, each other entry gets a link of its own."""
    if source in hidden or os.path.lexists(place):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if beneath := {path for path in hidden if path.is_relative_to(source)}:
        place.mkdir()
        for entry in entries(source):
            _link(entry, place / entry.name, beneath)
    else:
        place.symlink_to(source)
