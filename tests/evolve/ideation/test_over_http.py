"""Whole runs: the real search, store and HTTP client, with only the model scripted."""

import pytest

from evolve.api import launch
from evolve.errors import RunError
from evolve.store.store import Store
from tests.support.model_server import DROP, Http, edit, error, ideas, serve
from tests.support.tasks import switches_task

pytestmark = pytest.mark.usefixtures("decisions_only")
KEY = "sk-test-0123456789abcdef"


def switching(request):
    """Proposes a, b and f, of which f crashes until it is repaired into c."""
    if request.invents:
        return ideas("Turn on a", "Turn on b", "Turn on f")
    if "f = True" in request.files["model.py"]:
        return edit("model.py", "f = True", "f = False") + edit("model.py", "c = False", "c = True")
    return edit("model.py", f"{request.idea[-1]} = False", f"{request.idea[-1]} = True")


def start(tmp_path, db, server, **options):
    options = {"executions": 30, "workers": 2, "model": "scripted", "base_url": server.url} | options
    launch.start(switches_task(tmp_path / "task", ideas=""), options, name="run", db=db)


def stored(db):
    with Store(db) as store:
        run = store.run("run")
        return run, store.ledger(run)


def test_a_run_improves_the_code_through_a_flaky_server_and_a_crash(tmp_path, db):
    trouble = {1: error(429), 3: DROP, 5: error(503), 7: Http(200, "<html>")}
    with serve(lambda request: trouble.get(request.number) or switching(request)) as server:
        start(tmp_path, db, server)
    run, ledger = stored(db)
    assert any("f is broken" in request.prompt for request in server.requests if request.kind == "repair")
    assert "Turn on a" in {idea.title for idea in ledger.ideas_in(run.verdict.candidate)}
    assert run.verdict.confirmed
    assert len(server.requests) < 100


def test_a_bad_key_stops_the_run_is_never_stored_and_the_run_can_be_resumed(tmp_path, db, monkeypatch):
    def script(request):
        given = request.headers["authorization"]
        return error(401, f"Incorrect API key: {given}") if KEY in given else switching(request)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve(script) as server:
        with pytest.raises(RunError, match="key was rejected"):
            start(tmp_path, db, server)
        assert len(server.requests) == 1
        monkeypatch.setenv("OPENAI_API_KEY", "another-key")
        launch.resume("run", {"max_tokens": 8000}, db=db)
    run, _ = stored(db)
    assert run.verdict.confirmed
    assert "token cap" in run.stop_reason
    assert server.tokens <= 8000
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.glob("runs.db*"))
