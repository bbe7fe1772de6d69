"""Users' own fitness, operators, proxy and coding agent."""

import pytest

import evolve
from tests.support.tasks import MODEL, TOML, switches_task

PLUGINS = """
import random

def flip(files, seed):
    name = random.Random(seed).choice("abcd")
    return f"Flip {name}", {"model.py": files["model.py"].replace(f"{name} = False", f"{name} = True")}

def guess(idea):
    return len(idea.title)
"""


def test_functions_passed_from_python_run_on_the_workers(launch, on_ray, tmp_path):
    weights = {"a": 5, "d": 7}

    def fitness(seed):
        text = open("model.py").read()  # noqa: SIM115
        return {"score": sum(gain for name, gain in weights.items() if f"{name} = True" in text), "feedback": "Fine."}

    def operator(files, seed):
        return {"model.py": files["model.py"].replace("d = False", "d = True")}

    run = launch(switches_task(tmp_path / "task", "a"), fitness=fitness, operators=[operator], proxy=lambda idea: 1.0)
    assert run.status()["best"]["gain"] == 12
    assert run.show("e1")["feedback"] == "Fine."
    assert run.resume(executions=40)["best"]["gain"] == 12


def test_functions_named_in_the_task_file_are_used(launch, decisions_only, tmp_path):
    toml = TOML + "[plugins]\noperators = ['mine.py:flip']\nproxy = 'mine.py:guess'\n"
    run = launch(switches_task(tmp_path / "task", "", toml=toml, files={"mine.py": PLUGINS}), executions=40)
    assert run.status()["best"]["gain"] == 6
    assert {idea["source"] for idea in run.ideas()} == {"mine.py:flip"}


@pytest.mark.parametrize(
    ("operator", "message"), [(lambda files, seed: 1 / 0, "ZeroDivisionError"), (lambda files, seed: 3, "returns")]
)
def test_a_broken_operator_stops_the_run_with_its_error(launch, operator, message):
    with pytest.raises(evolve.RunError, match=f"operator.*{message}"):
        launch(operators=[operator])


def test_an_operator_is_held_to_the_editable_files(launch, tmp_path):
    run = launch(
        switches_task(tmp_path / "task", ""), operators=[lambda files, seed: {"score.py": "print('score: 99')"}]
    )
    assert (run.ideas(), run.status()["best"]["gain"]) == ([], 0)
    assert "not editable" in run.status()["warnings"][0]


def test_a_coding_agent_implements_an_idea_in_words(launch, on_ray, tmp_path):
    agent = """grep -q "switch b" "$EVOLVE_IDEA_FILE" && sed -i "s/b = False/b = True/" model.py"""
    files = {"ideas/words.md": "# Use switch b\n"}
    run = launch(switches_task(tmp_path / "task", "", toml=f"{TOML}[agent]\ncommand = '{agent}'\n", files=files))
    assert (run.status()["best"]["ideas"], run.status()["best"]["gain"]) == (["Use switch b"], 2)
    assert (tmp_path / "task/model.py").read_text() == MODEL
