import random
from dataclasses import replace

import pytest

from evolve.errors import InputError
from tests.support.searches import Bench, additive

TRUTH = {"a": 3, "b": 2, "c": 1, "d": -2}


def fooled(names, score, **options):
    """A finished run whose winner carries every idea, since each seemed to help during the search."""

    def lenient(p):
        return score(p) + (p.purpose == "search") * 10 * sum(getattr(p, name) for name in names)

    bench = Bench.of_switches(names, lenient, **options)
    assert bench.titles(bench.run(30, strategy="greedy").candidate) == set(names)
    return bench


def test_the_searchs_own_intervals_cover_the_truth_and_clear_zero():
    bench = Bench.of_switches("abcd", additive, noise=0.3)
    bench.run(50)
    for title, credit in bench.credits().items():
        assert credit.basis == "estimated"
        assert credit.low < TRUTH[title] < credit.high
        assert credit.low * credit.high > 0


def test_an_exact_score_gives_tight_intervals():
    bench = Bench.of_switches("abcdefghijkl", additive)
    bench.run(50)
    for title, credit in bench.credits().items():
        assert (credit.low, credit.high) == pytest.approx([TRUTH.get(title, 0)] * 2, abs=0.1)


def test_ablation_measures_each_idea_and_offers_the_winner_without_the_idle():
    bench = fooled("abcde", additive, noise=0.1)
    ablation = bench.ablate(80)
    for title, credit in bench.credits(ablation).items():
        assert (credit.basis, credit.effect) == ("ablated", pytest.approx(TRUTH.get(title, 0), abs=0.2))
    verdict = ablation.verdict()
    assert bench.titles(verdict.simpler) == set("abc")
    assert verdict.simpler_gain.gain == pytest.approx(6, abs=0.2)
    assert len(bench.executions("ablation")) <= 80


def test_of_two_redundant_ideas_one_stays():
    bench = fooled("abcx", lambda p: 2 * max(p.a, p.b) + p.c)
    kept = bench.titles(bench.ablate().verdict().simpler)
    assert kept in ({"a", "c"}, {"b", "c"})


def test_an_idea_that_another_needs_is_entangled():
    bench = fooled("ab", lambda p: p.b + 0 / (p.a or not p.b))
    credits = bench.credits(bench.ablate())
    assert (credits["a"].basis, credits["a"].effect, credits["b"].effect) == ("entangled", None, 1)


def test_a_budget_too_small_is_refused_with_the_number_needed():
    bench = fooled("abcde", additive)
    with pytest.raises(InputError, match="at least 12 executions, not 5"):
        bench.ablate(5)
    assert not bench.executions("ablation")
    bench.ablate(12)
    assert len(bench.executions("ablation")) == 12


def test_only_the_named_ideas_are_taken_out():
    bench = fooled("abcde", additive)
    with pytest.raises(InputError, match="does not carry i9"):
        bench.ablate(ideas=["i9"])
    assert set(bench.credits(bench.ablate(4, ["i2"]))) == {"b"}
    bench.ablate(4, ["i1"])
    bench.run(30, strategy="greedy")
    assert [credit.basis for credit in bench.credits().values()] == ["ablated"] * 2 + ["estimated"] * 3


def test_shares_add_up_to_the_confirmed_gain():
    bench = Bench.of_switches("abcdefgh", additive, noise=0.1)
    verdict = bench.run(40)
    shares = {title: credit.share for title, credit in bench.credits().items() if credit.share is not None}
    assert shares.keys() == bench.titles(verdict.candidate)
    assert sum(shares.values()) == pytest.approx(verdict.gains[0].gain)
    assert [shares[title] for title in "abc"] == pytest.approx([3, 2, 1], abs=0.25)


def test_after_ablation_two_ideas_that_overlap_share_what_either_would_give():
    bench = Bench.of_switches("abc", lambda p: 6 * max(p.a, p.b) + p.a + p.b + 2 * p.c)
    bench.run(30, strategy="greedy")
    ablation = bench.ablate()
    assert [credit.effect for credit in ablation.credits()] == [1, 1, 2]
    assert list(ablation.shares().values()) == pytest.approx([4, 4, 2], abs=0.05)


def test_an_idea_outside_the_winner_is_credited_with_the_loss_of_its_rival():
    bench = Bench('mode = "plain"\n', lambda p: {"plain": 0, "good": 3, "best": 4}[p.mode], noise=0.05)
    _, best = (bench.add(mode, "plain", mode) for mode in ("good", "best"))
    bench.run(20)
    credit = bench.credits()["good"]
    assert (credit.effect, credit.replaces, credit.share) == (pytest.approx(-1, abs=0.2), (best,), None)


def test_a_flaky_scorer_leaves_no_idea_unmeasured():
    draw = random.Random(0)
    bench = Bench.of_switches("abcd", lambda p: additive(p) / (draw.random() > 0.4), noise=0.1)
    bench.run(60)
    credits = bench.credits(bench.ablate())
    assert {title: credit.effect for title, credit in credits.items()} == pytest.approx(
        {"a": 3, "b": 2, "c": 1}, abs=0.3
    )


def test_the_baseline_cannot_be_ablated():
    bench = Bench.of_switches("a", lambda p: -p.a)
    bench.run()
    with pytest.raises(InputError, match="no idea to take out"):
        bench.ablate()


def test_a_killed_ablation_goes_on_and_its_credits_outlast_it():
    bench = fooled("abcde", additive)
    bench.start_ablation()
    bench.step(4)
    bench.start(30, strategy="greedy")
    ablation = bench.ablate()
    assert {execution.round for execution in bench.executions("ablation")} == {1, 2}
    bench.run(30, strategy="greedy")
    assert {title: replace(credit, share=None) for title, credit in bench.credits().items()} == bench.credits(ablation)
    assert bench.search.verdict().simpler == ablation.verdict().simpler
