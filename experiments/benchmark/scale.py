"""How far one coordinator goes: throughput as workers are added, and its own cost in a long run."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from evolve.api.query import RunView
from evolve.core.patch import diff_text
from evolve.core.snapshot import Snapshot
from evolve.errors import RunError
from evolve.experiments.benchmark.busy import busy_share
from evolve.experiments.benchmark.peers.tables import table

SETTINGS = 40
TASK = """goal = "Raise the score."
editable = ["program.py"]
[fitness]
function = "score.py:score"
maximize = "score"
[environment]
python = "self"
"""
SCORER = """import time

import program


def score(seed):
    settings = [value for name, value in vars(program).items() if name.startswith("setting")]
    started = time.time()
    time.sleep({sleep})
    score = -sum((value - 1 - place / len(settings)) ** 2 for place, value in enumerate(settings))
    return {{"score": score, "started": started, "ended": time.time()}}
"""


def measure(workers: Sequence[int] = (1, 4, 16, 32, 64), sleep: float = 4.0, long: int = 20_000) -> dict[str, Any]:
    widths = {count: _run(sleep, count, 20 + 16 * count) for count in workers}
    return {"sleep": sleep, "widths": widths, "long": _run(0, 8, long)}


def markdown(results: dict[str, Any]) -> str:
    widths, long = results["widths"], results["long"]
    one = widths[1]["busy"]
    throughput = (
        (count, f"{count * row['busy'] / results['sleep']:.2f}", f"{row['busy'] / one:.0%}")
        for count, row in widths.items()
    )
    cost = (
        f"{long['candidates']:,}",
        f"{long['megabytes']:.0f} MB",
        f"{long['milliseconds']:.1f} ms",
        f"{1000 / long['milliseconds']:.0f}",
    )
    return "\n\n".join(
        [
            table(("Workers", "Executions a second", "Share of linear"), throughput),
            table(("Candidates", "Coordinator's peak memory", "Its CPU for each", "A core's worth a second"), [cost]),
        ]
    )


def _run(sleep: float, workers: int, executions: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_task(folder / "task", sleep)
        db = f"sqlite:///{folder}/runs.db"
        options = ["--name", "r", "--db", db, "--workers", str(workers), "--executions", str(executions)]
        peak, seconds = _follow([sys.executable, "-m", "evolve", "run", str(folder / "task"), *options])
        done = [execution for execution in RunView("r", db).executions() if execution["status"] == "ok"]
    return {
        "busy": busy_share([(each["metrics"]["started"], each["metrics"]["ended"]) for each in done], workers),
        "candidates": len({execution["candidate"] for execution in done}),
        "megabytes": peak / 2**20,
        "milliseconds": 1000 * seconds / len(done),
    }


def _follow(command: list[str]) -> tuple[int, float]:
    """The peak memory and the CPU time of this one process, without its children."""
    peak, seconds = 0, 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak, seconds = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.2)
    if process.returncode:
        raise RunError(f"The run exited with status {process.returncode}.")
    return peak, seconds


def _write_task(folder: Path, sleep: float) -> None:
    """Each idea changes a number, so there is always an unseen candidate to make."""
    program = "".join(f"setting{place} = 0.5\n" for place in range(SETTINGS))
    (folder / "ideas").mkdir(parents=True)
    for name, text in {"evolve.toml": TASK, "score.py": SCORER.format(sleep=sleep), "program.py": program}.items():
        (folder / name).write_text(text)
    for place in range(SETTINGS):
        changed = program.replace(f"setting{place} = 0.5", f"setting{place} = 1.2")
        before, after = (Snapshot({"program.py": text.encode()}) for text in (program, changed))
        (folder / f"ideas/setting-{place}.patch").write_text(diff_text(before, after))
