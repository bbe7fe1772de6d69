"""The statistics behind every reported gain.

A *paired* sample is two sequences of one length whose n-th values were measured on the same seed. All intervals are
two-sided and 95%.
"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from evolve.core.objectives import Objective
from evolve.core.records import Gain, Interval

Z95 = 1.959964
LARGEST = 1e150  # scores are capped here, so that their squares stay finite


def capped(score: float) -> float:
    return max(-LARGEST, min(LARGEST, score))


def same(one: float, other: float) -> bool:
    """Whether two scores differ by no more than the order of a floating-point sum can cause."""
    return math.isclose(one, other, rel_tol=1e-13)


def t95(degrees: int) -> float:
    """How many standard errors a 95% interval reaches to either side."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def mean_interval(values: Sequence[float]) -> tuple[float, Interval]:
    """The mean of two or more values, with Student's interval."""
    mean = fmean(values)
    reach = t95(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return mean, (mean - reach, mean + reach)


def paired_gain(objective: Objective, scores: Sequence[float], baselines: Sequence[float]) -> Gain:
    """How much better `scores` are than `baselines`, from two or more pairs."""
    ours, theirs = [capped(score) for score in scores], [capped(score) for score in baselines]
    differences = [0.0 if same(a, b) else objective.sign * (a - b) for a, b in zip(ours, theirs, strict=True)]
    gain, interval = mean_interval(differences)
    return Gain(objective.name, fmean(ours), fmean(theirs), gain, interval, len(differences))
