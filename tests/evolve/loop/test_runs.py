"""Whole runs with no model."""

import sqlite3
from contextlib import closing

import pytest

import evolve
from tests.support.edited_runs import EditedRun
from tests.support.tasks import MODEL, TOML, idea_file, switch_on, switches_task, write_files

GOOD = {"Turn on a", "Turn on b", "Turn on c"}


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_good_ideas_are_combined_confirmed_and_credited(launch, on_ray, tmp_path, any_db):
    task = switches_task(tmp_path / "task", noise=0.1)
    before = tree(task)
    run = launch(task, db=any_db, executions=40)
    status, executions = run.status(), run.executions()
    best = status["best"]
    assert (status["status"], status["executions"], best["confirmed"]) == ("finished", len(executions), True)
    assert GOOD <= set(best["ideas"]) <= GOOD | {"Turn on e"}
    assert best["gain"] == pytest.approx(6, abs=0.5)
    assert len(executions) <= 40
    effects = {idea["title"]: idea["effect"] for idea in run.ideas()}
    assert effects["Turn on a"] > effects["Turn on c"] > 0 > effects["Turn on d"]
    confirming = {e["seed"] for e in executions if e["purpose"] == "confirmation"}
    assert confirming.isdisjoint(e["seed"] for e in executions if e["purpose"] == "search")
    assert tree(task) == before


def test_an_exact_score_is_not_repeated_and_ablation_drops_the_idle_idea(launch, decisions_only, tmp_path):
    run = launch(switches_task(tmp_path / "task", ideas="abde"), executions=100)
    searched = [e["candidate"] for e in run.executions() if e["purpose"] == "search"]
    assert len(searched) - len(set(searched)) <= 3
    spent = run.status()["executions"]
    status = run.ablate()
    ablated = {idea["title"]: idea["effect"] for idea in run.ideas() if idea["basis"] == "ablated"}
    assert (ablated["Turn on a"], ablated["Turn on b"], status["executions"]) == (3, 2, spent)
    assert run.ideas(text="Turn on d")[0]["effect"] < 0
    assert "Turn on e" not in (status["simpler"] or status["best"])["ideas"]


def test_an_extended_run_keeps_to_its_stored_task_and_confirms_again(launch, decisions_only, tmp_path):
    run = launch(switches_task(tmp_path / "task", noise=0.5), executions=16)
    first = run.executions()
    assert run.resume()["executions"] == len(first)
    write_files(tmp_path / "task", {"score.py": "print('score: 1000')"})
    status = run.resume(executions=32)
    assert run.executions()[: len(first)] == first
    assert (status["confirmations"], status["executions"] > len(first)) == (2, True)
    assert all(e["metrics"].get("score", 0) < 100 for e in run.executions())
    with pytest.raises(evolve.InputError, match="new total"):
        run.resume(executions=10)


def test_a_baseline_that_fails_stops_the_run_with_its_output_and_can_be_retried(launch, tmp_path, db, monkeypatch):
    toml = (
        TOML.replace("python -S score.py", "echo Loading; test $READY && python -S score.py")
        + "[sandbox]\nvariables = 'READY'"
    )
    with pytest.raises(evolve.RunError, match=r"(?s)The baseline failed.*Loading"):
        launch(switches_task(tmp_path / "task", toml=toml))
    run = evolve.Run("r", db)
    assert (run.status()["status"], [e["status"] for e in run.executions()]) == ("failed", ["failed"])
    monkeypatch.setenv("READY", "1")
    assert run.resume()["best"]["confirmed"]


def test_a_scorer_that_imports_the_original_code_is_caught_at_the_baseline(launch, tmp_path, db):
    installed = write_files(tmp_path / "installed", {"model.py": MODEL})
    score = f"import sys; sys.path.insert(0, '{installed}'); import model; print('score:', int(model.a))"
    task = switches_task(tmp_path / "task", toml=f"data = ['{installed}']\n{TOML}", files={"score.py": score})
    with pytest.raises(evolve.RunError, match="imports the original code"):
        launch(task)
    assert len(evolve.Run("r", db).executions()) == 1


