import random

import pytest

from evolve.core.phase import Phase
from evolve.core.records import BASELINE, TRY
from evolve.evaluators.proxy.experience import Experience
from evolve.evaluators.screening import stage_records
from evolve.loop.schedule import Schedule
from evolve.search import stages as screening
from evolve.search.config import SearchConfig
from tests.support.queue import BASE, finish, implement, new_ledger, propose, reopened, run, spec

QUICK = {"name": "quick", "command": "true"}
FITNESS = spec(stages=[QUICK]).fitness


class Stages(screening.Stages):
    """The stages as a whole planner, whose proposals a schedule records."""

    purposes, phase = (), Phase.SEARCH

    def __init__(self, ledger, fitness, seed):
        super().__init__(ledger, fitness, seed, SearchConfig())
        self.ask = Schedule(ledger, spec(), self, seed).ask

    def advance(self):
        return ()


def screen(ledger, stages, title, score, full, coming=False, **details):
    """Take one new idea as far as it is let, and return it. Scores are against a baseline of 0."""
    metrics = details.pop("metrics", {})
    idea = propose(ledger, title, **details)
    while execution := stages.ask(coming):
        if execution.candidate == BASELINE:
            finish(ledger, execution, 0.0, seconds=0.1, size=5)
        else:
            finish(ledger, execution, score[execution.stage] if isinstance(score, dict) else score, 0.1, **metrics)
    if ledger.ideas[idea].status == "ready" and stages.cleared(ledger.ideas[idea]):
        run(ledger, idea, full)
    return ledger.ideas[idea]


def earned(fitness=FITNESS):
    ledger = new_ledger()
    stages = Stages(ledger, fitness, 0)
    for effect in (-2, 1, -1, 3, 2):
        assert screen(ledger, stages, "Teach", effect / 2, effect).status == "tried"
    return ledger, stages


def test_without_stages_every_idea_is_cleared():
    ledger = new_ledger()
    idea = propose(ledger, "Widen")
    stages = Stages(ledger, spec().fitness, 0)
    assert stages.ask() is None
    assert stages.cleared(ledger.ideas[idea])


def test_the_base_is_screened_first_and_the_edit_on_the_same_seed():
    ledger = new_ledger()
    idea = propose(ledger, "Widen")
    stages = Stages(ledger, FITNESS, 0)
    base = stages.ask()
    assert (base.candidate, base.purpose, base.stage, base.status) == (BASELINE, "screening", "quick", "running")
    assert stages.ask() is None
    finish(ledger, base, 0.0)
    own = stages.ask()
    candidate = ledger.candidates[own.candidate]
    assert (own.seed, candidate.operator, candidate.parents, candidate.edits) == (base.seed, TRY, (BASELINE,), ("d1",))
    assert not stages.cleared(ledger.ideas[idea])
    finish(ledger, own, -5.0)
    assert stages.cleared(ledger.ideas[idea])


def test_screening_does_not_run_ahead_of_a_cleared_idea():
    ledger = new_ledger()
    for _ in range(30):
        propose(ledger, "Widen")
    stages = Stages(ledger, FITNESS, 0)
    while execution := stages.ask():
        finish(ledger, execution, 0.0)
    assert sum(execution.purpose == "screening" for execution in ledger.finished) == 2


@pytest.mark.parametrize(
    ("score", "details", "status", "reason"),
    [
        (-1.0, {}, "screened-out", "score was 1 worse in stage 'quick'"),
        (-1.0, {"origin": "starter"}, "screened-out", "score was 1 worse in stage 'quick'"),
        ("timeout", {}, "screened-out", "failed in stage 'quick': it broke"),
        (0.0, {}, "tried", None),
        (-1.0, {"random_share": True}, "tried", None),
        (-1.0, {"origin": "added"}, "tried", None),
        ("lost", {}, "tried", None),
    ],
)
def test_a_stage_in_use_screens_out_poor_ideas_only(score, details, status, reason):
    idea = screen(*earned(), "Next", score, 0.0, **details)
    assert (idea.status, idea.reason) == (status, reason)


def test_a_gain_no_larger_than_the_stages_vain_promises_waits_until_the_new_ideas_run_out():
    ledger, stages = earned()
    assert screen(ledger, stages, "In vain", 0.2, -0.1, coming=True).status == "tried"
    modest, poor, best = (screen(ledger, stages, "Next", score, score, coming=True) for score in (0.1, -1.0, 9.0))
    starter = screen(ledger, stages, "Next", 0.1, 0.1, coming=True, origin="starter")
    assert [idea.status for idea in (modest, poor, best, starter)] == ["screened-out"] * 2 + ["tried"] * 2
    assert "only 0.1 better" in modest.reason
    ledger = reopened(ledger)
    stages = Stages(ledger, FITNESS, 0)
    assert stages.ask(ideas_coming=False) is None
    assert [idea.id for idea in ledger.queue("ready") if stages.cleared(idea)] == [modest.id]


def test_lower_is_better_when_minimizing():
    ledger, stages = earned(spec(maximize=(), minimize="score", stages=[QUICK]).fitness)
    assert [screen(ledger, stages, "Next", score, score).status for score in (-1.0, 1.0)] == ["tried", "screened-out"]


