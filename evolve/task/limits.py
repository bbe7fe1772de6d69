"""The parts of an editable file that may not change: what `protected` names, and what lies outside evolve blocks."""

import re
from collections.abc import Sequence
from functools import lru_cache

from evolve.core.snapshot import Snapshot
from evolve.core.source import Source
from evolve.core.text import one_line
from evolve.task.definitions import DefinitionSite, module

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"
# A marker opens its line or a comment. A string or a sentence that only mentions one does not count.
_MARKER = re.compile(r"""(?:^|[-#/*;%!'"=<({]|^\s*(?i:rem|dnl|c)\s)\s*EVOLVE-BLOCK-(START|END)\b(?!["'`])""")


def breach(protected: Sequence[str], before: Snapshot, after: Snapshot) -> str | None:
    """Why this change is refused, or `None` if it keeps to the limits."""
    for path in before.differences(after):
        old, new = (side.files.get(path, b"") for side in (before, after))
        if reason := _outside_blocks(path, old, new):
            return reason
        for entry in protected if path.endswith(".py") else ():
            home, _, name = entry.rpartition(":")
            was, now = module(old), module(new)
            if path == home:
                reason = _difference(was.sites(name, was), now.sites(name, was))
            else:
                shares = name.partition(".")[0] in was.imported or _takes_in_others(home, before)
                reason = _difference(was.foreign_sites(name, was, shares), now.foreign_sites(name, was, shares))
            if reason:
                return f"{entry} is protected, and in {path} the edit {reason}."
    return None


def marked_files(code: Snapshot) -> list[str]:
    """The files that have an evolve block."""
    return [path for path in sorted(code.files) if _frame(code.files[path])]


def half_marked_files(code: Snapshot) -> list[str]:
    """The files that have a marker, but no whole block."""
    unframed = (path for path in sorted(code.files) if not _frame(code.files[path]))
    return [path for path in unframed if any(map(_marker, _lines(code.files[path])))]


def _takes_in_others(path: str, code: Snapshot) -> bool:
    """A file that is not editable is not at hand, and is assumed to."""
    return path not in code.files or module(code.files[path]).takes_in_others


def _difference(was: list[DefinitionSite], now: list[DefinitionSite]) -> str | None:
    if [site.key for site in was] == [site.key for site in now]:
        return None
    known = {site.key for site in was}
    if added := next((site for site in now if site.key not in known), None):
        return f"changes it at {one_line(added.text, 80)!r}"
    return "removes it" if len(now) < len(was) else "repeats or moves what sets it"


def _outside_blocks(path: str, old: bytes, new: bytes) -> str | None:
    was, now = _frame(old), _frame(new)
    if was == now:
        return None
    if not was:
        return f"{path} has no {START} and {END}, and an edit may not add them."
    reason = f"{path} may change only between {START} and {END}, and those lines must stay."
    pairs = zip([*was, ""], [*now, ""], strict=False)
    lines = next((pair for pair in pairs if pair[0] != pair[1]), ("", "")) if now else ("", "")
    line = lines[0].strip() or lines[1].strip()
    return reason + (f" The edit changes it outside, at {one_line(line, 80)!r}." if line else "")


@lru_cache(maxsize=64)
def _frame(content: bytes) -> tuple[str, ...]:
    """The lines outside a file's blocks, markers included. Empty if it has no block."""
    frame: list[str] = []
    start, has_block = None, False
    for line in _lines(content):
        marker = _marker(line)
        if marker == "END" and start is not None:
            del frame[start:]
            start, has_block = None, True
        frame.append(line)
        if marker == "START":
            start = len(frame)
    return tuple(frame) if has_block else ()


def _lines(content: bytes) -> list[str]:
    """Empty for a file that cannot hold a marker. The NUL bytes are those of UTF-16."""
    if b"EVOLVE-BLOCK-" not in content.replace(b"\0", b""):
        return []
    return re.split(r"\r\n?|\n", Source(content).text.rstrip())


def _marker(line: str) -> str | None:
    found = line.count("EVOLVE-BLOCK-") == 1 and _MARKER.search(line)
    return found[1] if found else None
