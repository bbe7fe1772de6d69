"""Small tasks in the form of OpenEvolve, ShinkaEvolve and autoresearch."""

import tomllib

import pytest

from evolve.task.load import load_task
from tests.support.commands import evolve
from tests.support.tasks import idea_file, write_files

# The programs hold no numbers that a run could tune, so only a starter idea can win.
PROGRAM = "# EVOLVE-BLOCK-START\nLOAD = len('xx')\n# EVOLVE-BLOCK-END\n"
EVALUATOR = """
    import runpy

    def evaluate(program_path):
        load = runpy.run_path(program_path)["LOAD"]
        return {"combined_score": float(load), "validity": 1.0 if load <= 10 else 0.0}
"""
CONFIG = """
    max_iterations: 50
    prompt:
      system_message: |
        Carry as much as the bridge bears.
        Mind C:\\new, "quotes" and {braces}: \"\"\"\"
    evaluator:
      timeout: 45
"""
OPENEVOLVE = {"initial_program.py": PROGRAM, "evaluator.py": EVALUATOR, "config.yaml": CONFIG}

SHINKA = {
    "initial.sh": "# EVOLVE-BLOCK-START\nprintf xx | wc -c\n# EVOLVE-BLOCK-END\n",
    "evaluate.py": """
        import argparse, json, pathlib, subprocess

        parser = argparse.ArgumentParser()
        parser.add_argument("--program_path", required=True)
        parser.add_argument("--results_dir", type=pathlib.Path, required=True)
        parser.add_argument("--limit", type=int, required=True)
        given = parser.parse_args()
        load = int(subprocess.check_output(["sh", given.program_path]))
        (given.results_dir / "metrics.json").write_text(json.dumps({"combined_score": load, "public": {"load": load}}))
        (given.results_dir / "correct.json").write_text(json.dumps({"correct": load <= given.limit, "error": None}))
    """,
    "launch.py": """
        from shinka.core import EvolutionConfig

        BRIDGE = "the bridge"
        message = f"Carry as much as {BRIDGE} bears."
        job = LocalJobConfig(eval_program_path="evaluate.py", time="00:01:30", extra_cmd_args={"limit": 10})
        search = EvolutionConfig(task_sys_msg=message, init_program_path=str(HERE / "initial.sh"))
    """,
}

TRAIN = """\
import random
from prepare import measure

random.seed(42)
WIDTH = len('xx')
print(f'val_bpb:  {measure(WIDTH)}')
"""
AUTORESEARCH = {
    "train.py": TRAIN,
    "prepare.py": "import random\n\ndef measure(width):\n    return 1 / width + random.random() / 1000\n",
    "program.md": """
        # Research

        ## Setup
        Make a branch, and run `python prepare.py`.

        ## Experiments
        Start one with `python train.py`. You may edit `train.py`. Do not change `prepare.py`.
        Aim for the lowest **val_bpb**.

        ## The loop
        Commit, and never stop. Kill a run that exceeds 3 minutes.
    """,
}


def init(folder, files):
    found = evolve("init", write_files(folder, files), "--json")
    return found, tomllib.loads((folder / "evolve.toml").read_text())


def winning_file(folder, db, path, before, old, edits):
    """Run the task with one starter idea for each edit, and return the winner's version of the file."""
    ideas = {f"ideas/{n}.md": idea_file(new, before, before.replace(old, new), path) for n, new in enumerate(edits)}
    evolve("run", write_files(folder, ideas), "--name", "trial", "--executions", 16, "--db", db)
    evolve("export", "trial", "--db", db, "--to", folder.parent / "winner")
    return (folder.parent / "winner" / path).read_text()


def test_an_openevolve_task_runs_and_an_invalid_program_does_not_win(tmp_path, db, inline):
    found, keys = init(tmp_path / "task", OPENEVOLVE)
    assert {path.name for path in (tmp_path / "task").iterdir()} == {*OPENEVOLVE, "evolve.toml"}
    assert (found["kind"], found["todo"], keys["fitness"]["timeout"]) == ("OpenEvolve", [], 45)
    assert keys["goal"].startswith('Carry as much as the bridge bears.\nMind C:\\new, "quotes" and {braces}: """"\n')
    assert (keys["editable"], keys["context"]) == (["initial_program.py"], ["evaluator.py"])
    assert "xxxxx" in winning_file(tmp_path / "task", db, "initial_program.py", PROGRAM, "xx", ["xxxxx", "y" * 20])


