import random
from itertools import count

import pytest

from evolve.core.records import BASELINE
from tests.support.searches import Bench, additive


def test_fault_pure_noise_confirms_no_gain_in_95_percent_of_runs():
    verdicts = [Bench.of_switches("abc", lambda p: 0, noise=1).run(14, seed=seed) for seed in range(60)]
    assert sum(verdict.confirmed for verdict in verdicts) <= 3
    assert all(verdict.gains[0].gain >= 0 for verdict in verdicts)


def test_the_whole_round_is_planned_on_paired_seeds():
    bench = Bench.of_switches("abcdef", additive, noise=0.5)
    search = bench.start(40, confirm_share=0.5)
    assert search.reserve() == 20
    bench.step(21)
    planned = bench.executions("confirmation")
    ours, theirs = ([e.seed for e in planned if (e.candidate == BASELINE) == side] for side in (False, True))
    assert (len(set(ours)), ours) == (10, theirs)


def test_the_winner_runs_first_in_only_half_of_the_pairs():
    bench = Bench.of_switches("ab", lambda p: p.a, noise=0.1)
    bench.run(16, confirm_share=0.5)
    assert "".join("WB"[e.candidate == BASELINE] for e in bench.executions("confirmation")) == "WBBWWBBW"


@pytest.mark.parametrize("drift", [-1, 1])
def test_a_machine_that_drifts_confirms_no_idle_idea(drift):
    def confirmed(seed):
        clock = count(-8)
        return Bench.of_switches("abc", lambda p: drift * max(0, next(clock)), noise=0.1).run(20, seed=seed).confirmed

    assert not any(map(confirmed, range(6)))


def test_a_long_round_ends_as_soon_as_the_gain_is_clear():
    bench = Bench.of_switches("a", lambda p: p.a * (0.7 if p.purpose == "search" else 9), noise=1)
    verdict = bench.run(200)
    assert (verdict.confirmed, verdict.gains[0].seeds, verdict.gains[0].earlier) == (True, 5, 0)


def test_a_noisy_score_gets_three_fresh_seeds_on_the_smallest_budget():
    verdict = Bench.of_switches("a", lambda p: 50 * p.a, noise=1).run(6)
    assert (verdict.confirmed, verdict.gains[0].seeds) == (True, 3)


@pytest.mark.parametrize("noise", [0, 0.2, 3])
def test_the_whole_budget_is_spent(noise):
    bench = Bench.of_switches("abcdefghij", additive, noise=noise)
    bench.run(30, workers=4)
    assert len(bench.ledger.executions) == 30


