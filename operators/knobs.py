"""Knobs: the settings of an edit that may be tuned. docs/knobs.md gives the rules.

A knob's *position* counts steps from the value that the edit wrote. A step is about as large as the edit's own
change, on a logarithmic scale where that fits, and the old value lies on the negative side.
"""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal as Choice
from typing import NamedTuple

from evolve.core.merge import hunks
from evolve.core.snapshot import Snapshot
from evolve.operators import tunable
from evolve.operators.literals import Literal, literals
from evolve.task.ranges import Ranges

Bounds = Mapping[str, Sequence[float]]

MOST_KNOBS = 6  # of one edit
_REACH, _WHOLE_REACH = 10, 4  # without a range, a knob moves by at most this factor


@dataclass(frozen=True)
class Knob:
    name: str  # unique within its edit
    places: tuple[tuple[str, int, int], ...]  # wherever the edit sets it: the path, and byte offsets in that file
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

    def at(self, position: float, fine: bool = False, digits: int = 2) -> float:
        """The value at a position, within bounds. It is rounded to `digits` or to the grain, and hardly if `fine`."""
        digits = 6 if fine else digits
        value = self._unscaled(self._scaled(self.value) + position * self.step)
        if self.whole:
            grain = 1 if fine else self.grain
            value = round(value / grain) * grain
        elif self.scale == "logit" and value > 0.5:
            value = round(1 - float(f"{1 - value:.{digits}g}"), 14)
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


class _Number(NamedTuple):
    """A number on a line that an edit wrote."""

    path: str
    new: Literal
    old: Literal | None  # the other number whose place it took
    changed: bool  # if not, it only stands on a line that changed or moved


def find_knobs(before: Snapshot, after: Snapshot, bounds: Bounds, ranges: Ranges | None = None) -> tuple[Knob, ...]:
    """The knobs of an edit: first those with `bounds`, then changed numbers, then new ones.

    `bounds` are the task's `[knobs]`, and `ranges` are what the edit's author declared.
    """
    found = [(_judge(numbers, bounds, ranges), numbers[0]) for numbers in _by_name(before, after)]
    found.sort(key=lambda pair: (not _lookup(bounds, pair[1].new.name), pair[1].old is None))
    return tuple(knob for knob, _ in found if isinstance(knob, Knob))[:MOST_KNOBS]


def unusable(before: Snapshot, after: Snapshot, bounds: Bounds, ranges: Ranges) -> Iterator[str]:
    """For each declared name that gives no knob, a sentence that says why."""
    if not ranges:
        return
    written, tuned = _by_name(before, after), find_knobs(before, after, bounds, ranges)
    for name in (name for name in ranges if not any(name in _names(knob.name) for knob in tuned)):
        named = (_judge(numbers, bounds, ranges) for numbers in written if name in _names(numbers[0].new.name))
        reason = next(named, "no line of the edit gives that name a number")
        yield f"{name!r} is not tuned: {reason if isinstance(reason, str) else f'only {MOST_KNOBS} knobs are'}."


def turned(after: Snapshot, knobs: Sequence[Knob], values: Sequence[float]) -> Snapshot:
    """The snapshot after an edit, with its knobs at other values."""
    moved = [(knob, value) for knob, value in zip(knobs, values, strict=True) if value != knob.value]
    texts = [(place, knob.text(value)) for knob, value in moved for place in knob.places]
    files: dict[str, bytes] = {}
    for (path, start, end), text in sorted(texts, reverse=True):
        content = files.get(path, after.files[path])
        files[path] = content[:start] + text + content[end:]
    return after.changed(files)


def _by_name(before: Snapshot, after: Snapshot) -> list[list[_Number]]:
    """The numbers under each name: its settings or, if it has none, the changed numbers of its formulas."""
    settings: defaultdict[str, list[_Number]] = defaultdict(list)
    formulas: defaultdict[str, list[_Number]] = defaultdict(list)
    for path in before.differences(after):
        for number in _numbers(path, before.files.get(path, b""), after.files.get(path, b"")):
            if number.new.is_setting or number.changed:
                (settings if number.new.is_setting else formulas)[number.new.name].append(number)
    return [*settings.values(), *(numbers for name, numbers in formulas.items() if name not in settings)]


def _numbers(path: str, old: bytes, new: bytes) -> Iterator[_Number]:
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
            changed = (previous := group.popleft()).value != literal.value
            yield _Number(path, literal, previous if changed else None, changed)
        else:
            yield _Number(path, literal, None, (literal.name, literal.value) not in moved)


