"""Reads what a server sent back: the reply or the error, and what it cost."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from evolve.core.jobs import Reply
from evolve.core.settings import Model
from evolve.llm import documents, problems, tokens
from evolve.llm.documents import Document, first, mapping, text_of
from evolve.llm.problems import MAX_ERROR_CHARACTERS, ServerProblem
from evolve.llm.transport import Response

# Why a reply ended. Any other word means that the server interrupted it, so that half a reply is never taken as whole.
_FINISHED = re.compile(
    r"|none|null|stop(ped|.sequence|.word)?|end(.of)?(.turn|.text)?|eo[st](.token)?|completed?|finish(ed)?|normal|done"
    r"|success|tool.(calls?|use)|function.call"
)
_CUT_OFF = re.compile(r"length|max.*tokens|token.limit|context.window")
_REJECTED = re.compile(r"filter|repetit|safety|recitation|refusal|sensitive|block|prohibit|spii|guardrail|malformed")
_INTERRUPTED = re.compile(r"error|abort|cancel|insufficient|timeout")
_STILL_THINKING = re.compile(r"\s*(\Z|[<\[](think|thinking|thought)[>\]](?!.*[<\[]/\2))", re.I | re.S)
_GATEWAY_TIMEOUTS = (504, 524)  # the model behind the gateway may have written on


@dataclass(frozen=True)
class Answer:
    """What came of one attempt. With a `problem`, the `reply` only says what the attempt cost."""

    reply: Reply
    problem: ServerProblem | None = None
    cut_off: bool = False
    completion: Document = field(default_factory=dict)  # empty if the server sent none


def read(response: Response, model: Model, prompt_tokens: int, limit: int) -> Answer:
    """If the server reports no usage, `prompt_tokens` stands in for the prompt's, and `limit` caps the reply's."""
    document = documents.completion(response.body) if response.status < 300 else documents.parse(response.body)
    choice = first(document.get("choices"))
    error = choice.get("error") or document.get("error")
    if not 200 <= response.status < 300:
        problem = problems.read(response.status, response.headers, mapping(error) or document or response.body)
        billed = response.status in _GATEWAY_TIMEOUTS
        return Answer(lost(model, prompt_tokens, limit) if billed else Reply("interrupted"), problem)
    message = mapping(choice.get("message"))
    text = text_of(message.get("content") or choice.get("text"))
    written = [text, documents.reasoning_of(message)]
    reply = _priced(mapping(document.get("usage")), model, prompt_tokens, min(limit, tokens.estimate(written)), text)
    ending = _ending(choice)
    if error or not (_FINISHED.fullmatch(ending) or _CUT_OFF.search(ending) or _REJECTED.search(ending)):
        problem = problems.read(response.status, response.headers, error or f"It broke the reply off ({ending}).")
        if problem.status >= 400 or choice:
            billed = any(written) or not reply.estimated
            problem = replace(problem, status=502) if problem.status < 400 else problem
            return Answer(reply if billed else Reply("interrupted"), problem)
    cut_off, reason = bool(_CUT_OFF.search(ending)), None
    only_reasoned = cut_off and bool(_STILL_THINKING.match(text))
    if not choice:
        body = response.body[:MAX_ERROR_CHARACTERS] or "it is empty"
        reason = f"The server's answer holds no chat completion: {body}"
    elif only_reasoned:
        reason = f"The reply was cut off while the model was still reasoning (max_tokens = {limit})."
    elif cut_off:
        reason = f"The reply was cut off, by its limit (max_tokens = {limit}) or by the end of the model's context."
    elif _REJECTED.search(ending):
        reason = f"The server broke the reply off ({ending})."
    elif not text.strip():
        reason = f"The reply is empty. {text_of(message.get('refusal'))}".strip()
    reply = replace(reply, status="unusable" if reason else "ok", text=text, reason=reason, only_reasoned=only_reasoned)
    return Answer(reply, None, cut_off, document if choice else {})


def lost(model: Model, prompt_tokens: int, limit: int) -> Reply:
    """The most that an attempt can have cost whose end was never seen. A server may bill it in full."""
    return Reply("interrupted", "", None, prompt_tokens, limit, True, dollars=model.most_dollars(prompt_tokens, limit))


def _ending(choice: Document) -> str:
    """A gateway may say "stop" where its provider's own word says that the reply is not whole."""
    said, native = (str(choice.get(name) or "").lower()[:100] for name in ("finish_reason", "native_finish_reason"))
    is_bad = any(kind.search(native) for kind in (_CUT_OFF, _REJECTED, _INTERRUPTED))
    return native if is_bad and _FINISHED.fullmatch(said) else said


def _priced(usage: Document, model: Model, likely_read: int, likely_written: int, text: str) -> Reply:
    fields = usage | mapping(usage.get("prompt_tokens_details"))
    cached = _first_count(fields, "cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
    stored = _first_count(fields, "cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
    read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    if read is not None and cached + stored > read:  # this server counts the cache's tokens apart
        read += cached + stored
    if read and written is not None:
        # Some servers leave reasoning out of the completion's count, but charge for it in the total.
        written = max(written, (_count(usage.get("total_tokens")) or 0) - read)
    estimated = not read or written is None or (not written and bool(text))
    read, written = read or max(likely_read, cached + stored), written or (likely_written if estimated else 0)
    dollars = _cost(usage)
    if dollars is None:
        dollars = model.dollars(read, written, cached, stored)
    return Reply("interrupted", "", None, read, written, estimated, cached_tokens=cached, dollars=dollars)


def _cost(usage: Document) -> float | None:
    """What the server says that it charged. With the user's own key at OpenRouter, that is only a fee."""
    costs = [usage.get("cost")]
    if usage.get("is_byok"):
        costs.append(mapping(usage.get("cost_details")).get("upstream_inference_cost"))
    known = [cost for cost in costs if isinstance(cost, int | float) and 0 <= cost < 2**30]
    return math.fsum(known) if len(known) == len(costs) else None


def _first_count(fields: Document, *names: str) -> int:
    return next(filter(None, (_count(fields.get(name)) for name in names)), 0)


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**30 else None
