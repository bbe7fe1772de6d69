"""Tuning: mutation and crossover of knob values, with DEAP's bounded operators.

A knob's *position* is its distance from the value that its author wrote, in steps. `knobs.py` says how large a step is.
"""

import random
from collections.abc import Sequence

import numpy as np
from deap import tools

from evolve.operators.genome import Genome, Space
from evolve.operators.knobs import Knob


def tune(
    parent: Genome, space: Space, stride: float | None, etas: Sequence[float], own_chance: float, fine: bool = True
) -> Genome:
    """A child with one or two knobs moved, as `nudge` does.

    With `own_chance` they belong to ideas that the parent carries. Otherwise any idea may come in with a new value,
    since an idea that lost may only have overshot.
    """
    carried = np.flatnonzero(parent.mask[space.owners]).tolist()
    knobs = carried if carried and random.random() < own_chance else range(len(space.owners))
    mask, positions = parent.mask.copy(), parent.positions.copy()
    for knob in random.sample(knobs, min(len(knobs), random.choice((1, 1, 2)))):
        positions[knob] = nudge(space.knobs[knob], positions[knob], stride, etas, fine)
        mask[space.owners[knob]] = True
    return Genome(mask, positions, parent.parents)


def nudge(knob: Knob, position: float, stride: float | None, etas: Sequence[float], fine: bool = True) -> float:
    """A position at most `stride` steps from this one or, without a stride, anywhere within the knob's bounds.

    One of `etas` is drawn for DEAP's polynomial mutation, in which a higher eta gives a smaller move.
    The value is rounded as a person would. If that undoes the move it gets more digits, but only if `fine`: on a noisy
    score, 0.801 cannot be told from 0.8.
    """
    low, high = knob.span
    position = min(max(position, low), high)
    if stride is not None:
        low, high = max(low, position - stride), min(high, position + stride)
    (moved,) = tools.mutPolynomialBounded([position], random.choice(etas), low, high, 1.0)[0]
    for digits in (2, 3, 4) if fine else (2,):
        if (value := knob.at(moved, digits=digits)) != knob.at(position, digits=digits):
            return knob.position(value)
    return knob.position(knob.at(moved, fine=True)) if fine else position


def blend(knob: Knob, one: float, other: float) -> float:
    """A position between or around those of two parents, by DEAP's simulated binary crossover."""
    low, high = knob.span
    parents = ([min(max(position, low), high)] for position in (one, other))
    (crossed,) = tools.cxSimulatedBinaryBounded(*parents, 2.0, low, high)[0]
    return one if crossed == one else knob.position(knob.at(crossed))
