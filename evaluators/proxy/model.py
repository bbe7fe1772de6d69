"""The learned proxy: Gaussian processes on the rank of past changes, and on past crashes.

With n trials in the order that they ran and m new ideas, which all come next, a kernel is (m, n) and is the sum of
    a level that all share,
    a drift, since changes that are close in time share a parent and a phase of the search,
    the similarity of text and code, half of it lasting and half fading as the program moves on,
    and a linear term in a few traits, the forecast among them.
The no-text baseline is the same process with the first two terms alone.
The weights are fixed: a hundred trials are too few to fit them any better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evolve.core.records import Trial
from evolve.core.stats import capped
from evolve.evaluators.proxy.features import Features
from evolve.evaluators.proxy.ranks import Array, standing

WINDOW = 400  # the latest trials that it learns from, which bounds time and memory
MIN_TRIALS = 5  # that ran through; with fewer it has no opinion

_LEVEL, _DRIFT, _LASTING, _FADING, _NOISE = 0.3, 0.15, 0.25, 0.25, 0.6  # variances, of a standardised rank
_DRIFT_SPAN, _FADING_SPAN = 5, 20  # in trials
_UNIFORM_SD = 12**-0.5


@dataclass(frozen=True)
class Estimate:
    standing: float  # the share of past changes that it is expected to beat; the figure to rank by
    effect: float  # the past change at that standing
    spread: float  # half the distance between the changes one standard deviation to either side
    failure: float
    baseline: float  # the effect that the no-text baseline expects


class _Kernel(NamedTuple):
    plain: Array  # what needs no text
    full: Array
    own: Array  # (m,): the full kernel of each idea with itself


class Proxy:
    """Learns once, from trials in the order that they ran. It can be pickled."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        trials = trials[-WINDOW:]
        self._ran = np.array([trial.change is not None for trial in trials], dtype=bool)
        self._changes = np.array([capped(trial.change) for trial in trials if trial.change is not None])
        self._crash_rate = (np.sum(~self._ran) + 0.5) / (len(trials) + 5)
        self._features = Features(trials) if len(self._changes) >= MIN_TRIALS else None
        if self._features is None:
            return
        kernel = self._kernel(self._features, trials, np.arange(len(trials)))
        # An idea without one known word is still itself.
        np.fill_diagonal(kernel.full, kernel.own)
        ran = np.ix_(self._ran, self._ran)
        target = (standing(self._changes) - 0.5) / _UNIFORM_SD
        # Without this, the one run that diverged would set the spread of every doubtful idea.
        self._changes = np.clip(self._changes, *np.sort(self._changes)[[1, -2]])
        self._inverse = np.linalg.inv(_noisy(kernel.full[ran]))
        self._weights = self._inverse @ target
        self._plain_weights = np.linalg.solve(_noisy(kernel.plain[ran]), target)
        self._crash_weights = np.zeros(len(trials))
        if not self._ran.all():
            self._crash_weights = np.linalg.solve(_noisy(kernel.full - kernel.plain), ~self._ran - self._crash_rate)

    @property
    def informed(self) -> bool:
        """Whether it had enough to learn from. If not, its effects, spreads and baselines are all 0."""
        return self._features is not None

    def predict(self, ideas: Sequence[Trial]) -> list[Estimate]:
        """An estimate for each idea, whose own `change` is not read."""
        if self._features is None or not ideas:
            return [Estimate(0.5, 0.0, 0.0, float(self._crash_rate), 0.0)] * len(ideas)
        kernel = self._kernel(self._features, ideas, np.full(len(ideas), len(self._ran)))
        full = kernel.full[:, self._ran]
        mean = 0.5 + _UNIFORM_SD * (full @ self._weights)
        plain = 0.5 + _UNIFORM_SD * (kernel.plain[:, self._ran] @ self._plain_weights)
        deviation = _UNIFORM_SD * np.sqrt(kernel.own - ((full @ self._inverse) * full).sum(axis=1) + _NOISE)
        shares = np.clip([mean, mean - deviation, mean + deviation, plain], 0.02, 0.98)
        effect, low, high, baseline = np.quantile(self._changes, shares)
        failure = np.clip(self._crash_rate + (kernel.full - kernel.plain) @ self._crash_weights, 0.005, 0.995)
        columns = np.column_stack([mean, effect, (high - low) / 2, failure, baseline])
        return [Estimate(*row) for row in columns.tolist()]

    def _kernel(self, features: Features, ideas: Sequence[Trial], times: np.ndarray) -> _Kernel:
        apart = np.abs(times[:, None] - np.arange(len(self._ran)))
        distances = np.arange(len(self._ran) + 1)
        plain = (_LEVEL + _DRIFT * np.exp(-distances / _DRIFT_SPAN))[apart]
        relevance = (_LASTING + _FADING * np.exp(-distances / _FADING_SPAN))[apart]
        (similarity, own_similarity), (traits, own_traits) = features.similarity(ideas), features.traits(ideas)
        own = _LEVEL + _DRIFT + (_LASTING + _FADING) * own_similarity + own_traits
        return _Kernel(plain, plain + relevance * similarity + traits, own)


def _noisy(kernel: Array) -> Array:
    return kernel + _NOISE * np.eye(len(kernel))
