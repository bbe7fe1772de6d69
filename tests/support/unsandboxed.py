"""Runs a test task's `score.py` in this process. Tests of decisions need its score, and not a sandbox around it."""

import builtins
import io
from functools import partial
from types import SimpleNamespace

from evolve.core.jobs import Outcome
from evolve.evaluators.execution.execute import execute as really_execute


def execute(site, job, on_output=None, ask=None):
    """A script that raises is really executed, so that its failure reads as a user would see it."""
    source, output, model = job.snapshot.files["model.py"].decode(), io.StringIO(), SimpleNamespace()
    modules = {"model": model, "os": SimpleNamespace(environ={"EVOLVE_SEED": str(job.seed)})}
    names = vars(builtins) | {
        "__import__": lambda name, *rest: modules.get(name) or __import__(name, *rest),
        "open": lambda _: io.StringIO(source),
        "print": partial(print, file=output),
    }
    try:
        exec(source, {}, vars(model))
        exec((site.folder / "score.py").read_text(), {"__builtins__": names})
    except Exception:  # noqa: BLE001
        return really_execute(site, job, on_output)
    metrics = {name: float(value) for name, value in (line.split(": ") for line in output.getvalue().splitlines())}
    return Outcome("ok", metrics, output=output.getvalue(), seconds=0.0625)
