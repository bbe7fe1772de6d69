"""Whether the verdict can be believed: on a bad machine, with a flaky scorer, and among ideas that do nothing."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, permutations
from statistics import fmean
from typing import Any

from evolve.core.records import BASELINE, Credit
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.simulate import Simulation, drive, measure_in, simulate
from evolve.experiments.benchmark.worlds import KINDS, SPEC, World, WorldChange
from evolve.loop.schedule import Schedule
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genes
from evolve.search.ablation import Ablation
from evolve.search.config import SearchConfig

FIRST_SEED = 1000  # the search was tuned on lower seeds
BUDGET = 40
IDLE = 12

# What a machine adds to a score whose noise is 1, given a source of chance and how many executions came before.
Machine = Callable[[random.Random, int], float | None]
MACHINES: dict[str, Machine] = {
    "steady": lambda draw, _: draw.gauss(0, 1),
    "slower by ten times the noise with each execution, from halfway": lambda draw, n: draw.gauss(_drift(n), 1),
    "faster in the same way": lambda draw, n: draw.gauss(-_drift(n), 1),
    "faster by three times the noise, once the search is over": lambda draw, n: draw.gauss(3 * (n >= BUDGET - 4), 1),
    "heavy-tailed (Pareto, shape 1.5)": lambda draw, _: -draw.paretovariate(1.5),
}
FLAKY: Machine = lambda draw, n: None if n and draw.random() < 0.3 else draw.gauss(0, 1)  # noqa: E731

Figures = defaultdict[str, list[float]]


def _drift(executions: int) -> float:
    return -10.0 * max(0, executions - BUDGET // 2)


@dataclass(frozen=True)
class Planted(World):
    """Ideas whose effects add up. All but a few do nothing."""

    effects: Sequence[float] = ()
    machine: Machine = MACHINES["steady"]
    _clock: Iterator[int] = field(default_factory=count)

    @property
    def changes(self) -> list[WorldChange]:
        effects = random.Random(self.seed).sample([*self.effects, *[0.0] * IDLE], len(self.effects) + IDLE)
        return [WorldChange(f"x{line}", line, effect) for line, effect in enumerate(effects)]

    def score(self, snapshot: Snapshot, seed: int) -> float | None:
        before = next(self._clock)
        added = self.machine(random.Random(f"{self.seed} {before}"), before)
        return None if added is None else added + (self.truth(snapshot) or 0.0)


def measure(runs: int = 120) -> dict[str, Any]:
    """Each figure is a mean over runs, or over their ideas."""
    figures: Figures = defaultdict(list)
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    for name, machine in MACHINES.items():
        # A false gain is rare, so its rate needs more runs.
        verdicts = (_planted(FIRST_SEED + run, (), machine).search.verdict() for run in range(3 * runs))
        figures[f"False gains confirmed. Machine: {name}"] = [verdict.confirmed for verdict in verdicts]
    for seed in seeds[: max(1, runs // 4)]:
        _flaky(seed, figures)
        _passengers(seed, figures)
    kinds = [kind for kind in KINDS if kind != "null"]
    for seed in seeds:
        world = World(kinds[seed % len(kinds)], seed, 24, noise=1.0)
        _credit(simulate(world, Settings(executions=60, workers=4, seed=seed), starters=True), figures)
    return {name: {"mean": fmean(values), "of": len(values)} for name, values in figures.items()}


def markdown(results: dict[str, Any]) -> str:
    rows = [
        (name, f"{row['mean']:.2f}" if name.startswith("Mean") else f"{row['mean']:.1%}", row["of"])
        for name, row in results.items()
    ]
    return table(("", "Result", "Of"), rows)


def _planted(
    seed: int, effects: Sequence[float], machine: Machine, budget: int = BUDGET, config: SearchConfig | None = None
) -> Simulation[World]:
    world: World = Planted("null", seed, 0, 1.0, effects, machine)
    return simulate(world, Settings(executions=budget, workers=1, seed=seed), True, config)


def _flaky(seed: int, figures: Figures) -> None:
    run = _planted(seed, (18.0,), FLAKY, 60)
    verdict = run.search.verdict()
    figures["A gain of 18 confirmed, where 30% of executions fail"].append(verdict.confirmed and run.gain > 0)
    figures["The scorer called flaky there"].append(any("flaky" in note for note in verdict.notes))


def _passengers(seed: int, figures: Figures) -> None:
    for effects in ((2.0, 3.0, 4.0), (5.0, 10.0, 15.0)):
        for prune in (True, False):
            run = _planted(seed, effects, MACHINES["steady"], 60, SearchConfig(prune=prune))
            idle = {change.name for change in run.world.changes if not change.effect}
            carried = [idea.title for idea in run.ledger.ideas_in(run.search.verdict().candidate)]
            case = f"real effects of {effects[0]:g}, {effects[1]:g} and {effects[2]:g}" + ", without pruning" * (
                not prune
            )
            figures[f"Mean idle ideas in the winner: {case}"].append(len(idle.intersection(carried)))
            figures[f"Share of the gain kept: {case}"].append(run.gain / sum(effects))


def _credit(run: Simulation[World], figures: Figures) -> None:
    verdict = run.search.verdict()
    if verdict.candidate == BASELINE:
        return
    low, high = verdict.gains[0].interval
    figures["Gain intervals that hold the truth"].append(low <= run.gain <= high)
    figures["Real gains confirmed"] += [verdict.confirmed] * (run.gain > 0)
    credits = run.search.credits()
    for truth, low, high in _true_effects(run, credits):
        figures["Effect intervals that hold the truth"].append(low <= truth <= high)
        if truth > 2 * run.world.noise:
            figures["The same, for ideas worth over twice the noise"].append(low <= truth <= high)
            figures["Those that clear zero"].append(low > 0)
    shares = {credit.id: credit.share for credit in credits if credit.share is not None}
    if run.world.seed % 3:
        return
    ablation = Ablation(run.ledger, SPEC, Settings(seed=run.world.seed), verdict)
    drive(Schedule(run.ledger, SPEC, ablation, run.world.seed), measure_in(run.world), workers=1)
    hits = (low <= truth <= high for truth, low, high in _true_effects(run, ablation.credits()))
    figures["Effect intervals that hold the truth, after ablation"] += hits
    truths = _true_shares(run)
    even = dict.fromkeys(truths, verdict.gains[0].gain / len(shares))
    for name, found in (("", shares), (", after ablation", ablation.shares()), (", if all were equal", even)):
        figures[f"Mean error of a share{name}"] += [abs(found[idea] - truth) for idea, truth in truths.items()]


def _true_effects(run: Simulation[World], credits: Sequence[Credit]) -> Iterator[tuple[float, float, float]]:
    """Each credit's true value and interval, where the winner merges and runs both with the idea and without."""
    genes, winner = Genes(run.ledger, SPEC), run.search.verdict().candidate
    roots, builder = {genes.idea(gene.root): gene.root for gene in genes.of(winner)}, ProgramBuilder(run.ledger, genes)
    for credit in credits:
        if inside := credit.id in roots:
            program = builder.without(winner, [roots[credit.id]])
        else:
            program = builder.introduce(winner, run.ledger.edits_of(credit.id)[0].id)
        truth = run.world.truth(program.snapshot) if program else None
        if truth is not None and credit.low is not None and credit.high is not None:
            yield (run.gain - truth if inside else truth - run.gain), credit.low, credit.high


def _true_shares(run: Simulation[World]) -> dict[str, float]:
    """Shapley values over all orders, or 200 random ones. Empty if some set of the winner's ideas crashes."""
    genes, winner = Genes(run.ledger, SPEC), run.search.verdict().candidate
    carried, builder, draw = genes.of(winner), ProgramBuilder(run.ledger, genes), random.Random(0)
    orders = (
        list(permutations(carried)) if len(carried) < 6 else [draw.sample(carried, len(carried)) for _ in range(200)]
    )
    values: dict[frozenset[object], float | None] = {}
    totals: defaultdict[str, float] = defaultdict(float)
    for order in orders:
        before = 0.0
        for size, gene in enumerate(order, 1):
            if (key := frozenset[object](order[:size])) not in values:
                program = builder.build(BASELINE, order[:size])
                values[key] = run.world.truth(program.snapshot) if program else None
            if (value := values[key]) is None:
                return {}
            totals[genes.idea(gene.root)] += (value - before) / len(orders)
            before = value
    return totals
