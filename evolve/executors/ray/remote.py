"""What runs inside Ray's worker processes."""

import signal
import socket
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from types import FrameType
from typing import Any

import ray
from ray.experimental import internal_kv

from evolve.core.jobs import Operation, Outcome, Reply, Request, Result, Work
from evolve.executors.worker import Worker

OPERATOR_SECONDS = 600


@dataclass(frozen=True)
class TaskReference:
    """The task in Ray's object store. Ray fetches a bare reference for every job, but not a wrapped one."""

    reference: Any
    database: Path | None


def perform(task: TaskReference, work: Work, output_key: bytes) -> Result:
    """A job's output goes to Ray's key-value store under `output_key`, where the coordinator reads it."""
    if isinstance(work, Operation):
        signal.signal(signal.SIGALRM, _time_out)
        signal.alarm(OPERATOR_SECONDS)
    try:
        result = _worker(task).perform(work, partial(_publish, output_key))
    finally:
        signal.alarm(0)
    node = f"{socket.gethostname()}/{ray.get_runtime_context().get_node_id()[:8]}"
    return replace(result, node=node) if isinstance(result, Outcome) else result


class ModelActor:
    """A threaded actor, so that many calls wait in one process, and hold no execution's slot."""

    def __init__(self) -> None:
        from evolve.llm.client import complete

        self._complete = complete

    def call(self, request: Request, key: str | None) -> Reply:
        return self._complete(request, key)


@lru_cache(maxsize=1)
def _worker(task: TaskReference) -> Worker:
    return Worker(ray.get(task.reference), task.database)


def _publish(key: bytes, output: str) -> None:
    internal_kv._internal_kv_put(key, output.encode(errors="replace"))


def _time_out(_signal: int, _frame: FrameType | None) -> None:
    raise TimeoutError(f"it ran for more than {OPERATOR_SECONDS} s")
