"""What the sandbox costs: `python -m evolve.experiments.benchmark.sandbox`. Linux only."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from evolve.core.jobs import Job
from evolve.errors import RunError
from evolve.evaluators.execution.execute import execute, isolation
from evolve.evaluators.execution.site import prepare
from evolve.evaluators.sandbox import libc
from evolve.task.load import load_task

REPEATS = 200
CROWD, SLEEP = 64, 20

_SCORER = "def score(seed):\n    return 1\n"
_TASK = 'goal = "None."\neditable = ["main.py"]\nenvironment.python = "self"\n[fitness]\nmaximize = "score"\n'


def main() -> None:
    libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)  # adopts the supervisors, so that their time is counted
    print(f"{isolation()}; CPU of all processes")
    for name, code in (("trivial", _SCORER), ("imports NumPy", "import numpy\n" + _SCORER)):
        script = code + "print('score: 1')\n"
        with tempfile.TemporaryDirectory() as folder:
            kinds: dict[str, Callable[[], object]] = {
                "plain subprocess": partial(subprocess.check_output, [sys.executable, "-c", script]),
                "function": _executor(Path(folder), 'function = "main.py:score"', code),
                "command": _executor(Path(folder), 'command = "python main.py"', script),
            }
            costs = {kind: _cost(action, REPEATS) for kind, action in kinds.items()}
        for kind, cost in costs.items():
            print(f"{name}, {kind}: {cost * 1000:.1f} ms, {cost / costs['plain subprocess']:.2f} times plain")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CROWD) as pool:
        sleeper = _executor(Path(folder), f'command = "sleep {SLEEP}; echo score: 1"', "")
        cost = _cost(lambda: list(pool.map(lambda _: sleeper(), range(CROWD))), 1)
    print(f"{CROWD} executions that sleep at once: {cost / SLEEP:.1%} of a core")


def _executor(folder: Path, fitness: str, code: str) -> Callable[[], None]:
    (folder / "evolve.toml").write_text(_TASK + fitness)
    (folder / "main.py").write_text(code)
    task = load_task(folder)
    site = prepare(task)

    def run() -> None:
        if reason := execute(site, Job(task.baseline, 1)).reason:
            raise RunError(reason)

    return run


def _cost(action: Callable[[], object], repeats: int) -> float:
    """CPU seconds for each call, after one to warm up."""
    action()
    before = _cpu_seconds()
    for _ in range(repeats):
        action()
    return (_cpu_seconds() - before) / repeats


def _cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:4]) for process in (psutil.Process(), *psutil.Process().children()))


if __name__ == "__main__":
    main()
