"""What real providers send, by kind. The shapes follow their documentation; the numbers are made up."""

import itertools
import json

import pytest
from pydantic import ValidationError

from evolve.core.jobs import Request
from evolve.core.settings import Model
from evolve.llm import client, transport
from tests.support.model_server import DROP, Http, completion, error, serve

NAMES = (f"provider-{n}" for n in itertools.count())
PRICES = {"input_price": 2, "output_price": 10}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)


@pytest.fixture(scope="module")
def server():
    with serve(lambda request: served.script(request)) as served:
        yield served


@pytest.fixture
def call(server):
    """Calls a new model. The server gives these answers in turn, and then "Whole"; or it follows one script."""

    def call(*answers, prompt="Hello", capped=False, url=server.url, **settings):
        waiting = iter(answers)
        server.script = answers[0] if callable(answers[0]) else lambda _: next(waiting, "Whole")
        server.requests.clear()
        model = Model(**{"name": next(NAMES), "base_url": url, "timeout": 60} | settings)
        request = Request("m1", ({"role": "user", "content": prompt},), model, capped=capped)
        return client.complete(request, None), server.requests

    return call


def google(quota, message="You exceeded your current quota, please check your plan and billing details."):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]
    return Http(429, [{"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}])


def stream(*events):
    text = "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}\r\n\r\n" for each in events)
    return Http(200, ": processing\n\n" + text, {"Content-Type": "text/event-stream"})


def delta(text=None, finish=None, **more):
    return {"choices": [{"delta": {"content": text, **more}, "finish_reason": finish}]}


def used(**usage):
    answer = completion("Hi")
    answer.body["usage"] = {"prompt_tokens": 1000, "completion_tokens": 100} | usage
    return answer


def response(status, **more):
    output = [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}]
    usage = {"input_tokens": 50, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 20}}
    return {"status": status, "output": output, "usage": usage, **more}


@pytest.mark.parametrize(
    "answer",
    [
        error(402, "Payment required"),
        error(429, "You exceeded your current quota", code="insufficient_quota"),
        Http(200, {"error": {"code": 402, "message": "Add credits"}}),
        error(400, "You have reached your specified workspace API usage limits. You regain access on the 1st."),
        error(429, "Limit reached.", details={"error_code": "enforced_spend_limit_reached"}),
        error(429, "No.", type="budget_exceeded"),
        error(400, "ExceededBudget: User=u over budget. Spend=3, Budget=2"),
        error(403, "Your team has used all available credits or reached its monthly spending limit."),
        google("InputTokensDaily"),
        google("RequestsPerMinute", "Quota exceeded for metric: requests, limit: 0, model: pro"),
        error(429, "Rate limit reached on requests per day (RPD): Limit 10, Used 10. Please try again in 7m12.5s."),
        error(429, "Rate limit exceeded: free-models-per-day-high-balance"),
        error(429, "Slow down.", {"Retry-After": 86400}),
        error(402, "You requested up to 16384 tokens, but can only afford 90."),
        error(400, "Provider returned error", metadata={"raw": "Your credit balance is too low"}),
        stream({"error": {"code": "insufficient_quota", "message": "No."}}),
    ],
)
def test_a_spent_quota_pauses_at_once_and_costs_nothing(call, answer):
    reply, requests = call(answer)
    assert (reply.status, len(requests), reply.prompt_tokens) == ("paused", 1, 0)


@pytest.mark.parametrize(
    "answer",
    [
        google("RequestsPerMinutePerProject"),
        error(429, "Rate limit reached on tokens per day (TPD): Limit 900, Used 890. Please try again in 20ms."),
        error(429, "Rate limit exceeded: free-models-per-min. Add credits for 1000 requests per day."),
        error(402, "This would exceed your credits.", metadata={"limit_source": "openrouter_in_flight_budget"}),
        error(400, "Something stray."),
        Http(524, "<html>A timeout occurred</html>"),
        Http(200, {"choices": [{"message": {"content": "Half"}, "error": {"code": 429}, "finish_reason": "error"}]}),
        *(completion("Half", why) for why in ("insufficient_system_resource", "aborted", "abort", "error", "novel")),
        stream(delta("Half")),
        stream(delta("Half"), '{"choices": [{"del', delta("end", "stop"), "[DONE]"),
        stream(delta("Half"), {"error": {"code": "server_error", "message": "Gone"}}, "[DONE]"),
        stream({"type": "response.output_text.delta", "delta": "Half"}),
        Http(200, response("failed", error={"code": "server_error", "message": "Gone"})),
    ],
)
def test_passing_trouble_is_retried_unchanged_and_half_a_reply_is_never_used(call, answer):
    reply, (first, second) = call(answer)
    assert (reply.status, reply.text, first.body) == ("ok", "Whole", second.body)


