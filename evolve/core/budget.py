"""What is left of a run's executions, time and money. The caps count over all resumes."""

import math
from collections.abc import Callable

from evolve.core.records import Call
from evolve.core.settings import Model, Settings
from evolve.core.view import LedgerView, since

FIRST_AGENT_TOKENS = 30_000  # what a coding agent is expected to read, until one of its calls has ended


class Budget:
    """`elapsed` gives the run's wall time in seconds. A call that is running counts at the most that it could cost."""

    def __init__(self, ledger: LedgerView, settings: Settings, elapsed: Callable[[], float] = lambda: 0.0) -> None:
        self._ledger = ledger
        self._elapsed = elapsed
        self._max_executions = settings.executions
        self._max_seconds = (settings.max_hours or math.inf) * 3600
        self._max_tokens = settings.max_tokens or math.inf
        self._max_dollars = settings.max_dollars or math.inf
        self._seen = 0
        self._running: list[Call] = []
        self._settled_tokens = 0
        self._settled_dollars = 0.0
        self._aside = 0, 0.0  # tokens and dollars
        self._aside_for: Model | None = None
        self._dearest: dict[str, tuple[int, float]] = {}  # the most tokens and dollars that a call has cost, by model
        self._models = {model.name: model for model in settings.models}
        self._markups: dict[str, float] = {}  # by how much a server has charged more than a model's prices say

    @property
    def has_cap(self) -> bool:
        """Whether tokens or dollars are capped."""
        return min(self._max_tokens, self._max_dollars) < math.inf

    @property
    def executions_left(self) -> int:
        """An execution is spent as soon as it is planned."""
        return self._max_executions - self._ledger.spent

    @property
    def seconds_left(self) -> float:
        return self._max_seconds - self._elapsed()

    @property
    def awaits_refund(self) -> bool:
        """Whether a call is running, and so may yet prove cheaper than it is counted."""
        self._spent()
        return any(call.tokens or call.dollars for call in self._running)

    def left(self, settled_only: bool = False) -> tuple[float, float]:
        """Tokens and dollars. With `settled_only`, the calls that are running do not count."""
        tokens, dollars = self._spent()
        if settled_only:
            tokens, dollars = self._settled_tokens, self._settled_dollars
        return max(0, self._max_tokens - tokens - self._aside[0]), max(0, self._max_dollars - dollars - self._aside[1])

    def price(self, model: Model, prompt_tokens: int, reply_tokens: int) -> float:
        """The most dollars that such a call could cost."""
        return model.most_dollars(prompt_tokens, reply_tokens) * self._markups.get(model.name, 1)

    def set_aside(self, model: Model, prompt_tokens: int, reply_tokens: int) -> None:
        """Keep the price of such a call from all others until `release`, unless it is over a quarter of a cap."""
        tokens, dollars = prompt_tokens + reply_tokens, self.price(model, prompt_tokens, reply_tokens)
        if model.agent:
            self._aside_for, (tokens, dollars) = model, self._expected(model)
        if tokens <= self._max_tokens / 4 and dollars <= self._max_dollars / 4:
            self._aside = tokens, dollars

    def release(self) -> None:
        self._aside, self._aside_for = (0, 0.0), None

    def reservation(self, agent: Model) -> tuple[int, float] | None:
        """The tokens and dollars to hold for a call to a coding agent. `None` if the caps have no room for them.

        Nothing limits the length of such a call, so it is expected to cost as much as the dearest one so far.
        """
        (tokens_left, dollars_left), (tokens, dollars) = self.left(), self._expected(agent)
        return (tokens, dollars) if tokens <= tokens_left and dollars < dollars_left else None

    def reply_limit(self, model: Model, prompt_tokens: int) -> int:
        """The longest reply to such a prompt that the caps allow, up to the model's own limit."""
        return math.floor(max(0, min(model.max_tokens, *self._reply_limits(model, prompt_tokens))))

    def shortfall(self, model: Model, prompt_tokens: int) -> str:
        """Name the cap that stands in the way of a call."""
        by_tokens, by_dollars = self._reply_limits(model, prompt_tokens)
        tokens, dollars = self._spent()
        if self.left()[0] < self._expected(model)[0] if model.agent else by_tokens <= by_dollars:
            cap = f"The token cap of {self._max_tokens:,} is reached: {tokens:,} are spent"
        else:
            cap = f"The dollar cap of ${self._max_dollars:g} is reached: ${dollars:.4g} is spent"
        return f"{cap}, and another call could pass it."

    def _expected(self, agent: Model) -> tuple[int, float]:
        return self._dearest.get(agent.name) or (FIRST_AGENT_TOKENS, agent.dollars(FIRST_AGENT_TOKENS, 0))

    def _reply_limits(self, model: Model, prompt_tokens: int) -> tuple[float, float]:
        tokens, dollars = self._spent()
        tokens, dollars = tokens + self._aside[0], dollars + self._aside[1]
        dollars_left = self._max_dollars - dollars - self.price(model, prompt_tokens, 0)
        price = self.price(model, 0, 1)
        by_dollars = dollars_left / price if price else math.copysign(math.inf, dollars_left)
        return self._max_tokens - tokens - prompt_tokens, by_dollars

    def _spent(self) -> tuple[int, float]:
        """Tokens and dollars. Finished calls are added up once, since a long run has many."""
        calls = self._ledger.calls
        unsettled = [*(calls[call.id] for call in self._running), *since(calls, "m", self._seen)]
        self._seen = len(calls)
        self._running = [call for call in unsettled if call.status == "running"]
        settled = [call for call in unsettled if call.status != "running"]
        for call in settled:
            model = self._models.get(call.model)
            if model and model.agent and call.tokens and not call.estimated:
                tokens, dollars = self._dearest.get(call.model, (0, 0.0))
                self._dearest[call.model] = max(tokens, call.tokens), max(dollars, call.dollars)
                if model == self._aside_for:
                    self.set_aside(model, 0, 0)
            foreseen = model and not call.estimated and self.price(model, call.prompt_tokens, call.completion_tokens)
            if foreseen and call.dollars > 1.001 * foreseen:
                self._markups[call.model] = self._markups.get(call.model, 1) * call.dollars / foreseen
        self._settled_tokens += sum(call.tokens for call in settled)
        self._settled_dollars += sum(call.dollars for call in settled)
        tokens = self._settled_tokens + sum(call.tokens for call in self._running)
        return tokens, self._settled_dollars + sum(call.dollars for call in self._running)
