"""The usual shape of a real task: one idea gains a lot, the rest a little, and the seed moves every score."""

import random
from dataclasses import replace

from evolve.core.jobs import Outcome
from evolve.core.records import BASELINE
from tests.support.searches import Bench, additive


def one_leap(p):
    error = 0.5 * (0.1 if p.a else 1) * (0.8 if p.b else 1) * (0.8 if p.c else 1) * (1.3 if p.d else 1)
    return 1 - error * random.Random(p.seed).lognormvariate(0, 0.15)


def test_small_gains_after_a_large_one_are_not_taken_for_noise():
    for seed in range(3):
        bench = Bench.of_switches("aedbfc", one_leap, noise=0.001)
        verdict = bench.run(20, seed=seed)
        assert bench.titles(verdict.candidate) & set("abcd") == set("abc")


def test_repeats_of_different_candidates_meet_on_one_seed():
    bench = Bench.of_switches("abcd", additive, noise=1)
    bench.run(30)
    assert len({execution.seed for execution in bench.executions()}) <= bench.search._config.most_repeats


def test_the_longest_shots_are_the_ideas_that_find_no_room():
    names = "vwxyzabcd"
    bench = Bench("".join(f"{name} = 0\n" for name in names), additive)
    for name in names:
        bench.add(name, f"{name} = 0", f"{name} = 1", origin="starter", chance=0.1 if name > "u" else 0.6)
    verdict = bench.run(14)
    assert bench.titles(verdict.candidate) == set("abc")
    assert {idea.title for idea in bench.ledger.queue("ready")} <= set("vwxyz")


def test_an_idea_that_cannot_import_runs_once():
    bench = Bench.of_switches("xabcd", additive, noise=0.3)
    measure, failure = bench.measure, Outcome("failed", reason="ImportError: cannot import name 'y'", seconds=1)
    bench.measure = lambda job: failure if b"x = 1" in job.snapshot.files["model.py"] else measure(job)
    bench.run(50)
    assert [execution.status for execution in bench.executions()].count("failed") == 1


def test_a_ruinous_idea_is_not_bred_again_and_again():
    bench = Bench.of_switches("abcxdef", lambda p: -1000 if p.x else additive(p), noise=0.3)
    bench.run(60)
    assert sum("x" in bench.titles(execution.candidate) for execution in bench.executions()) <= 2


def test_a_much_slower_winner_is_named_beside_the_verdict():
    bench = Bench.of_switches("abcd", additive)
    measure = bench.measure
    bench.measure = lambda job: replace(measure(job), seconds=1 if job.snapshot == bench.baseline else 9)
    verdict = bench.run(20)
    assert verdict.candidate != BASELINE
    assert verdict.notes == ("The winner is slower: 9.0 s an execution, against the baseline's 1.0 s.",)


def test_the_smallest_budget_waits_for_its_one_idea():
    bench = Bench("a = 0\n", lambda p: p.a)
    bench.start(6)
    bench.step(ideas_coming=True)
    assert bench.ask(ideas_coming=True) is None
    bench.add("a", "a = 0", "a = 1")
    assert bench.titles(bench.finish().candidate) == {"a"}


def test_a_hopeless_score_is_not_put_down_to_an_unlucky_seed():
    for seed in range(16, 20):
        bench = Bench.of_switches(
            "abxcd", lambda p: -1000 if p.x else p.a + p.b + random.Random(p.seed).gauss(0, 30), noise=0.05
        )
        bench.run(14, seed=seed)
        confirmed = {e.candidate for e in bench.ledger.executions.values() if e.purpose == "confirmation"}
        assert not any("x" in bench.titles(candidate) for candidate in confirmed)


def test_an_idea_that_leaves_a_noisy_score_as_it_was_is_not_built_on():
    bench = Bench("".join(f"{name} = 0\n" for name in "abcvwd"), lambda p: additive(p) + p.seed % 997 / 2000)
    for name in "abcvwd":
        bench.add(name, f"{name} = 0", f"{name} = 1", origin="starter")
    bench.run(14)
    tries = [bench.titles(each.id) for each in bench.ledger.candidates.values() if each.operator == "try"]
    assert tries[-3:] == [set("abcv"), set("abcw"), set("abcd")]


def test_a_value_that_is_expected_to_work_runs_before_long_shots_although_its_sibling_did_nothing():
    names = "pqrstuvwxyz"
    bench = Bench("size = 4\n" + "".join(f"{name} = 0\n" for name in names), lambda p: max(p.size, 4))
    bench.add("shrink", "size = 4", "size = 3", origin="starter", chance=0.6)
    for name in names:
        bench.add(name, f"{name} = 0", f"{name} = 1", origin="starter", chance=0.1)
    bench.add("grow", "size = 4", "size = 8", origin="starter", chance=0.9)
    assert bench.titles(bench.run(18).candidate) == {"grow"}