def test_a_shinka_task_runs_and_an_incorrect_program_does_not_win(tmp_path, db, inline):
    found, keys = init(tmp_path / "task", SHINKA)
    assert (found["kind"], found["todo"], keys["fitness"]["timeout"]) == ("ShinkaEvolve", [], 90)
    assert keys["goal"].startswith("Carry as much as the bridge bears.")
    assert "xxxxx" in winning_file(tmp_path / "task", db, "initial.sh", SHINKA["initial.sh"], "xx", ["xxxxx", "y" * 20])


def test_an_autoresearch_repository_runs(tmp_path, db, inline):
    found, keys = init(tmp_path / "task", AUTORESEARCH)
    assert (found["kind"], found["todo"], keys["fitness"]["timeout"]) == ("autoresearch", [], 180)
    assert (keys["editable"], keys["context"]) == (["train.py"], ["prepare.py"])
    assert keys["fitness"]["seed"] == ["train.py:random.seed(42)"]
    assert "lowest" in keys["goal"]
    assert "branch" not in keys["goal"]
    assert "xxxxx" in winning_file(tmp_path / "task", db, "train.py", TRAIN, "xx", ["xxxxx", "y"])


def test_autoresearch_gets_its_cache_a_gpu_and_uv(tmp_path):
    prepare = 'CACHE = os.path.join(os.path.expanduser("~"), ".cache", "corpus")'
    train = TRAIN + "model.to('cuda')\n"
    _, keys = init(tmp_path, AUTORESEARCH | {"train.py": train, "prepare.py": prepare, "uv.lock": ""})
    assert (keys["data"], keys["resources"]) == (["~/.cache/corpus"], {"gpus": 1})
    assert keys["fitness"]["command"] == "uv run python train.py"


def test_autoresearch_reads_downloaded_kernels_but_not_the_token(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HOME", raising=False)
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    files = AUTORESEARCH | {"train.py": TRAIN + "attention = get_kernel('a/b')  # kept in ~/.cache/huggingface\n"}
    found, keys = init(tmp_path / "usual", files)
    assert keys["data"] == ["~/.cache/huggingface/hub"]
    assert any("Run it once yourself" in note for note in found["notes"])
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    assert "data" not in init(tmp_path / "moved", files)[1]


def test_the_variables_that_an_evaluator_reads_are_named_but_not_passed_on(tmp_path):
    helper = "SIZE = os.getenv('SIZE', 3)\nos.environ['MINE'] = os.environ['PATH'] + os.environ['SPLIT']\n"
    evaluator = "import helper\ndef evaluate(path):\n    return {'score': f(os.environ.get('API_KEY'))}\n"
    found, keys = init(tmp_path, OPENEVOLVE | {"evaluator.py": evaluator, "helper.py": helper})
    assert any(note.startswith("The evaluator reads API_KEY, SIZE, SPLIT.") for note in found["notes"])
    assert "sandbox" not in keys


def test_an_autoresearch_fork_keeps_its_own_files_and_metric(tmp_path):
    instructions = """
        Run `uv run play.py --games 5 > run.log`. The measure is `win_rate` (higher is better).

        **What you can do:**
        - Edit `agent.py`.

        **What you cannot do:**
        - Edit `rules.py`.
    """
    play = "import agent, rules\nprint(f'win_rate: {1}')\nprint(f'seconds: {1}')\n"
    _, keys = init(tmp_path, {"program.md": instructions, "play.py": play, "agent.py": "", "rules.py": ""})
    assert (keys["editable"], keys["context"]) == (["agent.py"], ["play.py", "rules.py"])
    assert (keys["fitness"]["command"], keys["fitness"]["maximize"]) == ("python play.py --games 5", "win_rate")


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"kernel.rs": "// EVOLVE-BLOCK-START\n", "best_program.rs": "// EVOLVE-BLOCK-START\n"}, "kernel.rs"),
        ({"src/query.sql": "-- EVOLVE-BLOCK-START\r\n", "initial_state.py": ""}, "src/query.sql"),
        ({"initial_program.txt": "A prompt."}, "initial_program.txt"),
        ({"solver.py": "", "run.py": "import openevolve\n", "test_solver.py": "", "a.yml": CONFIG}, "solver.py"),
        ({"a.py": PROGRAM, "b.py": PROGRAM, "run.sh": "openevolve-run.py \\\n  task/b.py task/grade.py"}, "b.py"),
    ],
)
def test_the_program_is_found_by_its_contents_in_any_language(tmp_path, files, program):
    found, keys = init(tmp_path, {"grade.py": EVALUATOR, **files})
    assert (keys["fitness"]["function"], keys["fitness"]["program"]) == ("grade.py:evaluate", program)
    assert found["todo"] == []
    assert list(load_task(tmp_path).baseline.files) == [program]


