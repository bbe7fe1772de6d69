"""The search as a whole: its phases, and how it shares the budget between them.

    baseline -> search          the baseline has a score
    search -> confirmation      `wind_down`: the budget is spent, nothing is left to try, or someone said to stop
    confirmation -> held-out    the round is back, its pick stands, and the task has a held-out check
    either of those -> done     nothing more is to be run
    either of those -> search   a resumed run has finished the round that it found, and has budget left;
                                or the pick failed, and the scorer has to be tested for flakiness

All its state is rebuilt from the ledger, so a resumed run goes on where it stopped.
"""

from collections.abc import Iterator

from evolve.core.budget import Budget
from evolve.core.phase import Phase, Stop
from evolve.core.records import BASELINE, Candidate, Credit, Purpose, Rival, Verdict
from evolve.core.settings import Settings
from evolve.core.view import LedgerView
from evolve.search.closing import Closing
from evolve.search.conclusions import Conclusions
from evolve.search.config import SearchConfig
from evolve.search.context import SearchContext
from evolve.search.designs import FEWEST_SEEDS, SHORT
from evolve.search.population import Population
from evolve.search.probes import scorer_probe
from evolve.search.proposals import Execute, Proposal, Round
from evolve.search.refit import Refitter, one_thread
from evolve.search.rivals import Rivals
from evolve.search.seeds import on_shared_seed
from evolve.search.stages import Stages
from evolve.search.strategies import strategy_named
from evolve.search.strategies.strategy import SearchState
from evolve.task.spec import TaskSpec


def minimum_executions(spec: TaskSpec) -> int:
    """The baseline, one idea, and the smallest confirmation."""
    return 2 + SHORT.executions + 2 * FEWEST_SEEDS * bool(spec.fitness.held_out)