def test_a_baseline_that_misses_an_ignored_file_points_to_data(launch, tmp_path):
    files = {
        ".gitignore": "corpus.txt\n",
        "corpus.txt": "3",
        "score.py": "import model; print('score:', open('corpus.txt').read())",
    }
    with pytest.raises(evolve.RunError, match="data"):
        launch(switches_task(tmp_path / "task", ideas="", files=files))
    task = switches_task(tmp_path / "task", ideas="", files=files, toml=f"data = ['corpus.txt']\n{TOML}")
    assert launch(task, name="again").status()["best"]["score"] == 3


@pytest.mark.parametrize("kind", ["command", "function"])
def test_a_script_that_ignores_the_seed_is_warned_about(launch, tmp_path, kind):
    score = "import random, model\ndef score(_): return random.Random(0).random() + model.a\nprint('score:', score(0))"
    toml = TOML if kind == "command" else TOML.replace('command = "python -S score.py"', 'function = "score.py:score"')
    (warning,) = launch(switches_task(tmp_path / "task", "a", toml=toml, files={"score.py": score})).status()[
        "warnings"
    ]
    assert "one seed's luck" in warning
    assert ('os.environ["EVOLVE_SEED"]' if kind == "command" else "random.seed(seed)") in warning


def test_a_budget_too_small_is_refused_before_anything_is_stored(launch, tmp_path):
    with pytest.raises(evolve.InputError, match=r"too small.*at least \d+"):
        launch(executions=3)
    assert not (tmp_path / "runs.db").exists()


def test_an_unknown_executor_is_refused_and_nothing_is_stored(launch, decisions_only, tmp_path, db, monkeypatch):
    run = launch()
    before = run.status(), run.executions()
    monkeypatch.setenv("EVOLVE_EXECUTOR", "rya")
    task = tmp_path / "task"
    for begin in (
        lambda: launch(task, name="other"),
        lambda: launch(task, db=f"sqlite:///{tmp_path}/new.db"),
        lambda: run.resume(executions=40),
        run.ablate,
    ):
        with pytest.raises(evolve.InputError, match="EVOLVE_EXECUTOR names 'rya', which is none of ray, inline"):
            begin()
    assert (run.status(), run.executions()) == before
    assert [each["run"] for each in evolve.runs(db)] == ["r"]
    assert not (tmp_path / "new.db").exists()


def test_an_ablation_whose_executor_does_not_start_ends_and_can_be_repeated(launch, decisions_only, tmp_path):
    def refuse(*_):
        raise evolve.RunError("The cluster is down.")

    run = launch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evolve.executors.inline.in_process", refuse)
        with pytest.raises(evolve.RunError, match="The cluster is down"):
            run.ablate()
    with closing(sqlite3.connect(tmp_path / "runs.db")) as stored:
        assert stored.execute("SELECT phase FROM runs").fetchall() == [("done",)]
    run.ablate()
    assert run.ideas(text="Turn on a")[0]["basis"] == "ablated"


def test_starter_ideas_that_cannot_run_are_recorded_with_the_reason(launch, tmp_path):
    files = {
        "ideas/out.md": idea_file("Escape", "x\n", "y\n", "../x.py"),
        "ideas/same.md": idea_file("Again", MODEL, switch_on("a")),
        "ideas/words.md": "# In words\n\nMake it better.\n",
    }
    run = launch(switches_task(tmp_path / "task", "a", files=files))
    statuses = {idea["title"]: idea["status"] for idea in run.ideas()}
    assert statuses == {"Turn on a": "tried", "Escape": "unimplemented", "Again": "repeat", "In words": "proposed"}
    refused, waiting, *_ = run.status()["warnings"]
    assert ("../x.py" in refused, "wait for a model" in waiting) == (True, True)


def test_kept_files_come_from_the_winner(launch, tmp_path):
    toml = TOML.replace("python -S score.py", "cp model.py trained.bin; python -S score.py") + 'keep = ["*.bin"]\n'
    launch(switches_task(tmp_path / "task", "a", toml=toml)).export(tmp_path / "out")
    assert (tmp_path / "out/trained.bin").read_text() == (tmp_path / "out/model.py").read_text() == switch_on("a")


