"""Watches one execution's curve, and says when it is hopeless."""

import time
from bisect import bisect_right
from collections.abc import Sequence
from statistics import linear_regression

from evolve.core.jobs import Checkpoint, Cutoffs, Outcome
from evolve.core.objectives import Objective
from evolve.core.stats import capped
from evolve.evaluators.scores.readings import printed
from evolve.evaluators.scores.stream import Stream
from evolve.task.spec import Fitness

# Of the usual number of reports. Past this, the score is worth more than the time that is left. A program that buffers
# its output gets here with its first block.
_NEARLY_DONE = 0.8


class Monitor:
    """Reads a process's output as it arrives. `stopped` is its outcome, once it should be ended."""

    def __init__(self, cutoffs: Cutoffs, fitness: Fitness) -> None:
        self.stopped: Outcome | None = None
        self._cutoffs, self._objective = cutoffs, fitness.objectives[0]
        self._streams = [Stream([self._objective.name], fitness.patterns) for _ in ("output", "errors")]
        self._start = time.monotonic()
        self._first: tuple[int, float] | None = None  # how many reports were first seen, and when
        self._reports = 0

    def feed(self, stream: int, chunk: bytes) -> None:
        """`stream` is 0 for standard output, and 1 for standard error."""
        if self.stopped or self._reports > _NEARLY_DONE * self._cutoffs.reports:
            return
        self._streams[stream].follow(chunk)
        reading = printed(*self._streams).named.get(self._objective.name)
        if reading is None or reading.problem or reading.reports <= self._reports:
            return
        self._reports, seconds = reading.reports, time.monotonic() - self._start
        self._first = reports, since = self._first or (self._reports, seconds)
        # The time to the first report includes starting up, so the pace is known only from the second.
        if self._reports > reports:
            pace = (seconds - since) / (self._reports - reports)
            self.stopped = verdict(self._cutoffs, self._objective, reading.curve, self._reports, seconds, pace)


def verdict(
    cutoffs: Cutoffs, objective: Objective, curve: Sequence[float], reports: int, seconds: float, pace: float
) -> Outcome | None:
    """The outcome of an execution that should stop here, or `None`. `pace` is the seconds from report to report."""
    # It must have come as far in time too, or one that merely reports more often would seem to be behind.
    passed = [each for each in cutoffs.checkpoints if each.report <= reports and each.seconds <= seconds]
    if not passed or reports > _NEARLY_DONE * cutoffs.reports:
        return None
    checkpoint, (name, sign) = passed[-1], objective
    place = (checkpoint.report - 1) * len(curve) // reports
    value = max(sign * each for each in curve[max(0, place - 1) :])
    if value >= checkpoint.cutoff or _catches_up(cutoffs, [sign * capped(each) for each in curve], reports):
        return None
    bound = sign * _bound(checkpoint, value)
    rough = float(f"{bound:.4g}")  # the bound is an estimate, so further digits would mean nothing
    reason = (
        f"It was stopped early, at {name} = {curve[-1]:.6g} after {reports} of about {cutoffs.reports} reports. "
        f"By this run's finished curves, it was unlikely to end better than {rough:g}."
    )
    saved = pace * (cutoffs.reports - reports)
    return Outcome(
        "stopped", reason=reason, seconds=seconds, curve=tuple(curve), reports=reports, bound=bound, seconds_saved=saved
    )


def _catches_up(cutoffs: Cutoffs, curve: list[float], reports: int) -> bool:
    """Whether its lag behind the parent shrinks fast enough to be gone by the end, as a slow starter's does."""
    shares = [place / (len(curve) - 1) * (reports - 1) / (cutoffs.reports - 1) for place in range(len(curve))]
    parent = [cutoffs.parent[round(share * (len(cutoffs.parent) - 1))] for share in shares]
    slope, first_lag = linear_regression(shares, [theirs - ours for theirs, ours in zip(parent, curve, strict=True)])
    return first_lag + slope <= 0


def _bound(checkpoint: Checkpoint, value: float) -> float:
    """Linear interpolation, without NumPy, which a worker would take long to import."""
    values, bounds = checkpoint.values, checkpoint.bounds
    above = bisect_right(values, value)
    if above in (0, len(values)):
        return bounds[-1 if above else 0]
    share = (value - values[above - 1]) / (values[above] - values[above - 1])
    return bounds[above - 1] + share * (bounds[above] - bounds[above - 1])