@pytest.mark.parametrize(
    "answer",
    [
        error(403, "No.", metadata={"reasons": ["hate"], "flagged_input": "the daily quota is out of credit"}),
        error(403, "Request blocked", metadata={"patterns": ["ignore all"]}),
        error(400, "The response was filtered", code="content_filter"),
        completion("Again again", "repetition"),
        Http(200, {"choices": [{"text": "Half", "finish_reason": "stop", "native_finish_reason": "MAX_TOKENS"}]}),
        Http(200, response("incomplete", incomplete_details={"reason": "max_output_tokens"})),
    ],
)
def test_a_fault_of_one_prompt_or_reply_is_discarded(call, answer):
    reply, requests = call(answer)
    assert (reply.status, len(requests)) == ("unusable", 1)


def test_a_gateways_hidden_cause_is_matched_and_shown(call):
    raw = json.dumps({"error": {"message": "prompt is too long: 9 > 8"}})
    for metadata in ({"raw": raw}, {"error_type": "context_length_exceeded"}):
        reply, _ = call(error(400, "Provider returned error", metadata=metadata))
        assert reply.status == "too-long"
        assert "Provider returned error" in reply.reason
        assert "9 > 8" in reply.reason or "context_length_exceeded" in reply.reason


def test_a_rate_that_counts_the_reply_limit_lowers_that_first(call):
    def script(request):
        wanted = len(request.prompt) // 2 + request.limit
        message = f"Request too large on tokens per minute (TPM): Limit 6000, Requested {wanted}"
        return error(413, message, code="rate_limit_exceeded") if wanted > 6000 else "Hi"

    reply, requests = call(script, prompt="word " * 1000)
    assert (reply.status, requests[-1].limit) == ("ok", 3500)
    assert call(script, prompt="word " * 3000)[0].status == "too-long"


def test_the_limit_is_lowered_to_what_the_credit_covers_until_that_cuts_a_reply_off(call):
    short = error(402, "You requested up to 16384 tokens, but can only afford 3000.")
    reply, requests = call(short)
    assert (reply.status, requests[-1].limit) == ("ok", 3000)
    assert call(short, completion("Half", "length"))[0].status == "paused"


@pytest.mark.parametrize("lost", [DROP, Http(524, "Timeout"), stream(delta("Half"))], ids=["dropped", "524", "stream"])
def test_a_lost_attempt_is_charged_in_full_and_under_a_cap_not_repeated(call, lost):
    reply, _ = call(lost, completion("Hi", usage=(5, 7)), max_tokens=100)
    assert (reply.status, reply.completion_tokens, reply.estimated) == ("ok", 107, True)
    reply, requests = call(lost, max_tokens=100, capped=True)
    assert (reply.status, reply.completion_tokens, len(requests)) == ("interrupted", 100, 1)


def test_under_a_cap_no_call_goes_without_a_limit(call):
    def script(request):
        named = request.body.keys() & {"max_tokens", "max_completion_tokens"}
        return error(400, f"Unknown parameter: {named.pop()}") if named else "Hi"

    reply, requests = call(script, capped=True)
    assert (reply.status, [request.limit for request in requests]) == ("paused", [16384, 16384])
    assert call(script)[0].status == "ok"


