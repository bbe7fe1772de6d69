import csv
import io
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from sqlalchemy import text, update

from evolve.api.query import RunView, runs
from evolve.core.records import Call, Gain, Transcript, Verdict
from evolve.errors import InputError
from evolve.store import schema
from evolve.store.store import Store
from evolve.store.writer import Writer
from tests.support.commands import evolve
from tests.support.edited_runs import HOSTILE, EditedRun, family, finished_family
from tests.support.tasks import TOML, switches_task

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def run(tmp_path, db, monkeypatch):
    finished_family(tmp_path, db)
    monkeypatch.setenv("EVOLVE_DB", db)
    return RunView("demo")


def test_ideas_carry_their_credit_forecast_and_fate(run):
    first, second, crashed, filtered = listed = evolve("ideas", "demo", "--json")
    assert listed == run.ideas()
    assert list(first.values())[:6] == ["i1", "Turn on a", "human", 3.0, [2.5, 3.5], "ablated"]
    assert second["forecast"] == {"gain": 1.5, "chance": 0.4}
    assert [idea["in_winner"] for idea in listed] == [True, True, False, False]
    assert (crashed["effect"], crashed["interval"], crashed["basis"]) == (None, None, "entangled")
    assert crashed["reason"] == "Execution e6 failed: f is broken"
    assert (filtered["proxy_scored"], filtered["effect"]) == (True, None)
    assert all(phrase in evolve("ideas", "demo") for phrase in ("filtered (proxy-scored)", "f is broken"))


def test_executions_name_their_ideas_and_failures(run):
    listed = evolve("executions", "demo", "--json")
    assert listed == run.executions()
    wanted = {"id": "e2", "candidate": "c2", "ideas": ["Turn on a"], "seed": 1, "status": "ok", "reason": None}
    assert listed[1].items() >= (wanted | {"metrics": {"score": 13.0}}).items()
    assert (listed[5]["status"], listed[5]["metrics"], listed[5]["reason"]) == ("failed", {}, "f is broken")


@pytest.mark.parametrize(
    ("options", "found"),
    [
        (["--text", "HUNCH"], ["i1"]),
        (["--text", "%"], ["i3"]),
        (["--text", "_"], ["i3"]),
        (["--text", "T.rn"], []),
        (["--text", "'; drop table"], ["i3"]),
        (["--text", "éTÉ"], ["i3"]),
        (["--source", "GPT", "--status", "tried"], ["i2", "i3"]),
        (["--min-effect", "2.5"], ["i1"]),
        (["--min-effect", "-1", "--max-effect", "2"], ["i2"]),
    ],
)
def test_filters_are_literal(run, options, found):
    assert [idea["id"] for idea in evolve("ideas", "demo", *options, "--json")] == found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ideas", "demo", "--status", "baned"], "Did you mean 'banned'?"),
        (["status", "dmeo"], "Did you mean 'demo'?"),
        (["executions", "demo", "--csv", "--json"], "either --csv or --json"),
        (["lineage", "demo", "--dot", "--json"], "either --dot or --json"),
        (["show", "demo", "e99"], "no execution 'e99'"),
        (["show", "demo", "7"], "not an id"),
    ],
)
def test_bad_input_is_named(run, arguments, message):
    assert message in evolve(*arguments, code=2)


@pytest.mark.parametrize(
    "arguments", [["ideas"], ["lineage", "c6"], ["lineage", "i3"], ["show", "i3"], ["show", "c6"], ["show", "e6"]]
)
def test_text_reaches_a_pipe_whole_and_inert(run, arguments):
    screen = evolve(arguments[0], "demo", *arguments[1:])
    assert "[bold]100%_ '; DROP TABLE ideas; -- $(id) Été" in screen
    assert not re.search("[\x07\x1b]", screen)


def test_csv_and_frames_have_a_column_for_each_number_and_no_formula(run):
    ideas = list(csv.DictReader(io.StringIO(evolve("ideas", "demo", "--csv"))))
    assert (ideas[1]["low"], ideas[1]["forecast.gain"], ideas[3]["parents"]) == ("-0.5", "1.5", "i1; i3")
    assert ideas[2]["title"].startswith("'=1+1")
    frame = run.frame()
    assert list(frame.columns) == evolve("executions", "demo", "--csv").splitlines()[0].split(",")
    assert frame["metrics.score"].max() == 15.4
    assert run.frame("ideas")["title"][2] == HOSTILE


def test_an_empty_listing_still_has_its_csv_header(run):
    header = evolve("ideas", "demo", "--csv").splitlines()[0]
    assert evolve("ideas", "demo", "--text", "absent", "--csv").splitlines() == [header]


