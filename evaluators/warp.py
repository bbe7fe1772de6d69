"""Puts scores of any size and skew on a scale where the effects of ideas come closest to adding up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

BENDS = (0.0, 0.7, 3.0)  # from straight to nearly logarithmic
_DEEPEST = 1000.0  # in spreads below the top: a score under that has diverged, and its size says nothing more
_HOPELESS = 3.0  # in spreads below the top: how much worse than that a score is does not matter to the search


@dataclass(frozen=True)
class Warp:
    """Straight above the best score, and logarithmic below it by `bend`. Higher is better on both sides."""

    top: float = 0.0
    spread: float = 1.0
    bend: float = 0.0

    @classmethod
    def around(cls, means: Floats, bend: float) -> "Warp":
        """The warp for these mean scores, of which the first is the baseline's."""
        top = float(means.max())
        gaps = top - means
        real = np.sort(gaps[gaps > 1e-12 * abs(top)])
        if not len(real):
            return cls(top, abs(top) or 1.0, bend)
        # While there are few scores, most of them may have diverged.
        cliffs = np.flatnonzero(real[1:] > 1e6 * np.maximum(real[:-1], gaps[0]))
        sane = real[: cliffs[0] + 1] if len(cliffs) else real
        return cls(top, max(float(sane[(len(sane) - 1) // 2]), float(gaps[0]) / 30), bend)

    def diverged(self, score: float) -> bool:
        return score < self.top - _DEEPEST / 10 * self.spread

    def forward(self, scores: Floats) -> Floats:
        depth = self._depth(scores)
        if not self.bend:
            return -depth
        return np.where(depth > 0, -np.log1p(self.bend * np.maximum(depth, 0)) / self.bend, -depth)

    def back(self, level: float) -> float:
        if level >= 0 or not self.bend:
            return self.top + self.spread * level
        return self.top - self.spread * math.expm1(min(-level * self.bend, 50)) / self.bend

    def log_slope(self, scores: Floats) -> float:
        """The term that makes likelihoods under different bends comparable."""
        return -float(np.log1p(self.bend * np.maximum(self._depth(scores), 0)).sum())

    def _depth(self, scores: Floats) -> Floats:
        return np.clip((self.top - scores) / self.spread, -_DEEPEST, _DEEPEST)


def floored(scores: Sequence[Sequence[float]]) -> list[list[float]]:
    """Give each hopeless candidate one score, a floor that lies below the baseline's in row 0.

    The size of a disaster would otherwise pass for the size of effects, and make every doubt look large.
    """
    means = np.array([sum(row) / len(row) for row in scores])
    warp = Warp.around(means, 0.0)
    floor = warp.top - _HOPELESS * max(warp.spread, (warp.top - means[0]) / 2)
    return [list(row) if mean >= floor else [floor] for row, mean in zip(scores, means, strict=True)]
