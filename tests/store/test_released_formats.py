"""Every released format opens whole, and its runs go on. `tests/support/released_format.py` writes a new fixture."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, select

import evolve
from evolve.store import database, schema
from tests.support import model_server as model
from tests.support.released_format import FIXTURES, contents

each_format = pytest.mark.parametrize("version", database.VERSIONS)


def restore(version, url):
    """For PostgreSQL, the fixture's rows go into the tables of its own version."""
    fixture, url = FIXTURES / f"{version}.db", database.parse_url(url)
    if path := database.sqlite_path(url):
        return shutil.copy(fixture, path)
    source, target, tables = create_engine(f"sqlite:///{fixture}"), create_engine(url), MetaData()
    with source.connect() as old, target.begin() as new:
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
        command.upgrade(config, version)
        tables.reflect(old, only=lambda name, _: name != database.VERSION_TABLE)
        for table in tables.sorted_tables:
            new.execute(table.insert(), [row._asdict() for row in old.execute(table.select())])
            if table.autoincrement_column is not None:
                sequence = func.pg_get_serial_sequence(table.name, "id")
                new.execute(select(func.setval(sequence, func.max(table.c.id))))
    source.dispose()
    target.dispose()


def narrowed(now, then):
    """`now` without the keys that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


@each_format
def test_it_opens_whole(version, any_db, tmp_path, monkeypatch):
    restore(version, any_db)
    then = json.loads(gzip.decompress((FIXTURES / f"{version}.json.gz").read_bytes()))
    with closing(database.Database(any_db)), monkeypatch.context() as patch:
        patch.setattr(database.Database, "close", lambda _: None)  # or each of hundreds of records would connect anew
        now = narrowed(contents(any_db, tmp_path / "exports"), then)
    for run in then.values():  # SQL adds floats in no fixed order, which moves a total's last digit
        cost = run["status"]["cost"]
        cost |= {total: pytest.approx(cost[total], rel=1e-12) for total in ("execution_seconds", "cpu_seconds")}
    assert now == then


@each_format
def test_its_runs_go_on(version, db, inline, impatient):
    restore(version, db)
    full, lab = evolve.Run("full", db), evolve.Run("lab", db)
    earlier = full.executions()
    with model.serve(lambda request: "Nothing more.") as server:
        status = full.resume(executions=70, base_url=server.url)
    assert full.executions()[: len(earlier)] == earlier
    assert (status["best"]["confirmed"], status["confirmations"]) == (True, 2)
    waiting = lab.executions()[-1]["id"]
    lab.tell(waiting, 70)
    assert lab.show(waiting)["metrics"] == {"yield": 70}


def test_the_latest_fixture_has_rows_in_every_table(db):
    restore(database.VERSIONS[-1], db)
    opened = database.Database(db)
    with opened.read() as connection:
        assert [name for name, table in schema.metadata.tables.items() if not connection.scalar(table.select())] == []
    opened.close()
