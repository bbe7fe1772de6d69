"""The real command, mostly in its own process and with its own embedded Ray."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

import evolve
from tests.support import commands
from tests.support.processes import command, document, executions, processes_marked, started, until
from tests.support.tasks import gated_task, switches_task, write_files

HANG = """\
import os, subprocess, sys, time, model
if model.b and not os.path.exists("{gate}/open"):
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(900)", "{gate}"], start_new_session=True)
    time.sleep(900)
"""
WAIT = """\
import os, time, model
while model.a and not os.path.exists("{gate}/open"):
    time.sleep(0.02)
"""


def test_help_loads_neither_ray_nor_openai():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "evolve", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "resume" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"ray", "openai", "sqlalchemy", "scipy"}


def test_a_run_in_the_task_folder_stays_on_loopback_and_writes_only_its_database(tmp_path):
    if not shutil.which("strace"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("strace is not installed")
    # A user's module with the name of a real one must not reach Ray's workers.
    task = switches_task(tmp_path / "task", "abd", files={"pydantic.py": "raise SystemExit"})
    home, trace, before = write_files(tmp_path / "home", {"x": ""}), tmp_path / "trace", set(task.rglob("*"))
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", trace]
    result = subprocess.run(
        [*strace, "evolve", "run", ".", "--name", "demo", "--executions", "20", "--json"],
        cwd=task,
        env=os.environ | {"HOME": str(home), "RAY_ADDRESS": "127.0.0.1:1"},
        capture_output=True,
        text=True,
    )
    status = json.loads(result.stdout)
    assert (result.returncode, status["run"], status["status"]) == (0, "demo", "finished")
    assert (status["best"]["gain"], status["best"]["interval"], status["best"]["confirmed"]) == (5, [5, 5], True)
    assert "No model is named" in result.stderr
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', trace.read_text()))
    assert any(address.endswith("127.0.0.1") for address in addresses)
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert {path.relative_to(task).parts[0] for path in set(task.rglob("*")) - before} == {".evolve"}
    assert [path.name for path in home.iterdir()] == ["x"]
    assert document("status", "demo", cwd=task) == status


def test_a_terminal_gets_the_live_display_and_the_last_screen(tmp_path, db, inline):
    files = {"ideas/markup.md": "# [bold]Literal[/bold] \x1b]0;title\x07"}
    terminal, end = pty.openpty()
    task = switches_task(tmp_path / "task", "a", files=files)
    with started(
        "run", task, "--name", "r", db=db, stdout=end, stderr=end, env={"TERM": "xterm", "COLUMNS": "120"}
    ) as process:
        os.close(end)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown += chunk
        assert process.wait() == 0
    os.close(terminal)
    for words in (b"of 100 executions", b"Best so far", b"[bold]Literal[/bold]", b"fresh seeds", b"evolve export r"):
        assert words in shown
    assert b"\x1b]0;" not in shown


def test_ctrl_c_sigterm_and_kill_lose_nothing_and_leave_nothing_running(tmp_path, db, monkeypatch):
    gate = tmp_path / "gate"
    task = gated_task(tmp_path / "task", gate, HANG, "ab", noise=0)
    arguments = ["run", task, "--name", "r", "--workers", "1"]
    for ending, code in ((signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGKILL, -9)):
        if ending == signal.SIGKILL:  # test_chaos.py does the same to a run on Ray
            monkeypatch.setenv("EVOLVE_EXECUTOR", "inline")
        with started(*arguments, db=db, stderr=subprocess.PIPE, process_group=0) as process:
            until(lambda: processes_marked(str(gate)))
            recorded = executions("r", db, "ok")
            (os.kill if ending == signal.SIGKILL else os.killpg)(process.pid, ending)
            assert process.wait() == code
            assert ending == signal.SIGKILL or b"evolve resume r" in process.stderr.read1()
        until(lambda: not processes_marked(str(gate)))
        assert evolve.Run("r", db).status()["status"] == "interrupted"
        arguments = ["resume", "r"]
    (gate / "open").touch()
    assert evolve.Run("r", db).resume()["best"]["gain"] == 5
    assert executions("r", db)[: len(recorded)] == recorded
    assert {execution["status"] for execution in executions("r", db)} == {"ok"}


def test_a_database_whose_disk_fills_stops_the_run_cleanly_and_resumably(tmp_path, db, inline):
    gate = tmp_path / "gate"
    task = gated_task(tmp_path / "task", gate, WAIT)
    with started("run", task, "--name", "r", "--executions", "30", db=db, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: executions("r", db, "ok"))
        # From here the coordinator can write to no file, as on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))
        (gate / "open").touch()
        stderr = process.communicate()[1]
    assert (process.returncode, "Traceback" in stderr) == (1, False)
    assert re.search("Error: The database .* failed", stderr)
    assert evolve.Run("r", db).resume()["best"]["confirmed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent"], "is not a folder"),
        (["run", "task", "--workers", "0"], "'workers' is 0"),
        (["run", "task", "--base-url", "http://127.0.0.1:1"], "needs --model"),
        (["run", "task", "--address", "nowhere"], "not a Ray address"),
        (["run", "task", "--strategy", "best"], "no strategy 'best'. Choose one of evolve, greedy, best-of-n"),
        (["resume", "r"], "no database"),
    ],
)
def test_bad_input_has_a_status_and_a_cause(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(switches_task(tmp_path / "task").parent)
    assert message in commands.evolve(*arguments, code=2)


def test_an_error_goes_to_both_streams_with_no_traceback(tmp_path):
    result = command("run", switches_task(tmp_path / "task"), "--address", "127.0.0.1:1", "--json", cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "No Ray cluster answers" in result.stderr
    assert "No Ray cluster answers" in json.loads(result.stdout)["error"]


def test_a_manual_task_is_driven_from_the_command_line(tmp_path, db):
    toml = 'goal = "Cool it."\n[fitness]\nmanual = true\nminimize = "degrees"\n'
    task = write_files(tmp_path / "lab", {"evolve.toml": toml, "ideas/fan.md": "# Add a fan"})
    assert "evolve ask lab" in commands.evolve("run", task, "--name", "lab", "--db", db)
    assert "evolve tell lab e1 degrees=VALUE" in commands.evolve("ask", "lab", "--db", db)
    assert commands.evolve("tell", "lab", "e1", "-3.5", "--db", db, "--json")["metrics"] == {"degrees": -3.5}
    assert "1,5" in commands.evolve("tell", "lab", "e2", "1,5", "--db", db, code=2)
