"""A candidate's genome: which ideas it carries, and at which values of their knobs.

A *root* is an edit as its author wrote it, and a `Gene` is a root with values for its knobs. The ledger knows only
edits, so `Genes` translates between the two. For DEAP and the surrogate, a `Space` gives each root and each knob a
column, and a `Genome` is then two arrays.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolve.core.records import Edit, number
from evolve.core.snapshot import Snapshot
from evolve.core.view import LedgerView
from evolve.evaluators.surrogate import Inputs
from evolve.evaluators.warp import Floats
from evolve.operators.knobs import Knob, find_knobs, turned
from evolve.task.limits import breach
from evolve.task.spec import TaskSpec

Mask = NDArray[np.bool_]


class TunedEdit(NamedTuple):
    """An edit with new knob values that is not in the ledger yet. The fields are those of `Edit`."""

    idea: str
    before: Snapshot
    after: Snapshot
    revises: str
    knobs: dict[str, float]


class Gene(NamedTuple):
    root: str  # the edit as it was written
    values: tuple[float, ...] = ()  # of all its knobs; empty unless tuned


class Genes:
    """Translates between genes and the ledger's edits."""

    def __init__(self, ledger: LedgerView, spec: TaskSpec) -> None:
        self._ledger = ledger
        self.spec = spec
        self._genes: dict[str, Gene] = {}
        self._edits: dict[Gene, str] = {}
        self._changes: dict[tuple[str, str], Edit] = {}
        self._knobs: dict[str, tuple[Knob, ...]] = {}
        # By a hash of their edits, since the sets themselves would fill the memory.
        self._candidates: dict[int, str] = {}
        self._indexed = 0
        self.layout = lru_cache(maxsize=1024)(self._layout)

    def of(self, candidate: str) -> tuple[Gene, ...]:
        self._follow_edits()
        return tuple(self._genes[edit] for edit in self._ledger.candidates[candidate].edits)

    def idea(self, root: str) -> str:
        return self._ledger.edits[root].idea

    def first_like(self, edit: Edit) -> Edit:
        """The oldest edit that makes the same change."""
        self._follow_edits()
        return self._changes.get((edit.before, edit.after), edit)

    def knobs(self, root: str) -> tuple[Knob, ...]:
        if root not in self._knobs:
            spec, (before, after) = self.spec, self.snapshots(Gene(root))
            found = (
                () if spec.fitness.manual else find_knobs(before, after, spec.knobs, self._ledger.edits[root].ranges)
            )
            self._knobs[root] = tuple(knob for knob in found if not self._is_protected(knob, after))
        return self._knobs[root]

    def snapshots(self, gene: Gene) -> tuple[Snapshot, Snapshot]:
        """The files before and after the gene's edit."""
        is_stored = bool(gene.values) and len(gene.values) > len(self.knobs(gene.root))  # see `_of_tuned`
        edit = self._ledger.edits[self._edits[gene] if is_stored else gene.root]
        before, after = self._ledger.snapshot(edit.before), self._ledger.snapshot(edit.after)
        return before, turned(after, self.knobs(gene.root), gene.values) if gene.values and not is_stored else after

    def edits(self, genes: Iterable[Gene], parent: Iterable[Gene] = ()) -> list[str | TunedEdit]:
        """The id of each gene's edit. A gene with new values gets a new edit, which revises the parent's."""
        self._follow_edits()
        earlier = {gene.root: self._edits[gene] for gene in parent}
        return [self._edits.get(gene) or self._tuned(gene, earlier.get(gene.root, gene.root)) for gene in genes]

    def candidate(self, genes: Iterable[Gene]) -> str | None:
        """The candidate that carries exactly these genes, if there is one."""
        self._follow_edits()
        while self._indexed < len(self._ledger.candidates):
            self._indexed += 1
            candidate = self._ledger.candidates[f"c{self._indexed}"]
            self._candidates[hash(frozenset(candidate.edits))] = candidate.id
        return self._candidates.get(hash(frozenset(map(self._edits.get, genes))))

    def _is_protected(self, knob: Knob, after: Snapshot) -> bool:
        """An edit cannot change a protected name, but it can rewrite that name's line and declare it as a knob."""
        protected = self.spec.protected
        return bool(protected and breach(protected, after, turned(after, [knob], [knob.value + 1])))

    def _tuned(self, gene: Gene, revises: str) -> TunedEdit:
        knobs = {knob.name: value for knob, value in zip(self.knobs(gene.root), gene.values, strict=True)}
        return TunedEdit(self.idea(gene.root), *self.snapshots(gene), revises, knobs)

    def _follow_edits(self) -> None:
        while len(self._genes) < len(self._ledger.edits):
            edit = self._ledger.edits[f"d{len(self._genes) + 1}"]
            if edit.knobs and edit.revises:
                gene = self._of_tuned(edit, self._genes[edit.revises].root)
            else:
                gene = Gene(edit.id)
                self._changes.setdefault((edit.before, edit.after), edit)
            self._genes[edit.id] = gene
            self._edits[gene] = edit.id

    def _of_tuned(self, tuned: Edit, root: str) -> Gene:
        """An earlier release tuned numbers that are no knobs now, and tuned others beyond today's ranges.

        Values cannot reproduce such an edit, so its gene ends with the edit's number, and stands for its stored code.
        A child that is bred from it gets only the values that still fit.
        """
        knobs = self.knobs(root)
        fitting = {
            knob.name: value
            for knob in knobs
            if (value := tuned.knobs.get(knob.name)) is not None
            and (value == knob.value or knob.least <= value <= knob.most)
        }
        values = tuple(fitting.get(knob.name, knob.value) for knob in knobs)
        return Gene(root, values if len(fitting) == len(knobs) == len(tuned.knobs) else (*values, number(tuned.id)))

    def _layout(self, candidate: str) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """The numbers of a candidate's roots, and the keys and positions of its tuned knobs."""
        genes = self.of(candidate)
        tuned = {
            _knob_key(gene.root, place): knob.position(value)
            for gene in genes
            if gene.values
            for place, (knob, value) in enumerate(zip(self.knobs(gene.root), gene.values, strict=False))
        }
        roots = np.array([number(gene.root) for gene in genes], np.intp)
        return roots, np.array(list(tuned), np.intp), np.array(list(tuned.values()))


