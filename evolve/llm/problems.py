"""What kind of error a server has reported. Providers agree on neither statuses nor codes, so the words count too."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from evolve.llm.documents import Document, mapping, parse

MAX_ERROR_CHARACTERS = 10_000

_NO_CREDIT = re.compile(
    r"insufficient.?(\w+.)?(quota|balance|credit|funds)|credit balance|(balance|credits?) (is |are )?(too low|insuff)"
    r"|billing.(hard.limit|error|not.active)|payment.required|exceeded_current_quota|arrearage|余额不足"
    r"|(out of|no more|not enough|used all( \w+)?) (credit|quota|balance)"
    r"|(?<!thinking.)(budget|credits?|balance).((has|have).been.|is.|are.|limit.)?(exceeded|exhausted|depleted|reached)"
    r"|exceeded.?(\w+ ){0,2}budget|over budget|spend(ing)?.(limit|cap)|key limit exceeded|\blimit:? 0(?![.\d]*\d)",
    re.I,
)
_USAGE_LIMIT = re.compile(r"usage.(limit|cap)|(plan|session|subscription).(limit|quota)", re.I)
_LONG_PERIOD = re.compile(
    r"(per|by|/).?(day|week|month)|daily|weekly|monthly|\b[TR]PD\b|(day|week|month)'s (limit|quota)", re.I
)
_SHORT_PERIOD = re.compile(r"(per|by|/).?(sec|min)|\b[IO]?[TR]P[MS]\b|concurren", re.I)
_IN_FLIGHT = re.compile(r"in.flight", re.I)
_NO_MODEL = re.compile(
    r"model.not.found|(unknown|invalid|no such) model|not a valid model|model.{0,100}(not found|not exist)", re.I
)
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid)", re.I)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|(prompt|input|request|messages?).(is )?too.(long|large)|too many tokens in"
    r"|maximum (model|prompt) length|input token count|`inputs` (tokens|must have)|reduce the length",
    re.I,
)
_FLAGGED = re.compile(
    r"flagged|moderation|content.?(filter|policy|management)|guardrail|invalid_prompt|data.?inspection", re.I
)
_TEMPORARY = re.compile(r"overload|rate.?limit|unavailable|server.error|internal|time.?out|timed out|try again", re.I)
_WAIT = re.compile(
    r"(?:try again in|retry (?:in|after)|wait|retryDelay\W+) ?((?:[\d.]{1,12} ?(?:ms|[hms])[a-z]* ?)+)", re.I
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_ECHOES = ("input", "flagged_input", "body", "messages")  # fields in which a server quotes the request


@dataclass(frozen=True)
class ServerProblem:
    """An error that a server reported."""

    status: int
    message: str
    labels: str = ""  # its code, type and parameter
    retry_after: float = 0.0
    details: str = ""  # its further fields, as JSON

    @property
    def text(self) -> str:
        return f"{self.message} {self.labels}"

    @property
    def affordable(self) -> int | None:
        """The reply limit that the account's credit still covers, if the server names one."""
        found = re.search(r"only afford (\d{1,9})", self.message)
        return int(found[1]) if found else None

    def is_spent(self, patience: float) -> bool:
        """Whether a quota is used up, and will not come back within so many seconds."""
        text = f"{self.text} {self.details}"
        if self._awaits_other_calls:
            return False
        if self.status == 402 or _NO_CREDIT.search(text):
            return True
        if self.too_long:
            return False
        if _LONG_PERIOD.search(self.details):
            return True  # Google advises a wait of seconds even for a daily quota
        # The period that is named first is the one that was exceeded.
        before_short = _SHORT_PERIOD.split(self.text, maxsplit=1)[0]
        is_long = bool(re.search("limit|quota|too many", text, re.I) and _LONG_PERIOD.search(before_short))
        is_long = is_long or bool(_USAGE_LIMIT.search(text) and not _SHORT_PERIOD.search(text))
        return is_long and not (self.passing and 0 < self.retry_after < patience)

    @property
    def flagged(self) -> bool:
        """Whether a filter objects to this prompt, while others would pass."""
        listed = re.search(r'"(reasons|flagged_input|patterns)":', self.details)
        return self.status in (400, 403, 422, 451) and bool(listed or _FLAGGED.search(self.text))

    @property
    def hopeless(self) -> str | None:
        """The cause, if neither waiting nor another request can help."""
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
        return self.status in (408, 409, 425, 429, 498) or self.status >= 500 or self._awaits_other_calls

    @property
    def _awaits_other_calls(self) -> bool:
        return self.status == 402 and bool(_IN_FLIGHT.search(f"{self.text} {self.details}"))

    def __str__(self) -> str:
        return f"HTTP {self.status}{f' ({self.labels})' if self.labels else ''}: {self.message}"


def read(status: int, headers: Mapping[str, str], error: Any) -> ServerProblem:
    """`error` is a text or an object. Where a gateway passes on its provider's error, the two are read as one."""
    fields = error if isinstance(error, dict) else {"message": error}
    metadata = mapping(fields.get("metadata"))
    raw = metadata.get("raw") or ""
    upstream = parse(raw) if isinstance(raw, str) else mapping(raw)
    cause = mapping(upstream.get("error")) or upstream or {"message": raw}
    message = ": ".join(filter(None, map(_message, (fields, cause))))[:MAX_ERROR_CHARACTERS]
    names = ("code", "type", "param", "status", "error_type")
    found = (each.get(name) for each in (fields, metadata, cause) for name in names)
    labels = ", ".join(dict.fromkeys(label for label in found if isinstance(label, str)))[:200]
    further = [fields.get("details"), cause.get("details"), {**metadata, "raw": None}]
    details = json.dumps(_without_echoes(further))[:MAX_ERROR_CHARACTERS]
    # Gateways that have already sent status 200 put the real one in the body.
    if 200 <= status < 300:
        code = str(fields.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else _likely_status(f"{message} {labels}", status)
    wait = _retry_after(headers) or _stated_wait(f"{details} {message}")
    return ServerProblem(status, message, labels, wait, details)


def _message(fields: Document) -> str:
    said = next(filter(None, (fields.get(name) for name in ("message", "detail", "error"))), None)
    if said is None and fields.keys() <= {"message"}:
        return ""
    return said if isinstance(said, str) else json.dumps(_without_echoes(said or fields))


def _without_echoes(value: Any, depth: int = 8) -> Any:
    """The prompt's own words must not be taken for the server's."""
    if isinstance(value, dict) and depth:
        return {name: None if name in _ECHOES else _without_echoes(each, depth - 1) for name, each in value.items()}
    if isinstance(value, list) and depth:
        return [_without_echoes(each, depth - 1) for each in value]
    return value if depth else None


def _likely_status(text: str, sent: int) -> int:
    if any(kind.search(text) for kind in (_NO_CREDIT, _USAGE_LIMIT, _TOO_LONG, _FLAGGED, _BAD_KEY)):
        return 400
    return 503 if _TEMPORARY.search(text) else sent


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else float(value) * unit
        except (ValueError, OverflowError):
            continue
        if math.isfinite(seconds):
            return seconds
    reset = headers.get("x-ratelimit-reset", "")  # OpenRouter's is Unix time in milliseconds
    is_used_up = headers.get("x-ratelimit-remaining") == "0" and re.fullmatch(r"[0-9]{13}", reset)
    return max(0, int(reset) / 1000 - time.time()) if is_used_up else 0.0


def _stated_wait(text: str) -> float:
    """The seconds in words such as "try again in 1m26.4s"."""
    found = _WAIT.search(text)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", found[1].lower().replace("millis", "ms")) if found else ()
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
