"""The jobs that one coordinator has in flight on Ray."""

import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.experimental import internal_kv
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evolve.core.jobs import Job, Outcome, Reply, Request
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line
from evolve.executors.ray import remote
from evolve.executors.ray.cluster import connected, slots_by_node
from evolve.task.task import Task

_CALLS_AT_ONCE = 256


class Pool:
    """Ray retries nothing here: the coordinator decides what is sent again, and counts it.

    `database` is an SQLite file that no execution may read, even beneath a folder that the task allows.
    """

    def __init__(self, task: Task, database: Path | None = None) -> None:
        self._spec = task.spec
        private = tuple(Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")) if database else ()
        self._task = remote.TaskReference(ray.put(task), private)
        self._prefix = f"evolve/{secrets.token_hex(8)}/"
        self._executions: dict[Any, str] = {}
        self._tasks: dict[Any, str] = {}
        self._calls: dict[Any, str] = {}
        self._at_desk: set[str] = set()  # the calls that the present desk was given
        self._refusals: dict[str, str] = {}  # executions that a living node could not run, and the start of its id
        wanted = task.spec.resources
        self._execute = _remote(remote.run_execution, num_cpus=wanted.cpus, num_gpus=wanted.gpus, memory=wanted.memory)

    def cancel(self) -> None:
        for reference in (*self._executions, *self._tasks):
            ray.cancel(reference, force=True)
        if "_desk" in vars(self):
            ray.kill(self._desk)

    def execute(self, execution: str, job: Job) -> None:
        function = self._execute
        # A node that cannot run anything is always free, so Ray would send the job straight back to it.
        if execution in self._refusals and (node := self._sound_node()):
            function = function.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True))
        self._executions[function.remote(self._task, job, self._key(execution))] = execution

    def call(self, request: Request) -> None:
        if request.model:
            key = os.environ.get(request.model.key_variable)
            self._calls[self._desk.call.remote(request, key)] = request.call
            self._at_desk.add(request.call)
        elif self._spec.agent:
            variables = allowed_variables(self._spec.agent.variables)
            self._tasks[self._agent.remote(self._task, request, variables)] = request.call

    def operate(self, call: str, place: int, snapshot: Snapshot, seed: int) -> None:
        self._tasks[self._operator.remote(self._task, place, snapshot, seed)] = call

    def wait(self, seconds: float) -> list[tuple[str, Outcome | Reply]]:
        """The results that are in, by id, after waiting at most so long for the first. Each comes once."""
        pending = [*self._executions, *self._tasks, *self._calls]
        if not pending:
            time.sleep(seconds)
            return []
        ready, rest = ray.wait(pending, timeout=seconds)
        if ready and rest:
            ready += ray.wait(rest, num_returns=len(rest), timeout=0)[0]
        return [self._collect(reference) for reference in ready]

    def outputs(self) -> dict[str, str]:
        """The latest output of the running executions that have any."""
        found = {}
        for key in internal_kv._internal_kv_list(self._prefix.encode()):
            output = internal_kv._internal_kv_get(key)
            internal_kv._internal_kv_del(key)
            found[key.decode().removeprefix(self._prefix)] = (output or b"").decode()
        return {execution: found[execution] for execution in self._executions.values() if execution in found}

    def _collect(self, reference: Any) -> tuple[str, Outcome | Reply]:
        execution = self._executions.pop(reference, None)
        name = execution or self._tasks.pop(reference, None) or self._calls.pop(reference)
        try:
            result = ray.get(reference)
        except RayError as error:
            if name in self._at_desk:  # calls wait for a new actor, but fail at once while an old one restarts
                self._at_desk.clear()
                del self._desk
            cause = f"failed: {error.cause!r}" if isinstance(error, RayTaskError) else f"was lost: {error}"
            reason = one_line(f"The worker {cause}", 400)
            return name, Outcome("lost", reason=reason) if execution else Reply(
                "unavailable", reason=reason, estimated=True
            )
        if isinstance(result, Outcome) and result.status == "lost" and result.node:
            self._refusals[name] = result.node.rpartition("/")[2]
        return name, result

    def _sound_node(self) -> str | None:
        """One that has refused nothing, drawn by its size."""
        refusing = tuple(set(self._refusals.values()))
        sizes = slots_by_node(self._spec.resources)
        places = [node for node, size in sizes.items() if not node.startswith(refusing) for _ in range(size)]
        return secrets.choice(places) if places else None

    def _key(self, execution: str) -> bytes:
        return (self._prefix + execution).encode()

    @cached_property
    def _desk(self) -> Any:
        options = {"num_cpus": 0, "max_concurrency": _CALLS_AT_ONCE, "scheduling_strategy": _here()}
        return ray.remote(remote.ModelActor).options(**options).remote()

    @cached_property
    def _agent(self) -> Any:
        return _remote(remote.run_agent, num_cpus=0, scheduling_strategy=_here())

    @cached_property
    def _operator(self) -> Any:
        return _remote(remote.run_operator, num_cpus=0)


@contextmanager
def open_pool(task: Task, address: str | None, workers: int, database: Path | None = None) -> Iterator[Pool]:
    """Leaving the block ends every job in flight."""
    with connected(address, workers, task.spec.resources) as disconnects:
        pool = Pool(task, database)
        try:
            yield pool
        finally:
            # Cancelling would hang if Ray's own processes were signalled too, as they are when a scheduler ends a job.
            if not disconnects:
                pool.cancel()


def allowed_variables(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _remote(function: Any, **options: Any) -> Any:
    # By default Ray starts a new worker for each GPU task. Ours never touch the GPU themselves, so they are reused.
    return ray.remote(max_retries=0, max_calls=0, **options)(function)


def _here() -> NodeAffinitySchedulingStrategy:
    """On the coordinator's node the key stays on this machine, and `localhost` means what the user meant."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
