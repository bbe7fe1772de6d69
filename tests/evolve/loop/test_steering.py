"""A person takes part in a run: live, stopped, or measured by hand."""

import pytest

import evolve
from tests.support import model_server as model
from tests.support.processes import executions, until
from tests.support.tasks import MODEL, gated_task, idea_file, switch_on, switches_task, write_files

MANUAL = 'goal = "Raise the yield."\n[fitness]\nmanual = true\nmaximize = "yield"\n'
WAIT = """\
import os, time, model
print("Waiting", flush=True)
while model.a and not os.path.exists("{gate}/open"):
    time.sleep(0.05)
"""


@pytest.fixture
def gated(tmp_path):
    """A noisy task whose executions, apart from the baseline's, wait until `gated.open()`."""
    gate = tmp_path / "gate"

    class Gated:
        folder = gated_task(tmp_path / "task", gate, WAIT, "ade")
        open = (gate / "open").touch

    yield Gated
    Gated.open()


def at_the_gate(db):
    return until(lambda: [e for e in executions("r", db, "running") if e["ideas"]])[0]["id"]


def patch(folder, name):
    return write_files(folder, {"mine.md": idea_file(f"Mine: {name}", MODEL, switch_on(name))}) / "mine.md"


def test_a_live_run_shows_its_log_takes_an_idea_next_and_honours_a_ban(in_background, gated, db, tmp_path):
    running = in_background(gated.folder, workers=1)
    waiting, run = at_the_gate(db), evolve.Run("r", db)
    with pytest.raises(evolve.RunError, match="already running"):
        run.resume()
    until(lambda: "Waiting" in run.show(waiting)["output"])
    assert run.add(file=patch(tmp_path, "b"))["status"] == "ready"
    run.ban("turn on A")
    gated.open()
    running.result()
    ids = [e["id"] for e in run.executions()]
    later = run.executions()[ids.index(waiting) + 1 :]
    assert "Mine: b" in later[0]["ideas"]
    assert not any("Turn on a" in e["ideas"] for e in later)
    assert "Mine: b" in run.status()["best"]["ideas"]


@pytest.mark.parametrize("now", [False, True])
def test_a_stopped_run_resumes_and_searches_on(in_background, gated, db, now):
    running = in_background(gated.folder, workers=1, executions=40)
    at_the_gate(db)
    run = evolve.Run("r", db)
    assert run.stop(now=now)["was_running"]
    if not now:
        gated.open()
    status = running.result().status()
    assert (status["status"], status["confirmations"]) == ("stopped", 0 if now else 1)
    gated.open()
    assert run.resume()["status"] == "finished"
    assert all(idea["status"] == "tried" for idea in run.ideas())
    assert not run.stop()["was_running"]


def test_words_and_guidance_left_in_a_finished_run_reach_the_model(launch, decisions_only, impatient, tmp_path):
    run = launch(switches_task(tmp_path / "task", "a"), executions=20)
    assert run.add("Use b\nIt is said to help.", expected_gain=1.5)["needs_model"]
    run.guide("Leave d alone.")
    with model.serve(
        lambda r: model.ideas("Turn on a") if r.invents else model.edit("model.py", "b = False", "b = True")
    ) as server:
        status = run.resume(model="m", base_url=server.url, executions=30)
    assert (server.requests[0].idea, status["best"]["gain"]) == ("Use b", 5)
    assert all("Leave d alone." in request.prompt for request in server.requests)


def test_bad_steering_is_refused_and_changes_nothing(launch, decisions_only, tmp_path):
    run = launch(switches_task(tmp_path / "task", "a"))
    stale = write_files(tmp_path, {"stale.md": idea_file("Stale", "x = 1\n", "x = 2\n")}) / "stale.md"
    for act, message in [
        (lambda: run.add(file=stale), "does not match"),
        (lambda: run.add(" "), "in words"),
        (lambda: run.add("Idea", chance=2), "between 0 and 1"),
        (lambda: run.ban("i99"), "no idea 'i99'. The run has only i1."),
        (lambda: run.ban("Turn on z"), "Did you mean 'Turn on a'"),
        (lambda: run.tell("e1", 3), "never changes"),
    ]:
        with pytest.raises(evolve.InputError, match=message):
            act()
    assert [idea["status"] for idea in run.ideas()] == ["tried"]


def test_a_person_measures_every_experiment_of_a_manual_task(tmp_path, db):
    effects = {"Warmer": 4, "Stir": 2, "Salt": -3}
    files = {"evolve.toml": MANUAL, "ideas/1.md": "# Warmer", "ideas/2.md": "# Stir"}
    run = evolve.run(write_files(tmp_path / "lab", files), db=db, executions=20)
    run.add("Salt")
    first = run.ask()
    assert (first["baseline"], run.status()["status"]) == (True, "waiting")
    assert run.ask()["waiting"][0]["execution"] == first["execution"]
    with pytest.raises(evolve.InputError, match="needs a value for 'yield'"):
        run.tell(first["execution"], {"yeild": 50})
    run.tell(first["execution"], 50)
    while (asked := run.ask())["execution"]:
        run.tell(asked["execution"], {"Yield": 50 + sum(effects[idea["title"]] for idea in asked["ideas"])})
    status = run.status()
    assert (status["status"], sorted(status["best"]["ideas"])) == ("finished", ["Stir", "Warmer"])
    assert (status["best"]["gain"], status["best"]["confirmed"]) == (6, True)


def test_a_model_invents_for_a_manual_task_from_what_was_told(tmp_path, db):
    with model.serve(lambda _: model.ideas("Warmer")) as server:
        run = evolve.run(write_files(tmp_path / "lab", {"evolve.toml": MANUAL}), db=db, model="m", base_url=server.url)
        run.tell(run.ask()["execution"], 50, note="It smelt burnt.")
        asked = [run.ask(), run.ask()]
    assert ["Warmer"] in [[idea["title"] for idea in each.get("ideas", [])] for each in asked]
    assert "It smelt burnt." in server.requests[0].prompt


def test_an_idea_that_no_script_can_run_is_handed_to_a_person(launch, decisions_only, impatient, tmp_path):
    proposals = model.ideas("Turn on a", {"title": "Ask raters", "infeasible": "people"})
    with model.serve(lambda r: proposals if r.invents else model.edit("model.py", "a = False", "a = True")) as server:
        run = launch(switches_task(tmp_path / "task", ""), model="m", base_url=server.url)
        winner = run.status()["best"]["candidate"]
        asked = run.ask()
        run.tell(asked["execution"], 20)
        assert run.resume(executions=40)["best"]["candidate"] == winner
    assert asked["ideas"][-1]["title"] == "Ask raters"
    assert run.ideas(text="raters")[0]["effect"] == 7
    assert run.ask()["execution"] is None
