"""The acquisition function: how much it would be worth to execute each of many children.

Gains here are in the first objective, on the surrogate's scale. With several objectives, a candidate's gain is how far
it reaches beyond the Pareto front.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from evolve.evaluators.surrogate import Inputs, Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.genome import Genomes
from evolve.search.config import SearchConfig
from evolve.search.population import Population


class AcquisitionValues(NamedTuple):
    promise: Floats  # the expected improvement on the best that is measured, marked down for hazards
    gain: Floats  # the expected gain over the best candidate that is measured or running
    worth: Floats  # by how much one execution is expected to raise the best estimate, beyond a sure gain
    doubt: Floats  # the standard deviation of the gain, once the executions in flight are back
    safety: Floats  # the chance that it runs through and meets the constraints


class Acquisition:
    """Expected improvement. `optimism` scales its doubt: at 0, only a child's expected score counts."""

    def __init__(self, population: Population, in_flight: Sequence[str], optimism: float, config: SearchConfig) -> None:
        self._config = config
        self._population = population
        self._optimism = optimism
        space = population.space
        pending = space.inputs(space.encode(list(filter(space.holds, in_flight))[-config.most_pending :]))
        best = space.inputs(population.genomes.take(population.contenders[:1]))
        self._forecasts = [_Forecast(model, pending, best) for model in population.models]
        spreads = population.levels.std(axis=0) + 1e-9
        self._units = spreads[0] / spreads
        self._front = population.levels[population.front]
        expected = np.column_stack([forecast.pending.mean for forecast in self._forecasts])
        self._front_and_pending = np.vstack([self._front, expected])
        self._effect = population.models[0].variances.effect ** 0.5
        self._noise = 0.0 if population.exact[0] else population.models[0].variances.noise
        # A repeat of the best candidate is valued by how it could change the order of the top two. It measures only
        # one of them, so it resolves at most half the variance of their difference.
        second = population.contenders[:2][-1:]
        between = float(self._forecasts[0].predict(space.inputs(population.genomes.take(second)))[1][0])
        variance = min(float(self._forecasts[0].best_variance), between**2 / 2)
        behind = float(population.levels[second[0], 0] - population.levels[population.contenders[0], 0])
        self._lapse = min(0, behind), variance / (variance + self._noise + 1e-18) ** 0.5

    def rate(self, genomes: Genomes) -> AcquisitionValues:
        inputs = self._population.space.inputs(genomes)
        means, doubts = np.array([forecast.predict(inputs) for forecast in self._forecasts]).transpose(1, 2, 0)
        doubt = (doubts * self._units).max(axis=1)
        resolved = doubt**2 / np.sqrt(doubt**2 + self._noise + 1e-18)  # the part that one execution would clear up
        lead, gain = self._beyond(means, self._front), self._beyond(means, self._front_and_pending)
        changes = self._changes(genomes)
        sizes = genomes.masks.sum(axis=1) - self._population.genomes.masks[self._population.contenders[0]].sum()
        lead = lead - self._config.change_cost * self._effect * changes - self._population.rent * sizes
        # The best candidate cannot gain on itself, but a repeat may show that the second is better.
        lead[changes == 0], resolved[changes == 0] = self._lapse
        widening = self._config.least_widening + self._config.widening * self._optimism
        promise = expected_improvement(lead, widening * resolved) + 1e-3 * lead  # the last term breaks ties
        safety = 1 - self._population.failures.risk(inputs)
        rooms = [limit.room(inputs) for limit in self._population.limits]
        if not self._population.feasible:
            hopes = [np.minimum(room + deviation, deviation) for room, deviation in rooms]
            promise = 0.01 * promise + np.sum(hopes, axis=0)
        else:
            for room, deviation in rooms:
                safety = safety * ndtr(room / deviation + 0.5)
        promise = promise - (1 - safety) * (np.maximum(promise, 0) + self._config.failure_cost * self._effect)
        return AcquisitionValues(
            promise, gain, expected_improvement(gain, resolved) - np.maximum(gain, 0), doubt, safety
        )

    def _beyond(self, levels: Floats, front: Floats) -> Floats:
        """By how much each child beats the whole front, in the objective in which it does best."""
        return np.asarray(((levels[:, None] - front) * self._units).max(axis=2).min(axis=1))

    def _changes(self, genomes: Genomes) -> Floats:
        """How many changes lie between each child and the nearest candidate on the Pareto front."""
        front = zip(*self._population.genomes.take(self._population.front), strict=True)
        (masks, knobs), step = genomes, self._config.knob_step_changes
        distances = [(masks != mask).sum(axis=1) + step * np.abs(knobs - at).sum(axis=1) for mask, at in front]
        return np.asarray(np.min(distances, axis=0))


def expected_improvement(means: Floats, deviations: Floats) -> Floats:
    """The mean of `max(0, x)` for each normal `x`."""
    z = np.clip(means / (deviations + 1e-12), -40, 40)
    return np.asarray(means * ndtr(z) + deviations * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


class _Forecast:
    """One objective's predictions, with executions in flight taken to come back as expected."""

    def __init__(self, model: Surrogate, pending: Inputs, best: Inputs) -> None:
        self._model = model
        self.pending = model.project(pending)
        self._anchors = model.project(
            best._replace(loads=np.vstack([best.loads, pending.loads]), knobs=np.vstack([best.knobs, pending.knobs]))
        )
        joint = model.covariance(self._anchors, self._anchors)
        self._best_variance, self._with_best = joint[0, 0], joint[0, 1:]
        noise = model.variances.noise + 1e-8 * (1 + np.abs(joint).max())
        self._precision = np.linalg.inv(joint[1:, 1:] + noise * np.eye(len(joint) - 1))
        self.best_variance = max(0, self._best_variance - self._with_best @ self._precision @ self._with_best)

    def predict(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """Levels, and the standard deviations of their differences from the best candidate's."""
        projection = self._model.project(inputs)
        shared = self._model.covariance(projection, self._anchors)
        variance = projection.variance + self._best_variance - 2 * shared[:, 0]
        informing = shared[:, 1:] - self._with_best
        variance -= ((informing @ self._precision) * informing).sum(axis=1)
        return projection.mean, np.sqrt(np.maximum(variance, 0))
