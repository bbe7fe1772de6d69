"""A cheap fingerprint of a task's data, which a run reads in place and so cannot keep a copy of."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from evolve.task.files import data_paths
from evolve.task.spec import TaskSpec

# For each path under `data`. Files past the first two limits count by their size and modification time.
BYTES_READ = 256 * 2**20
FILES_READ = 2000
MOST_FILES = 200_000

# Programs leave these beside data that they have only read.
_LITTER = ("__pycache__", ".DS_Store", ".git", ".evolve", ".locks", ".ipynb_checkpoints")


def fingerprints(origin: Path, spec: TaskSpec) -> dict[str, str | None]:
    """By the names under `data`. `None` stands for a path that does not exist on this machine."""
    written = {os.path.normpath(origin / os.path.expanduser(name)) for name in spec.sandbox.write}
    paths = zip(spec.data, data_paths(origin, spec), strict=True)
    return {name: _fingerprint(str(path), written) if os.path.exists(path) else None for name, path in paths}


def _fingerprint(root: str, written: Collection[str]) -> str:
    """As much as can be read quickly counts by its content, so that a copy or a `touch` is no change."""
    digest, room = hashlib.sha256(), BYTES_READ
    for count, (path, status) in enumerate(islice(_files(root, written), MOST_FILES)):
        state = str(status.st_mtime_ns)
        if count < FILES_READ and status.st_size <= room:
            room -= status.st_size
            with suppress(OSError), open(path, "rb") as file:
                state = hashlib.file_digest(file, "sha256").hexdigest()
        digest.update(os.fsencode(f"{path[len(root) :]}\0{status.st_size}\0{state}\0"))
    return digest.hexdigest()


def _files(root: str, written: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    """In a fixed order, following links. What executions may write to is left out."""
    pending, entered = [root], set()
    while pending:
        path = pending.pop()
        if path in written:
            continue
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in entered:
                entered.add((status.st_dev, status.st_ino))
                names = (name for name in os.listdir(path) if name not in _LITTER and not name.endswith(".lock"))
                pending += [f"{path}/{name}" for name in sorted(names, reverse=True)]
        except OSError:  # a broken link, or a folder that executions cannot read either
            continue
        if stat.S_ISREG(status.st_mode):
            yield path, status
