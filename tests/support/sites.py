"""Tasks made ready to execute, without a run around them."""

import shutil
import textwrap
import time

from evolve.core.jobs import Job
from evolve.core.snapshot import Snapshot
from evolve.evaluators.execution.execute import execute
from evolve.evaluators.execution.site import Site
from evolve.task.spec import TaskSpec
from tests.support.tasks import write_files

FUNCTION = {"command": None, "function": "main.py:score"}


def make_site(folder, files=None, fitness=None, ignored=None, **keys):
    """`main.py` is editable and is the command. `ignored` files lie only in the user's folder."""
    origin = write_files(folder / "origin", {"main.py": "", **(files or {})})
    shutil.copytree(origin, folder / "pristine", dirs_exist_ok=True)
    write_files(origin, ignored or {})
    fitness = {"command": "python main.py", "maximize": "score", "timeout": 60, **(fitness or {})}
    spec = TaskSpec.model_validate({"goal": "Test.", "editable": ["main.py"], "fitness": fitness, **keys})
    return Site(spec, folder / "pristine", spec.editable, origin, folder / "env")


def job_of(code="", files=None, seed=1, **keys):
    texts = {"main.py": code, **(files or {})}
    return Job(Snapshot({path: textwrap.dedent(text).encode() for path, text in texts.items()}), seed, **keys)


def run(site, code="", **keys):
    return execute(site, job_of(code, **keys))


def attempts(site, statements, setup="", **keys):
    """Try each statement in one execution. The result holds those that raised no `OSError`."""
    code = f"""\
import os, pathlib, socket
{textwrap.dedent(setup)}
for place, statement in enumerate({list(statements)!r}):
    try:
        exec(statement)
        print(f"worked {{place}}: 1")
    except OSError as error:
        print(statement, error)
print("score: 1")
"""
    outcome = run(site, code, **keys)
    assert outcome.status == "ok", outcome
    return [statement for place, statement in enumerate(statements) if f"worked {place}" in outcome.metrics]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
