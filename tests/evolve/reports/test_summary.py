import pytest

from evolve.api.query import RunView
from evolve.cli.summary import command
from evolve.core.records import Call, Credit, Gain, Verdict
from evolve.core.settings import Model
from evolve.reports import wording
from tests.support.commands import evolve
from tests.support.edited_runs import EditedRun, family, finished_family
from tests.support.tasks import TOML, switches_task

FIGURES = ("score", "gain", "interval", "confirmed")


def test_the_winner_is_reported_from_its_confirmation_alone(tmp_path, any_db):
    finished_family(tmp_path, any_db)
    document = evolve("status", "demo", "--db", any_db, "--json")
    assert document == RunView("demo", any_db).status()
    assert [document[key] for key in ("run", "status", "stop_reason")] == ["demo", "finished", "The budget is spent."]
    best = document["best"]
    assert (best["candidate"], best["ideas"]) == ("c5", ["Turn on a", "Set b"])
    assert [best[key] for key in FIGURES] == [15.0, 5.0, [4.5, 5.5], True]
    assert (best["estimate"], document["baseline"]) == (15.4, 10.0)
    assert document["executions"] == len(RunView("demo", any_db).executions()) == 6


def test_an_estimate_is_never_given_as_the_score(tmp_path, db):
    family(tmp_path, db).save(status="stopped", verdict=Verdict("c5", estimate=15.4))
    best = RunView("demo", db).status()["best"]
    assert [best[key] for key in (*FIGURES, "estimate")] == [None, None, None, False, 15.4]
    screen = evolve("status", "demo", "--db", db)
    assert "No gain was shown yet" in screen
    assert "evolve resume demo --db" in screen


def test_a_baseline_that_nothing_beat_has_no_gain_and_its_measured_mean(tmp_path, db):
    run = family(tmp_path, db)
    run.execute("c1", 12.0, purpose="confirmation")
    run.execute("c1", 99.0, purpose="held-out")
    run.execute("c1", 99.0, purpose="screening")
    run.save(verdict=Verdict(estimate=10.7, confirmations=1))
    best = RunView("demo", db).status()["best"]
    assert [best[key] for key in ("candidate", "ideas", *FIGURES)] == ["c1", [], 11.0, 0.0, [0.0, 0.0], False]


def test_pure_noise_the_summary_says_that_no_gain_was_shown(tmp_path, db):
    finished_family(tmp_path, db, interval=(-1.0, 11.0))
    screen = evolve("status", "demo", "--db", db)
    assert "No gain was shown" in screen
    assert "is confirmed" not in screen


def test_only_finished_executions_under_the_cap_are_counted(tmp_path, db):
    run = family(tmp_path, db)
    run.execute("c2", 13.0, purpose="ablation")
    run.execute("c2", 13.0, purpose="manual")
    run.execute("c2", {}, status="running")
    run.execute("c2", "its worker died", status="lost")
    run.save()
    document = RunView("demo", db).status()
    assert document["executions"] == 7
    assert document["by_status"] == {"failed": 1, "lost": 1, "ok": 7, "running": 1}


@pytest.mark.parametrize(
    ("input_price", "output_price", "dollars"),
    [(1.0, 2.0, 0.75), (1.0, 0.0, 0.75), (1.0, None, None), (None, 2.0, None), (None, None, 0.75)],
)
def test_cost_leaves_out_reservations_and_invents_no_price(tmp_path, any_db, input_price, output_price, dollars):
    run = family(tmp_path, any_db, models=[Model(name="gpt", input_price=input_price, output_price=output_price)])
    run.ledger.put(Call("m1", "invent", "gpt", status="ok", prompt_tokens=100, completion_tokens=20, dollars=0.5))
    run.ledger.put(Call("m2", "invent", "gpt", status="failed", prompt_tokens=7, dollars=0.25, estimated=True))
    run.ledger.put(Call("m3", "invent", "gpt", prompt_tokens=9000, dollars=9.0))
    run.save()
    cost = evolve("status", "demo", "--db", any_db, "--json")["cost"]
    assert [cost[key] for key in ("calls", "tokens", "dollars", "estimated")] == [2, 127, dollars, True]
    screen = evolve("status", "demo", "--db", any_db)
    assert "127 tokens" in screen
    assert "No model was used" not in screen