def _knob_key(root: str, place: int) -> int:
    return number(root) * 100 + place


class Genome(NamedTuple):
    mask: Mask  # for each root of the space, whether the candidate carries it
    positions: Floats  # for each knob of the space, its distance in steps from the value that its author wrote
    parents: tuple[int, ...] = ()  # rows of the population


class Genomes(NamedTuple):
    """The genomes of m candidates, one in each row, over a space's p roots and q knobs."""

    masks: Mask  # (m, p)
    positions: Floats  # (m, q)

    def take(self, rows: Sequence[int] | NDArray[np.intp] | Mask) -> "Genomes":
        return Genomes(self.masks[rows], self.positions[rows])

    @classmethod
    def join(cls, parts: Sequence["Genomes"]) -> "Genomes":
        return cls(np.vstack([part.masks for part in parts]), np.vstack([part.positions for part in parts]))


class Space:
    """Gives each of some roots, and each of their knobs, a column. `owners` holds each knob's root column."""

    def __init__(self, genes: Genes, roots: Iterable[str]) -> None:
        self._genes = genes
        self.roots = sorted(set(roots), key=number)
        self.columns = {root: column for column, root in enumerate(self.roots)}
        entries = [(root, place, knob) for root in self.roots for place, knob in enumerate(genes.knobs(root))]
        self.knobs = [knob for *_, knob in entries]
        self.owners = np.array([self.columns[root] for root, *_ in entries], np.intp)
        self._numbers = np.array([number(root) for root in self.roots], np.intp)
        self._keys = np.array([_knob_key(root, place) for root, place, _ in entries], np.intp)
        self._first = np.searchsorted(self.owners, np.arange(len(self.roots) + 1))
        self._origins = np.array([knob.origin or -np.inf for knob in self.knobs])

    def holds(self, candidate: str) -> bool:
        return all(gene.root in self.columns for gene in self._genes.of(candidate))

    def encode(self, candidates: Sequence[str]) -> Genomes:
        """The genomes of candidates, all of which the space must hold."""
        masks = np.zeros((len(candidates), len(self.roots)), bool)
        positions = np.zeros((len(candidates), len(self.knobs)))
        for row, candidate in enumerate(candidates):
            roots, keys, tuned = self._genes.layout(candidate)
            masks[row, self._numbers.searchsorted(roots)] = True
            if len(keys):
                positions[row, self._keys.searchsorted(keys)] = tuned
        return Genomes(masks, positions)

    def decode(self, mask: Mask, positions: Floats) -> list[Gene]:
        tuned = set(self.owners[positions != 0].tolist())
        return [
            self._tuned(column, positions) if column in tuned else Gene(self.roots[column])
            for column in np.flatnonzero(mask).tolist()
        ]

    def inputs(self, genomes: Genomes) -> Inputs:
        """The genomes as the surrogate reads them.

        An idea counts for less as its knobs move back towards the values that it replaced, and for a little more as
        they move further the other way.
        """
        positions = genomes.positions * genomes.masks[:, self.owners]
        loads = genomes.masks.astype(float)
        rows, knobs = np.nonzero(positions)
        if len(rows):
            owners, along = self.owners[knobs], positions[rows, knobs] / -self._origins[knobs]
            shares = np.where(along < 0, np.maximum(along, -1), 0.25 * np.tanh(along)) / np.diff(self._first)[owners]
            np.add.at(loads, (rows, owners), shares)
        return Inputs(loads, positions, self.owners)

    def _tuned(self, column: int, positions: Floats) -> Gene:
        knobs = range(self._first[column], self._first[column + 1])
        values = [self.knobs[k].at(positions[k], fine=True) if positions[k] else self.knobs[k].value for k in knobs]
        untouched = values == [self.knobs[k].value for k in knobs]
        return Gene(self.roots[column], () if untouched else tuple(values))
