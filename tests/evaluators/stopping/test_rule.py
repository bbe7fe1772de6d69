import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.core.attempts import attempt, attempt_or_stop
from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY, Execution, Idea, Log
from evolve.core.snapshot import Snapshot
from evolve.evaluators.proxy.experience import Experience
from evolve.evaluators.stopping import rule
from evolve.evaluators.stopping.monitor import verdict
from evolve.evaluators.stopping.rule import StoppingRule
from evolve.study.forecasts import fates
from evolve.task.spec import Fitness

FINALS = (9.9, 4, 7, 5, 10.5, 3, 6, 8)  # the baseline ends at 10


def learning(final, lag=0.0, reports=20):
    """`lag` is how far it is behind at the start. It makes that up by the end."""
    shares = [report / reports for report in range(1, reports + 1)]
    return [final * math.expm1(-4 * share) / math.expm1(-4) - lag * (1 - share) for share in shares]


def late(final):
    """It is 3 behind until its last report, which no trend can show."""
    return [*(value - 3 for value in learning(final)[:-1]), final]


class Run:
    """Curves are given as if higher were better. Each execution takes one second."""

    def __init__(self, curves=None, **fitness):
        fitness = {"command": "true", **({} if "minimize" in fitness else {"maximize": "score"}), **fitness}
        self.fitness, self.ledger = Fitness(**fitness), Ledger()
        self.objective, self.base = self.fitness.objectives[0], Snapshot({"model.py": b""})
        self.ledger.add_candidate(self.base)
        self.rule = StoppingRule(self.ledger, self.fitness)
        self.finish(learning(10), BASELINE)
        for curve in map(learning, FINALS) if curves is None else curves:
            self.finish(curve)

    def start(self, candidate=None, parent=BASELINE, **fields):
        if candidate is None:
            idea = self.ledger.put(Idea(self.ledger.next_id(Idea), "An idea", status="ready"))
            after = Snapshot({"model.py": idea.id.encode()})
            edit = self.ledger.add_edit(idea.id, self.base, after)
            candidate = self.ledger.add_candidate(after, [edit.id], (parent,), TRY).id
        return self.ledger.put(Execution(self.ledger.next_id(Execution), candidate, 0, **fields))

    def finish(self, curve, candidate=None, memory=1):
        execution, values = self.start(candidate), tuple(self.objective.sign * value for value in curve)
        self.ledger.put(Log(execution.id, curve=values))
        metrics = {"score": values[-1], "memory": memory}
        return self.ledger.put(replace(execution, status="ok", metrics=metrics, seconds=1.0)).candidate

    def stop(self, curve, seconds=1.0, **start):
        """The outcome of an execution with this curve, if it is stopped."""
        cutoffs, pace = self.rule.cutoffs(self.start(**start)), seconds / len(curve)
        values = [self.objective.sign * value for value in curve]
        seen = range(2, len(curve)) if cutoffs else ()
        return next(filter(None, (verdict(cutoffs, self.objective, values[:n], n, n * pace, pace) for n in seen)), None)


@pytest.fixture(autouse=True)
def no_lot(monkeypatch):
    monkeypatch.setattr(rule, "LET_FINISH", 0)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_hopeless_curve_is_stopped_with_a_bound_between_its_score_and_its_parents(direction):
    run = Run(**{direction: "score"})
    outcome = run.stop(learning(3.5))
    assert (outcome.status, outcome.metrics) == ("stopped", {})
    assert 3.5 <= run.objective.sign * outcome.bound < 10
    assert outcome.seconds <= 0.2
    assert outcome.seconds + outcome.seconds_saved == pytest.approx(1)


@pytest.mark.parametrize("curve", [learning(10), learning(9.5), learning(12), learning(11, lag=1)])
def test_a_curve_that_is_ahead_or_not_far_behind_survives(curve):
    assert Run().stop(curve) is None


def test_a_curve_that_is_far_behind_survives_while_it_is_catching_up():
    assert Run().stop(learning(11, lag=8)) is None
    assert Run().stop([value - 8 for value in learning(10)])