@pytest.mark.parametrize(("metrics", "status"), [({"size": 4}, "tried"), ({}, "tried"), ({"size": 6}, "screened-out")])
def test_an_idea_that_may_be_better_on_another_objective_goes_on(metrics, status):
    ledger, stages = earned(spec(minimize="size", stages=[QUICK]).fitness)
    assert screen(ledger, stages, "Next", -1.0, 0.0, metrics=metrics).status == status


def test_an_idea_that_fails_one_stage_is_spared_the_next():
    ledger, stages = earned(spec(stages=[QUICK, {"name": "longer", "command": "true"}]).fitness)
    early = screen(ledger, stages, "Next", {"quick": -1.0}, 0.0)
    late = screen(ledger, stages, "Next", {"quick": 1.0, "longer": -1.0}, 0.0)
    assert "'quick'" in early.reason
    assert "'longer'" in late.reason
    pairs = [(execution.candidate, execution.seed) for execution in ledger.finished]
    assert len(set(pairs)) == len(pairs)


def test_a_stage_that_fails_on_the_baseline_is_dropped():
    ledger = new_ledger()
    idea = propose(ledger, "Widen")
    stages = Stages(ledger, FITNESS, 0)
    finish(ledger, stages.ask(), "failed")
    assert stages.ask() is None
    assert stages.cleared(ledger.ideas[idea])
    [record] = stage_records(ledger, FITNESS)
    assert (record.state, record.reason, record.relative_cost) == (
        "dropped",
        "it fails on the baseline: it broke",
        None,
    )


def test_a_lost_baseline_is_sent_again_and_blames_nothing():
    ledger = new_ledger()
    propose(ledger, "Widen")
    stages = Stages(ledger, FITNESS, 0)
    finish(ledger, stages.ask(), "lost")
    assert stages.ask().candidate == BASELINE
    assert stage_records(ledger, FITNESS)[0].state == "on trial"


def test_a_stage_that_disagrees_is_dropped_having_screened_nothing_out():
    ledger = new_ledger()
    stages = Stages(ledger, FITNESS, 0)
    assert {screen(ledger, stages, "Next", -n, n).status for n in range(20)} == {"tried"}
    [record] = stage_records(ledger, FITNESS)
    assert (record.state, record.executions, record.spearman) == ("dropped", 9, pytest.approx(-1))


def test_a_dropped_stage_gives_back_what_it_screened_out():
    ledger, stages = earned()
    victim = screen(ledger, stages, "Victim", -1.0, 0.0)
    assert victim.status == "screened-out"
    rng = random.Random(0)
    while stage_records(ledger, FITNESS)[0].state != "dropped":
        effect = rng.uniform(-9, 9)
        screen(ledger, stages, "Contrary", -effect, effect, random_share=True)
    assert stages.ask() is None
    assert ledger.ideas[victim.id].status == "ready"
    assert stages.cleared(ledger.ideas[victim.id])


def test_an_idea_written_on_a_later_candidate_is_compared_with_that_one():
    ledger, stages = earned()
    winner = ledger.candidates[run(ledger, propose(ledger, "Added", origin="added"), 9.0).candidate]
    idea = propose(ledger, "On top", ready=False)
    implement(ledger, idea, base=ledger.snapshot(winner.snapshot))
    assert finish(ledger, stages.ask(), 4.5).candidate == winner.id
    own = ledger.candidates[finish(ledger, stages.ask(), 3.0).candidate]
    assert (own.parents, own.edits[:-1]) == ((winner.id,), winner.edits)
    assert stages.ask() is None
    assert ledger.ideas[idea].status == "screened-out"


def test_a_repaired_idea_and_a_known_program_are_left_to_the_search():
    ledger, stages = earned()
    crashed = screen(ledger, stages, "Crashes late", 1.0, "failed").id
    implement(ledger, crashed)
    same = propose(ledger, "Undoes nothing", ready=False)
    ledger.add_edit(same, BASE, ledger.snapshot(ledger.edits["d1"].after))
    assert stages.cleared(ledger.ideas[crashed])
    assert stages.cleared(ledger.mark(same, "ready"))


def test_a_restart_sends_nothing_twice():
    ledger, stages = earned()
    idea = propose(ledger, "In flight")
    execution = stages.ask()
    ledger = reopened(ledger)
    stages = Stages(ledger, FITNESS, 0)
    assert stages.ask() is None
    finish(ledger, execution, -1.0)
    assert stages.ask() is None
    assert ledger.ideas[idea].status == "screened-out"


def test_the_record_gives_cost_and_agreement_and_the_proxy_learns_from_what_was_screened_out():
    ledger, stages = earned()
    poor = screen(ledger, stages, "Poor", -1.5, 0.0)
    [record] = stage_records(ledger, FITNESS)
    assert (record.state, record.executions, record.pairs, record.screened_out) == ("in use", 7, 5, 1)
    assert (record.seconds, record.relative_cost, record.spearman) == pytest.approx((0.7, 0.1, 1))
    experience = Experience(ledger, FITNESS)
    experience.follow()
    assert [result.change for result in experience.results.values()] == [-2, 1, -1, 3, 2, -1.5]
    assert experience.results[poor.id].edit.idea == poor.id
