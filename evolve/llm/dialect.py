"""The parameters that one model on one server accepts, as learned from its rejections."""

import re
from dataclasses import dataclass, replace

from evolve.core.settings import Model
from evolve.llm.responses import ServerProblem

_SHORTEST_REPLY = 512  # tokens; a context with less room than this is better served by a shorter prompt
_WINDOW = re.compile(r"context.(?:length|size|window|limit)\D{1,20}(\d{3,9})", re.I)
_NAMES_LIMIT = re.compile(r"max_\w{0,12}tokens|(completion|output) tokens|in the (completion|output)", re.I)
_NAMES_SIZE = re.compile(r"too (large|big|high|many)|at most|less than|exceed|maximum|range|between|\d > \d|<=", re.I)

# `max_tokens` is tried first, because a server that dislikes it says so. Several ignore `max_completion_tokens` without
# a word.
_NEXT_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": None}


@dataclass(frozen=True)
class Dialect:
    limit_field: str | None = "max_tokens"
    takes_temperature: bool = True
    ceiling: int | None = None  # the longest reply that may be asked for
    window: int | None = None  # the most tokens of prompt and reply together

    def limit(self, model: Model, prompt_tokens: int) -> int:
        """The most tokens to ask for in the reply to a prompt of this size."""
        room = self.window and max(_SHORTEST_REPLY, self.window - prompt_tokens)
        return min(bound for bound in (model.max_tokens, self.ceiling, room) if bound)

    def parameters(self, model: Model, prompt_tokens: int) -> dict[str, float]:
        chosen: dict[str, float] = {self.limit_field: self.limit(model, prompt_tokens)} if self.limit_field else {}
        if self.takes_temperature and model.temperature is not None:
            chosen["temperature"] = model.temperature
        return chosen

    def adapted(self, problem: ServerProblem, model: Model, prompt_tokens: int) -> "Dialect | None":
        """What to try after this rejection, or `None` if no change of parameters is left that could help."""
        sent, limit = self.parameters(model, prompt_tokens), self.limit(model, prompt_tokens)
        if problem.too_long:
            return self._with_more_room(problem, model, prompt_tokens)
        names_limit = _NAMES_LIMIT.search(problem.text)
        if names_limit and _NAMES_SIZE.search(problem.text) and limit > _SHORTEST_REPLY:
            stated = (int(number) for number in re.findall(r"\b\d{3,9}\b", problem.message))
            return replace(self, ceiling=max((n for n in stated if _SHORTEST_REPLY <= n < limit), default=limit // 2))
        if "temperature" in sent and ("temperature" in problem.text or not names_limit):
            return replace(self, takes_temperature=False)
        # The run's spending caps rely on the reply limit, so it is left out only if the server objects to it by name.
        if self.limit_field and (names_limit or _NEXT_FIELD[self.limit_field]):
            return replace(self, limit_field=_NEXT_FIELD[self.limit_field])
        return None

    def _with_more_room(self, problem: ServerProblem, model: Model, prompt_tokens: int) -> "Dialect | None":
        """A dialect that asks for a shorter reply, or `None` if the rejection gives no ground for one.

        Many servers count the reply limit against the context, so they can refuse a prompt that would fit by itself.
        """
        limit = self.limit(model, prompt_tokens)
        windows = [int(number) for number in _WINDOW.findall(problem.message)[:1]]
        if _NAMES_LIMIT.search(problem.text) or str(limit) in problem.message:
            windows.append(prompt_tokens + limit // 2)
        narrower = (replace(self, window=window) for window in windows)
        return next((dialect for dialect in narrower if dialect.limit(model, prompt_tokens) < limit), None)
