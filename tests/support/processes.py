"""Runs the real `evolve` command in a process of its own, and watches what it leaves behind."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

import evolve

EVOLVE = [sys.executable, "-P", "-m", "evolve"]


def command(*arguments, db=None, cwd=None, env=None):
    environment = os.environ | ({"EVOLVE_DB": db} if db else {}) | (env or {})
    arguments = [*EVOLVE, *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, cwd=cwd, env=environment, timeout=600)


def document(*arguments, **where):
    result = command(*arguments, "--json", **where)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@contextmanager
def started(*arguments, db, env=None, **options):
    """The command in the background. It is killed, if it still runs, when the block ends."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    environment = os.environ | {"EVOLVE_DB": db} | (env or {})
    with subprocess.Popen([*EVOLVE, *map(str, arguments)], env=environment, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, patience=240):
    """Wait for a true value and return it. The patience only keeps a broken test from hanging."""
    deadline, pause = time.monotonic() + patience, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause := min(1.5 * pause, 0.2))
    return value


def executions(name, db, status=None):
    """A run's executions; none while the run does not exist yet."""
    try:
        found = evolve.Run(name, db).executions()
    except (evolve.InputError, evolve.RunError):
        return []
    return [execution for execution in found if status in (None, execution["status"])]


def processes_marked(marker):
    """The living processes with this word on their command line."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(marker in word for word in process.cmdline()):
                found.append(process)
    return found
