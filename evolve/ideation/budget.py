"""The caps on tokens and dollars. A call in flight counts at the most that it could cost."""

import math

from evolve.core.ledger import Ledger
from evolve.core.records import Call
from evolve.core.settings import Model, Settings
from evolve.errors import InputError
from evolve.ideation.assignment import since
from evolve.task.spec import TaskSpec


def check_models(settings: Settings, spec: TaskSpec) -> None:
    """Raise `InputError` if the run's models cannot do their jobs, or cannot be held to its dollar cap."""
    models = settings.models
    for model in models:
        if settings.max_dollars is not None and None in (model.input_price, model.output_price):
            raise InputError(
                f"A dollar cap needs the price of model {model.name}. Give its input_price and output_price, "
                "in dollars for a million tokens, under [[models]] in evolve.toml; or cap tokens instead."
            )
    if models and not any(model.invents for model in models) and spec.agent is None:
        raise InputError("No model invents: set invents = true for one of them.")
    if models and not any(model.implements for model in models) and spec.agent is None and not spec.fitness.manual:
        raise InputError("No model implements: set implements = true for one of them, or name an [agent].")


class Budget:
    """Sums every call in the ledger, whoever made it, so that the caps hold across resumes."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger = ledger
        self._max_tokens = settings.max_tokens or math.inf
        self._max_dollars = settings.max_dollars or math.inf
        self._seen = 0
        self._running: list[Call] = []
        self._settled_tokens = 0
        self._settled_dollars = 0.0

    def reply_limit(self, model: Model, prompt_tokens: int) -> int:
        """The longest reply to such a prompt that the caps allow, up to the model's own limit."""
        return math.floor(max(0, min(model.max_tokens, *self._reply_limits(model, prompt_tokens))))

    def shortfall(self, model: Model, prompt_tokens: int) -> str:
        """Name the cap that stands in the way of a call."""
        by_tokens, by_dollars = self._reply_limits(model, prompt_tokens)
        tokens, dollars = self._spent()
        if by_tokens <= by_dollars:
            cap = f"The token cap of {self._max_tokens:,} is reached: {tokens:,} are spent"
        else:
            cap = f"The dollar cap of ${self._max_dollars:g} is reached: ${dollars:.4g} is spent"
        return f"{cap}, and another call could pass it."

    def _reply_limits(self, model: Model, prompt_tokens: int) -> tuple[float, float]:
        tokens, dollars = self._spent()
        dollars_left = self._max_dollars - dollars - model.dollars(prompt_tokens, 0)
        price = model.dollars(0, 1)
        by_dollars = dollars_left / price if price else math.copysign(math.inf, dollars_left)
        return self._max_tokens - tokens - prompt_tokens, by_dollars

    def _spent(self) -> tuple[int, float]:
        calls = self._ledger.calls
        unsettled = [*(calls[call.id] for call in self._running), *since(calls, "m", self._seen)]
        self._seen = len(calls)
        self._running = [call for call in unsettled if call.status == "running"]
        settled = [call for call in unsettled if call.status != "running"]
        self._settled_tokens += sum(map(_tokens, settled))
        self._settled_dollars += sum(call.dollars for call in settled)
        tokens = self._settled_tokens + sum(map(_tokens, self._running))
        return tokens, self._settled_dollars + sum(call.dollars for call in self._running)


def _tokens(call: Call) -> int:
    return call.prompt_tokens + call.completion_tokens
