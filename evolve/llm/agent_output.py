"""Reads a coding agent's JSON output: its answer, what it spent, and what kind of trouble it met."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from evolve.core.jobs import Reply
from evolve.core.text import one_line

Event = dict[str, Any]

_LIMIT = re.compile(
    r"(usage|rate|spend\w*|weekly|daily|session)[ _-]limit|(hit|reached) your .{0,40}limit|quota|too many requests"
    r"|credit balance|(out of|insufficient|no) (credit|balance|funds|extra usage)|(status|error):? 4(29|02)\b",
    re.I,
)
# opencode does not end at a usage limit. It logs this, and sleeps until the limit is lifted.
_ASLEEP = re.compile(r'message="stream error".* error\.error="(.*(?:usage limit|quota|credit balance).*)"', re.I)
_TOO_LONG = re.compile(r"(prompt|input) is too long|context[ _](window|length)|token count .{0,30}exceeds", re.I)
_NO_LOGIN = re.compile(
    r"\blog(ged)? ?in\b|\bsign in\b|authenticat|auth method|unauthori[sz]ed|api[ _-]key|(status|error):? 401\b", re.I
)


@dataclass(frozen=True)
class _Session:
    text: str = ""
    error: str | None = None
    read: int = 0  # tokens, the cached ones included
    written: int = 0
    cached: int = 0
    dollars: float | None = None


def is_usage_limit(complaint: str) -> bool:
    return bool(_LIMIT.search(complaint))


def asleep(errors: str) -> str | None:
    """The usage limit that an agent is waiting out, going by its standard error."""
    found = _ASLEEP.search(errors)
    return found[1] if found else None


def read(agent: str, output: str, errors: str, failure: str | None) -> Reply:
    """`failure` says how the process failed, if it did. No trouble of the agent's is the fault of an idea."""
    try:
        # Gemini CLI prints its report among the errors if it fails.
        session = _READERS[agent](list(_events(output)) or list(_events(errors)))
    except (AttributeError, LookupError, TypeError, ValueError):
        session = _Session(error=failure or f"Its output has an unknown form: {one_line(output, 200)!r}")
    counted = bool(session.read or session.written)
    reply = Reply("ok", session.text, None, session.read, session.written, estimated=not counted)
    reply = replace(reply, cached_tokens=session.cached, dollars=session.dollars)
    complaint = one_line(session.error or failure or "", 500)
    if not complaint:
        return reply
    refusal = replace(reply, estimated=False)  # a server charges nothing for one
    if is_usage_limit(complaint):
        return replace(refusal, status="paused", reason=f"{agent} has reached its usage limit. {complaint}")
    if _TOO_LONG.search(complaint):
        return replace(refusal, status="too-long", reason=complaint)
    if _NO_LOGIN.search(complaint):
        return replace(refusal, status="refused", reason=f"Start `{agent}` yourself, and log in. It said: {complaint}")
    return replace(reply, status="unavailable", reason=f"{agent} gave no answer. {complaint}")


def _events(output: str) -> Iterator[Event]:
    """The JSON objects that begin a line. Warnings may stand between them."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"^\{", output, re.M):
        if start.start() >= end:
            try:
                event, end = decoder.raw_decode(output, start.start())
            except json.JSONDecodeError:
                continue
            yield event


def _total(counts: list[Event], *names: str) -> int:
    return sum(int(each.get(name) or 0) for each in counts for name in names)


def _claude(events: list[Event]) -> _Session:
    result = [event for event in events if event.get("type") == "result"][-1]
    usage, text = list(result.get("modelUsage", {}).values()), str(result.get("result") or "")
    error = text or " ".join(result.get("errors") or [result["subtype"]])
    if status := result.get("api_error_status"):
        error += f" (status {status})"
    return _Session(
        "" if result["is_error"] else text,
        error if result["is_error"] else None,
        _total(usage, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
        _total(usage, "outputTokens"),
        _total(usage, "cacheReadInputTokens"),
        float(result["total_cost_usd"]),
    )


def _codex(events: list[Event]) -> _Session:
    items = [event["item"] for event in events if event["type"] == "item.completed"]
    texts = [str(item["text"]) for item in items if item["type"] == "agent_message"]
    last = [event for event in events if event["type"] in ("turn.completed", "turn.failed", "error")][-1]
    if last["type"] != "turn.completed":
        return _Session(error=str(last.get("error", last)["message"]))
    counts = (_total([last["usage"]], name) for name in ("input_tokens", "output_tokens", "cached_input_tokens"))
    return _Session("".join(texts[-1:]), None, *counts)


def _gemini(events: list[Event]) -> _Session:
    report = events[-1]
    usage = [model["tokens"] for model in report.get("stats", {}).get("models", {}).values()]
    return _Session(
        "" if "error" in report else str(report["response"]),
        str(report["error"]["message"]) if "error" in report else None,
        _total(usage, "prompt", "tool"),
        _total(usage, "candidates", "thoughts"),
        _total(usage, "cached"),
    )


def _opencode(events: list[Event]) -> _Session:
    texts = [str(event["part"]["text"]) for event in events if event["type"] == "text"]
    steps = [event["part"] for event in events if event["type"] == "step_finish"]
    usage = [step["tokens"] for step in steps]
    cache = [each["cache"] for each in usage]
    error = events[-1].get("error")
    if not (steps or error):
        raise ValueError("no step has finished")
    return _Session(
        "".join(texts[-1:]),
        str(error.get("data", {}).get("message") or error["name"]) if error else None,
        _total(usage, "input") + _total(cache, "read", "write"),
        _total(usage, "output", "reasoning"),
        _total(cache, "read"),
        sum(float(step["cost"]) for step in steps),
    )


_READERS: dict[str, Callable[[list[Event]], _Session]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
