"""The proxy on real logs, and what it and a screening stage save in simulated runs."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evolve.evaluators.proxy.ranks import Array
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.proxy_logs import measure_logs
from evolve.experiments.benchmark.proxy_runs import Arm, ArmResult, simulate
from evolve.experiments.benchmark.worlds import World

KINDS = ("interacting", "saturating", "knobs", "mixed", "sparse")  # the rules were tried out on the other kinds
NOISES = (0.3, 1.0)
PLAIN_CAPS = (0.6, 1.0, 1.5)  # times the budget; the curve through them prices any gain
# A screening counts as an execution, so each arm's cap is set to bring its cost near the budget.
ARMS = {
    "Proxy": (Arm(proxy=True), 1.0),
    "Stage": (Arm(stage=True), 2.4),
    "Both": (Arm(proxy=True, stage=True), 2.4),
    "Both, no signal": (Arm(proxy=True, stage=True, signal=False), 1.2),
}
_FIRST_SEED = 1000
_LOG_FIGURES = ("ridge", "spearman", "shuffled", "in_units", "auc", "auc_worst", "within_spread")


def measure(
    logs: Path = Path("../shared/data/logs/clean"), seeds: int = 16, budget: int = 100, kinds: Sequence[str] = KINDS
) -> dict[str, Any]:
    """The logs are left out where their folder is absent."""
    runs: dict[float, list[dict[Any, ArmResult]]] = {noise: [] for noise in NOISES}
    for place, (_, kind, noise) in enumerate(product(range(seeds), kinds, NOISES)):
        world = World(kind, _FIRST_SEED + place, 3 * budget, noise)
        plain = {cap: simulate(world, Arm(), round(cap * budget)) for cap in PLAIN_CAPS}
        arms = {name: simulate(world, arm, round(cap * budget)) for name, (arm, cap) in ARMS.items()}
        runs[noise].append({**plain, **arms})
    groups = {"all": [run for own in runs.values() for run in own], **{f"{noise:g}": runs[noise] for noise in NOISES}}
    return {
        "logs": measure_logs(logs, shuffles=5) if logs.is_dir() else [],
        "plain": [_summary([run[cap] for run in groups["all"]]) for cap in PLAIN_CAPS],
        "arms": [{"arm": name, "noise": noise, **_compare(groups[noise], name)} for name in ARMS for noise in groups],
    }


def _summary(results: list[ArmResult]) -> dict[str, float | None]:
    known = {name: [v for each in results if (v := getattr(each, name)) is not None] for name in vars(results[0])}
    return {"runs": len(results), **{name: fmean(values) if values else None for name, values in known.items()}}


def _compare(runs: list[dict[Any, ArmResult]], arm: str) -> dict[str, Any]:
    """Against the plain search on the same worlds, with 95% intervals from resampling those worlds."""
    points = np.array([[(run[key].cost, run[key].gain) for key in (*PLAIN_CAPS, arm)] for run in runs])
    samples = np.random.default_rng(0).integers(len(runs), size=(1000, len(runs)))
    intervals = np.quantile([against_plain(points[sample].mean(axis=0)) for sample in samples], (0.025, 0.975), axis=0)
    saved, gained = np.vstack([against_plain(points.mean(axis=0)), intervals]).T.tolist()
    return {**_summary([run[arm] for run in runs]), "saved": saved, "gained": gained}


def against_plain(points: Array) -> tuple[float, float]:
    """The share of cost saved at equal gain, and of gain added at equal cost.

    `points` are (cost, gain): the plain search's in rising order, and last the arm's. The plain curve is straight
    between its points, starts at the origin, and goes on beyond its last point at its mean slope.
    """
    (cost, gain), plain = points[-1], np.vstack([(0, 0), points[:-1], 100 * points[-2]])
    costs, gains = plain[:, 0], np.maximum.accumulate(plain[:, 1])
    return float(1 - cost / np.interp(gain, gains, costs)), float(gain / np.interp(cost, costs, gains) - 1)


def markdown(results: dict[str, Any]) -> str:
    plain = ", ".join(
        f"{row['gain']:.1f} at a cost of {row['cost']:.0f} ({row['ideas']:.0f} ideas)" for row in results["plain"]
    )
    header = ("With", "Noise", "Runs", "Cost", "True gain", "Ideas", "Cost saved at equal gain", "Gain at equal cost")
    arms = table((*header, "Proxy had a say", "Stage's Spearman"), map(_arm_row, results["arms"]))
    return f"{_logs_table(results['logs'])}\nWith neither proxy nor stage, the true gain is {plain}.\n\n{arms}"


def _arm_row(row: dict[str, Any]) -> tuple[object, ...]:
    shares = ("{:+.0%} ({:+.0%} to {:+.0%})".format(*row[name]) for name in ("saved", "gained"))
    means = (f"{row['cost']:.0f}", f"{row['gain']:.1f}", f"{row['ideas']:.0f}")
    agreement = "-" if row["stage_spearman"] is None else f"{row['stage_spearman']:.2f}"
    return (row["arm"], row["noise"], row["runs"], *means, *shares, f"{row['had_say']:.0%}", agreement)


def _logs_table(logs: list[dict[str, Any]]) -> str:
    if not logs:
        return "The public logs were not found, and were left out.\n"
    groups = {f"{log['log']} ({log['source']})": [log] for log in logs} | {"**Mean**": logs}
    rows = (
        (name, sum(log["predictions"] for log in own), *(f"{fmean(log[f] for log in own):.3f}" for f in _LOG_FIGURES))
        for name, own in groups.items()
    )
    header = (
        "Log",
        "Predictions",
        "TF-IDF ridge",
        "Proxy",
        "Shuffled",
        "In units",
        "AUC, better",
        "AUC, worst quarter",
    )
    return table((*header, "Within spread"), rows)
