"""What Ray's executor does beyond the contract."""

import psutil
import pytest
import ray

from evolve.core.jobs import Job
from evolve.core.settings import Settings
from evolve.executors.ray.executor import RayExecutor
from evolve.task.load import load_task
from tests.support.processes import until
from tests.support.tasks import TOML, switches_task

pytestmark = pytest.mark.usefixtures("shared_ray")


def task_running(command, folder, more=""):
    toml = TOML.replace("python -S score.py", command).replace("timeout = 60\n", "") + more
    return load_task(switches_task(folder, "", toml=toml))


def test_cancelling_a_running_execution_ends_its_processes_and_no_others(tmp_path):
    task = task_running("echo started; sleep 600.$EVOLVE_SEED; echo score: 1", tmp_path)

    def sleepers():
        commands = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
        return {command[1] for command in commands if command and command[0] == "sleep"} & {"600.71", "600.72"}

    with RayExecutor(task, Settings(workers=2)) as executor:
        executor.submit("e1", Job(task.baseline, 71))
        executor.submit("e2", Job(task.baseline, 72))
        until(lambda: len(sleepers()) == 2)
        executor.cancel("e1")
        until(lambda: sleepers() == {"600.72"})
        assert executor.poll(0.1) == []
    until(lambda: not sleepers())


def test_the_embedded_ray_runs_no_agent():
    (raylet,) = (each for each in psutil.Process().children() if each.name() == "raylet")
    commands = [" ".join(each.cmdline()) for each in raylet.children()]
    assert sum("read line" in command for command in commands) == 2
    assert not any("Agent" in command for command in commands)


def test_time_in_the_queue_is_not_charged_to_the_timeout(tmp_path):
    task = task_running("echo score: 1", tmp_path, "timeout = 2\n")
    with RayExecutor(task, Settings()) as executor:
        hog = ray.remote(num_cpus=ray.cluster_resources()["CPU"])(type("Hog", (), {})).remote()
        ray.get(hog.__ray_ready__.remote())
        executor.submit("e1", Job(task.baseline, 1))
        assert executor.poll(2.5) == []
        ray.kill(hog)
        assert until(lambda: executor.poll(1))[0][1].status == "ok"


@pytest.mark.parametrize(("workers", "seconds", "capacity"), [(16, 1, 18), (16, 600, 16), (12, 1, 12)])
def test_short_jobs_queue_ahead_only_where_ray_holds_them_to_the_workers(tmp_path, workers, seconds, capacity):
    task = task_running("true", tmp_path, "[resources]\ncpus = 0.25\n")
    with RayExecutor(task, Settings(workers=workers)) as executor:
        assert executor.capacity(seconds) == capacity
