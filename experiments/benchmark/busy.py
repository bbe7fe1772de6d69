"""How busy each tool keeps its workers when run times vary widely."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evolve.experiments.benchmark.peers.problems import toy
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.peers.tools import TOOLS, Cell, result

SCORER = """import random
import time

import program


def score(seed):
    settings = [value for name, value in vars(program).items() if name.startswith("setting")]
    started = time.time()
    time.sleep(0.5 * random.Random(str([seed, settings])).lognormvariate(0, 1))
    return {"score": 1 / (1 + sum(value**2 for value in settings)), "started": started, "ended": time.time()}
"""


def measure(work: Path, executions: int = 800, workers: int = 16) -> dict[str, Any]:
    problem = toy("sleep", SCORER, 2 * executions, work)
    results = {}
    for tool in TOOLS:
        run = result(Cell(tool, problem, executions, workers=workers, fresh=True), work)
        sleeps = [(each["metrics"]["started"], each["metrics"]["ended"]) for each in run.executions if each["metrics"]]
        results[tool] = {"executions": len(run.executions), "busy": busy_share(sleeps, workers)}
    return results


def busy_share(sleeps: Sequence[tuple[float, float]], workers: int) -> float:
    """The share of the workers' time spent in these spans, while the middle half of them were being started."""
    starts, ends = np.transpose(sleeps)
    first, last = np.quantile(starts, [0.25, 0.75])
    inside = np.clip(ends, first, last) - np.clip(starts, first, last)
    return float(inside.sum() / (workers * (last - first)))


def markdown(results: dict[str, Any]) -> str:
    rows = ((tool, row["executions"], f"{row['busy']:.0%}") for tool, row in results.items())
    return table(("Tool", "Executions", "Workers busy"), rows)
