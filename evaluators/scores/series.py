"""One report of a metric, and the reports of one figure over an execution."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, TypeVar

from evolve.evaluators.scores.numbers import quantity

CURVE_POINTS = 200

T = TypeVar("T")


class Place(IntEnum):
    """Where a name stands in its line. A report in a higher place outranks all those in lower ones."""

    INSIDE = 0
    START_RESPELLED = 1  # `val loss` for `val_loss`
    START = 2


class Report(NamedTuple):
    line: str  # for quoting
    value: float | None  # `None` if it cannot be read
    unit: str = ""
    place: Place = Place.START
    split: str = ""  # the part of the data that the line speaks of, such as "train"
    qualifier: str = ""  # the word before the name, such as "best" in "best loss"
    ordinal: int = 0  # how often the line has given the same figure before
    plain: bool = False  # the line holds nothing but the name and a number
    start: int = 0  # where the value begins in the line

    @property
    def figure(self) -> tuple[str, str, int]:
        """Reports that agree in this measure the same thing."""
        return self.split, self.qualifier, self.ordinal

    @classmethod
    def of(cls, line: str, value: object) -> "Report":
        """For a value from JSON, in which null is how NaN is written."""
        if value is None or isinstance(value, float | bool):
            return cls(line, math.nan if value is None else float(value), plain=True)
        found = quantity(value.strip()) if isinstance(value, str) else None
        return cls(line, found.value, found.unit) if found else cls(line, None)


class Series:
    """The reports of one figure in one place, in bounded memory. `order` counts through the whole stream."""

    def __init__(self) -> None:
        self.last = Report("", None)
        self.order = 0  # of the last report
        self.readable: Report | None = None  # the last one that could be read
        self.before: Report | None = None  # the readable one before that
        self.has_plain = False
        self._points: list[tuple[int, float, str]] = []
        self._count = 0
        self._stride = 1

    def add(self, order: int, report: Report) -> None:
        self.last, self.order = report, order
        if report.value is None:
            return
        self.before, self.readable = self.readable, report
        self.has_plain |= report.plain
        if self._count % self._stride == 0:
            self._points.append((order, report.value, report.unit))
        self._count += 1
        if len(self._points) > 2 * CURVE_POINTS:
            self._points, self._stride = self._points[::2], 2 * self._stride

    def curve(self, others: Iterable["Series"] = ()) -> tuple[tuple[float, ...], int]:
        """The finite values up to the last, in its unit, with those that other series gave meanwhile.

        They are thinned, and come with about how many there were.
        """
        if self.readable is None:
            return (), 0
        points = sorted((*point, each._stride) for each in (self, *others) for point in each._points)
        earlier = [
            (value, stride)
            for order, value, unit, stride in points
            if order < self.order and unit == self.readable.unit
        ]
        finite = [
            (value, stride)
            for value, stride in (*earlier, (self.last.value, 1))
            if value is not None and math.isfinite(value)
        ]
        return tuple(thinned([value for value, _ in finite], CURVE_POINTS)), sum(stride for _, stride in finite)


def thinned(items: list[T], most: int) -> list[T]:
    """At most so many, evenly spaced, with the first and the last among them."""
    if len(items) <= most:
        return items
    return [items[round(place * (len(items) - 1) / (most - 1))] for place in range(most)]
