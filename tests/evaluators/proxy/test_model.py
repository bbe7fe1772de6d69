import math
import random
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.core.records import Trial
from evolve.evaluators.proxy.model import WINDOW, Proxy


def taught(good, bad, count=40):
    rng = random.Random(0)
    return [
        Trial(good, rng.gauss(1, 0.5)) if rng.random() < 0.5 else Trial(bad, rng.gauss(-1, 0.5)) for _ in range(count)
    ]


@pytest.mark.parametrize("ideas", [("tune the optimizer", "tune the tokenizer"), ("调整 优化器", "调整 分词器")])
def test_it_learns_from_the_text(ideas):
    better, worse = Proxy(taught(*ideas)).predict(ideas)
    assert better.effect > 0 > worse.effect
    assert better.baseline == worse.baseline


def test_it_learns_what_crashes():
    trials = [Trial("use fused kernels", None), Trial("raise the rate", 1.0), Trial("add warm-up", 0.0)] * 10
    risky, safe = Proxy(trials).predict(["use more fused kernels", "raise the rate"])
    assert risky.failure > 0.6 > 0.2 > safe.failure


def test_it_is_less_sure_of_an_unfamiliar_idea():
    trials = [Trial("tune the optimizer", change) for change in random.Random(0).sample(range(60), 60)]
    known, novel = Proxy(trials).predict(["tune the optimizer", "swap every layer"])
    assert novel.spread > known.spread > 0


def test_a_diverged_run_counts_only_as_the_worst():
    ideas = ["tune the optimizer", "tune the tokenizer"]
    mild, wild = (Proxy([*taught(*ideas), Trial(ideas[0], worst)]).predict(ideas) for worst in (-9.0, -1e30))
    assert mild == wild


def test_it_learns_from_a_window_of_the_latest_trials():
    ideas = ["tune the optimizer", "tune the tokenizer"]
    recent = taught(*ideas, WINDOW)
    assert Proxy(taught(*reversed(ideas), 5000) + recent).predict(ideas) == Proxy(recent).predict(ideas)


_TRIALS = st.builds(Trial, st.text(max_size=20), st.none() | st.floats(allow_nan=False))


@settings(max_examples=40)
@given(st.lists(_TRIALS, min_size=4, max_size=14), _TRIALS)
def test_any_trials_give_finite_estimates(trials, idea):
    [estimate] = Proxy(trials).predict([idea.text])
    assert all(map(math.isfinite, astuple(estimate)))
    assert estimate.spread >= 0
    assert 0 < estimate.failure < 1
