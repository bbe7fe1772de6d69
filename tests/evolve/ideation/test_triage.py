import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from evolve.core.records import Trial
from evolve.errors import RunError
from evolve.evaluators.proxy.trust import proxy_record
from evolve.ideation.triage import Triage
from tests.support.queue import finish, implement, new_ledger, propose, reopened, run, send, spec

TOPICS = {"optimizer": 2.0, "schedule": 1.0, "dropout": -1.0, "tying": -2.0}


def teach(ledger, triage, ideas, effects=TOPICS, seed=0):
    """Propose ideas one at a time, and execute each that is not filtered."""
    rng = random.Random(seed)
    for _ in range(ideas):
        topic = rng.choice(list(effects))
        idea = propose(ledger, f"Change the {topic}, variant {rng.randrange(1000)}")
        triage.update()
        if ledger.ideas[idea].status == "ready":
            run(ledger, idea, effects[topic] + rng.gauss(0, 0.5))
            triage.update()


@pytest.fixture
def trusted():
    ledger = new_ledger()
    triage = Triage(ledger, spec(), [], 1)
    teach(ledger, triage, 40)
    assert proxy_record(ledger, spec().fitness).trusted
    return ledger, triage


def test_a_prediction_is_stored_before_the_execution_and_never_changes_after(trusted):
    ledger, triage = trusted
    idea = propose(ledger, "Change the optimizer again")
    triage.update()
    before = ledger.predictions[idea]
    execution = send(ledger, idea)
    teach(ledger, triage, 3)
    finish(ledger, execution, "failed")
    implement(ledger, idea)
    triage.update()
    assert before.effect > before.baseline
    assert before.spread > 0
    assert ledger.predictions[idea] == before


def test_an_idea_that_ran_before_triage_saw_it_gets_no_prediction():
    ledger = new_ledger()
    run(ledger, propose(ledger, "Too quick"), 1.0)
    Triage(ledger, spec(), [], 0).update()
    assert not ledger.predictions


def test_history_informs_predictions_but_earns_no_say():
    ledger = new_ledger()
    history = [Trial(f"Change the {topic}", effect) for topic, effect in TOPICS.items()] * 20
    good, bad = propose(ledger, "Change the optimizer"), propose(ledger, "Change the tying")
    Triage(ledger, spec(), history, 0).update()
    assert ledger.predictions[good].effect > 0 > ledger.predictions[bad].effect
    assert [(idea.status, idea.priority) for idea in ledger.ideas.values()] == [("ready", 0.0)] * 2


def test_a_trusted_proxy_orders_and_filters_but_spares_what_is_owed_a_run(trusted):
    ledger, triage = trusted
    bad = [propose(ledger, f"Change the tying, way {n}") for n in range(20)]
    starter = propose(ledger, "Change the tying", origin="starter")
    added = propose(ledger, "Change the tying", origin="added", priority=2.0)
    good = propose(ledger, "Change the optimizer", origin="starter")
    triage.update()
    ideas = ledger.ideas
    assert {(ideas[idea].random_share, ideas[idea].status) for idea in bad} == {(True, "ready"), (False, "filtered")}
    assert all("proxy-scored" in idea.reason for idea in ledger.queue("filtered"))
    assert all(ideas[idea].priority == 1 for idea in bad if ideas[idea].random_share)
    assert (ideas[starter].status, ideas[added].status, ideas[added].priority) == ("ready", "ready", 2.0)
    assert 0 < ideas[good].priority <= 1


def test_with_several_objectives_nothing_is_filtered():
    ledger = new_ledger()
    teach(ledger, Triage(ledger, spec(minimize="size"), [], 1), 40)
    assert any(prediction.trusted for prediction in ledger.predictions.values())
    assert ledger.count("filtered") == 0


def test_losing_the_say_restores_order_and_filtered_ideas(trusted):
    ledger, triage = trusted
    words = [propose(ledger, f"Change the tying in words {n}", ready=False) for n in range(6)]
    triage.update()
    filtered = {idea.id for idea in ledger.queue("filtered")}
    assert filtered & set(words)
    assert filtered - set(words)
    rng = random.Random(0)
    for _ in range(80):
        idea = propose(ledger, f"Change the {rng.choice(list(TOPICS))}", origin="starter")
        triage.update()
        run(ledger, idea, rng.gauss(0, 3))
        triage.update()
    assert not proxy_record(ledger, spec().fitness).trusted
    assert {idea: ledger.ideas[idea].status for idea in filtered} == {
        idea: "proposed" if idea in words else "ready" for idea in filtered
    }
    assert {idea.priority for idea in ledger.queue("ready") + ledger.queue("proposed")} == {0.0}


