"""Prepares Ray for an embedded start: on loopback, behind a token, and with no request to a cloud metadata service.

Ray has no public switch for some of this, so this module replaces private names of Ray while the embedded Ray runs.
Any release may change those names. Each is therefore checked first, and if one has changed, Ray is not started.
"""

import math
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import Any

import ray

from evolve.errors import RunError
from evolve.task.spec import Resources

SUPPORTED = "ray>=2.54,<2.62"  # the same range as in setup.cfg
OBJECT_STORE_BYTES = 512 * 2**20

_VARIABLES = {
    # Despite its name, this is what keeps Ray on 127.0.0.1, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    # Executions inherit their worker's niceness, and Ray's default of 15 would distort timeouts and timing scores.
    "RAY_worker_niceness": "0",
    # This is the default of later releases. Earlier ones print a warning at every start unless it is set.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # Only the dashboard, which is not started, would read these metrics and events.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
    # A node then holds its agents' standard input open for as long as it lives. `_without_agents` relies on that.
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",
}
_AGENTS = ("--dashboard_agent_command", "--runtime_env_agent_command")
_AGENT_PORTS = ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN", "RUNTIME_ENV_AGENT")  # a node awaits these
_RUNTIME_ENV_VARIABLES = ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK")  # these need an agent
_CONSTANTS = "ray._private.ray_constants"
_NODE = "ray._private.node.Node"
# The dashboard's process probes the metadata addresses even when it and usage statistics are turned off.
# The autoscaler and the log forwarder have nothing to do on a fixed set of nodes, and would slow the start.
_SKIPPED_STARTS = ("start_api_server", "start_monitor", "start_log_monitor")
# These are a node's other `start_` methods. One that is in neither list may start a process that leaves loopback.
_HARMLESS_STARTS = (
    "start_head_processes",
    "start_ray_processes",
    "start_gcs_server",
    "start_raylet",
    "start_reaper_process",
    "start_ray_client_server",
)


