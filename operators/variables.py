"""Finds the ideas that set the same thing, and presents them to the surrogate as one variable.

    rate = 0.001      rate = 0.01      rate = 0.1

These three are points on one curve, so each one's result says something of the others, even before they have run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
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
_HALF = 0.5**0.5  # alternatives that are not numbers share half their variance, since each gives up the same old line
_SLOPE = 1.7  # of a number's curve, from its lowest value to its highest
_AMPLITUDES = (0.4, 0.13)  # of the waves that bend that curve,
_FREQUENCIES = (3.0, 6.5)  # which turn by so many radians over the same range
_CURVE_TERMS = 1 + 2 * len(_FREQUENCIES)
_OWN, _OWN_KNOB = 0.3, 0.1  # what an idea on such a curve keeps of an effect, and of a tuning, that is all its own


class VariableAssignment(NamedTuple):
    """What an edit sets. `old` and `new` are there if it changes one number and nothing else."""

    variable: tuple[object, ...]  # equal for edits that set the same thing
    old: float | None = None
    new: float | None = None


def assignment(before: Snapshot, after: Snapshot) -> VariableAssignment | None:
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
            return VariableAssignment((path, one.shape, place), one.value, other.value)
    if is_prose(Prose(old.split(b"\n")[hunk.start : hunk.end])):
        return None  # edits to different sentences of it can be merged
    return VariableAssignment((path, line, above.count(line)))


class VariableSpace(Space):
    """A space whose inputs have further columns, which the ideas of one variable share."""

    def __init__(self, genes: Genes, roots: Iterable[str], sets: Callable[[str], VariableAssignment | None]) -> None:
        super().__init__(genes, roots)
        variables: defaultdict[object, dict[int, VariableAssignment]] = defaultdict(dict)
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
        self.alternatives = np.array(list(clashes), np.intp).reshape(-1, 2).T
        self._axes = _Axes(self, [variable for variable in shared if numbers.issuperset(variable)])
        self._choices = [list(variable) for variable in shared if not numbers.issuperset(variable)]
        # For each column of the inputs, the first idea of its variable.
        firsts = [self.siblings.get(column, [column])[0] for column in range(len(self.roots))]
        curves = self._axes.columns[self._axes.starts].repeat(_CURVE_TERMS)
        self._variables = np.array([*firsts, *(columns[0] for columns in self._choices), *curves], np.intp)

    def inputs(self, genomes: Genomes) -> Inputs:
        loads, knobs, owners, *_ = super().inputs(genomes)
        features = []
        for columns in self._choices:
            features.append(_HALF * genomes.masks[:, columns].any(axis=1, keepdims=True))
            loads[:, columns] *= _HALF
        if len(self._axes.columns):
            features.append(self._axes.features(genomes))
            loads[:, self._axes.columns] *= _OWN
            knobs[:, self._axes.knobs] *= _OWN_KNOB
        return Inputs(np.hstack([loads, *features]), knobs, owners, len(self.roots), self._variables)


class _Axes:
    """The variables that are numbers. A *place* is an index into `columns`, which lists their ideas, axis by axis.

    People space the values that they try evenly on whatever scale fits, so a value's rank is where it lies on its axis.
    """

    def __init__(self, space: Space, variables: list[dict[int, VariableAssignment]]) -> None:
        self._space = space
        self.columns = np.array([column for variable in variables for column in variable], np.intp)
        sizes = np.array([len(variable) for variable in variables], np.intp)
        self.starts, self._axis = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        places = np.full(len(space.roots), -1)
        places[self.columns] = np.arange(len(self.columns))
        self.knobs = np.flatnonzero(places[space.owners] >= 0)  # those that move a value along an axis
        self._knob_places = places[space.owners[self.knobs]]
        # For each axis: its value without any idea, and then what each of its ideas sets it to.
        values = [[float(v[min(v)].old or 0), *(float(each.new or 0) for each in v.values())] for v in variables]
        self._points = [sorted(set(each)) for each in values]
        self._origins = np.array([self._rank(axis, each[0]) for axis, each in enumerate(values)])
        self._written = np.array([self._rank(axis, value) for axis, each in enumerate(values) for value in each[1:]])
        self._tuned = lru_cache(maxsize=4096)(self._tuned_rank)

    def features(self, genomes: Genomes) -> Floats:
        """Where one idea was written on top of another, the later one counts."""
        carried = np.where(genomes.masks[:, self.columns], np.arange(len(self.columns)), -1)
        latest = np.maximum.reduceat(carried, self.starts, axis=1)
        ranks = np.where(latest >= 0, self._written[latest], self._origins)
        axes = self._axis[self._knob_places]
        positions = genomes.positions[:, self.knobs] * (latest[:, axes] == self._knob_places)
        rows, moved = np.nonzero(positions)
        ranks[rows, axes[moved]] = list(map(self._tuned, moved.tolist(), positions[rows, moved].tolist()))
        return (_curves(ranks) - _curves(self._origins[None])).reshape(len(ranks), len(self.starts) * _CURVE_TERMS)

    def _tuned_rank(self, knob: int, position: float) -> float:
        value = self._space.knobs[self.knobs[knob]].at(position, fine=True)
        return self._rank(self._axis[self._knob_places[knob]], value)

    def _rank(self, axis: int, value: float) -> float:
        """From 0 at the lowest value that was written to 1 at the highest, and up to one value's worth beyond each."""
        known = self._points[axis]
        points = [_beyond(known[1], known[0]), *known, _beyond(known[-2], known[-1])]
        return float(np.interp(value, points, range(-1, len(known) + 1))) / max(len(known) - 1, 2)


def _beyond(inner: float, end: float) -> float:
    """The next value in a series, which is taken to be geometric if its sign does not change."""
    return end * (end / inner) if inner * end > 0 else 2 * end - inner


def _curves(ranks: Floats) -> Floats:
    """Features whose weighted sums are smooth curves along an axis. They make a new last dimension."""
    angles = ranks[..., None] * _FREQUENCIES
    return np.dstack([_SLOPE * ranks, np.sin(angles) * _AMPLITUDES, np.cos(angles) * _AMPLITUDES])
