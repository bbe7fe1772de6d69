"""How far apart two candidates' code is, in any language."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from math import fsum
from typing import NamedTuple

from evolve.core.records import BASELINE
from evolve.core.view import LedgerView

_TOKEN = re.compile(rb"(\d{1,30}(?:\.\d+)?(?:e[-+]?\d\d?)?)|(\w+)|(\S)")


class Distance(NamedTuple):
    words: int  # the pairs of neighbouring words or signs that only one of the two has
    total: float  # those, and up to 1 for each number that differs


class _Changes(NamedTuple):
    """Against the baseline. A number is known by its file, the word before it, and how many such came earlier."""

    pairs: set[tuple[str, bytes, bytes]]
    numbers: dict[tuple[str, bytes, int], tuple[float, float]]  # the baseline's value, and the candidate's


class Likeness:
    """`distance` and `takes_after` take candidates' ids."""

    def __init__(self, ledger: LedgerView) -> None:
        self._ledger = ledger
        self._changes = lru_cache(512)(self._read)
        self.takes_after = lru_cache(1024)(self._takes_after)
        self.distance = lru_cache(2**15)(self._measure)

    def _takes_after(self, candidate: str, one: str, other: str) -> bool:
        """Whether in any pair of words, or any number, it is nearer to `one` than to the `other`."""
        ours, first, second = (self._changes(each) for each in (candidate, one, other))
        if (first.pairs ^ second.pairs) - (first.pairs ^ ours.pairs):
            return True
        own = ((ours.numbers.get(key, (old, old))[1], a, b) for key, (old, a, b) in _differing(first, second).items())
        return any(_gap(value, a) < _gap(value, b) for value, a, b in own)

    def _measure(self, one: str, other: str) -> Distance:
        ours, theirs = self._changes(one), self._changes(other)
        words = len(ours.pairs ^ theirs.pairs)
        return Distance(words, words + fsum(_gap(a, b) for _, a, b in _differing(ours, theirs).values()))

    def _read(self, candidate: str) -> _Changes:
        first, ours = (self._ledger.snapshot(self._ledger.candidates[each].snapshot) for each in (BASELINE, candidate))
        changes = _Changes(set(), {})
        for path in first.differences(ours):
            (old_pairs, old), (new_pairs, new) = (_parts(code.files.get(path, b"")) for code in (first, ours))
            changes.pairs.update((path, *pair) for pair in old_pairs ^ new_pairs)
            changed = (key for key in new if new[key] != old.get(key))
            changes.numbers.update({(path, *key): (old.get(key, 0.0), new[key]) for key in changed})
        return changes


def _differing(one: _Changes, other: _Changes) -> dict[tuple[str, bytes, int], tuple[float, float, float]]:
    """For each number in which they differ: its value in the baseline, and in each of them."""
    return {
        key: (old, one.numbers.get(key, (old, old))[1], other.numbers.get(key, (old, old))[1])
        for key, (old, _) in one.numbers.items() ^ other.numbers.items()
    }


def _gap(one: float, other: float) -> float:
    return 0.0 if one == other else abs(one - other) / (one + other)


def _parts(code: bytes) -> tuple[set[tuple[bytes, bytes]], dict[tuple[bytes, int], float]]:
    """Its pairs of neighbouring words or signs, in which all numbers are alike; and its numbers, unsigned."""
    tokens, numbers, seen, name = _TOKEN.findall(code), {}, Counter[bytes](), b""
    for value, word, _ in tokens:
        name = word or name
        if value:
            numbers[name, seen[name]] = float(value)
            seen[name] += 1
    return set(pairwise(word + sign for _, word, sign in tokens)), numbers
