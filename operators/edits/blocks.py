"""Splits a reply into the changes that it asks for and the prose around them."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from evolve.core.snapshot import Snapshot
from evolve.errors import EditError
from evolve.task.task import syntax_error

MOST_CHANGES = 200  # in one reply
_OPENER = re.compile(r"\s*+(<{4,}+) *+SEARCH\W*+", re.I)
_CLOSER = re.compile(r"\s*+(>{4,}+) *+REPLACE\W*+", re.I)
_FENCE = re.compile(r" {0,3}(`{3,}+|~{3,}+)([^`]*+)")
_LABEL = re.compile(r"(file|filename|path|new file|delete)[*_]*+ ?:(.+)", re.I)
_BARE_PATH = re.compile(r"[\w./\\~@+-]+")
_PARSED = (".py", ".json", ".toml")
_DECORATION = " \t*`'\"#:"


@dataclass(frozen=True)
class Block:
    """The lines between a SEARCH and a REPLACE marker.

    They are not yet split into old and new lines, because several may look like the `=======` divider, and only the
    file's content can tell which one is.
    """

    path: str | None
    lines: list[str]
    width: int  # the number of `<` in its SEARCH marker
    new: bool = False  # the reply calls its file a new one


@dataclass(frozen=True)
class Listing:
    """A fenced code block. It is `labelled` if a line such as `FILE: path` stands above it, and not a bare path."""

    path: str | None
    lines: list[str]
    labelled: bool
    new: bool = False  # the reply calls it a new file


@dataclass(frozen=True)
class Removal:
    path: str


@dataclass
class Scan:
    changes: list[Block | Listing | Removal] = field(default_factory=list)  # what the reply clearly asks for
    listings: list[Listing] = field(default_factory=list)  # other code blocks, which may be mere illustrations
    prose: list[str] = field(default_factory=list)  # every line outside `changes`


def scan(reply: str, code: Snapshot) -> Scan:
    """Split a reply that edits `code`. Raises `EditError` if it is unclear where a block starts or ends."""
    return _Scanner(reply.split("\n"), code).run()


def is_diff(lines: list[str]) -> bool:
    return any(line.startswith("--- ") and after.startswith("+++ ") for line, after in pairwise(lines))


def code_lines(lines: list[str], start: int) -> int:
    """How many lines belong to a code block or SEARCH/REPLACE block that opens at `start`. 0 if it is never closed."""
    if opener := _OPENER.fullmatch(lines[start]):
        end = _block_end(lines, start + 1, len(opener[1]))
    elif fence := _FENCE.fullmatch(lines[start]):
        end = _fence_end(lines, start + 1, fence[1])
    else:
        return 0
    return end + 1 - start if end < len(lines) else 0


def _block_end(lines: list[str], start: int, width: int) -> int:
    # Markers far shorter than the block's own count as content, so that a file which holds markers can be edited.
    for end in range(start, len(lines)):
        if (closer := _CLOSER.fullmatch(lines[end])) and len(closer[1]) >= width - 2:
            return end
        if (opener := _OPENER.fullmatch(lines[end])) and len(opener[1]) >= width - 2:
            break
    return len(lines)


def _fence_end(lines: list[str], start: int, fence: str) -> int:
    # In a diff, a fence that follows a space is a line of context, and closes nothing.
    context = " " if is_diff(lines[start : start + 4]) else ()
    depth = 1
    for end in range(start, len(lines)):
        if (inner := _FENCE.fullmatch(lines[end])) and inner[1].startswith(fence) and not inner[0].startswith(context):
            depth += -1 if _is_bare(inner) else 1
            if not depth:
                return end
    return len(lines)


def _is_bare(fence: re.Match[str]) -> bool:
    """Whether a fence names no language, so that it may open a block or close one."""
    return not fence[2].strip(" \t\ufffd")


class _Scanner:
    def __init__(self, lines: list[str], code: Snapshot) -> None:
        self._lines = lines
        self._code = code
        self._scan = Scan()
        self._path: str | None = None
        self._labelled = False
        self._new_files: set[str] = set()
        self._fences = 0  # counted and capped, since the search for each fence's end may read the rest of the reply
        self._wrapped = False  # inside a code block that only wraps SEARCH/REPLACE blocks

    def run(self) -> Scan:
        position = 0
        while position < len(self._lines):
            line = self._lines[position]
            if opener := _OPENER.fullmatch(line):
                position = self._block(position + 1, len(opener[1]))
            elif fence := _FENCE.fullmatch(line):
                position = self._fenced(position + 1, fence[1])
            elif _CLOSER.fullmatch(line):
                raise EditError("A REPLACE marker has no SEARCH marker before it.")
            else:
                self._read_prose(line)
                position += 1
            if len(self._scan.changes) > MOST_CHANGES or self._fences > 2 * MOST_CHANGES:
                raise EditError(f"The reply holds more than {MOST_CHANGES} blocks.")
        return self._scan

    def _read_prose(self, line: str) -> None:
        self._scan.prose.append(line)
        bare = line.strip(_DECORATION)
        if label := _label(line):
            path = label[2].strip(_DECORATION).removeprefix("./")
            if label[1].lower() == "new file":
                self._new_files.add(path)
            if label[1].lower() != "delete":
                self._path, self._labelled = path, True
            elif label[1] == "DELETE" or path in self._code.files:
                self._scan.changes.append(Removal(path))
        elif bare in self._code.files or (_BARE_PATH.fullmatch(bare) and {".", "/"} & set(bare.rstrip("."))):
            self._path, self._labelled = bare.removeprefix("./"), False
        elif bare:
            self._labelled = False
            if any(path != self._path and path in line for path in self._code.files):
                self._path = None

    def _block(self, start: int, width: int) -> int:
        end = _block_end(self._lines, start, width)
        if end == len(self._lines):
            raise EditError("A SEARCH block is not closed by its REPLACE marker.")
        self._scan.changes.append(Block(self._path, self._lines[start:end], width, self._path in self._new_files))
        self._labelled = False
        return end + 1

    def _fenced(self, start: int, fence: str) -> int:
        self._fences += 1
        if self._wrapped or self._wraps_blocks(start, self._labelled):
            self._wrapped = not self._wrapped
            return start
        end = _fence_end(self._lines, start, fence)
        listing = Listing(self._path, self._lines[start:end], self._labelled, self._path in self._new_files)
        if self._labelled and not is_diff(listing.lines[:4]):
            self._check_extent(listing, end, fence)
            self._scan.changes.append(listing)
            self._path = None
        elif any(map(_OPENER.fullmatch, listing.lines)):
            self._wrapped = True
            return start
        else:
            # An unclosed fence may really be the end of the same file's previous listing, so then it is recorded too.
            if end < len(self._lines) or any(last.path == self._path for last in self._scan.listings[-1:]):
                self._scan.listings.append(listing)
            self._scan.prose += self._lines[start - 1 : end + 1]
        self._labelled = False
        return end + 1

    def _wraps_blocks(self, start: int, labelled: bool) -> bool:
        first = self._lines[start : start + 3]
        return any(map(_OPENER.fullmatch, first)) or (not labelled and any(map(_label, first[:1])))

    def _check_extent(self, listing: Listing, end: int, fence: str) -> None:
        """Raise `EditError` unless the listing surely ends at `end`. A fence within the file would cut it short."""
        path = listing.path or ""
        if end == len(self._lines):
            raise EditError(f"The code block of {path!r} is never closed. Use a fence longer than any in the file.")
        if not self._may_close_later(end + 1, fence):
            return
        # In Python, JSON and TOML a fence can stand only in a string, so a file that was cut there does not parse.
        if not path.endswith(_PARSED) or syntax_error(
            Snapshot({}), Snapshot({path: "\n".join(listing.lines).encode()})
        ):
            raise EditError(f"It is unclear where {path!r} ends. Use a fence longer than any in the file.")

    def _may_close_later(self, start: int, fence: str) -> bool:
        """Whether another fence that could close the block comes before the reply's next change."""
        named = False  # the last line with any text named a file
        for place in range(start, len(self._lines)):
            line = self._lines[place]
            if (later := _FENCE.fullmatch(line)) and later[1].startswith(fence):
                opens = code_lines(self._lines, place) > 0
                return _is_bare(later) and not (opens and (named or self._wraps_blocks(place + 1, labelled=False)))
            if _OPENER.fullmatch(line) or (later and named):
                return False
            if bare := line.strip(_DECORATION):
                named = bool(_label(line)) or bare in self._code.files
        return False


def _label(line: str) -> re.Match[str] | None:
    return _LABEL.fullmatch(line.strip(_DECORATION))
