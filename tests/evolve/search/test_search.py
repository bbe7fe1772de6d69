import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from evolve.core.attempts import attempt
from evolve.core.jobs import Outcome
from evolve.core.phase import Phase, Stop
from evolve.core.records import BASELINE, TRY, Execution
from evolve.loop.schedule import ATTEMPTS
from evolve.search.proposals import Execute
from evolve.search.search import minimum_executions
from tests.support.searches import Bench, additive


def test_nothing_is_handed_out_until_the_baseline_is_back():
    bench = Bench.of_switches("abcd", additive)
    bench.start(workers=4)
    first = bench.ask()
    assert (first.candidate, bench.ask()) == (BASELINE, None)
    bench.execute(first)
    assert bench.ask() is not None


@pytest.mark.parametrize("workers", [1, 4, 64])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_it_combines_the_good_ideas_within_the_budget(workers, noise):
    bench = Bench.of_switches("abcd", additive, noise=noise)
    verdict = bench.run(40, workers=workers)
    assert bench.titles(verdict.candidate) == set("abc")
    assert verdict.confirmed
    assert len(bench.ledger.executions) <= 40
    runs = [(e.candidate, e.seed, e.purpose) for e in bench.ledger.executions.values()]
    assert len(set(runs)) == len(runs)
    assert all(0 <= seed < 2**31 for _, seed, _ in runs)


@pytest.mark.parametrize("strategy", ["evolve", "greedy", "best-of-n"])
@pytest.mark.parametrize("held_out", [None, "true"])
@pytest.mark.parametrize("extra", range(6))
def test_the_smallest_budgets_try_an_idea_and_confirm_it(strategy, held_out, extra):
    bench = Bench.of_switches("abcd", additive, held_out=held_out)
    budget = minimum_executions(bench.spec) + extra
    verdict = bench.run(budget, workers=8, strategy=strategy)
    assert verdict.confirmed
    assert (verdict.held_out is not None) == bool(held_out)
    assert len(bench.ledger.executions) <= budget


def test_best_of_n_never_combines_and_greedy_keeps_what_is_better():
    found = {}
    for strategy in ("best-of-n", "greedy"):
        bench = Bench.of_switches("abcd", additive)
        found[strategy] = bench.titles(bench.run(strategy=strategy).candidate)
    assert found == {"best-of-n": {"a"}, "greedy": set("abc")}


def test_with_no_ideas_the_baseline_is_best():
    bench = Bench("a = 0\n", lambda p: 1.0, noise=1)
    verdict = bench.run()
    assert (verdict.candidate, verdict.confirmed, verdict.gains[0].gain) == (BASELINE, False, 0)
    assert bench.search.stop == Stop.EXHAUSTED
    assert len(bench.ledger.executions) < 12


def test_fault_exact_score_is_noticed_and_costs_almost_no_repeats():
    bench = Bench.of_switches("abcd", additive)
    verdict = bench.run(200)
    runs = Counter(execution.candidate for execution in bench.executions())
    assert verdict.noise == 0
    assert (len(runs), bench.search.stop) == (16, Stop.EXHAUSTED)
    assert runs.total() - len(runs) <= 2
    assert (verdict.gains[0].seeds, verdict.gains[0].interval) == (3, (6, 6))


def test_noise_is_found_although_the_baseline_is_exact():
    bench = Bench.of_switches("abcdefgh", lambda p: additive(p) + p.a * (p.seed % 97) / 100)
    assert bench.run().noise > 0


def test_fault_a_failure_never_wins_even_when_all_scores_are_negative():
    bench = Bench.of_switches("ab", lambda p: -5 + p.a - 0 / (1 - p.b))
    assert bench.titles(bench.run().candidate) == {"a"}


def test_fault_other_numbers_are_never_part_of_fitness():
    bench = Bench.of_switches("ab", lambda p: {"score": p.a - p.b, "runtime_ms": 1000.0 * p.b})
    assert bench.titles(bench.run().candidate) == {"a"}


def test_fault_an_edit_that_gives_a_snapshot_already_seen_is_not_executed():
    bench = Bench.of_switches("abcd", additive)
    kept, dropped = bench.add("a again", "a = 0", "a = 1"), bench.add("d again", "d = 0", "d = 1")
    bench.run()
    assert [bench.ledger.ideas[idea].status for idea in (kept, dropped)] == ["repeat", "repeat"]
    assert not any("again" in title for e in bench.executions() for title in bench.titles(e.candidate))


