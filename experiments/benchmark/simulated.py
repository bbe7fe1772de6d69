"""The search against greedy and best-of-n in simulated worlds, and what each of its parts earns."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from evolve.core.settings import Settings
from evolve.experiments.benchmark.simulate import Simulation, simulate
from evolve.experiments.benchmark.worlds import KINDS, World
from evolve.search.config import SearchConfig

FIRST_SEED = 1000  # the search was tuned on lower seeds,
UNSEEN = ("mixed", "fragile", "sparse")  # and never on these kinds of world
VARIANTS = {
    "evolve without recombination": SearchConfig(recombine=False),
    "evolve without surrogate": SearchConfig(use_surrogate=False),
    "evolve without pruning": SearchConfig(prune=False),
    "evolve without knobs": SearchConfig(tune=False),
}


class Scenario(NamedTuple):
    title: str
    noise: float
    workers: int
    executions: int
    ideas: int
    starters: bool


SCENARIOS = (
    Scenario("New ideas without end, noise 1, 8 workers, 100 executions", 1.0, 8, 100, 150, False),
    Scenario("New ideas without end, no noise, 1 worker, 100 executions", 0.0, 1, 100, 150, False),
    Scenario("32 starter ideas, noise 1, 4 workers, 80 executions", 1.0, 4, 80, 32, True),
)


def measure(seeds: int = 3) -> dict[str, Any]:
    """Run each scenario on `seeds` worlds of every kind. The result is ready for JSON."""
    worlds = [(kind, FIRST_SEED + seed) for kind in KINDS if kind != "null" for seed in range(seeds)]
    scenarios = [_compare(scenario, worlds) for scenario in SCENARIOS]
    knobs = {scenario.title: _worth_of_knobs(scenario, len(worlds)) for scenario in SCENARIOS}
    return {"worlds": len(worlds), "scenarios": scenarios, "knobs": knobs}


def markdown(results: dict[str, Any]) -> str:
    lines = [
        f"| Scenario ({results['worlds']} worlds each) | Strategy | True gain | Over greedy (95%) | On unseen kinds |",
        "|---|---|---|---|---|",
    ]
    for scenario in results["scenarios"]:
        for place, (name, row) in enumerate(scenario["strategies"].items()):
            title = "" if place else scenario["title"]
            lines.append(f"| {title} | {name} | {row['gain']:.1f} | {_ratio(row)} | {row['unseen']:.2f} |")
    lines += ["", "| Where three ideas in ten set a number | True gain with knobs, over that without |", "|---|---|"]
    lines += [f"| {title} | {_ratio(row)} |" for title, row in results["knobs"].items()]
    return "\n".join(lines) + "\n"


def _ratio(row: dict[str, Any]) -> str:
    return f"{row['ratio']:.2f} ({row['interval'][0]:.2f} to {row['interval'][1]:.2f})"


def _run(
    scenario: Scenario, kind: str, seed: int, strategy: str = "evolve", config: SearchConfig | None = None
) -> Simulation[World]:
    settings = Settings(executions=scenario.executions, workers=scenario.workers, seed=seed, strategy=strategy)
    return simulate(World(kind, seed, scenario.ideas, scenario.noise), settings, scenario.starters, config)


def _compare(scenario: Scenario, worlds: Sequence[tuple[str, int]]) -> dict[str, Any]:
    gains: dict[str, list[float]] = defaultdict(list)
    for kind, seed in worlds:
        runs = {strategy: _run(scenario, kind, seed, strategy) for strategy in ("evolve", "greedy", "best-of-n")}
        if scenario.noise:
            runs |= {name: _run(scenario, kind, seed, config=config) for name, config in VARIANTS.items()}
        for name, run in runs.items():
            gains[name].append(run.gain)
    unseen = [place for place, (kind, _) in enumerate(worlds) if kind in UNSEEN]
    rows = {name: _against(ours, gains["greedy"], unseen) for name, ours in gains.items()}
    return {"title": scenario.title, "strategies": rows}


def _worth_of_knobs(scenario: Scenario, worlds: int) -> dict[str, Any]:
    """Most kinds of world have few numbers to tune, or none."""
    seeds = range(FIRST_SEED, FIRST_SEED + worlds)
    tuned = [_run(scenario, "knobs", seed).gain for seed in seeds]
    return _against(
        tuned, [_run(scenario, "knobs", seed, config=SearchConfig(tune=False)).gain for seed in seeds], unseen=[]
    )


def _against(ours: Sequence[float], theirs: Sequence[float], unseen: Sequence[int]) -> dict[str, Any]:
    """The ratio of mean gains, with an interval from resampling the worlds."""

    def ratio(places: Sequence[int]) -> float:
        return sum(ours[place] for place in places) / max(1e-9, sum(theirs[place] for place in places))

    draw, every = random.Random(0), range(len(ours))
    resampled = sorted(ratio(draw.choices(every, k=len(every))) for _ in range(1000))
    interval = [resampled[25], resampled[-26]]
    return {"gain": fmean(ours), "ratio": ratio(every), "interval": interval, "unseen": ratio(unseen), "gains": ours}
