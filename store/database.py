"""Connections to SQLite or PostgreSQL, and the schema's version."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from evolve.core.text import one_line
from evolve.errors import InputError, RunError

DEFAULT_URL = "sqlite:///.evolve/runs.db"
VERSION_TABLE = "evolve_version"
VERSIONS = ("0001", "0002", "0003")  # every migration, oldest first
RECONNECT_SECONDS = 60

_BEGINS = ("BEGIN", "BEGIN IMMEDIATE")  # how SQLite's reader and its writer start a transaction
_MIGRATION_LOCK = 0x65766F6C7665  # the key of the advisory lock that lets one process at a time migrate

T = TypeVar("T")


class Database:
    """An open database at the current schema. A reader never blocks the writer."""

    def __init__(self, url: str | None = None, *, create: bool = False) -> None:
        self.url = parse_url(url)
        self.path = sqlite_path(self.url)
        self.label = str(self.path or self.url.render_as_string(hide_password=True))
        try:
            if self.path:
                self._prepare_file(self.path, create)
                self.reader, self.writer = (_sqlite_engine(self.url, self.path, begin) for begin in _BEGINS)
            else:
                self.reader = self.writer = _server_engine(self.url)
            with ExitStack() as unless_it_opens:
                unless_it_opens.callback(self.close)
                if create:
                    self.refuse_shared_sessions()
                self._migrate()
                unless_it_opens.pop_all()
        except (DBAPIError, OSError, sqlite3.Error) as error:
            raise InputError(f"Cannot open the database {self.label}: {_cause(error)}") from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that sees one consistent state."""
        try:
            with self.reader.connect() as connection:
                yield connection if self.path else connection.execution_options(isolation_level="REPEATABLE READ")
        except DBAPIError as error:
            raise RunError(f"Cannot read the database {self.label}: {_cause(error)}") from error

    def transact(self, work: Callable[[Connection], T], *, write: bool = True) -> T:
        """Do `work` in one transaction. It is tried again if the server goes away, so it must be safe to repeat."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                with (self.writer if write else self.reader).begin() as connection:
                    return work(connection)
            except DBAPIError as error:
                if not _transient(error) or self.path or time.monotonic() > deadline:
                    raise RunError(f"The database {self.label} failed: {_cause(error)}") from error
                time.sleep(0.5)

    def close(self) -> None:
        self.reader.dispose()
        self.writer.dispose()

    def _prepare_file(self, path: Path, create: bool) -> None:
        if not path.exists() and not create:
            raise InputError(f"There is no database at {path}. Start a run here, or name one with --db or EVOLVE_DB.")
        if not path.parent.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.parent.name == ".evolve":
                (path.parent / ".gitignore").write_text("*\n")

    def refuse_shared_sessions(self) -> None:
        """Raise `InputError` on signs of a pooler in transaction mode, through which a run's lock would not hold.

        A connection with a session of its own keeps one server process and shares it with no other. So this check
        never refuses a good connection, although a busy pooler can pass it by chance.
        """

        def server_processes(connection: Connection) -> set[int]:
            seen = set()
            for _ in range(4):  # a pooler can change the process only between transactions
                with connection.begin():
                    seen.add(connection.execute(text("SELECT pg_backend_pid()")).scalar_one())
            return seen

        if self.path:
            return
        with self.reader.connect() as one, self.reader.connect() as other:
            first, second = server_processes(one), server_processes(other)
        if len(first) > 1 or len(second) > 1 or first == second:
            raise InputError(
                f"The database {self.label} is behind a pooler that shares sessions between connections, as PgBouncer "
                "does in transaction mode, so a run cannot be locked. Connect directly, or use session pooling."
            )

    def _migrate(self) -> None:
        with self.reader.connect() as connection:
            version = self._version(connection)
        if version == VERSIONS[-1]:
            return
        from alembic import command
        from alembic.config import Config

        if self.path:
            self._use_write_ahead_log()
        with self.writer.begin() as connection:
            if not self.path:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
            command.upgrade(config, "head")

    def _use_write_ahead_log(self) -> None:
        """Switch SQLite to WAL mode. This retries, since SQLite fails at once if another process is making the file."""
        connection = self.writer.raw_connection()
        try:
            for attempts_left in reversed(range(50)):
                try:
                    connection.cursor().execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                        raise
                    time.sleep(0.1)
        finally:
            connection.close()

    def _version(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if version is not None and version not in VERSIONS:
            raise InputError(
                f"The database {self.label} was written by a newer idea-evolve (format {version}; this one reads up "
                f"to {VERSIONS[-1]}). It was left untouched. Upgrade idea-evolve to open it."
            )
        return version


def parse_url(url: str | None) -> URL:
    examples = "Use sqlite:///FILE or postgresql://USER@HOST/NAME."
    try:
        parsed = make_url(url or os.environ.get("EVOLVE_DB") or DEFAULT_URL)
    except (ArgumentError, ValueError) as error:
        raise InputError(f"The database must be given as a URL. {examples}") from error
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.drivername != "sqlite" or parsed.host or parsed.database in (None, "", ":memory:"):
        raise InputError(f"Runs cannot be kept in {parsed.render_as_string(hide_password=True)}. {examples}")
    return parsed


def sqlite_path(url: URL) -> Path | None:
    return Path(url.database or "").expanduser().resolve() if url.drivername == "sqlite" else None


@lru_cache(maxsize=8)
def _sqlite_engine(url: URL, path: Path, begin: str) -> Engine:
    """Engines are shared, since each compiles a query only once, and every call of the API opens the database anew."""
    engine = create_engine(url.set(database=str(path)), connect_args={"timeout": 60}, max_overflow=-1)

    # By default sqlite3 sends no BEGIN before a SELECT, which can lose concurrent updates, so we send it ourselves.
    @event.listens_for(engine, "connect")
    def connect(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


@lru_cache(maxsize=8)
def _server_engine(url: URL) -> Engine:
    """Shared for the same reason. Its pool has no limit, since any number of open databases may draw on it."""
    return create_engine(url, connect_args={"connect_timeout": 10}, max_overflow=-1)


def _transient(error: DBAPIError) -> bool:
    """Whether a retry may help: the connection was lost, the server is restarting, or it undid the transaction."""
    state = getattr(error.orig, "sqlstate", None) or "08"
    return isinstance(error, OperationalError | InterfaceError) and state.startswith(("08", "57P", "40"))


def _cause(error: Exception) -> str:
    return one_line(str(getattr(error, "orig", error)), 300)
