from types import SimpleNamespace

import numpy as np

from evolve.operators.chance import seeded
from evolve.operators.genome import Genome
from evolve.operators.recombine import crossover, mutate, resolve_conflicts
from evolve.operators.select import front, survivors, tournament

ONE_KNOB = SimpleNamespace(owners=np.array([0]))


def genome(mask, position=0.0, *parents):
    return Genome(np.array(mask, bool), np.array([position]), parents)


def test_crossover_mixes_only_what_the_parents_differ_on():
    one, other = genome([1, 1, 0, 0], 1.0, 3), genome([1, 0, 1, 0], 2.0, 5)
    with seeded("test"):
        children = [crossover(one, other, ONE_KNOB, blend_chance=0) for _ in range(50)]
    assert {tuple(child.mask) for child in children} == {(1, b, c, 0) for b in (0, 1) for c in (0, 1)}
    assert {(*child.positions, child.parents) for child in children} == {(1.0, (3, 5)), (2.0, (3, 5))}
    assert one.mask.tolist() == [1, 1, 0, 0]


def test_a_mutant_always_differs():
    with seeded("test"):
        assert all(mutate(genome([0] * size), 0.01).mask.any() for size in range(1, 20))


def test_a_new_idea_brings_what_it_needs_and_ousts_its_alternative():
    parent, children = np.array([1, 0, 0, 0], bool), np.array([[1, 1, 0, 0], [1, 0, 0, 1]], bool)
    alternatives, needs = np.array([[0, 1], [1, 0]]), np.array([[3], [2]])
    assert resolve_conflicts(children, parent, alternatives, needs).all()
    assert children.tolist() == [[0, 1, 0, 0], [1, 0, 1, 1]]


def test_selection_by_one_objective_and_by_two():
    assert survivors([[1], [-5], [3]], 2) == [2, 0]
    points = [[0, 9], [1, 1], [5, 5], [5.1, 4.9], [9, 0]]
    assert front(points) == [0, 2, 3, 4]
    assert set(survivors(points, 2)) == {0, 4}
    assert front([[1, 1]]) == [0]


def test_a_tournament_favours_the_better():
    with seeded("test"):
        drawn = tournament([7, 8, 9], 100)
    assert drawn.count(7) > drawn.count(8) > drawn.count(9)
