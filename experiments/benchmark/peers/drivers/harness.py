"""What every peer's driver shares: the joined program, its execution, and the record of both.

A driver runs in a folder that holds `order.json`. It leaves `executions.jsonl` and `winner.json` there.
"""

import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

START = "# EVOLVE-BLOCK-START"
END = "# EVOLVE-BLOCK-END"


def join(files: Mapping[str, bytes]) -> str:
    """The peers evolve one text, so the editable files become one."""
    parts = "".join(f"# file: {path}\n{files[path].decode()}" for path in sorted(files))
    return f"{START}\n{parts}{END}\n"


def split(program: str) -> dict[str, bytes]:
    _, *parts = re.split(r"^# file: (\S+)\n", program.partition(END)[0], flags=re.MULTILINE)
    return {path: text.strip("\n").encode() + b"\n" for path, text in zip(parts[::2], parts[1::2], strict=True)}


def execute(task: Path, files: Mapping[str, bytes], seed: int, fresh: bool = False) -> dict[str, float]:
    """Call the task's `score(seed)` with these files in place. The metrics are empty if it failed."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(task, folder, dirs_exist_ok=True)
        for path, content in files.items():
            Path(folder, path).write_bytes(content)
        result = _score_in_new_process(folder, seed) if fresh else _score_here(folder, seed)
    metrics = result if isinstance(result, dict) else {"score": result}
    return metrics if metrics["score"] is not None and math.isfinite(metrics["score"]) else {}


def _score_in_new_process(folder: str, seed: int) -> Any:
    code = f"import json, score; print(json.dumps(score.score({seed})))"
    finished = subprocess.run([sys.executable, "-c", code], cwd=folder, stdout=subprocess.PIPE)
    return None if finished.returncode else json.loads(finished.stdout)


def _score_here(folder: str, seed: int) -> Any:
    sys.path.insert(0, folder)
    try:
        return import_module("score").score(seed)
    except Exception as error:  # noqa: BLE001  # the edge to a candidate's code, which may raise anything
        print(f"The candidate failed: {error!r}", file=sys.stderr)
        return None
    finally:
        sys.path.remove(folder)
        for path in Path(folder).glob("*.py"):
            sys.modules.pop(path.stem, None)


class Order:
    """One run, as the benchmark ordered it."""

    def __init__(self) -> None:
        self.folder = Path(os.environ["BENCHMARK_FOLDER"])
        order = json.loads((self.folder / "order.json").read_text())
        self.task = Path(order["task"])
        self.goal: str = order["goal"]
        self.program: str = order["program"]
        self.minimize: bool = order["minimize"]
        self.executions: int = order["executions"]
        self.workers: int = order["workers"]
        self.seed: int = order["seed"]
        self.fresh: bool = order["fresh"]
        self.url: str = order["url"]

    def fitness(self, program: str, fresh: bool) -> float:
        """Execute on a new seed. The peers maximize and take 0 for a failure, so a score to minimize is inverted."""
        with (self.folder / "started").open("ab", buffering=0) as counter:
            counter.write(b".")
            seed = random.Random(f"{self.seed} {counter.tell()}").randrange(2**31)
        metrics = execute(self.task, split(program), seed, fresh)
        with (self.folder / "executions.jsonl").open("a") as log:
            log.write(json.dumps({"finished": time.time(), "metrics": metrics}) + "\n")
        return self._inverted(metrics["score"]) if metrics else 0.0

    def spent(self) -> bool:
        return (self.folder / "started").stat().st_size >= self.executions

    def hand_in(self, program: str, fitness: float) -> None:
        (self.folder / "winner.json").write_text(json.dumps({"program": program, "claimed": self._inverted(fitness)}))

    def _inverted(self, value: float) -> float:
        return 1 / value if self.minimize else value