@pytest.mark.parametrize("scale", [1e-9, 1e9, -1])
def test_the_scale_of_the_score_does_not_matter(scale):
    direction = {"minimize": "score"} if scale < 0 else {}
    bench = Bench.of_switches("abcd", lambda p: scale * additive(p), noise=0.2 * abs(scale), **direction)
    verdict = bench.run(40)
    assert bench.titles(verdict.candidate) == set("abc")
    assert verdict.gains[0].gain == pytest.approx(6 * abs(scale), rel=0.1)
    assert verdict.noise == pytest.approx(0.2 * abs(scale), rel=0.6)


@pytest.mark.parametrize("huge", [1e30, 1.7e308])
@pytest.mark.parametrize("diverges", [lambda p: p.e, lambda p: p.e and p.b, lambda p: p.d and p.seed % 2])
def test_a_diverged_score_does_not_blind_it(huge, diverges):
    bench = Bench.of_switches("eabcd", lambda p: huge if diverges(p) else 20 - additive(p), noise=0.1, minimize="score")
    verdict = bench.run(50)
    assert bench.titles(verdict.candidate) - {"e"} == set("abc")
    assert verdict.confirmed
    assert bench.credits()["a"].effect == pytest.approx(3, abs=0.7)


def test_candidates_far_below_a_baseline_that_breaks_a_constraint_are_still_told_apart():
    def score(p):
        return {"score": additive(p) * (1 if p.z else 0.01) - 600 * p.z, "size": 9 - 9 * p.z}

    bench = Bench.of_switches("abcdefghijklmnz", score, noise=0.05, constraints=["size <= 5"])
    assert bench.titles(bench.run(50).candidate) & set("abcdz") == set("abcz")


def test_one_seed_gives_one_run_however_often_it_is_read():
    def run(reads):
        bench = Bench.of_switches("abcdefgh", additive, noise=1)
        search = bench.start(40, seed=3)
        while execution := bench.ask():
            bench.execute(execution)
            if reads:
                search.credits(), search.base(), search.stranded(), search.reserve()
        return [(bench.source(e.candidate), e.seed) for e in bench.ledger.executions.values()]

    assert run(reads=False) == run(reads=True)


@pytest.mark.parametrize("kill_at", [1, 5, 22, 25, 29])
def test_a_killed_search_goes_on_from_the_ledger(kill_at):
    bench = Bench.of_switches("abcdef", additive, noise=0.2)
    bench.start(30)
    bench.step(kill_at)
    bench.ask()
    verdict = bench.run(30)
    assert (verdict.confirmed, verdict.confirmations, len(bench.ledger.executions)) == (True, 1, 30)


def test_a_finished_run_is_done_at_once_and_an_extended_one_confirms_on_new_seeds():
    bench = Bench.of_switches("abcdefgh", additive, noise=0.5)
    verdict, credits = bench.run(40, workers=4), bench.search.credits()
    again = bench.start(40, workers=4)
    assert (bench.schedule.done, again.stop, again.verdict(), again.credits()) == (True, Stop.SPENT, verdict, credits)
    assert bench.run(70).confirmations == 2
    seeds = [{e.seed for e in bench.executions("confirmation") if e.round == round_} for round_ in (1, 2)]
    assert not seeds[0] & seeds[1]
    assert not (seeds[0] | seeds[1]) & {execution.seed for execution in bench.executions()}


def test_a_run_with_nothing_left_spends_nothing_more_until_an_idea_is_added():
    bench = Bench("a = 0\nb = 0\n", lambda p: p.a + p.b)
    bench.add("a", "a = 0", "a = 1")
    verdict, spent = bench.run(), len(bench.ledger.executions)
    assert (bench.run(), len(bench.ledger.executions)) == (verdict, spent)
    bench.add("b", "b = 0", "b = 1")
    assert bench.titles(bench.run().candidate) == {"a", "b"}


def test_winding_down_waits_for_the_jobs_in_flight():
    bench = Bench.of_switches("abcd", additive)
    search = bench.start(workers=2)
    bench.step(3)
    running = bench.ask()
    search.wind_down()
    assert (bench.ask(), search.ideas_wanted(), bench.schedule.done) == (None, 0, False)
    bench.execute(running)
    assert bench.step().purpose == "confirmation"
    assert (bench.finish().confirmed, search.stop) == (True, Stop.ORDERED)


