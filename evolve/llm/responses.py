"""Reads what a server sent back, trusting nothing about its form."""

import json
import math
import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evolve.core.jobs import Reply
from evolve.llm import tokens
from evolve.llm.transport import Response

_NO_QUOTA = re.compile(r"insufficient.(quota|balance|credit|funds)|credit balance|billing.hard.limit", re.I)
_NO_MODEL = re.compile(
    r"model.not.found|(unknown|invalid|no such) model|not a valid model|model.{0,100}(not found|not exist)", re.I
)
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid)", re.I)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|(prompt|input|request|messages?) (is )?too (long|large)|too many tokens in"
    r"|maximum (model|prompt) length|input token count|`inputs` (tokens|must have)|reduce the length",
    re.I,
)
_MAX_ERROR_CHARACTERS = 10_000


@dataclass(frozen=True)
class ServerProblem:
    """An error that a server reported."""

    status: int
    message: str
    labels: str = ""  # its code, type and parameter
    retry_after: float = 0.0

    @property
    def text(self) -> str:
        return f"{self.message} {self.labels}"

    @property
    def hopeless(self) -> str | None:
        """The cause, if neither waiting nor another request can help."""
        if self.status == 402 or _NO_QUOTA.search(self.text):
            return "the account has no quota or credit left"
        if self.status == 401 or _BAD_KEY.search(self.text):
            return "the API key was rejected"
        if self.status == 403:
            return "access was denied"
        if _NO_MODEL.search(self.text) and self.status != 429:
            return "the model is unknown to the server"
        if self.status in (404, 405, 410, 501) or self.status < 400:
            return "the model's name or the base URL is wrong (most end in /v1)"
        return None

    @property
    def too_long(self) -> bool:
        return self.status == 413 or bool(_TOO_LONG.search(self.text))

    @property
    def passing(self) -> bool:
        """Whether the problem is temporary, so that the same request may succeed later."""
        return self.status in (408, 409, 425, 429) or self.status >= 500

    def __str__(self) -> str:
        return f"HTTP {self.status}{f' ({self.labels})' if self.labels else ''}: {self.message}"


def read(response: Response, prompt_tokens: int, limit: int) -> Reply | ServerProblem:
    """The reply or the error in a response.

    If the server reports no usage, `prompt_tokens` stands in for the prompt's, and `limit` caps the reply's estimate.
    """
    document = _mapping(_json(response.body))
    error = _mapping(document.get("error"))
    status = response.status
    # Gateways that have already sent status 200 put the real one in the body.
    if status == 200 and isinstance(code := error.get("code"), int) and 400 <= code < 600:
        status = code
    if 200 <= status < 300 and not _NO_QUOTA.search(str(error)):
        return _reply(document, response.body, prompt_tokens, limit)
    details = error or document
    message = str(details.get("message") or document.get("error") or document.get("detail") or response.body)
    labels = dict.fromkeys(label for name in ("code", "type", "param") if isinstance(label := details.get(name), str))
    return ServerProblem(status, message[:_MAX_ERROR_CHARACTERS], ", ".join(labels)[:200], _retry_after(response))


def _reply(document: dict[str, Any], body: str, prompt_tokens: int, limit: int) -> Reply:
    choices = document.get("choices")
    choice = _mapping(choices[0]) if isinstance(choices, list) and choices else {}
    message = _mapping(choice.get("message"))
    text = _text(message.get("content") or choice.get("text"))
    reason = None
    if not choice:
        reason = f"The server's answer holds no chat completion: {body[:_MAX_ERROR_CHARACTERS] or 'it is empty'}"
    elif choice.get("finish_reason") in ("length", "max_tokens"):
        reason = f"The reply was cut off, by its limit (max_tokens = {limit}) or by the end of the model's context."
    elif choice.get("finish_reason") in ("content_filter", "error"):
        reason = f"The server broke the reply off ({choice['finish_reason']})."
    elif not text.strip():
        reason = f"The reply is empty. {_text(message.get('refusal'))}".strip()
    usage = _mapping(document.get("usage"))
    read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    if read and written is not None:
        # Some servers leave reasoning out of the completion's count, but charge for it in the total.
        written = max(written, (_count(usage.get("total_tokens")) or 0) - read)
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
    estimated = not read or written is None or (not written and bool(text))
    written = (written or min(limit, tokens.estimate([text, reasoning]))) if estimated else written
    return Reply("unusable" if reason else "ok", text, reason, read or prompt_tokens, written or 0, estimated)


def _json(body: str) -> Any:
    try:
        document = json.loads(body.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None
    return document[0] if isinstance(document, list) and document else document


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = (_mapping(part).get("text", part) for part in content)
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**30 else None


def _retry_after(response: Response) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = response.headers.get(name, "")
        try:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value) * unit
        except (ValueError, OverflowError):
            continue
        if math.isfinite(seconds):
            return seconds
    return 0.0
