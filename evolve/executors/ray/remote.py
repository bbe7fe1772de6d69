"""What runs inside Ray's worker processes."""

import signal
import socket
import time
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from types import FrameType
from typing import Any

import ray
from ray.exceptions import RayError

from evolve.core.jobs import Operation, Outcome, Reply, Request, Result, Work
from evolve.executors.ray import interims
from evolve.executors.worker import Worker

OPERATOR_SECONDS = 600
_RESTART_SECONDS = 2


@dataclass(frozen=True)
class TaskReference:
    """The task in Ray's object store. Ray fetches a bare reference for every job, but not a wrapped one."""

    reference: Any
    database: Path | None


def perform(task: TaskReference, work: Work, output_key: str, scorer: Any = None) -> Result:
    """A job's output is published under `output_key` while it runs.

    `scorer` is the `ModelActor` that makes the job's calls to its scoring model.
    """
    if isinstance(work, Operation):
        signal.signal(signal.SIGALRM, _time_out)
        signal.alarm(OPERATOR_SECONDS)
    try:
        result = _worker(task).perform(work, partial(interims.publish, output_key), partial(_relay, scorer))
    finally:
        signal.alarm(0)
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
    return replace(result, node=node) if isinstance(result, Outcome) else result


class ModelActor:
    """A threaded actor, so that many calls wait in one process, and hold no execution's slot."""

    def __init__(self, key: str | None = None) -> None:
        from evolve.llm.client import complete

        self._complete, self._key = complete, key

    def call(self, request: Request, key: str | None = None) -> Reply:
        return self._complete(request, key or self._key)


def _relay(actor: Any, request: Request) -> Reply:
    try:
        # `ray.get` would tell Ray that this worker is idle, and Ray would give its cores to another job.
        reply: Reply = actor.call.remote(request).future().result()
    except RayError:
        time.sleep(_RESTART_SECONDS)
        return Reply("interrupted", reason="The process that calls the model was lost.", estimated=True)
    return reply


@lru_cache(maxsize=1)
def _worker(task: TaskReference) -> Worker:
    return Worker(ray.get(task.reference), task.database)


def _time_out(_signal: int, _frame: FrameType | None) -> None:
    raise TimeoutError(f"it ran for more than {OPERATOR_SECONDS} s")
