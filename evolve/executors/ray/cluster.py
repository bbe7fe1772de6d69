"""Connects to Ray, and says how much room it has. Joining a cluster uses only Ray's public names."""

import logging
import os
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from typing import Any

import ray
from ray.job_config import JobConfig

from evolve.core.pace import announced
from evolve.core.text import one_line
from evolve.errors import RunError
from evolve.task.spec import Resources

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_SOCKET_FOLDER_BYTES = 26  # leaves room for Ray's own 64 bytes within a socket path's 103


@contextmanager
def connected(address: str | None, workers: int, resources: Resources) -> Iterator[bool]:
    """Have Ray available inside the block. A connection that the caller already made is used, and left open.

    Yields whether leaving the block disconnects, which ends all of this process's jobs.
    """
    with ExitStack() as stack:
        if own := not ray.is_initialized():
            scratch = tempfile.mkdtemp(prefix="ray-", dir=_short_temporary_folder())
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            if address:
                _refuse_client(address)
                _knock(address)
                options = {"address": address, "job_config": _NoUpload()}
            else:
                from evolve.executors.ray import embedded

                options = stack.enter_context(embedded.start_options(scratch, workers, resources))
            stack.callback(ray.shutdown)
            _init(options, scratch)
        yield own


def slots(resources: Resources) -> int:
    """How many executions the living nodes can hold at once."""
    return sum(slots_by_node(resources).values())


def slots_by_node(resources: Resources) -> dict[str, int]:
    """How many executions each living node can hold at once, by the node's id."""
    wanted = {"CPU": resources.cpus, "GPU": resources.gpus, "memory": resources.memory or 0}
    return {
        each["NodeID"]: int(min(each["Resources"].get(name, 0) / need for name, need in wanted.items() if need) + 1e-6)
        for each in ray.nodes()
        if each["Alive"]
    }


def no_room(resources: Resources) -> str:
    memory = f", memory = {resources.memory.human_readable()}" if resources.memory else ""
    return f"No node has what one execution asks for: cpus = {resources.cpus:g}, gpus = {resources.gpus:g}{memory}."


class _NoUpload(JobConfig):
    """Under `uv run`, Ray asks to upload the current folder and to start its workers through uv. This declines both.

    The runtime environment of a submitted job names a folder that is already uploaded, and is kept.
    """

    def set_runtime_env(self, runtime_env: Any, validate: bool = False) -> None:
        if runtime_env and runtime_env.get("working_dir") == os.getcwd():
            runtime_env = {key: runtime_env[key] for key in runtime_env.keys() - {"working_dir", "py_executable"}}
        super().set_runtime_env(runtime_env, validate)


def _init(options: dict[str, Any], scratch: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        # Ray puts the current folder on its workers' import path, where a user's files would shadow real modules.
        # An empty current folder also means that Ray can never upload the user's, secrets and all.
        with chdir(scratch), announced("Starting Ray" if options["address"] == "local" else "Joining the cluster"):
            ray.init(**options, **_QUIET)
    except Exception as error:  # Ray has no common class for what can go wrong here
        where = "start Ray" if options["address"] == "local" else f"join the Ray cluster at {options['address']}"
        hint = "" if options["address"] == "local" else " Check the address, RAY_AUTH_MODE and RAY_AUTH_TOKEN."
        raise RunError(f"Cannot {where}: {one_line(str(error), 400)}{hint}") from error
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _refuse_client(address: str) -> None:
    """Through Ray Client the coordinator is on no node, so model calls and their API key would leave this machine."""
    meant = os.environ.get("RAY_ADDRESS", address) if address == "auto" else address
    if meant.startswith("ray://"):
        raise RunError(
            f"{meant} is an address for Ray Client, which is not supported. Run this command on a node of the "
            "cluster, with the HOST:PORT of its head (port 6379 by default), or submit it with `ray job submit`."
        )


def _knock(address: str) -> None:
    """Raise `RunError` at once if nothing listens at the address. Ray would retry it for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise RunError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from error


def _short_temporary_folder() -> str:
    folder = tempfile.gettempdir()
    return folder if len(os.fsencode(folder)) <= _SOCKET_FOLDER_BYTES else "/tmp"
