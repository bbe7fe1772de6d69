"""Turns a genome into code, by merging the edits that it gains into its parent and merging out those that it loses.

A merge that conflicts shows that two edits are *alternatives*, which change the same lines, or that one *needs*
another, whose lines it changed. The builder remembers both, so that later offspring can avoid the conflict.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evolve.core import merge
from evolve.core.merge import Conflict
from evolve.core.pace import paced
from evolve.core.records import number
from evolve.core.snapshot import Snapshot
from evolve.core.view import LedgerView
from evolve.operators.genome import Gene, Genes
from evolve.task.limits import breach
from evolve.task.task import syntax_error


class Program(NamedTuple):
    snapshot: Snapshot
    genes: tuple[Gene, ...]


class ProgramBuilder:
    """A method that builds returns `None` on a conflict, a syntax error, or a change to what is protected."""

    def __init__(self, ledger: LedgerView, genes: Genes) -> None:
        self._ledger = ledger
        self._genes = genes
        self.alternatives: defaultdict[str, set[str]] = defaultdict(set)  # by root
        self.needs: defaultdict[str, set[str]] = defaultdict(set)
        self._lines: dict[str, set[int]] = {}
        self.conflicts_known = 0  # how many entries those two have

    def program(self, candidate: str) -> Program:
        return Program(self._ledger.snapshot(self._ledger.candidates[candidate].snapshot), self._genes.of(candidate))

    def introduce(self, candidate: str, root: str) -> Program | None:
        """The candidate with this edit last, in the place of its alternatives and of other edits of its idea."""
        carried = self._genes.of(candidate)
        idea = self._genes.idea(root)
        for _ in range(2):
            kept = [g for g in carried if g.root not in self.alternatives[root] and self._genes.idea(g.root) != idea]
            known = self.conflicts_known
            program = self.build(candidate, [*kept, Gene(root)])
            if program or self.conflicts_known == known:
                return program
        return None

    def without(self, candidate: str, roots: Sequence[str]) -> Program | None:
        """The candidate less these edits. `None` also if later edits have left nothing of them to take out."""
        program = self.build(candidate, [gene for gene in self._genes.of(candidate) if gene.root not in roots])
        return program if program and program.snapshot.id != self._ledger.candidates[candidate].snapshot else None

    def buried(self, candidate: str) -> list[str]:
        """The candidate's roots that cannot be taken out of it alone."""
        snapshot, genes = self.program(candidate)
        slow = paced(genes, f"Taking each idea out of {candidate}")
        return [gene.root for gene in slow if not self._comes_out(gene, snapshot)]

    def strands(self, candidate: str, idea: str) -> bool:
        """Whether none of an idea's edits can go onto the candidate, even in the place of an alternative."""
        return not any(self.introduce(candidate, edit.id) for edit in self._ledger.edits_of(idea) if not edit.knobs)

    def build(self, parent: str, genes: Sequence[Gene]) -> Program | None:
        """Change the parent into the program that carries exactly these genes."""
        start = self.program(parent)
        had, wanted = ({gene.root: gene for gene in side} for side in (start.genes, genes))
        added = sorted(wanted.keys() - had.keys(), key=number)
        try:
            snapshot = self._take_out(start, [gene for gene in start.genes if gene.root not in wanted])
            for root, gene in had.items():
                if wanted.get(root, gene) != gene:
                    old, new = self._genes.snapshots(gene)[1], self._genes.snapshots(wanted[root])[1]
                    snapshot = merge.apply(old, new, snapshot)
            for root in added:
                snapshot = self._put_in(wanted[root], snapshot, list(wanted))
        except Conflict:
            return None
        if syntax_error(start.snapshot, snapshot):
            return None
        # Taking an edit out is always allowed, since an older run may hold one that the task's limits would now refuse.
        if not set(genes) <= set(start.genes) and breach(self._genes.spec.protected, start.snapshot, snapshot):
            return None
        return Program(snapshot, tuple(wanted[root] for root in [*had, *added] if root in wanted))

    def _comes_out(self, gene: Gene, snapshot: Snapshot) -> bool:
        """Whether `without` would succeed. This skips its costly search for the cause of a conflict."""
        before, after = self._genes.snapshots(gene)
        try:
            rest = merge.apply(after, before, snapshot)
        except Conflict:
            return False
        return rest != snapshot and not syntax_error(snapshot, rest)

    def _take_out(self, program: Program, genes: Sequence[Gene]) -> Snapshot:
        snapshot = program.snapshot
        for gene in reversed(genes):
            before, after = self._genes.snapshots(gene)
            try:
                snapshot = merge.apply(after, before, snapshot)
            except Conflict:
                for later, _ in program.genes:
                    if gene.root in self._beneath(later) and self._buries(later, gene.root):
                        self._learn(self.needs, later, gene.root)
                raise
        return snapshot

    def _put_in(self, gene: Gene, snapshot: Snapshot, company: Sequence[str]) -> Snapshot:
        try:
            return merge.apply(*self._genes.snapshots(gene), snapshot)
        except Conflict:
            self._explain(gene.root, company)
            raise

    def _explain(self, root: str, company: Sequence[str]) -> None:
        """Find out why an edit could not join the others: which edit it needs, or which is its alternative."""
        beneath = self._beneath(root)
        for other in beneath.difference(company):
            if self._buries(root, other):
                self._learn(self.needs, root, other)
        others = set(company) - beneath - {root}
        # Trying a pair costs several merges, and an alternative has nearly always replaced one of the same lines.
        likely = {other for other in others if self._replaced(other) & self._replaced(root)}
        for other in self._clashing(root, likely) or self._clashing(root, others - likely):
            self._learn(self.alternatives, root, other)
            self._learn(self.alternatives, other, root)

    def _clashing(self, root: str, others: set[str]) -> list[str]:
        unrelated = (other for other in others if root not in self._beneath(other))
        return [other for other in unrelated if self._blocks(other, root) or self._blocks(root, other)]

    def _replaced(self, root: str) -> set[int]:
        """Hashes of the lines that an edit changed or removed."""
        if root not in self._lines:
            before, after = self._genes.snapshots(Gene(root))
            self._lines[root] = {
                hash(line)
                for path in before.differences(after)
                for line in set(before.files.get(path, b"").splitlines()) - set(after.files.get(path, b"").splitlines())
            }
        return self._lines[root]

    def _learn(self, relation: defaultdict[str, set[str]], root: str, other: str) -> None:
        self.conflicts_known += other not in relation[root]
        relation[root].add(other)

    def _beneath(self, root: str) -> set[str]:
        """The roots in the candidate that this edit was written on."""
        origin = self._ledger.candidate_with(self._ledger.edits[root].before)
        return {gene.root for gene in self._genes.of(origin.id)} if origin else set()

    def _blocks(self, root: str, other: str) -> bool:
        """Whether `other` can no longer be put in once `root` is in."""
        return self._prevents(root, *self._genes.snapshots(Gene(other)))

    def _buries(self, root: str, other: str) -> bool:
        """Whether `other` can no longer be taken out once `root` is in."""
        origin = self._ledger.candidate_with(self._ledger.edits[root].before)
        gene = next(gene for gene in self._genes.of(origin.id) if gene.root == other) if origin else Gene(other)
        before, after = self._genes.snapshots(gene)
        return self._prevents(root, after, before)

    def _prevents(self, root: str, old: Snapshot, new: Snapshot) -> bool:
        """Whether the change from `old` to `new` can be made before this edit, but not after it."""
        before, after = self._genes.snapshots(Gene(root))
        return not _merges(old, new, after) and _merges(old, new, before)


def _merges(before: Snapshot, after: Snapshot, onto: Snapshot) -> bool:
    try:
        merge.apply(before, after, onto)
    except Conflict:
        return False
    return True
