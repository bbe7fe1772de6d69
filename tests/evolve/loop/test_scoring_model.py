"""Scorers that call a model. The executions are real and sandboxed, and the model's server is scripted."""

import json
import math
import textwrap
import threading

import pytest

from evolve.core.jobs import Allowance
from evolve.core.settings import Model
from evolve.evaluators.execution.execute import execute, isolation
from evolve.executors.worker import call_model
from evolve.experiments.benchmark.peers.problems import EXAMPLES
from evolve.llm import client
from tests.support.commands import evolve
from tests.support.model_server import DROP, completion, error, serve
from tests.support.sites import job_of, make_site
from tests.support.tasks import TOML, switches_task

KEY = "sk-test-0123456789abcdef"
ASK = r"""
import json, os, socket

def ask(text="Hello", key=None, timeout=None, **fields):
    body = json.dumps({"messages": [{"role": "user", "content": text}], **fields})
    port = int(os.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0])
    head = f"Authorization: Bearer {key or os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", port), timeout) as line:
        line.sendall(f"POST /v1/chat/completions HTTP/1.0\r\n{head}\r\n\r\n{body}".encode())
        head, _, answer = line.makefile().read().partition("\n\n")
    return int(head.split()[1]), answer
"""
# Like many real scorers, it takes a failed call for a wrong answer.
SCORE = f"""{ASK}
import model
print("score:", sum(ask()[0] == 200 for _ in range(2)) * (5 + model.a + model.b))
"""
ANSWER = completion("Hi", usage=(400, 100))


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)


@pytest.fixture
def scored(tmp_path, request):
    def scored(server, code, tokens=math.inf, timeout=60, **keys):
        model = Model(name=request.node.name, base_url=server.url, max_tokens=200, input_price=1, output_price=2)
        site = make_site(tmp_path, fitness={"command": "python -S main.py", "timeout": timeout}, **keys)
        job = job_of(ASK + textwrap.dedent(code), allowance=Allowance(model, tokens, math.inf))
        return execute(site, job, None, call_model)

    return scored


def task(folder, ideas="ab"):
    toml = f'{TOML}[fitness.model]\nname = "{folder.name}"\nmax_tokens = 100\ninput_price = 1\noutput_price = 2\n'
    return switches_task(folder / "task", ideas, toml=toml, files={"score.py": SCORE})


@pytest.mark.parametrize("network", [False, True])
def test_the_endpoint_holds_the_key_retries_and_counts_and_opens_nothing_else(scored, network):
    answers = iter([error(429), error(503), completion(f"Your key is {KEY}", usage=(400, 100))])
    with serve(lambda _: next(answers)) as server:
        code = f"""
            print(ask(temperature=0.5, max_tokens=10**6), os.environ, ask(key="wrong")[0])
            print("reached:", int(socket.socket().connect_ex(("127.0.0.1", {server.server_port})) == 0))
            print("score: 1")
        """
        outcome = scored(server, code, sandbox={"network": network})
    assert (outcome.status, "Your key is [key]" in outcome.output, KEY in outcome.output) == ("ok", True, False)
    assert "}) 401" in outcome.output
    assert outcome.metrics["reached"] == (network or isolation() == "none")
    assert (outcome.usage.requests, outcome.usage.prompt_tokens, outcome.usage.dollars) == (1, 400, 0.0006)
    sent = server.requests[-1]
    assert (sent.headers["authorization"], sent.limit, sent.body["temperature"]) == (f"Bearer {KEY}", 200, 0.5)


def test_what_could_escape_the_count_is_refused_and_a_scorer_that_hides_that_fails(scored):
    code = """
        image = [{"type": "image_url", "image_url": {"url": "x"}}]
        asked = ask(n=9), ask(model="dearer"), ask(plugins=[]), ask(tools=[{"type": "web_search"}]), ask(image)
        print([status for status, _ in asked])
        print("score: 0")
    """
    with serve(lambda _: ANSWER) as server:
        outcome = scored(server, code)
    assert (outcome.status, server.requests) == ("failed", [])
    assert "[400, 404, 400, 400, 400]" in outcome.output
    assert "'n' must be 1" in outcome.reason