def test_a_new_idea_goes_last_on_the_best_known_set():
    bench = Bench.of_switches("abcd", additive)
    bench.run()
    changes = [attempt(bench.ledger, bench.spec.fitness.objectives[0], idea).change for idea in bench.ledger.ideas]
    (host,) = bench.ledger.carriers_introducing("d4")[0].parents
    assert (changes, bench.titles(host)) == ([3, 2, 1, -2], set("abc"))


def settings_of_a_rate(values, score, **options):
    bench = Bench("rate = 1\nmode = 0\n", score, **options)
    for value in values:
        bench.add(str(value), "rate = 1", f"rate = {value}")
    return bench


def test_values_of_one_setting_are_a_curve_and_those_that_their_neighbours_rule_out_never_run():
    values = [2**power for power in (3, -7, 9, -2, 5, -10, 1, -4, 7, -8, 10, -1, 2, -6, 8, -3, 4, -9, 6, -5)]
    bench = settings_of_a_rate(values, lambda p: -((math.log2(p.rate) - 6) ** 2))
    assert 45 < bench.program(bench.run(14).candidate).rate < 90
    assert sum(float(idea.title) < 1 for idea in bench.ledger.queue("tried")) <= 2


def test_a_persons_idea_runs_although_its_neighbours_rule_it_out():
    bench = settings_of_a_rate([2**power for power in range(-10, 10) if power], lambda p: math.log2(p.rate))
    mine = bench.add("mine", "rate = 1", "rate = 0.003", origin="added")
    bench.run(14)
    assert bench.ledger.ideas[mine].status == "tried"


def test_a_seed_that_moves_every_score_alike_hides_no_idea():
    bench = Bench.of_switches("abcdefgh", lambda p: additive(p) + random.Random(p.seed).gauss(0, 20), noise=0.05)
    verdict = bench.run(50)
    assert (bench.titles(verdict.candidate) & set("abcd"), verdict.confirmed) == (set("abc"), True)
    assert not {e.seed for e in bench.executions()} & {e.seed for e in bench.executions("confirmation")}


def test_a_stopped_execution_is_a_bound_and_neither_a_score_nor_a_crash():
    bench = Bench.of_switches("dabc", additive)
    bench.start(20)
    while (execution := bench.ask()).candidate == BASELINE:
        bench.execute(execution)
    bench.schedule.tell(execution.id, Outcome("stopped", bound=8.5, seconds_saved=2))
    verdict = bench.finish()
    assert (bench.titles(verdict.candidate), bench.ledger.executions[execution.id].seconds_saved) == (set("abc"), 2)
    assert bench.credits()["d"].effect < 0
    assert len(bench.ledger.executions_of(execution.candidate)) == 1


def test_every_starter_runs_when_the_budget_just_permits():
    bench = Bench.of_switches("abcdefghijklmnopqrstuvw", additive, noise=1)
    bench.run(30, workers=4)
    assert bench.ledger.count("tried") == 23


def test_the_last_executions_combine_what_many_workers_found_apart():
    bench = Bench.of_switches("abcdefghijklmnop", lambda p: additive(p) + p.o + p.p)
    verdict = bench.run(25, workers=16)
    assert (bench.ledger.count("tried"), verdict.gains[0].gain) == (16, 8)


def test_a_queued_execution_and_then_a_persons_idea_go_first():
    bench = Bench.of_switches("abcd", additive)
    bench.start()
    bench.step(2)
    bench.add("mine", "d = 0", "d = -1", origin="added", priority=2)
    queued = bench.ledger.put(Execution(bench.ledger.next_id(Execution), BASELINE, 7, status="queued"))
    assert bench.step().id == queued.id
    assert "mine" in bench.titles(bench.step().candidate)


def lose(bench, execution, deaths=ATTEMPTS):
    """So many workers die under an execution, and it is not sent again."""
    bench.ledger.put(replace(execution, attempts=deaths - 1))
    bench.schedule.tell(execution.id, Outcome("lost"))


def test_fault_a_lost_execution_is_sent_again_and_its_idea_is_not_blamed():
    bench = Bench.of_switches("abcd", additive)
    bench.start()
    while (execution := bench.ask()).candidate == BASELINE:
        bench.execute(execution)
    lose(bench, execution)
    assert bench.step().candidate == execution.candidate
    assert "a" in bench.titles(bench.finish().candidate)


