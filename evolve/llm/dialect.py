"""The requests that one model on one server accepts, as learned from its rejections."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evolve.core.settings import Model
from evolve.llm.problems import ServerProblem

_SHORTEST_REPLY = 512  # tokens; a context with less room than this is better served by a shorter prompt
_WINDOW = re.compile(r"context.(?:length|size|window|limit)\D{1,20}(\d{3,9})", re.I)
_RATE = re.compile(r"limit:? (\d{1,9}),? requested:? ~?(\d{1,9})", re.I)
_NAMES_LIMIT = re.compile(r"max_\w{0,12}tokens|(completion|output) tokens|in the (completion|output)", re.I)
_NAMES_SIZE = re.compile(
    r"too (large|big|high|many)|at (most|least)|less than|exceed|m(ax|in)imum|range|between|\d > \d|[<>]=", re.I
)
_NAMES_RESPONSES = re.compile(r"v1/responses|responses (api|endpoint)|/responses\b", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not (\w+ )?(support|implement|allow)", re.I)

# `max_tokens` is tried first, because a server that dislikes it says so. Several ignore `max_completion_tokens` without
# a word.
_NEXT_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": None}


@dataclass(frozen=True)
class Dialect:
    limit_field: str | None = "max_tokens"
    needs_responses: bool = False  # the model is served only through the Responses API
    without: frozenset[str] = frozenset()  # the optional fields that are left out
    ceiling: int | None = None  # the longest reply that may be asked for
    window: int | None = None  # the most tokens of prompt and reply together

    def limit(self, model: Model, prompt_tokens: int) -> int:
        """The most tokens to ask for in the reply to a prompt of this size."""
        room = self.window and max(_SHORTEST_REPLY, self.window - prompt_tokens)
        return min(bound for bound in (model.max_tokens, self.ceiling, room) if bound)

    def request(self, model: Model, messages: Sequence[Mapping[str, Any]], limit: int) -> tuple[str, dict[str, Any]]:
        """The path to post to, and the body."""
        body: dict[str, Any] = {"model": model.name, **self._optional(model)}
        if not self._uses_responses(model):
            limited = {self.limit_field: limit} if self.limit_field else {}
            return "/chat/completions", {**body, "messages": messages, **limited, **model.body}
        limited = {"max_output_tokens": limit} if self.limit_field else {}
        effort = body.pop("reasoning_effort", None)
        body = {**body, "input": messages, "store": False, **limited, **model.body}
        if effort and isinstance(reasoning := body.get("reasoning", {}), dict):
            body["reasoning"] = {"effort": effort, **reasoning}
        return "/responses", body

    def lacking(self, field: str) -> "Dialect":
        return replace(self, without=self.without | {field})

    def adapted(self, problem: ServerProblem, model: Model, prompt_tokens: int, worked: bool) -> "Dialect | None":
        """What to try after an error that names its cause, or `None` if no change of the request could help.

        `worked` says that the server has accepted the user's own settings before.
        """
        text, sent, limit = problem.text, self._optional(model), self.limit(model, prompt_tokens)
        if problem.too_long:
            return self._with_more_room(problem, model, prompt_tokens)
        if problem.status not in (400, 404, 422) and not _UNSUPPORTED.search(text):
            return None
        if not (model.api or self.needs_responses) and _NAMES_RESPONSES.search(text):
            return replace(self, needs_responses=True)
        if _NAMES_LIMIT.search(text) and _NAMES_SIZE.search(text):
            stated = (int(number) for number in re.findall(r"\b\d{3,9}\b", problem.message))
            ceiling = max((n for n in stated if _SHORTEST_REPLY <= n < limit), default=limit // 2)
            return replace(self, ceiling=ceiling) if limit > _SHORTEST_REPLY else None
        spellings = {"temperature": "temperature", "stream_options": "stream_options|include_usage"}
        spellings |= {"stream": r"\bstream(ing|ed)?\b"} | ({"reasoning_effort": "reasoning|effort"} if worked else {})
        if field := next((each for each in spellings if each in sent and re.search(spellings[each], text, re.I)), None):
            return self.lacking(field)
        if self._uses_responses(model):
            return replace(self, limit_field=None) if self.limit_field and "max_output_tokens" in text else None
        if self.limit_field and (self.limit_field in text or (_NEXT_FIELD[self.limit_field] or "\0") in text):
            return replace(self, limit_field=_NEXT_FIELD[self.limit_field])
        return None

    def plainer(self, model: Model) -> "Dialect | None":
        """What to try after a rejection that names no cause. The reply limit is never given up on a guess."""
        return next((self.lacking(each) for each in ("stream", "temperature") if each in self._optional(model)), None)

    def _uses_responses(self, model: Model) -> bool:
        return model.api == "responses" if model.api else self.needs_responses

    def _optional(self, model: Model) -> dict[str, Any]:
        streams = model.stream and "stream" not in self.without
        fields = {
            "temperature": model.temperature,
            "reasoning_effort": model.reasoning_effort,
            "stream": streams or None,
            "stream_options": {"include_usage": True} if streams and not self._uses_responses(model) else None,
        }
        return {name: value for name, value in fields.items() if value is not None and name not in self.without}

    def _with_more_room(self, problem: ServerProblem, model: Model, prompt_tokens: int) -> "Dialect | None":
        """A dialect that asks for a shorter reply, or `None` if the rejection gives no ground for one.

        Many servers count the reply limit against the context, or against the tokens allowed in a minute. So they can
        refuse a prompt that would fit by itself.
        """
        limit = self.limit(model, prompt_tokens)
        windows = [int(number) for number in _WINDOW.findall(problem.message)[:1]]
        if rate := _RATE.search(re.sub(r"(?<=\d),(?=\d{3})", "", problem.message)):
            allowed, room = int(rate[1]), limit - int(rate[2]) + int(rate[1])
            windows += [min(allowed, prompt_tokens + room) if room >= _SHORTEST_REPLY else allowed]
        if _NAMES_LIMIT.search(problem.text) or str(limit) in problem.message:
            windows.append(prompt_tokens + limit // 2)
        narrower = (replace(self, window=window) for window in windows)
        return next((dialect for dialect in narrower if dialect.limit(model, prompt_tokens) < limit), None)
