"""The part of the surrogate that knows a lucky seed from a good candidate.

Candidates share seeds, and a seed may raise or lower all their scores alike, as when it picks the test set. Repeats of
one candidate say how its seeds differ, whatever it is worth. What they leave in doubt becomes a covariance between
the candidates that shared a seed, which the surrogate adds to its own.

Shapes: e scores, of n candidates, on k seeds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evolve.evaluators.warp import Floats


class SeedEffects:
    """`rows` gives each score's candidate, and `deviations` its distance from that candidate's mean.

    Where no seed is shared, the seeds are left out, since their effects cannot be told from noise. Otherwise even one
    that was used once counts, or its luck would pass for noise between the candidates that did share a seed.
    """

    def __init__(self, rows: NDArray[np.intp], deviations: Floats, seeds: Sequence[Sequence[int]] | None) -> None:
        self._rows, self._deviations = rows, deviations
        each = np.array([seed for row in seeds for seed in row]) if seeds else np.arange(len(rows))
        distinct, uses = np.unique(each, return_counts=True)
        used = (each[:, None] == distinct[: len(distinct) * (uses.max() > 1)]).astype(float)  # (e, k)
        counts = np.bincount(rows)
        self._shares: Floats = np.add.reduceat(used, np.cumsum(counts) - counts) / counts[:, None]  # (n, k)
        self._contrasts = used - self._shares[rows]  # (e, k)
        self._repeats = len(rows) - len(counts)
        self.scatter = np.bincount(rows, deviations**2).astype(float)  # (n,): the squares that seeds do not explain
        self.unexplained = 1.0  # the share of the repeats' degrees of freedom that is left to estimate the noise

    def from_repeats(self, variance: float, noises: Floats) -> tuple[Floats | float, Floats | float]:
        """What the repeats alone say of the luck in each candidate's mean: its size (n,), and the covariance (n, n)."""
        if not self._shares.size:
            return 0.0, 0.0
        weighted = self._contrasts.T / noises[self._rows]
        self._variance, self._information = variance, weighted @ self._contrasts
        self._doubt = np.linalg.inv(self._information + np.eye(len(weighted)) / variance)
        self._effects = self._doubt @ (weighted @ self._deviations)
        return self._shares @ self._effects, self._shares @ self._doubt @ self._shares.T

    def explained(self, alpha: Floats, inverse: Floats) -> tuple[float, float]:
        """The sum of the squared effects and its degrees of freedom, given the surrogate's fit to the means."""
        if not self._shares.size:
            return 0.0, 0.0
        gain = self._doubt @ self._shares.T
        effects, doubt = self._effects + gain @ alpha, self._doubt - gain @ inverse @ gain.T
        self.scatter = np.bincount(self._rows, (self._deviations - self._contrasts @ effects) ** 2).astype(float)
        self.unexplained = max(0.0, 1 - float(np.vdot(doubt, self._information)) / max(self._repeats, 1))
        return float(effects @ effects), max(0.0, len(effects) - float(doubt.trace()) / self._variance)
