"""Runs a tool to its end, and follows the CPU time of its whole process tree."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from evolve.errors import RunError
from evolve.experiments.benchmark.peers import adopt

SAMPLE_SECONDS = 0.5

CpuCurve = list[tuple[float, float]]  # the time, and the CPU seconds used until then


def run_tool(command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> CpuCurve:
    """Output goes to `stdout` and `stderr` in the folder. The tool gets none of the user's keys or settings."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_KEY": "none", **threads, **variables}
    watched = [sys.executable, "-m", adopt.__name__, *command]
    curve = [(time.time(), 0.0)]
    with (
        (folder / "stdout").open("wb") as stdout,
        (folder / "stderr").open("wb") as stderr,
        subprocess.Popen(watched, cwd=folder, env=environment, stdout=stdout, stderr=stderr) as process,
    ):
        while process.poll() is None:
            # A process whose parent ignores its end takes its time with it.
            curve.append((time.time(), max(curve[-1][1], _tree_seconds(process.pid))))
            time.sleep(SAMPLE_SECONDS)
    if process.returncode:
        raise RunError(f"{command[0]} exited with status {process.returncode}. Its output is in {folder}.")
    return curve


def _tree_seconds(pid: int) -> float:
    """Parents are read first: a child that ends meanwhile is then missed until the next sample, not counted twice."""
    root = psutil.Process(pid)
    own = root.cpu_times()
    seconds: float = own.children_user + own.children_system
    for process in root.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds
