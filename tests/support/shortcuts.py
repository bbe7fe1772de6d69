"""Work that a command does once, and that thousands of tests in one process would each repeat.

Commands in processes of their own take none of these shortcuts, and nor do the tests in `tests/store`.
"""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from functools import cache, lru_cache
from pathlib import Path

import httpx2
from sqlalchemy import event
from sqlalchemy.util import LRUCache

from evolve.evaluators.execution import interpreter
from evolve.store import database
from tests.support import task_python

_prepare_file, _sqlite_engine = database.Database._prepare_file, database._sqlite_engine
_probe, _create_ssl_context = interpreter._probe, httpx2.create_ssl_context
_compiled, _dialects, _probed = LRUCache(2000), {}, {}


def take(monkeypatch):
    empty = _empty_database()

    def prepare_file(self, path, create):
        """A new database is a copy of one that the migrations built."""
        _prepare_file(self, path, create)
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent) as whole, suppress(FileExistsError):
                Path(whole.name).write_bytes(empty)
                os.link(whole.name, path)

    monkeypatch.setattr(database.Database, "_prepare_file", prepare_file)
    monkeypatch.setattr(database, "_sqlite_engine", _sharing_engine)
    monkeypatch.setattr(interpreter, "_probe", _probe_ours_once)
    monkeypatch.setattr(httpx2, "create_ssl_context", lambda: _certificates(os.environ.get("SSL_CERT_FILE")))


@cache
def _certificates(_file):
    return _create_ssl_context()


def _probe_ours_once(site, program):
    if Path(program).parent not in (task_python.BIN, Path(sys.executable).parent):
        return _probe(site, program)
    key = (program, *(item for item in os.environ.items() if item[0].startswith(("PYTHON", "HOME"))))
    if key not in _probed:
        _probed[key] = _probe(site, program)
    return _probed[key]


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "empty.db")
        database.Database(f"sqlite:///{path}", create=True).close()
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return path.read_bytes()


@lru_cache(maxsize=8)
def _sharing_engine(*arguments):
    """All engines share their compiled queries. SQLAlchemy files those under the dialect, so that is shared too."""
    engine = _sqlite_engine.__wrapped__(*arguments)
    engine.dialect = _dialects.setdefault(engine.name, engine.dialect)
    engine.update_execution_options(compiled_cache=_compiled)
    # Waiting for the disk guards only against a power cut.
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    return engine
