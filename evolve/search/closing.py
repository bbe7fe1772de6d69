"""The end of a search: its winner is pruned, audited, confirmed and checked on held-out data, in that order."""

from collections.abc import Iterator

from evolve.core.budget import Budget
from evolve.core.records import BASELINE
from evolve.search.confirmation import Confirmation
from evolve.search.context import SearchContext
from evolve.search.designs import FEWEST_SEEDS, SHORT, Design, Designs, Outlook
from evolve.search.population import Population
from evolve.search.proposals import NewCandidate, Round
from evolve.search.pruning import PRUNE, Pruning
from evolve.search.refit import one_thread
from evolve.search.strategies.strategy import Strategy


class Closing:
    def __init__(self, context: SearchContext, strategy: Strategy, budget: Budget) -> None:
        self._context, self._ledger, self._evidence = context, context.ledger, context.evidence
        self._strategy, self._budget = strategy, budget
        self._prunes = strategy.uses_surrogate and context.config.use_surrogate and context.config.prune
        self._pruning: tuple[Population, Pruning] | None = None
        self.designs = Designs(context)
        self.confirmation = Confirmation(context, self.designs)
        self.expected = context.settings.executions  # the executions that the run has the budget and the time for
        self.winner_to_audit = BASELINE  # the latest one that had to wait for its audit

    def cost(self, population: Population | None, room: int) -> int:
        """The executions that confirmation and the held-out check need now. Only the smallest design exceeds `room`."""
        return self.designs.cost(self.designs.choose(self._outlook(population), self.expected, room))

    def prunings(self) -> int:
        """How many of the search's last executions pruning may take."""
        config = self._context.config
        if not self._prunes:
            return 0
        return 1 if self._evidence.exact else min(max(1, self.expected // config.prune_every), config.most_prunings)

    def pruned(self, population: Population) -> str | NewCandidate | None:
        """The candidate that pruning wants executed next."""
        with one_thread():
            return self._pruner(population).proposal() if self._prunes and population.feasible else None

    def winner(self, population: Population, pruned: bool) -> str:
        """The strategy's choice or, if `pruned`, the candidate with the fewest ideas that is as good."""
        winner = self._strategy.winner(population)
        if not self._evidence.eligible(winner):
            return BASELINE
        with one_thread():
            return self._pruner(population).winner() if pruned and self._prunes else winner

    def rounds(self, population: Population, is_spent: bool) -> Iterator[Round]:
        """What is due, now that nothing runs. `is_spent` says that the search left only what was reserved."""
        if more := self.more_seeds():
            yield more
        elif design := self._next_design(population, is_spent):
            if self._is_unpruned() and isinstance(pruned := self.pruned(population), NewCandidate):
                yield Round("search", 0, [[pruned]])
            elif self._evidence.awaits_audit(winner := self.winner(population, pruned=True)):
                self.winner_to_audit = winner
            else:
                yield self.confirmation.begin(winner, design)
        elif self.confirmation.current:
            yield from self.confirmation.held_out(self._budget.executions_left)

    def more_seeds(self) -> Round | None:
        most = self.designs.most_seeds(self.expected)
        return self.confirmation.go_on(self._room(), most) if self.confirmation.current else None

    def _is_unpruned(self) -> bool:
        """Whether to prune once before confirming: the search stopped before it could, and an execution is spare."""
        latest = self._ledger.candidates[self._ledger.executions[f"e{self._evidence.last_search}"].candidate]
        has_room = self._budget.executions_left > self.designs.cost(SHORT)
        return has_room and latest.operator != PRUNE and not self.confirmation.current

    def _next_design(self, population: Population, is_spent: bool) -> Design | None:
        """The design of the next confirmation round, or `None` if none is due.

        One is due at first, after a round's candidate was disqualified, and after a short round left a gain in doubt.
        """
        confirmation, designs, room = self.confirmation, self.designs, self._room()
        # A paired round may end early, so it is planned with all the seeds that it may need.
        longest = designs.within(self.expected, room)[-1]
        if confirmation.current and not confirmation.objection():
            return longest if longest.paired and confirmation.fell_short() else None
        design = designs.choose(self._outlook(population), self.expected, room, use_up=is_spent)
        if design.paired:
            return longest if self._strategy.uses_surrogate else design
        has_spare = is_spent and not self._evidence.reliability.flaky
        seeds = min(design.seeds + has_spare, room - 1 - 2 * designs.held_out_seeds(design.seeds))
        return Design(seeds, paired=False) if seeds >= FEWEST_SEEDS else None

    def _room(self) -> int:
        """The executions that both budget and time allow. The first round gets the short design even without time."""
        least = 0 if self.confirmation.current else self.designs.cost(SHORT)
        return min(self._budget.executions_left, max(self.expected - self._ledger.spent, least))

    def _outlook(self, population: Population | None) -> Outlook:
        if not self._strategy.uses_surrogate:
            return Outlook(noise=None)
        if population is None or not population.noise:
            return Outlook()
        gain = abs(population.estimate(population.best) - population.estimate(BASELINE))
        variances = population.models[0].variances
        return Outlook(gain, population.noise, variances.noise / (variances.noise + variances.seed))

    def _pruner(self, population: Population) -> Pruning:
        if self._pruning is None or self._pruning[0] is not population:
            self._pruning = population, Pruning(self._context, population, self._strategy.winner(population))
        return self._pruning[1]
