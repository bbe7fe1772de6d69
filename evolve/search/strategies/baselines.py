"""The two plain strategies that evolution is measured against. Both trust the highest score that they have seen."""

from collections.abc import Iterator

from evolve.core.records import BASELINE
from evolve.search.population import Population
from evolve.search.proposals import Execute, Proposal
from evolve.search.strategies.strategy import SearchState, Strategy


class BestOfN(Strategy):
    """Tries each idea on the baseline."""

    learns = False

    def propose(self, state: SearchState) -> Iterator[Proposal]:
        yield from self.trials.first(state.ready, BASELINE)

    def base(self, population: Population) -> str:
        return BASELINE


class Greedy(Strategy):
    """Keep-if-better: tries each idea on the best candidate. When the ideas run out, those that lost get another go."""

    def propose(self, state: SearchState) -> Iterator[Proposal]:
        base, evidence = self.base(state.population), self.evidence
        yield from self.trials.first(state.ready, base)
        if state.ideas_coming:
            return
        yield from self.trials.elsewhere(base)
        yield from self.trials.again([base])
        # Every idea has now lost on this base. Under noise, that may have been bad luck.
        losers = [c for c in self.trials.tried_on(base) if evidence.eligible(c) and c not in evidence.in_flight()]
        if losers and not evidence.exact:
            yield Execute(min(losers, key=lambda candidate: evidence.tallies[candidate].latest))
