"""The search, as ask and tell. It knows neither workers nor storage, and rebuilds all its state from the ledger."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Candidate, Credit, Execution, Purpose, Verdict
from evolve.core.settings import Settings
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genes
from evolve.search.breeder import Breeder
from evolve.search.conclusions import Conclusions
from evolve.search.confirmation import FEWEST_PAIRS, Confirmation, checks
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.refit import Refitter, one_thread
from evolve.search.rounds import hand_out
from evolve.search.seeds import seeds
from evolve.search.stages import Stages
from evolve.search.strategies.baselines import Policy, RawScores, SearchState
from evolve.search.strategies.evolution import LAST, Evolution
from evolve.search.trials import Trials
from evolve.task.spec import TaskSpec

Part = Literal["recombination", "surrogate", "knobs"]

SPENT = "The budget of executions is spent."
EXHAUSTED = "There is nothing left to try."
_PAUSED = "A confirmation is under way."  # one that an earlier coordinator began; the search goes on after it
OURS: tuple[Purpose, ...] = ("search", "screening", "confirmation", "held-out")


def minimum_executions(spec: TaskSpec) -> int:
    """The baseline, one idea, and the smallest confirmation."""
    return 2 + FEWEST_PAIRS * checks(spec.fitness)


class Search:
    """`without` turns parts off, for the benchmark that measures what each earns."""

    def __init__(self, ledger: Ledger, spec: TaskSpec, settings: Settings, without: Collection[Part] = ()) -> None:
        self._ledger = ledger
        self._settings = settings
        genes = Genes(ledger, spec)
        builder = ProgramBuilder(ledger, genes)
        self._evidence = evidence = Evidence(ledger, spec.fitness, genes)
        self._refitter = Refitter(evidence, genes, spec.fitness, lazy=settings.strategy != "evolve")
        self._stages = Stages(ledger, spec.fitness, settings.seed)
        self._confirmation = Confirmation(ledger, evidence, spec.fitness, settings)
        self._conclusions = Conclusions(ledger, evidence, genes, spec.fitness, self._confirmation)
        trials = Trials(ledger, evidence, genes, builder)
        self._policy: Policy = RawScores(evidence, trials, greedy=settings.strategy == "greedy")
        if settings.strategy == "evolve":
            breeder = Breeder(ledger, evidence, genes, builder, settings.seed, without)
            self._policy = Evolution(ledger, evidence, trials, breeder, without)
        self._closed = False  # the last round is back, or none can be planned
        self.stop_reason: str | None = None
        self._expected = settings.executions
        self._recover()

    @property
    def done(self) -> bool:
        """Whether confirmation and the held-out check are over."""
        self._advance()
        return self._closed and not self._busy()

    def ask(self, ideas_coming: bool = False) -> Execution | None:
        """The next execution, in the ledger as running. `None` if nothing should start now."""
        population = self._refitter.follow()
        if population is None:
            return self._baseline()
        if execution := hand_out(self._ledger, *OURS):
            return execution
        if self.stop_reason == _PAUSED:
            self._advance()
        if self.stop_reason is None and (execution := self._search(population, ideas_coming)):
            return execution
        self._advance()
        return hand_out(self._ledger, *OURS)

    def tell(self, execution: Execution) -> None:
        self._ledger.put(execution)
        self._refitter.follow()
        self._advance()

    def repeat_baseline(self) -> Execution | None:
        """An execution that shows whether the workers work. `None` if it would spoil the confirmation."""
        room = self._settings.executions - self._evidence.spent - self._confirmation.cost(FEWEST_PAIRS)
        return self._start(BASELINE) if room > 0 and not self._busy("confirmation", "held-out") else None

    def wind_down(self, reason: str) -> None:
        """Stop searching, and confirm once the executions in flight are back."""
        if self.stop_reason in (None, _PAUSED):
            self.stop_reason = reason

    def expect(self, more: float) -> None:
        """There is time for about this many more executions. Confirmation takes its share of those that can happen."""
        self._expected = min(self._settings.executions, self._evidence.spent + int(more))

    def ideas_wanted(self) -> int:
        """How many new ideas, beyond those that are ready, it could use soon."""
        if self.stop_reason:
            return 0
        soon = min(self._settings.workers + max(2, self._settings.workers // 2), self._left())
        return max(0, soon - self._ledger.count("ready"))

    def base(self) -> Candidate:
        """What new ideas are implemented on."""
        population = self._refitter.follow()
        return self._ledger.candidates[self._policy.base(population) if population else BASELINE]

    def stranded(self) -> list[str]:
        """Promising ideas that no longer merge onto the base, best first."""
        return self._conclusions.stranded(self.base().id) if self.credits() else []

    def credits(self) -> list[Credit]:
        """For each idea that has run through. While the search goes on they may lag a few results behind."""
        population = self._refitter.follow()
        return self._conclusions.credits(population, self.verdict().candidate, self._closed) if population else []

    def verdict(self) -> Verdict:
        population = self._refitter.follow()
        return (
            self._conclusions.verdict(population, self._winner(population), self._closed) if population else Verdict()
        )

    def reserve(self) -> int:
        """The executions set aside for confirmation and the held-out check."""
        return self._confirmation.cost(self.confirmation_seeds())

    def confirmation_seeds(self) -> int:
        """On how many seeds the winner would be confirmed now.

        Unless the user set them, they give way to the ideas that must run, and to combining those afterwards.
        """
        population, confirmation = self._refitter.follow(), self._confirmation
        gain, noise = 0.0, None
        if population:
            gain, noise = abs(population.estimate(population.best) - population.estimate(BASELINE)), population.noise
        # The other strategies do not measure the noise, and get all the executions that confirmation can spare.
        pairs = confirmation.wanted(gain, noise if self._settings.strategy == "evolve" else 0, self._expected)
        room = self._settings.executions - self._evidence.spent
        if self._settings.confirm_share is None and self.stop_reason is None:
            owed = sum(idea.must_run for idea in self._ledger.queue("ready"))
            room -= (population is None) + owed + (LAST if owed else max(0, LAST - self._evidence.since_try))
        return max(confirmation.fewest(), confirmation.affordable(pairs, room))

    def _recover(self) -> None:
        """Take up a confirmation where it stands. If it is over and left room in the budget, search on."""
        spent = self._left() <= 0
        if self._confirmation.current and (spent or self._busy("confirmation", "held-out")):
            self.stop_reason = SPENT if spent else _PAUSED

    def _baseline(self) -> Execution | None:
        """Nothing else runs until the baseline has."""
        executions = [execution for execution in self._ledger.executions_of(BASELINE) if execution.purpose == "search"]
        waiting = next((execution for execution in executions if not execution.finished), None)
        if waiting:
            return self._ledger.put(replace(waiting, status="running")) if waiting.status == "queued" else None
        if self.stop_reason is None and self._left() > 0:
            return self._start(BASELINE)
        self.wind_down(SPENT)
        return None

    def _search(self, population: Population, ideas_coming: bool) -> Execution | None:
        ready = None
        while ready != self._ledger.count("ready"):  # an idea that proves a repeat makes way for the next
            left, ready = self._left(), self._ledger.count("ready")
            if left > 1 and (screening := self._stages.ask(ideas_coming)):
                return screening
            if left > 0 and (candidate := self._evidence.owed() or self._choose(population, left, ideas_coming)):
                return self._start(candidate)
        if not self._busy() and (left <= 1 or not ideas_coming):
            self.wind_down(SPENT if left <= 1 else EXHAUSTED)
        return None

    def _choose(self, population: Population, left: int, ideas_coming: bool) -> str | None:
        ready = [idea for idea in self._ledger.queue("ready") if self._stages.cleared(idea)]
        with one_thread():
            return self._policy.choose(SearchState(population, ready, left, ideas_coming))

    def _start(self, candidate: str) -> Execution:
        identity = self._ledger.next_id(Execution)
        used = {execution.seed for execution in self._ledger.executions_of(candidate)}
        return self._ledger.put(Execution(identity, candidate, next(seeds(f"{self._settings.seed} {identity}", used))))

    def _advance(self) -> None:
        """Once the search has stopped and all is back, plan the next round, or close."""
        if self.stop_reason is None or self._closed or self._busy():
            return
        if self.stop_reason == _PAUSED:
            self.stop_reason = None
            return
        population = self._refitter.settle()
        confirmation, room = self._confirmation, self._settings.executions - self._evidence.spent
        pairs = confirmation.affordable(self.confirmation_seeds(), room)
        if population and pairs >= FEWEST_PAIRS and (not confirmation.current or confirmation.objection()):
            confirmation.begin(self._winner(population), pairs)
        elif confirmation.current:
            confirmation.begin_held_out(room)
        self._closed = not self._busy()

    def _winner(self, population: Population) -> str:
        winner = self._policy.winner(population)
        return winner if self._evidence.eligible(winner) else BASELINE

    def _left(self) -> int:
        """For the search itself."""
        reserve = self.reserve()
        return self._settings.executions - self._evidence.spent - reserve

    def _busy(self, *purposes: Purpose) -> bool:
        return any(execution.purpose in (purposes or OURS) for execution in self._ledger.unfinished.values())
