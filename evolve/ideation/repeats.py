"""Finds the edits whose program has been seen, or differs from such a one only in comments and blank lines."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from evolve.core.ledger import Ledger
from evolve.core.pace import paced
from evolve.core.records import Candidate, Edit, Idea
from evolve.core.snapshot import Snapshot, content_hash
from evolve.core.view import since
from evolve.ideation.comments import MARKER, without_comments
from evolve.task.task import Task

_WARNING = (
    "An idea that brings only new comments or blank lines is a repeat, and is not executed. If the score depends on "
    f"the text of a file, put `{MARKER}` in a comment there, and start a new run."
)

_LATEST = 256  # candidates whose files are read at one time; an earlier one is matched only to the byte
_SCRIPTS = (".py", ".sh", ".js", ".ts")
_READING = re.compile(
    rb"\b(?:open|read_\w+|readFile\w*|getsize|stat|statSync|wc|du|cat|grep|gzip|\w*lint|flake8|ruff)\b"
)


class Repeats:
    def __init__(self, ledger: Ledger, task: Task) -> None:
        self._ledger = ledger
        self._task = task
        self._seen: dict[str, Candidate | Edit] = {}  # by the key of its program
        self._bare: dict[tuple[str, str], str] = {}  # a file's hash without comments, by its path and its hash
        self._edits = self._candidates = 0
        self.warning: str | None = None  # set once an edit has been dropped for its comments

    def reason(self, before: Snapshot, after: Snapshot) -> str | None:
        """Why an edit that is not yet in the ledger is no experiment, or `None` if it is one."""
        self.follow()
        return self._judge(before, after)

    def follow(self) -> None:
        """Catch up with the ledger, and mark each idea that came with its edit and is a repeat."""
        ledger = self._ledger
        for edit in paced(list(since(ledger.edits, "d", self._edits)), "Looking for repeats among the ideas"):
            idea = ledger.ideas[edit.idea]
            # Unless it is ready, an inherited edit may be one that no longer fits, kept for the model to read.
            is_stale = idea.origin == "inherited" and idea.status != "ready"
            if edit.knobs or is_stale or idea.status == "repeat":
                continue
            after = ledger.snapshot(edit.after)
            reason = self._is_unjudged(idea) and self._judge(ledger.snapshot(edit.before), after)
            if reason:
                ledger.mark(idea.id, "repeat", reason)
            else:
                self._seen.setdefault(self._key(after), edit)
        self._edits = len(ledger.edits)

    def _is_unjudged(self, idea: Idea) -> bool:
        """A model's edit was judged as it came. The user's own operator may change comments on purpose."""
        edits = self._ledger.edits_of(idea.id)
        written = idea.origin in ("starter", "added", "inherited") and len(edits) == 1
        return written and idea.status == "ready" and not self._ledger.carriers_introducing(edits[0].id)

    def _judge(self, before: Snapshot, after: Snapshot) -> str | None:
        ledger = self._ledger
        for candidate in since(ledger.candidates, "c", max(self._candidates, len(ledger.candidates) - _LATEST)):
            self._seen.setdefault(self._key(ledger.snapshot(candidate.snapshot)), candidate)
        self._candidates = len(ledger.candidates)
        if after.id == before.id:
            return "The edit undoes the idea."
        key = self._key(after)
        known = ledger.candidate_with(after.id) or self._seen.get(key)
        if key == self._key(before):
            reason = "It changes only comments or blank lines."
        elif known is None:
            return None
        else:
            name, snapshot = (
                (f"idea {known.idea}", known.after) if isinstance(known, Edit) else (known.id, known.snapshot)
            )
            if snapshot == after.id:
                return f"The edit gives the same program as {name}."
            reason = f"It gives the same program as {name}, apart from comments or blank lines."
        self.warning = _WARNING
        return reason

    def _key(self, snapshot: Snapshot) -> str:
        parts = []
        for path, digest in snapshot.manifest.items():
            if (path, digest) not in self._bare:
                bare = without_comments(path, snapshot.files[path])
                as_text = bare is snapshot.files[path] or self._is_read_as_text(path)
                self._bare[path, digest] = digest if as_text else f"bare {content_hash(bare)}"
            parts.append(f"{path}\0{self._bare[path, digest]}\n")
        return content_hash("".join(parts).encode())

    def _is_read_as_text(self, path: str) -> bool:
        file = PurePosixPath(path)
        return not self._named_by_readers.isdisjoint(
            (file.name, f"{file.stem}.__file__", f"*{file.suffix}", "getsource")
        )

    @cached_property
    def _named_by_readers(self) -> set[str]:
        """The words in those of the task's commands and scoring scripts that read or measure any file."""
        task, fitness = self._task, self._task.spec.fitness
        command = " ".join([*fitness.commands, fitness.function or ""])
        words = set(re.findall(r"[\w-]+", command))
        scripts = [
            path
            for path, member in task.members.items()
            if member.isfile() and path.endswith(_SCRIPTS) and path not in task.baseline.files
            if "/" not in path or PurePosixPath(path).stem in words
        ]
        texts = [command.encode(), *task.functions.values(), *(without_comments(p, task.read(p)) for p in scripts)]
        readers = [text for text in texts if _READING.search(text) or b"getsource" in text]
        if readers and fitness.program:  # the scorer is given this file's path, and so need not name it
            readers.append(fitness.program.encode())
        names = {name.decode() for text in readers for name in re.findall(rb"[\w*.-]+", text)}
        return names | {name.rpartition(".")[2] for name in names}
