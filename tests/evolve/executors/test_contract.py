"""What every executor must do. One that is added to `EXECUTORS` is tested here with no further line."""

import sys

import pytest

from evolve.core.jobs import Job, Operation, Request
from evolve.core.settings import Model, Settings
from evolve.executors import EXECUTORS, open_executor
from evolve.executors.manual import ManualExecutor
from evolve.executors.worker import Worker
from evolve.task.load import load_task
from tests.support import model_server
from tests.support.processes import until
from tests.support.tasks import TOML, switch_on, switches_task


class WithAPerson(ManualExecutor):
    """Whatever is handed out is measured, and told, by the next poll."""

    def __init__(self, task):
        super().__init__(task, more=2)
        self._jobs, self._person = {}, Worker(task)

    def submit(self, name, work):
        self._jobs[name] = work
        super().submit(name, work)

    def poll(self, seconds):
        for name in list(self.out):
            self.tell(name, self._person.perform(self._jobs[name]))
        return super().poll(seconds)


@pytest.fixture
def task(tmp_path, request):
    operator = "def double(files, seed):\n    return f'Seed {seed}', {'model.py': files['model.py'] * 2}\n"
    toml = f'{TOML}[plugins]\noperators = ["mine.py:double"]\n[environment]\npython = "{sys.executable}"\n'
    toml += getattr(request, "param", "")
    return load_task(switches_task(tmp_path / "task", "", toml=toml, files={"mine.py": operator}))


@pytest.fixture(params=[*EXECUTORS, "manual"])
def executor(request, task, monkeypatch):
    if request.param == "ray":
        request.getfixturevalue("shared_ray")
    monkeypatch.setenv("EVOLVE_EXECUTOR", request.param)
    with WithAPerson(task) if request.param == "manual" else open_executor(task, Settings(workers=2)) as executor:
        yield executor


def job(task, switch, seed=1):
    return Job(task.baseline.changed({"model.py": switch_on(switch).encode()}), seed)


def results(executor, count):
    found = []
    until(lambda: found.extend(executor.poll(0.1)) or len(found) >= count)
    assert len(found) == count
    return dict(found)


def test_each_job_gives_one_result_under_its_name_even_if_it_fails(executor, task):
    assert (executor.survey(), executor.slots, executor.poll(0)) == (None, 2, [])
    assert executor.capacity(1.0) >= executor.slots
    for name, switch in {"e1": "a", "e2": "b", "e3": "f"}.items():
        executor.submit(name, job(task, switch))
    found = results(executor, 3)
    assert {name: outcome.metrics for name, outcome in found.items()} == {
        "e1": {"score": 13},
        "e2": {"score": 12},
        "e3": {},
    }
    assert (found["e3"].status, "f is broken" in found["e3"].reason) == ("failed", True)
    assert executor.poll(0.1) == []


def test_a_name_can_be_used_again(executor, task):
    for switch, score in (("a", 13), ("c", 11)):
        executor.submit("e1", job(task, switch))
        assert results(executor, 1)["e1"].metrics == {"score": score}


def test_a_cancelled_job_gives_no_result_and_the_others_go_on(executor, task):
    executor.submit("e1", job(task, "a"))
    executor.submit("e2", job(task, "b"))
    executor.cancel("e1")
    executor.cancel("never submitted")
    assert results(executor, 1).keys() == {"e2"}
    executor.cancel("e2")
    assert executor.poll(0.2) == []


def test_it_calls_models_and_operators(executor, task):
    with model_server.serve(lambda request: request.prompt.upper()) as server:
        model = Model(name="scripted", base_url=server.url)
        executor.submit("m1", Request("m1", ({"role": "user", "content": "hello"},), model))
        executor.submit("m2", Operation(0, task.baseline, seed=5))
        found = results(executor, 2)
    assert (found["m1"].text, found["m2"].text) == ("HELLO", "Seed 5")
    assert found["m2"].snapshot.files["model.py"] == 2 * task.baseline.files["model.py"]


@pytest.mark.parametrize("task", ["setup = 'echo No room; exit 1'"], indirect=True)
def test_a_job_that_a_worker_cannot_run_is_lost_and_raises_nothing(executor, task):
    executor.submit("e1", job(task, "a"))
    outcome = results(executor, 1)["e1"]
    assert (outcome.status, "No room" in outcome.reason) == ("lost", True)
