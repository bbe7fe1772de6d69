"""The learned proxy: ridge regression on an idea's words, once for the rank of past changes and once for past crashes.

It is plain on purpose: a richer model did worse on logs that it was not designed on (docs/benchmarks/proxy.md).
With n trials and m new ideas, `cosines` are (n, n) when it learns and (m, n) when it predicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evolve.core.records import Trial
from evolve.core.stats import capped
from evolve.evaluators.proxy.ranks import Array, standing
from evolve.evaluators.proxy.words import Vocabulary

WINDOW = 400  # the latest trials that it learns from, which bounds time and memory
MIN_TRIALS = 5  # that ran through; with fewer it has no opinion


@dataclass(frozen=True)
class Estimate:
    standing: float  # the share of past changes that it is expected to beat; the figure to rank by
    effect: float  # the past change at that standing
    spread: float  # half the distance between the changes one standard deviation to either side
    failure: float
    baseline: float  # the effect to expect without reading the text: the median of past changes


class Proxy:
    """Learns once, from trials in the order that they ran. It can be pickled."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        trials = trials[-WINDOW:]
        self._ran = np.array([trial.change is not None for trial in trials], dtype=bool)
        changes = np.array([capped(trial.change) for trial in trials if trial.change is not None])
        self.informed = len(changes) >= MIN_TRIALS  # if not, its effects, spreads and baselines are all 0
        if not self.informed:
            return
        self._vocabulary = Vocabulary([trial.text for trial in trials])
        cosines = self._vocabulary.own_cosines
        self._ranks = Ridge(cosines[np.ix_(self._ran, self._ran)], standing(changes))
        self._crashes = None if self._ran.all() else Ridge(cosines, 1.0 - self._ran)
        # Without this, the one run that diverged would set the spread of every doubtful idea.
        self._changes = np.clip(changes, *np.sort(changes)[[1, -2]])

    def predict(self, texts: Sequence[str]) -> list[Estimate]:
        """An estimate for the text of each idea."""
        # The made-up trials keep the chance of a crash above zero before any has been seen.
        crash_rate = float((np.sum(~self._ran) + 0.5) / (len(self._ran) + 5))
        if not self.informed or not texts:
            return [Estimate(0.5, 0.0, 0.0, crash_rate, 0.0)] * len(texts)
        cosines = self._vocabulary.cosines(texts)
        mean, deviation = self._ranks.mean(cosines[:, self._ran]), self._ranks.deviation(cosines[:, self._ran])
        effect, low, high = np.quantile(self._changes, np.clip([mean, mean - deviation, mean + deviation], 0.02, 0.98))
        failure = self._crashes.mean(cosines) if self._crashes else np.full(len(texts), crash_rate)
        baseline = np.full(len(texts), np.median(self._changes))
        rows = np.column_stack([mean, effect, (high - low) / 2, np.clip(failure, 0.005, 0.995), baseline])
        return [Estimate(*row) for row in rows.tolist()]


class Ridge:
    """Ridge regression with an intercept and a penalty of 1, from the cosines between vectors of length 1."""

    def __init__(self, cosines: Array, targets: Array) -> None:
        self._inverse = np.linalg.inv(cosines + np.eye(len(targets)))
        self._intercept = (self._inverse @ targets).sum() / self._inverse.sum()
        self._weights = self._inverse @ (targets - self._intercept)
        self._noise = max(0.0, (targets - self._intercept) @ self._weights / (len(targets) - 1))

    def mean(self, cosines: Array) -> Array:
        return np.asarray(self._intercept + cosines @ self._weights)

    def deviation(self, cosines: Array) -> Array:
        """Of a new outcome: the noise, and as much again for the part of the idea that no trial explains."""
        unexplained = 1 - ((cosines @ self._inverse) * cosines).sum(axis=1)
        return np.asarray(np.sqrt(self._noise * (1 + unexplained)))