@pytest.mark.parametrize(("deaths", "runs_again"), [([3, 3], True), ([3, 3, 3], False), ([5], False)])
def test_a_stored_run_sends_a_lost_candidate_again_unless_it_was_the_cause(deaths, runs_again):
    bench = Bench.of_switches("abcd", additive)
    bench.start()
    for attempts in deaths:
        while (execution := bench.ask()).candidate == BASELINE:
            bench.execute(execution)
        lose(bench, execution, attempts)
    assert ("a" in bench.titles(bench.run().candidate)) == runs_again


def test_a_banned_idea_is_never_run_again_nor_in_the_winner():
    bench = Bench.of_switches("abcdef", additive, noise=0.1)
    bench.start(50)
    bench.step(12)
    bench.ledger.mark("i1", "banned")
    verdict = bench.finish()
    assert not any("a" in bench.titles(e.candidate) for e in list(bench.ledger.executions.values())[12:])
    assert bench.titles(verdict.candidate) >= set("bc")


def test_it_keeps_the_budget_for_a_slow_model():
    bench = Bench.of_switches("abcdefgh", additive, noise=1)
    search = bench.start(200)
    while execution := bench.ask(ideas_coming=True):
        bench.execute(execution)
    assert 9 < len(bench.ledger.executions) < 40
    assert (bench.schedule.done, search.ideas_wanted() > 0) == (False, True)


def test_a_rival_replaces_the_idea_that_it_collides_with():
    bench = Bench('a = 0\nmode = "plain"\n', lambda p: p.a + {"plain": 0, "good": 1, "best": 2}[p.mode])
    bench.add("a", "a = 0", "a = 1")
    for mode in ("good", "best"):
        bench.add(mode, "plain", mode)
    bench.run()
    assert bench.titles(bench.ledger.carriers_introducing("d3")[0].id) == {"a", "best"}


def test_an_idea_that_no_longer_merges_runs_where_it_was_written_and_is_stranded():
    bench = Bench('x = "a"\n', lambda p: {"a": 0, "b": 1, "c": 5, "d": 0.9}[p.x])
    bench.add("b", '"a"', '"b"')
    search = bench.start()
    bench.step(3, ideas_coming=True)
    bench.add("c", '"b"', '"c"', on=search.base())
    bench.step(1, ideas_coming=True)
    late = bench.add("d", '"a"', '"d"')
    tried = bench.ledger.candidates[bench.step(1, ideas_coming=True).candidate]
    assert (tried.operator, tried.parents, search.stranded()) == (TRY, (BASELINE,), [late])
    assert bench.credits()["b"].basis == "entangled"


def test_a_clean_merge_that_does_not_parse_is_never_executed():
    bench = Bench("if True:\n    a = 0\n    b = 0\n", lambda p: 2 - hasattr(p, "a") - hasattr(p, "b"))
    bench.add("no a", "    a = 0\n", "")
    bench.add("no b", "    b = 0\n", "")
    assert bench.run().gains[0].gain == 1
    assert {execution.status for execution in bench.executions()} == {"ok"}


def test_a_crash_on_a_merged_base_does_not_condemn_an_idea():
    bench = Bench.of_switches("abc", lambda p: p.a + 5 * p.b + p.c + 0 / (1 - p.a * p.b))
    assert bench.titles(bench.run().candidate) == {"b", "c"}


def test_an_idea_that_crashes_alone_is_tried_with_the_one_that_it_needs():
    bench = Bench.of_switches("abc", lambda p: 5 * p.a - 0.1 * p.b + p.c + 0 / (1 - p.a + p.b))
    assert bench.titles(bench.run().candidate) == set("abc")


def test_an_idea_that_always_crashes_costs_three_executions_at_most():
    bench = Bench.of_switches("abcdefx", lambda p: additive(p) / (1 - p.x), noise=0.5)
    bench.run(80)
    assert 1 <= sum(execution.status == "failed" for execution in bench.executions()) <= 3


def test_a_crashing_pair_is_learned_and_avoided():
    bench = Bench.of_switches("abcdefghij", lambda p: additive(p) / (1 - p.a * p.b), noise=0.5)
    verdict = bench.run(80)
    assert {"a", "c"} <= bench.titles(verdict.candidate)
    assert sum(execution.status == "failed" for execution in bench.executions()) <= 12


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("seed", range(3))
def test_an_idea_that_fails_on_some_seeds_does_not_win(noise, seed):
    bench = Bench.of_switches("xabcde", lambda p: additive(p) + 9 * p.x / (not p.x or p.seed % 3 > 0), noise=noise)
    assert bench.titles(bench.run(70, seed=seed).candidate) - {"e"} == set("abc")


