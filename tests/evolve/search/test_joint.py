"""Starter ideas that outnumber the executions."""

import pytest

from evolve.core.jobs import Outcome
from evolve.core.records import JOINT, TRY
from tests.support.searches import Bench

NAMES = "abcdefghijklmnopqrst"


def starters(effects, origin="starter"):
    score = lambda p: sum(effect * getattr(p, name) for name, effect in zip(NAMES, effects, strict=True))  # noqa: E731
    bench = Bench("".join(f"{name} = 0\n" for name in NAMES), score)
    for name in NAMES:
        bench.add(name, f"{name} = 0", f"{name} = 1", origin=origin)
    return bench


def made_by(bench, operator):
    return [candidate for candidate in bench.ledger.candidates.values() if candidate.operator == operator]


@pytest.mark.parametrize("workers", [1, 4])
def test_the_one_good_idea_is_found_although_it_comes_last(workers):
    bench = starters([0] * 19 + [5])
    verdict = bench.run(20, workers=workers)
    assert "t" in bench.titles(verdict.candidate)
    assert verdict.confirmed


def test_every_idea_runs_alone_if_there_is_room():
    bench = starters([1, 0] * 10)
    bench.run(28)
    assert (len(made_by(bench, TRY)), made_by(bench, JOINT)) == (20, [])


def test_ideas_that_a_person_added_never_share_an_execution():
    bench = starters([1, 0] * 10, origin="added")
    bench.run(20)
    assert made_by(bench, TRY)
    assert not made_by(bench, JOINT)


def test_it_goes_back_to_one_at_a_time_where_most_ideas_do_harm():
    bench = starters([-5, -5, -5, 1] * 5)
    bench.run(20)
    assert 0 < len(made_by(bench, JOINT)) < len(made_by(bench, TRY))


def test_an_idea_whose_partner_cannot_import_runs_alone_in_a_longer_run():
    bench = starters([0, 5] + [0] * 18)
    measure, failure = bench.measure, Outcome("failed", reason="ImportError: cannot import name 'y'", seconds=1)
    bench.measure = lambda job: failure if b"a = 1" in job.snapshot.files["model.py"] else measure(job)
    assert "b" not in bench.titles(bench.run(20).candidate)
    assert "b" in bench.titles(bench.run(60).candidate)


def test_untried_values_of_two_variables_share_an_execution():
    bench = Bench("a = 1\nb = 1\nc = 1\n", lambda p: -sum((value - 7) ** 2 for value in (p.a, p.b, p.c)))
    for name in "abc":
        for value in range(2, 10):
            bench.add(f"{name} = {value}", f"{name} = 1", f"{name} = {value}", origin="starter")
    bench.run(20)
    variables = [[idea.title[0] for idea in bench.ledger.ideas_in(each.id)] for each in made_by(bench, JOINT)]
    assert variables
    assert all(len(set(names)) == len(names) for names in variables)