def test_the_set_up_command_runs_once_and_its_programs_are_found(launch, tmp_path):
    setup = f"echo x >> {tmp_path}/count; install -D tool.sh $EVOLVE_ENV/bin/tool; rm tool.sh"
    toml = TOML.replace("python -S score.py", "tool") + f"[environment]\nsetup = '{setup}'\n"
    run = launch(
        switches_task(tmp_path / "task", "ab", toml=toml, files={"tool.sh": "#!/bin/sh\npython -S score.py\n"})
    )
    assert (run.status()["best"]["gain"], (tmp_path / "count").read_text()) == (5, "x\n")


def test_a_set_up_that_fails_stops_the_run_with_its_output(launch, tmp_path):
    with pytest.raises(evolve.RunError, match="no such wheel"):
        launch(switches_task(tmp_path / "task", toml=TOML + "[environment]\nsetup = 'echo no such wheel; false'"))


def test_an_execution_cannot_read_the_database_even_in_an_allowed_folder(launch, tmp_path):
    shared = write_files(tmp_path / "shared", {"notes": "open\n"})
    command = f"cat {shared}/notes && ! cat {shared}/runs.db* && python -S score.py"
    toml = f"data = ['{shared}']\n" + TOML.replace("python -S score.py", command)
    run = launch(switches_task(tmp_path / "task", "", toml=toml), db=f"sqlite:///{shared}/runs.db")
    assert "runs.db: Permission denied" in run.show("e1")["output"]


def test_a_request_that_no_node_can_meet_is_reported(launch, on_ray, tmp_path):
    with pytest.raises(evolve.RunError, match=r"No node has.*gpus = 64"):
        launch(switches_task(tmp_path / "task", toml=TOML + "[resources]\ngpus = 64"))


def test_the_cap_on_wall_time_holds_across_resumes_until_it_is_raised(launch):
    run = launch(max_hours=1e-9)
    for status in (run.status(), run.resume()):
        assert (status["status"], status["executions"]) == ("stopped", 0)
        assert "hours" in status["stop_reason"]
    assert run.resume(max_hours=1)["best"]["confirmed"]


def test_near_the_cap_on_wall_time_it_confirms_and_says_if_no_idea_fitted(launch, tmp_path, db):
    written = EditedRun(switches_task(tmp_path / "task"), db, "r", executions=1000, workers=1, max_hours=1)
    written.execute("c1", 10.0, seconds=600.0)
    written.save(status="interrupted")
    status = evolve.Run("r", db).resume()
    assert (status["status"], status["by_purpose"]) == ("finished", {"confirmation": 3, "search": 1})
    assert "cap of 1 hours" in status["stop_reason"]
    assert "no time for an idea" in status["warnings"][0]


def test_a_new_run_starts_from_an_earlier_winner_and_ideas(launch, decisions_only, tmp_path):
    launch(switches_task(tmp_path / "old", "ab"), name="old")
    run = launch(switches_task(tmp_path / "new", "ac"), start_from="old")
    assert sorted(idea["title"] for idea in run.ideas()) == sorted(GOOD)
    assert set(run.executions()[0]["ideas"] + run.executions()[1]["ideas"]) == {"Turn on a", "Turn on b"}
    assert (set(run.status()["best"]["ideas"]), run.status()["best"]["gain"]) == (GOOD, 6)


def test_check_reports_noise_and_stores_nothing(shared_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(task := switches_task(tmp_path / "task", noise=1.0))
    before = tree(task)
    found = evolve.check(".", repeats=5, executions=100, workers=2)
    assert (len(set(found["scores"])), found["ideas"], found["estimated_calls"]) == (5, 6, 0)
    assert 0 < found["noise"] < found["detectable_gain"]
    assert tree(task) == before


def test_check_accepts_a_scorer_that_opens_the_editable_files_on_its_first_seed_only(inline, tmp_path):
    toml = TOML.replace("python -S score.py", "test $EVOLVE_SEED = 1 && cat model.py; echo score: $EVOLVE_SEED")
    assert evolve.check(switches_task(tmp_path, "", toml=toml), repeats=2)["scores"] == [1, 2]
