"""A provider's trouble, as a whole run meets it."""

import pytest

from evolve.core.jobs import Reply
from evolve.core.settings import Model
from evolve.llm import client
from tests.support.commands import evolve
from tests.support.ideation import Bench, counting
from tests.support.model_server import DROP, edit, error, flagging, ideas, serve
from tests.support.tasks import switches_task

SPENT = error(400, "You have reached your specified API usage limits.")


def helpful(request):
    return ideas("Turn on a") if request.invents else edit("model.py", "a = False", "a = True")


@pytest.mark.parametrize("kind", ["implement", "audit"])
def test_a_spent_quota_pauses_the_run_and_a_resume_loses_nothing(decisions_only, impatient, tmp_path, db, kind):
    spent = {kind}

    def unless_spent(script):
        return lambda request: SPENT if request.kind in spent else script(request)

    with serve(unless_spent(helpful), auditor=unless_spent(flagging())) as server:
        options = ["--model", "quota", "--base-url", server.url, "--executions", 10, "--workers", 1, "--db", db]
        said = evolve("run", switches_task(tmp_path / "task", ideas=""), "--name", "r", *options, code=1)
        assert all(words in said for words in ("usage limits", "paused", "evolve resume r"))
        assert evolve("status", "r", "--db", db, "--json")["status"] == "paused"
        assert [request.kind for request in server.requests].count(kind) == 1
        spent.clear()
        resumed = evolve("resume", "r", "--db", db, "--json", "--reasoning-effort", "high")
    assert (resumed["status"], resumed["best"]["confirmed"]) == ("finished", True)
    assert (resumed["cost"]["tokens"], server.requests[-1].body["reasoning_effort"]) == (server.tokens, "high")


def test_dropped_connections_that_are_billed_in_full_do_not_pass_the_cap(decisions_only, tmp_path, db, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    with serve(lambda _: DROP) as server:
        options = ["--model", "drops", "--base-url", server.url, "--max-tokens", 80_000, "--executions", 10, "--db", db]
        evolve("run", switches_task(tmp_path / "task", ideas="a"), *options, "--no-audit")
    assert 40_000 < sum(len(request.prompt) // 4 + request.limit for request in server.requests) <= 80_000


def test_reasoning_that_uses_up_the_reply_gets_more_room_then_less_effort_and_blames_no_idea(tmp_path):
    bench = Bench(tmp_path, models=(Model(name="thinker", reasoning_effort="high"),))
    bench.step(counting())
    sent = []
    for _ in range(4):
        request = bench.ideation.ask()
        sent.append((request.model.max_tokens, request.model.reasoning_effort))
        bench.answer(request, Reply("unusable", "", "Cut off.", 900, sent[-1][0], only_reasoned=True))
    assert sent == [(16384, "high"), (32768, "high"), (65536, "high"), (65536, "medium")]
    assert {idea.status for idea in bench.ledger.ideas.values()} == {"proposed"}


def test_a_server_that_charges_more_than_the_prices_say_is_held_to_the_cap(tmp_path):
    model = Model(name="dear", max_tokens=1000, input_price=1, output_price=1)
    bench, script = Bench(tmp_path, models=(model,), max_dollars=0.2), counting()

    def dear(request):
        read = len(request.prompt) // 4
        return Reply("ok", script(request), None, read, 100, dollars=20 * model.dollars(read, 100))

    bench.run(dear)
    assert bench.ideation.capped
    assert 0.03 < sum(call.dollars for call in bench.ledger.calls.values()) <= 0.2
