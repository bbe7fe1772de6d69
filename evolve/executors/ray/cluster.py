"""Starts an embedded Ray on loopback, or joins a cluster."""

import logging
import math
import os
import secrets
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import ray
from ray import _raylet
from ray._private import node, ray_constants, services

from evolve.core.pace import announced
from evolve.core.text import one_line
from evolve.errors import RunError
from evolve.task.spec import Resources

_EMBEDDED = {
    # Despite its name, this is what keeps Ray on 127.0.0.1, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    # Executions inherit it, and Ray's default of 15 would distort timeouts and timing scores.
    "RAY_worker_niceness": "0",
}
# The dashboard's process probes the metadata addresses even when it and usage statistics are turned off.
# The autoscaler and the log forwarder have nothing to do on one machine, and would slow the start.
_NOT_STARTED = ("start_api_server", "start_monitor", "start_log_monitor")
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_SOCKET_FOLDER_BYTES = 26  # leaves room for Ray's own 64 bytes within a socket path's 103


@contextmanager
def connected(address: str | None, workers: int, resources: Resources) -> Iterator[bool]:
    """Have Ray available inside the block. A connection that the caller already made is used, and left open.

    Yields whether leaving the block disconnects, which ends all of this process's jobs.
    """
    with ExitStack() as stack:
        if own := not ray.is_initialized():
            # Under `uv run`, Ray would upload the current folder, secrets and all.
            stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
            scratch = tempfile.mkdtemp(prefix="ray-", dir=_short_temporary_folder())
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            if address:
                _knock(address)
                options = {"address": address}
            else:
                stack.enter_context(loopback_only())
                # `timeout` signals our whole process group. If Ray's processes died of that, Ray would end us mid-word.
                apart = partial(services.ConsolePopen, process_group=0)
                stack.enter_context(patch.object(services, "ConsolePopen", apart))
                options = _embedded_options(scratch, workers, resources)
            stack.callback(ray.shutdown)
            _init(options, scratch)
        yield own


@contextmanager
def loopback_only() -> Iterator[None]:
    """Ray nodes started inside the block listen on loopback alone, want a token, and ask no cloud metadata service."""
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    with ExitStack() as stack:
        stack.callback(_reread_environment)
        stack.enter_context(patch.dict(os.environ, _EMBEDDED | {"RAY_AUTH_TOKEN": token}))
        _reread_environment()
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        for method in _NOT_STARTED:
            stack.enter_context(patch.object(node.Node, method, lambda *_, **__: None))
        yield


def slots(resources: Resources) -> int:
    """How many executions the living nodes can hold at once."""
    return sum(slots_by_node(resources).values())


def slots_by_node(resources: Resources) -> dict[str, int]:
    wanted = {"CPU": resources.cpus, "GPU": resources.gpus, "memory": resources.memory or 0}
    return {
        each["NodeID"]: int(min(each["Resources"].get(name, 0) / need for name, need in wanted.items() if need) + 1e-6)
        for each in ray.nodes()
        if each["Alive"]
    }


def no_room(resources: Resources) -> str:
    memory = f", memory = {resources.memory.human_readable()}" if resources.memory else ""
    return f"No node has what one execution asks for: cpus = {resources.cpus:g}, gpus = {resources.gpus:g}{memory}."


def _reread_environment() -> None:
    """Ray reads its variables when it is imported, which may be long ago."""
    core: Any = _raylet
    core.Config.initialize("")
    core.AuthenticationTokenLoader.instance().reset_cache()


def _embedded_options(scratch: str, workers: int, resources: Resources) -> dict[str, Any]:
    return {
        "address": "local",
        "include_dashboard": False,
        # Ray's CPUs are only a count, so this lets `workers` exceed the cores.
        "num_cpus": math.ceil(workers * resources.cpus),
        "num_gpus": None if resources.gpus else 0,
        "object_store_memory": 512 * 2**20,
        "_temp_dir": scratch,
    }


def _init(options: dict[str, Any], scratch: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        # Ray puts the current folder on its workers' import path, where a user's files would shadow real modules.
        with chdir(scratch), announced("Starting Ray" if options["address"] == "local" else "Joining the cluster"):
            ray.init(**options, **_QUIET)
    except Exception as error:  # Ray has no common class for what can go wrong here
        where = "start Ray" if options["address"] == "local" else f"join the Ray cluster at {options['address']}"
        hint = "" if options["address"] == "local" else " Check the address, RAY_AUTH_MODE and RAY_AUTH_TOKEN."
        raise RunError(f"Cannot {where}: {one_line(str(error), 400)}{hint}") from error
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _knock(address: str) -> None:
    """Ray would retry a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise RunError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from error


def _short_temporary_folder() -> str:
    folder = tempfile.gettempdir()
    return folder if len(os.fsencode(folder)) <= _SOCKET_FOLDER_BYTES else "/tmp"
