"""A validity flag that the task does not name."""

import pytest

from evolve.core.jobs import Outcome
from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Execution
from evolve.evaluators.scores.readings import printed
from evolve.evaluators.scores.stream import Stream
from evolve.loop.results import valid
from evolve.task.spec import Fitness
from evolve.task.validity import is_flag


def reason(baseline, now, others=(), stage=None, candidate="c2", **fitness):
    earlier = [*((BASELINE, each) for each in baseline), *(("c3", each) for each in others)]
    ledger = Ledger(
        Execution(f"e{place}", who, place, status="ok", metrics={"score": 1, **metrics})
        for place, (who, metrics) in enumerate(earlier, 1)
    )
    fitness = Fitness(command="run", maximize="score", **fitness)
    outcome = valid(Outcome("ok", {"score": 9, **now}), Execution("e9", candidate, 9, stage=stage), ledger, fitness)
    assert (outcome.status == "failed") == bool(outcome.reason) == (not outcome.metrics)
    return outcome.reason


def test_a_dropped_flag_fails_the_execution_and_is_named():
    for name in ("valid", "Correct", "is_valid", "isValid", "PASSED", "validity", "all tests passed"):
        assert f"{name} = 0, where the baseline has {name} = 1" in reason([{name: 1}], {name: 0})
        assert f"no {name!r}" in reason([{name: 1}], {})
        assert reason([{name: 1}], {name.upper(): 1}) is None
    assert "correctness = 0.6" in reason([{"correctness": 1}], {"correctness": 0.6})


@pytest.mark.parametrize(
    ("baseline", "more"),
    [
        ([{"correct": 0}], {}),
        ([{"correct": 1}, {"correct": 0}], {}),
        ([{"correct": 1}, {}], {}),
        ([{"correct": 1, "total": 20}], {}),
        ([{"correct": 1}], {"others": [{"correct": 7}]}),
        ([{"correct": 1}], {"constraints": "Correct >= 0"}),
        ([{"correct": 1}], {"stage": "short"}),
        ([{"correct": 1}], {"candidate": BASELINE}),
        ([{"invalid": 1, "valid_loss": 1, "epoch": 1}], {}),
    ],
)
def test_what_is_no_flag_of_the_baseline_is_left_alone(baseline, more):
    assert reason(baseline, {"correct": 0}, **more) is None


def flags_in(output):
    streams = Stream(["score"], {}), Stream(["score"], {})
    streams[0].feed(output.encode())
    for stream in streams:
        stream.finish()
    return {name: value for name, value in printed(*streams).metrics().items() if name != "score"}


@pytest.mark.parametrize(
    ("holds", "fails"), [("1", "0"), ("true", "false"), ("True", "False"), ("yes", "no"), ("PASS", "FAIL")]
)
@pytest.mark.parametrize(
    "form",
    [
        "score: 2\ncorrect: %s\n",
        "All tests passed: %s.\nscore: 2",
        "score: 2\nis_valid %s",
        "score=2.5, valid=%s",
        "valid: %s | score: 2",
        "{'score': 2, 'valid': %s}",
        "step 1 score 1 valid False\nstep 2 score 2 valid %s",
    ],
)
def test_a_flag_is_read_however_it_is_printed(form, holds, fails):
    assert [list(flags_in(form % word).values()) for word in (holds, fails)] == [[1], [0]]


def test_what_only_looks_like_a_flag_is_not_read():
    lines = [
        "sample 3 correct=1",
        "score 2 correct 1/20",
        "score 2 valid 0.95",
        "score 2 passed 1 of 9",
        "score 2 invalid: 1",
    ]
    assert [name for line in lines for name in flags_in(f"{line}\n") if is_flag(name)] == []
