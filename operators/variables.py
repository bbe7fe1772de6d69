"""Finds the ideas that set the same thing, and presents them to the surrogate as one variable.

    rate = 0.001      rate = 0.01      rate = 0.1

These three are points on one curve, so each one's result says something of the others, even before they have run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import permutations
from typing import NamedTuple

import numpy as np

from evolve.core.merge import hunks
from evolve.core.sentences import Prose, is_prose
from evolve.core.snapshot import Snapshot
from evolve.evaluators.surrogate import Inputs
from evolve.evaluators.warp import Floats
from evolve.operators.genome import Genes, Genomes, Space
from evolve.operators.literals import literals

# Each of these is a standard deviation, with that of an ordinary idea's effect as the unit.
_HALF = 0.5**0.5  # rivals that are not numbers share half their variance, since each gives up the same old line
_SLOPE = 1.3  # of a number's curve, from its lowest value to its highest
_AMPLITUDES = (0.25, 0.08)  # of the waves that bend that curve,
_FREQUENCIES = (3.0, 6.5)  # which turn by so many radians over the same range
_OWN, _OWN_KNOB = 0.3, 0.1  # what an idea on such a curve keeps of an effect, and of a tuning, that is all its own


class Assignment(NamedTuple):
    """What an edit sets. `old` and `new` are there if it changes one number and nothing else."""

    variable: tuple[object, ...]  # equal for edits that set the same thing
    old: float | None = None
    new: float | None = None


def assignment(before: Snapshot, after: Snapshot) -> Assignment | None:
    """`None` for an edit that only adds code, or that changes several places."""
    paths = list(before.differences(after))
    if len(paths) != 1:
        return None
    path, old, new = paths[0], before.files.get(paths[0], b""), after.files.get(paths[0], b"")
    hunk, *others = hunks(old, new) or [None]
    if hunk is None or others or hunk.start == hunk.end:
        return None
    *above, line = old.split(b"\n")[: hunk.start + 1]
    earlier = literals(path, old, set(range(hunk.end)))
    olds = [each for each in earlier if each.line >= hunk.start]
    news = literals(path, new, set(range(hunk.start, hunk.start + len(hunk.lines))))
    if [each.shape for each in olds] == [each.shape for each in news]:
        changed = [(one, other) for one, other in zip(olds, news, strict=True) if one.value != other.value]
        if len(changed) == 1:
            one, other = changed[0]
            place = sum(each.shape == one.shape and each.start < one.start for each in earlier)
            return Assignment((path, one.shape, place), one.value, other.value)
    if is_prose(Prose(old.split(b"\n")[hunk.start : hunk.end])):
        return None  # edits to different sentences of it can be merged
    return Assignment((path, line, above.count(line)))


class _Axis(NamedTuple):
    """A variable that is a number."""

    columns: list[int]  # its ideas, oldest first
    values: Floats  # what each of them sets it to
    origin: float  # its value without any of them
    points: Floats  # all those values in order, with one more beyond each end
    knobs: list[tuple[int, int]]  # for each idea that can be tuned: its place in `columns`, and its knob


class VariableSpace(Space):
    """A space whose inputs have further columns, which the ideas of one variable share."""

    def __init__(self, genes: Genes, roots: Iterable[str], sets: Callable[[str], Assignment | None]) -> None:
        super().__init__(genes, roots)
        variables: defaultdict[object, dict[int, Assignment]] = defaultdict(dict)
        for column, root in enumerate(self.roots):
            if found := sets(root):
                variables[found.variable][column] = found
        numbers = {column for variable in variables.values() for column in variable if variable[column].old is not None}
        # For each knob, the position at which its idea changes nothing any more.
        self.undoing = np.where(np.isin(self.owners, list(numbers)), self._origins, np.nan)
        shared = [variable for variable in variables.values() if len(variable) > 1]
        # For each column, the columns of its variable, its own among them.
        self.siblings = {column: list(variable) for variable in shared for column in variable}
        # The pairs of columns that replace the same value, and so cannot be merged.
        clashes = (pair for v in shared for pair in permutations(v, 2) if v[pair[0]].old == v[pair[1]].old)
        self.rivals = np.array(list(clashes), np.intp).reshape(-1, 2).T
        self._axes = [axis for variable in shared if (axis := self._axis(variable))]
        ordered = {column for axis in self._axes for column in axis.columns}
        self._choices = [list(variable) for variable in shared if ordered.isdisjoint(variable)]

    def inputs(self, genomes: Genomes) -> Inputs:
        loads, knobs, owners, _ = super().inputs(genomes)
        features = []
        for columns in self._choices:
            features.append(_HALF * genomes.masks[:, columns].any(axis=1, keepdims=True))
            loads[:, columns] *= _HALF
        for axis in self._axes:
            features.append(_curve(axis, self._values(axis, genomes)) - _curve(axis, np.array([axis.origin])))
            loads[:, axis.columns] *= _OWN
            knobs[:, [knob for _, knob in axis.knobs]] *= _OWN_KNOB
        return Inputs(np.hstack([loads, *features]), knobs, owners, len(self.roots))

    def _axis(self, variable: dict[int, Assignment]) -> _Axis | None:
        columns, origin = list(variable), next(iter(variable.values())).old
        if origin is None:
            return None
        values = np.array([each.new for each in variable.values()], float)
        known = np.unique([origin, *values]).tolist()  # as plain floats, which overflow without a warning
        points = np.array([_beyond(known[1], known[0]), *known, _beyond(known[-2], known[-1])])
        knobs = [(columns.index(owner), knob) for knob, owner in enumerate(self.owners.tolist()) if owner in variable]
        return _Axis(columns, values, origin, points, knobs)

    def _values(self, axis: _Axis, genomes: Genomes) -> Floats:
        """The variable's value in each genome. Where one idea was written on top of another, the later one counts."""
        carried = genomes.masks[:, axis.columns]
        latest = len(axis.columns) - 1 - carried[:, ::-1].argmax(axis=1)
        values = np.where(carried.any(axis=1), axis.values[latest], axis.origin)
        for place, knob in axis.knobs:
            for row in np.flatnonzero(genomes.positions[:, knob] * carried[:, place] * (latest == place)).tolist():
                values[row] = self.knobs[knob].at(genomes.positions[row, knob], fine=True)
        return values


def _beyond(inner: float, end: float) -> float:
    """The next value in a series, which is taken to be geometric if its sign does not change."""
    return end * (end / inner) if inner * end > 0 else 2 * end - inner


def _curve(axis: _Axis, values: Floats) -> Floats:
    """Features whose weighted sums are smooth curves along an axis.

    People space the values that they try evenly on whatever scale fits, so a value's rank serves as its position.
    """
    last = len(axis.points) - 3
    position = np.interp(values, axis.points, np.arange(-1, last + 2))[:, None] / max(last, 2)
    angles = position * _FREQUENCIES
    return np.hstack([_SLOPE * position, np.sin(angles) * _AMPLITUDES, np.cos(angles) * _AMPLITUDES])
