"""The study's statistics. Each gives `None` where the sample is too small or too uniform to support it.

Intervals are 95% and two-sided, as lists, ready for JSON.
"""

import math
import warnings
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy import stats

from evolve.core.stats import Z95
from evolve.core.stats import mean_interval as students_interval

Sample = Sequence[float]


def mean(sample: Sample) -> float | None:
    return fmean(sample) if sample else None


def mean_interval(sample: Sample) -> list[float] | None:
    return list(students_interval(sample)[1]) if len(sample) > 1 else None


def difference_interval(one: Sample, other: Sample) -> list[float] | None:
    """Welch's interval for the mean of `one` minus the mean of `other`."""
    if not _comparable([one, other]):
        return None
    with _constant_samples_allowed():
        return [float(end) for end in stats.ttest_ind(one, other, equal_var=False).confidence_interval()]


def welch(samples: Sequence[Sample], first_is_lower: bool = False) -> float | None:
    """The p-value of Welch's test that the means differ: his t-test for two samples, his ANOVA for more."""
    if not _comparable(samples):
        return None
    with _constant_samples_allowed():
        if len(samples) > 2:
            p = stats.f_oneway(*samples, equal_var=False).pvalue
        else:
            p = stats.ttest_ind(*samples, equal_var=False, alternative="less" if first_is_lower else "two-sided").pvalue
    return float(p) if math.isfinite(p) else None


def adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    """Benjamini-Hochberg over the tests that could be made."""
    made = [p for p in p_values if p is not None]
    corrected = iter(stats.false_discovery_control(made) if len(made) > 1 else made)
    return [None if p is None else float(next(corrected)) for p in p_values]


def spearman(one: Sample, other: Sample) -> tuple[float | None, list[float] | None]:
    """The rank correlation, and its interval by Fisher's transformation with Bonett and Wright's variance."""
    if len(one) < 3 or not (_varies(one) and _varies(other)):
        return None, None
    rho = float(stats.spearmanr(one, other).statistic)
    if len(one) < 4 or math.isclose(abs(rho), 1):
        return rho, None
    reach = Z95 * math.sqrt((1 + rho**2 / 2) / (len(one) - 3))
    return rho, [math.tanh(math.atanh(rho) - reach), math.tanh(math.atanh(rho) + reach)]


def reversed_share(before: Sample, after: Sample) -> float | None:
    """Of the pairs that are tied neither before nor after, the share whose order is reversed."""
    if not (_varies(before) and _varies(after)):
        return None
    pairs = math.comb(len(before), 2)
    untied_before, untied_after = pairs - _ties(before), pairs - _ties(after)
    untied = untied_before + untied_after - pairs + _ties(np.column_stack([before, after]))
    # Kendall's tau-b counts in n log n what a loop over the pairs would count in n squared.
    surplus = round(float(stats.kendalltau(before, after).statistic) * math.sqrt(untied_before * untied_after))
    return (untied - surplus) / (2 * untied) if untied else None


def _ties(values: Sample | np.ndarray) -> int:
    return sum(math.comb(int(count), 2) for count in np.unique(values, axis=0, return_counts=True)[1])


def _varies(sample: Sample) -> bool:
    return len(sample) > 1 and not math.isclose(min(sample), max(sample))


def _comparable(samples: Sequence[Sample]) -> bool:
    return len(samples) > 1 and all(len(sample) > 1 for sample in samples) and any(map(_varies, samples))


def _constant_samples_allowed() -> warnings.catch_warnings:
    """SciPy warns of lost precision when one sample is constant, which ratings often are."""
    return warnings.catch_warnings(action="ignore", category=RuntimeWarning)