def test_ideas_that_all_do_the_same_harm_are_stopped():
    assert Run(map(learning, (5, 5.01, 5.02, 5.03, 5.04, 5.05))).stop(learning(5.1))


def test_one_bad_report_stops_nothing():
    curve = learning(10)
    assert Run().stop([*curve[:5], -100, *curve[6:]]) is None


@pytest.mark.parametrize(
    "curves",
    [
        [learning(final) for final in FINALS[:4]],
        [[final] for final in FINALS],
        [[*learning(other)[:-1], final] for final, other in zip(FINALS, reversed(FINALS), strict=True)],
        [[1.0] * 19 + [final] for final in FINALS],
    ],
    ids=["too few", "no curves", "unrelated", "flat"],
)
def test_nothing_is_stopped_until_early_values_predict_final_ones(curves):
    assert Run(curves).stop(learning(-50)) is None


def test_a_comeback_widens_the_margin_also_after_a_better_parent_has_come():
    run = Run([*map(learning, FINALS), *map(learning, FINALS)])
    best = run.finish(learning(12))
    assert run.stop(late(13), parent=best)
    run.finish(late(11))
    assert run.stop(late(13), parent=best) is None
    assert run.stop(learning(2), parent=best)


def test_a_candidate_is_measured_against_its_own_parent():
    run = Run()
    poor = run.finish(learning(4))
    assert run.stop(learning(5))
    assert not run.stop(learning(5), parent=poor)


def test_reporting_more_often_or_training_longer_is_not_being_behind():
    assert Run().stop(learning(10, reports=60)) is None
    assert Run().stop(learning(10) + [10] * 40, seconds=3) is None
    assert Run().stop(learning(10), seconds=5) is None


@pytest.mark.parametrize("purpose", ["confirmation", "held-out", "ablation", "screening", "manual"])
def test_only_the_searchs_executions_are_stopped(purpose):
    assert Run().stop(learning(1), purpose=purpose) is None


@pytest.mark.parametrize("candidate", [BASELINE, "c3"])
def test_the_baseline_and_repeats_are_not_stopped(candidate):
    assert Run().stop(learning(1), candidate=candidate) is None


@pytest.mark.parametrize(
    "fitness",
    [{"stop_early": False}, {"maximize": ["score", "memory"]}, {"judge": "true"}, {"results": "scores.csv"}],
)
def test_some_tasks_are_never_stopped(fitness):
    assert Run(**fitness).stop(learning(1)) is None


def test_a_child_that_may_mend_a_broken_constraint_is_not_stopped():
    run = Run(constraints="memory < 2")
    assert run.stop(learning(1))
    assert run.stop(learning(1), parent=run.finish(learning(10), memory=3)) is None


def test_a_seeded_few_are_let_finish_and_a_new_rule_on_the_same_records_agrees(monkeypatch):
    monkeypatch.undo()
    run = Run()
    executions = [run.start() for _ in range(100)]
    cutoffs = list(map(run.rule.cutoffs, executions))
    assert 4 <= cutoffs.count(None) <= 20
    assert cutoffs == list(map(StoppingRule(run.ledger, run.fitness).cutoffs, executions))


def test_a_stopped_idea_teaches_the_proxy_and_is_neither_a_score_nor_a_crash():
    run = Run()
    run.ledger.put(replace(run.start(), status="stopped", bound=4.0))
    idea, experience = list(run.ledger.ideas)[-1], Experience(run.ledger, run.fitness)
    experience.follow()
    assert attempt(run.ledger, run.objective, idea) is None
    assert attempt_or_stop(run.ledger, run.objective, idea).change == experience.results[idea].change == -6
    fate = fates(run.ledger, run.objective)[-1]
    assert (fate.outcome, fate.change) == ("no_gain", None)


_CURVES = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=25)


@settings(max_examples=30)
@given(st.lists(_CURVES, max_size=3), _CURVES)
def test_whatever_the_curves_a_bound_is_finite_and_at_most_the_parents_score(others, curve):
    outcome = Run([*map(learning, FINALS * 2), *others]).stop(curve)
    assert outcome is None or -math.inf < outcome.bound <= 10
