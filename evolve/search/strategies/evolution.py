"""The default strategy. It weighs the next new idea against the best child that the surrogate can find."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean

from evolve.core.records import BASELINE, JOINT, TRY, Idea
from evolve.search.breeder import Breeder, BreedingPlan, Child
from evolve.search.context import SearchContext
from evolve.search.joint import to_try_jointly
from evolve.search.population import Population
from evolve.search.probes import failure_probe, noise_probe
from evolve.search.proposals import Execute, Proposal
from evolve.search.strategies.strategy import SearchState, Strategy
from evolve.search.survival import hope, is_starter
from evolve.search.untried import UntriedValues


class Evolution(Strategy):
    uses_surrogate = True

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._context = context
        self._breeder = Breeder(context)

    def propose(self, state: SearchState) -> Iterator[Proposal]:
        optional = {idea.id for idea in self.optional(state.population)}
        rated = [idea for idea in state.ready if idea.id in optional]
        base, last = self.base(state.population), self.config.last_executions
        wanted = [idea for idea in state.ready if idea.id not in optional]
        state = replace(state, ready=_long_shots_last(wanted, room=state.left - last))
        given = sum(idea.must_run for idea in self.ledger.queue("ready"))  # by the user, the optional ones included
        owed = given - len(optional)
        all_will_run = owed > 0 and given <= state.left
        if state.left <= last and not all_will_run and self._is_trying_an_idea():
            return  # the last executions combine the best ideas, so they wait for this one's result
        tight = all_will_run and state.left <= owed + last  # there is room only for the ideas that must run
        yield from self.trials.first((idea for idea in state.ready if idea.is_urgent), base)
        if not tight:
            yield from self._probe(state, base)
            yield from self._retry(state)
            if self._breeds_first(state, all_will_run):
                yield from self._breed(state, rated, base)
        yield from self.trials.jointly(to_try_jointly(self._context, state.population, state.ready, state.left), base)
        yield from self.trials.first((idea for idea in state.ready if tight and idea.must_run), base)
        yield from self.trials.first(self._next_ideas(state, rated, base), base)
        if not self._waits(state, len(optional)):
            yield from self._breed(state, rated, base)
            yield from self.trials.first(rated, base)
            yield from self.trials.again(state.population.ranking)

    def optional(self, population: Population) -> list[Idea]:
        """The starter ideas that may be skipped. With an ample budget there are none.

        Among ideas that set the same variable, one must run only if its `Chance:` is over a half, or if it is the
        first and none has been tried.
        """
        space = population.space
        if not space.siblings or self._context.settings.executions >= self.config.ample_budget * len(self.ledger.ideas):
            return []
        ideas = {column: self.ledger.ideas[self._context.genes.idea(space.roots[column])] for column in space.siblings}
        ready = (column for column, idea in ideas.items() if idea.status == "ready" and is_starter(idea))
        waiting = {column for column in ready if len(self.ledger.edits_of(ideas[column].id)) == 1}  # not a rewrite

        def is_owed(column: int) -> bool:
            siblings = space.siblings[column]
            is_first = column == min(waiting.intersection(siblings))
            return hope(ideas[column]) > 1 or (is_first and all(ideas[c].status != "tried" for c in siblings))

        return [ideas[column] for column in sorted(waiting) if not is_owed(column)]

    def winner(self, population: Population) -> str:
        if not self.config.use_surrogate:
            return super().winner(population)
        may_lead = self.evidence.eligible if population.feasible else self.evidence.sound
        return next(filter(may_lead, population.ranking), BASELINE)

    def _breed(self, state: SearchState, optional: list[Idea], base: str) -> Iterator[Proposal]:
        """The best child, unless one of these ideas has more promise, or two of them together."""
        if optional:
            untried, child = self._untried(state, base), self._favourite(state)
            (idea, alone), bar = untried.best(optional), child.promise if child else -inf
            partners = [other for other in optional if not untried.are_siblings(idea, other)]
            if partners and self.config.joint_tries:
                partner, together = untried.best(partners, beside=[idea])
                if together > max(0, alone, bar):
                    yield from self.trials.jointly([idea, partner], base)
            if alone > bar:
                yield from self.trials.first([idea], base)
        yield from self._breeder.propose(self._plan(state))

    def _next_ideas(self, state: SearchState, optional: list[Idea], base: str) -> Iterator[Idea]:
        """The ready ideas in their order. A starter idea gives its turn to an optional one that promises more."""
        untried = self._untried(state, base)
        for idea in state.ready:
            yield untried.best([idea, *optional])[0] if optional and untried.can_rate(idea) else idea

    def _untried(self, state: SearchState, base: str) -> UntriedValues:
        return UntriedValues(self._context, state.population, base, self._plan(state).optimism)

    def _is_trying_an_idea(self) -> bool:
        return any(self.ledger.candidates[each].operator in (TRY, JOINT) for each in self.evidence.in_flight())

    def _probe(self, state: SearchState, base: str) -> Iterator[Execute]:
        if (state.ready or self.evidence.working) and state.left > self.config.last_probe:
            late = self.evidence.searches >= min(state.left / 2, self.config.second_noise_probe)
            yield from noise_probe(self.evidence, base, late)
            yield from failure_probe(self._context, state.population, base)

    def _retry(self, state: SearchState) -> Iterator[Execute]:
        """Now and then, give an edit that crashed another chance."""
        every = self.config.retry_every_if_busy if state.ready else self.config.retry_every
        if (self.evidence.searches + 1) % every == 0 and not self._in_endgame(state):
            yield from self.trials.again(state.population.ranking[: self.config.retry_hosts])

    def _breeds_first(self, state: SearchState, all_will_run: bool) -> bool:
        """Whether a child goes before the new ideas that are ready or coming."""
        config, endgame = self.config, self._in_endgame(state) and not all_will_run
        if not state.ready:
            return state.ideas_coming and (endgame or self._outweighs(state, config.child_before_idea))
        if not endgame and self.evidence.searches % config.breed_every:
            return False
        if not config.use_surrogate:
            return not all_will_run
        child = self._favourite(state)
        if child is None or (endgame and any(self.evidence.varies)):
            return child is not None
        if child.known:
            return False  # a repeat can wait, and would take the next ideas off the seed that the others had
        if endgame:
            return child.gain * child.safety > self._worth_of_an_idea(state.population)
        # If every idea will run anyway, a child that is bred afterwards is better informed. Only a sure gain goes now.
        return (not all_will_run or child.gain > child.doubt) and self._outweighs(state, config.child_before_idea)

    def _waits(self, state: SearchState, optional: int) -> bool:
        """Whether the budget is better kept for ideas that are still being written or screened."""
        if not state.ideas_coming and self.ledger.count("ready") <= optional:
            return False
        searches = self.evidence.searches
        has_had_its_share = searches - self.ledger.count("tried") >= self.config.waiting_share * searches
        return has_had_its_share or not self._outweighs(state, self.config.child_before_waiting)

    def _outweighs(self, state: SearchState, ideas: float) -> bool:
        """Whether the best child is worth more than so many new ideas."""
        child = self._favourite(state)
        if child is None:
            return False
        worth = child.safety * (child.worth + self.config.sure_gain_weight * max(0, child.gain))
        return worth > ideas * self._worth_of_an_idea(state.population)

    def _worth_of_an_idea(self, population: Population) -> float:
        """By how much, on average, the latest new ideas improved on the candidates that they were tried on."""
        expected = self.config.first_idea_worth * population.models[0].variances.effect ** 0.5
        gains = [max(0, change) for operator, change in population.tries if operator == TRY]
        return fmean([expected, *gains[-self.config.ideas_remembered :]])

    def _favourite(self, state: SearchState) -> Child | None:
        return self._breeder.favourite(self._plan(state))

    def _plan(self, state: SearchState) -> BreedingPlan:
        """Early on, offspring are bred anew for each execution. In a long run they serve until the next fit."""
        config, searches = self.config, self.evidence.searches
        optimism = config.optimism_with_ideas if state.ready or state.ideas_coming else config.optimism
        optimism *= min(1.0, (state.left - 1) / config.fade_executions)
        if searches < config.population or state.left <= config.fade_executions:
            return BreedingPlan(state.population, optimism, config.pooled_changes, turn=searches)
        return BreedingPlan(state.population, optimism, config.pooled_changes_late, turn=0)

    def _in_endgame(self, state: SearchState) -> bool:
        length = self.config.endgame_share * (self.evidence.searches + state.left)
        return state.left <= max(1, min(length, self.config.longest_endgame))


def _long_shots_last(ideas: Sequence[Idea], room: int) -> list[Idea]:
    """If there is not room for them all, those expected to fail go to the back, and the least likely last of all."""
    return list(ideas) if len(ideas) <= room else sorted(ideas, key=lambda idea: -min(hope(idea), 1))
