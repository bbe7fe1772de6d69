"""Finds where two lists of lines differ, in time that grows about as their length does."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from similar.difflib import SequenceMatcher

_MOST_DIFFLIB_STEPS = 3 * 10**7  # difflib is skipped if it could need more steps; ordinary code needs far fewer
_LONG = 10_000  # a text with more lines than this is compared in pieces
_RUN = 32  # this many equal lines in a row are taken as a true match, since that hardly ever happens by chance
_PIECE = 1_000  # the most lines in one piece


class Change(NamedTuple):
    """The old lines from `start` up to `end` give way to the new lines from `new_start` up to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int

    def shifted(self, old: int, new: int) -> "Change":
        return Change(self.start + old, self.end + old, self.new_start + new, self.new_end + new)


def changes(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    """The changes that turn one list into the other, in order."""
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    found = _in_long_text(old, new) if max(len(old), len(new)) > _LONG else _in_short_text(old, new)
    return [change.shifted(head, head) for change in found]


def split(content: bytes) -> list[str]:
    """The lines of a file in any encoding, split at LF, with one character for each byte."""
    return content.decode("latin-1").split("\n")


def _shared_length(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((place for place, (one, other) in pairs if one != other), min(len(old), len(new)))


def _in_short_text(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    """The changes according to difflib where it is sure to be quick, and according to Myers's algorithm elsewhere.

    The two can pair lines differently, and the knobs of stored runs were found with difflib's pairing. At worst,
    difflib visits every pair of equal lines once for each change, which gives the estimate of its steps.
    """
    found = _myers(old, new)
    counts = Counter(new)
    if len(found) * sum(1 + counts[line] for line in old) > _MOST_DIFFLIB_STEPS:
        return found
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [Change(*step[1:]) for step in steps if step[0] != "equal"]


def _in_long_text(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    """The changes in a long text. Runs of equal lines are matched first, and the rest is compared a piece at a time.

    Myers's algorithm alone would be slow where many lines agree by chance, as they do in a shuffled table.
    """
    for start, end, new_start, new_end in _between_shared_runs(old, new):
        count = 1 + max(end - start, new_end - new_start) // _PIECE
        for piece in range(count):
            first, last = (start + (end - start) * edge // count for edge in (piece, piece + 1))
            new_first, new_last = (new_start + (new_end - new_start) * edge // count for edge in (piece, piece + 1))
            for change in _myers(old[first:last], new[new_first:new_last]):
                yield change.shifted(first, new_first)


def _between_shared_runs(old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    runs = [[hash(tuple(side[place : place + _RUN])) for place in range(len(side))] for side in (old, new)]
    shared = set(runs[0]).intersection(runs[1])
    places, new_places = ([place for place, run in enumerate(side) if run in shared] for side in runs)
    matcher = SequenceMatcher(None, [str(runs[0][at]) for at in places], [str(runs[1][at]) for at in new_places])
    start = new_start = 0
    for first, new_first, size in matcher.get_matching_blocks():
        for place, new_place in zip(
            places[first : first + size], new_places[new_first : new_first + size], strict=True
        ):
            if (place, new_place) != (start, new_start):
                yield Change(start, place, new_start, new_place)
            start, new_start = place + 1, new_place + 1
    yield Change(start, len(old), new_start, len(new))


def _myers(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    return [Change(*step[1:]) for step in SequenceMatcher(None, old, new).get_opcodes() if step[0] != "equal"]