@contextmanager
def start_options(scratch: str, workers: int, resources: Resources) -> Iterator[dict[str, Any]]:
    """Yield the arguments with which `ray.init` starts an embedded Ray. Start it, and shut it down, inside the block.

    Ray keeps its files in `scratch`. Raises `RunError` if the installed Ray cannot be kept private.
    """
    with ExitStack() as stack:
        stack.enter_context(loopback_only())
        # Under `uv run`, Ray would upload the current folder and start its workers through uv.
        stack.enter_context(_replaced(_CONSTANTS, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # `timeout` signals our whole process group, and if Ray's processes died of that, Ray would end this process
        # before it had saved the run. On macOS they have to stay in the group, which is how Ray cleans them up there.
        if sys.platform == "linux":
            in_own_group = partial(_find("ray._private.services.ConsolePopen"), process_group=0)
            stack.enter_context(_replaced("ray._private.services", "ConsolePopen", in_own_group))
        yield {
            "address": "local",
            "include_dashboard": False,
            # Ray's CPUs are only a count, so this lets `workers` exceed the cores.
            "num_cpus": math.ceil(workers * resources.cpus),
            "num_gpus": None if resources.gpus else 0,
            "object_store_memory": OBJECT_STORE_BYTES,
            "_temp_dir": scratch,
        }


@contextmanager
def loopback_only() -> Iterator[None]:
    """Ray nodes started inside the block listen on loopback alone, want a token, and ask no cloud metadata service.

    Raises `RunError` if the installed Ray cannot be held to that.
    """
    with _guarded(), _replaced(_CONSTANTS, "ENABLE_RAY_CLUSTER", False):
        # A name can outlive its meaning, so Ray is also asked what it now intends to do.
        if (address := ray.util.get_node_ip_address()) not in ("127.0.0.1", "::1"):
            raise _refusal(f"it would listen on {address}")
        yield


@contextmanager
def facing(head: str) -> Iterator[None]:
    """Like `loopback_only`, but a node takes the address from which it reaches `head`, an IP address."""
    services, name = "ray._private.services", "node_ip_address_from_perspective"
    own_address = _find(f"{services}.{name}")
    with (
        _guarded(),
        _replaced(_CONSTANTS, "ENABLE_RAY_CLUSTER", True),  # the node's other processes are told its address
        # Left alone, Ray takes the address that faces the internet, which other nodes may be unable to reach.
        _replaced(services, name, lambda address=None: own_address(address or f"{head}:1")),
        _replaced(_NODE, "start_ray_client_server", lambda *_, **__: None),
    ):
        yield


@contextmanager
def _guarded() -> Iterator[None]:
    """Ray nodes started inside the block want a token, and ask no cloud metadata service."""
    starts = {name for name in dir(_find(_NODE)) if name.startswith("start_")}
    if unknown := starts.difference(_SKIPPED_STARTS, _HARMLESS_STARTS):
        raise _refusal(f"{_NODE}.{min(unknown)} is new, and may start a process that reaches the network")
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    with ExitStack() as stack:
        stack.enter_context(_environment(_VARIABLES | {"RAY_AUTH_TOKEN": token}))
        for method in _SKIPPED_STARTS:
            stack.enter_context(_replaced(_NODE, method, lambda *_, **__: None))
        if not any(map(os.environ.get, _RUNTIME_ENV_VARIABLES)):
            stack.enter_context(_without_agents())
        if _call("ray._raylet.get_authentication_mode") != _find("ray._raylet.AuthenticationMode.TOKEN"):
            raise _refusal("it would not ask for a token")
        yield


@contextmanager
def _without_agents() -> Iterator[None]:
    """Ray nodes started inside the block have, in the place of their two agents, shells that only wait.

    The agents serve the dashboard and runtime environments, and a run uses neither. They take half the time of a
    start, and a node gives up if a crowded machine delays them.
    """
    start_process = _find("ray._private.services.start_ray_process")
    announce = _find("ray._raylet.persist_port")
    ports = [_find(f"ray._raylet.{port}_PORT_NAME") for port in _AGENT_PORTS]

    def start(command: list[str], *arguments: Any, **options: Any) -> Any:
        given = dict(word.partition("=")[::2] for word in command)
        if given.keys() >= {"--session_dir", "--node_id", *_AGENTS}:
            for port in ports:
                announce(given["--session_dir"], given["--node_id"], port, -1)  # which is how Ray says "not in use"
            others = [word for word in command if not word.startswith(_AGENTS)]
            command = [*others, *(f'{agent}=/bin/sh -c "read line"' for agent in _AGENTS)]
        return start_process(command, *arguments, **options)

    with (
        _replaced("ray._private.services", "start_ray_process", start),
        # To choose the agent's options, Ray would import all of the dashboard's libraries.
        _replaced("ray._private.utils", "get_dashboard_dependency_error", ImportError),
    ):
        yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these variables for Ray. Leaving the block restores the whole environment, since Ray sets some itself."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        _reread_environment()
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
        _reread_environment()


def _reread_environment() -> None:
    """Ray reads its variables when it is imported, which may be long ago."""
    _call("ray._raylet.Config.initialize", "")
    _call("ray._raylet.AuthenticationTokenLoader.reset_cache", _call("ray._raylet.AuthenticationTokenLoader.instance"))


@contextmanager
def _replaced(owner: str, name: str, substitute: object) -> Iterator[None]:
    """Replace a switch with a switch, or a function with a function, for as long as the block lasts."""
    original = _find(f"{owner}.{name}")
    if not (callable(original) if callable(substitute) else isinstance(original, type(substitute))):
        raise _refusal(f"{owner}.{name} has changed")
    setattr(_find(owner), name, substitute)
    try:
        yield
    finally:
        setattr(_find(owner), name, original)


def _call(name: str, *arguments: object) -> Any:
    try:
        return _find(name)(*arguments)
    except TypeError as error:
        raise _refusal(f"{name} has changed") from error


def _find(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise _refusal(f"{name} is missing") from error


def _refusal(cause: str) -> RunError:
    return RunError(
        f"Ray {ray.__version__} was not started, because it cannot be kept private to this machine: {cause}. "
        f"Install a supported release with `pip install '{SUPPORTED}'`, "
        "or start a Ray cluster yourself and join it with --address."
    )