def test_what_is_uncertain_is_left_to_do_with_the_likely_answers(tmp_path):
    evaluator = "def evaluate(path):\n    return {'speed': a, 'size': d, 'correctness': b / c}\n"
    found, keys = init(tmp_path, {"evaluator.py": evaluator, "a.py": PROGRAM, "b.py": PROGRAM})
    assert found["todo"] == ["editable", "fitness.program", "fitness.maximize"]
    assert "constraints" not in keys["fitness"]
    text = (tmp_path / "evolve.toml").read_text()
    assert "# Perhaps: a.py, b.py\n" in text
    assert "# Perhaps: speed, size, correctness\n" in text


@pytest.mark.parametrize(
    "config",
    ["llm: [", "- a list", b"\xff\x00\x01", "prompt: 3\nevaluator: {timeout: soon}", "llm: !!python/name:os.system"],
)
def test_a_broken_config_is_passed_over(tmp_path, config):
    _, keys = init(tmp_path, OPENEVOLVE | {"config.yaml": config})
    assert keys["goal"].startswith("Improve initial_program.py")
    assert load_task(tmp_path).spec.fitness.timeout == 300


def test_a_long_system_message_is_cut_to_fit_and_a_template_is_read(tmp_path):
    config = "llm: {}\nprompt: {system_message: mine, template_dir: task/prompts}"
    init(tmp_path, OPENEVOLVE | {"config.yaml": config, "prompts/mine.txt": "Go \x1b[0mfar.\n" * 5000})
    assert load_task(tmp_path).spec.goal.startswith("Go far.\nGo far.")


def test_shinka_settings_come_from_a_config_and_no_flag_is_made_up(tmp_path):
    evaluator = """
        def aggregate(runs):
            return {"fitness": mean(runs), "public": {"runs": len(runs)}}

        if __name__ == "__main__":
            write(program_path, results_dir, "metrics.json", aggregate_metrics_fn=aggregate)
    """
    config = "evo_config: {task_sys_msg: Go far., init_program_path: task/b.go}\njob_config: {time: '01:00:05'}"
    _, keys = init(tmp_path, {"judge.py": evaluator, "a.go": "", "b.go": "", "shinka.yaml": config})
    assert (keys["goal"], keys["editable"], keys["fitness"]["timeout"]) == ("Go far.", ["b.go"], 3605)
    assert (keys["fitness"]["maximize"], keys["fitness"]["results"]) == ("fitness", ["results/metrics.json"])
    assert "constraints" not in keys["fitness"]


def test_none_of_their_code_is_run(tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef evaluate(path):\n    return {{'score': a}}\n"
    assert init(tmp_path / "task", OPENEVOLVE | {"evaluator.py": trap})[0]["objective"] == "score"
    assert not (tmp_path / "ran").exists()


def test_lookalikes_and_collections_are_not_taken_for_a_task(tmp_path):
    ordinary = {"evaluator.py": EVALUATOR, "init.py": "", "config.yaml": "llm: a\nprompt: b", "program.md": "A talk."}
    assert init(tmp_path / "ordinary", ordinary)[0]["kind"] is None
    found, _ = init(tmp_path / "many", {f"{task}/{name}": text for task in "ab" for name, text in OPENEVOLVE.items()})
    assert (found["kind"], found["editable"]) == (None, [])
    assert "one of them: a, b" in found["notes"][0]
