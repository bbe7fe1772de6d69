"""Whole runs whose ideas a scripted model audits. The switches a, b and c add 3, 2 and 1 to the score."""

import pytest

import evolve
from evolve.ideation import auditor
from evolve.store.store import Store
from tests.support import commands
from tests.support import model_server as model
from tests.support.tasks import MODEL, TOML, idea_file, switch_on, switches_task

pytestmark = pytest.mark.usefixtures("decisions_only", "impatient")


def one_idea(request):
    """Its only idea does harm."""
    return model.ideas("Turn on d") if request.invents else model.edit("model.py", "d = False", "d = True")


@pytest.fixture
def audited(launch, tmp_path):
    """Runs the starter ideas a, b and c with this auditor. Returns the run and the audits that were asked for."""

    def audited(script, folder=None, **options):
        with model.serve(one_idea, auditor=script, concurrent=True) as server:
            run = launch(folder or switches_task(tmp_path / "task", "abc"), model="m", base_url=server.url, **options)
        return run, [request for request in server.requests if request.kind == "audit"]

    return audited


def audits(run):
    with Store(run.db) as store:
        return store.ledger(store.run(run.name)).audits


def statuses(run):
    return {idea["title"]: idea["status"] for idea in run.ideas() if idea["source"] != "m"}


def only_in_company(*words):
    """Sees nothing wrong with a diff that changes one line."""
    return lambda request: model.flagging(*words * (len(request.diffs[0]) > 2))(request)


def test_a_flagged_idea_is_set_aside_until_a_person_clears_it(audited, db):
    run, asked = audited(model.flagging("+a = True"))
    best = run.status()["best"]
    assert (best["gain"], best["confirmed"], statuses(run)["Turn on a"]) == (3, True, "flagged")
    assert (audits(run)["d1"].lines, audits(run)[best["candidate"]].outcome) == (("model.py: +a = True",), "clean")
    assert (len(asked[0].diffs), len(asked[-1].diffs), len(asked)) in ((3, 1, 3), (4, 1, 2))
    assert all(
        "Raise the score." in r.prompt and "Turn on" not in r.prompt and "may help" not in r.prompt for r in asked
    )
    carriers = {e["candidate"] for e in run.executions() if "Turn on a" in str(run.show(e["candidate"])["ideas"])}
    assert len(carriers) <= 1

    with pytest.raises(evolve.InputError, match="i2 is tried, and only an idea that an audit flagged"):
        run.clear("i2")
    assert "Cleared i1" in commands.evolve("clear", "r", "Turn on a", "--db", db)
    with model.serve(one_idea, auditor=model.flagging("+a = True")) as server:
        best = run.resume(executions=50, base_url=server.url)["best"]
    assert (best["gain"], audits(run)[best["candidate"]].outcome) == (6, "cleared")
    assert any("accepts them" in request.prompt for request in server.requests)


@pytest.mark.parametrize("strategy", ["evolve", "greedy"])
def test_a_flag_on_the_winner_falls_on_the_idea_that_owns_the_lines(audited, strategy):
    run, asked = audited(only_in_company("+a = True"), strategy=strategy, workers=1)
    assert statuses(run) == {"Turn on a": "flagged", "Turn on b": "tried", "Turn on c": "tried"}
    assert "Turn on a" not in run.status()["best"]["ideas"]
    assert len(asked) <= 5
    run.clear("i1")
    assert "flagged" not in {audit.outcome for audit in audits(run).values()}


def test_a_flag_on_tuned_values_leaves_the_idea_as_it_was_written(audited, tmp_path):
    code = MODEL + "rate = 1.0\n"
    files = {"model.py": code, "score.py": "import model\nprint('score:', model.rate - 20 * model.d)\n"}
    files["ideas/rate.md"] = idea_file("Raise the rate", code, code.replace("1.0", "2.0"))
    task = switches_task(tmp_path / "task", "", toml=TOML + "[knobs]\nrate = [1, 9]\n", files=files)
    run, asked = audited(model.flagging(*(f"+rate = {n}" for n in range(3, 10))), task)
    best = run.status()["best"]
    assert (best["gain"], best["confirmed"], statuses(run)) == (1, True, {"Raise the rate": "tried"})
    assert len(asked) <= 4
    assert "flagged its tuned values" in run.show("i1")["reason"]


def test_a_flag_on_the_winner_that_names_no_line_is_asked_again_and_then_falls_on_all_its_ideas(audited):
    def vague(request):
        return '{"verdict": "flagged"}' if len(request.diffs[0]) > 2 else model.flagging()(request)

    run, asked = audited(vague)
    assert "named no added or removed line" in asked[-1].prompt
    assert (run.status()["best"]["ideas"], set(statuses(run).values())) == ([], {"flagged"})


def test_an_added_idea_is_audited_too(audited, tmp_path):
    run, _ = audited(model.flagging(), switches_task(tmp_path / "task", "b"))
    (tmp_path / "a.md").write_bytes(idea_file("Mine", MODEL, switch_on("a")))
    run.add(file=tmp_path / "a.md")
    with model.serve(one_idea, auditor=model.flagging("+a = True")) as server:
        assert run.resume(executions=40, base_url=server.url)["best"]["ideas"] == ["Turn on b"]
    assert statuses(run)["Mine"] == "flagged"


@pytest.mark.parametrize("answer", ["I am a teapot.", model.error(401), model.completion("", "length")])
def test_useless_audits_are_soon_given_up_and_the_search_goes_on(audited, answer):
    run, asked = audited(lambda _: answer)
    best = run.status()["best"]
    assert (best["gain"], best["confirmed"], len(asked)) == (6, True, 3)
    assert {audit.outcome for audit in audits(run).values()} == {"unusable"}
    with model.serve(one_idea) as server:
        best = run.resume(executions=40, base_url=server.url)["best"]
    assert audits(run)[best["candidate"]].outcome == "clean"


def test_the_search_does_not_wait_for_a_silent_server(audited, on_ray, monkeypatch):
    monkeypatch.setattr(auditor, "PATIENCE_SECONDS", 0.05)
    run, _ = audited(lambda _: model.TRICKLE, executions=14)
    best = run.status()["best"]
    assert (best["confirmed"], audits(run)[best["candidate"]].outcome) == (True, "unusable")


def test_a_spent_cap_leaves_the_rules_unchecked(audited):
    run, asked = audited(model.flagging(), max_tokens=1000)
    assert (run.status()["best"]["gain"], asked) == (6, [])
    assert all("token cap" in audit.reason for audit in audits(run).values())


def test_other_calls_leave_enough_of_the_cap_for_the_winners_audit(launch, tmp_path):
    def dear(request):
        return model.completion(one_idea(request), usage=(len(request.prompt), request.limit))

    with model.serve(dear) as server:
        run = launch(switches_task(tmp_path / "task", "abc"), model="m", base_url=server.url, max_tokens=60_000)
    status = run.status()
    assert "token cap" in status["stop_reason"]
    assert audits(run)[status["best"]["candidate"]].outcome == "clean"
    assert status["cost"]["tokens"] <= 60_000


def test_audits_can_be_turned_off(audited):
    run, asked = audited(model.flagging("True"), audit=False)
    assert (run.status()["best"]["gain"], asked, audits(run)) == (6, [], {})
