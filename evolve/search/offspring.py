"""Breeds many children as masks and knob positions, which costs no merge and no execution."""

import random
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from evolve.evaluators.warp import Floats
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genomes
from evolve.operators.recombine import Mask, crossover, mutate
from evolve.operators.select import tournament
from evolve.operators.tune import blend, nudge
from evolve.search.evidence import Evidence
from evolve.search.population import Population

_CROSSED, _MUTATED, _TUNED, _NEIGHBOURS = 16, 16, 20, 96  # children of each kind in one generation


class Offspring(NamedTuple):
    genomes: Genomes
    parents: list[tuple[int, ...]]  # rows of the population: one, or two for a crossover

    @classmethod
    def join(cls, broods: Sequence["Offspring"]) -> "Offspring":
        return cls(Genomes.join([brood.genomes for brood in broods]), [p for brood in broods for p in brood.parents])


class _Child(NamedTuple):
    mask: Mask
    positions: Floats
    parents: tuple[int, ...]


class Variation:
    """Its children keep to what is known of rivals and needs. It draws from the global `random`, as DEAP does."""

    def __init__(
        self, population: Population, evidence: Evidence, builder: ProgramBuilder, without: Collection[str]
    ) -> None:
        self._population = population
        self._space = space = population.space
        self._usable = np.array([evidence.usable(root) for root in space.roots], bool)
        self._usable[population.failures.culprits] = False
        self._recombines = "recombination" not in without
        self._tunes = "knobs" not in without and bool(space.knobs)
        self._rivals, self._needs = self._pairs(builder.rivals), self._pairs(builder.needs)
        self._favourites = self._best_positions()

    def first_generation(self, wild: bool) -> Offspring:
        """`wild` children stray far from their parents, for when all near ones have run."""
        population = self._population
        drawn = tournament(population.contenders if wild else population.parents, _CROSSED + _MUTATED + _TUNED)
        parents = [
            self._parent(row if place % 2 else random.choice(population.front)) for place, row in enumerate(drawn)
        ]
        children = []
        if self._recombines:
            mates = tournament(population.contenders, _CROSSED, size=4)
            children += [self._cross(one, self._parent(mate)) for one, mate in zip(parents, mates, strict=False)]
            flips = len(self._usable) if wild else 2
            children += [p._replace(mask=mutate(p.mask, random.uniform(1, flips))) for p in parents[-_MUTATED:]]
        if self._tunes:
            children += [self._tune(parent, wild) for parent in (children[-_TUNED:] if wild else []) + parents[:_TUNED]]
        if wild:
            return self._brood(children)
        return Offspring.join([self._brood(children), self._neighbours(self._parent(population.contenders[0]))])

    def next_generation(self, brood: Offspring, row: int) -> Offspring:
        """Children that differ in one idea, or in a knob or two, from this one."""
        mask, positions = brood.genomes.masks[row], brood.genomes.positions[row]
        positions = np.where(mask[self._space.owners], positions, self._favourites)
        return self._neighbours(_Child(mask, positions, brood.parents[row]))

    def pooled(self, brood: Offspring, start: Genomes, rows: Sequence[int]) -> Offspring:
        """Children that make ever more of the changes by which these siblings, best first, differ from `start`."""
        mask, positions = start.masks[0].copy(), start.positions[0].copy()
        children = []
        for row in rows:
            sibling = brood.genomes.take([row])
            flipped, moved = sibling.masks[0] != start.masks[0], sibling.positions[0] != start.positions[0]
            if (mask == start.masks[0])[flipped].all():
                mask, positions = mask ^ flipped, np.where(moved, sibling.positions[0], positions)
                children.append(_Child(mask, positions, brood.parents[row]))
        return self._brood(children[1:], start.masks[0])

    def _neighbours(self, seed: _Child) -> Offspring:
        mask, children = seed.mask, []
        if self._recombines:
            columns = np.flatnonzero(self._usable).tolist()
            flipped = np.array(random.sample(columns, min(len(columns), _NEIGHBOURS)), np.intp)
            children += [seed._replace(mask=row) for row in mask ^ (flipped[:, None] == np.arange(len(mask)))]
        if self._tunes:
            children += [self._tune(seed, False) for _ in range(_TUNED // 2)]
        return self._brood(children, mask)

    def _parent(self, row: int) -> _Child:
        """An idea that the parent lacks comes in at the best knob values known for it."""
        mask, positions = self._population.genomes.masks[row], self._population.genomes.positions[row]
        return _Child(mask, np.where(mask[self._space.owners], positions, self._favourites), (row,))

    def _cross(self, one: _Child, other: _Child) -> _Child:
        positions = np.where(one.mask[self._space.owners], one.positions, other.positions)
        for knob in np.flatnonzero((positions != other.positions) & other.mask[self._space.owners]).tolist():
            if random.random() < 0.2:
                positions[knob] = blend(self._space.knobs[knob], positions[knob], other.positions[knob])
            elif random.random() < 0.5:
                positions[knob] = other.positions[knob]
        return _Child(crossover(one.mask, other.mask), positions, one.parents + other.parents)

    def _tune(self, parent: _Child, wild: bool) -> _Child:
        """Mostly the knobs of ideas that it carries; an idea that it lacks may only have overshot."""
        owners = self._space.owners
        carried = np.flatnonzero(parent.mask[owners]).tolist()
        knobs = carried if carried and random.random() < 0.75 else range(len(owners))
        mask, positions = parent.mask.copy(), parent.positions.copy()
        for knob in random.sample(knobs, min(len(knobs), random.choice((1, 1, 2)))):
            positions[knob] = nudge(self._space.knobs[knob], positions[knob], wild)
            mask[owners[knob]] = True
        return _Child(mask, positions, parent.parents)

    def _brood(self, children: Sequence[_Child], source: Mask | None = None) -> Offspring:
        if not children:
            return Offspring(self._population.genomes.take([]), [])
        masks = np.array([child.mask for child in children])
        sources = self._population.genomes.masks[[child.parents[0] for child in children]] if source is None else source
        viable = self._repair(masks, sources) & ~(masks & ~self._usable).any(axis=1)
        positions = np.array([child.positions for child in children]) * masks[:, self._space.owners]
        parents = [child.parents for child, lives in zip(children, viable, strict=True) if lives]
        return Offspring(Genomes(masks, positions).take(viable), parents)

    def _repair(self, masks: Mask, sources: Mask) -> Mask:
        """A new idea brings what it needs and ousts its rivals; one whose need is dropped goes too.

        Changes `masks`, and says which of them are now free of known conflicts.
        """
        masks &= self._usable
        dependants, needed = self._needs
        rows, pairs = np.nonzero((masks & ~sources)[:, dependants])
        masks[rows, needed[pairs]] = True
        one, other = self._rivals
        rows, pairs = np.nonzero((masks & ~sources)[:, one] & (masks & sources)[:, other])
        masks[rows, other[pairs]] = False
        rows, pairs = np.nonzero(masks[:, dependants] & ~masks[:, needed])
        masks[rows, dependants[pairs]] = False
        broken = (masks[:, one] & masks[:, other]).any(axis=1) | (masks[:, dependants] & ~masks[:, needed]).any(axis=1)
        return np.asarray(~broken)

    def _pairs(self, relation: dict[str, set[str]]) -> np.ndarray[tuple[int, ...], np.dtype[np.intp]]:
        columns = self._space.columns
        pairs = [(at, columns[o]) for root, at in columns.items() for o in relation.get(root, ()) if o in columns]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def _best_positions(self) -> Floats:
        genomes = self._population.genomes.take(np.argsort(-self._population.levels[:, 0], kind="stable"))
        carriers = genomes.masks.argmax(axis=0)[self._space.owners]
        return np.asarray(genomes.positions[carriers, np.arange(len(carriers))])
