"""The lock that makes one process a run's coordinator. It is released if that process dies, so a resume never waits."""

import fcntl
from contextlib import suppress
from typing import IO

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from evolve.errors import RunError
from evolve.store.database import Database

_NAMESPACE = 0x65766F6C  # the first half of PostgreSQL's two-part advisory key


class FileLock:
    """The lock for SQLite, held on a file beside the database."""

    def __init__(self, database: Database, run_id: int) -> None:
        self._path = f"{database.path}-{run_id}.lock"
        self._file: IO[bytes] | None = None

    def acquire(self) -> bool:
        if self._file is None:
            try:
                self._file = self._lock("ab", fcntl.LOCK_EX)
            except OSError as error:
                raise RunError(f"Cannot lock {self._path}: {error.strerror}.") from error
        return self._file is not None

    def release(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def taken(self) -> bool:
        try:
            probe = self._lock("rb", fcntl.LOCK_SH)
        except OSError:
            return False
        if probe:
            probe.close()
        return probe is None

    def _lock(self, mode: str, kind: int) -> IO[bytes] | None:
        file = open(self._path, mode)  # noqa: SIM115 - open for as long as the lock is held
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        return file


class AdvisoryLock:
    """The lock for PostgreSQL. It belongs to a server session, so it keeps a connection of its own open."""

    def __init__(self, database: Database, run_id: int) -> None:
        self._database = database
        self._key = {"namespace": _NAMESPACE, "run": run_id}
        self._connection: Connection | None = None

    def acquire(self) -> bool:
        """Whether the lock is now held. A server restart drops the lock, so its holder calls this from time to time."""
        try:
            if self._connection is None:
                self._connection = self._database.writer.connect().execution_options(isolation_level="AUTOCOMMIT")
            return bool(self._connection.scalar(text("SELECT pg_try_advisory_lock(:namespace, :run)"), self._key))
        except DBAPIError:
            self.release()
            return False

    def release(self) -> None:
        if self._connection:
            with suppress(DBAPIError):
                if not self._connection.invalidated:
                    self._connection.execute(text("SELECT pg_advisory_unlock_all()"))
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def taken(self) -> bool:
        query = text(
            "SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database "
            "WHERE locktype = 'advisory' AND datname = current_database() AND granted "
            "AND classid = :namespace AND objid = :run AND objsubid = 2"
        )
        with self._database.read() as connection:
            return bool(connection.scalar(query, self._key))


def run_lock(database: Database, run_id: int) -> FileLock | AdvisoryLock:
    return FileLock(database, run_id) if database.path else AdvisoryLock(database, run_id)
