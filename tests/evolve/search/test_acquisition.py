import pytest
from scipy import stats

from evolve.search.acquisition import expected_improvement


def test_expected_improvement():
    assert expected_improvement(0.5, 2) == pytest.approx(stats.norm(0.5, 2).expect(lambda x: x, lb=0))
    assert (expected_improvement(-1, 0), expected_improvement(1, 0)) == (0, 1)
