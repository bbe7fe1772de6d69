"""Counts what executions spend on the task's scoring model, and shares the run's caps out among them.

Each execution gets an allowance, which is stored as a running call until the execution says what it has used.
"""

import math
from collections import deque
from dataclasses import replace

from evolve.core.budget import Budget
from evolve.core.jobs import Allowance, Outcome
from evolve.core.ledger import Ledger
from evolve.core.records import Call
from evolve.core.settings import Model
from evolve.loop.schedule import ATTEMPTS

# An allowance is this multiple of an execution's usual cost plus one reply of the greatest length.
_HEADROOM = 5
_FIRST_SHARE = 0.25  # of what is left, while nothing is known of that cost
_RECENT = 10  # executions, of which the dearest gives the usual cost


class Meter:
    def __init__(self, ledger: Ledger, budget: Budget, model: Model) -> None:
        self._ledger, self._budget, self._model = ledger, budget, model
        whole = (call for call in ledger.calls.values() if call.kind == "score" and call.status == "ok")
        self._recent = deque(whole, _RECENT)
        self._running: dict[str, tuple[Call, bool]] = {}  # by execution; and whether it got all that was left
        self._too_small: dict[str, Call] = {}  # the allowance that an execution ran out of

    @property
    def usual(self) -> tuple[float, float]:
        """The tokens and dollars of one execution."""
        costs = [(0, 0.0), *map(_cost, self._recent)]
        return max(tokens for tokens, _ in costs), max(dollars for _, dollars in costs)

    @property
    def affordable(self) -> float:
        """How many executions the caps still pay for, those that are running included."""
        pairs = zip(self._budget.left(settled_only=True), self.usual, strict=True)
        return min(left / usual if usual else math.inf for left, usual in pairs)

    def has_room(self) -> bool:
        """Near a cap, an execution waits for the others to give back what they do not use."""
        largest = self._wanted(max(self._too_small.values(), key=_cost, default=None))
        fits = all(wanted <= left for wanted, left in zip(largest, self._budget.left(), strict=True))
        return fits or not self._budget.awaits_refund

    def allow(self, execution: str) -> Allowance:
        pairs = list(zip(self._wanted(self._too_small.pop(execution, None)), self._budget.left(), strict=True))
        is_all = not self._budget.awaits_refund and any(left <= wanted and left < math.inf for wanted, left in pairs)
        tokens, dollars = (min(wanted, left) if left < math.inf else left for wanted, left in pairs)
        held = [amount if amount < math.inf else 0 for amount in (tokens, dollars)]
        call = Call(self._ledger.next_id(Call), "score", self._model.name, reason=f"For {execution}.", estimated=True)
        call = self._ledger.put(replace(call, prompt_tokens=math.ceil(held[0]), dollars=held[1]))
        self._running[execution] = call, is_all
        return Allowance(self._model, tokens, dollars)

    def settle(self, execution: str, outcome: Outcome) -> Outcome:
        """Record what an execution has used. If its worker died without a word, the allowance stays charged."""
        (held, was_all), usage = self._running.pop(execution), outcome.usage
        if usage is None:
            self._ledger.put(replace(held, status="lost"))
            return outcome
        counts = {name: value for name, value in vars(usage).items() if name != "ran_out"}
        call = self._ledger.put(replace(held, status="ok" if outcome.status == "ok" else "failed", **counts))
        if call.status == "ok":
            self._recent.append(call)
        if usage.ran_out and was_all:
            reason = f"{self.shortfall} Raise it to go on."
            return replace(outcome, status="paused", reason=reason)
        if usage.ran_out and self._ledger.executions[execution].attempts + 1 < ATTEMPTS:  # it is sent again at once
            self._too_small[execution] = held
        return outcome

    @property
    def shortfall(self) -> str:
        (tokens, dollars), (usual_tokens, usual_dollars) = self._budget.left(settled_only=True), self.usual
        by_tokens = dollars == math.inf or tokens / (usual_tokens or 1) < dollars / (usual_dollars or 1e-6)
        return f"The {'token' if by_tokens else 'dollar'} cap leaves too little for the scorer's calls to its model."

    def _wanted(self, too_small: Call | None) -> tuple[float, ...]:
        if too_small:
            return tuple(_HEADROOM * amount for amount in _cost(too_small))
        if not self._recent:
            return tuple(_FIRST_SHARE * left for left in self._budget.left(settled_only=True))
        limit = self._model.max_tokens
        return _HEADROOM * (self.usual[0] + limit), _HEADROOM * (self.usual[1] + self._model.most_dollars(0, limit))


def _cost(call: Call) -> tuple[int, float]:
    return call.tokens, call.dollars
