"""The search against its rivals, on tables of real results and on small networks that are really trained."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean, stdev

from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.errors import InputError
from evolve.experiments.benchmark.networks import Network
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.peers.tools import save
from evolve.experiments.benchmark.rivals import WithOptions, keep_if_better, with_optuna
from evolve.experiments.benchmark.simulate import simulate
from evolve.experiments.benchmark.table_world import TableWorld

FIRST_SEED = 5000  # the search was tuned on lower seeds
BUDGETS = (30, 60, 120)
WORKERS = (1, 8)
OURS, NETWORKS = "idea-evolve", "networks"
RIVALS: dict[str, Callable[[WithOptions, int, int], Iterator[Snapshot]]] = {
    "Keep-if-better, fresh seeds": partial(keep_if_better, fixed=False),
    "Keep-if-better, one fixed seed": partial(keep_if_better, fixed=True),
    "Optuna's TPE": partial(with_optuna, sampler="TPESampler"),
    "Optuna's GP": partial(with_optuna, sampler="GPSampler"),
}
SLOW = "Optuna's GP"  # it takes a hundred times as long as the others, and gets a third of the seeds

Gains = dict[str, dict[str, list[list[float]]]]  # by tool, task, seed and budget


def measure(work: Path, tables: Path | None, seeds: int = 24) -> dict[int, Gains]:
    """The true gains, by the number of workers. Finished runs are kept in `work`."""
    paths = sorted(tables.glob("*.csv.gz")) if tables else []
    if not paths:
        raise InputError("Give --tables a folder of *.csv.gz files. docs/benchmarks/tables.md describes them.")
    tasks: dict[str, Callable[[int], WithOptions]] = {p.name.split(".")[0]: partial(TableWorld, p) for p in paths}
    tasks[NETWORKS] = Network

    def runs(tool: str, task: str, workers: int) -> Iterator[list[float]]:
        for seed in range(FIRST_SEED, FIRST_SEED + (max(2, seeds // 3) if tool == SLOW else seeds)):
            saved = work / "tables" / f"{tool}-{task}-{workers}-{seed}.json"
            if not saved.exists():
                save(saved, gains(tool, tasks[task](seed), seed, workers))
            yield json.loads(saved.read_text())

    return {w: {tool: {task: list(runs(tool, task, w)) for task in tasks} for tool in (*RIVALS, OURS)} for w in WORKERS}


def gains(tool: str, world: WithOptions, seed: int, workers: int) -> list[float]:
    """For each budget. A rival does not plan for its budget, so one run of it serves all."""
    if tool == OURS:
        return [simulate(world, Settings(executions=b, workers=workers, seed=seed), True).gain for b in BUDGETS]
    bests = list(islice(RIVALS[tool](world, seed, workers), max(BUDGETS)))
    return [world.truth(bests[budget - 1]) or 0.0 for budget in BUDGETS]


def markdown(results: dict[int, Gains]) -> str:
    columns = [(workers, place) for workers in results for place in range(len(BUDGETS))]
    heads = [f"{BUDGETS[place]}, {workers} worker{'s' * (workers > 1)}" for workers, place in columns]
    tools = next(iter(results.values()))
    tables = [task for task in tools[OURS] if task != NETWORKS]

    def mean(tool: str, workers: int, place: int) -> str:
        by_task = [[run[place] for run in results[workers][tool][task]] for task in tables]
        error = sum(_error(each) ** 2 for each in by_task) ** 0.5 / len(by_task)
        return f"{fmean(map(fmean, by_task)):.2f} ± {error:.2f}"

    def lead(task: str, workers: int, place: int) -> str:
        each = {tool: [run[place] for run in runs[task]] for tool, runs in results[workers].items()}
        ours = each.pop(OURS)
        leads = min(
            ([one - other for one, other in zip(ours, theirs, strict=False)] for theirs in each.values()), key=fmean
        )
        text = f"{fmean(ours):.2f} ({fmean(leads):+.2f} ± {_error(leads):.2f})"
        return f"**{text}**" if fmean(leads) < -2 * _error(leads) else text

    means = [(tool, *(mean(tool, *column) for column in columns)) for tool in tools]
    leads = [(task, *(lead(task, *column) for column in columns)) for task in tools[OURS]]
    return "\n".join(
        [
            table(("Mean share over the tables", *heads), means),
            table(("Ours (lead over the best rival)", *heads), leads),
        ]
    )


def _error(values: Sequence[float]) -> float:
    return float(stdev(values) / len(values) ** 0.5)
