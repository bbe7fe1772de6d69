"""Real clusters on this machine, inside a network namespace that has loopback alone."""

import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

import evolve
from evolve.core.settings import Settings
from evolve.experiments.benchmark.isolation import is_isolated
from tests.support import commands, ray_nodes
from tests.support.processes import EVOLVE, executions, until
from tests.support.tasks import TOML, gated_task, switches_task, write_files

RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # A worker takes a second to start, and most of those that Ray starts ahead of need would stay idle.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
GPUS = """print("gpus:", len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))\n"""
GATED = """\
import os, time, model
while any(getattr(model, name) for name in "abcdef") and not os.path.exists("{gate}/open"):
    time.sleep(0.1)
"""
JOINS = """\
import json, sys, ray
from evolve.executors.ray.cluster import connected
from evolve.task.spec import Resources
with connected(sys.argv[1], 1, Resources()):
    print(json.dumps([dict(ray.get_runtime_context().runtime_env), "evolve.executors.ray.embedded" in sys.modules]))
"""


@pytest.fixture(autouse=True)
def isolated():
    if not (is_isolated() and os.geteuid() == 0):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs root in a loopback-only namespace: see .ci/run")


@contextmanager
def cluster(folder):
    folder.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", ray_nodes.__file__, folder], env=os.environ | RAY, **pipes) as process:

        def order(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline()[:8]

        yield process.stdout.readline().strip(), order


def listens(port):
    with socket.socket() as knock:
        return knock.connect_ex(("127.0.0.1", port)) == 0


def join_under_uv_run(folder, address):
    """What Ray would upload, and whether any private name of Ray was needed."""
    write_files(folder, {".env": "KEY=secret"})
    environment = os.environ | RAY | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "1", "UV_CACHE_DIR": str(folder / "cache")}
    uv = ["uv", "run", "--offline", "--no-project", sys.executable, "-c", JOINS, address]
    return json.loads(subprocess.check_output(uv, cwd=folder, env=environment, timeout=120))


def test_nodes_that_cannot_see_the_task_join_late_and_one_is_broken_and_one_dies(tmp_path, postgres_server):
    """These share one cluster, since a cluster is slow to start."""
    gate, db = tmp_path / "gate", postgres_server.new_database()
    setup = f"echo $TMPDIR >> {tmp_path}/set-up; case $TMPDIR in *broken) exit 1;; esac"
    toml = f"{TOML}[resources]\ngpus = 0.5\n[environment]\nsetup = '{setup}'\n"
    source, private = gated_task(tmp_path / "source", gate, GATED + GPUS, toml=toml), tmp_path / "private"
    private.mkdir()
    hide = f'mount -t tmpfs none {private} && mv {source} {private}/task && exec "$@"'

    def running():
        return len(executions("r", db, "running"))

    with cluster(tmp_path / "nodes") as (address, order):
        arguments = [private / "task", "--name", "r", "--address", address, "--workers", "6", "--executions", "40"]
        hidden = ["unshare", "--mount", "sh", "-c", hide, "sh", *EVOLVE, "run", *arguments, "--db", db, "--json"]
        with subprocess.Popen(hidden, env=os.environ | RAY, stdout=subprocess.PIPE) as coordinator:
            try:
                until(running)
                assert "No node has" in evolve.Run("r", db).status()["warnings"][0]
                order("add one 2")
                until(lambda: running() >= 3)
                survivors = {order("add two 2"), order("add three 2")}
                until(lambda: running() == 6 and len((tmp_path / "set-up").read_text().split()) == 3)
                assert list(private.iterdir()) == []
                order("kill one")
                until(lambda: any(execution["attempts"] for execution in executions("r", db)))
                order("add broken 2")
                until(lambda: "broken" in (tmp_path / "set-up").read_text())
                assert join_under_uv_run(tmp_path / "project", address) == [{}, False]
                (gate / "open").touch()
                status = json.loads(coordinator.communicate()[0])
            finally:
                coordinator.kill()
    results = executions("r", db)
    assert (status["best"]["confirmed"], status["executions"]) == (True, len(results))
    assert all(e["status"] == "ok" or "Turn on f" in e["ideas"] for e in results)
    assert {e["metrics"]["gpus"] for e in results if e["status"] == "ok"} == {1}
    assert survivors < {e["node"][-8:] for e in results}
    assert max(e["attempts"] for e in results) <= 2  # once on the node that died, and once on the broken one
    set_up = [node for node in (tmp_path / "set-up").read_text().split() if not node.endswith("broken")]
    assert sorted(set_up) == [str(tmp_path / "nodes" / name) for name in ("one", "three", "two")]


def test_the_same_command_works_under_job_submission(tmp_path, db):
    # This file keeps Ray's dashboard from asking the cloud metadata addresses.
    home = write_files(tmp_path / "home", {"ray_bootstrap_config.yaml": "{}"})
    environment, task = os.environ | RAY | {"HOME": str(home)}, switches_task(tmp_path / "task", "ab")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        environment["RAY_TMPDIR"] = scratch
        start = f"ray start --head --block --port 0 --num-cpus 1 --object-store-memory {10**8}"
        start += " --no-monitor --include-log-monitor false"  # a job needs neither
        start += " --dashboard-agent-listen-port 0"  # another test's Ray may hold the default one
        with subprocess.Popen(shlex.split(start), env=environment, **quiet) as head:
            try:
                dashboard = ["--address", "http://127.0.0.1:8265"]
                job = ["evolve", "run", ".", "--name", "r", "--address", "auto", "--db", db]
                submit = ["ray", "job", "submit", *dashboard, "--no-wait", "--working-dir", task, "--", *job]
                until(lambda: listens(8265))
                until(lambda: subprocess.run(submit, env=environment).returncode == 0)  # refused until the head is up
                until(lambda: executions("r", db) and evolve.Run("r", db).status()["status"] != "running")
            finally:
                head.terminate()
    assert evolve.Run("r", db).status()["best"]["gain"] == 5


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "auto"])
def test_ray_client_is_refused_but_stored_settings_that_name_it_still_open(tmp_path, db, address, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    monkeypatch.setattr("ray.is_initialized", lambda: False)  # the suite's shared Ray may be running
    said = commands.evolve("run", switches_task(tmp_path / "task", "a"), "--address", address, "--db", db, code=1)
    assert "Ray Client, which is not supported" in " ".join(said.split())
    assert Settings.model_validate_json(json.dumps({"address": address})).address == address