@pytest.mark.parametrize(
    ("usage", "prices", "read", "cached", "microdollars"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 800}}, {}, 1000, 800, 3000),
        ({"prompt_tokens_details": {"cached_tokens": 800}}, {"cache_read_price": 0.2}, 1000, 800, 1560),
        ({"prompt_cache_hit_tokens": 500, "prompt_cache_miss_tokens": 500}, {"cache_read_price": 0}, 1000, 500, 2000),
        ({"prompt_tokens_details": {"cache_write_tokens": 1000}}, {}, 1000, 0, 3500),
        ({"cache_read_input_tokens": 4000}, {"cache_read_price": 0.2}, 5000, 4000, 3800),
        ({"cost": 0.5}, {}, 1000, 0, 500_000),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, {}, 1000, 0, 2_100_000),
    ],
)
def test_the_servers_own_cost_is_preferred_and_the_cache_is_priced(call, usage, prices, read, cached, microdollars):
    reply, _ = call(used(**usage), **PRICES, **prices)
    assert (reply.prompt_tokens, reply.cached_tokens, reply.dollars * 1e6) == pytest.approx(
        (read, cached, microdollars)
    )


def test_a_stream_is_joined_without_its_reasoning(call):
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}
    pieces = delta(reasoning_content="Hm"), delta("a\u2028"), delta("data: [DONE]\n"), delta(None, "stop")
    reply, _ = call(stream(*pieces, usage, "[DONE]"))
    assert (reply.status, reply.text, reply.completion_tokens) == ("ok", "a\u2028data: [DONE]\n", 4)


@pytest.mark.parametrize(
    "rejection", [error(400, "You must be verified to stream."), error(422), error(501, "Streaming is not supported")]
)
def test_a_server_that_cannot_stream_is_asked_for_one_piece(call, rejection):
    reply, requests = call(lambda request: rejection if "stream" in request.body else "Hi")
    assert (reply.text, set(requests[-1].body)) == ("Hi", {"model", "messages", "max_tokens"})


def test_effort_and_extra_fields_are_sent_and_a_rejected_one_is_named(call):
    _, [request] = call("Hi", reasoning_effort="high", body={"provider": {"sort": "price"}})
    assert (request.body["reasoning_effort"], request.body["provider"]) == ("high", {"sort": "price"})
    reply, _ = call(lambda _: error(400, "Unsupported parameter: reasoning_effort"), reasoning_effort="high")
    assert reply.status == "refused"
    assert "reasoning_effort" in reply.reason


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens", "max_output_tokens", "n", "model"])
def test_extra_fields_cannot_lift_the_limit(field):
    with pytest.raises(ValidationError, match=field):
        Model(name="any", body={field: 9})


@pytest.mark.parametrize(
    "answer",
    [Http(200, response("completed")), stream({"type": "response.completed", "response": response("completed")})],
    ids=["whole", "streamed"],
)
def test_a_model_of_the_responses_api_is_found_there(call, answer):
    moved = error(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
    reply, (_, request) = call(moved, answer, reasoning_effort="low", max_tokens=99)
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens) == ("Hi", 50, 7, 20)
    assert (request.path, request.prompt) == ("/v1/responses", "Hello")
    assert (request.body["max_output_tokens"], request.body["reasoning"]) == (99, {"effort": "low"})


def test_a_prompt_that_the_server_cut_in_silence_is_too_long(call):
    prompt = "value = compute(left, right)\n" * 800
    reply, _ = call(completion("Hi", usage=(2050, 5)), prompt=prompt)
    assert (reply.status, reply.text, reply.prompt_tokens) == ("too-long", "", 2050)
    assert "OLLAMA_CONTEXT_LENGTH" in reply.reason
    assert call(completion("Hi", usage=(4800, 5)), prompt=prompt)[0].status == "ok"


def test_a_query_in_the_base_url_stays_a_query(call, server):
    _, [request] = call("Hi", url=f"{server.url}?api-version=2024-10-21")
    assert request.path == "/v1/chat/completions?api-version=2024-10-21"


def test_proxies_and_certificates_come_from_the_environment(monkeypatch, tmp_path):
    """Nothing is sent."""
    for name in ("https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for proxy in ("socks://127.0.0.1:1", "socks5://127.0.0.1:1", "127.0.0.1:1"):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        assert transport.Transport("https://models.invalid/v1", None).address == "https://models.invalid/v1"
    monkeypatch.setenv("HTTPS_PROXY", "gopher://127.0.0.1:1")
    with pytest.raises(ValueError, match="HTTPS_PROXY"):
        transport.Transport("https://models.invalid/v1", None)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ValueError, match="SSL_CERT_FILE"):
        transport.Transport("https://127.0.0.1:1/v1", None)