def test_a_frame_without_pandas_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="pip install pandas"):
        run.frame()


def test_show_gives_diffs_prompts_and_replies(tmp_path, any_db):
    written = family(tmp_path, any_db)
    exchanges = [("invent", None, '[{"title": "Set bias"}]'), ("invent", None, json.dumps([{"title": "Set b"}]))]
    for n, (kind, idea, reply) in enumerate([*exchanges, ("implement", "i2", "b = 2")], 1):
        written.ledger.put(Call(f"m{n}", kind, "gpt", idea, status="ok"))
        written.ledger.put(Transcript(f"m{n}", ({"role": "user", "content": f"Please {kind}."},), reply))
    written.ledger.put(replace(written.ledger.ideas["i2"], call="m2"))
    written.save()
    run = RunView("demo", any_db)
    idea = run.show("i2")
    assert [call["id"] for call in idea["calls"]] == ["m2", "m3"]
    assert [re.search(r"\+b = .*", edit["diff"])[0] for edit in idea["edits"]] == ["+b = 2", "+b = 3"]
    assert "+a = True\n+b = 3\n" in run.show("c5")["diff"]
    assert evolve("show", "demo", "m3", "--db", any_db, "--json") == {"kind": "call", **idea["calls"][1]}
    screen = evolve("show", "demo", "i2", "--db", any_db)
    assert all(phrase in screen for phrase in ("Please invent.", "Please implement.", "+b = 3"))


def test_a_live_run_and_a_running_log_are_read_while_a_write_is_open(tmp_path, any_db):
    written = family(tmp_path, any_db)
    written.execute("c5", {}, output="epoch 3\n", status="running")
    written.save(status="running")
    run = RunView("demo", any_db)
    with Store(any_db) as store, Writer(store, store.run("demo")) as writer:
        writer.run = replace(writer.run, status="running")
        writer.save([])
        with store.database.writer.begin() as connection:
            connection.execute(update(schema.logs).values(output="not yet committed"))
            assert run.status()["status"] == "running"
            assert "so far:\nepoch 3" in evolve("show", "demo", "e7", "--db", any_db)


def test_runs_are_listed(tmp_path, db, run):
    family(tmp_path, db, "second").save(status="stopped")
    assert evolve("runs", "--json") == runs(db)
    assert [(each["run"], each["gain"]) for each in runs(db)] == [("demo", 5.0), ("second", None)]
    assert "+4.5 to +5.5" in evolve("runs")
    assert len(evolve("runs", "--csv").splitlines()) == 3


@pytest.mark.parametrize(("gain", "conclusion"), [(7.0, "winner of other is better"), (5.5, "Neither winner")])
def test_runs_of_one_task_are_compared_with_an_interval(tmp_path, db, run, gain, conclusion):
    verdict = Verdict("c4", gains=(Gain("score", 10 + gain, 10.0, gain, (gain - 1.2, gain + 1.2), 5),), confirmed=True)
    family(tmp_path, db, "other").save(verdict=verdict)
    comparison = run.compare("other")
    assert comparison["difference"]["interval"] == pytest.approx([gain - 6.3, gain - 3.7])
    assert comparison["shared_ideas"][0]["effect"] == [3.0, None]
    assert conclusion in evolve("compare", "demo", "other")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"score.py": "print('score: 1')"}, "different files: score.py"),
        ({"evolve.toml": TOML.replace("maximize", "minimize")}, "scored differently"),
        ({"evolve.toml": TOML.replace("Raise", "Lift"), "ideas/new.md": "# New"}, None),
    ],
)
def test_runs_that_were_scored_differently_are_not_comparable(tmp_path, db, run, files, reason):
    EditedRun(switches_task(tmp_path / "other", ideas="", files=files), db, "other").save()
    comparison = evolve("compare", "demo", "other", "--json")
    assert comparison["comparable"] == (reason is None) == (comparison["difference"] is not None)
    assert (reason or "winner of demo is better") in evolve("compare", "demo", "other")


def test_the_manuals_sql_runs_on_both_databases(tmp_path, any_db):
    finished_family(tmp_path, any_db)
    queries = re.findall(r"```sql\n(.*?)```", (DOCS / "lineage.md").read_text(), re.DOTALL)
    with Store(any_db) as store, store.database.read() as connection:
        helped, means, winning, ancestors = (connection.execute(text(query)).all() for query in queries)
    assert [row.idea for row in helped] == ["i1"]
    assert means[0] == ("c5", 15.4, 1)
    assert [row.title for row in winning] == ["Turn on a", "Set b"]
    assert {row.id for row in ancestors} == {"c1", "c2", "c3", "c4", "c5"}
