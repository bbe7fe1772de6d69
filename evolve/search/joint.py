"""Tries starter ideas two at a time, when there are more of them than executions.

The surrogate shares the result between the two, and later children tell them apart. An idea that does much harm hides
its partner's gain. So two at a time find more only while less than half of the ideas are like that.
"""

from collections.abc import Sequence
from statistics import fmean

from evolve.core.records import JOINT, TRY, Idea
from evolve.search.context import SearchContext
from evolve.search.population import Population
from evolve.search.survival import hope, is_starter

_BREAK_EVEN = {TRY: 0.5, JOINT: 0.75}  # the share of tries that are spoilt, if half of the ideas spoil one


def to_try_jointly(context: SearchContext, population: Population, ready: Sequence[Idea], left: int) -> list[Idea]:
    """The ideas that should share executions now, in their order. `left` is what the search may still spend."""
    config, ideas = context.config, [idea for idea in ready if is_starter(idea) and hope(idea) >= 1]
    whole = context.evidence.searches + left
    outnumber = context.ledger.count("tried") + sum(map(is_starter, ready)) > whole - config.last_executions
    is_short = len(ideas) > left - config.combining_share * whole and left > 1
    return ideas if config.joint_tries and outnumber and is_short and _pays(population.tries) else []


def _pays(tries: Sequence[tuple[str, float]]) -> bool:
    """A try is *spoilt* if it failed, or lost more than a good one gains. The first gets the benefit of the doubt."""
    usual_gain = fmean([change for _, change in tries if change > 0] or [0.0])
    return sum((change < -usual_gain) - _BREAK_EVEN[operator] for operator, change in tries) <= 0.5
