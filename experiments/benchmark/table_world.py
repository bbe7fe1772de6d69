"""A task made from a table of real results, which has a row for every combination of its options.

The program is a `settings.py` with a line for each option, and each other value of an option is an idea. An execution
gives the row's mean score, plus normal noise with the row's own standard deviation.
"""

import csv
import gzip
import random
from ast import literal_eval
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from evolve.core.snapshot import Snapshot

PATH = "settings.py"
Value = int | float | str
Row = tuple[Value, ...]


class ScoreTable(NamedTuple):
    values: dict[str, list[Value]]  # by option, in rising order
    scores: dict[Row, tuple[float, float]]  # each row's mean and standard deviation
    starts: list[Row]  # the rows between the median and the 80th percentile
    best: float


@cache
def read_table(path: Path) -> ScoreTable:
    """The file has a column for each option, then `score_1`, `score_2` and so on. Higher is better."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    options, scores = header[: header.index("score_1")], {}
    for row in rows:
        runs = [float(score) for score in row[len(options) :] if score]
        mean = fmean(runs)
        variance = sum((run - mean) ** 2 for run in runs) / max(1, len(runs) - 1)
        scores[tuple(map(_value, row[: len(options)]))] = mean, variance**0.5
    low, high, best = np.percentile([mean for mean, _ in scores.values()], [50, 80, 100])
    values = {option: sorted({row[place] for row in scores}) for place, option in enumerate(options)}
    return ScoreTable(values, scores, [row for row, (mean, _) in scores.items() if low <= mean <= high], float(best))


class Setting(NamedTuple):
    option: str
    value: Value

    @property
    def name(self) -> str:
        return f"{self.option} = {self.value!r}"


@dataclass(frozen=True)
class TableWorld:
    path: Path
    seed: int

    @property
    def table(self) -> ScoreTable:
        return read_table(self.path)

    @cached_property
    def start(self) -> dict[str, Value]:
        return dict(zip(self.table.values, random.Random(f"start {self.seed}").choice(self.table.starts), strict=True))

    @cached_property
    def changes(self) -> list[Setting]:
        changes = [Setting(o, value) for o, old in self.start.items() for value in self.table.values[o] if value != old]
        return random.Random(f"changes {self.seed}").sample(changes, len(changes))

    @cached_property
    def baseline(self) -> Snapshot:
        return self.program(tuple(self.start.values()))

    def program(self, row: Row) -> Snapshot:
        lines = (f"{Setting(*pair).name}\n" for pair in zip(self.table.values, row, strict=True))
        return Snapshot({PATH: "".join(lines).encode()})

    def implement(self, change: Setting, base: Snapshot) -> Snapshot:
        options = zip(self.table.values, _written(base), strict=True)
        return self.program(tuple(change.value if option == change.option else old for option, old in options))

    def truth(self, snapshot: Snapshot) -> float:
        """The gain over the baseline, as a share of the best row's."""
        start = self.table.scores[self._row(self.baseline)][0]
        return (self.table.scores[self._row(snapshot)][0] - start) / (self.table.best - start)

    def score(self, snapshot: Snapshot, seed: int) -> float:
        row = self._row(snapshot)
        return random.Random(f"{row} {seed}").gauss(*self.table.scores[row])

    def _row(self, snapshot: Snapshot) -> Row:
        return tuple(map(_nearest, _written(snapshot), self.table.values.values()))


def _written(snapshot: Snapshot) -> list[Value]:
    return [_literal(line.partition(" = ")[2]) for line in snapshot.files[PATH].decode().splitlines()]


def _nearest(value: Value, listed: list[Value]) -> Value:
    return value if isinstance(value, str) else min(listed, key=lambda each: abs(float(each) - value))


_literal = cache(literal_eval)


@cache
def _value(text: str) -> Value:
    value: Value = _literal(text) if text[0].isdigit() else text
    return value
