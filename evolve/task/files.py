"""Which files of the user's folder belong to the task, and the archive that holds them."""

import io
import os
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from evolve.core.text import storable
from evolve.errors import InputError
from evolve.task.spec import TaskSpec

MAX_TASK_BYTES = 256 * 2**20
MAX_TASK_FILES = 50_000

# Left out even where no .gitignore says so: they hold secrets, or belong to one machine.
_NEVER = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg/", ".svn/", ".evolve/", ".venv/", "__pycache__/", ".ipynb_checkpoints/", ".tox/"),
        *(".mypy_cache/", ".pytest_cache/", ".ruff_cache/", ".DS_Store", ".env", ".env.*", ".envrc", ".netrc"),
        "/slurm-[0-9]*.out",
    ]
)

Rules = list[tuple[Path, GitIgnoreSpec]]


def data_paths(origin: Path, spec: TaskSpec) -> list[Path]:
    return [Path(os.path.normpath(origin / os.path.expanduser(path))) for path in spec.data]


def task_files(origin: Path, spec: TaskSpec, database: Path | None = None) -> list[Path]:
    """Files and symbolic links that are neither ignored nor data. Raises `InputError` past the limits."""
    files: dict[Path, int] = {}
    total = 0
    for path in _walk(origin, set(data_paths(origin, spec))):
        if database and (path == database or str(path).startswith(f"{database}-")):
            continue
        if storable(str(path)) != str(path):
            raise InputError(f"The file name {str(path)!r} is not UTF-8. Rename it, or git-ignore it.")
        files[path] = path.lstat().st_size
        total += files[path]
        if total > MAX_TASK_BYTES or len(files) > MAX_TASK_FILES:
            culprit = (max(files, key=files.__getitem__) if total > MAX_TASK_BYTES else path).relative_to(origin)
            raise InputError(
                f"The task is past the limit of {MAX_TASK_BYTES // 2**20} MB or {MAX_TASK_FILES:,} files, with files "
                f"such as {str(culprit)!r}. List what executions need under 'data' in evolve.toml, where it is read "
                "in place, and git-ignore the rest."
            )
    return sorted(files)


def pack(origin: Path, files: list[Path]) -> bytes:
    """A tar that depends on the files' names, contents and executable bits alone."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path in files:
            member = tarfile.TarInfo(path.relative_to(origin).as_posix())
            # Some build tools refuse, or treat as missing, a file dated 1970.
            member.mtime = 10**9
            if path.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, _link_target(origin, path)
                archive.addfile(member)
                continue
            try:
                content = path.read_bytes()
            except OSError as error:
                raise InputError(f"Cannot read {member.name!r} in the task: {error.strerror}.") from error
            member.size, member.mode = len(content), 0o755 if path.stat().st_mode & 0o100 else 0o644
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _link_target(origin: Path, link: Path) -> str:
    """A link into the task must lead into the copy, and one that leaves it must still arrive."""
    target = Path(os.path.normpath(link.parent / link.readlink()))
    return os.path.relpath(target, link.parent) if target.is_relative_to(origin) else str(target)


def _walk(origin: Path, data: set[Path]) -> Iterator[Path]:
    """Git knows the rules best, tracked files and global ignores included. Elsewhere .gitignore files are read here."""
    listed = _git_listing(origin)
    if listed is None:
        yield from _walk_folder(origin, origin, data, [])
        return
    environments = {path.parent for path in listed if path.name == "pyvenv.cfg"}
    skipped = data | environments
    for path in listed:
        if _NEVER.match_file(path.relative_to(origin)) or not skipped.isdisjoint((path, *path.parents)):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():  # a submodule, or a repository within
            yield from _walk(path, data)


def _git_listing(origin: Path) -> list[Path] | None:
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    try:
        result = subprocess.run(command, cwd=origin, capture_output=True, check=False)
    except FileNotFoundError:
        return None
    names = {os.fsdecode(name) for name in result.stdout.split(b"\0")} - {"", "./"}
    if result.returncode or not names or _is_ignored_from_outside(origin):
        return None
    # The task file is the task's even where the user keeps it out of git.
    return [origin / name for name in names | {"evolve.toml"}]


def _is_ignored_from_outside(origin: Path) -> bool:
    """A task inside an ignored folder of some other repository is not governed by that repository."""
    if (origin / ".git").exists():
        return False
    return subprocess.run(["git", "check-ignore", "-q", "."], cwd=origin, capture_output=True).returncode == 0


def _walk_folder(origin: Path, folder: Path, data: set[Path], rules: Rules) -> Iterator[Path]:
    try:
        entries = list(folder.iterdir())
        if (folder / ".gitignore").is_file():
            lines = (folder / ".gitignore").read_text("utf-8-sig", errors="replace").splitlines()
            rules = [*rules, (folder, GitIgnoreSpec.from_lines(lines))]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the folder {folder} or its .gitignore: {error}.") from error
    for path in entries:
        is_folder = path.is_dir() and not path.is_symlink()
        if path in data or _ignored(path, is_folder, [*rules, (origin, _NEVER)]):
            continue
        if is_folder and not (path / "pyvenv.cfg").exists():
            yield from _walk_folder(origin, path, data, rules)
        elif path.is_symlink() or path.is_file():
            yield path


def _ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
