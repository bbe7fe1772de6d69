"""Worlds in which a small network is really trained, for a few milliseconds, on made-up data.

Nobody wrote down how these ideas interact. As in real training, one that loses on an early base can win on a later
one, several move the same step size, and a bold one diverges.
"""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from evolve.core.snapshot import Snapshot
from evolve.evaluators.warp import Floats
from evolve.experiments.benchmark.trainer import Options, predict
from evolve.experiments.benchmark.worlds import PATH

_ROWS, _INPUTS, _CAUSES = 2400, 12, 4
_TRUE_SEEDS = range(2**31, 2**31 + 8)  # no search draws these
_DIVERGED = -100  # the targets have a variance of 1
_SWITCHES = ("scaled", "squares", "skip", "anneal", "warm", "average", "mirror", "broken", "needy", "idle", "vain")


class NetworkChange(NamedTuple):
    key: str
    value: object

    @property
    def name(self) -> str:
        return f"{self.key} = {self.value}"


@dataclass(frozen=True)
class Network:
    """Half the seeds classify, scored by a noisy accuracy. The others regress, scored by minus the squared error."""

    seed: int

    @cached_property
    def changes(self) -> list[NetworkChange]:
        draw, start = random.Random(f"changes {self.seed}"), self._start
        values: dict[str, list[Any]] = {
            "rate": [start["rate"] * times for times in (0.25, 4, 20)],
            "width": [2, start["width"] * 5],
            "spread": ["zero", round(start["spread"] * 4, 3)],
            "inputs": [3, _INPUTS],
            "batch": [start["batch"] * 3],
            "step": ["rms", "sign"],
            "activation": ["relu", "logistic"],
            "output": ["zero"],
            "momentum": [0.8],
            "dropout": [0.3],
            "gain": [2.0],
            "decay": [draw.choice((0.003, 0.03))],
            "clip": [draw.choice((0.1, 1.0))],
            "jitter": [draw.choice((0.1, 0.5))],
            "neighbours": [0.5] * (self.seed % 2),  # one idea that can outweigh the whole network
        } | {key: ["on"] for key in _SWITCHES}
        changes = [NetworkChange(key, value) for key in values for value in values[key]]
        return draw.sample(changes, len(changes))

    @cached_property
    def start(self) -> dict[str, Any]:
        return dict.fromkeys(sorted(change.key for change in self.changes), "off") | self._start

    @cached_property
    def baseline(self) -> Snapshot:
        return _program(self.start)

    def implement(self, change: NetworkChange, base: Snapshot) -> Snapshot:
        return _program(_lines(base) | {change.key: change.value})

    def truth(self, snapshot: Snapshot) -> float | None:
        """The mean gain over the baseline on fresh seeds. `None` if it fails or diverges on any."""
        mean, baseline = self._true_score(snapshot), self._baseline_score
        return None if mean is None or baseline is None else mean - baseline

    def score(self, snapshot: Snapshot, seed: int) -> float | None:
        options: Options = {key: _value(text) for key, text in _lines(snapshot).items() if text != "off"}
        too_large = max(options["width"], options["batch"]) > 200  # as a timeout would find
        if too_large or "broken" in options or ("needy" in options and "scaled" not in options):
            return None
        (x, y), rng = self._data, np.random.default_rng(seed)
        rows = rng.permutation(_ROWS) if self._classifies else np.arange(_ROWS)
        train, test = (rows[:200], rows[-400:]) if self._classifies else (rows[:600], rows[-600:])
        with np.errstate(all="ignore"):
            predicted = predict(options, x[train], y[train], x[test], self._classifies, rng)
            error = float(np.mean((predicted - y[test]) ** 2))
        if not math.isfinite(error):
            return None
        return float(np.mean(predicted.argmax(axis=1) == y[test].argmax(axis=1))) if self._classifies else -error

    def _true_score(self, snapshot: Snapshot) -> float | None:
        scores = [score for seed in _TRUE_SEEDS if (score := self.score(snapshot, seed)) is not None]
        return fmean(scores) if len(scores) == len(_TRUE_SEEDS) and min(scores) > _DIVERGED else None

    @cached_property
    def _baseline_score(self) -> float | None:
        return self._true_score(self.baseline)

    @property
    def _classifies(self) -> bool:
        return self.seed // 2 % 2 == 0

    @cached_property
    def _start(self) -> dict[str, Any]:
        draw = random.Random(f"start {self.seed}")
        choices = {
            "rate": (0.01, 0.02, 0.04),
            "width": (3, 4, 6),
            "spread": (0.03, 0.1, 0.2),
            "inputs": (5, 6, 8),
            "batch": (8, 16),
        }
        return {key: draw.choice(values) for key, values in choices.items()}

    @cached_property
    def _data(self) -> tuple[Floats, Floats]:
        """Inputs of uneven scale, which all stem from a few hidden causes, and the targets."""
        normal = np.random.default_rng(self.seed).standard_normal
        causes = normal((_ROWS, _CAUSES))
        x = 0.5 * causes @ normal((_CAUSES, _INPUTS)) + 0.35 * normal((_ROWS, _INPUTS))
        x = x * np.exp(0.5 * normal(_INPUTS)) + 0.7 * normal(_INPUTS)
        if self._classifies:
            nearest = ((causes[:, None] - normal((10, _CAUSES))) ** 2).sum(axis=2).argmin(axis=1)
            return x, np.eye(5)[nearest % 5]
        y = np.tanh(causes @ normal((_CAUSES, 6)) + normal(6)) @ normal((6, 3)) + 0.3 * causes[:, :3] * causes[:, 1:]
        return x, (y - y.mean(axis=0)) / y.std(axis=0)


def _program(lines: dict[str, Any]) -> Snapshot:
    return Snapshot({PATH: "\n".join(f"{key} = {value}" for key, value in lines.items()).encode()})


def _lines(program: Snapshot) -> dict[str, Any]:
    return dict(line.split(" = ") for line in program.files[PATH].decode().split("\n"))


def _value(text: str) -> float | str:
    return text if text.isalpha() else float(text)
