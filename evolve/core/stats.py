"""The statistics behind every reported gain.

A *paired* sample is two sequences of one length whose n-th values were measured on the same seed. Intervals are
two-sided, and 95% unless another `level` is given.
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


def t_reach(degrees: float, level: float = 0.95) -> float:
    """How many standard errors an interval reaches to either side."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + level) / 2))


def mean_interval(values: Sequence[float], level: float = 0.95) -> tuple[float, Interval]:
    """The mean of two or more values, with Student's interval."""
    mean = fmean(values)
    reach = t_reach(len(values) - 1, level) * stdev(values) / math.sqrt(len(values))
    return mean, (mean - reach, mean + reach)


def paired_gain(objective: Objective, scores: Sequence[float], baselines: Sequence[float], level: float = 0.95) -> Gain:
    """How much better `scores` are than `baselines`, from two or more pairs."""
    ours, theirs = [capped(score) for score in scores], [capped(score) for score in baselines]
    differences = [0.0 if same(a, b) else objective.sign * (a - b) for a, b in zip(ours, theirs, strict=True)]
    gain, interval = mean_interval(differences, level)
    return Gain(objective.name, fmean(ours), fmean(theirs), gain, interval, len(differences))


def unpaired_gain(
    objective: Objective, scores: Sequence[float], fresh: Sequence[float], earlier: Sequence[float]
) -> Gain:
    """How much better `scores` are than the baseline's `fresh` and `earlier` ones, with Welch's interval.

    Each side needs two scores. The machine may have changed since the earlier ones, so the interval also takes in
    what the fresh ones alone would give.
    """
    ours, theirs = [capped(score) for score in scores], [capped(score) for score in (*fresh, *earlier)]
    mean = fmean(ours)
    gain, lately = (
        0.0 if same(mean, other) else objective.sign * (mean - other)
        for other in (fmean(theirs), fmean(theirs[: len(fresh)]))
    )
    errors = [0.0 if same(min(side), max(side)) else stdev(side) / math.sqrt(len(side)) for side in (ours, theirs)]
    interval = gain, gain
    if error := math.hypot(*errors):
        degrees = 1 / ((errors[0] / error) ** 4 / (len(ours) - 1) + (errors[1] / error) ** 4 / (len(theirs) - 1))
        reach = t_reach(degrees) * error
        interval = min(gain - reach, lately), max(gain + reach, lately)
    return Gain(objective.name, mean, fmean(theirs), gain, interval, len(ours), len(earlier))
