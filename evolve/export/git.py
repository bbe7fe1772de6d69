"""Runs git's plumbing commands on a scratch index, so that the user's working tree, index and HEAD stay untouched."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from evolve.core.text import one_line
from evolve.errors import InputError

# Hooks and file monitors are turned off, since they would mistake the scratch index for the user's own.
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false", "i18n.commitEncoding=UTF-8")
# These variables are removed from git's environment, since they would point it at another repository.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE")


class Entry(NamedTuple):
    mode: str
    object: str


class Git:
    """The repository that `folder` lies in. Paths are relative to that folder."""

    def __init__(self, folder: Path, index: Path) -> None:
        self._folder = folder
        self._environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
        self._environment |= {"GIT_INDEX_FILE": str(index), "GIT_LITERAL_PATHSPECS": "1"}
        if not self.succeeds("rev-parse", "--show-toplevel"):
            cause = one_line(self._run(["rev-parse", "--show-toplevel"]).stderr.decode(errors="replace"), 300)
            raise InputError(f"{folder} is not in a git working tree ({cause}). Name one with --repo, or use --patch.")
        self.root = self.line("rev-parse", "--show-toplevel")
        self._prefix = self.line("rev-parse", "--show-prefix")
        for role in ("AUTHOR", "COMMITTER"):
            if not self.succeeds("var", f"GIT_{role}_IDENT"):
                self._environment |= {f"GIT_{role}_NAME": "idea-evolve", f"GIT_{role}_EMAIL": "idea-evolve@localhost"}

    def succeeds(self, *arguments: str) -> bool:
        return self._run(list(arguments)).returncode == 0

    def output(self, *arguments: str, given: bytes = b"") -> bytes:
        result = self._run(list(arguments), given)
        if result.returncode:
            raise InputError(f"git {arguments[0]} failed: {one_line(result.stderr.decode(errors='replace'), 500)}")
        return result.stdout

    def line(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(self.output(*arguments, given=given).removesuffix(b"\n"))

    def entries(self, commit: str) -> dict[str, Entry]:
        """A commit's files, links and submodules."""
        listed = (row.partition("\t") for row in self.line("ls-tree", "-r", "-z", commit).split("\0") if row)
        return {path: Entry(*about.split()[::2]) for about, _, path in listed}

    def stage(self, path: str, entry: Entry | None) -> None:
        """Put the entry in the scratch index at `path`. `None` removes the path."""
        if entry is None:
            self.output("update-index", "--force-remove", "--", path)
        else:
            self.output("update-index", "--add", "--cacheinfo", *entry, self._prefix + path)

    def _run(self, arguments: list[str], given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-C", str(self._folder), *(word for setting in _SETTINGS for word in ("-c", setting))]
        try:
            return subprocess.run([*command, *arguments], input=given, env=self._environment, capture_output=True)
        except FileNotFoundError as error:
            raise InputError("A branch needs git, which is not installed. Use --patch or --to.") from error
