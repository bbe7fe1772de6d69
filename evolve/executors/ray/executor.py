"""Runs work on Ray: on a cluster if the settings name one, and otherwise on a Ray of its own."""

import os
import secrets
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evolve.core.jobs import Interim, Job, Outcome, Reply, Request, Result, Work
from evolve.core.settings import Settings
from evolve.core.text import one_line
from evolve.executors.executor import Executor
from evolve.executors.ray import interims, remote
from evolve.executors.ray.cluster import connected, no_room, slots, slots_by_node
from evolve.executors.worker import with_login
from evolve.task.task import Task

_CALLS_AT_ONCE = 256
_SLOTS_FOR_ONE_AHEAD = 8
_SHORT_SECONDS = 20  # a longer execution gains less by waiting in Ray's queue than by being chosen later


class _Sent(NamedTuple):
    name: str
    is_job: bool
    actor: Any = None  # the one that makes this call, if it goes to a model


class RayExecutor(Executor):
    def __init__(self, task: Task, settings: Settings, database: Path | None = None) -> None:
        self._resources = wanted = task.spec.resources
        self._settings = settings
        self._prefix = f"evolve/{secrets.token_hex(8)}/"
        self._sent: dict[Any, _Sent] = {}  # by Ray's reference to the result
        self._refusals: dict[str, str] = {}  # jobs that a living node could not run, with the start of that node's id
        self._run_job = _remote(num_cpus=wanted.cpus, num_gpus=wanted.gpus, memory=wanted.memory)
        self._run_call = _remote(num_cpus=0)
        with ExitStack() as stack:
            self._disconnects = stack.enter_context(connected(settings.address, settings.workers, wanted))
            self._task = remote.TaskReference(ray.put(task), database)
            self.survey()
            self._connection = stack.pop_all()

    def submit(self, name: str, work: Work) -> None:
        if isinstance(work, Request) and work.model and not work.model.agent:
            reference = self._actor.call.remote(work, os.environ.get(work.model.key_variable))
            self._sent[reference] = _Sent(name, False, self._actor)
            return
        function = self._run_job if isinstance(work, Job) else self._run_call
        if isinstance(work, Request):
            function, work = function.options(scheduling_strategy=_here()), with_login(work)
        elif name in self._refusals and (node := self._sound_node()):
            # A node that cannot run anything is always free, so Ray would send the job straight back to it.
            function = function.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True))
        scorer = self._scorer if isinstance(work, Job) and work.allowance else None
        reference = function.remote(self._task, work, self._prefix + name, scorer)
        self._sent[reference] = _Sent(name, isinstance(work, Job))

    def poll(self, seconds: float) -> list[tuple[str, Result]]:
        if not self._sent:
            time.sleep(seconds)
            return []
        ready, rest = ray.wait(list(self._sent), timeout=seconds)
        if ready and rest:
            ready += ray.wait(rest, num_returns=len(rest), timeout=0)[0]
        return [self._collect(reference) for reference in ready]

    def cancel(self, name: str) -> None:
        """A call that a model is answering cannot be broken off alone, so its reply is only dropped."""
        for reference in [reference for reference, sent in self._sent.items() if sent.name == name]:
            if self._sent.pop(reference).actor is None:
                ray.cancel(reference, force=True)

    def close(self) -> None:
        with self._connection:
            # Disconnecting ends all work by itself. Cancelling first would hang if Ray's own processes had been
            # signalled too, as they are when a scheduler ends a job.
            if not self._disconnects:
                for sent in list(self._sent.values()):
                    self.cancel(sent.name)
                for actor in vars(self).keys() & {"_actor", "_scorer"}:
                    ray.kill(getattr(self, actor))

    def capacity(self, usual_seconds: float) -> int:
        """Where the cluster itself keeps the executions to `workers`, a few more may wait in Ray's queue.

        Those spare short executions the wait for the coordinator. And one job more than the cluster holds is the
        demand that makes an autoscaler add a node.
        """
        workers = self._settings.workers
        if self._room > workers:
            return workers
        ahead = self._room // _SLOTS_FOR_ONE_AHEAD if usual_seconds < _SHORT_SECONDS else 0
        return min(self._room + max(ahead, 1), workers + (0 if self._settings.address else ahead))

    def survey(self) -> str | None:
        self._room = slots(self._resources)
        self.slots = max(1, min(self._settings.workers, self._room))
        return None if self._room else no_room(self._resources)

    def outputs(self) -> dict[str, Interim]:
        found = interims.collect(self._prefix)
        return {sent.name: found[sent.name] for sent in self._sent.values() if sent.name in found}

    def _collect(self, reference: Any) -> tuple[str, Result]:
        name, is_job, actor = self._sent.pop(reference)
        try:
            result = ray.get(reference)
        except RayError as error:
            # Calls wait for a new actor to start, but would fail at once while Ray restarted this one.
            if actor is not None and actor is vars(self).get("_actor"):
                del self._actor
            cause = f"failed: {error.cause!r}" if isinstance(error, RayTaskError) else f"was lost: {error}"
            reason = one_line(f"The worker {cause}", 400)
            lost = Outcome("lost", reason=reason) if is_job else Reply("unavailable", reason=reason, estimated=True)
            return name, lost
        if isinstance(result, Outcome) and result.status == "lost" and result.node:
            self._refusals[name] = result.node.rpartition("/")[2]
        return name, result

    def _sound_node(self) -> str | None:
        """A node that has refused nothing, drawn by its size."""
        refusing = tuple(set(self._refusals.values()))
        sizes = slots_by_node(self._resources)
        places = [node for node, size in sizes.items() if not node.startswith(refusing) for _ in range(size)]
        return secrets.choice(places) if places else None

    @cached_property
    def _actor(self) -> Any:
        return _model_actor().remote()

    @cached_property
    def _scorer(self) -> Any:
        """Executions on every node call their model through this one, which alone holds the key."""
        model = self._settings.scoring_model
        return _model_actor(max_restarts=-1).remote(model and os.environ.get(model.key_variable))


def _model_actor(**options: Any) -> Any:
    actor = ray.remote(remote.ModelActor)
    return actor.options(num_cpus=0, max_concurrency=_CALLS_AT_ONCE, scheduling_strategy=_here(), **options)


def _remote(**resources: Any) -> Any:
    # The loop decides what is sent again, and counts it. And Ray would start a new worker for each job with a GPU,
    # which ours do not need, since only their sandboxes touch it.
    return ray.remote(max_retries=0, max_calls=0, **resources)(remote.perform)


def _here() -> NodeAffinitySchedulingStrategy:
    """On the coordinator's node, a key stays on this machine, and `localhost` means what the user meant."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
