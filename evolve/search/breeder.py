"""Picks, from many children, the one that the acquisition rates highest, and merges only that one."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evolve.operators.chance import seeded
from evolve.operators.genome import Gene, TunedEdit
from evolve.search.acquisition import Acquisition, AcquisitionValues
from evolve.search.context import SearchContext
from evolve.search.offspring import Offspring, Variation
from evolve.search.population import Population
from evolve.search.proposals import Execute, NewCandidate


class BreedingPlan(NamedTuple):
    """For as long as the plan stays the same, children are taken from the offspring that are there."""

    population: Population
    optimism: float
    pooled_changes: int  # as in `SearchConfig`
    turn: int  # a new value asks for new offspring


class Child(NamedTuple):
    """The last five fields are those of `AcquisitionValues`."""

    genes: list[Gene]
    parents: list[str]
    known: str | None  # the candidate that already has these genes, if there is one
    promise: float
    gain: float
    worth: float
    doubt: float
    safety: float


class Breeder:
    def __init__(self, context: SearchContext) -> None:
        self._context, self._config = context, context.config
        self._ledger, self._genes, self._builder = context.ledger, context.genes, context.builder
        self._unbuildable: set[int] = set()  # hashes of the gene sets that gave no new program
        self._children: Iterator[Child] = iter(())
        self._favourite: Child | None = None
        self._bred_for: object = None

    def favourite(self, plan: BreedingPlan) -> Child | None:
        """The most promising child, or `None` if there is no new one."""
        if self._bred_for != (state := (plan, self._builder.conflicts_known, len(self._ledger.audits))):
            self._bred_for = state
            self._children, self._favourite = self._best_first(plan), None
        if self._favourite is None or not self._wanted(self._favourite.genes):
            self._favourite = next(self._children, None)
        return self._favourite

    def propose(self, plan: BreedingPlan) -> Iterator[Execute]:
        """The most promising child that merges.

        The favourites are much alike, so one conflict that the builder cannot explain may stop them all. After many
        failures, a child must therefore differ from its parent in at most one idea, and in a way not yet tried.
        """
        failed: list[tuple[str, set[str]]] = []
        patience = self._config.failed_merges
        while len(failed) < 2 * patience and (child := self.favourite(plan)):
            self._favourite = None
            parent = child.parents[0]
            flipped = {gene.root for gene in child.genes} ^ {gene.root for gene in self._genes.of(parent)}
            if len(failed) >= patience and not child.known and (len(flipped) > 1 or (parent, flipped) in failed):
                continue
            if candidate := child.known or self._merge(child):
                yield Execute(candidate)
                return
            self._unbuildable.add(_hash(child.genes))
            failed.append((parent, flipped))

    def _best_first(self, plan: BreedingPlan) -> Iterator[Child]:
        population = plan.population
        if not population.space.roots:
            return
        for attempt in range(1 + self._config.wild_generations):
            with seeded(f"{self._context.settings.seed} {len(self._ledger.executions)} {attempt}"):
                offspring, values = self._breed(plan, wild=attempt > 0)
            for row in np.argsort(-values.promise, kind="stable").tolist():
                genes = population.space.decode(offspring.genomes.masks[row], offspring.genomes.positions[row])
                if self._wanted(genes):
                    parents = [population.candidates[parent] for parent in offspring.parents[row]]
                    yield Child(genes, parents, self._genes.candidate(genes), *(float(v[row]) for v in values))

    def _breed(self, plan: BreedingPlan, wild: bool) -> tuple[Offspring, AcquisitionValues]:
        """One generation from the population, then further ones around its best child while they improve on it."""
        variation = Variation(self._context, plan.population)
        acquisition = Acquisition(plan.population, self._context.evidence.in_flight(), plan.optimism, self._config)
        offspring = variation.first_generation(wild)
        values = acquisition.rate(offspring.genomes)
        if not self._config.use_surrogate:
            return offspring, values._replace(promise=np.array([random.random() for _ in offspring.parents]))
        for _ in range(0 if wild or not offspring.parents else self._config.generations):
            leader = int(values.promise.argmax())
            near = variation.next_generation(offspring, leader)
            of_near = acquisition.rate(near.genomes)
            better = np.argsort(-of_near.promise)[: (of_near.promise > values.promise[leader] + 1e-9).sum()]
            far = variation.pooled(near, offspring.genomes.take([leader]), better[: plan.pooled_changes].tolist())
            offspring = Offspring.join([offspring, near, far])
            of_far = [acquisition.rate(far.genomes)] if far.parents else []
            values = AcquisitionValues(*map(np.concatenate, zip(values, of_near, *of_far, strict=True)))
            if not len(better):
                break
        return offspring, values

    def _wanted(self, genes: list[Gene]) -> bool:
        """Whether these genes make a new candidate, or one whose noisy score is worth measuring again."""
        evidence = self._context.evidence
        ideas = {self._genes.idea(gene.root) for gene in genes}
        if len(ideas) < len(genes) or ideas & evidence.banned or _hash(genes) in self._unbuildable:
            return False
        if not self._ledger.untunable().isdisjoint(self._genes.idea(gene.root) for gene in genes if gene.values):
            return False
        known = self._genes.candidate(genes)
        if known is None or evidence.untried(known):
            return known is None or not evidence.given_up(known)
        if not any(evidence.varies) or not evidence.eligible(known):
            return False
        return len(evidence.tallies[known].results) + evidence.in_flight().count(known) < self._config.most_repeats

    def _merge(self, child: Child) -> NewCandidate | None:
        program = self._builder.build(child.parents[0], child.genes)
        if program is None or self._ledger.candidate_with(program.snapshot.id):
            return None
        edits = self._genes.edits(program.genes, self._genes.of(child.parents[0]))
        is_tuned = any(isinstance(edit, TunedEdit) for edit in edits)
        operator = "crossover" if len(set(child.parents)) > 1 else "tune" if is_tuned else "mutation"
        return NewCandidate(program.snapshot, edits, child.parents, operator)


def _hash(genes: list[Gene]) -> int:
    # Python gives -1.0 and -2.0 one hash, so the values go in as text.
    return hash(frozenset((root, repr(values)) if values else root for root, values in genes))
