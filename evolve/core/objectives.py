"""What a task wants of its metrics: objectives to improve, and constraints to keep."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "<": operator.lt, ">": operator.gt}
_CONSTRAINT = re.compile(r"\s*([^<>=]*[^<>=\s])\s*(<=|>=|==|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


class Objective(NamedTuple):
    name: str
    sign: int  # 1 to maximize, -1 to minimize


class Constraint(NamedTuple):
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Constraint":
        match = _CONSTRAINT.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not a constraint; write one like 'latency_ms < 50'")
        return cls(match[1], match[2], float(match[3]))

    def holds(self, metrics: Mapping[str, float]) -> bool:
        return self.metric in metrics and bool(_COMPARISONS[self.comparison](metrics[self.metric], self.bound))

    def __str__(self) -> str:
        return f"{self.metric} {self.comparison} {self.bound:g}"
