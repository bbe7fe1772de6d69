"""Writes a Slurm batch script for a run: what to ask Slurm for, the run's settings, and then `slurm.sh`."""

import math
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from evolve.api.files import write_file
from evolve.api.launch import check_name
from evolve.api.options import Options, StartOptions, settings_for
from evolve.errors import InputError
from evolve.store.database import parse_url, sqlite_path
from evolve.task.load import load_task
from evolve.task.spec import Resources

WARNING_SECONDS = 90  # Slurm signals this long before the time limit, or up to a minute earlier
LEAST_MINUTES = 3
_USUAL_MEMORY = 4 * 2**30  # for an execution whose task names no amount
_OWN_MEMORY = 4 * 2**30  # for Ray and the coordinator, which also get a core


def write_script(
    task: Path,
    options: StartOptions,
    *,
    name: str,
    nodes: int,
    time: str,
    start_from: str | None = None,
    db: str | None = None,
    out: Path | None = None,
) -> dict[str, Any]:
    """Refuses now what `run` would refuse after the wait in Slurm's queue: a bad task, name or option."""
    check_name(name)
    _check_time(time)
    url = parse_url(db)
    if db and (url.password or "password" in url.query):
        raise InputError("The script would hold the database's password. Put the URL in EVOLVE_DB, or use ~/.pgpass.")
    spec = load_task(task, exclude=sqlite_path(url)).spec
    if spec.fitness.manual:
        raise InputError("A person measures this task, so there is nothing for Slurm to run.")
    if options.get("workers") is None:
        options = options | {"workers": nodes}
    workers = settings_for(spec, None, options).workers
    if workers < nodes:
        raise InputError(f"--workers {workers} would leave some of the {nodes} nodes idle. It counts over all nodes.")

    stem = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII).strip("-.") or "run"
    cpus, gpus, memory = _needs(spec.resources, math.ceil(workers / nodes))
    asked = {"nodes": nodes, "ntasks-per-node": 1, "cpus-per-task": cpus + 1, "mem": f"{memory}G", "time": time}
    asked |= {"gres": f"gpu:{gpus}"} if gpus else {}
    resumable = {key: value for key, value in options.items() if key in Options.__annotations__}
    first = {key: value for key, value in options.items() if key not in resumable} | {"from": start_from}
    lines = [
        "#!/bin/bash",
        "# Written by `evolve slurm`. It starts the run, or resumes it if it exists.",
        f"#SBATCH --job-name={stem}",
        *(f"#SBATCH --{key}={value}" for key, value in asked.items()),
        f"#SBATCH --signal=B:USR1@{WARNING_SECONDS}",
        "#SBATCH --requeue",
        "#SBATCH --open-mode=append",
        "",
        f"folder={shlex.quote(os.getcwd())}",
        f"python={shlex.quote(sys.executable)}",
        f"task={shlex.quote(str(task.absolute()))}",
        f"name={shlex.quote(name)}",
        f"database=({_flags({'db': db})})",
        f"options=({_flags(resumable)})",
        f"first_options=({_flags(first)}) # these cannot change at a resume",
        f"resources=({_flags({'num_cpus': cpus, 'num_gpus': gpus})}) # for the executions on each of several nodes",
        "",
        files("evolve.api").joinpath("slurm.sh").read_text(),
    ]
    if out is None:  # beside the default database, where it never becomes a file of the task
        out = Path(".evolve", f"{stem}.sbatch")
        write_file(out.with_name(".gitignore"), b"*\n", replace=True)
    write_file(out, os.fsencode("\n".join(lines)), replace=False)
    return {
        "script": str(out),
        "run": name,
        "nodes": nodes,
        "cpus": cpus + 1,
        "gpus": gpus,
        "memory_gib": memory,
        "time": time,
        "workers": workers,
        "sqlite": str(path) if (path := sqlite_path(url)) else None,
    }


def _check_time(time: str) -> None:
    """Slurm has shorter forms too, but reads 4:00 as four minutes, which few people mean."""
    if not (found := re.fullmatch(r"(?:(\d{1,4})-)?(\d{1,4}):([0-5]\d):[0-5]\d", time, re.ASCII)):
        raise InputError(f"--time is HOURS:MM:SS or DAYS-HOURS:MM:SS, such as 4:00:00, which {time!r} is not.")
    days, hours, minutes = (int(part or 0) for part in found.groups())
    if (days * 24 + hours) * 60 + minutes < LEAST_MINUTES:
        raise InputError(f"--time must be at least {LEAST_MINUTES} minutes, since the run stops early to be requeued.")


def _needs(resources: Resources, executions: int) -> tuple[int, int, int]:
    """The cores and GPUs for so many executions on a node, and the GiB of memory for the whole node."""

    def whole(amount: float) -> int:
        # A share cannot be split over two devices: three executions of 0.6 GPUs need three.
        return math.ceil(executions / int(1 / amount) if 0 < amount < 1 else executions * amount)

    memory = executions * (resources.memory or _USUAL_MEMORY) + _OWN_MEMORY
    return whole(resources.cpus), whole(resources.gpus), math.ceil(memory / 2**30)


def _flags(options: Mapping[str, Any]) -> str:
    """The options as quoted words of a command line."""

    def words(key: str, value: Any) -> Iterable[str]:
        if isinstance(value, bool):
            return [f"--{key}" if value else f"--no-{key}"]
        return [f"--{key}={each}" for each in (value if isinstance(value, list) else [value]) if each is not None]

    return shlex.join(word for key, value in options.items() for word in words(key.replace("_", "-"), value))
