import math

import pytest
from scipy import stats

from evolve.core.objectives import Objective
from evolve.core.stats import paired_gain


def test_the_interval_is_that_of_the_paired_t_test():
    scores, baselines = [1.0, 2.5, 1.7, 0.2], [2.0, 2.9, 3.1, 1.0]
    gain = paired_gain(Objective("loss", -1), scores, baselines)
    assert gain.interval == pytest.approx(tuple(stats.ttest_rel(baselines, scores).confidence_interval()))
    assert (gain.gain, gain.score, gain.seeds) == (pytest.approx(0.9), pytest.approx(1.35), 4)


def test_rounding_error_is_no_gain():
    assert paired_gain(Objective("score", 1), [0.1 + 0.2] * 3, [0.3] * 3).interval == (0, 0)


def test_the_largest_floats_give_a_finite_interval():
    gain = paired_gain(Objective("score", 1), [1.7e308, -1.7e308], [-1.7e308, 1.7e308])
    assert all(map(math.isfinite, gain.interval))
