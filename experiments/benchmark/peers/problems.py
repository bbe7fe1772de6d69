"""The tasks of the comparison, each with the ideas that the scripted server hands out."""

import json
import random
import shutil
import string
from dataclasses import dataclass
from pathlib import Path

from evolve.core.snapshot import Snapshot
from evolve.task.load import load_task
from evolve.task.spec import Fitness, TaskSpec
from evolve.task.starters import starter_ideas

EXAMPLES = Path(__file__).resolve().parents[2] / "tasks"
SETTINGS = 40  # lines in a toy program


@dataclass(frozen=True)
class ScriptedIdea:
    title: str
    rationale: str
    after: Snapshot  # the baseline with this idea alone


@dataclass(frozen=True)
class Problem:
    """`folder` is a task without starter ideas, whose `score.py` has a function `score(seed)`."""

    folder: Path
    goal: str
    minimize: bool
    baseline: Snapshot
    ideas: tuple[ScriptedIdea, ...]


def example(name: str, work: Path) -> Problem:
    """An example task, less its held-out check: the peers have none, and it would cost executions."""
    task = load_task(EXAMPLES / name)
    folder = work / "tasks" / name
    task.unpack(folder)
    shutil.rmtree(folder / "ideas")
    ideas = [ScriptedIdea(i.title, i.rationale, i.applied(task, task.baseline)) for i in starter_ideas(task).values()]
    _write_task_file(folder, task.spec)
    return Problem(folder, task.spec.goal, bool(task.spec.fitness.minimize), task.baseline, tuple(ideas))


def toy(name: str, scorer: str, ideas: int, work: Path) -> Problem:
    """A program of numbered settings, of which each idea changes one. `scorer` is the text of `score.py`."""
    lines = [f"setting{number} = 0.5\n" for number in range(SETTINGS)]
    folder = work / "tasks" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.py").write_text("".join(lines))
    (folder / "score.py").write_text(scorer)
    fitness = Fitness(function="score.py:score", maximize=("score",))
    spec = TaskSpec(goal="Raise the score.", editable=("program.py",), fitness=fitness)
    _write_task_file(folder, spec)
    rng = random.Random(0)
    scripted = tuple(_toy_idea(lines, number % SETTINGS, rng) for number in range(ideas))
    return Problem(folder, spec.goal, False, _toy_program(lines), scripted)


def _toy_idea(lines: list[str], setting: int, rng: random.Random) -> ScriptedIdea:
    # Made-up words, so that no tool takes one idea for a repeat of another.
    words = ["".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(12)]
    changed = [*lines[:setting], f"setting{setting} = {rng.random():.6f}\n", *lines[setting + 1 :]]
    return ScriptedIdea(" ".join(words[:4]).capitalize(), " ".join(words[4:]).capitalize(), _toy_program(changed))


def _toy_program(lines: list[str]) -> Snapshot:
    return Snapshot({"program.py": "".join(lines).encode()})


def _write_task_file(folder: Path, spec: TaskSpec) -> None:
    keys = {
        "goal": spec.goal,
        "editable": spec.editable,
        "fitness.function": "score.py:score",
        "fitness.minimize" if spec.fitness.minimize else "fitness.maximize": "score",
        "environment.python": "self",
        **{f"knobs.{name}": bounds for name, bounds in spec.knobs.items()},
    }
    (folder / "evolve.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
