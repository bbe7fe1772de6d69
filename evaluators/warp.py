"""Puts scores of any size and skew on a scale where the effects of ideas come closest to adding up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

BENDS = (0.0, 0.7, 3.0)  # from straight to nearly logarithmic
# Scores are clipped at this many spreads from the top. Beyond it a run has diverged, and its score says nothing more.
_DEEPEST = 1000.0
# A candidate this many spreads below the top is hopeless, and how much worse it is does not matter to the search.
_HOPELESS = 3.0


@dataclass(frozen=True)
class Warp:
    """Maps scores to levels (`forward`) and levels to scores (`back`). Higher is better on both scales.

    `top` is the best mean score, and has level 0. `spread` is a typical distance below it, and is the unit of levels.
    The map is straight above `top`. Below it, a larger `bend` compresses bad scores more, as a logarithm does.
    """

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
        # While there are few scores, most may have diverged, so gaps beyond a millionfold jump do not set the spread.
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
        """The log-Jacobian of the warp at these scores, which makes likelihoods under different bends comparable."""
        return -float(np.log1p(self.bend * np.maximum(self._depth(scores), 0)).sum())

    def _depth(self, scores: Floats) -> Floats:
        return np.clip((self.top - scores) / self.spread, -_DEEPEST, _DEEPEST)


def floored(scores: Sequence[Sequence[float]]) -> list[list[float]]:
    """Replace the scores of each hopeless candidate with one score, a floor that lies below the baseline's.

    Row 0 is the baseline. Without the floor, the surrogate would take the size of a disaster for the usual size of an
    effect, and be far too uncertain about every candidate.
    """
    means = np.array([sum(row) / len(row) for row in scores])
    warp = Warp.around(means, 0.0)
    floor = warp.top - _HOPELESS * max(warp.spread, (warp.top - means[0]) / 2)
    return [list(row) if mean >= floor else [floor] for row, mean in zip(scores, means, strict=True)]
