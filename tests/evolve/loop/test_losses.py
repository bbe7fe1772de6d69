"""Whole runs on a real database, in which the test turns chosen results into lost ones."""

from collections import Counter

import pytest

import evolve
from evolve.core.jobs import Outcome
from evolve.executors.inline import InlineExecutor
from tests.support.tasks import TOML, switches_task

pytestmark = pytest.mark.usefixtures("decisions_only")
STAGED = TOML + '[[fitness.stages]]\nname = "quick"\ncommand = "python -S score.py"\n'
HELD_OUT = TOML + 'held_out = "python -S score.py"\n'


class Workers:
    """`loses(job)` says whether the worker dies under a job. `lost` holds those under which it did."""

    def __init__(self):
        self.loses = lambda job: False
        self.lost = []

    def break_at(self, starts, losses=1000):
        """From the first job for which `starts` holds, lose so many."""
        self.loses = lambda job: (self.lost or starts(job)) and len(self.lost) < losses


@pytest.fixture
def workers(monkeypatch):
    workers, submit, poll = Workers(), InlineExecutor.submit, InlineExecutor.poll
    doomed = []

    def send(executor, execution, job):
        if workers.loses(job):
            workers.lost.append(job)
            doomed.append(execution)
        else:
            submit(executor, execution, job)

    def receive(executor, seconds):
        return [(doomed.pop(0), Outcome("lost", reason="The disk is full."))] if doomed else poll(executor, seconds)

    monkeypatch.setattr(InlineExecutor, "submit", send)
    monkeypatch.setattr(InlineExecutor, "poll", receive)
    return workers


def turns_on(names):
    return lambda job: any(f"{name} = True".encode() in job.snapshot.files["model.py"] for name in names)


def assert_nothing_is_missing(run, ideas):
    status, executions = run.status(), run.executions()
    assert {execution["status"] for execution in executions} == {"ok"}
    executed = {title for each in executions if each["purpose"] == "search" for title in each["ideas"]}
    assert executed == {f"Turn on {name}" for name in ideas}
    assert (status["status"], status["best"]["confirmed"], status["confirmations"]) == ("finished", True, 1)
    assert len(executions) <= status["budget"]["executions"]


@pytest.mark.parametrize(
    ("toml", "starts", "options"),
    [
        (TOML, turns_on("abc"), {"executions": 10, "workers": 1}),
        (TOML, turns_on("abc"), {"executions": 16, "workers": 3}),
        (TOML, lambda job: job.purpose == "confirmation", {"executions": 12}),
        (STAGED, lambda job: job.stage and turns_on("abc")(job), {"executions": 18}),
        (HELD_OUT, lambda job: job.purpose == "held-out", {"executions": 18}),
    ],
    ids=["search", "several workers", "confirmation", "screening", "held-out"],
)
def test_what_an_outage_took_is_executed_on_a_resume(launch, workers, tmp_path, db, toml, starts, options):
    workers.break_at(starts)
    with pytest.raises(evolve.RunError, match="in a row were lost"):
        launch(switches_task(tmp_path / "task", "abc", toml=toml), **options)
    run = evolve.Run("r", db)
    with pytest.raises(evolve.RunError, match="in a row were lost"):
        run.resume()
    workers.loses = lambda job: False
    status = run.resume()
    assert_nothing_is_missing(run, "abc")
    assert bool(status["held_out"]) == (toml == HELD_OUT)


@pytest.mark.parametrize("starts", [turns_on("a"), lambda job: job.purpose == "confirmation"])
def test_what_a_short_outage_took_is_executed_in_the_same_run(launch, workers, tmp_path, starts):
    workers.break_at(starts, losses=9)
    run = launch(switches_task(tmp_path / "task", "ab"), executions=12, workers=1)
    assert len(workers.lost) == 9
    assert_nothing_is_missing(run, "ab")
    assert run.status()["best"]["seeds"] == 3


@pytest.mark.parametrize(("ideas", "killers"), [("ab", "b"), ("b", "b"), ("abcde", "bcd")])
def test_a_candidate_that_always_kills_its_worker_gets_a_few_tries(launch, workers, tmp_path, ideas, killers):
    workers.loses = turns_on(killers)
    run = launch(switches_task(tmp_path / "task", ideas), executions=20, workers=1)
    assert list(Counter(job.snapshot.id for job in workers.lost).values()) == [5] * len(killers)
    assert run.status()["by_status"]["lost"] == len(killers)
    assert (run.status()["status"], run.status()["best"]["gain"]) == ("finished", 3 * ("a" in ideas))
    assert {idea["status"] for idea in run.ideas()} == {"tried"}
