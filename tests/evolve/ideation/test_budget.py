import tomllib
from pathlib import Path

import pytest

from evolve.api.options import check_models
from evolve.core.jobs import Reply
from evolve.core.records import Call
from evolve.core.settings import Model, Settings
from evolve.errors import InputError
from evolve.task.spec import TaskSpec
from tests.support.ideation import Bench, counting
from tests.support.model_server import Asked

PRICED = Model(name="priced", max_tokens=2000, input_price=3, output_price=15)
SPEC = {"goal": "Win.", "editable": "a.py", "fitness": {"command": "true", "maximize": "score"}}


def tokens(bench):
    return sum(call.prompt_tokens + call.completion_tokens for call in bench.ledger.calls.values())


def dollars(bench):
    return sum(call.dollars for call in bench.ledger.calls.values())


def spend_the_most(bench, spent, cap):
    """Answer as the dearest server that honours limits would: a token for each byte, and every reply full."""
    script = counting()
    while requests := bench.ask_all():
        assert spent(bench) <= cap
        for request in requests:
            asked = Asked.of(request)
            usage = {"prompt_tokens": len(asked.prompt.encode()), "completion_tokens": request.model.max_tokens}
            bench.answer(request, Reply("ok", script(asked), **usage))
        bench.execute()


@pytest.mark.parametrize(
    ("setting", "cap", "spent", "name"),
    [("max_tokens", 100_000, tokens, "token cap"), ("max_dollars", 0.75, dollars, "dollar cap")],
)
def test_a_cap_is_never_passed_holds_across_resumes_and_can_be_raised(tmp_path, setting, cap, spent, name):
    bench = Bench(tmp_path, models=(PRICED,), workers=8, **{setting: cap})
    bench.hunger = 8
    bench.step(counting())
    assert len(bench.ask_all()) > 1
    for limit in (cap, cap, 2 * cap):
        bench.resume(**{setting: limit})
        spend_the_most(bench, spent, limit)
        assert 0.9 * limit < spent(bench) <= limit
        assert name in bench.ideation.stop_reason
        assert bench.ideation.failure is None


def test_under_a_small_cap_the_reply_limit_is_lowered(tmp_path):
    bench = Bench(tmp_path, models=(Model(name="m"),), max_tokens=12_000)
    bench.run(counting())
    assert 8000 < tokens(bench) <= 12_000
    assert len(bench.ledger.edits) >= 5


def test_a_cap_too_small_for_one_call_is_named(tmp_path):
    bench = Bench(tmp_path, max_tokens=100)
    assert (bench.ideation.ask(), bench.ledger.calls) == (None, {})
    assert "token cap of 100" in bench.ideation.stop_reason


def test_the_stop_waits_for_edits_that_were_paid_for(tmp_path):
    bench = Bench(tmp_path, max_tokens=50_000)
    script = counting()
    bench.step(script)
    bench.step(script)
    bench.ledger.put(Call("m3", "review", "reviewer", status="ok", prompt_tokens=49_000))
    assert (bench.ideation.ask(), bench.ideation.active, bench.ideation.stop_reason) == (None, False, None)
    bench.execute()
    assert "token cap" in bench.ideation.stop_reason


def test_a_reply_that_may_have_been_written_but_never_came_stays_charged(tmp_path):
    bench = Bench(tmp_path)
    request = bench.ideation.ask()
    reserved = tokens(bench)
    bench.answer(request, Reply("unavailable", reason="The worker died.", estimated=True))
    assert tokens(bench) == reserved > 0


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        (Settings(models=(PRICED, Model(name="free", input_price=0)), max_dollars=5), "price of model free"),
        (Settings(models=(Model(name="m", invents=False),)), "No model invents"),
        (Settings(models=(Model(name="m", implements=False),)), "No model implements"),
    ],
)
def test_a_dollar_cap_without_a_price_or_a_job_without_a_model_is_refused(settings, why):
    with pytest.raises(InputError, match=why):
        check_models(settings, TaskSpec(**SPEC))


def test_an_agent_or_a_person_can_take_the_implementers_place():
    settings = Settings(models=(Model(name="m", implements=False),))
    assert check_models(settings, TaskSpec(**SPEC, agent={"command": "agent"})) is None
    assert check_models(settings, TaskSpec(goal="Win.", fitness={"manual": True, "maximize": "score"})) is None


def test_the_models_in_the_manual_can_be_held_to_a_dollar_cap():
    page = (Path(__file__).parents[3] / "docs/models.md").read_text()
    spec = TaskSpec(**SPEC, **tomllib.loads(page.split("```toml")[1].split("```")[0]))
    assert len(spec.models) == 2
    assert check_models(Settings(models=spec.models, max_dollars=1), spec) is None