@pytest.mark.parametrize("by_seed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_flaky_scorer_is_named_and_costs_no_gain(seed, by_seed):
    draw = random.Random(seed)

    def score(p):
        chance = random.Random(p.seed).random() if by_seed else draw.random()
        assert chance > 0.3 or not bench.ledger.has_baseline
        return 18 * p.c

    bench = Bench.of_switches("abcde", score, noise=1)
    verdict = bench.run(50, seed=seed)
    assert ("c" in bench.titles(verdict.candidate), verdict.confirmed) == (True, True)
    assert by_seed or "The scorer is flaky" in verdict.notes[0]


def test_a_fragile_idea_is_not_taken_for_a_flaky_scorer():
    bench = Bench.of_switches("xabcd", lambda p: additive(p) + 9 * p.x / (not p.x or p.seed % 2), noise=0.3)
    verdict = bench.run(60)
    assert (bench.titles(verdict.candidate), verdict.notes) == (set("abc"), ())


def test_idle_ideas_are_dropped_before_confirmation_and_named():
    runs = [Bench.of_switches("efgahijbklmcnod", additive, noise=0.2) for _ in range(10)]
    verdicts = [bench.run(45, seed=seed) for seed, bench in enumerate(runs)]
    winners = [bench.titles(verdict.candidate) for bench, verdict in zip(runs, verdicts, strict=True)]
    assert all(winner >= set("abc") for winner in winners)
    assert sum(map(len, winners)) <= len(runs) * (3 + 1)
    assert any(verdict.dropped for verdict in verdicts)
    for bench, verdict in zip(runs, verdicts, strict=True):
        assert {e.candidate for e in bench.executions("confirmation")} == {verdict.candidate, BASELINE}


def test_pruning_keeps_one_of_two_ideas_that_do_the_same():
    bench = Bench.of_switches("abcdefg", lambda p: 5 * max(p.a, p.b) + 2 * p.c, noise=0.1)
    assert bench.titles(bench.run(40).candidate) - set("defg") in ({"a", "c"}, {"b", "c"})


def test_the_gain_comes_from_the_confirming_runs_alone():
    bench = Bench.of_switches("a", lambda p: p.a * (100 if p.purpose == "search" else 1))
    assert bench.run().gains[0].gain == 1


def test_a_small_gain_gets_more_seeds_than_a_large_one():
    small, large = (Bench.of_switches("abcdefgh", additive, noise=noise).run(80) for noise in (6, 0.1))
    assert small.gains[0].seeds > large.gains[0].seeds == 3
    assert (small.gains[0].earlier, large.gains[0].earlier) == (0, 2)


def test_a_pick_that_does_no_better_gives_way_to_the_baseline():
    bench = Bench.of_switches("a", lambda p: p.a * (1 if p.purpose == "search" else -1))
    verdict = bench.run()
    assert (verdict.candidate, verdict.confirmed, verdict.gains[0].gain) == (BASELINE, False, 0)
    assert "did no better" in verdict.notes[0]


def test_a_pick_that_fails_in_confirmation_gives_way_to_the_next_best():
    bench = Bench.of_switches("ab", lambda p: 2 * p.a + p.b + 0 / (p.purpose == "search" or not p.a))
    verdict = bench.run()
    assert (bench.titles(verdict.candidate), verdict.confirmed) == ({"b"}, True)
    assert verdict.confirmations > 1


def test_with_no_budget_left_for_the_next_best_a_resume_confirms_it():
    first = {}

    def score(p):
        assert not p.a or p.seed == first.setdefault("seed", p.seed)
        return additive(p)

    bench = Bench.of_switches("abcd", score, noise=0.1)
    verdict = bench.run(12)
    assert (verdict.candidate, "Resume the run with more executions" in verdict.notes[0]) == (BASELINE, True)
    verdict = bench.run(60)
    assert (verdict.confirmed, "a" in bench.titles(verdict.candidate)) == (True, False)


def test_the_held_out_check_says_when_the_gain_does_not_carry_over():
    bench = Bench.of_switches("a", lambda p: p.a * (-1 if p.purpose == "held-out" else 1), held_out="true")
    verdict = bench.run()
    assert (verdict.confirmed, verdict.held_out.gain) == (True, -1)
    assert "did not carry over" in verdict.notes[0]


def costs(p):
    return {"score": additive(p), "latency": 10 + 30 * p.a + 15 * p.b - 5 * p.d}


@pytest.mark.parametrize("strategy", ["evolve", "greedy"])
def test_a_candidate_that_violates_a_constraint_never_wins(strategy):
    bench = Bench.of_switches("abcd", costs, constraints="latency < 50")
    assert bench.titles(bench.run(strategy=strategy).candidate) == {"a", "c"}


def test_a_constraint_that_good_candidates_meet_exactly_is_learned():
    bench = Bench.of_switches(
        "abcdefghij", lambda p: {"score": additive(p), "failed": p.a}, noise=0.3, constraints="failed == 0"
    )
    assert bench.titles(bench.run(70).candidate) & set("abcd") == {"b", "c"}
    assert sum(execution.metrics["failed"] for execution in bench.executions()) <= 8


def test_a_winner_keeps_clear_of_a_noisy_bound():
    def score(p):
        return {"score": p.x, "latency": p.x + (p.seed % 101) / 100}

    bench = Bench("x = 2.0\n", score, constraints="latency < 10")
    bench.add("more", "2.0", "4.0")
    verdict = bench.run(80)
    assert verdict.confirmed
    assert 7 < bench.program(verdict.candidate).x < 9.2


def test_a_baseline_that_violates_a_constraint_is_searched_away_from():
    bench = Bench.of_switches("abcdefg", lambda p: {"score": -p.d - p.e, "size": 3 - p.d - p.e}, constraints="size < 2")
    verdict = bench.run(30)
    assert bench.titles(verdict.candidate) == {"d", "e"}
    assert (verdict.gains[0].gain, verdict.confirmed) == (-2, False)
    assert "does not meet the constraints" in verdict.notes[0]


def test_two_objectives_give_the_pareto_front():
    bench = Bench.of_switches("abcd", costs, maximize="score", minimize="latency")
    verdict = bench.run()
    points = sorted((point["score"], point["latency"]) for point in verdict.front.values())
    assert points == [(9, 5), (11, 10), (13, 25), (14, 40), (16, 55)]
    assert [(gain.metric, gain.gain) for gain in verdict.gains] == [("score", 6), ("latency", -45)]


def test_a_gain_in_the_second_objective_alone_wins():
    bench = Bench.of_switches("a", lambda p: {"score": 1, "latency": 5 - p.a}, maximize="score", minimize="latency")
    assert bench.titles(bench.run().candidate) == {"a"}


@pytest.mark.parametrize("seed", range(4))
def test_the_best_so_far_stays_the_pick_while_it_is_confirmed(seed):
    """The ideas are equally good, so the pick's fresh scores often put another candidate ahead of it."""
    bench = Bench.of_switches("abcd", lambda p: 5 * any((p.a, p.b, p.c, p.d)), noise=1)
    search, named = bench.start(24, seed=seed), set()
    while execution := bench.ask():
        if execution.purpose == "confirmation":
            named.add(search.verdict().candidate)
        bench.execute(execution)
    assert named == {execution.candidate for execution in bench.executions("confirmation")} - {BASELINE}
