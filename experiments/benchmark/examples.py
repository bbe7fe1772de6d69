"""The search against keep-if-better on the two example tasks, in seconds of real execution."""

import json
import random
import re
import shutil
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import evolve
from evolve.core.jobs import Job, Outcome
from evolve.core.snapshot import Snapshot
from evolve.executors.worker import Worker
from evolve.experiments.benchmark.peers.problems import EXAMPLES, ScriptedIdea, example
from evolve.experiments.benchmark.peers.source import ScriptedIdeas
from evolve.experiments.benchmark.peers.tables import table
from evolve.experiments.benchmark.peers.tools import save
from evolve.experiments.benchmark.rivals import keep_if_better
from evolve.task.load import load_task

TASKS = {"digits": 30, "language-model": 40}  # our executions, which take about half the seconds of the rival's
RIVAL, OURS = "Keep-if-better, one fixed seed", "idea-evolve"
RIVAL_EXECUTIONS = 60
TRUE_SEEDS = 4  # for each run's winner


@dataclass
class Example:
    """An example task as the rivals see one. It adds up the seconds of its executions."""

    folder: Path
    ideas: ScriptedIdeas
    seconds: float = 0.0
    _worker: Worker = field(init=False)

    def __post_init__(self) -> None:
        task = load_task(self.folder)
        self._worker, self.objective = Worker(task), task.spec.fitness.objectives[0]
        self.baseline, self.changes = task.baseline, list(self.ideas.ideas.values())

    def implement(self, change: ScriptedIdea, base: Snapshot) -> Snapshot:
        return self.ideas.implement(change, base)

    def score(self, snapshot: Snapshot, seed: int) -> float | None:
        outcome = cast(Outcome, self._worker.perform(Job(snapshot, seed)))
        self.seconds += outcome.seconds
        return self.objective.sign * outcome.metrics[self.objective.name] if outcome.status == "ok" else None

    def truth(self, snapshot: Snapshot) -> float:
        """In the task's own sign, on seeds that no search draws."""
        return self.objective.sign * fmean(self.score(snapshot, 2**31 + n) or 0.0 for n in range(TRUE_SEEDS))


def measure(work: Path, seeds: int = 16) -> dict[str, Any]:
    """The true score and the seconds of each run, by task and entrant. Finished runs are kept in `work`."""
    results: dict[str, dict[str, list[Any]]] = {name: {} for name in TASKS}
    for seed in range(seeds):
        for name in TASKS:
            for tool, executions in ((RIVAL, RIVAL_EXECUTIONS), (OURS, TASKS[name])):
                saved = work / "examples" / f"{name}-{tool}-{executions}-{seed}.json"
                if not saved.exists():
                    save(saved, _run(name, tool, executions, seed, work))
                results[name].setdefault(f"{tool}, {executions} executions", []).append(json.loads(saved.read_text()))
    return results


def markdown(results: dict[str, Any]) -> str:
    rows = []
    for name, entrants in results.items():
        rival = next(iter(entrants.values()))
        for entrant, runs in entrants.items():
            scores = [run["score"] for run in runs]
            error = (fmean((score - fmean(scores)) ** 2 for score in scores) / max(1, len(scores) - 1)) ** 0.5
            seconds = sum(run["seconds"] for run in runs) / sum(run["seconds"] for run in rival)
            rows.append((name, entrant, f"{fmean(scores):.3f} ± {error:.3f}", f"{seconds:.2f}"))
    return table(("Task", "Tool", "True score", "Seconds, over the rival's"), rows)


def _run(name: str, tool: str, executions: int, seed: int, work: Path) -> dict[str, float]:
    world = Example(_copy(name, seed, work), ScriptedIdeas(example(name, work), seed))
    if tool == RIVAL:
        *_, winner = islice(keep_if_better(world, seed, workers=1, fixed=True), executions)
        seconds = world.seconds
    else:
        db = f"sqlite:///{world.folder.parent}/runs.db"
        run = evolve.run(world.folder, db=db, executions=executions, workers=1, seed=seed)
        run.export(world.folder.parent / "winner")
        winner = Snapshot({path: (world.folder.parent / "winner" / path).read_bytes() for path in world.baseline.files})
        seconds = sum(execution["seconds"] for execution in run.executions())
    return {"seconds": seconds, "score": world.truth(winner)}


def _copy(name: str, seed: int, work: Path) -> Path:
    """The task with its starter ideas in a seeded order, and without the held-out check, which the rival lacks."""
    shutil.rmtree(work / "example", ignore_errors=True)
    folder = Path(shutil.copytree(EXAMPLES / name, work / "example" / name))
    (folder / "evolve.toml").write_text(re.sub(r"(?m)^held_out.*\n", "", (folder / "evolve.toml").read_text()))
    ideas = sorted((folder / "ideas").iterdir())
    for place, idea in enumerate(random.Random(seed).sample(ideas, len(ideas))):
        idea.rename(idea.with_name(f"{place:03}-{idea.name}"))
    return folder
