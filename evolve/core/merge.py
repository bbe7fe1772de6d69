"""The three-way merge that moves an edit onto another candidate, or takes it out again.

Unlike git's merge, it accepts changes on neighbouring lines, two insertions at one place, and two changes that swap
different words of one line. Where changes to prose still collide, it merges them by sentence. A clean merge can still
be wrong, so its result is parsed and then executed.
"""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from evolve.core.diff import changes, split
from evolve.core.sentences import Prose, is_prose, spelled
from evolve.core.snapshot import Snapshot
from evolve.core.source import Source

_TOKEN = re.compile(rb"""\"[^"]*"|'[^']*'|-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|[\w\x80-\xff]+|\s+|.""")
_FUNCTION = re.compile(rb"^(?:def|class|function|fn|func) +(\w+)", re.MULTILINE)
_ASSIGNMENT = re.compile(rb"^(\w+) *=([^=].*)", re.MULTILINE)

Lines = tuple[bytes, ...]


class Conflict(Exception):
    """Both sides changed the same text, in different ways."""


class Hunk(NamedTuple):
    """Lines `start` up to `end` of the old file become `lines`. Files are split at LF, so a CR stays in its line."""

    start: int
    end: int
    lines: Lines


def apply(before: Snapshot, after: Snapshot, onto: Snapshot) -> Snapshot:
    """Make the change from `before` to `after` in `onto`, or raise `Conflict`. To undo it, swap the two."""
    files: dict[str, bytes | None] = {}
    for path in before.differences(after):
        base, theirs, ours = before.files.get(path), after.files.get(path), onto.files.get(path)
        if ours in (base, theirs):
            files[path] = theirs
        elif base is None or theirs is None or ours is None:
            raise Conflict(path)
        elif b"\0" in base + theirs + ours:
            files[path] = _merge_with_nul(path, Source(base), Source(ours), Source(theirs))
        else:
            files[path] = _merge_text(path, base, ours, theirs)
    return onto.changed(files)


@lru_cache(maxsize=256)
def hunks(old: bytes, new: bytes) -> tuple[Hunk, ...]:
    """The changes from one text to another, in order. Lines that are replaced one for one get a hunk each."""
    a, b = tuple(old.split(b"\n")), tuple(new.split(b"\n"))
    # Where lines repeat, a diff can mistake changes in place for an insertion and a deletion. So if the texts have
    # equally many lines, they are compared line by line, unless that changes more lines. It cannot if those are gone.
    in_place = sum(map(bytes.__ne__, a, b)) if len(a) == len(b) else math.inf
    blocks = [(0, len(a), b)]
    if in_place > len(set(a).difference(b)):
        by_diff = [(i, j, b[k:m]) for i, j, k, m in changes(split(old), split(new))]
        blocks = by_diff if in_place > sum(j - i for i, j, _ in by_diff) else blocks
    found: list[Hunk] = []
    for i, j, lines in blocks:
        if j - i == len(lines):
            found += [Hunk(n, n + 1, (line,)) for n, line in enumerate(lines, i) if line != a[n]]
        else:
            found.append(Hunk(i, j, lines))
    return tuple(found)


def _merge_with_nul(path: str, *sides: Source) -> bytes:
    """Merge files that hold NUL bytes. Text in UTF-16 or UTF-32 can be merged, but binary files raise `Conflict`."""
    if len({side.encoding for side in sides}) > 1 or any("\0" in side.text for side in sides):
        raise Conflict(path)
    return sides[0].encode(_merge_text(path, *(side.text.encode() for side in sides)).decode())


def _merge_text(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    lines, sides = tuple(base.split(b"\n")), [set(hunks(base, side)) for side in (ours, theirs)]
    merged: list[Hunk] = []
    for group in _touching(sorted(sides[0] | sides[1])):
        try:
            merged += _reconciled(path, lines, group)
        except Conflict:
            start, end = group[0].start, max(hunk.end for hunk in group)
            versions = (_patched(lines, sorted(side.intersection(group)), start, end) for side in (set(), *sides))
            merged.append(Hunk(start, end, _merge_prose(path, *map(Prose, versions))))
    result = b"\n".join(_patched(lines, merged, 0, len(lines)))
    if _defines_twice(base, ours, theirs, result):
        raise Conflict(path)
    return result


def _merge_prose(path: str, base: Prose, ours: Prose, theirs: Prose) -> Lines:
    if not is_prose(base, ours, theirs):
        raise Conflict(path)
    old, keys = b"\n".join(base.keys), tuple(base.keys)
    changed = sorted({hunk for side in (ours, theirs) for hunk in hunks(old, b"\n".join(side.keys))})
    return tuple(spelled(_patched(keys, _reconciled(path, keys, changed), 0, len(keys)), base, ours, theirs))


def _touching(ordered: list[Hunk]) -> list[list[Hunk]]:
    """Groups of hunks with no unchanged line between them. Wrapping a paragraph anew changes a whole such group."""
    groups: list[list[Hunk]] = []
    end = -1
    for hunk in ordered:
        if hunk.start > end:
            groups.append([])
        groups[-1].append(hunk)
        end = max(end, hunk.end)
    return groups


def _reconciled(path: str, lines: Lines, ordered: list[Hunk]) -> list[Hunk]:
    """The hunks of both sides as ones that do not overlap, or `Conflict`."""
    merged: list[Hunk] = []
    for hunk in ordered:
        last = merged[-1] if merged else None
        if last and (last.start, last.end) == (hunk.start, hunk.end):
            merged[-1] = hunk._replace(lines=_combine(path, lines[hunk.start : hunk.end], last.lines, hunk.lines))
        elif last and hunk.start < last.end:
            raise Conflict(path)
        else:
            merged.append(hunk)
    return merged


def _patched(lines: Lines, ordered: list[Hunk], start: int, end: int) -> list[bytes]:
    """The lines from `start` up to `end`, with these hunks applied."""
    pieces: list[bytes] = []
    for hunk in ordered:
        pieces += [*lines[start : hunk.start], *hunk.lines]
        start = hunk.end
    return [*pieces, *lines[start:end]]


def _defines_twice(base: bytes, ours: bytes, theirs: bytes, result: bytes) -> bool:
    """Whether both sides define the same new name. In the result, the later definition would hide the other."""
    old, one, other, both = map(_definitions, (base, ours, theirs, result))
    return any(both[name] > max(one[name], other[name]) for name in (one.keys() & other.keys()) - old.keys())


@lru_cache(maxsize=64)
def _definitions(text: bytes) -> Counter[bytes]:
    """How often each top-level name is defined. Identical assignments count once."""
    return Counter(_FUNCTION.findall(text) + [name for name, _ in set(_ASSIGNMENT.findall(text))])


def _combine(path: str, base: Lines, one: Lines, other: Lines) -> Lines:
    """Combine two different replacements of the lines `base`, or raise `Conflict`.

    Two insertions are both kept, unless one contains the other. Two changes to one line are merged word by word.
    The caller sorts `one` and `other`, so the result does not depend on which side made which.
    """
    if not base:
        short, long = sorted((one, other), key=len)
        contained = b"\n%b\n" % b"\n".join(short) in b"\n%b\n" % b"\n".join(long)
        return long if contained and any(map(bytes.strip, short)) else one + other
    if len(base) == len(one) == len(other) == 1:
        old, left, right = (_TOKEN.findall(side[0]) for side in (base, one, other))
        if len(old) == len(left) == len(right):
            columns = list(zip(old, left, right, strict=True))
            if all(len(set(column)) < 3 for column in columns):
                return (b"".join(y if x == o else x for o, x, y in columns),)
    raise Conflict(path)
