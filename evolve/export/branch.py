"""Exports a candidate as a new git branch on top of HEAD."""

import tempfile
from pathlib import Path

from evolve.core import merge
from evolve.core.snapshot import Snapshot
from evolve.core.text import printable
from evolve.errors import InputError
from evolve.export.commits import commits
from evolve.export.git import Entry, Git
from evolve.export.program import Exported
from evolve.reports.documents import Document

_REGULAR = ("100644", "100755")


def write_branch(program: Exported, name: str, repo: Path | None) -> Document:
    """Create the branch, whole or not at all. If HEAD differs from the run's baseline, the ideas are merged into it."""
    planned = list(commits(program))
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(_task_folder(program, repo), Path(scratch) / "index")
        _check_name(git, name)
        head = _Head(git, program.baseline, {path for commit in planned for path in commit.snapshot.files})
        made: list[str] = []
        for snapshot, message in planned:
            tree = head.tree(snapshot)
            made.append(git.line("commit-tree", tree, "-p", made[-1] if made else head.commit, given=message.encode()))
        # The empty old value makes git refuse a branch that has appeared since the check.
        git.output("update-ref", "-m", "evolve export", f"refs/heads/{name}", made[-1] if made else head.commit, "")
    notes = []
    if moved := program.baseline.differences(head.snapshot):
        notes.append(
            f"HEAD differs from the run's baseline in {', '.join(moved)}. The ideas merged cleanly, but the run never "
            "executed this exact code: test the branch."
        )
    return {"branch": name, "repo": git.root, "commits": made, "notes": notes}


class _Head:
    """Reads the editable files at HEAD, and writes git trees in which they are changed."""

    def __init__(self, git: Git, baseline: Snapshot, later_paths: set[str]) -> None:
        if not git.succeeds("rev-parse", "--verify", "HEAD^{commit}"):
            raise InputError(f"The repository {git.root} has no commit to branch from. Commit the task first.")
        self._git, self._baseline = git, baseline
        self.commit = git.line("rev-parse", "HEAD")
        self._entries = git.entries(self.commit)
        self._converted: set[str] = set()
        paths = (baseline.files.keys() | later_paths) & self._entries.keys()
        self.snapshot = self._staged = Snapshot({path: self._read(path) for path in paths})
        git.output("read-tree", self.commit)

    def tree(self, snapshot: Snapshot) -> str:
        """Write HEAD's tree with the change from the baseline to `snapshot` merged in, and return its id."""
        try:
            wanted = merge.apply(self._baseline, snapshot, self.snapshot)
        except merge.Conflict as conflict:
            cause = "has changed in the same lines as the ideas" if str(conflict) in self._entries else "is not in HEAD"
            raise InputError(
                f"HEAD no longer matches the run's baseline: {str(conflict)!r} {cause}. No branch was made. Commit or "
                "check out the files that the run started from, or export with --to or --patch."
            ) from conflict
        # Removals go first, since a new folder may have the name of a removed file.
        for path in sorted(self._staged.differences(wanted), key=wanted.files.__contains__):
            self._git.stage(path, self._write(path, wanted.files[path]) if path in wanted.files else None)
        self._staged = wanted
        return self._git.line("write-tree")

    def _read(self, path: str) -> bytes:
        """The file at HEAD, or the baseline's if they differ only by git's conversions, such as of line endings."""
        entry, baseline = self._entries[path], self._baseline.files.get(path)
        if entry.mode not in _REGULAR:
            raise InputError(f"HEAD no longer matches the run's baseline: {path!r} is now a link or a submodule.")
        stored = self._git.output("cat-file", "blob", entry.object)
        if baseline is None or baseline == stored:
            return stored
        if self._git.line("hash-object", "--stdin", f"--path={path}", given=baseline) != entry.object:
            return stored
        self._converted.add(path)
        return baseline

    def _write(self, path: str, content: bytes) -> Entry:
        conversion = f"--path={path}" if path in self._converted else "--no-filters"
        blob = self._git.line("hash-object", "-w", "--stdin", conversion, given=content)
        return Entry(self._entries[path].mode if path in self._entries else _REGULAR[0], blob)


def _task_folder(program: Exported, repo: Path | None) -> Path:
    """The task's folder. In a `repo` that the user names, it is sought under the subfolder that the run began in."""
    origin = program.task.origin
    if not (repo or origin).is_dir():
        raise InputError(f"There is no folder {repo or origin}. Name the task's repository with --repo.")
    if repo is None:
        return origin
    folders = (repo.joinpath(*origin.parts[start:]) for start in range(1, len(origin.parts)))
    return next((folder for folder in folders if any((folder / p).is_file() for p in program.baseline.files)), repo)


def _check_name(git: Git, name: str) -> None:
    reference = f"refs/heads/{name}"
    if (
        name.startswith("-")
        or name in ("HEAD", "@")
        or printable(name) != name
        or not git.succeeds("check-ref-format", reference)
    ):
        raise InputError(f"{name!r} is not a valid name for a git branch.")
    if git.succeeds("show-ref", "--verify", "--quiet", reference):
        raise InputError(f"The branch {name!r} already exists in {git.root}. An export overwrites nothing.")
