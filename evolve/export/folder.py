"""Exports a candidate as a whole task folder."""

import os
from pathlib import Path, PurePosixPath

from evolve.errors import InputError
from evolve.export.program import Exported
from evolve.reports import wording
from evolve.reports.caveats import UNCHECKED
from evolve.reports.documents import Document
from evolve.task.files import data_paths
from evolve.task.task import TASK_FILE

CAVEATS_FILE = "EVOLVE-CAVEATS.txt"


def write_folder(program: Exported, folder: Path) -> Document:
    """Write the stored task into `folder`, with the candidate's files and those kept from its best execution."""
    task = program.task
    links = {path: member.linkname for path, member in task.members.items() if member.issym()}
    fixed = task.members.keys() - links.keys() - program.baseline.files.keys()
    files = {path: task.read(path) for path in fixed} | dict(program.snapshot.files)
    # A folder is otherwise just the task, so the mere lack of an audit adds no file to it.
    if any(not caveat.startswith(UNCHECKED) for caveat in program.caveats):
        files[CAVEATS_FILE] = "".join(f"{line}\n" for line in program.account()).encode()
    kept = _safe_kept_files(program, set(files), set(links))
    try:
        claim_folder(folder)
        for path, content in (files | kept).items():
            _create(folder / path, content, task.members[path].mode if path in task.members else 0o644)
        # Links come last, so that nothing can be written through one.
        for path, target in links.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. The export is incomplete."
        ) from error
    return {"folder": str(folder), "kept": sorted(kept), "notes": _notes(program, kept)}


def claim_folder(folder: Path) -> None:
    """Create the folder, or accept an empty one. Anything else at that path raises `InputError`."""
    if folder.is_symlink():
        raise InputError(f"{folder} is a symbolic link, and nothing is written through one. Name a new folder.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and is not an empty folder. It was left as it is; name a new one.")
    folder.mkdir(parents=True, exist_ok=True)


def _create(path: Path, content: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)


def _safe_kept_files(program: Exported, files: set[str], links: set[str]) -> dict[str, bytes]:
    """The kept files that are safe to write. Their names come from an execution, and so cannot be trusted.

    A kept file may replace an old output in the task, but never the task file, an editable file, a folder or a link.
    """
    taken = files | links
    folders = {str(parent) for path in taken for parent in PurePosixPath(path).parents}
    protected = {TASK_FILE, CAVEATS_FILE, *program.snapshot.files, *links, *folders}
    return {
        path: content
        for path, content in program.kept.items()
        if path not in protected
        and {"", ".", "..", ".git"}.isdisjoint(path.split("/"))
        and taken.isdisjoint(map(str, PurePosixPath(path).parents))
    }


def _notes(program: Exported, kept: dict[str, bytes]) -> list[str]:
    notes = []
    spec, source = program.task.spec, program.kept_from
    if source and kept:
        metric = spec.fitness.objectives[0].name
        notes.append(
            f"Kept from {source.id}, the best of its executions that kept files (seed {source.seed}, {metric} "
            f"{wording.figure(source.metrics[metric])}): {', '.join(sorted(kept))}."
        )
    elif spec.fitness.keep and not program.kept:
        notes.append(
            f"No files matching {', '.join(spec.fitness.keep)} were kept from executions of {program.candidate}."
        )
    if refused := sorted(program.kept.keys() - kept.keys()):
        notes.append(f"Not written, since the task has no place for them: the kept files {', '.join(refused)}.")
    if spec.data:
        places = ", ".join(map(str, data_paths(program.task.origin, spec)))
        notes.append(f"Data is not copied. The run read it at {places}; link or copy what lies inside the task.")
    return notes
