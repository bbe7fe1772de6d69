"""The true score of what each tool returns on the example tasks, at equal executions."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.peers.drivers.harness import execute
from evolve.experiments.benchmark.peers.problems import Problem, example
from evolve.experiments.benchmark.peers.tables import mean_and_margin, table
from evolve.experiments.benchmark.peers.tools import OURS, PEERS, Cell, result, save

TASKS = {"digits": "accuracy", "language-model": "bits per character"}
FRESH_SEEDS = 8  # for each run's winner


def measure(work: Path, executions: int = 60, seeds: int = 10) -> dict[str, Any]:
    entrants = [*((tool, executions) for tool in (*PEERS, "greedy", OURS)), (OURS, executions // 2)]
    results = {}
    for name in TASKS:
        problem = example(name, work)
        results[name] = {
            "minimize": problem.minimize,
            "baseline": fmean(_true_score(problem, problem.baseline, seed, work) for seed in range(seeds)),
            "rows": [_row([Cell(tool, problem, cap, seed) for seed in range(seeds)], work) for tool, cap in entrants],
        }
    return results


def markdown(results: dict[str, Any]) -> str:
    return "\n".join(_section(name, task) for name, task in results.items())


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (name, task) in zip(figure.subplots(1, len(results), sharey=True), results.items(), strict=True):
        rows = task["rows"]
        for place, row in enumerate(rows):
            mean, margin = mean_and_margin(row["true"])
            axes.plot(row["true"], [place] * len(row["true"]), ".", color="0.7", label="one run, true")
            axes.errorbar(mean, place, xerr=margin, fmt="o", color="C0", capsize=4, label="mean, 95% interval")
            axes.plot(fmean(row["claimed"]), place, "x", color="C3", zorder=3, label="mean claimed")
        axes.set_yticks(range(len(rows)), [f"{row['tool']}, {row['budget']} executions" for row in rows])
        axes.set(title=name, xlabel=f"{TASKS[name]} (better to the right)", ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_inverted(task["minimize"])
    handles, labels = figure.axes[0].get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def _row(cells: list[Cell], work: Path) -> dict[str, Any]:
    runs = [result(cell, work) for cell in cells]
    winners = [Snapshot({path: text.encode() for path, text in run.files.items()}) for run in runs]
    return {
        "tool": cells[0].tool,
        "budget": cells[0].executions,
        "used": fmean(len(run.executions) for run in runs),
        "claimed": [run.claimed for run in runs],
        "true": [_true_score(c.problem, winner, c.seed, work) for c, winner in zip(cells, winners, strict=True)],
    }


def _true_score(problem: Problem, program: Snapshot, seed: int, work: Path) -> float:
    """Every tool's run with this seed is scored on the same fresh seeds, from 2**31 up, where no search draws."""
    saved = work / "scores" / f"{program.id}-{seed}.json"
    if not saved.exists():
        first = 2**31 + seed * FRESH_SEEDS
        save(saved, [execute(problem.folder, program.files, first + n)["score"] for n in range(FRESH_SEEDS)])
    return fmean(json.loads(saved.read_text()))


def _section(name: str, task: dict[str, Any]) -> str:
    sign = -1 if task["minimize"] else 1
    rival = max((row for row in task["rows"] if row["tool"] in PEERS), key=lambda row: sign * fmean(row["true"]))
    rows = [
        (
            row["tool"],
            f"{row['used']:.0f} of {row['budget']}",
            "{:.3f} ± {:.3f}".format(*mean_and_margin(row["true"])),
            f"{fmean(row['claimed']):.3f}",
            _lead(row["claimed"], row["true"], sign),
            "" if row is rival else _lead(row["true"], rival["true"], sign),
        )
        for row in task["rows"]
    ]
    header = ("Tool", "Executions used", "True score", "Claimed", "Overstated by", f"Better than {rival['tool']} by")
    about = f"{TASKS[name]}, {'lower' if task['minimize'] else 'higher'} is better"
    return f"**{name}**: {about}. The baseline scores {task['baseline']:.3f}.\n\n{table(header, rows)}"


def _lead(ones: list[float], others: list[float], sign: int) -> str:
    differences = [sign * (one - other) for one, other in zip(ones, others, strict=True)]
    return "{:+.3f} ± {:.3f}".format(*mean_and_margin(differences))
