"""The batch script, run by bash. Small programs stand in for Slurm's, and note how they were called."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from typer.main import get_command

from evolve.cli.main import app
from evolve.task.load import load_task
from tests.support.commands import evolve
from tests.support.processes import executions, processes_marked, until
from tests.support.tasks import TOML, switches_task, write_files

SLURM = {
    "srun": """\
        #!/bin/bash
        while [[ $1 == --* ]]; do shift; done
        echo $$ > step
        SLURM_LAUNCH_NODE_IPADDR=127.0.0.1 exec "$@"
        """,
    "scancel": '#!/bin/bash\nkill -TERM "$(<step)"\n',
    "scontrol": '#!/bin/bash\necho "$@" >> scontrol\n',
    # For the quick tests, in place of `python -P -m evolve`: it notes its arguments, and ends as the test tells it to.
    "python": f"""\
        #!/bin/bash
        [[ $3 == evolve ]] || exec {sys.executable} "$@"
        shift 3
        if [[ $1 == status ]]; then cat status 2>/dev/null || echo '{{"error": "none"}}'; exit; fi
        trap 'cp later status; exit 1' TERM
        printf '%s\\0' "$@" > arguments
        until [[ -e code ]]; do sleep 0.02; done
        exit "$(<code)"
        """,
}


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_task(tmp_path, monkeypatch):
    monkeypatch.delenv("EVOLVE_DB", raising=False)
    monkeypatch.chdir(tmp_path)
    switches_task(tmp_path / "task", ideas="ab")
    for program in write_files(tmp_path / "bin", SLURM).iterdir():
        program.chmod(0o755)


def write(*options, task="task", name="night"):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(Path("bin/python").absolute()))
        return evolve("slurm", task, f"--name={name}", "--out=job", *options)


@contextmanager
def job(nodes=1, **variables):
    slurm = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": str(nodes), "SLURMD_NODENAME": "n1"}
    environment = os.environ | slurm | variables | {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    command = ["bash", Path("job").absolute()]
    with subprocess.Popen(command, cwd="/", env=environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def arguments_of_a_job():
    Path("code").write_text("0")
    with job() as process:
        assert process.wait() == 0
    return Path("arguments").read_text().split("\0")[:-1]


def raylets(process):
    with suppress(psutil.Error):
        return [each for each in psutil.Process(process.pid).children(recursive=True) if each.name() == "raylet"]
    return []


def test_two_real_nodes_run_until_the_limit_and_leave_nothing_behind(db):
    evolve("slurm", "task", "--name=night", "--out=job", "--nodes=2", f"--db={db}")
    # The baseline ends, and the ideas are still running at the limit.
    score = "import time, model\ntime.sleep(50 * (model.a or model.b))\nprint('score: 1')"
    Path("task/score.py").write_text(score)
    with job(nodes=2, SLURM_CPUS_PER_TASK="2") as process:
        until(lambda: process.poll() is not None or (len(raylets(process)) == 2 and executions("night", db, "ok")))
        head, other = raylets(process)
        assert head.environ()["RAY_AUTH_TOKEN"] == other.environ()["RAY_AUTH_TOKEN"]
        assert head.environ()["RAY_AUTH_MODE"] == "token"
        scratch = next(word.removeprefix("--temp_dir=") for word in head.cmdline() if word.startswith("--temp_dir="))
        assert not [each for each in processes_marked(scratch) if "dashboard.py" in " ".join(each.cmdline())]
        process.send_signal(signal.SIGUSR1)
        assert process.wait() == 0
        until(lambda: not processes_marked(scratch))
    assert not Path(scratch).exists()
    assert Path("scontrol").read_text() == "requeue 7\n"
    assert evolve("status", "night", "--db", db, "--json")["status"] == "interrupted"


def test_odd_text_reaches_the_run_and_its_resume_unchanged(decisions_only):
    odd = "-$(touch hit) `touch hit`; 'a\" * é"
    task = Path("task").rename(f"x\n#SBATCH --nodes=9\n{odd}")
    write(f"--db=sqlite:///{odd}.db", "--executions=12", "--seed=3", "--no-audit", task=task, name=odd)
    verb, *rest = arguments_of_a_job()
    started = evolve(verb, "--json", *rest)
    assert (started["run"], started["budget"]["executions"]) == (odd, 12)
    Path("status").write_text('{"executions": 0}')
    verb, *rest = arguments_of_a_job()
    assert (verb, evolve(verb, "--json", *rest)["run"]) == ("resume", odd)
    assert not Path("hit").exists()
    read_by_slurm = Path("job").read_text().partition("\nfolder=")[0]  # it stops at the first command
    assert "--nodes=9" not in read_by_slurm
    assert "#SBATCH --job-name=touch-hit-touch-hit-a\n" in read_by_slurm


@pytest.mark.parametrize(
    ("sent", "finished", "requeued"),
    [(signal.SIGUSR1, 5, True), (signal.SIGUSR1, 4, False), (signal.SIGTERM, 5, False)],
)
def test_only_a_job_that_made_progress_is_requeued_at_its_limit(sent, finished, requeued):
    write()
    write_files(Path(), {"status": '{"executions": 4}', "later": f'{{"executions": {finished}}}'})
    with job() as process:
        until(Path("arguments").exists)
        process.send_signal(sent)
        assert (process.wait(), Path("scontrol").exists()) == (0 if requeued else 1, requeued)


def test_a_run_that_fails_ends_the_job_with_its_status():
    write()
    Path("code").write_text("2")
    with job() as process:
        assert (process.wait(), Path("scontrol").exists()) == (2, False)


def test_the_script_and_its_log_are_no_files_of_the_task(monkeypatch):
    monkeypatch.chdir("task")
    before = load_task(".").id
    assert evolve("slurm", ".", "--name=night", "--json")["script"] == ".evolve/night.sbatch"
    Path("slurm-7.out").write_text("Run 'night'")
    assert load_task(".").id == before


def test_it_takes_the_options_of_a_run():
    run, slurm = ({each.name for each in get_command(app).commands[name].params} for name in ("run", "slurm"))
    assert run - slurm == {"address"}


def test_the_allocation_follows_the_tasks_resources():
    Path("task/evolve.toml").write_text(f"{TOML}[resources]\ncpus = 2\ngpus = 0.6\nmemory = '10GiB'\n")
    write("--nodes=2", "--workers=5", "--time=1-00:00:00")
    asked = {line.removeprefix("#SBATCH ") for line in Path("job").read_text().splitlines()}
    assert asked >= {"--nodes=2", "--cpus-per-task=7", "--gres=gpu:3", "--mem=34G", "--time=1-00:00:00"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--time=4:00"], "HOURS:MM:SS"),
        (["--time=4:00:00\n"], "HOURS:MM:SS"),
        (["--time=0:02:00"], "at least 3 minutes"),
        (["--nodes=3", "--workers=2"], "idle"),
        (["--executions=1"], "too small"),
        (["--db=postgresql://me:secret@127.0.0.1/runs"], "password"),
        (["--out=task/model.py"], "exists"),
    ],
)
def test_bad_input_is_refused_before_the_queue(options, cause):
    assert cause in evolve("slurm", "task", "--name=night", *options, code=2)
    assert not Path(".evolve").exists()
