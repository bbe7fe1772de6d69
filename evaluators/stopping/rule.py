"""Learns from a run's finished curves how far behind an execution must be to be hopeless.

Every value here is signed, so that higher is better. At one checkpoint, `early` and `final` have an entry for each
finished curve: its value there, and its score.
"""

import random
from collections import deque
from statistics import fmean
from typing import NamedTuple

import numpy as np

from evolve.core.attempts import FULL_PURPOSES
from evolve.core.jobs import Checkpoint, Cutoffs
from evolve.core.records import BASELINE, Execution
from evolve.core.stats import capped
from evolve.core.view import LedgerView
from evolve.evaluators.proxy.ranks import Array, evidence, spearman
from evolve.task.spec import Fitness

SHARES = (0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)  # of a curve's usual length: where the checkpoints are
LET_FINISH = 0.1  # the share of executions that are never stopped, so that the rule keeps being checked
_WINDOW = 100  # the latest curves that count
_MIN_CURVES = 6  # of different candidates
_MIN_REPORTS = 4  # the score included
_EVIDENCE = 2.5  # standard errors, by which early values must rank like final ones
# However well the curves agree, any execution may lag behind its parent by the larger of these shares:
_OF_CLIMB = 0.05  # of what the parent still had to gain
_OF_USUAL_LAG = 0.5  # of the median lag of the executions that ended worse than the parent
_PACE = 0.8  # the parent's time to a checkpoint counts for so much, since timings vary


class Curve(NamedTuple):
    candidate: str
    values: tuple[float, ...]  # evenly thinned; the last is the score
    reports: int  # how many there were
    seconds: float

    def at(self, report: int) -> float:
        """The better of this report, counted from 1, and the one before, so that one bad value decides nothing."""
        place = round((report - 1) * (len(self.values) - 1) / (self.reports - 1))
        return max(self.values[max(0, place - 1) : place + 1])


class StoppingRule:
    """All that it knows is in the ledger, so a resumed run has the same rule."""

    def __init__(self, ledger: LedgerView, fitness: Fitness) -> None:
        self._ledger, self._fitness = ledger, fitness
        self._objective = fitness.objectives[0]
        # A loss in the first of several objectives may buy a gain in another.
        # A judge's or a results file's figures are not the ones that are printed on the way.
        self._applies = fitness.stop_early and not (fitness.objectives[1:] or fitness.judge or fitness.results)
        self._curves: deque[Curve] = deque(maxlen=_WINDOW)
        self._read = 0

    def cutoffs(self, execution: Execution) -> Cutoffs | None:
        """`None` if this execution must run to its end."""
        if not self._may_stop(execution):
            return None
        self._follow()
        if len(self._curves) < _MIN_CURVES or not (found := self._weakest_parent(execution.candidate)):
            return None
        bar, parent = found
        reports = sorted({max(1, round(share * parent.reports)) for share in SHARES})
        checkpoints = tuple(filter(None, (self._checkpoint(report, parent, bar) for report in reports)))
        return Cutoffs(checkpoints, parent.reports, parent.values) if checkpoints else None

    def _may_stop(self, execution: Execution) -> bool:
        if not self._applies or execution.purpose != "search" or execution.candidate == BASELINE:
            return False
        is_repeat = any(e.status in ("ok", "stopped") for e in self._full_executions(execution.candidate))
        return not is_repeat and random.Random(f"finish {execution.id} {execution.seed}").random() >= LET_FINISH

    def _follow(self) -> None:
        """Logs are bulky, so a resumed run reads only the latest."""
        news = [e for e in self._ledger.finished[self._read :] if e.status == "ok" and e.purpose == "search"]
        self._curves.extend(filter(None, map(self._curve, news[-_WINDOW:])))
        self._read = len(self._ledger.finished)

    def _curve(self, execution: Execution) -> Curve | None:
        log = self._ledger.log(execution.id)
        if len(log.curve) < _MIN_REPORTS:
            return None
        values = tuple(self._objective.sign * capped(value) for value in log.curve)
        return Curve(execution.candidate, values, max(log.reports, len(values)), execution.seconds)

    def _full_executions(self, candidate: str) -> list[Execution]:
        return [each for each in self._ledger.executions_of(candidate) if each.purpose in FULL_PURPOSES]

    def _weakest_parent(self, candidate: str) -> tuple[float, Curve] | None:
        """The mean score that a candidate must reach to matter, and a curve of the parent that has it."""
        name, sign = self._objective
        scored = [[e for e in self._full_executions(parent) if e.status == "ok"] for parent in self._parents(candidate)]
        # Any score matters if it mends a constraint that a parent breaks.
        if any(self._fitness.broken(e.metrics) for own in scored for e in own):
            return None
        means = [(fmean(sign * capped(e.metrics[name]) for e in own), own[-1]) for own in scored if own]
        if not means:
            return None
        bar, latest = min(means, key=lambda pair: pair[0])
        curve = self._curve(latest)
        return (bar, curve) if curve else None

    def _parents(self, candidate: str) -> tuple[str, ...]:
        """The baseline stands in for parents of which none has a score."""
        parents = self._ledger.candidates[candidate].parents
        has_score = any(e.status == "ok" for parent in parents for e in self._full_executions(parent))
        return parents if has_score else (BASELINE,)

    def _checkpoint(self, report: int, parent: Curve, bar: float) -> Checkpoint | None:
        curves = [curve for curve in self._curves if curve.reports > report]
        if len({curve.candidate for curve in curves}) < _MIN_CURVES:
            return None
        early, final = np.array([(curve.at(report), curve.values[-1]) for curve in curves]).T
        if evidence(spearman(early, final), len(curves)) < _EVIDENCE:
            return None
        if all(final >= bar):  # nothing shows yet what a loser looks like
            return None
        level = parent.at(report)
        climb, usual_lag = max(parent.values[:-1]) - level, float(np.median(level - early[final < bar]))
        margin = max(_largest_comeback(early, final), _OF_CLIMB * climb, _OF_USUAL_LAG * usual_lag)
        # The parent joins them, so that what keeps up with it is never hopeless.
        early, final = np.append(early, level) - margin, np.append(final, bar)
        order = np.argsort(early)
        bounds = np.maximum.accumulate(final[order]).clip(max=bar)
        seconds, cutoff = _PACE * parent.seconds * report / parent.reports, float(early[final >= bar].min())
        return Checkpoint(report, seconds, cutoff, tuple(early[order].tolist()), tuple(bounds.tolist()))


def _largest_comeback(early: Array, final: Array) -> float:
    """The most by which an execution of the better half lagged behind another that it then matched or beat."""
    matched = (final[:, None] >= final) & (final[:, None] >= np.median(final))
    return float((early - early[:, None])[matched].max())
