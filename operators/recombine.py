"""Recombination: how two candidates give a child, with DEAP's operators.

    parent one     a b . . rate=0.1
    parent two     a . c . rate=0.3
    child          a b c . rate=0.3

Candidates are recombined as genomes, which say what ideas they carry, and not as text. That is cheap, so the search
makes hundreds of children and asks the surrogate about each. `build.py` then merges the code of the best one only.

A `Genome` has a `mask`, with an entry for each idea, and `positions`, with one for each knob. `space.owners` gives each
knob's idea, so `mask[space.owners]` says which knobs are in use. `genome.py` has the details.

DEAP draws from the global `random`, so call these inside `chance.seeded`. The parents stay unchanged.
"""

import random
from collections.abc import Mapping

import numpy as np
from deap import tools
from numpy.typing import NDArray

from evolve.operators.genome import Genome, Mask, Space
from evolve.operators.tune import blend

Pairs = NDArray[np.intp]  # (2, n): the columns of n pairs of ideas


def crossover(one: Genome, other: Genome, space: Space, blend_chance: float) -> Genome:
    """The child keeps what its parents share, and tosses a coin for each idea on which they differ.

    Where they have a knob at two values, it takes one of them or, with `blend_chance`, a value near both.
    """
    positions = np.where(one.mask[space.owners], one.positions, other.positions)
    for knob in np.flatnonzero((positions != other.positions) & other.mask[space.owners]).tolist():
        if random.random() < blend_chance:
            positions[knob] = blend(space.knobs[knob], positions[knob], other.positions[knob])
        elif random.random() < 0.5:
            positions[knob] = other.positions[knob]
    differing = np.flatnonzero(one.mask != other.mask)
    mask = one.mask.copy()
    mask[differing] = tools.cxUniform(one.mask[differing].tolist(), other.mask[differing].tolist(), 0.5)[0]
    return Genome(mask, positions, one.parents + other.parents)


def mutate(parent: Genome, flips: float) -> Genome:
    """Add or drop about `flips` ideas, and at least one."""
    mask = np.array(tools.mutFlipBit(parent.mask.tolist(), min(0.5, flips / len(parent.mask)))[0])
    if (mask == parent.mask).all():
        mask[random.randrange(len(mask))] ^= True
    return Genome(mask, parent.positions, parent.parents)


def neighbours(parent: Genome, usable: Mask, most: int) -> list[Genome]:
    """Up to `most` children, each of which adds or drops one of the `usable` ideas."""
    columns = np.flatnonzero(usable).tolist()
    flipped = np.array(random.sample(columns, min(len(columns), most)), np.intp)
    masks = parent.mask ^ (flipped[:, None] == np.arange(len(parent.mask)))
    return [Genome(mask, parent.positions, parent.parents) for mask in masks]


def resolve_conflicts(children: Mask, parents: Mask, alternatives: Pairs, needs: Pairs) -> Mask:
    """Change the children's masks, one in each row, so that their edits can be merged. Returns which rows now can."""
    (dependants, needed), (one, other) = needs, alternatives
    # An idea that a child has gained brings the ideas that it needs.
    rows, found = np.nonzero((children & ~parents)[:, dependants])
    children[rows, needed[found]] = True
    # It also ousts the alternatives that came from the parent.
    rows, found = np.nonzero((children & ~parents)[:, one] & (children & parents)[:, other])
    children[rows, other[found]] = False
    # An idea goes if one that it needs has gone.
    rows, found = np.nonzero(children[:, dependants] & ~children[:, needed])
    children[rows, dependants[found]] = False
    clashing = (children[:, one] & children[:, other]).any(axis=1)
    lacking = (children[:, dependants] & ~children[:, needed]).any(axis=1)
    return np.asarray(~(clashing | lacking))


def pairs(relation: Mapping[str, set[str]], space: Space) -> Pairs:
    """A relation between roots, such as the builder's `alternatives`, in the form that `resolve_conflicts` takes."""
    columns = space.columns
    found = [(at, columns[o]) for root, at in columns.items() for o in relation.get(root, ()) if o in columns]
    return np.array(found, np.intp).reshape(-1, 2).T
