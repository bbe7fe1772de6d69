"""Knobs: the numbers that an edit changed or brought in.

A knob's *position* counts steps from the value that the edit wrote. A step is about as large as the edit's own
change, on a logarithmic scale where that fits, and the old value lies on the negative side.
"""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal as Choice

from evolve.core.merge import hunks
from evolve.core.snapshot import Snapshot
from evolve.operators.literals import Literal, literals

Bounds = Mapping[str, tuple[float, float]]

MOST_KNOBS = 6  # of one edit
_NEVER = re.compile(r"seed|random_state|version", re.IGNORECASE)
# The endings of names whose numbers break at 1 or above.
_FRACTION = re.compile(r"(momentum|drop(out)?(_rate)?|smoothing|prob(ability)?|frac(tion)?|share)$", re.IGNORECASE)


@dataclass(frozen=True)
class Knob:
    name: str  # unique within its edit
    path: str
    start: int  # byte offsets in the file after the edit
    end: int
    value: float
    whole: bool
    scale: Choice["linear", "log", "logit"]
    step: float = 1.0
    origin: float | None = None  # the position of the old value, if there is one
    least: float = -math.inf  # values, not positions
    most: float = math.inf
    grain: int = 1  # whole values are multiples of this, since a size may have to stay divisible

    @property
    def span(self) -> tuple[float, float]:
        low, high = sorted((self.position(self.least), self.position(self.most)))
        return low, high

    def position(self, value: float) -> float:
        return (self._scaled(value) - self._scaled(self.value)) / self.step

    def at(self, position: float, fine: bool = False) -> float:
        """The value at a position, within bounds and rounded as a person would; less so if `fine`."""
        value = self._unscaled(self._scaled(self.value) + position * self.step)
        digits = 6 if fine else 3
        if self.whole:
            grain = 1 if fine else self.grain
            value = round(value / grain) * grain
        elif self.scale == "logit" and value > 0.5:
            value = round(1 - float(f"{1 - value:.{digits - 1}g}"), 14)
        else:
            value = float(f"{value:.{digits}g}")
        return float(min(max(value, self.least), self.most))

    def text(self, value: float) -> bytes:
        if self.whole:
            return b"%d" % value
        # YAML takes 1e-05 for a string.
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value))).encode()

    def _scaled(self, value: float) -> float:
        if self.scale == "linear":
            return value
        return math.log(abs(value) if self.scale == "log" else value / (1 - value))

    def _unscaled(self, scaled: float) -> float:
        if self.scale == "linear":
            return scaled
        return math.copysign(math.exp(scaled), self.value) if self.scale == "log" else 1 / (1 + math.exp(-scaled))


def find_knobs(before: Snapshot, after: Snapshot, bounds: Bounds) -> tuple[Knob, ...]:
    """The knobs of an edit: first those with bounds, then changed numbers, then new ones."""
    changed = [
        (path, literal, old)
        for path in before.differences(after)
        for literal, old in _changes(path, before.files.get(path, b""), after.files.get(path, b""))
    ]
    changed.sort(key=lambda change: (change[1].name not in bounds, change[2] is None))
    found = (_knob(path, literal, old, bounds.get(literal.name)) for path, literal, old in changed)
    names: Counter[str] = Counter()
    knobs = []
    for knob in islice(filter(None, found), MOST_KNOBS):
        names[knob.name] += 1
        knobs.append(knob if names[knob.name] == 1 else replace(knob, name=f"{knob.name}#{names[knob.name]}"))
    return tuple(knobs)


def turned(after: Snapshot, knobs: Sequence[Knob], values: Sequence[float]) -> Snapshot:
    """The snapshot after an edit, with its knobs at other values."""
    files: dict[str, bytes] = {}
    for knob, value in sorted(zip(knobs, values, strict=True), key=lambda pair: -pair[0].start):
        if value != knob.value:
            content = files.get(knob.path, after.files[knob.path])
            files[knob.path] = content[: knob.start] + knob.text(value) + content[knob.end :]
    return after.changed(files)