def test_a_repaired_edit_gets_its_own_execution():
    bench = Bench("a = 0\n", lambda p: p.a)
    idea = bench.add("a", "a = 0", "a = oops")
    bench.start()
    while execution := bench.ask(ideas_coming=True):
        bench.execute(execution)
    bench.ledger.add_edit(idea, bench.baseline, bench.baseline.changed({"model.py": b"a = 1\n"}), revises="d1")
    bench.ledger.mark(idea, "ready")
    assert bench.source(bench.finish().candidate) == "a = 1\n"


def test_a_run_that_was_cut_off_while_confirming_searches_on_when_its_cap_is_raised():
    bench = Bench.of_switches("abcdefgh", additive, noise=0.5)
    bench.start(20)
    while bench.step().purpose != "confirmation":
        pass
    assert (bench.run(50).confirmations, len(bench.ledger.executions)) == (2, 50)


def test_confirmation_takes_its_share_of_the_executions_that_there_is_time_for():
    bench = Bench.of_switches("abcd", lambda p: 0, noise=0.5)
    search = bench.start(1000)
    bench.step(12)
    assert search.reserve() > 30
    search.expect(48)
    assert search.reserve() <= 12


def test_a_repeat_ahead_of_other_ideas_does_not_end_a_screened_search():
    bench = Bench("a = 0\nb = 0\nc = 0\nd = 0\n", additive, stages=[{"name": "quick", "command": "true"}])
    for title, name in zip(("a", "a again", "b", "c", "d"), "aabcd", strict=True):
        bench.add(title, f"{name} = 0", f"{name} = 1")
    assert bench.titles(bench.run(100).candidate) == {"a", "b", "c"}


def test_the_phases_come_in_order_and_asking_for_one_changes_nothing():
    bench = Bench.of_switches("ab", lambda p: p.a + p.b, held_out="true")
    search, phases = bench.start(30), []
    while not bench.schedule.done:
        execution = bench.ask()
        phases.append((search.phase, execution.purpose))
        bench.ledger.drain()
        search.verdict(), search.credits(), search.stranded()
        assert bench.ledger.drain() == []
        bench.execute(execution)
    assert list(dict.fromkeys(phases)) == [
        (Phase.BASELINE, "search"),
        (Phase.SEARCH, "search"),
        (Phase.CONFIRMATION, "confirmation"),
        (Phase.HELD_OUT, "held-out"),
    ]


def test_under_noise_evolve_finds_more_than_keep_if_better():
    """Six ideas help a little and six harm, each by less than the noise."""
    worth = dict(zip("abcdefghijkl", [0.8, -0.8] * 6, strict=True))

    def gain(strategy, seed):
        bench = Bench.of_switches(worth, lambda p: sum(worth[name] * getattr(p, name) for name in worth), noise=1)
        return sum(worth[name] for name in bench.titles(bench.run(50, seed=seed, strategy=strategy).candidate))

    ours, greedy = (sum(gain(strategy, seed) for seed in range(12)) for strategy in ("evolve", "greedy"))
    assert ours > 1.2 * greedy > 0


def test_a_strategy_that_proposes_a_banned_candidate_spends_nothing_on_it():
    bench = Bench.of_switches("abcd", additive)
    bench.start()
    bench.step(3)
    bench.ledger.mark("i1", "banned")
    assert bench.schedule.record([Execute("c2"), Execute(BASELINE)]).candidate == BASELINE
    assert bench.ledger.spent == 4


def test_a_stop_before_the_baseline_ends_the_run_and_keeps_what_was_queued():
    bench = Bench.of_switches("abcd", additive)
    inherited = bench.ledger.add_candidate(bench.ledger.snapshot(bench.ledger.edits["d1"].after), ["d1"], [BASELINE])
    bench.ledger.put(Execution("e1", inherited.id, 0, status="queued"))
    bench.start().wind_down()
    assert (bench.ask(), bench.schedule.done, bench.ledger.executions["e1"].status) == (None, True, "queued")
    assert bench.run().confirmed