def test_a_scorer_that_streams_gets_events(scored):
    with serve(lambda request: DROP if request.number == 1 else ANSWER) as server:
        outcome = scored(server, "print(ask(stream=True)[1]); print('score: 1')", tokens=10_000)
    assert json.loads(outcome.output.splitlines()[0].removeprefix("data:"))["choices"][0]["delta"]["content"] == "Hi"
    assert (outcome.usage.completion_tokens, outcome.usage.estimated) == (300, True)


def test_a_scorer_that_never_stops_asking_is_ended_within_its_allowance(scored):
    code = """
        import threading
        def for_ever():
            while True:
                ask("word " * 100)
        for _ in range(4):
            threading.Thread(target=for_ever).start()
    """
    with serve(lambda _: "word " * 100) as server:
        outcome = scored(server, code, tokens=3000)
    assert (outcome.status, outcome.usage.ran_out) == ("lost", True)
    assert 1500 < server.tokens == outcome.usage.prompt_tokens + outcome.usage.completion_tokens <= 3000


@pytest.mark.parametrize(
    "code", ["ask()", "try: ask(timeout=1.2)\nexcept OSError: print('score: 0')"], ids=["ours", "own"]
)
def test_a_timeout_while_the_server_asks_for_patience_is_not_the_ideas_fault(scored, code):
    with serve(lambda _: error(429, headers={"Retry-After": 800})) as server:
        outcome = scored(server, code, timeout=2.5)
    assert outcome.status == "lost"


def test_a_spent_quota_pauses_the_run_and_the_execution_waits_for_the_resume(inline, tmp_path, db):
    spent = threading.Event()

    def script(request):
        return error(429, code="insufficient_quota") if request.number > 3 and not spent.is_set() else ANSWER

    with serve(script) as server:
        options = ["--base-url", server.url, "--executions", 10, "--workers", 1, "--db", db]
        assert "paused" in evolve("run", task(tmp_path, "a"), "--name", "r", *options, code=1)
        spent.set()
        run = evolve("resume", "r", "--db", db, "--json")
    assert (set(run["by_status"]), run["best"]["score"], run["best"]["confirmed"]) == ({"ok"}, 12, True)
    answered = len(server.requests) - 1
    assert (run["cost"]["calls"], run["cost"]["tokens"]) == (answered + 1, 500 * answered)
    assert run["cost"]["dollars"] == pytest.approx(0.0006 * answered)


@pytest.mark.parametrize("cap", [("--max-tokens", 14_000), ("--max-dollars", 0.0168)])
def test_a_cap_ends_the_search_in_time_to_confirm(inline, tmp_path, db, cap):
    with serve(lambda _: ANSWER) as server:
        options = ["--base-url", server.url, "--executions", 60, "--workers", 2, "--db", db, "--json", *cap]
        run = evolve("run", task(tmp_path, "abcde"), *options)
    assert (set(run["by_status"]), run["best"]["confirmed"]) == ({"ok"}, True)
    assert "cap leaves too little" in run["stop_reason"]
    assert run["cost"]["tokens"] == 500 * len(server.requests) <= 14_000


def test_a_cap_that_no_execution_fits_under_pauses_the_run(inline, tmp_path, db):
    with serve(lambda _: ANSWER) as server:
        said = evolve("run", task(tmp_path), "--base-url", server.url, "--max-tokens", 600, "--db", db, code=1)
    assert "token cap leaves too little" in said
    assert len(server.requests) == 1


def test_the_prompt_example_is_checked_on_ray(on_ray):
    with serve(lambda _: completion("That is for billing.", usage=(40, 5))) as server:
        found = evolve("check", EXAMPLES / "prompt", "--base-url", server.url, "--repeats", 2, "--json")
    assert (found["scorer"]["tokens"], len(server.requests)) == (900, 40)
    assert 0 < found["baseline"] < 0.5
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
