import numpy as np
import pytest

from evolve.experiments.benchmark.proxy import ARMS, against_plain, markdown, measure
from evolve.experiments.benchmark.proxy_logs import measure_log
from evolve.experiments.benchmark.proxy_runs import Arm, simulate
from evolve.experiments.benchmark.worlds import World
from evolve.study.logs import read_log
from tests.support.logs import long_log


def test_a_gain_is_priced_on_the_plain_curve():
    plain = [(60, 6), (100, 8), (150, 9)]
    assert against_plain(np.array([*plain, (60, 8)])) == pytest.approx((0.4, 1 / 3))
    assert against_plain(np.array([*plain, (100, 7)])) == pytest.approx((-0.25, -0.125))
    assert against_plain(np.array([*plain, (150, 18)])) == pytest.approx((0.5, 1))


def test_the_real_search_screens_ideas_and_still_gains():
    result = simulate(World("additive", 0, 100, 0.3), Arm(proxy=True, stage=True), 70)
    assert result.cost < 45
    assert result.gain > 0
    assert result.stage_spearman > 0.3


def test_shuffling_the_descriptions_takes_the_skill_away(tmp_path):
    figures = measure_log(read_log(long_log(tmp_path / "log.csv", 60), 1).trials, shuffles=1)
    assert figures["predictions"] == 40
    assert figures["spearman"] == pytest.approx(figures["ridge"], abs=0.01)
    assert figures["spearman"] > figures["shuffled"] + 0.1


def test_the_tables_name_every_arm_and_say_when_the_logs_are_absent(tmp_path):
    text = markdown(measure(tmp_path / "absent", seeds=1, budget=20, kinds=["additive"]))
    assert "logs were not found" in text
    assert all(f"| {arm} | all | 2 |" in text for arm in ARMS)
