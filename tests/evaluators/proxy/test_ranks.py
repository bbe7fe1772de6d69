import numpy as np
import pytest
from scipy.stats import spearmanr

from evolve.evaluators.proxy.ranks import auc, spearman


def test_the_statistics_equal_those_of_scipy_and_scikit_learn_with_ties():
    from sklearn.metrics import roc_auc_score  # too slow to import in every process that collects the tests

    one, other = np.random.default_rng(0).integers(0, 5, (2, 50))
    assert spearman(one, one + other) == pytest.approx(spearmanr(one, one + other)[0])
    assert auc(one + other, list(one > 2)) == pytest.approx(roc_auc_score(one > 2, one + other))


def test_a_correlation_that_a_third_thing_explains_is_taken_out():
    cause, one, other = np.random.default_rng(0).normal(size=(3, 500))
    assert spearman(cause + one, cause + other) > 0.4
    assert abs(spearman(cause + one, cause + other, given=[cause, np.zeros(500)])) < 0.1
    assert spearman(cause, cause + other, given=[cause]) is None
