import pytest
from scipy import stats

from evolve.search.appraisal import expected_gain


def test_expected_gain():
    assert expected_gain(0.5, 2) == pytest.approx(stats.norm(0.5, 2).expect(lambda x: x, lb=0))
    assert (expected_gain(-1, 0), expected_gain(1, 0)) == (0, 1)
