"""The default strategy. It weighs the next new idea against the best child that the surrogate can find."""

from collections.abc import Collection
from statistics import fmean

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY
from evolve.search.breeder import Breeder, Child, Occasion
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.probes import failure_probe, noise_probe
from evolve.search.strategies.baselines import RawScores, SearchState
from evolve.search.trials import Trials
from evolve.search.window import WINDOW

_BOLD, _CAUTIOUS = 1.0, 0.3  # optimism about children: with no new idea to come, and with some
_PATIENCE = 6.0  # how many new ideas a child must be worth to go before one
_HARVEST = 0.25  # the weight of a gain that could as well be collected at the end
_ENDGAME, _LONGEST_ENDGAME = 0.1, 40  # the search's last executions, which go to combining what it has
_FADING = 8  # the executions, at the end, over which optimism fades
LAST = 2  # the executions, at the end, that wait for every new idea's result and combine the best
_WAITING_SHARE = 0.4  # of the executions so far, that other work may take while new ideas are being written
# At most one execution in so many goes to...
_BREEDING_TURN = 3  # a child, while new ideas are ready
_RETRY_TURN, _RARE_RETRY_TURN = 16, 64  # an edit that crashed: while no new idea is ready, and while one is


class Evolution:
    def __init__(
        self, ledger: Ledger, evidence: Evidence, trials: Trials, breeder: Breeder, without: Collection[str]
    ) -> None:
        self._ledger = ledger
        self._evidence = evidence
        self._trials = trials
        self._breeder = breeder
        self._raw = RawScores(evidence, trials, greedy=True) if "surrogate" in without else None

    def choose(self, moment: SearchState) -> str | None:
        base, trials = self.base(moment.population), self._trials
        owed = sum(idea.must_run for idea in self._ledger.queue("ready"))
        all_will_run = 0 < owed <= moment.left
        if moment.left <= LAST and not all_will_run and self._trying():
            return None
        tight = all_will_run and moment.left <= owed + LAST
        urgent = (idea for idea in moment.ready if idea.priority > 1 or (tight and idea.must_run))
        candidate = (
            trials.first(urgent, base)
            or (None if tight else self._probe(moment, base) or self._retry(moment))
            or (self._breed(moment) if not tight and self._breeds_first(moment, all_will_run) else None)
            or trials.first(moment.ready, base)
        )
        if candidate or self._waits(moment):
            return candidate
        return self._breed(moment) or trials.again(self._hosts(moment))

    def base(self, population: Population) -> str:
        if self._raw:
            return self._raw.base(population)
        contenders = (population.candidates[row] for row in population.contenders)
        return next(
            filter(self._evidence.eligible if population.feasible else self._evidence.sound, contenders), BASELINE
        )

    def winner(self, population: Population) -> str:
        return self.base(population)

    def _trying(self) -> bool:
        return any(self._ledger.candidates[candidate].operator == TRY for candidate in self._evidence.in_flight())

    def _probe(self, moment: SearchState, base: str) -> str | None:
        evidence = self._evidence
        if not (moment.ready or evidence.working) or moment.left <= 3:
            return None
        late = evidence.searches >= min(moment.left / 2, 30)
        return noise_probe(evidence, base, late) or failure_probe(self._ledger, evidence, moment.population, base)

    def _retry(self, moment: SearchState) -> str | None:
        if (self._evidence.searches + 1) % (_RARE_RETRY_TURN if moment.ready else _RETRY_TURN):
            return None
        return None if self._in_endgame(moment) else self._trials.again(self._hosts(moment)[:8])

    def _breeds_first(self, moment: SearchState, all_will_run: bool) -> bool:
        endgame = self._in_endgame(moment) and not all_will_run
        if not moment.ready:
            return moment.ideas_coming and (endgame or self._outweighs(moment, _PATIENCE))
        if not endgame and self._evidence.searches % _BREEDING_TURN:
            return False
        if self._raw:
            return not all_will_run
        child = self._favourite(moment)
        if child is None or (endgame and any(self._evidence.varies)):
            return child is not None
        if endgame:
            return child.gain * child.safety > _worth_of_an_idea(self._ledger, moment.population)
        # If every idea runs anyway, a child bred after that is better informed. Only a sure gain is taken now.
        return (not all_will_run or child.gain > child.doubt) and self._outweighs(moment, _PATIENCE)

    def _waits(self, moment: SearchState) -> bool:
        """Whether the budget is better kept for ideas that are still being written or screened."""
        if not moment.ideas_coming and not self._ledger.count("ready"):
            return False
        searches = self._evidence.searches
        ahead = searches - self._ledger.count("tried") >= _WAITING_SHARE * searches
        return ahead or not self._outweighs(moment, _PATIENCE / 8)

    def _outweighs(self, moment: SearchState, ideas: float) -> bool:
        child = self._favourite(moment)
        if child is None:
            return False
        worth = child.safety * (child.worth + _HARVEST * max(0, child.gain))
        return worth > ideas * _worth_of_an_idea(self._ledger, moment.population)

    def _favourite(self, moment: SearchState) -> Child | None:
        return self._breeder.favourite(self._occasion(moment))

    def _breed(self, moment: SearchState) -> str | None:
        return self._breeder.make(self._occasion(moment))

    def _occasion(self, moment: SearchState) -> Occasion:
        """Optimism fades at the end, when there is no time left to use what a bold child would teach.

        Early on each child gets a brood of its own. In a long run, one brood serves until the model is refitted,
        and its children stay near their parents.
        """
        optimism = _CAUTIOUS if moment.ready or moment.ideas_coming else _BOLD
        optimism *= min(1.0, (moment.left - 1) / _FADING)
        if self._evidence.searches < WINDOW or moment.left <= _FADING:
            return Occasion(moment.population, optimism, reach=32, turn=self._evidence.searches)
        return Occasion(moment.population, optimism, reach=2, turn=0)

    def _in_endgame(self, moment: SearchState) -> bool:
        return moment.left <= max(1, min(_ENDGAME * (self._evidence.searches + moment.left), _LONGEST_ENDGAME))

    @staticmethod
    def _hosts(moment: SearchState) -> list[str]:
        return [moment.population.candidates[row] for row in moment.population.contenders]


def _worth_of_an_idea(ledger: Ledger, population: Population) -> float:
    """By how much the latest new ideas raised the best estimate, with one typical idea counted in."""
    gains = [0.4 * population.models[0].variances.effect ** 0.5]
    tries = (ledger.candidates[name] for name in reversed(population.window) if ledger.candidates[name].operator == TRY)
    for candidate in [candidate for candidate in tries if candidate.parents[0] in population.rows][:30]:
        row, parent = population.rows.get(candidate.id), population.rows[candidate.parents[0]]
        gains.append(0 if row is None else max(0, population.levels[row, 0] - population.levels[parent, 0]))
    return fmean(gains)
