import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evolve.core.jobs import Job
from evolve.executors.worker import Worker
from evolve.experiments.benchmark.peers.drivers.harness import execute
from evolve.experiments.benchmark.peers.problems import EXAMPLES
from evolve.task.load import load_task
from evolve.task.starters import starter_ideas

LEARNERS = ["digits", "language-model"]
GRID = [[(column + 0.5) / 6, (row + 0.5) / 6, 1 / 12] for row in range(6) for column in range(6)][:26]


def copy(name, tmp_path):
    return Path(shutil.copytree(EXAMPLES / name, tmp_path / name))


def run(folder, command, seed=0):
    environment = {**os.environ, "EVOLVE_SEED": str(seed), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, *command.split()[1:]], cwd=folder, env=environment, capture_output=True)


def printed(finished):
    assert finished.returncode == 0, finished.stderr
    name, value = finished.stdout.decode().splitlines()[-1].split(": ")
    return name, float(value)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_score_follows_the_seed_and_the_held_out_data_is_other_data(name, tmp_path):
    folder = copy(name, tmp_path)
    fitness = load_task(folder).spec.fitness
    first, again, other = (printed(run(folder, fitness.command, seed)) for seed in (1, 1, 2))
    held_out = printed(run(folder, fitness.held_out, 1))
    assert first == again != other
    assert first != held_out
    assert first[0] == held_out[0] == fitness.objectives[0].name


@pytest.mark.parametrize("name", LEARNERS)
def test_the_progress_lines_make_a_curve_that_ends_in_the_score(name):
    task = load_task(EXAMPLES / name)
    outcome = Worker(task).perform(Job(task.baseline, 1))
    assert len(outcome.curve) == outcome.reports == 10
    assert outcome.curve[-1] == outcome.metrics[task.spec.fitness.objectives[0].name]


@pytest.mark.parametrize("name", LEARNERS)
def test_every_starter_idea_applies_also_with_git_and_is_marked_as_model_written(name, tmp_path):
    folder = copy(name, tmp_path)
    task = load_task(folder)
    ideas = starter_ideas(task).values()
    assert len({idea.applied(task, task.baseline).id for idea in ideas}) == len(ideas) >= 25
    assert {idea.source for idea in ideas} == {"model-written"}
    for idea in ideas:
        subprocess.run(["git", "apply", "--check"], input=idea.diff, text=True, cwd=folder, check=True)


@pytest.mark.parametrize("name", LEARNERS)
def test_starter_ideas_help_idle_hurt_and_crash(name):
    task = load_task(EXAMPLES / name)
    sign = task.spec.fitness.objectives[0].sign
    programs = {idea.title: idea.applied(task, task.baseline) for idea in starter_ideas(task).values()}
    baseline = execute(task.origin, task.baseline.files, 0)["score"]
    good, idle, bad = (
        sign * (execute(task.origin, programs[title].files, 0)["score"] - baseline)
        for title in ("Add momentum", "Clip the gradients", "Lower the learning rate")
    )
    crashing = "Rotate training images slightly" if name == "digits" else "Tie the output layer to the embeddings"
    assert good > 0.1 > abs(idle)
    assert bad < -0.1
    assert execute(task.origin, programs[crashing].files, 0) == {}


@pytest.mark.parametrize(
    ("cheat", "complaint"),
    [
        ("return 2 * predicted", "not normalised"),
        ("return predicted * np.nan", "not normalised"),
        ("return predicted[:, :5]", "32 probabilities"),
        ("return (predicted + np.eye(32)[np.roll(windows[:, -1], -1)]) / 2", "not causal"),
    ],
)
def test_the_language_model_cannot_cheat_with_its_probabilities(cheat, complaint, tmp_path):
    folder = copy("language-model", tmp_path)
    honest = (folder / "train.py").read_text()
    (folder / "train.py").write_text(honest[: honest.rindex("return ")] + cheat)
    finished = run(folder, "python score.py")
    assert finished.returncode == 1
    assert complaint in finished.stderr.decode()


def test_the_circles_baseline_passes_its_judge(tmp_path):
    folder = copy("circles", tmp_path)
    fitness = load_task(folder).spec.fitness
    assert run(folder, fitness.command).returncode == 0
    assert printed(run(folder, fitness.judge)) == ("sum_of_radii", pytest.approx(26 / 12))


@pytest.mark.parametrize(
    ("circles", "complaint"),
    [
        (GRID[1:], "exactly 26"),
        ([*GRID, [0.9, 0.9, 0.01]], "exactly 26"),
        ([[math.nan, 0.9, 0.01], *GRID[1:]], "finite"),
        ([[0.9, 0.9, 10**400], *GRID[1:]], "finite"),
        ([["0.9", 0.9, 0.01], *GRID[1:]], "finite"),
        ([[0.9, 0.9, -0.01], *GRID[1:]], "positive radius"),
        ([[0.95, 0.95, 0.05 + 1e-9], *GRID[1:]], "leaves the square"),
        ([[1 / 12 + 1e-9, 1 / 12, 1 / 12], *GRID[1:]], "circles 0 and 1 overlap"),
    ],
)
def test_the_judge_refuses_an_invalid_packing(circles, complaint, tmp_path):
    folder = copy("circles", tmp_path)
    (folder / "circles.json").write_text(json.dumps(circles))
    finished = run(folder, "python judge.py")
    assert (finished.returncode, finished.stdout) == (1, b"")
    assert complaint in finished.stderr.decode()
