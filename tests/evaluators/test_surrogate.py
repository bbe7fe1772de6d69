import numpy as np
import pytest

from evolve.evaluators.surrogate import Inputs, Observations, Surrogate
from evolve.evaluators.warp import floored

EFFECTS = np.array([3, 2, 1, 0, 0, -1, -2, 0.5])


def inputs(loads):
    return Inputs(np.array(loads, float), np.zeros((len(loads), 0)), np.zeros(0, np.intp))


def sample(transform=lambda total: total, noise=0.3):
    draw = np.random.default_rng(0)
    loads = np.vstack([np.zeros(8), draw.integers(0, 2, (60, 8))])
    return loads, [[transform(total + draw.normal(0, noise))] for total in loads @ EFFECTS]


def predicted(model, loads):
    return np.array([model.warp.back(level) for level in model.mean(inputs(loads))])


def test_every_execution_informs_every_idea_and_the_noise_is_learned():
    loads, scores = sample()
    model = Surrogate.fit(inputs(loads), Observations(scores))
    assert predicted(model, np.eye(8)) == pytest.approx(EFFECTS, abs=0.35)
    assert model.variances.noise**0.5 * model.warp.spread == pytest.approx(0.3, rel=0.3)


def test_one_diverged_score_leaves_the_others_alone():
    loads, scores = sample()
    scores[5] = [-1e30]
    model = Surrogate.fit(inputs(loads), Observations(scores))
    assert np.delete(predicted(model, loads) - loads @ EFFECTS, 5) == pytest.approx(0, abs=0.8)


def test_effects_that_multiply_get_a_bent_warp():
    loads, scores = sample(lambda total: -np.exp(-total / 2), noise=0.1)
    assert Surrogate.fit(inputs(loads), Observations(scores)).warp.bend > 0


def test_an_idea_that_never_ran_is_the_most_uncertain():
    loads, scores = sample()
    model = Surrogate.fit(inputs(np.c_[loads, np.zeros(61)]), Observations(scores))
    projection = model.project(inputs(np.eye(9)))
    assert projection.variance.argmax() == 8
    assert model.covariance(projection, projection).diagonal() == pytest.approx(projection.variance)


def test_an_untried_value_is_more_uncertain_where_its_variable_has_mattered():
    loads, scores = sample()
    variables = np.array([*range(8), EFFECTS.argmax(), np.abs(EFFECTS).argmin()])
    model = Surrogate.fit(inputs(np.c_[loads, np.zeros((61, 2))])._replace(variables=variables), Observations(scores))
    *_, of_strong, of_idle = model.project(inputs(np.eye(10))).variance
    assert of_strong > 1.2 * of_idle


def test_a_disaster_is_raised_to_a_floor_below_the_baseline_and_other_scores_stay():
    scores = [[0.0, 0.2], [9.0], [10.0], [9.5], [-1.0], [12.0, 12.0, -20.0], [9.8, -1e30], [-1e30]]
    *kept, (one,), (other,) = floored(scores)
    assert kept == scores[:6]
    assert -100 < one == other < -1