def _changes(path: str, old: bytes, new: bytes) -> Iterator[tuple[Literal, Literal | None]]:
    """Each number that is new in the file, with the one whose place it took."""
    removed: set[int] = set()
    added: set[int] = set()
    for hunk in hunks(old, new):
        first = hunk.start + len(added) - len(removed)
        removed.update(range(hunk.start, hunk.end))
        added.update(range(first, first + len(hunk.lines)))
    earlier: defaultdict[object, deque[Literal]] = defaultdict(deque)
    for literal in literals(path, old, removed):
        earlier[_place(literal)].append(literal)
    moved = {(literal.name, literal.value) for group in earlier.values() for literal in group}
    for literal in literals(path, new, added):
        if group := earlier.get(_place(literal)):
            if (previous := group.popleft()).value != literal.value:
                yield literal, previous
        elif (literal.name, literal.value) not in moved:
            yield literal, None


def _place(literal: Literal) -> object:
    return literal.name if literal.bound else literal.shape


def _knob(path: str, new: Literal, old: Literal | None, bounds: tuple[float, float] | None) -> Knob | None:
    whole = new.whole and (old is None or old.whole)
    numbers = (new.value, old.value if old else 0, *(bounds or ()))
    if not (bounds or _tunable(new, old)) or any(number and not 1e-30 < abs(number) < 1e15 for number in numbers):
        return None
    if bounds and whole and bounds[0] % 1 + bounds[1] % 1 and bounds[1] - bounds[0] < 2:
        whole = False
    previous = old.value if old else None
    knob = Knob(new.name, path, new.start, new.end, new.value, whole, _scale(new, previous, bounds))
    knob = _bounded(_stepped(knob, previous), previous, bounds)
    if whole:
        common = math.gcd(int(new.value), int(previous or 0))
        least, most = math.ceil(round(knob.least, 6)), math.floor(round(knob.most, 6))
        knob = replace(knob, least=least, most=most, grain=max(1, (common & -common) // 4))
    return knob if knob.least < knob.most else None


def _tunable(new: Literal, old: Literal | None) -> bool:
    """Switches, seeds, and the small integers and tolerances in new code are better left alone."""
    if _NEVER.search(new.name) or new.value == 0:
        return False
    if old:
        return not {old.value, new.value} <= {-1, 0, 1}
    if new.value % 1:
        return abs(new.value) > 1e-6
    return new.bound and abs(new.value) > 2


def _scale(new: Literal, old: float | None, bounds: tuple[float, float] | None) -> Choice["linear", "log", "logit"]:
    value = new.value
    if any(other * value <= 0 for other in (old or value, *(bounds or ()))):
        return "linear"
    fraction = value >= 0.9 or (value > 0 and _FRACTION.search(new.name))
    return "logit" if fraction and max(value, old or 0, *(bounds or ())) < 1 else "log"


def _stepped(knob: Knob, old: float | None) -> Knob:
    if knob.scale == "linear":
        return replace(knob, step=(knob.value - (old or 0)) or 1.0, origin=None if old is None else -1.0)
    if not old:
        return replace(knob, step=math.log(2))
    change = -knob.position(old) or 1.0
    step = math.copysign(min(max(abs(change), 0.25), 1.2), change)
    return replace(knob, step=step, origin=-change / step)


def _bounded(knob: Knob, old: float | None, bounds: tuple[float, float] | None) -> Knob:
    """Without bounds a knob stays on the idea's side of the old value, so that the idea's title stays true."""
    if bounds:
        step = math.copysign(max(abs(knob.step), (bounds[1] - bounds[0]) / 10), knob.step)
        if knob.scale == "linear":
            knob = replace(knob, step=step, origin=knob.origin and knob.origin * knob.step / step)
        return replace(knob, least=bounds[0], most=bounds[1])
    reach = 8.0 if knob.scale == "linear" else max(3.0, math.log(10 if knob.whole else 30) / abs(knob.step))
    near = old if old is not None and knob.origin is not None else knob.at(-reach, fine=True)
    least, most = sorted((near, knob.at(reach, fine=True)))
    if knob.whole and knob.scale == "log":
        least, most = (max(least, 1), most) if knob.value > 0 else (least, min(most, -1))
    return replace(knob, least=least, most=most)
