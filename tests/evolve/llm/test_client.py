import itertools
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.jobs import Request
from evolve.core.settings import Model
from evolve.llm import client, responses
from evolve.llm.client import complete
from evolve.llm.transport import MAX_REPLY_BYTES, Dropped, Response
from tests.support.model_server import DROP, TRICKLE, Http, completion, error, serve

KEY = "sk-test-0123456789abcdef"
NAMES = (f"model-{n}" for n in itertools.count())  # the client remembers each model, and ports are reused


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.01)


def caller(url, key=None, **settings):
    model = Model(name=next(NAMES), base_url=url, **{"timeout": 60} | settings)
    return lambda prompt="Hello": complete(Request("m1", ({"role": "user", "content": prompt},), model), key)


def in_turn(*answers):
    return lambda request: answers[min(request.number, len(answers)) - 1]


def call_once(*answers, key=None, **settings):
    with serve(in_turn(*answers)) as server:
        return caller(server.url, key, **settings)(), server.requests


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_sends_only_what_is_needed_and_needs_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    reply, [request] = call_once(completion("Hi", usage=(11, 7)), max_tokens=99)
    assert (reply.status, reply.text, reply.prompt_tokens, reply.completion_tokens) == ("ok", "Hi", 11, 7)
    assert not reply.estimated
    assert set(request.body) == {"model", "messages", "max_tokens", "stream", "stream_options"}
    assert request.limit == 99
    assert "org-private" not in str(request.headers)


def test_the_base_url_may_come_from_the_environment(monkeypatch):
    with serve(in_turn("Hi")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert caller(None, KEY)().text == "Hi"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_the_default_service_is_not_called_without_a_key(monkeypatch):
    with serve(in_turn("Hi")) as server:
        monkeypatch.setattr(client, "OPENAI_URL", server.url)
        reply = caller(None)()
    assert (reply.status, server.requests) == ("refused", [])
    assert "OPENAI_API_KEY" in reply.reason


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(401, "Incorrect API key provided"), "key was rejected"),
        (Http(403, "<html>Forbidden</html>"), "denied"),
        (error(404, "The model `x` does not exist", code="model_not_found"), "model is unknown"),
        (error(400, "Invalid model name passed in model=x"), "model is unknown"),
        (Http(404, "Not Found"), "/v1"),
        (Http(308, "", {"Location": "/elsewhere"}), "base URL"),
    ],
)
def test_401_403_and_an_unknown_model_are_refused_at_once(answer, cause):
    reply, requests = call_once(answer)
    assert (reply.status, len(requests)) == ("refused", 1)
    assert cause in reply.reason


@pytest.mark.parametrize("answer", [error(401, "x" * 550 + KEY), f"Your key is {KEY}", Http(200, f"<p>{KEY}</p>")])
def test_the_key_never_comes_back(answer):
    reply, _ = call_once(answer, key=KEY + "\n")
    assert KEY[:10] not in repr(reply)


def test_a_placeholder_key_does_not_mangle_code():
    assert call_once("EMPTY = []", key="EMPTY")[0].text == "EMPTY = []"


def test_a_malformed_key_is_refused_unsent():
    reply, requests = call_once("Hi", key="sk-first\nsecond-half")
    assert (reply.status, requests) == ("refused", [])
    assert "second-half" not in reply.reason


def test_429_5xx_and_a_dropped_connection_are_waited_out():
    cut_short = Http(200, '{"choices"', {"Content-Length": 500})
    in_body = Http(200, {"error": {"code": 502, "message": "Upstream"}})
    reply, requests = call_once(error(429), error(500), DROP, Http(503, "<html>"), cut_short, in_body, "Hi")
    assert (reply.status, reply.text, len(requests)) == ("ok", "Hi", 7)


def test_retry_after_is_honoured_by_later_calls_too():
    spellings = [{"Retry-After": "300"}, {"retry-after-ms": "300000"}, {"Retry-After": formatdate(time.time() + 300)}]
    with ThreadPoolExecutor() as threads:  # each waits out its timeout
        assert list(threads.map(requests_of_two_calls, spellings, NAMES)) == [1, 1, 1]


def requests_of_two_calls(headers, name):
    with serve(in_turn(error(429, "Slow down", headers), "Hi")) as server:
        model = Model(name=name, base_url=server.url)
        # Only the first call needs the time to reach the server.
        models = (model.model_copy(update={"timeout": seconds}) for seconds in (1, 0.1))
        replies = [complete(Request("m1", ({"role": "user", "content": "Hello"},), each), None) for each in models]
    assert [(reply.status, reply.prompt_tokens, reply.estimated) for reply in replies] == [
        ("unavailable", 0, False)
    ] * 2
    return len(server.requests)


def test_the_call_goes_on_after_retry_after():
    assert call_once(error(429, headers={"Retry-After": "0.1"}), "Hi")[0].text == "Hi"


def test_a_reply_that_trickles_for_ever_meets_the_total_deadline():
    reply, _ = call_once(TRICKLE, timeout=0.5)
    assert (reply.status, reply.estimated) == ("unavailable", True)
    assert "0.5 s" in reply.reason


def test_a_wrong_url_is_refused_with_the_cause(monkeypatch):
    monkeypatch.setattr(client, "FIRST_CONTACT_SECONDS", 0.1)
    port = free_port()
    reply = caller(f"http://user:secret@127.0.0.1:{port}/v1")()
    assert reply.status == "refused"
    assert f"127.0.0.1:{port}" in reply.reason
    assert "connection refused" in reply.reason
    assert "secret" not in reply.reason


@pytest.mark.parametrize("url", ["localhost:8080/v1", "http://", "http://127.0.0.1:port/v1"])
def test_an_invalid_url_is_refused(url):
    assert "base URL" in caller(url)().reason


