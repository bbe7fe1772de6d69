"""What ten times the files, the starter ideas or an editable file's size costs, in the CPU time of real runs."""

import random
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import evolve
from evolve.api.query import RunView
from evolve.errors import RunError
from evolve.experiments.benchmark.peers.process import run_tool
from evolve.experiments.benchmark.peers.tables import table

SETTINGS = 1000  # lines of the program, however many of them an idea changes
DISTINCT_ROWS = 1000
TASK = """goal = "Raise the score."
editable = ["program.py", "rows.csv"]
[fitness]
command = "python score.py"
maximize = "score"
"""
SCORER = """import program

settings = [value for name, value in vars(program).items() if name.startswith("setting")]
with open("rows.csv") as rows:
    print("score:", sum(value * (place % 3 - 1) for place, value in enumerate(settings)) + rows.read().count("better"))
"""


class Size(NamedTuple):
    files: int = 0  # beside those of the task itself; none of them is editable
    ideas: int = 10  # that each change one line of the program
    rows: int = 0  # of the editable table, 14 bytes each; ten further ideas change it


CASES = {
    "Files: 2,000 and 20,000": (Size(files=2000), Size(files=20_000)),
    "Starter ideas: 100 and 1,000": (Size(ideas=100), Size(ideas=1000)),
    "An editable file: 0.49 and 4.9 MB": (Size(ideas=0, rows=35_000), Size(ideas=0, rows=350_000)),
}


def measure(cases: dict[str, tuple[Size, Size]] = CASES, executions: int = 30) -> dict[str, Any]:
    return {name: [_run(size, executions) for size in sizes] for name, sizes in cases.items()}


def markdown(results: dict[str, Any]) -> str:
    rows = (
        (
            name,
            f"{small['before']:.1f} and {large['before']:.1f} s",
            f"{large['before'] / small['before']:.1f}",
            f"{1000 * small['each']:,.0f} and {1000 * large['each']:,.0f} ms",
            f"{large['each'] / small['each']:.1f}",
        )
        for name, (small, large) in results.items()
    )
    return table(("Ten times the", "CPU before the first execution", "Ratio", "CPU for each execution", "Ratio"), rows)


def _run(size: Size, executions: int) -> dict[str, float]:
    """The CPU seconds of all the run's processes: until its first execution starts, and from one start to the next."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_task(folder / "task", size)
        db = f"sqlite:///{folder}/runs.db"
        options = ["--name", "r", "--db", db, "--workers", "1", "--executions", str(executions)]
        source = {"PYTHONPATH": str(Path(evolve.__file__).parent.parent)}
        curve = run_tool([sys.executable, "-m", "evolve", "run", "task", *options], folder, source)
        done = RunView("r", db).executions()
    if failed := [execution for execution in done if execution["status"] != "ok"]:
        raise RunError(f"An execution did not run through: {failed[0]['reason']}")
    starts = [execution["started_at"] for execution in done]
    times, seconds = np.transpose(curve)
    first, last = np.interp([min(starts), max(starts)], times, seconds)
    return {"before": float(first), "each": float(last - first) / (len(done) - 1)}


def write_task(folder: Path, size: Size) -> None:
    draw = random.Random(0)
    program = [f"setting{place} = False" for place in range(SETTINGS)]
    rows = [f"row,{draw.randrange(DISTINCT_ROWS):09}" for _ in range(size.rows)]
    files = {"evolve.toml": TASK, "score.py": SCORER, "program.py": "\n".join([*program, ""])}
    files["rows.csv"] = "\n".join([*rows, ""])
    for place in range(size.files):
        files[f"library/{place // 100}/{place}.py"] = f"VALUE = {place}\n" * 20
    for place in range(size.ideas):
        files[f"ideas/setting-{place}.patch"] = _patch("program.py", program, {place: f"setting{place} = True"})
    for place in range(10 if rows else 0):
        # The two changes lie far apart, so that a diff cannot get by with skipping what the two ends have in common.
        changes = {10 * place: "row,better", len(rows) - 1 - 10 * place: "row,better\nrow,added"}
        files[f"ideas/rows-{place}.patch"] = _patch("rows.csv", rows, changes)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _patch(path: str, lines: list[str], changes: dict[int, str]) -> str:
    """Replaces single lines, by their places from 0."""
    patch = [f"--- a/{path}", f"+++ b/{path}"]
    for place, text in changes.items():
        new = text.splitlines()
        patch += [f"@@ -{place + 1} +{place + 1},{len(new)} @@", f"-{lines[place]}", *(f"+{line}" for line in new)]
    return "\n".join([*patch, ""])
