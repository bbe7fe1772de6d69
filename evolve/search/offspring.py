"""Makes generations of children from the population. They are genomes only, and cost no merge and no execution."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolve.evaluators.warp import Floats
from evolve.operators.genome import Genome, Genomes, Mask
from evolve.operators.recombine import crossover, mutate, neighbours, pairs, resolve_conflicts
from evolve.operators.select import tournament
from evolve.operators.tune import tune
from evolve.search.context import SearchContext
from evolve.search.population import Population


class Offspring(NamedTuple):
    genomes: Genomes
    parents: list[tuple[int, ...]]  # for each child, rows of the population: one, or two after a crossover

    @classmethod
    def join(cls, parts: Sequence["Offspring"]) -> "Offspring":
        return cls(Genomes.join([part.genomes for part in parts]), [row for part in parts for row in part.parents])


class Variation:
    """Applies the operators. Children that are known not to merge are mended or left out."""

    def __init__(self, context: SearchContext, population: Population) -> None:
        self._config = context.config
        self._population = population
        self._space = space = population.space
        self._usable = np.array([context.evidence.usable(root) for root in space.roots], bool)
        self._usable[population.failures.culprits] = False
        self._usable &= ~population.ruinous
        self._tunes = context.config.tune and bool(space.knobs)
        self._alternatives = np.hstack([pairs(context.builder.alternatives, space), space.alternatives])
        self._needs = pairs(context.builder.needs, space)
        self._best_positions = self._positions_of_best_carriers()
        self._parents: dict[int, Genome] = {}  # by row, since the same few are drawn again and again

    def first_generation(self, wild: bool) -> Offspring:
        """`wild` children stray far from their parents. They are for when all the near ones have run."""
        population, config = self._population, self._config
        count = config.crossovers + config.mutations + config.tunings
        drawn = tournament(population.contenders if wild else population.parents, count)
        # Every other parent comes from the Pareto front, which for one objective is just the best candidate.
        rows = [row if place % 2 else random.choice(population.front) for place, row in enumerate(drawn)]
        parents, children = list(map(self._parent, rows)), []
        if config.recombine:
            mates = map(self._parent, tournament(population.contenders, config.crossovers, config.mate_tournament))
            couples = zip(parents, mates, strict=False)
            children += [crossover(one, other, self._space, config.blend_chance) for one, other in couples]
            flips = len(self._usable) if wild else 2
            children += [mutate(parent, random.uniform(1, flips)) for parent in parents[count - config.mutations :]]
        if self._tunes:
            untuned = (children[-config.tunings :] if wild else []) + parents[: config.tunings]
            children += [self._tune(parent, wild) for parent in untuned]
        if wild:
            return self._viable(children)
        return Offspring.join([self._viable(children), self._around(self._parent(population.contenders[0]))])

    def next_generation(self, offspring: Offspring, row: int) -> Offspring:
        """Children that differ from this one in one idea, or in a knob or two."""
        return self._around(self._genome(offspring.genomes, row, offspring.parents[row]))

    def pooled(self, offspring: Offspring, start: Genomes, rows: Sequence[int]) -> Offspring:
        """Children that pool the changes by which these siblings differ from `start`: the best two, three and so on."""
        mask, positions = start.masks[0].copy(), start.positions[0].copy()
        children = []
        for row in rows:
            sibling = offspring.genomes.take([row])
            flipped, moved = sibling.masks[0] != start.masks[0], sibling.positions[0] != start.positions[0]
            if (mask == start.masks[0])[flipped].all():
                mask, positions = mask ^ flipped, np.where(moved, sibling.positions[0], positions)
                children.append(Genome(mask, positions, offspring.parents[row]))
        return self._viable(children[1:], start.masks[0])

    def _around(self, centre: Genome) -> Offspring:
        children = neighbours(centre, self._usable, self._config.neighbours) if self._config.recombine else []
        if self._tunes:
            children += [self._tune(centre, wild=False) for _ in range(self._config.tunings // 2)]
        return self._viable(children, centre.mask)

    def _tune(self, parent: Genome, wild: bool) -> Genome:
        config = self._config
        stride, is_exact = None if wild else config.knob_stride, self._population.exact[0]
        return tune(parent, self._space, stride, config.knob_etas, config.own_knob_chance, fine=is_exact)

    def _parent(self, row: int) -> Genome:
        if row not in self._parents:
            self._parents[row] = self._genome(self._population.genomes, row, (row,))
        return self._parents[row]

    def _genome(self, genomes: Genomes, row: int, parents: tuple[int, ...]) -> Genome:
        """Should a child gain an idea that this genome lacks, it gets the best knob values known for that idea."""
        mask = genomes.masks[row]
        return Genome(mask, np.where(mask[self._space.owners], genomes.positions[row], self._best_positions), parents)

    def _viable(self, children: Sequence[Genome], source: Mask | None = None) -> Offspring:
        """`source` is the mask that the children were made from. By default that is each one's first parent's."""
        if not children:
            return Offspring(self._population.genomes.take([]), [])
        masks = np.array([child.mask for child in children]) & self._usable
        sources = self._population.genomes.masks[[child.parents[0] for child in children]] if source is None else source
        viable = resolve_conflicts(masks, sources, self._alternatives, self._needs)
        viable &= ~(masks & ~self._usable).any(axis=1)
        positions = np.array([child.positions for child in children]) * masks[:, self._space.owners]
        viable &= ~(np.abs(positions - self._space.undoing) < 1e-6).any(axis=1)
        parents = [child.parents for child, lives in zip(children, viable, strict=True) if lives]
        return Offspring(Genomes(masks, positions).take(viable), parents)

    def _positions_of_best_carriers(self) -> Floats:
        genomes = self._population.genomes.take(np.argsort(-self._population.levels[:, 0], kind="stable"))
        carriers = genomes.masks.argmax(axis=0)[self._space.owners]
        return np.asarray(genomes.positions[carriers, np.arange(len(carriers))])
