"""The CPU time that each tool spends on a candidate when the function is trivial and the model instant."""

from pathlib import Path
from typing import Any

import numpy as np

from evolve.experiments.benchmark.peers.problems import toy
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.peers.tools import TOOLS, Cell, ToolResult, result

SCORER = """import program


def score(seed):
    settings = [value for name, value in vars(program).items() if name.startswith("setting")]
    return 1 / (1 + sum((value - place / len(settings)) ** 2 for place, value in enumerate(settings)))
"""
SHINKA_SHARE = 4  # it takes several times as long as the others, so it runs a quarter of the candidates


def measure(work: Path, candidates: int = 2000) -> dict[str, Any]:
    problem = toy("trivial", SCORER, 2 * candidates, work)
    sizes = {tool: candidates // SHINKA_SHARE if tool == "ShinkaEvolve" else candidates for tool in TOOLS}
    return {tool: cost(result(Cell(tool, problem, size, fresh=True), work)) for tool, size in sizes.items()}


def cost(run: ToolResult) -> dict[str, float]:
    """The mean includes start-up. The quarters do not: it would flatter their ratio."""
    finished = sorted(execution["finished"] for execution in run.executions)
    times, seconds = zip(*run.cpu, strict=True)
    quarters = np.diff(np.interp(np.quantile(finished, np.linspace(0, 1, 5)), times, seconds))
    return {
        "executions": len(finished),
        "milliseconds": 1000 * seconds[-1] / len(finished),
        "growth": float(quarters[-1] / quarters[0]),
    }


def markdown(results: dict[str, Any]) -> str:
    rows = (
        (tool, f"{row['executions']:,}", f"{row['milliseconds']:.0f} ms", f"{row['growth']:.2f}")
        for tool, row in results.items()
    )
    return table(("Tool", "Executions", "CPU for each", "Last quarter over first"), rows)