def test_an_outage_after_the_server_has_worked_is_waited_out(monkeypatch):
    monkeypatch.setattr(client, "FIRST_CONTACT_SECONDS", 0)
    with serve(in_turn("Before")) as server:
        call = caller(server.url)
        assert call().text == "Before"
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(call)
        time.sleep(0.2)
        with serve(in_turn("After"), port=server.server_port):
            assert pending.result().text == "After"


def test_rejected_temperature_and_max_tokens_are_adapted_to_and_remembered():
    def script(request):
        for name in ("max_tokens", "temperature", "response_format"):
            if name in request.body:
                return error(400, f"Unsupported parameter: '{name}'.")
        return "Hi"

    with serve(script) as server:
        call = caller(server.url, temperature=0.7, max_tokens=2000)
        assert [call().text, call().text] == ["Hi", "Hi"]
    assert len(server.requests) == 4
    assert server.requests[-1].body["max_completion_tokens"] == 2000


def test_a_limit_above_the_models_own_is_lowered_and_remembered():
    rejection = "max_tokens is too large: 16384. This model supports at most 4096 completion tokens."
    with serve(lambda request: error(400, rejection) if request.limit > 4096 else "Hi") as server:
        call = caller(server.url)
        assert [call().text, call().text] == ["Hi", "Hi"]
    assert [request.limit for request in server.requests] == [16384, 4096, 4096]


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 4096 tokens. You asked for {read} in the messages, {limit} in the "
        "completion.",
        "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: {read} and {limit}",
        "The request exceeds the context window of 4096 tokens.",
    ],
)
def test_a_limit_too_large_for_the_context_is_lowered_and_a_long_prompt_is_too_long(wording):
    def script(request):
        read = len(request.prompt) // 4
        return error(400, wording.format(read=read, limit=request.limit)) if read + request.limit > 4096 else "Hi"

    with serve(script) as server:
        call = caller(server.url)
        assert [call("x" * size).status for size in (4000, 20_000, 100)] == ["ok", "too-long", "ok"]
    assert server.requests[-1].limit >= 2000


@pytest.mark.parametrize(
    "answer",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        error(400, "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it"),
        error(500, "Context size has been exceeded."),
        Http(413, "<html>Request Entity Too Large</html>"),
    ],
)
def test_a_prompt_that_exceeds_the_context_is_too_long(answer):
    assert call_once(answer)[0].status == "too-long"


def test_an_unexplained_rejection_stops_the_run_only_if_nothing_ever_passed():
    with serve(lambda request: error(400, "No.") if request.prompt == "bad" else "Hi") as server:
        call = caller(server.url)
        assert [call(prompt).status for prompt in ("bad", "good", "bad")] == ["refused", "ok", "unusable"]
    assert all(request.limit for request in server.requests)


@pytest.mark.parametrize(
    "answer",
    [
        Http(200, "<html>Sign in</html>"),
        Http(200, '{"choices": [{'),
        Http(200, {"choices": []}),
        Http(200, {"choices": None, "error": {"message": "Oops"}}),
        Http(200, {"choices": [{"message": None}]}),
        Http(200, b"\xff\xfe"),
        completion(None),
        completion(" \n"),
    ],
)
def test_200_with_html_no_choices_or_null_content_is_a_failed_proposal(answer):
    reply, requests = call_once(answer)
    assert (reply.status, len(requests)) == ("unusable", 1)
    assert reply.reason


def test_200_with_parts_nul_a_lone_surrogate_and_no_usage_is_read():
    reply, _ = call_once(completion([{"type": "text", "text": "a\0b"}, {"type": "text", "text": "\ud800c"}]))
    assert (reply.status, reply.text, reply.estimated) == ("ok", "a\ufffdb\ufffdc", True)
    assert min(reply.prompt_tokens, reply.completion_tokens) > 0


def test_a_reply_cut_off_at_the_token_limit_is_unusable_and_counted():
    reply, _ = call_once("word " * 100, max_tokens=16)
    assert (reply.status, reply.completion_tokens) == ("unusable", 16)
    assert "cut off" in reply.reason


@pytest.mark.parametrize("status", [200, 500])
def test_a_reply_past_the_size_limit_is_refused(status):
    reply, _ = call_once(Http(status, b"x" * (MAX_REPLY_BYTES + 1)))
    assert (reply.status, reply.text) == ("unusable", "")
    assert "8 MB" in reply.reason


def test_calls_from_many_threads_run_at_once():
    together = threading.Barrier(8, timeout=30)

    def script(request):
        together.wait()
        return request.prompt

    with serve(script, concurrent=True) as server, ThreadPoolExecutor(8) as pool:
        assert [reply.text for reply in pool.map(caller(server.url), "abcdefgh")] == list("abcdefgh")


FIELDS = st.sampled_from(
    [
        "choices",
        "message",
        "content",
        "text",
        "usage",
        "prompt_tokens",
        "completion_tokens",
        "error",
        "code",
        "delta",
        "finish_reason",
        "output",
        "metadata",
        "raw",
        "cost",
        "status",
        "details",
    ]
)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
)
STREAMS = st.lists(DOCUMENTS, max_size=3).map(lambda events: "".join(f"data: {json.dumps(e)}\n\n" for e in events))


@given(st.sampled_from([200, 400, 429, 500]), DOCUMENTS.map(json.dumps) | STREAMS | st.text(), st.text())
def test_any_response_is_a_reply_or_a_problem(status, body, retry_after):
    with suppress(Dropped):
        answer = responses.read(Response(status, {"retry-after": retry_after}, body), Model(name="any"), 10, 100)
        assert answer.problem or answer.reply.prompt_tokens > 0
