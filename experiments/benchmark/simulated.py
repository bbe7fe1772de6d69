"""The search against greedy and best-of-n in simulated worlds, what each of its parts earns, and its honesty."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from evolve.core.records import BASELINE, Credit
from evolve.core.settings import Settings
from evolve.experiments.benchmark.networks import Network
from evolve.experiments.benchmark.simulate import Simulation, drive, measure_in, simulate
from evolve.experiments.benchmark.worlds import KINDS, SPEC, World
from evolve.loop.schedule import Schedule
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Gene, Genes
from evolve.search.ablation import Ablation
from evolve.search.config import SearchConfig

FIRST_SEED = 1000  # the search was tuned on lower seeds,
UNSEEN = ("mixed", "fragile", "sparse")  # and never on these kinds of world
CLEARLY_GOOD = {"twice": 2, "three times": 3}  # in standard deviations of the noise
VARIANTS = {
    "evolve without recombination": SearchConfig(recombine=False),
    "evolve without surrogate": SearchConfig(use_surrogate=False),
    "evolve without knobs": SearchConfig(tune=False),
}

Tallies = defaultdict[str, list[bool]]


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
PURE_NOISE = Scenario("12 starter ideas that do nothing, noise 1, 4 workers, 40 executions", 1.0, 4, 40, 12, True)
NETWORKS = {  # workers, executions, and whether the ideas are starters
    "Starter ideas, 4 workers, 80 executions": (4, 80, True),
    "The same ideas from a model, 1 worker, 60 executions": (1, 60, False),
    "The same, 30 executions": (1, 30, False),
}


def measure(seeds: int = 10, noise_runs: int = 200) -> dict[str, Any]:
    """Run each scenario on `seeds` worlds of every kind. The result is ready for JSON."""
    tallies: Tallies = defaultdict(list)
    worlds = [(kind, FIRST_SEED + seed) for kind in KINDS if kind != "null" for seed in range(seeds)]
    scenarios = [_compare(scenario, worlds, tallies) for scenario in SCENARIOS]
    verdicts = (_run(PURE_NOISE, "null", FIRST_SEED + seed).search.verdict() for seed in range(noise_runs))
    tallies["confirmed on pure noise"] = [verdict.confirmed for verdict in verdicts]
    shares = {name: {"share": fmean(hits), "of": len(hits)} for name, hits in sorted(tallies.items()) if hits}
    knobs = {scenario.title: _worth_of_knobs(scenario, len(worlds)) for scenario in SCENARIOS}
    networks = {title: _on_networks(len(worlds), *sizes) for title, sizes in NETWORKS.items()}
    return {"worlds": len(worlds), "scenarios": scenarios, "knobs": knobs, "networks": networks, "shares": shares}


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
    lines += ["", "| Small networks, really trained | True gain | Over greedy (95%) |", "|---|---|---|"]
    lines += [f"| {title} | {row['gain']:.3f} | {_ratio(row)} |" for title, row in results["networks"].items()]
    lines += ["", "| Honesty | Share | Of |", "|---|---|---|"]
    lines += [f"| {name.capitalize()} | {row['share']:.1%} | {row['of']} |" for name, row in results["shares"].items()]
    return "\n".join(lines) + "\n"


def _ratio(row: dict[str, Any]) -> str:
    return f"{row['ratio']:.2f} ({row['interval'][0]:.2f} to {row['interval'][1]:.2f})"


def _run(
    scenario: Scenario, kind: str, seed: int, strategy: str = "evolve", config: SearchConfig | None = None
) -> Simulation[World]:
    settings = Settings(executions=scenario.executions, workers=scenario.workers, seed=seed, strategy=strategy)
    return simulate(World(kind, seed, scenario.ideas, scenario.noise), settings, scenario.starters, config)


def _compare(scenario: Scenario, worlds: Sequence[tuple[str, int]], tallies: Tallies) -> dict[str, Any]:
    gains: dict[str, list[float]] = defaultdict(list)
    for kind, seed in worlds:
        runs = {strategy: _run(scenario, kind, seed, strategy) for strategy in ("evolve", "greedy", "best-of-n")}
        if scenario.noise:
            runs |= {name: _run(scenario, kind, seed, config=config) for name, config in VARIANTS.items()}
            _check_gains(list(runs.values()), tallies)
            _check_credits(runs["evolve"], tallies)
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


def _on_networks(count: int, workers: int, executions: int, starters: bool) -> dict[str, Any]:
    def gain(seed: int, strategy: str) -> float:
        settings = Settings(executions=executions, workers=workers, seed=seed, strategy=strategy)
        return simulate(Network(seed), settings, starters).gain

    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return _against([gain(seed, "evolve") for seed in seeds], [gain(seed, "greedy") for seed in seeds], unseen=[])


def _against(ours: Sequence[float], theirs: Sequence[float], unseen: Sequence[int]) -> dict[str, Any]:
    """The ratio of mean gains, with an interval from resampling the worlds."""

    def ratio(places: Sequence[int]) -> float:
        return sum(ours[place] for place in places) / max(1e-9, sum(theirs[place] for place in places))

    draw, every = random.Random(0), range(len(ours))
    resampled = sorted(ratio(draw.choices(every, k=len(every))) for _ in range(1000))
    interval = [resampled[25], resampled[-26]]
    return {"gain": fmean(ours), "ratio": ratio(every), "interval": interval, "unseen": ratio(unseen), "gains": ours}


def _check_gains(runs: Sequence[Simulation[World]], tallies: Tallies) -> None:
    for run in runs:
        if (verdict := run.search.verdict()).candidate != BASELINE:
            low, high = verdict.gains[0].interval
            tallies["gain intervals that hold the truth"].append(low <= run.gain <= high)


def _check_credits(run: Simulation[World], tallies: Tallies) -> None:
    verdict = run.search.verdict()
    for truth, low, high in _truths(run, run.search.credits()):
        tallies["the search's own intervals that hold the truth"].append(low <= truth <= high)
        for words, times in CLEARLY_GOOD.items():
            if truth > times * run.world.noise:
                which = f"the search's own intervals, for ideas worth over {words} the noise,"
                tallies[f"{which} that hold the truth"].append(low <= truth <= high)
                tallies[f"{which} that clear zero"].append(low > 0)
    if verdict.candidate != BASELINE:
        ablation = Ablation(run.ledger, SPEC, Settings(seed=run.world.seed), verdict)
        drive(Schedule(run.ledger, SPEC, ablation, run.world.seed), measure_in(run.world), workers=1)
        hits = (low <= truth <= high for truth, low, high in _truths(run, ablation.credits()))
        tallies["ablation intervals that hold the truth"] += hits


def _truths(run: Simulation[World], credits: Sequence[Credit]) -> Iterator[tuple[float, float, float]]:
    """Each credit's true value and interval, where the winner merges and runs both with the idea and without."""
    genes, winner = Genes(run.ledger, SPEC), run.search.verdict().candidate
    carried, builder = genes.of(winner), ProgramBuilder(run.ledger, genes)
    for credit in credits:
        others = [gene for gene in carried if genes.idea(gene.root) != credit.id]
        inside = len(others) < len(carried)
        program = builder.build(winner, others if inside else [*carried, Gene(run.ledger.edits_of(credit.id)[0].id)])
        truth = run.world.truth(program.snapshot) if program else None
        if truth is not None and credit.low is not None and credit.high is not None:
            yield (run.gain - truth if inside else truth - run.gain), credit.low, credit.high
