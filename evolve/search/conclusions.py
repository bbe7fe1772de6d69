"""What the search tells others: the verdict, the credits and the stranded ideas. All are asked for often, so cached."""

from dataclasses import replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Credit, Verdict, number
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genes
from evolve.search.ablation import ablated
from evolve.search.confirmation import Confirmation
from evolve.search.credit import CreditAssignment
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.refit import one_thread
from evolve.task.spec import Fitness

_STALE = 1.08  # the growth in results after which a running search works its credits out again
_STRANDED = 4  # ideas, at most


class Conclusions:
    def __init__(
        self, ledger: Ledger, evidence: Evidence, genes: Genes, fitness: Fitness, confirmation: Confirmation
    ) -> None:
        self._ledger = ledger
        self._evidence = evidence
        self._fitness = fitness
        self._confirmation = confirmation
        # Its own, so that what the search has learned of conflicts does not depend on who asked what.
        self._builder = ProgramBuilder(ledger, genes)
        self._assessor = CreditAssignment(ledger, evidence, genes, self._builder, fitness.objectives[0])
        self._verdict: tuple[object, Verdict] = None, Verdict()
        self._credits: tuple[object, list[Credit]] = None, []
        self._credited_at = 0
        self._stranded: tuple[object, list[str]] = None, []

    def verdict(self, population: Population, leader: str, closed: bool) -> Verdict:
        """`leader` stands until a confirmation is back."""
        occasion = population, len(self._ledger.finished), len(self._ledger.executions), closed
        if self._verdict[0] != occasion:
            self._verdict = occasion, self._judge(population, leader, closed)
        return self._verdict[1]

    def credits(self, population: Population, best: str, closed: bool) -> list[Credit]:
        occasion = population, best, closed, len(self._ledger.finished) if closed else None
        if self._credits[0] != occasion and (closed or population.results >= _STALE * self._credited_at):
            with one_thread():
                credits = self._assessor.credits(population, best)
            credits |= ablated(self._ledger, self._evidence, self._fitness, best).credits
            self._credits = occasion, sorted(credits.values(), key=lambda credit: number(credit.id))
            self._credited_at = population.results
        return self._credits[1]

    def stranded(self, base: str) -> list[str]:
        """Going by the latest credits."""
        occasion, credits = self._credits
        if self._stranded[0] != occasion:
            carried = {idea.id for idea in self._ledger.ideas_in(base)}
            margins = {c.id: c.effect + c.low for c in credits if c.effect is not None and c.low is not None}
            promising = sorted((i for i in margins.keys() - carried if margins[i] > 0), key=lambda i: (-margins[i], i))
            self._stranded = occasion, [i for i in promising[: 2 * _STRANDED] if self._builder.strands(base, i)]
        return [idea for idea in self._stranded[1] if self._ledger.ideas[idea].status == "tried"][:_STRANDED]

    def _judge(self, population: Population, leader: str, closed: bool) -> Verdict:
        confirmation = self._confirmation
        back = confirmation.current and not any(e.purpose == "confirmation" for e in self._ledger.unfinished.values())
        verdict = confirmation.judge() if back else Verdict(leader, confirmations=confirmation.rounds)
        notes = list(verdict.notes)
        if self._evidence.tallies[BASELINE].violations:
            outcome = (
                "so meeting them came before the score" if population.feasible else "and neither does any candidate"
            )
            notes.append(f"The baseline does not meet the constraints, {outcome}.")
        if closed and not back:
            notes.append("The budget left no room to confirm the result.")
        findings = ablated(self._ledger, self._evidence, self._fitness, verdict.candidate)
        return replace(
            verdict,
            estimate=population.estimate(verdict.candidate),
            front=population.pareto_front(),
            noise=population.noise,
            simpler=findings.simpler,
            simpler_gain=findings.simpler_gain,
            notes=tuple(notes),
        )