class Search:
    """The `Planner` of `evolve run`: the baseline, then what the strategy proposes, then the confirmation.

    Only `propose`, `advance`, `wind_down` and the two `expect` methods change what it will do. The rest are questions.
    """

    purposes: tuple[Purpose, ...] = ("search", "screening", "confirmation", "held-out")

    def __init__(
        self, ledger: LedgerView, spec: TaskSpec, settings: Settings, budget: Budget, config: SearchConfig | None = None
    ) -> None:
        context = SearchContext(ledger, spec, settings, config)
        self._ledger, self._settings, self._budget = ledger, settings, budget
        self._config, self._evidence = context.config, context.evidence
        self._context, self._genes = context, context.genes
        self._strategy = strategy_named(settings.strategy)(context)
        self._refitter = Refitter(context, lazy=not self._strategy.uses_surrogate)
        self._rivals = Rivals(context)
        self._stages = Stages(ledger, spec.fitness, settings.seed, context.config)
        self._closing = Closing(context, self._strategy, budget)
        self._confirmation = self._closing.confirmation
        self._conclusions = Conclusions(context, self._confirmation)
        self.stop: Stop | None = None  # it is set once the search will propose no more
        self.phase = Phase.SEARCH if self._refitter.follow() else Phase.BASELINE
        self._take_up_confirmation()

    def propose(self, ideas_coming: bool) -> Iterator[Proposal]:
        population = self._refitter.follow()
        if population is None:
            yield from self._baseline()
        elif self.phase is Phase.SEARCH:
            yield from self._search(population, ideas_coming)

    def advance(self) -> Iterator[Round]:
        population = self._refitter.follow()
        if self.phase is Phase.BASELINE and population:
            self.phase = Phase.CONFIRMATION if self.stop else Phase.SEARCH
        if self.phase is Phase.BASELINE and self.stop and not self._awaits_baseline():
            self.phase = Phase.DONE  # whatever else is queued cannot run without a baseline, and waits for a resume
        if self.phase is Phase.DONE or self._busy():
            return
        if self.stop:
            yield from self._confirm()
        elif self.phase is Phase.CONFIRMATION and (more := self._closing.more_seeds()):
            yield more
        elif population:
            self.phase = Phase.SEARCH  # a confirmation that was under way at a resume is over, and budget is left

    def wind_down(self, cause: Stop = Stop.ORDERED) -> None:
        """Stop searching, and confirm once the executions that are running are back."""
        self.stop = self.stop or cause
        if self.phase is Phase.SEARCH:
            self.phase = Phase.CONFIRMATION

    def expect(self, more: float) -> None:
        """There is time for about this many more executions. Confirmation takes its share of those that can happen."""
        self._closing.expected = min(self._settings.executions, self._ledger.spent + int(more))

    def expect_audits(self, coming: bool) -> None:
        """While audits are `coming`, nothing is built on an edit without one, and no winner is confirmed."""
        self._evidence.auditing = coming

    def audits_wanted(self) -> list[str]:
        """What waits for an audit, most urgent first: the winner, then the edits that have run or are running."""
        evidence = self._evidence
        running = (gene.root for candidate in evidence.in_flight() for gene in self._genes.of(candidate))
        roots = [*evidence.working, *running] if self.phase is Phase.SEARCH else []
        allowed = (
            root for root in filter(evidence.awaits_audit, roots) if self._genes.idea(root) not in evidence.banned
        )
        return list(dict.fromkeys([*filter(evidence.awaits_audit, [self._closing.winner_to_audit]), *allowed]))

    @property
    def learns(self) -> bool:
        """Whether a model may be shown results, and asked to repair an edit that crashed."""
        return self._strategy.learns

    def ideas_wanted(self) -> int:
        """How many new ideas, beyond those that are ready, could be executed soon."""
        if not self._is_open():
            return 0
        soon = min(self._settings.workers + max(2, self._settings.workers // 2), self._left())
        return max(0, soon - self._ledger.count("ready") + self._optional())

    def base(self) -> Candidate:
        """The candidate that new ideas are implemented on."""
        population = self._refitter.follow()
        base = self._ledger.candidates[self._strategy.base(population) if population else BASELINE]
        while not self._evidence.vetted(base.id):
            base = self._ledger.candidates[next(iter(base.parents), BASELINE)]
        return base

    def rival(self) -> Rival | None:
        """What the next new idea should be written on in place of the base, if anything."""
        population = self._refitter.follow()
        if population is None or not self._strategy.uses_surrogate or self._context.fitness.manual:
            return None
        return self._rivals.next(population, self._strategy.base(population), self._left())

    def stranded(self) -> list[str]:
        """Promising ideas that no longer merge onto the base, best first. A model can write them again."""
        return self._conclusions.stranded(self.base().id) if self.effects() else []

    def credits(self) -> list[Credit]:
        """One for each idea that has run through."""
        population, done = self._refitter.follow(), self.phase is Phase.DONE
        return self._conclusions.credits(population, self.verdict(), done) if population else []

    def effects(self) -> list[Credit]:
        """The credits at less cost: they have no shares, and may lag a few results behind."""
        population = self._refitter.follow()
        return self._conclusions.effects(population, self.verdict().candidate) if population else []

    def verdict(self) -> Verdict:
        population, done = self._refitter.follow(), self.phase is Phase.DONE
        if population is None:
            return Verdict()
        return self._conclusions.verdict(population, self._closing.winner(population, bool(self.stop)), done)

    def can_spare_one(self) -> bool:
        """Whether the loop may spend an execution on testing its workers, with no harm to the confirmation."""
        room = self._budget.executions_left - self._closing.designs.cost(SHORT)
        return room > 0 and not self._busy("confirmation", "held-out")

    def reserve(self) -> int:
        """The executions that are set aside for confirmation and the held-out check.

        Unless the user set a share, this shrinks, down to the short design, so that the ideas which must run still
        fit, and so do the last children that combine them.
        """
        population = self._refitter.follow()
        room, last = self._budget.executions_left, self._config.last_executions
        if self._settings.confirm_share is None and self._is_open():
            for_baseline = 1 if population is None else 0
            for_ideas = self._owed()
            for_combining = last if for_ideas else max(0, last - self._evidence.since_try)
            room -= for_baseline + for_ideas + for_combining
        return self._closing.cost(population, room)

    def confirmation_seeds(self) -> int:
        """On how many seeds a doubtful gain would be tested."""
        return self._closing.designs.most_seeds(self._closing.expected)

    def _take_up_confirmation(self) -> None:
        """A resumed run finishes the confirmation that it had begun. If budget is left, it then searches on."""
        spent = self._left() <= 0
        if self._confirmation.current and (spent or self._busy("confirmation", "held-out")):
            self.phase = Phase.HELD_OUT if self._busy("held-out") else Phase.CONFIRMATION
            self.stop = Stop.SPENT if spent else None

    def _awaits_baseline(self) -> bool:
        return any(e.purpose == "search" and not e.finished for e in self._ledger.executions_of(BASELINE))

    def _baseline(self) -> Iterator[Proposal]:
        if self._awaits_baseline():
            return
        if self.stop is None and self._left() > 0:
            yield Execute(BASELINE)
        else:
            self.wind_down(Stop.SPENT)

    def _search(self, population: Population, ideas_coming: bool) -> Iterator[Proposal]:
        waiting = None
        # The loop records each `Mark` before this goes on. If that changed the queue of ideas, look at it again.
        while waiting != self._ledger.count("ready"):
            left, waiting = self._left(), self._ledger.count("ready")
            if left > 1:  # screening is of no use unless a full execution can follow
                yield from self._stages.propose(ideas_coming)
            if self._is_pruning(left):
                if self._busy():
                    return
                if pruned := self._closing.pruned(self._refitter.settle() or population):
                    yield on_shared_seed(self._context, Execute(pruned))
            if left > 0 and self._evidence.vetted(self._strategy.base(population)):
                yield from self._choose(population, left, ideas_coming)
        # With one execution left, the search stops waiting for new ideas, unless none has been tried yet.
        is_too_late = left <= min(1, self._ledger.count("tried"))
        if not self._busy() and not self.audits_wanted() and (is_too_late or not ideas_coming):
            self.wind_down(Stop.SPENT if left <= 1 else Stop.EXHAUSTED)

    def _choose(self, population: Population, left: int, ideas_coming: bool) -> Iterator[Proposal]:
        if lost := self._evidence.lost_candidate():
            yield Execute(lost)
        yield from scorer_probe(self._context, idle=False)
        ready = self._rivals.in_order([idea for idea in self._ledger.queue("ready") if self._stages.cleared(idea)])
        with one_thread():
            for proposal in self._strategy.propose(SearchState(population, ready, left, ideas_coming)):
                yield on_shared_seed(self._context, proposal) if self._strategy.uses_surrogate else proposal
        if not ideas_coming and not self._ledger.count("ready"):
            yield from scorer_probe(self._context, idle=True)

    def _is_pruning(self, left: int) -> bool:
        """The last executions go to pruning, one at a time. Ideas that must run, and still can, have a better claim."""
        return 0 < left <= self._closing.prunings() and not 0 < self._owed() <= left

    def _confirm(self) -> Iterator[Round]:
        is_out = self._confirmation.current and self._confirmation.objection()
        if is_out and self.stop is Stop.EXHAUSTED and self._left() > 0 and any(scorer_probe(self._context, False)):
            self.phase, self.stop = Phase.SEARCH, None
            return
        if population := self._refitter.settle():
            yield from self._closing.rounds(population, is_spent=self.stop is Stop.SPENT)
        self._evidence.follow()
        if self._busy() or self._evidence.awaits_audit(self._closing.winner_to_audit):
            self.phase = Phase.HELD_OUT if self._busy("held-out") else Phase.CONFIRMATION
            return
        self.phase = Phase.DONE
        if self.stop is Stop.SPENT and self._budget.executions_left > 0:
            self.stop = Stop.SPARED

    def _owed(self) -> int:
        """How many of the ready ideas must run."""
        return sum(idea.must_run for idea in self._ledger.queue("ready")) - self._optional()

    def _optional(self) -> int:
        population = self._refitter.follow()
        return len(self._strategy.optional(population)) if population else 0

    def _is_open(self) -> bool:
        """Whether new ideas can still be executed."""
        return self.stop is None and self.phase in (Phase.BASELINE, Phase.SEARCH)

    def _left(self) -> int:
        """The executions that are left for the search itself."""
        return self._budget.executions_left - self.reserve()

    def _busy(self, *purposes: Purpose) -> bool:
        """Whether an execution of these purposes, or by default of any of the search's, is queued or running."""
        return any(execution.purpose in (purposes or self.purposes) for execution in self._ledger.unfinished.values())