def _place(literal: Literal) -> object:
    return literal.name if literal.is_setting else literal.shape


def _names(name: str) -> tuple[str, str]:
    """A range for `betas` also holds for `betas[1]`."""
    return name, name.partition("[")[0]


def _lookup(ranges: Bounds, name: str) -> Sequence[float] | None:
    return next((ranges[key] for key in _names(name) if key in ranges), None)


def _judge(numbers: list[_Number], bounds: Bounds, ranges: Ranges | None) -> Knob | str:
    """The knob that moves all the numbers of one name together, or the reason why there is none."""
    _, new, old, changed = numbers[0]
    bounded, declared = _lookup(bounds, new.name), _lookup(ranges or {}, new.name)
    if not declared and (ranges is not None or not changed or not (bounded or tunable.is_plain(new, old))):
        return "it was not declared"
    if not new.is_setting and not (bounded and bounded[0] <= new.value <= bounded[1]):
        return "its number is part of a formula, and needs a line of its own"
    if not bounded and (reason := tunable.refusal(new)):
        return reason
    if len({number.new.value for number in numbers}) > 1:
        return "the edit gives that name several values"
    limits = declared or bounded
    if declared and bounded:
        limits = max(declared[0], bounded[0]), min(declared[1], bounded[1])
    knob = _knob(new, old, limits) if not limits or limits[0] < limits[1] else None
    places = tuple((number.path, number.new.start, number.new.end) for number in numbers)
    return replace(knob, places=places) if knob else "its range leaves no room, or is out of scale"


def _knob(new: Literal, old: Literal | None, limits: Sequence[float] | None) -> Knob | None:
    whole, previous = new.whole and (old is None or old.whole), old.value if old else None
    if any(number and not 1e-30 < abs(number) < 1e15 for number in (new.value, previous, *(limits or ()))):
        return None
    if limits and whole and limits[0] % 1 + limits[1] % 1 and limits[1] - limits[0] < 2:
        whole = False
    knob = _stepped(Knob(new.name, (), new.value, whole, _scale(new, previous, limits)), previous)
    knob = _limited(knob, *limits) if limits else _cautious(knob, previous)
    if whole:
        common = math.gcd(int(new.value), int(previous or 0))
        least, most = math.ceil(round(knob.least, 6)), math.floor(round(knob.most, 6))
        knob = replace(knob, least=least, most=most, grain=max(1, (common & -common) // 4))
    return knob if knob.least < knob.most else None


def _scale(new: Literal, old: float | None, limits: Sequence[float] | None) -> Choice["linear", "log", "logit"]:
    if any(other * new.value <= 0 for other in (old or new.value, *(limits or ()))):
        return "linear"
    return "logit" if tunable.is_fraction(new, old or 0) and max(limits or [0]) < 1 else "log"


def _stepped(knob: Knob, old: float | None) -> Knob:
    if knob.scale == "linear":
        return replace(knob, step=(knob.value - (old or 0)) or 1.0, origin=None if old is None else -1.0)
    if not old or (knob.scale == "logit" and old == 1):  # the old value lies infinitely far away
        return replace(knob, step=math.log(2))
    change = -knob.position(old) or 1.0
    step = math.copysign(min(max(abs(change), 0.25), 1.2), change)
    return replace(knob, step=step, origin=-change / step)


def _limited(knob: Knob, least: float, most: float) -> Knob:
    if knob.scale == "linear":
        step = math.copysign(min(max(abs(knob.step), (most - least) / 10), (most - least) / 2), knob.step)
        knob = replace(knob, step=step, origin=knob.origin and knob.origin * knob.step / step)
    return replace(knob, least=least, most=most)


def _cautious(knob: Knob, old: float | None) -> Knob:
    """Without a range a knob stays on the idea's side of the old value, so that "raise" and "lower" stay true."""
    reach = 1.0 if knob.scale == "linear" else math.log(_WHOLE_REACH if knob.whole else _REACH) / abs(knob.step)
    near = old if old is not None and knob.origin is not None else knob.at(-reach)
    least, most = sorted((near, knob.at(reach)))
    least, most = min(least, knob.value), max(most, knob.value)
    if knob.whole and knob.scale == "log":
        least, most = (max(least, 1), most) if knob.value > 0 else (least, min(most, -1))
    return replace(knob, least=least, most=most)
