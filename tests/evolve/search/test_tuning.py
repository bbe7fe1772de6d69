import math
from dataclasses import replace

import pytest

from evolve.core.phase import Stop
from evolve.core.records import Execution
from evolve.search.config import SearchConfig
from tests.support.searches import Bench, additive


def training(p):
    return -(math.log10(p.rate / 0.02) ** 2) - math.log2(p.width / 96) ** 2


def tuned(executions, **options):
    bench = Bench("rate = 0.001\nwidth = 16\n", training, **options)
    bench.add("faster", "0.001", "0.003")
    bench.add("wider", "16", "32")
    return bench, bench.run(executions)


def test_the_numbers_that_ideas_changed_are_tuned_under_the_same_titles():
    bench, verdict = tuned(50)
    best = bench.program(verdict.candidate)
    assert (best.rate, best.width) == (pytest.approx(0.02, rel=0.3), pytest.approx(96, rel=0.15))
    assert isinstance(best.width, int)
    assert bench.titles(verdict.candidate) == {"faster", "wider"}
    edits = [bench.ledger.edits[edit] for edit in bench.ledger.candidates[verdict.candidate].edits]
    assert {name: value for edit in edits for name, value in edit.knobs.items()} == {
        "rate": best.rate,
        "width": best.width,
    }
    assert all(bench.ledger.edits[edit.revises].idea == edit.idea for edit in edits)


def test_tuning_keeps_to_the_task_files_bounds():
    bench, verdict = tuned(50, knobs={"rate": (0.002, 0.005), "width": (16, 40)})
    programs = [bench.program(candidate) for candidate in bench.ledger.candidates]
    assert all((p.rate == 0.001 or 0.002 <= p.rate <= 0.005) and p.width <= 40 for p in programs)
    assert bench.source(verdict.candidate) == "rate = 0.005\nwidth = 40\n"


def test_an_idea_that_overshot_is_tuned_back():
    bench = Bench("rate = 0.01\nwidth = 96\n", training)
    bench.add("much faster", "0.01", "0.2")
    assert bench.program(bench.run(30).candidate).rate == pytest.approx(0.02, rel=0.2)


def test_switches_are_left_alone():
    bench = Bench.of_switches("abcd", additive, noise=1)
    bench.run()
    assert len(bench.ledger.edits) == 4


def test_a_long_run_uses_its_budget_and_keeps_its_best_beyond_the_window():
    bench, verdict = tuned(128, config=SearchConfig(population=64, elite=20))
    scores = [execution.metrics["score"] for execution in bench.executions()]
    assert (len(bench.ledger.executions), bench.search.stop) == (128, Stop.SPENT)
    assert verdict.gains[0].score == pytest.approx(max(scores), rel=1e-12)
    credit = bench.credits()["wider"]
    assert credit.low - 1e-9 <= math.log2(6) ** 2 <= credit.high + 1e-9
    assert 0 < credit.effect <= credit.high <= 2 * (max(scores) - min(scores))
    assert bench.start(128).verdict() == verdict


def test_two_good_ideas_that_do_not_parse_together_do_not_end_the_search():
    idle = [f"x{place}" for place in range(12)]
    source = "a = b = False\nif a: pass\n# a\n\n# b\n" + "".join(f"{name} = 2.0\n" for name in idle)
    bench = Bench(source, lambda p: 10 * p.a + 9 * p.b, noise=0.1)
    bench.add("a", "# a", "else: a = True")
    bench.add("b", "# b", "else: b = True")
    for name in idle:
        bench.add(name, f"{name} = 2.0", f"{name} = 3.0")
    bench.run(40)
    assert (len(bench.ledger.executions), bench.search.stop) == (40, Stop.SPENT)


@pytest.mark.parametrize("seed", range(3))
def test_tuning_leaves_room_to_try_again_an_idea_that_lost_on_an_earlier_base(seed):
    def score(p):
        return training(p) + (2 if p.width > 16 else -0.5) * p.a - p.b - p.c

    bench = Bench("a = 0\nb = 0\nc = 0\nrate = 0.001\nwidth = 16\n", score, noise=0.05)
    for name in "abc":
        bench.add(name, f"{name} = 0", f"{name} = 1")
    bench.add("faster", "0.001", "0.003")
    bench.add("wider", "16", "32")
    assert bench.titles(bench.run(40, seed=seed).candidate) == {"a", "faster", "wider"}


def test_a_momentum_is_never_tuned_up_to_one():
    bench = Bench("momentum = 0\n", lambda p: p.momentum)
    bench.add("momentum", "0", "0.5")
    bench.run(30)
    assert 0.9 < max(bench.program(candidate).momentum for candidate in bench.ledger.candidates) < 1


@pytest.mark.parametrize(
    ("written", "stored", "knobs"),
    [("beta = 0.8", "beta = 2.43", {"beta": 2.43}), ("beta = 3 ** 0.5", "beta = 3 ** 0.81", {"beta#2": 0.81})],
)
def test_an_edit_that_was_tuned_by_earlier_rules_still_combines_and_wins(written, stored, knobs):
    bench = Bench("beta = 0\n\na = 0\n", lambda p: p.beta + p.a)
    bench.add("beta", "beta = 0", written)
    ledger, after = bench.ledger, bench.baseline.changed({"model.py": f"{stored}\n\na = 0\n".encode()})
    edit = ledger.add_edit("i1", bench.baseline, after, revises="d1", knobs=knobs)
    candidate = ledger.add_candidate(after, [edit.id], ["c1"], "tune")
    ledger.put(Execution("e1", candidate.id, 1, status="ok", metrics={"score": bench.program(candidate.id).beta}))
    bench.add("a", "\na = 0", "\na = 1")
    assert bench.source(bench.run(30).candidate) == f"{stored}\n\na = 1\n"


def test_a_protected_name_is_not_tuned_even_where_an_idea_declares_it():
    bench = Bench("limit = 0.5; rate = 0.001\n", lambda p: p.limit + p.rate)
    bench.spec = bench.spec.model_copy(update={"protected": ("model.py:limit",)})
    bench.add("faster", "0.001", "0.003")
    bench.ledger.put(replace(bench.ledger.edits["d1"], ranges={"limit": [0.1, 0.9], "rate": [0.002, 0.01]}))
    winner = bench.run(20).candidate
    assert {bench.program(candidate).limit for candidate in bench.ledger.candidates} == {0.5}
    assert bench.program(winner).rate > 0.003