def test_a_banned_idea_stays_banned(trusted):
    ledger, triage = trusted
    idea = propose(ledger, "Change the tying")
    ledger.mark(idea, "banned")
    triage.update()
    assert ledger.ideas[idea].status == "banned"


def test_text_that_says_nothing_earns_no_say():
    ledger = new_ledger()
    teach(ledger, Triage(ledger, spec(), [], 1), 60, dict.fromkeys(TOPICS, 0.0))
    assert len(ledger.predictions) == 60
    assert not any(prediction.trusted for prediction in ledger.predictions.values())


def test_a_proxy_that_only_follows_the_drift_does_not_beat_the_baseline():
    ledger = new_ledger()
    triage = Triage(ledger, spec(), [], 1, lambda idea: -int(idea.title))
    rng = random.Random(0)
    for n in range(60):
        idea = propose(ledger, str(n))
        triage.update()
        run(ledger, idea, rng.gauss(-n / 10, 1))
    measured = proxy_record(ledger, spec().fitness).skill
    assert measured.spearman > 0.7
    assert not any(prediction.trusted for prediction in ledger.predictions.values())


def test_the_random_share_is_a_seeded_fifth_and_later_a_tenth():
    def drawn(seed):
        ledger = new_ledger()
        for n in range(100):
            propose(ledger, f"Idea {n}", ready=False)
        Triage(ledger, spec(), [], seed).update()
        return {idea.id for idea in ledger.ideas.values() if idea.random_share}

    assert drawn(1) == drawn(1) != drawn(2)
    early = Counter(int(idea[1:]) <= 50 for seed in range(20) for idea in drawn(seed))
    assert (early[True], early[False]) == pytest.approx((200, 100), rel=0.2)


def test_a_restart_keeps_the_say_and_predicts_the_same(trusted):
    ledger, triage = trusted
    idea = propose(ledger, "Change the schedule")
    again = reopened(ledger)
    triage.update()
    Triage(again, spec(), [], 1).update()
    assert again.predictions[idea].trusted
    assert again.predictions == ledger.predictions
    assert again.ideas == ledger.ideas


def test_an_update_without_news_writes_nothing(trusted):
    ledger, triage = trusted
    ledger.drain()
    triage.update()
    assert ledger.drain() == []


def test_an_idea_is_predicted_again_once_it_has_a_diff():
    ledger, seen = new_ledger(), []
    triage = Triage(ledger, spec(), [], 0, lambda idea: seen.append(idea) or np.float32(len(idea.diff)))
    idea = propose(ledger, "Widen", ready=False, rationale="More room.", expected_gain=0.1, chance=0.5)
    triage.update()
    implement(ledger, idea, "width")
    triage.update()
    assert seen[0] == replace(seen[1], diff="")
    assert (seen[1].title, seen[1].rationale, seen[1].expected_gain, seen[1].chance) == (
        "Widen",
        "More room.",
        0.1,
        0.5,
    )
    assert "+width" in seen[1].diff
    assert ledger.predictions[idea].effect == len(seen[1].diff)


@pytest.mark.parametrize(("sign", "earns"), [(1, True), (-1, False)])
def test_a_users_proxy_earns_its_say_the_same_way(sign, earns):
    ledger = new_ledger()
    triage = Triage(ledger, spec(), [], 1, lambda idea: sign * TOPICS[idea.title.split()[2].strip(",")])
    teach(ledger, triage, 11)
    assert ledger.count("filtered") == 0
    teach(ledger, triage, 30, seed=1)
    assert (ledger.count("filtered") > 0) == earns
    assert not any("optimizer" in idea.title for idea in ledger.queue("filtered"))


@pytest.mark.parametrize(
    "answer", [lambda: 1 / 0, sys.exit, lambda: None, lambda: "1", lambda: np.nan, lambda: 10**400]
)
def test_a_users_proxy_that_fails_is_named(answer):
    def hunch(idea):
        return answer()

    ledger = new_ledger()
    propose(ledger, "Widen")
    with pytest.raises(RunError, match=r"'hunch'.*'Widen'"):
        Triage(ledger, spec(), [], 0, hunch).update()


def test_scikit_learn_is_not_loaded_with_nothing_to_learn_from(pytestconfig):
    script = (
        "import sys; from tests.support.queue import *; from evolve.ideation.triage import Triage\n"
        "ledger = new_ledger(); propose(ledger, 'Widen'); Triage(ledger, spec(), [], 0).update()\n"
        "assert ledger.predictions and 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath).returncode == 0
