"""One suite for SQLite and PostgreSQL."""

import sqlite3
from dataclasses import replace
from functools import partial

import numpy as np
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import StaticPool, create_engine, text

from evolve.core.ledger import Ledger
from evolve.core.records import (
    Call,
    Credit,
    Execution,
    Gain,
    Idea,
    Log,
    Prediction,
    Review,
    Transcript,
    Trial,
    Verdict,
)
from evolve.core.settings import Settings
from evolve.errors import InputError
from evolve.store import database, rows, schema
from evolve.store.database import VERSION_TABLE
from evolve.store.store import Store
from evolve.store.writer import Busy, Extras, Writer
from evolve.task.load import load_task
from tests.support.tasks import switches_task

HOSTILE = "'; DROP TABLE runs; -- \x00 \ud800 é %s :name"
KEPT_AS = "'; DROP TABLE runs; -- \ufffd \ufffd é %s :name"


@pytest.fixture
def task(tmp_path):
    return load_task(switches_task(tmp_path / "task"))


@pytest.fixture
def store(any_db):
    with Store(any_db, create=True) as store:
        yield store


@pytest.fixture
def run(store, task):
    ledger = Ledger()
    ledger.add_candidate(task.baseline)
    after = task.baseline.changed({"model.py": b"\xff\x00a = True\r\n"})
    ledger.put(Idea("i1", "First", expected_gain=0.5))
    ledger.add_candidate(after, [ledger.add_edit("i1", task.baseline, after, knobs={"rate": 0.1}).id], ["c1"], "try")
    return store.create_run("demo", task, Settings(seed=2**62), ledger.drain())


