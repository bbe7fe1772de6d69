"""What an execution can reach, under each generation of Landlock. Every target is made by the test."""

import os
import socket
import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from evolve.evaluators.sandbox import landlock
from tests.support.sites import attempts, make_site, run

KERNEL = landlock.version()
pytestmark = pytest.mark.skipif(not KERNEL, reason="this system has no Landlock")


@pytest.fixture(params=sorted({min(abi, KERNEL) for abi in (1, 3, 6, KERNEL)}), ids="landlock-{}".format, autouse=True)
def abi(request, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: request.param)
    return request.param


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    ignored = {"data/rows.csv": "1,2", ".env": "KEY=1", ".evolve/runs.db": "rows"}
    return make_site(tmp_path_factory.mktemp("confined"), {"notes.txt": "mine"}, ignored=ignored, data=["data"])


@pytest.fixture
def outsider():
    with subprocess.Popen(["sleep", "60"], env={"PATH": os.defpath, "API_KEY": "s3cret"}, process_group=0) as process:
        yield process
        process.kill()


def test_the_isolation_is_recorded(site, abi):
    assert run(site).isolation == f"landlock-{abi}+seccomp"


def test_it_gets_no_key_database_or_home_folder(site, outsider):
    files = [site.origin / name for name in (".env", ".evolve/runs.db", "main.py")] + [site.folder / "notes.txt"]
    reads = [f"open('{file}').read()" for file in (*files, "data/../.env", f"/proc/{outsider.pid}/environ")]
    lists = [f"os.listdir('{folder}')" for folder in (Path.home(), site.origin, f"/proc/{os.getpid()}/cwd")]
    allowed = ["open('data/rows.csv').read()", "open('/proc/self/status').read()"]
    assert attempts(site, reads + lists + allowed) == allowed


def test_the_users_folder_never_changes(site):
    def state():
        return {path: (path.stat().st_ctime_ns, path.stat().st_size) for path in site.origin.rglob("*")}

    before = state()
    changes = [
        "open({0!r}, 'a').write('x')",
        "os.truncate({0!r}, 0)",
        "os.open({0!r}, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod({0!r}, 0)",
        "os.fchmod(os.open({0!r}, os.O_RDONLY), 0)",
        "os.chmod('/proc/self/fd/%d' % os.open({0!r}, os.O_PATH), 0)",
        "os.chown({0!r}, -1, os.getgid())",
        "os.utime({0!r}, (0, 0))",
        "os.setxattr({0!r}, 'user.mark', b'x')",
        "os.link({0!r}, 'linked')",
        "os.rename({0!r}, 'moved')",
        "os.remove({0!r})",
        "open({0!r} + '.new', 'w')",
    ]
    targets = ("data/rows.csv", str(site.origin / "notes.txt"))
    assert attempts(site, [change.format(target) for target in targets for change in changes]) == []
    assert state() == before


def test_its_own_files_and_processes_are_its_to_change(site):
    statements = [
        "os.chmod('notes.txt', 0o600)",
        "os.fchmod(os.open('notes.txt', os.O_RDONLY), 0o644)",
        "os.utime('notes.txt', (0, 0))",
        "os.utime('data', (0, 0), follow_symlinks=False)",
        "os.truncate('notes.txt', 1)",
        "shutil.copy2('data/rows.csv', tempfile.mkdtemp())",
        "child = subprocess.Popen(['sleep', '60']); os.kill(child.pid, 9); child.wait()",
        "child = subprocess.Popen(['sleep', '60'], start_new_session=True); os.killpg(child.pid, 9); child.wait()",
    ]
    assert attempts(site, statements, setup="import shutil, subprocess, tempfile") == statements


def test_it_cannot_signal_or_limit_an_outside_process(site, outsider):
    statements = [
        f"os.kill({outsider.pid}, 15)",
        f"os.killpg({outsider.pid}, 15)",
        f"signal.pidfd_send_signal(os.pidfd_open({outsider.pid}), 15)",
        f"resource.prlimit({outsider.pid}, resource.RLIMIT_CPU, (0, 0))",
    ]
    assert attempts(site, statements, setup="import resource, signal") == []
    assert outsider.poll() is None


def test_it_opens_no_connection(site, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with closing(socket.create_server(("127.0.0.1", 0))) as tcp, closing(socket.socket(socket.AF_UNIX)) as unix:
        unix.bind(path)
        unix.listen()
        statements = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect({path!r})",
        ]
        assert attempts(site, statements) == []
        assert "`[sandbox] network" in run(site, f"import socket; {statements[0]}").reason


def test_a_datagram_does_not_reach_the_machines_own_loopback(tmp_path):
    with closing(socket.socket(type=socket.SOCK_DGRAM)) as udp:
        udp.bind(("127.0.0.1", 0))
        attempts(make_site(tmp_path), [f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})"])
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)


def test_the_task_can_allow_paths_and_the_network(tmp_path):
    for name in ("corpus", "cache"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text("x")
    sandbox = {"read": [str(tmp_path / "corpus")], "write": [str(tmp_path / "cache")], "network": True}
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        allowed = [
            f"open('{tmp_path}/corpus/file').read()",
            f"open('{tmp_path}/cache/new', 'w'); os.chmod('{tmp_path}/cache/new', 0o600)",
            f"socket.create_connection({server.getsockname()})",
        ]
        refused = [f"open('{tmp_path}/corpus/file', 'w')"]
        assert attempts(make_site(tmp_path, sandbox=sandbox), allowed + refused) == allowed


def test_multiprocessing_and_shared_memory_work(site):
    code = """
        import multiprocessing
        from multiprocessing.shared_memory import SharedMemory
        with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
            block = SharedMemory(create=True, size=16)
            block.buf[0] = 4
            again = SharedMemory(block.name)
            print("score:", sum(pool.map(abs, manager.list([-1, -2]))) + again.buf[0])
            block.unlink()
    """
    outcome = run(site, code)
    assert outcome.metrics == {"score": 7}, outcome


def need_a_mount_namespace():
    if subprocess.run(["unshare", "-Urm" if os.geteuid() else "-m", "true"], capture_output=True).returncode:
        pytest.skip("this system allows no mount namespace")


def test_with_a_gpu_it_may_name_its_threads_as_cuda_does_but_not_set_the_kernel(tmp_path, site, outsider):
    need_a_mount_namespace()
    naming = "open(f'/proc/self/task/{os.getpid()}/comm', 'w')"
    setting = "os.access('/proc/sys/kernel/core_pattern', os.W_OK) or open('absent')"
    statements = [naming, setting, f"open('/proc/{outsider.pid}/mem', 'r+b')"]
    assert attempts(make_site(tmp_path, resources={"gpus": 1}), statements) == [naming]
    assert attempts(site, [naming]) == []


def test_shared_memory_does_not_outlast_the_execution(site):
    need_a_mount_namespace()
    path = f"/dev/shm/{uuid.uuid4()}"
    assert attempts(site, [f"open('{path}', 'w')"])
    assert not attempts(site, [f"open('{path}')"])
    assert not os.path.exists(path)
