"""The embedded start refuses a Ray whose private names have changed. No test here starts Ray."""

import os
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest
import ray
from ray._private import node, ray_constants, services

from evolve import RunError
from evolve.executors.ray import embedded
from evolve.executors.ray.cluster import connected
from evolve.task.spec import Resources

RELIED_ON = [
    "ray._private.node.Node",
    "ray._private.node.Node.start_api_server",
    "ray._private.node.Node.start_monitor",
    "ray._private.node.Node.start_log_monitor",
    "ray._private.ray_constants.ENABLE_RAY_CLUSTER",
    "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "ray._private.services.start_ray_process",
    "ray._private.utils.get_dashboard_dependency_error",
    "ray._raylet.AuthenticationMode",
    "ray._raylet.AuthenticationTokenLoader",
    "ray._raylet.Config",
    "ray._raylet.RUNTIME_ENV_AGENT_PORT_NAME",
    "ray._raylet.get_authentication_mode",
    "ray._raylet.persist_port",
    *(["ray._private.services.ConsolePopen"] if sys.platform == "linux" else []),
]


@pytest.fixture(autouse=True)
def never_started(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    monkeypatch.setattr(ray, "shutdown", lambda: None)


def refusal():
    before = dict(os.environ)
    with pytest.raises(RunError) as raised, connected(None, 1, Resources()):
        pass
    message = str(raised.value)
    assert all(part in message for part in (f"Ray {ray.__version__} was not started", embedded.SUPPORTED, "--address"))
    assert dict(os.environ) == before
    return message


@pytest.mark.parametrize("name", RELIED_ON)
def test_a_missing_name_is_refused(monkeypatch, name):
    monkeypatch.delattr(name)
    assert name in refusal()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ray._private.ray_constants.ENABLE_RAY_CLUSTER", lambda: False, "ENABLE_RAY_CLUSTER has changed"),
        ("ray._private.node.Node.start_api_server", True, "start_api_server has changed"),
        ("ray._private.node.Node.start_telemetry", lambda self: None, "start_telemetry is new"),
        ("ray._raylet.get_authentication_mode", lambda required: None, "get_authentication_mode has changed"),
        ("ray._raylet.get_authentication_mode", lambda: "disabled", "would not ask for a token"),
        ("ray.util.get_node_ip_address", lambda: "0.0.0.0", "would listen on 0.0.0.0"),
    ],
)
def test_a_changed_name_is_refused(monkeypatch, name, value, cause):
    monkeypatch.setattr(name, value, raising=False)
    assert cause in refusal()


def test_ray_and_the_environment_are_left_as_they_were(tmp_path):
    def state():
        return [dict(each) for each in (os.environ, vars(node.Node), vars(ray_constants), vars(services))]

    before = state()
    with embedded.start_options(str(tmp_path), 1, Resources()):
        os.environ["SET_BY_RAY"] = "1"
    assert state() == before


@pytest.mark.parametrize(("platform", "own_group"), [("linux", True), ("darwin", False)])
def test_rays_processes_leave_our_process_group_on_linux_only(monkeypatch, tmp_path, platform, own_group):
    monkeypatch.setattr(services, "ConsolePopen", subprocess.Popen)  # the suite's shared Ray may have replaced it
    monkeypatch.setattr(sys, "platform", platform)
    with (
        embedded.start_options(str(tmp_path), 1, Resources()),
        services.ConsolePopen(["cat"], stdin=subprocess.PIPE) as process,
    ):
        assert (os.getpgid(process.pid) != os.getpgrp()) == own_group


@pytest.mark.parametrize("variable", ["RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK"])
def test_ray_keeps_its_agents_for_a_user_who_asks_for_a_runtime_environment(monkeypatch, tmp_path, variable):
    monkeypatch.setenv(variable, "set")
    before = services.start_ray_process
    with embedded.start_options(str(tmp_path), 1, Resources()):
        assert services.start_ray_process is before


def test_the_advised_range_is_the_declared_one():
    setup = ConfigParser()
    setup.read(Path(__file__).parents[3] / "setup.cfg")
    assert embedded.SUPPORTED in setup["options"]["install_requires"].split()
