"""A private PostgreSQL server, reached through a socket in its own folder."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import psycopg

from tests.support.processes import until


def programs():
    """The folder of `initdb` and `postgres`, or `None`."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return Path(found[-1]).resolve().parent if found[-1] else None


def _has_ended(process):
    """A zombie has let go of the server's shared memory, and may wait long to be reaped."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _scratch():
    """Each database is hundreds of files, which are made and removed much sooner in memory."""
    return "/dev/shm" if os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 2**30 else "/tmp"


class Postgres:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pg-", dir=_scratch()))
        self._user = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}  # it refuses to run as root
        self._names = itertools.count()
        if self._user:
            shutil.chown(self.folder, "nobody")
        initdb = [programs() / "initdb", "-U", "evolve", "-A", "trust", "-E", "UTF8", "--no-sync", self.folder / "data"]
        subprocess.run(initdb, check=True, capture_output=True, **self._user)
        self.start()

    def start(self):
        command = [programs() / "postgres", "-D", self.folder / "data", "-k", self.folder, "-h", "", "-F"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._user)
        deadline = time.monotonic() + 60
        while True:
            try:
                return self._connect().close()
            except psycopg.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def kill(self):
        """As in a crash: the server and all its backends die at once."""
        self.process.send_signal(signal.SIGSTOP)
        backends = psutil.Process(self.process.pid).children()
        for backend in backends:
            backend.kill()
        self.process.kill()
        self.process.wait()
        until(lambda: all(map(_has_ended, backends)))

    def new_database(self):
        name = f"test{next(self._names)}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://evolve@/{name}?host={self.folder}"

    def close(self):
        self.process.send_signal(signal.SIGQUIT)  # with no checkpoint, since the data is thrown away
        self.process.wait()
        shutil.rmtree(self.folder)

    def _connect(self):
        return psycopg.connect(host=str(self.folder), user="evolve", dbname="postgres", autocommit=True)
