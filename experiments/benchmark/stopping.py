"""What early stopping saves and loses, in the real search on simulated learning curves."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import numpy as np

from evolve.core.budget import Budget
from evolve.core.jobs import Job, Outcome
from evolve.core.ledger import Ledger
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.evaluators.stopping.monitor import verdict
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.simulate import InstantModel, drive
from evolve.experiments.benchmark.worlds import METRIC, PATH, SPEC
from evolve.search.search import Search

REPORTS = 20
TASKS = {
    "harmful": "Most ideas do clear harm",
    "slow": "The same, but one good idea in three starts slowly",
    "misleading": "The same, but every good idea starts slowly and every bad one fast",
    "unrelated": "The same, but how an idea starts says nothing of its end",
    "close": "Ideas differ by about the noise",
}
_IDEAS = 60
_CLIMB = 30.0  # how much the baseline gains over its training. All scores are in units of a typical good idea.
_NOISE = 0.3  # of an execution, and again of each report
_FIRST_SEED = 1000  # the rule was tried out on lower seeds


@dataclass(frozen=True)
class SimulatedIdea:
    name: str
    effect: float  # on the final score
    head_start: float  # an effect on early values alone, which is gone by the end


@dataclass(frozen=True)
class Training:
    """A task of one of the kinds in `TASKS`. Each idea switches on a line of the program, and their effects add up."""

    kind: str
    seed: int

    @cached_property
    def changes(self) -> list[SimulatedIdea]:
        draw = random.Random(self.seed)
        return [self._invent(f"x{index}", draw) for index in range(_IDEAS)]

    @cached_property
    def baseline(self) -> Snapshot:
        return Snapshot({PATH: "".join(f"{change.name} = off\n" for change in self.changes).encode()})

    def implement(self, change: SimulatedIdea, base: Snapshot) -> Snapshot:
        return Snapshot(
            {PATH: base.files[PATH].replace(f"{change.name} = off".encode(), f"{change.name} = on".encode())}
        )

    def truth(self, snapshot: Snapshot) -> float:
        return sum(change.effect for change in self._active(snapshot))

    def execute(self, job: Job) -> Outcome:
        """A whole execution takes one second. An idea's effect shows in step with the learning."""
        draw = random.Random(f"{job.snapshot.id} {job.seed}")
        final = self.truth(job.snapshot) + draw.gauss(0, _NOISE)
        head_start = sum(change.head_start for change in self._active(job.snapshot))
        curve = []
        for report in range(1, REPORTS + 1):
            learned = math.expm1(-4 * report / REPORTS) / math.expm1(-4)
            curve.append((_CLIMB + final) * learned + head_start * (1 - report / REPORTS) + draw.gauss(0, _NOISE))
        return as_stopped(job, Outcome("ok", {METRIC: curve[-1]}, seconds=1.0, curve=tuple(curve)))

    def _active(self, snapshot: Snapshot) -> list[SimulatedIdea]:
        lines = snapshot.files[PATH].splitlines()
        return [change for change, line in zip(self.changes, lines, strict=True) if line.endswith(b"on")]

    def _invent(self, name: str, draw: random.Random) -> SimulatedIdea:
        lot, size, is_slow = draw.random(), draw.lognormvariate(0, 0.5), draw.random() < 1 / 3
        jitter, unrelated = draw.gauss(0, 0.3), draw.gauss(0, 5)
        harm = 0.5 if self.kind == "close" else 5.0
        effect = size if lot < 0.15 else 0.0 if lot < 0.25 else -harm * size
        head_starts = {
            "slow": -3 * effect * (effect > 0 and is_slow),
            "misleading": -3 * effect,
            "unrelated": unrelated - effect,
        }
        return SimulatedIdea(name, effect, jitter + head_starts.get(self.kind, 0.0))


def as_stopped(job: Job, whole: Outcome) -> Outcome:
    """What a worker would make of a simulated execution of `SPEC`, whose reports are evenly spaced in time."""
    if job.cutoffs:
        for reports in range(2, len(whole.curve)):
            pace, objective = whole.seconds / len(whole.curve), SPEC.fitness.objectives[0]
            if stopped := verdict(job.cutoffs, objective, whole.curve[:reports], reports, reports * pace, pace):
                return stopped
    return whole


def measure(
    seeds: int = 40, budgets: Sequence[int] = (60, 120), kinds: Sequence[str] = tuple(TASKS)
) -> list[dict[str, Any]]:
    """Each task is searched twice with the same cap on executions: with early stopping, and without."""
    rows = []
    for kind in kinds:
        for budget in budgets:
            tasks = [Training(kind, _FIRST_SEED + seed) for seed in range(seeds)]
            on, off = (np.array([_search(task, budget, stops) for task in tasks]).T for stops in (True, False))
            shares = {"seconds": _ratio(on[0], off[0]), "gain": _ratio(on[1], off[1])}
            rows.append({"task": kind, "executions": budget, **shares, "stopped": fmean(on[2]), "wrong": fmean(on[3])})
    return rows


def _search(task: Training, executions: int, stops: bool) -> tuple[float, float, int, int]:
    """Its seconds, its winner's true gain, how many executions it stopped, and how many of those beat all parents."""
    ledger, settings = Ledger(), Settings(executions=executions, workers=1, seed=task.seed)
    spec = SPEC.model_copy(update={"fitness": SPEC.fitness.model_copy(update={"stop_early": stops})})
    ledger.add_candidate(task.baseline)
    search = Search(ledger, spec, settings, Budget(ledger, settings))
    model = InstantModel(ledger, spec, search, settings.seed)
    model.unwritten = [(change.name, partial(task.implement, change)) for change in task.changes]
    drive(model, task.execute, settings.workers)

    def truth(candidate: str) -> float:
        return task.truth(ledger.snapshot(ledger.candidates[candidate].snapshot))

    stopped = [ledger.candidates[each.candidate] for each in ledger.finished if each.status == "stopped"]
    wrong = sum(truth(each.id) > max(map(truth, each.parents)) for each in stopped)
    return sum(each.seconds for each in ledger.finished), truth(search.verdict().candidate), len(stopped), wrong


def _ratio(ours: Any, theirs: Any) -> tuple[float, float]:
    """The ratio of the means of paired samples, and its standard error."""
    ratio = ours.mean() / theirs.mean()
    return float(ratio), float((ours - ratio * theirs).std(ddof=1) / math.sqrt(len(ours)) / theirs.mean())


def markdown(results: list[dict[str, Any]]) -> str:
    rows = (
        (
            TASKS[row["task"]],
            row["executions"],
            *("{:.3f} ± {:.3f}".format(*row[name]) for name in ("seconds", "gain")),
            f"{row['stopped']:.1f}",
            f"{row['wrong']:.2f}",
        )
        for row in results
    )
    return table(("Task", "Executions", "Share of the seconds", "Share of the gain", "Stopped", "Wrongly"), rows)
