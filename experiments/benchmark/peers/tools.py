"""The tools under comparison: how each is installed and run, and what it hands in."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from evolve.api.export import export
from evolve.api.query import RunView
from evolve.errors import RunError
from evolve.experiments.benchmark.isolation import is_isolated
from evolve.experiments.benchmark.peers import replies
from evolve.experiments.benchmark.peers.drivers import harness
from evolve.experiments.benchmark.peers.problems import Problem
from evolve.experiments.benchmark.peers.process import CpuCurve, run_tool
from evolve.experiments.benchmark.peers.server import serving
from evolve.experiments.benchmark.peers.source import ScriptedIdeas


class Peer(NamedTuple):
    requirement: str
    driver: str
    respond: replies.Responder


PEERS = {
    "OpenEvolve": Peer("openevolve==0.4.0", "drive_openevolve.py", replies.to_openevolve),
    "GEPA": Peer("gepa==0.1.4", "drive_gepa.py", replies.to_gepa),
    "ShinkaEvolve": Peer("shinka-evolve==0.0.7", "drive_shinka.py", replies.to_shinka),
}


OURS = "evolve"  # our default strategy
TOOLS = (*PEERS, OURS)


@dataclass(frozen=True)
class Cell:
    """One run of one tool."""

    tool: str  # a peer, or one of our strategies
    problem: Problem
    executions: int
    seed: int = 0
    workers: int = 1
    fresh: bool = False  # a new process for each execution; ShinkaEvolve and we always have one

    @property
    def name(self) -> str:
        return f"{self.problem.folder.name}-{self.tool}-{self.executions}-{self.seed}"


@dataclass(frozen=True)
class ToolResult:
    files: dict[str, str]  # the program that the tool returned
    claimed: float  # the score that it reported for that program
    gain_reported: bool
    executions: list[dict[str, Any]]  # the `metrics` of each, and when it `finished`
    cpu: CpuCurve


def install(work: Path) -> None:
    """Give each peer an environment of its own, with our versions of what the example tasks need."""
    shared = [f"{package}=={version(package)}" for package in ("numpy", "scikit-learn")]
    for name, peer in PEERS.items():
        python = _python(name, work)
        marker = python.parents[1] / peer.requirement
        if marker.exists():
            continue
        print(f"Installing {peer.requirement}", file=sys.stderr)
        for command in (
            [sys.executable, "-m", "venv", str(marker.parent)],
            [str(python), "-m", "pip", "install", "--quiet", peer.requirement, *shared],
        ):
            if subprocess.run(command).returncode:
                raise RunError(f"Could not install {peer.requirement} in {marker.parent}.")
        marker.touch()


def result(cell: Cell, work: Path) -> ToolResult:
    """Run the cell, unless the work folder holds its result already."""
    saved = work / "results" / f"{cell.name}.json"
    if not saved.exists():
        save(saved, asdict(_run(cell, work)))
    return ToolResult(**json.loads(saved.read_text()))


def save(path: Path, value: object) -> None:
    """Whole or not at all, since the benchmark may be interrupted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_text(json.dumps(value))
    path.with_suffix(".part").replace(path)


def _run(cell: Cell, work: Path) -> ToolResult:
    if not is_isolated():
        raise RunError(
            "The tools run only in a network namespace with loopback alone; the benchmark command makes one."
        )
    print(f"Running {cell.name}", file=sys.stderr)
    folder = work / "runs" / cell.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    respond = PEERS[cell.tool].respond if cell.tool in PEERS else replies.to_evolve
    with serving(partial(respond, ScriptedIdeas(cell.problem, cell.seed))) as server:
        found = _run_peer(cell, folder, server.url, work) if cell.tool in PEERS else _run_ours(cell, folder, server.url)
    if server.errors:
        raise RunError(f"The script could not answer {server.errors} of the {server.calls} prompts of {cell.name}.")
    return found


def _run_peer(cell: Cell, folder: Path, url: str, work: Path) -> ToolResult:
    problem = cell.problem
    order = {
        "task": str(problem.folder),
        "goal": problem.goal,
        "program": harness.join(problem.baseline.files),
        "minimize": problem.minimize,
        "executions": cell.executions,
        "workers": cell.workers,
        "seed": cell.seed,
        "fresh": cell.fresh,
        "url": url,
    }
    (folder / "order.json").write_text(json.dumps(order))
    driver = Path(harness.__file__).with_name(PEERS[cell.tool].driver)
    cpu = run_tool([str(_python(cell.tool, work)), str(driver)], folder, {"BENCHMARK_FOLDER": str(folder)})
    winner = json.loads((folder / "winner.json").read_text())
    files = harness.split(winner["program"])
    executions = [json.loads(line) for line in (folder / "executions.jsonl").read_text().splitlines()]
    texts = {path: content.decode() for path, content in files.items()}
    return ToolResult(texts, winner["claimed"], files != problem.baseline.files, executions, cpu)


def _run_ours(cell: Cell, folder: Path, url: str) -> ToolResult:
    """Through the command, as a user would. `PYTHONPATH` makes it the same copy of the product as this one."""
    db = f"sqlite:///{folder}/runs.db"
    options = {"name": "run", "db": db, "model": "scripted", "base-url": url, "strategy": cell.tool}
    sizes = {"executions": cell.executions, "workers": cell.workers, "seed": cell.seed}
    command = [str(Path(sys.executable).with_name("evolve")), "run", str(cell.problem.folder), "--json"]
    command += [f"--{key}={value}" for key, value in (options | sizes).items()]
    cpu = run_tool(command, folder, {"PYTHONPATH": os.environ.get("PYTHONPATH", "")})
    best = json.loads((folder / "stdout").read_text())["best"]
    export("run", folder / "winner", db=db)
    files = {path: (folder / "winner" / path).read_text() for path in cell.problem.baseline.files}
    executions = [
        {"finished": each["started_at"] + each["seconds"], "metrics": each["metrics"]}
        for each in RunView("run", db).executions()
    ]
    return ToolResult(files, best["score"], best["confirmed"], executions, cpu)


def _python(peer: str, work: Path) -> Path:
    return work / "venvs" / peer.lower() / "bin" / "python"