def test_migrations_build_the_schema_that_the_code_expects(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    for kind, table in rows.TABLES.items():
        assert set(table.c.keys()) == {"run_id", "number", *rows.field_names(kind)}


def test_every_record_comes_back_as_it_was_stored(store, run, task):
    execution = Execution("e1", "c2", 2**31 - 1, status="ok", metrics={"z": 1e22, "a": -0.1}, started_at=1.8e9 + 0.25)
    call, prediction = Call("m1", "invent", "m", prompt_tokens=2**40), Prediction("i1", 0.1, 0.2, 0.3, 0.4, True)
    log, transcript = Log("e1", "out", "good"), Transcript("m1", ({"role": "user", "content": "hi"},), "reply")
    verdict = Verdict("c2", 1.0, (Gain("score", 2.0, 1.0, 1.0, (0.5, 1.5), 5),), True, 1, front={"c2": {"score": 2.0}})
    with Writer(store, run) as writer:
        writer.run = replace(writer.run, verdict=verdict, status="finished", warnings=("careful",))
        extras = Extras([Credit("i1", "ablated", 1.0, 0.5, 1.5)], {"e1": {"model.pt": b"\x00\x01"}})
        writer.save([execution, log, call, transcript, prediction], extras)
    ledger = store.ledger(run)
    assert (ledger.finished, ledger.calls["m1"], ledger.predictions["i1"]) == ([execution], call, prediction)
    assert (ledger.log("e1"), ledger.transcript("m1")) == (log, transcript)
    assert ledger.snapshot(ledger.candidates["c2"].snapshot).files == {"model.py": b"\xff\x00a = True\r\n"}
    assert (ledger.candidates["c2"].parents, ledger.edits["d1"].knobs) == (("c1",), {"rate": 0.1})
    assert store.run("demo") == writer.run
    assert store.task(run) == task
    assert store.credits(run) == {"i1": extras.credits[0]}
    assert store.kept(run, "e1") == {"model.pt": b"\x00\x01"}


def test_hostile_text_and_numpy_numbers_are_stored(store, run):
    execution = Execution("e1", "c1", np.int64(7), status="ok", metrics={HOSTILE: np.float32(0.5)})
    with Writer(store, run) as writer:
        writer.save([Idea("i2", HOSTILE), execution])
    ledger = store.ledger(run)
    assert ledger.ideas["i2"].title == KEPT_AS
    assert (ledger.executions["e1"].seed, ledger.executions["e1"].metrics) == (7, {KEPT_AS: 0.5})


def test_a_finished_execution_never_changes(store, run):
    with Writer(store, run) as writer:
        for status in ("running", "failed", "ok"):
            writer.save([Execution("e1", "c1", 1, status=status)])
    assert store.ledger(run).executions["e1"].status == "failed"


def test_a_second_coordinator_is_refused_until_the_first_is_gone(store, run):
    with Writer(store, run) as writer:
        writer.run = replace(writer.run, status="running")
        writer.save([])
        assert store.run("demo").status == "running"
        with pytest.raises(Busy, match="already running"):
            Writer(store, run, patience=0)
    assert store.run("demo").status == "interrupted"
    with Writer(store, run, patience=0), pytest.raises(Busy, match="took over"):
        writer.save([Idea("i2", "Late")])
    assert list(store.ledger(run).ideas) == ["i1"]


def test_reading_and_writing_do_not_block_each_other(store, run):
    count = text("SELECT count(*) FROM v_ideas")
    with store.database.read() as connection, Writer(store, run) as writer:
        assert connection.scalar(count) == 1
        writer.save([Idea("i2", "Second")])
        assert connection.scalar(count) == 1
    assert len(store.ledger(run).ideas) == 2


def test_a_message_waits_until_it_is_answered(store, run):
    message = store.post(run, "guide", {"text": "Think small."})
    with Writer(store, run) as writer:
        assert [(m.id, m.kind, m.body) for m in writer.messages()] == [(message, "guide", {"text": "Think small."})]
        assert store.answer(message) is None
        writer.save([], Extras(answers={message: "done"}))
        assert (writer.messages(), store.answer(message)) == ([], "done")


def test_names_are_unique_and_a_near_one_is_suggested(store, run, task):
    with pytest.raises(InputError, match="already exists"):
        store.create_run("demo", task, Settings(), [])
    with pytest.raises(InputError, match="Did you mean 'demo'"):
        store.run("dmeo")


def test_importing_a_grown_log_adds_only_its_new_rows(store):
    log = [Trial("wider", 0.1), Trial("wider", 0.1), Trial("deeper", None)]
    assert [store.add_imported("t", trials) for trials in (log[:2], log[:2], log)] == [2, 0, 1]
    assert (store.imported("t"), store.imported("other")) == (log, [])


def test_a_review_call_stays_out_of_the_ledger(store, run):
    review = Review("i1", "m", "before", "novelty", 5.0, True)
    for score in (5.0, 6.0):
        store.add_reviews(run, [replace(review, score=score)], (Call("", "review", "m"), Transcript("", ())))
    assert store.reviews(run) == [replace(review, score=6.0)]
    assert store.ledger(run).calls == {}


def test_views_unfold_the_json(store, run):
    with Writer(store, run) as writer:
        writer.save([Execution("e1", "c2", 1, status="ok", metrics={"score": 1.5})])
    with store.database.read() as connection:
        query = "SELECT idea, metric, value FROM v_metrics JOIN v_candidate_ideas USING (run, candidate)"
        assert connection.execute(text(query)).all() == [("i1", "score", 1.5)]
        assert connection.execute(text("SELECT run, winner FROM v_runs")).all() == [("demo", "c1")]


def test_the_writer_outlasts_a_database_restart(postgres_server, task):
    with Store(postgres_server.new_database(), create=True) as store:
        run = store.create_run("demo", task, Settings(), [])
        with Writer(store, run) as writer:
            postgres_server.kill()
            postgres_server.start()
            writer.save([Idea("i1", "After")])
            assert writer.messages() == writer.messages() == []
            with pytest.raises(Busy):
                Writer(store, run, patience=0)
        assert list(store.ledger(run).ideas) == ["i1"]


def test_connections_that_share_a_session_are_refused_before_anything_is_written(postgres_server, monkeypatch):
    url = postgres_server.new_database()
    # StaticPool gives every connection the same session, as an idle PgBouncer does in transaction mode.
    monkeypatch.setattr(database, "_server_engine", partial(create_engine, poolclass=StaticPool))
    with pytest.raises(InputError, match="use session pooling"):
        Store(url, create=True)
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)


def test_a_database_from_a_newer_version_is_refused_untouched(db, tmp_path):
    with Store(db, create=True):
        pass
    connection = sqlite3.connect(tmp_path / "runs.db")
    with connection:
        connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    connection.close()
    before = (tmp_path / "runs.db").read_bytes()
    with pytest.raises(InputError, match="newer idea-evolve"):
        Store(db, create=True)
    assert (tmp_path / "runs.db").read_bytes() == before


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("runs.db", "as a URL"),
        ("mysql://me:secret@localhost/runs", "cannot be kept"),
        ("sqlite:///{}/absent.db", "no database"),
        ("sqlite:///{}/notes.txt", "not a database"),
        ("postgresql://me:secret@/runs?host={}", "Cannot open"),
    ],
)
def test_a_bad_url_names_its_cause_and_never_the_password(tmp_path, url, message):
    (tmp_path / "notes.txt").write_text("These are notes. " * 20)
    with pytest.raises(InputError, match=message) as caught:
        Store(url.format(tmp_path))
    assert "secret" not in str(caught.value)
