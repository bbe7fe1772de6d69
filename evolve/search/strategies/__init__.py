"""The strategies that `--strategy` can name. `strategy.py` says what one is."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evolve.search.strategies.strategy import Strategy

# Each is imported only when a run needs it, so that `evolve --help` stays quick.
STRATEGIES = {
    "evolve": "evolve.search.strategies.evolution:Evolution",
    "greedy": "evolve.search.strategies.baselines:Greedy",
    "best-of-n": "evolve.search.strategies.baselines:BestOfN",
}


def strategy_named(name: str) -> type["Strategy"]:
    found: type[Strategy] = resolve_name(STRATEGIES[name])
    return found
