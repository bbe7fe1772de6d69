"""Limits, and the end of the process tree."""

import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.sites import FUNCTION, eventually, job_of, make_site, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="orphans and memory are followed on Linux only")

DETACH = """
import os, time
reader, writer = os.pipe()
if not os.fork():
    os.setsid()
    if not os.fork():
        os.write(writer, b"%d" % os.getpid())
        time.sleep(600)
    os._exit(0)
detached = int(os.read(reader, 20))
print("detached", detached, "in", os.getcwd())
"""
REPORT_AND_HANG = """
import pathlib
pathlib.Path("report/new").write_text(f"{os.getpid()} {detached} {os.getppid()} {os.getcwd()}")
os.rename("report/new", "report/done")
time.sleep(600)
"""
HEALTHY = "print('score: 1')\nscore = float"


@pytest.fixture(scope="module", params=[{}, FUNCTION], ids=["command", "function"])
def site(request, tmp_path_factory):
    resources = {"memory": "128MiB", "disk": "4MiB", "output": "1MiB"}
    return make_site(tmp_path_factory.mktemp("limited"), fitness=request.param, resources=resources)


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def reporting_site(folder):
    return make_site(folder, fitness=FUNCTION, ignored={"report/x": ""}, sandbox={"write": ["report"]})


def report_of(site):
    eventually((site.origin / "report/done").exists)
    return (site.origin / "report/done").read_text().split()


def test_a_detached_child_ends_with_the_execution(site):
    outcome = run(site, DETACH + HEALTHY)
    _, pid, _, folder = outcome.output.split()[:4]
    assert outcome.status == "ok"
    assert has_ended(pid)
    assert not os.path.exists(folder)


def test_a_hang_times_out_with_its_whole_tree(tmp_path):
    site = make_site(tmp_path, fitness={"command": "trap '' TERM; setsid sleep 600 & echo $!; wait", "timeout": 1})
    outcome = run(site)
    assert (outcome.status, outcome.reason) == ("timeout", "The command timed out after 1 s.")
    assert has_ended(outcome.output)


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("import time; held = b'x' * 2**28; time.sleep(50)", "memory limit of 128.0 MiB"),
        ("import os, time; os.fork(); os.fork(); held = b'x' * 2**26; time.sleep(50)", "memory limit"),
        ("open('big', 'wb').write(b'x' * 2**23)", "disk limit of 4.0 MiB"),
        ("for n in range(6): open(f'part{n}', 'wb').write(b'x' * 2**20)", "disk limit"),
        (
            "import os, time\nfor n in range(2000): open(f'{os.environ[\"TMPDIR\"]}/{n}', 'w')\ntime.sleep(50)",
            "disk limit",
        ),
        ("while True: print('x' * 1000)", "output limit of 1.0 MiB"),
    ],
)
def test_taking_all_memory_disk_or_output_fails_with_the_cause_and_the_next_is_unaffected(site, code, limit):
    outcome = run(site, f"{code}\n{HEALTHY}")
    assert outcome.status == "failed"
    assert limit in outcome.reason
    assert run(site, HEALTHY).status == "ok"


def test_pages_that_forks_share_and_reserved_addresses_are_not_counted(site):
    code = """
import mmap, os, time
reserved, held = mmap.mmap(-1, 2**30), b"x" * 2**26
is_first = os.fork() and os.fork() and os.fork()
time.sleep(0.3)
if not is_first:
    os._exit(0)
"""
    assert run(site, code + HEALTHY).status == "ok"


def test_a_copy_is_removed_however_it_was_left(site):
    code = """
import os
top = os.getcwd()
print(top)
os.makedirs("locked/inner")
os.chmod("locked", 0)
for _ in range(40):
    os.mkdir("d" * 200)
    os.chdir("d" * 200)
os.chmod(top, 0o500)
"""
    outcome = run(site, code + HEALTHY)
    assert outcome.status == "ok", outcome
    assert not os.path.exists(outcome.output.split()[0])


def test_kill_9_of_the_worker_ends_the_tree_and_removes_the_copy(tmp_path):
    site = reporting_site(tmp_path)
    program = "import pickle, sys; from evolve.evaluators.execution.execute import execute; "
    program += "execute(*pickle.load(sys.stdin.buffer))"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as worker:
        worker.stdin.write(pickle.dumps((site, job_of(DETACH + REPORT_AND_HANG))))
        worker.stdin.close()
        *pids, folder = report_of(site)
        worker.kill()
    assert eventually(lambda: all(map(has_ended, pids)))
    assert not Path(folder).parent.parent.exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_dead_supervisor_loses_one_execution_and_is_replaced(tmp_path, number):
    site = reporting_site(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(run, site, "import os, time\ndetached = 0" + REPORT_AND_HANG)
        pid, _, supervisor, folder = report_of(site)
        os.kill(int(supervisor), number)
    assert outcome.result().status == "lost"
    assert eventually(lambda: has_ended(pid) and not os.path.exists(folder))
    assert run(site, HEALTHY).status == "ok"
