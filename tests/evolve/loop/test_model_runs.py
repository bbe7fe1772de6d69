"""Whole runs with a scripted model on loopback."""

import itertools

import pytest

import evolve
from tests.support import model_server as model
from tests.support.tasks import TOML, switches_task

pytestmark = pytest.mark.usefixtures("decisions_only")
KEY = "sk-a-key-that-must-never-be-stored"
PRICED = TOML + "[[models]]\nname = 'm'\nmax_tokens = 500\ninput_price = 100\noutput_price = 100\n"


def researcher():
    """Proposes the switches one after another, then idle statements for ever."""
    titles = itertools.chain((f"Turn on {name}" for name in "adbec"), (f"Note {n}" for n in itertools.count()))

    def script(request):
        if request.invents:
            return model.ideas(next(titles), next(titles))
        name = request.idea.split()[-1]
        if name.isdigit():
            return model.edit("model.py", "f = False", f"note_{name} = None\nf = False")
        return model.edit("model.py", f"{name} = False", f"{name} = True")

    return script


@pytest.fixture
def task(tmp_path):
    return switches_task(tmp_path / "task", ideas="", toml=PRICED)


def test_invented_ideas_win_and_every_call_is_stored_without_the_key(launch, task, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with model.serve(researcher()) as server:
        run = launch(task, base_url=server.url, executions=30)
    status = run.status()
    assert (status["best"]["gain"], status["best"]["confirmed"]) == (6, True)
    assert {idea["source"] for idea in run.ideas()} == {"m"}
    assert (status["cost"]["calls"], status["cost"]["tokens"]) == (len(server.requests), server.tokens)
    assert "Raise the score." in str(run.show("m1"))
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.glob("runs.db*"))


def test_a_bad_key_stops_the_run_which_resumes_once_it_is_mended(launch, task, db):
    with model.serve(lambda _: model.error(401, "Bad key.")) as server, pytest.raises(evolve.RunError, match="401"):
        launch(task, base_url=server.url)
    assert len(server.requests) <= 10
    with model.serve(researcher()) as server:
        assert evolve.Run("r", db).resume(base_url=server.url)["best"]["confirmed"]


def test_useless_replies_stop_the_run_and_say_why(launch, task, db):
    with model.serve(lambda _: "I am a teapot.") as server, pytest.raises(evolve.RunError, match="ever worked"):
        launch(task, base_url=server.url)
    assert len(server.requests) <= 100
    assert len(evolve.Run("r", db).executions()) == 1


def test_a_model_that_gives_nothing_fails_the_run_only_once_its_winner_is_confirmed(launch, tmp_path, db):
    task = switches_task(tmp_path / "task", "ab", toml=PRICED)
    with model.serve(lambda _: "I am a teapot.") as server, pytest.raises(evolve.RunError) as failure:
        launch(task, base_url=server.url)
    status = evolve.Run("r", db).status()
    assert (status["status"], status["best"]["gain"], status["best"]["confirmed"]) == ("failed", 5, True)
    assert "No proposal ever worked" in str(failure.value)
    assert f"{status['best']['candidate']}, is confirmed" in str(failure.value)
    assert evolve.Run("r", db).export(patch=tmp_path / "best.patch")["confirmed"]
    assert len(server.requests) <= 100


def test_a_model_that_gave_up_gets_another_chance_on_a_plain_resume(launch, impatient, tmp_path):
    scripts = [lambda request: model.ideas("Turn on a") if request.invents else researcher()(request)]
    with model.serve(lambda request: scripts[-1](request)) as server:
        run = launch(switches_task(tmp_path / "task", "", toml=PRICED), base_url=server.url, executions=30)
        assert "no new idea" in run.status()["stop_reason"]
        scripts.append(researcher())
        assert run.resume()["best"]["gain"] > 3


def test_executions_go_on_while_the_server_is_overloaded(launch, on_ray, tmp_path, db, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)  # which Ray's processes, started earlier, have to be sent

    def script(request, answer=researcher()):  # noqa: B008
        busy = len(evolve.Run("r", db).executions()) < 4
        return model.error(429, headers={"Retry-After": "0.1"}) if busy else answer(request)

    with model.serve(script) as server:
        run = launch(switches_task(tmp_path / "task", "bce", toml=PRICED), base_url=server.url, executions=30)
    assert "Turn on a" in run.status()["best"]["ideas"]
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}


@pytest.mark.parametrize(("cap", "amount", "spent"), [("max_tokens", 9000, "tokens"), ("max_dollars", 0.9, "dollars")])
def test_a_cap_is_never_passed_and_raising_it_continues_the_run(launch, task, cap, amount, spent):
    with model.serve(researcher()) as server:
        run = launch(task, base_url=server.url, executions=200, **{cap: amount})
        first = run.status()
        assert 0 < first["cost"][spent] <= amount
        assert "cap" in first["stop_reason"]
        second = run.resume(**{cap: 2 * amount})
    assert amount < second["cost"][spent] <= 2 * amount
    assert (second["cost"]["tokens"], second["confirmations"]) == (server.tokens, 2)


def test_a_dollar_cap_without_a_price_is_refused(launch, task):
    with pytest.raises(evolve.InputError, match="needs the price"):
        launch(task, model="unpriced", base_url="http://127.0.0.1:1/v1", max_dollars=1)


def test_one_model_invents_and_another_implements(launch, tmp_path):
    toml = TOML + "[[models]]\nname = 'thinker'\nimplements = false\n[[models]]\nname = 'coder'\ninvents = false\n"
    with model.serve(researcher()) as server:
        launch(switches_task(tmp_path / "task", "", toml=toml), base_url=server.url, executions=12)
    assert {(r.invents, r.body["model"]) for r in server.requests} == {(True, "thinker"), (False, "coder")}


def test_a_later_run_of_the_task_is_told_what_was_tried(launch, tmp_path):
    launch(switches_task(tmp_path / "task", "d"), name="earlier")
    (tmp_path / "task/ideas/d.md").unlink()
    with model.serve(researcher()) as server:
        launch(tmp_path / "task", model="m", base_url=server.url, executions=10)
    assert "Turn on d" in server.requests[0].prompt


def test_check_makes_one_call_and_estimates_the_cost(inline, task):
    with model.serve(lambda _: "OK") as server:
        found = evolve.check(task, repeats=2, base_url=server.url)
    assert len(server.requests) == 1
    assert found["estimated_dollars"] == pytest.approx(found["estimated_tokens"] * 100 / 1e6)
    with model.serve(lambda _: model.error(401)) as server, pytest.raises(evolve.RunError, match="401"):
        evolve.check(task, repeats=2, base_url=server.url)


def test_small_ideas_that_come_with_their_edits_take_less_than_a_call_each(launch, task):
    values = itertools.count()

    def script(request):
        numbers = itertools.islice(values, 4)
        edits = ({"file": "model.py", "old": "f = False", "new": f"note_{n} = None\nf = False"} for n in numbers)
        return model.ideas(*({"title": edit["new"], "edit": [edit]} for edit in edits))

    with model.serve(script) as server:
        run = launch(task, base_url=server.url, workers=1)
    executed = sum(idea["status"] == "tried" for idea in run.ideas())
    assert {"audit", "invent"} <= {request.kind for request in server.requests} - {"implement"}
    assert 5 < len(server.requests) <= executed