def test_the_last_screen_tells_the_whole_story(tmp_path, db):
    other = Gain("score", 14.0, 11.0, 3.0, (-1.0, 7.0), 4)
    extras = {"held_out": other, "simpler": "c2", "simpler_gain": other, "front": {"c4": {"score": 14.0, "ms": 2.0}}}
    finished_family(tmp_path, db, "my run", noise=0.0, notes=("A note.",), **extras)
    screen = evolve("status", "my run", "--db", db)
    for phrase in (
        "The budget is spent.",
        "on 6 fresh seeds, score 15 against the baseline's 10, a gain of +5 (95% interval +4.5 to +5.5)",
        "+3.0    +2.5 to +3.5  ablated",
        "b = 3",
        "not shown to carry over to held-out data",
        "score = 14, ms = 2",
        "looks exact",
        "A note.",
        "No model was used",
        "--model NAME",
        f"evolve export 'my run' --to my-run-best --db {db}",
        "evolve export 'my run' --candidate c2",
    ):
        assert phrase in screen


def test_a_waiting_run_points_to_ask_and_db_is_repeated_only_if_given(tmp_path, db, monkeypatch):
    family(tmp_path, db).save(status="waiting")
    monkeypatch.setenv("EVOLVE_DB", db)
    screen = evolve("status", "demo")
    assert "evolve ask demo " in screen
    assert "--db" not in screen


@pytest.mark.parametrize(
    "url", ["postgresql://me:s3:c@ret@host/runs", "postgresql://me@host:5432/runs?password=s3cret"]
)
def test_suggested_commands_hide_a_password(url):
    typed = command("ideas", "demo", db=url)
    assert "s3" not in typed
    assert "@host" in typed


def test_a_manual_task_is_not_offered_code_to_export(tmp_path, db):
    toml = TOML.replace('command = "python -S score.py"', "manual = true")
    run = EditedRun(switches_task(tmp_path / "task", ideas="", toml=toml), db)
    run.won_by(run.change("Stir for longer", run.model("a = False", "a = True")))
    screen = evolve("status", "demo", "--db", db)
    assert "on 6 fresh repeats" in screen
    assert "evolve export" not in screen


def test_an_entangled_idea_shows_what_it_changed_when_first_tried(tmp_path, any_db):
    family(tmp_path, any_db).won_by("c5", [Credit("i1", "entangled"), Credit("i2", "estimated", 2.0, -0.5, 4.5)])
    changes = RunView("demo", any_db).status()["best"]["changes"]
    assert [(change["effect"], change["first_change"]) for change in changes] == [(None, 3.0), (2.0, None)]
    assert "when first tried" in evolve("status", "demo", "--db", any_db)


@pytest.mark.parametrize(("fields", "advice"), [({}, "1 of its 2 ideas may do"), ({"simpler": "c2"}, "--candidate c2")])
def test_an_export_points_to_a_simpler_winner(tmp_path, db, fields, advice):
    finished_family(tmp_path, db, **fields)
    assert advice in evolve("export", "demo", "--patch", tmp_path / "best.patch", "--db", db)


def test_a_large_gain_is_also_given_as_a_factor():
    figures = {"score": 2.0, "gain": 73.0, "interval": [60.0, 86.0]}
    assert "(37.5 times lower)" in wording.comparison("ms", figures, 75.0)
    assert "times" not in wording.comparison("ms", figures, 3.0) + wording.comparison("ms", figures, -75.0)


def test_rounding_keeps_the_side_of_zero():
    assert wording.measured(0.12783, [0.0612, 0.1994]) == "+0.13 (95% interval +0.06 to +0.20)"
    assert [wording.figure(2.79134, noise) for noise in (None, 0.025, 0.6)] == ["2.7913", "2.791", "2.8"]
    assert wording.rounded(10.4, [-0.2, 21.0]) == ("+10", "-0.2 to +21")


def test_a_model_without_prices_that_reports_no_cost_is_not_free(tmp_path, db):
    run = family(tmp_path, db, models=[Model(name="gpt")])
    run.ledger.put(Call("m1", "invent", "gpt", status="ok", prompt_tokens=100, cached_tokens=60))
    run.save()
    cost = evolve("status", "demo", "--db", db, "--json")["cost"]
    assert (cost["dollars"], cost["cached_tokens"]) == (None, 60)
