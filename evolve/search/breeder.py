"""Picks, from many children, the one that the surrogate favours, and merges only that one."""

import random
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from evolve.core.ledger import Ledger
from evolve.operators.build import ProgramBuilder
from evolve.operators.chance import seeded
from evolve.operators.genome import Gene, Genes
from evolve.search.acquisition import Acquisition, AcquisitionValues
from evolve.search.evidence import Evidence
from evolve.search.offspring import Offspring, Variation
from evolve.search.population import Population

_GENERATIONS = 2
_WILD_BROODS = 8  # that must all hold nothing new before the search takes everything as tried
_MERGES = 24  # that may fail before a bold child gives way to a modest one
_REPEATS = 8  # of one candidate, at most


class Occasion(NamedTuple):
    """All children of one occasion come from the same broods."""

    population: Population
    optimism: float
    reach: int  # how many changes one generation may pool; each costs a merge
    turn: int


class Child(NamedTuple):
    genes: list[Gene]
    parents: list[str]
    known: str | None  # the candidate that it is, if it would be a repeat
    gain: float
    worth: float
    doubt: float
    safety: float


class Breeder:
    def __init__(
        self,
        ledger: Ledger,
        evidence: Evidence,
        genes: Genes,
        builder: ProgramBuilder,
        seed: int,
        without: Collection[str],
    ) -> None:
        self._ledger = ledger
        self._evidence = evidence
        self._genes = genes
        self._builder = builder
        self._seed = seed
        self._without = without
        self._barren: set[int] = set()  # hashes of the gene sets that give no new program
        self._children: Iterator[Child] = iter(())
        self._favourite: Child | None = None
        self._occasion: object = None

    def favourite(self, occasion: Occasion) -> Child | None:
        """The most promising child, or `None` if there is no new one."""
        if self._occasion != (occasion, self._builder.lessons):
            self._occasion = occasion, self._builder.lessons
            self._children, self._favourite = self._supply(occasion), None
        if self._favourite is None or not self._wanted(self._favourite.genes):
            self._favourite = next(self._children, None)
        return self._favourite

    def make(self, occasion: Occasion) -> str | None:
        """The candidate for the most promising child that merges.

        The favourites are much alike, so one conflict that the builder cannot explain may stop them all. After many
        failures it takes only children that differ from their parent in at most one idea, each such step once.
        """
        failed: list[tuple[str, set[str]]] = []
        while len(failed) < 2 * _MERGES and (child := self.favourite(occasion)):
            self._favourite = None
            parent = child.parents[0]
            flipped = {gene.root for gene in child.genes} ^ {gene.root for gene in self._genes.of(parent)}
            if len(failed) >= _MERGES and not child.known and (len(flipped) > 1 or (parent, flipped) in failed):
                continue
            if candidate := child.known or self._merge(child):
                return candidate
            self._barren.add(self._hash(child.genes))
            failed.append((parent, flipped))
        return None

    def _supply(self, occasion: Occasion) -> Iterator[Child]:
        population = occasion.population
        if not population.space.roots:
            return
        for attempt in range(1 + _WILD_BROODS):
            with seeded(f"{self._seed} {len(self._ledger.executions)} {attempt}"):
                brood, appraisal = self._breed(occasion, wild=attempt > 0)
            for row in np.argsort(-appraisal.promise, kind="stable").tolist():
                genes = population.space.decode(brood.genomes.masks[row], brood.genomes.positions[row])
                if self._wanted(genes):
                    parents = [population.candidates[parent] for parent in brood.parents[row]]
                    yield Child(genes, parents, self._genes.candidate(genes), *(float(a[row]) for a in appraisal[1:]))

    def _breed(self, occasion: Occasion, wild: bool) -> tuple[Offspring, AcquisitionValues]:
        nursery = Variation(occasion.population, self._evidence, self._builder, self._without)
        appraiser = Acquisition(occasion.population, self._evidence.in_flight(), occasion.optimism)
        brood = nursery.first_generation(wild)
        appraisal = appraiser.appraise(brood.genomes)
        if "surrogate" in self._without:
            return brood, appraisal._replace(promise=np.array([random.random() for _ in brood.parents]))
        for _ in range(0 if wild or not brood.parents else _GENERATIONS):
            leader = int(appraisal.promise.argmax())
            near = nursery.next_generation(brood, leader)
            of_near = appraiser.appraise(near.genomes)
            better = np.argsort(-of_near.promise)[: (of_near.promise > appraisal.promise[leader] + 1e-9).sum()]
            far = nursery.pooled(near, brood.genomes.take([leader]), better[: occasion.reach].tolist())
            parts = appraisal, of_near, appraiser.appraise(far.genomes)
            brood, appraisal = (
                Offspring.join([brood, near, far]),
                AcquisitionValues(*map(np.concatenate, zip(*parts, strict=True))),
            )
            if not len(better):
                break
        return brood, appraisal

    def _wanted(self, genes: list[Gene]) -> bool:
        """Whether it is new, or a repeat that can tell something."""
        evidence = self._evidence
        ideas = {self._genes.idea(gene.root) for gene in genes}
        if len(ideas) < len(genes) or ideas & evidence.banned or self._hash(genes) in self._barren:
            return False
        known = self._genes.candidate(genes)
        if known is None or evidence.untried(known):
            return known is None or not evidence.given_up(known)
        if not any(evidence.varies) or not evidence.eligible(known):
            return False
        return len(evidence.tallies[known].results) + evidence.in_flight().count(known) < _REPEATS

    def _merge(self, child: Child) -> str | None:
        program = self._builder.build(child.parents[0], child.genes)
        if program is None or self._ledger.candidate_with(program.snapshot.id):
            return None
        edits_before = len(self._ledger.edits)
        edits = self._genes.record(program.genes, self._genes.of(child.parents[0]))
        operator = "crossover" if len(set(child.parents)) > 1 else "mutation"
        if operator == "mutation" and len(self._ledger.edits) > edits_before:
            operator = "tune"
        return self._ledger.add_candidate(program.snapshot, edits, child.parents, operator).id

    @staticmethod
    def _hash(genes: list[Gene]) -> int:
        # Python gives -1.0 and -2.0 one hash, so the values go in as text.
        return hash(frozenset((root, repr(values)) if values else root for root, values in genes))
