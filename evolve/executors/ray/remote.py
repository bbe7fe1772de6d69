"""What runs inside Ray's workers. Candidates never do: these functions start them as separate processes."""

import signal
import socket
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import ray
from ray.experimental import internal_kv

from evolve.core.jobs import Job, Outcome, Reply, Request
from evolve.core.snapshot import Snapshot
from evolve.errors import EvolveError
from evolve.evaluators.execution.execute import execute
from evolve.evaluators.execution.site import Site, is_whole, prepare
from evolve.task.functions import load_function
from evolve.task.task import Task

OPERATOR_SECONDS = 600

_site: tuple[Any, Task, Site] | None = None


@dataclass(frozen=True)
class TaskReference:
    """The task in Ray's object store. Wrapped, it is fetched only when asked for, and reaches each node once."""

    reference: Any
    private: tuple[Path, ...]  # as in `Site`


def run_execution(shared: TaskReference, job: Job, output_key: bytes) -> Outcome:
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
    try:
        site = _site_of(shared)
    except EvolveError as error:
        return Outcome("lost", reason=str(error), node=node)
    return replace(execute(site, job, partial(_publish, output_key)), node=node)


def run_agent(shared: TaskReference, request: Request, variables: Mapping[str, str]) -> Reply:
    from evolve.operators.agent import implement

    try:
        return implement(_site_of(shared), request, variables)
    except EvolveError as error:
        return Reply("refused", reason=str(error))


def run_operator(shared: TaskReference, place: int, snapshot: Snapshot, seed: int) -> Reply:
    """Call a user's operator. The reply's text is the title that it gave, if any."""
    signal.signal(signal.SIGALRM, _time_out)
    signal.alarm(OPERATOR_SECONDS)
    try:
        site = _site_of(shared)
        operator = load_function(f"operator{place}", site.spec.plugins.operators[place], site.functions, site.folder)
        files = {path: content.decode(errors="surrogateescape") for path, content in snapshot.files.items()}
        return _operator_reply(operator(files, seed), snapshot)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of the user's code
        return Reply("refused", reason=f"{type(error).__name__}: {error}")
    finally:
        signal.alarm(0)


class ModelActor:
    """A threaded actor: many calls wait in one process, and hold no execution's slot."""

    def __init__(self) -> None:
        from evolve.llm.client import complete

        self._complete = complete

    def call(self, request: Request, key: str | None) -> Reply:
        return self._complete(request, key)


def _site_of(shared: TaskReference) -> Site:
    global _site
    if _site is None or _site[0] != shared.reference.binary() or not is_whole(*_site[1:]):
        task = ray.get(shared.reference)
        _site = (shared.reference.binary(), task, replace(prepare(task), private=shared.private))
    return _site[2]


def _publish(key: bytes, output: str) -> None:
    internal_kv._internal_kv_put(key, output.encode(errors="replace"))


def _operator_reply(result: object, snapshot: Snapshot) -> Reply:
    if result is None:
        return Reply("unusable", reason="It had nothing to offer.")
    title, files = result if isinstance(result, tuple) and len(result) == 2 else ("", result)
    if not isinstance(files, Mapping) or not all(isinstance(text, str) for text in (title, *files, *files.values())):
        raise TypeError("an operator returns {path: text}, (title, {path: text}) or None")
    changes = {path: text.encode(errors="surrogateescape") for path, text in files.items()}
    return Reply("ok", title, snapshot=snapshot.changed(changes))


def _time_out(_signal: int, _frame: FrameType | None) -> None:
    raise TimeoutError(f"it ran for more than {OPERATOR_SECONDS} s")
