"""Tests the learned proxy on a log: each row is predicted from earlier rows only."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evolve.core.records import Trial
from evolve.evaluators.proxy.model import WINDOW, Estimate, Proxy
from evolve.evaluators.proxy.ranks import auc, spearman
from evolve.study.logs import History

WARM_UP = 20
_STRIDE = 25  # rows predicted from one fit, once a log is longer than the proxy's window

_LEAKING_SHARE = 0.15
_SUSPECT_AUC, _SUSPECT_CASES = 0.9, 5
_DECIMAL = re.compile(r"(?<![\d.])\d{1,15}\.\d{2,15}")
_VERDICT = re.compile(
    r"\b(?:regress(?:ed|es)|improved|worsened|worse|hurts?|helped|worked|failed|diverged|degraded|discarded|reverted"
    r"|new best|no (?:gain|improvement|change|effect|benefit)|did(?: not|n't) (?:help|work|improve))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Check:
    predictions: int
    spearman: float | None  # with each row's change from its parent
    auc: float | None  # for "better than its parent"
    leak: bool  # whether descriptions appear to tell their outcome
    warnings: list[str]


def replay(trials: Sequence[Trial]) -> tuple[list[Estimate], list[float]]:
    """The estimate and the true change of each trial after the warm-up. Crashes are left out altogether."""
    ran = [trial for trial in trials if trial.change is not None]
    estimates: list[Estimate] = []
    while (at := WARM_UP + len(estimates)) < len(ran):
        ahead = ran[at : at + (1 if at < WINDOW else _STRIDE)]
        estimates += Proxy(ran[:at]).predict([trial.text for trial in ahead])
    return estimates, [trial.change for trial in ran[WARM_UP:] if trial.change is not None]


def check(history: History) -> Check:
    estimates, changes = replay(history.trials)
    standings, better = [estimate.standing for estimate in estimates], [change > 0 for change in changes]
    area = auc(standings, better)
    warnings = list(history.warnings)
    if history.backwards:
        warnings.append("Nearly every kept row is worse than its parent. Is the direction the wrong way round?")
    if not estimates:
        warnings.append(f"Nothing was predicted: the first {WARM_UP} ideas that ran through are only learned from.")
    leak = leak_warning(history, area if min(better.count(True), better.count(False)) >= _SUSPECT_CASES else None)
    return Check(len(estimates), spearman(standings, changes), area, bool(leak), [*warnings, *filter(None, [leak])])


def leak_warning(history: History, area: float | None = None) -> str | None:
    """Say why the descriptions seem to have been written after their runs, if they do. `area` is a measured AUC."""
    rows = len(history.trials)
    quoting = sum(_quotes(trial, score) for trial, score in zip(history.trials, history.scores, strict=True))
    judging = sum(bool(_VERDICT.search(trial.text)) for trial in history.trials)
    enough = max(3, _LEAKING_SHARE * rows)
    if quoting >= enough:
        sign = f"{quoting} of {rows} quote their own score"
    elif judging >= enough:
        sign = f"{judging} of {rows} give a verdict, such as 'improved' or 'worse'"
    elif area is not None and area >= _SUSPECT_AUC:
        sign = f"an AUC of {area:.2f} is far above what text written beforehand gives"
    else:
        return None
    return (
        f"The descriptions appear to leak their outcome: {sign}. The proxy will look better on them than it is "
        "on new ideas. Remove what was written after each run."
    )


def _quotes(trial: Trial, score: float | None) -> bool:
    """Whether the text has the score, rounded to two or more decimals and three or more significant digits."""
    numbers = (number for number in _DECIMAL.findall(trial.text) if len(number.replace(".", "").lstrip("0")) >= 3)
    return score is not None and any(f"{abs(score):.{len(n.partition('.')[2])}f}" == n for n in numbers)
