"""How many executions a confirmation gets. The clearer the gain looks, the fewer it needs.

    the short design     W B W W         three fresh seeds of the winner, and one of the baseline
    a paired design      WB BW WB BW     both on each seed

The short design adds two of the baseline's scores from the search. Those were not selected for being good, as the
winner's were, so they can be trusted. Pairs cost more, but cancel whatever a seed does to both programs.
"""

from math import ceil, sqrt
from typing import NamedTuple

from evolve.core.stats import t_reach
from evolve.search.context import SearchContext

USUAL_SEEDS = 3  # fewer confirm only an exact score
FEWEST_SEEDS = 2  # fewer give no interval
_SHORT_REACH = 2.6  # about how far the short design's interval reaches, in standard deviations of one score


class Design(NamedTuple):
    seeds: int  # of the winner
    paired: bool

    @property
    def executions(self) -> int:
        return 2 * self.seeds if self.paired else self.seeds + 1


SHORT = Design(USUAL_SEEDS, paired=False)


class Outlook(NamedTuple):
    """What the search expects of the confirmation."""

    gain: float = 0.0
    noise: float | None = 0.0  # the standard deviation of one score; `None` if the search does not measure it
    unshared: float = 1.0  # the share of that variance which pairing does not cancel


class Designs:
    def __init__(self, context: SearchContext) -> None:
        self._settings, self._config, self._evidence = context.settings, context.config, context.evidence
        self._has_held_out = bool(context.fitness.held_out)

    def most_seeds(self, budget: int) -> int:
        """The pairs that the user set aside, or else those that a doubtful gain may get."""
        if share := self._settings.confirm_share:
            return max(USUAL_SEEDS, min(round(share * budget / 2), (budget - 2) // (4 if self._has_held_out else 2)))
        return max(USUAL_SEEDS, min(self._config.most_seeds, int(self._config.confirmation_share * budget / 2)))

    def within(self, budget: int, room: int) -> list[Design]:
        """The short design, and then the paired ones that fit into so many executions, smallest first."""
        paired = (Design(seeds, True) for seeds in range(USUAL_SEEDS, self.most_seeds(budget) + 1))
        if self._evidence.reliability.flaky and not self._settings.confirm_share:
            # A pair is lost if either side fails, which makes pairs dear.
            room = min(room, budget // self._config.flaky_every)
        return [SHORT, *(design for design in paired if self.cost(design) <= room)]

    def choose(self, outlook: Outlook, budget: int, room: int, use_up: bool = False) -> Design:
        """The smallest design within `room` that should show this gain, or else the most precise one.

        With `use_up` it is the most precise one in any case.
        """
        gain, noise, unshared = outlook
        designs = self.within(budget, room)
        if self._settings.confirm_share:
            return designs[-1]
        if noise is None:
            return designs[:2][-1]

        def reach(design: Design) -> float:
            return t_reach(design.seeds - 1) * sqrt(2 * unshared / design.seeds) if design.paired else _SHORT_REACH

        enough = (design for design in designs if self._config.clear_gain * reach(design) * noise <= gain)
        return (None if use_up else next(enough, None)) or min(designs, key=reach)

    def cost(self, design: Design) -> int:
        """Its executions, those that a flaky scorer will waste, and its held-out check."""
        needed = design.executions + 2 * self.held_out_seeds(design.seeds)
        if not self._evidence.reliability.flaky:
            return needed
        # This errs on the high side, since a confirmation that runs out of executions wastes the whole run.
        passing = max(0.5, 1 - self._config.flaky_margin - self._evidence.reliability.rate) ** (1 + design.paired)
        padded = ceil((needed + 3 * sqrt(needed * (1 - passing))) / passing)
        most = self._settings.executions // self._config.flaky_every
        return padded if design.paired else max(needed, min(padded, most))

    def held_out_seeds(self, seeds: int) -> int:
        """The pairs of the held-out check that follows a confirmation on so many seeds."""
        if not self._has_held_out:
            return 0
        is_tight = self._settings.executions < 3 + SHORT.executions + 2 * USUAL_SEEDS
        ample = min(self._config.held_out_pairs, self._settings.executions // self._config.held_out_pair_every)
        return FEWEST_SEEDS if is_tight or self._evidence.exact else max(USUAL_SEEDS, seeds // 2, ample)
