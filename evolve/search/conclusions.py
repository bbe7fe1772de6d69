"""What the search tells others: the verdict, the credits and the stranded ideas."""

from dataclasses import replace

from evolve.core.records import BASELINE, Credit, Verdict, number
from evolve.operators.build import ProgramBuilder
from evolve.search.ablation import ablated
from evolve.search.confirmation import Confirmation
from evolve.search.context import SearchContext
from evolve.search.credit import CreditAssignment
from evolve.search.population import Population
from evolve.search.pruning import PRUNE
from evolve.search.refit import one_thread
from evolve.search.shares import shares


class Conclusions:
    """Each answer is kept beside the state of the run for which it holds."""

    def __init__(self, context: SearchContext, confirmation: Confirmation) -> None:
        self._context, self._ledger, self._evidence = context, context.ledger, context.evidence
        self._confirmation = confirmation
        # A builder learns from each conflict. This one is not the search's, or asking a question would change the run.
        self._builder = ProgramBuilder(context.ledger, context.genes)
        self._assignment = CreditAssignment(context, self._builder)
        self._verdict: tuple[object, Verdict] = None, Verdict()
        self._credits: tuple[object, list[Credit]] = None, []
        self._effects: tuple[tuple[int, str], list[Credit]] = (0, BASELINE), []  # by results and leader
        self._stranded: tuple[object, list[str]] = None, []

    def verdict(self, population: Population, leader: str, done: bool) -> Verdict:
        """Until a confirmation has finished, the verdict names its candidate, or before that `leader`, and no gain."""
        state = population, len(self._ledger.finished), len(self._ledger.executions), done
        if self._verdict[0] != state:
            self._verdict = state, self._judge(population, leader, done)
        return self._verdict[1]

    def credits(self, population: Population, verdict: Verdict, done: bool) -> list[Credit]:
        winner = verdict.candidate, verdict.gains[0].gain if verdict.gains else None
        state = population, winner, done, len(self._ledger.finished) if done else None
        if self._credits[0] != state:
            with one_thread():
                credits = self._assigned(population, verdict.candidate, done)
                for idea, share in shares(self._context, population, *winner).items():
                    credits[idea] = replace(credits[idea], share=share)
            self._credits = state, sorted(credits.values(), key=lambda credit: number(credit.id))
        return self._credits[1]

    def effects(self, population: Population, leader: str) -> list[Credit]:
        """Credits without shares. A model's prompts need them all the time, so they may lag a few results behind."""
        config, (results, earlier_leader), credits = self._context.config, *self._effects
        is_news = leader != earlier_leader and population.results < config.fresh_credits
        if is_news or population.results >= config.stale_credit_growth * results:
            with one_thread():
                credits = sorted(self._assigned(population, leader).values(), key=lambda credit: number(credit.id))
            self._effects = (population.results, leader), credits
        return credits

    def stranded(self, base: str) -> list[str]:
        """The ideas that did well, by the latest effects, and cannot be merged onto `base`."""
        most = self._context.config.stranded_ideas
        state, credits = self._effects
        if self._stranded[0] != state:
            carried = {idea.id for idea in self._ledger.ideas_in(base)}
            # The surrogate can only guess what an idea would do where it does not fit, so its first result counts too.
            both = [*credits, *(self._assignment.from_attempt(c.id, self._verdict[1].noise) for c in credits)]
            margins: dict[str, float] = {}
            for each in (each for each in both if each.effect is not None and each.low is not None):
                margins[each.id] = max(margins.get(each.id, 0), (each.effect or 0) + (each.low or 0))
            promising = sorted((i for i in margins.keys() - carried if margins[i] > 0), key=lambda i: (-margins[i], i))
            self._stranded = state, [i for i in promising[: 2 * most] if self._builder.strands(base, i)]
        return [idea for idea in self._stranded[1] if self._ledger.ideas[idea].status == "tried"][:most]

    def _assigned(self, population: Population, best: str, done: bool = False) -> dict[str, Credit]:
        thorough = done or population.results < self._context.config.fresh_credits
        return self._assignment.credits(population, best, thorough) | ablated(self._context, best).credits

    def _judge(self, population: Population, leader: str, done: bool) -> Verdict:
        confirmation = self._confirmation
        has_result = confirmation.current and not any(
            e.purpose == "confirmation" for e in self._ledger.unfinished.values()
        )
        if confirmation.current and not confirmation.objection():
            leader = confirmation.pick  # its fresh scores may change the ranking, but it stays the pick
        verdict = confirmation.judge() if has_result else Verdict(leader, confirmations=confirmation.rounds)
        notes = list(verdict.notes)
        if self._evidence.tallies[BASELINE].violations:
            outcome = (
                "so meeting them came before the score" if population.feasible else "and neither does any candidate"
            )
            notes.append(f"The baseline does not meet the constraints, {outcome}.")
        if self._evidence.reliability.flaky:
            failed, executions = self._evidence.reliability.counts()
            notes.append(
                f"The scorer is flaky: {failed} of {executions} executions of code that is known to work failed. "
                "Such failures were retried, and not held against the ideas."
            )
        if done and not has_result:
            notes.append("The budget left no room to confirm the result.")
        findings = ablated(self._context, verdict.candidate)
        return replace(
            verdict,
            estimate=population.estimate(verdict.candidate),
            front=population.pareto_front(),
            noise=population.noise,
            simpler=findings.simpler,
            simpler_gain=findings.simpler_gain,
            dropped=self._dropped(verdict.candidate),
            notes=tuple(notes),
        )

    def _dropped(self, winner: str) -> tuple[str, ...]:
        candidate, kept = self._ledger.candidates[winner], self._ledger.ideas_in(winner)
        before = self._ledger.ideas_in(candidate.parents[0]) if candidate.operator == PRUNE else []
        return tuple(idea.id for idea in before if idea not in kept)
