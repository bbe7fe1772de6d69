"""Takes each idea out of the winner, on paired seeds, and offers the winner without the ideas that do nothing.

An ablation is two rounds. The first runs the winner, and the winner less each idea. The second runs the winner, the
baseline and up to three simpler candidates on new seeds, since ideas that are idle one at a time may not be so
together: each of two redundant ideas covers for the other. It also runs each idea alone, which its share needs. First
rounds have odd numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from evolve.core.phase import Phase
from evolve.core.records import BASELINE, CRASHED, Credit, Execution, Gain, Purpose, Verdict
from evolve.core.settings import Settings
from evolve.core.view import LedgerView
from evolve.errors import InputError
from evolve.search.config import SearchConfig
from evolve.search.context import SearchContext
from evolve.search.designs import FEWEST_SEEDS
from evolve.search.pairing import paired
from evolve.search.population import Population
from evolve.search.proposals import NewCandidate, Proposal, Round, alternating
from evolve.search.shares import shares
from evolve.task.spec import Fitness, TaskSpec

OPERATOR = "ablation"


@dataclass(frozen=True)
class AblationResult:
    credits: dict[str, Credit] = field(default_factory=dict)
    simpler: str | None = None
    simpler_gain: Gain | None = None


def ablated(context: SearchContext, winner: str) -> AblationResult:
    """What the finished ablations of this winner found. Where two took out the same idea, the later one counts."""
    ledger, evidence, fitness = context.ledger, context.evidence, context.fitness
    rounds = {
        round_: [ledger.executions[execution] for execution in executions]
        for (purpose, round_), executions in evidence.rounds.items()
        if purpose == "ablation" and ledger.executions[executions[0]].candidate == winner
    }
    finished = {round_: rounds[round_] for round_ in rounds if all(e.finished for e in rounds[round_])}
    credits: dict[str, Credit] = {}
    for first in sorted(round_ for round_ in finished if round_ % 2):
        credits |= _credits(ledger, fitness, winner, finished[first])
    second = finished.get(max((round_ for round_ in finished if round_ % 2 == 0), default=0), [])
    tested = [c for c in dict.fromkeys(execution.candidate for execution in second) if c not in (winner, BASELINE)]
    stake = paired(second, winner, BASELINE, fitness.objectives)
    for candidate in sorted(tested, key=lambda candidate: len(ledger.candidates[candidate].edits)):
        if evidence.allowed(candidate) and _as_good(context, second, winner, candidate, stake):
            return AblationResult(
                credits, candidate, next(iter(paired(second, candidate, BASELINE, fitness.objectives)), None)
            )
    return AblationResult(credits)


def _reductions(ledger: LedgerView, winner: str, executions: Sequence[Execution]) -> dict[str, str]:
    """By idea, the round's candidate that lacks it."""
    ideas = {idea.id for idea in ledger.ideas_in(winner)}
    candidates = dict.fromkeys(execution.candidate for execution in executions)
    lacking = {c: ideas - {idea.id for idea in ledger.ideas_in(c)} for c in candidates}
    return {min(missing): candidate for candidate, missing in lacking.items() if len(missing) == 1}


def _credits(ledger: LedgerView, fitness: Fitness, winner: str, executions: Sequence[Execution]) -> dict[str, Credit]:
    """An idea without which the winner does not run is entangled."""
    reductions = _reductions(ledger, winner, executions)
    ran = {execution.candidate for execution in executions if execution.status == "ok"}
    broken = {execution.candidate for execution in executions if execution.status in CRASHED}
    credits = {}
    for idea, reduction in reductions.items():
        if gains := paired(executions, winner, reduction, fitness.objectives[:1]):
            credits[idea] = Credit(idea, "ablated", gains[0].gain, *gains[0].interval)
        elif reduction in broken - ran and winner in ran:
            credits[idea] = Credit(idea, "entangled")
    return credits


def _as_good(
    context: SearchContext, executions: Sequence[Execution], winner: str, other: str, stake: Sequence[Gain]
) -> bool:
    """Whether `other` runs, meets the constraints, and loses in no objective anything clear or large.

    `stake` is the winner's gain over the baseline, which says what a large loss is.
    """
    fitness = context.fitness
    for execution in (execution for execution in executions if execution.candidate == other):
        violates = execution.status == "ok" and fitness.broken(execution.metrics)
        if violates or execution.status in CRASHED:
            return False
    losses = paired(executions, winner, other, fitness.objectives)
    bearable = [context.config.negligible_share * abs(gain.gain) for gain in stake] or [float("inf")] * len(losses)
    return bool(losses) and all(
        loss.interval[0] <= 0 and loss.gain <= most for loss, most in zip(losses, bearable, strict=True)
    )


class Ablation:
    """A `Planner`. It finishes an ablation that was cut short, and otherwise plans a new one.

    That takes out these `ideas`, or by default all, in at most so many `executions`.
    """

    purposes: tuple[Purpose, ...] = ("ablation",)

    def __init__(
        self,
        ledger: LedgerView,
        spec: TaskSpec,
        settings: Settings,
        verdict: Verdict,
        executions: int | None = None,
        ideas: Sequence[str] = (),
        config: SearchConfig | None = None,
    ) -> None:
        self._context = context = SearchContext(ledger, spec, settings, config)
        self._ledger, self._evidence, self._config = ledger, context.evidence, context.config
        self._genes, self._builder = context.genes, context.builder
        self._verdict, self._winner, self._executions = verdict, verdict.candidate, executions
        self._ideas = ideas
        self._round = self._running_round()  # 0 until the first is planned
        self.phase = Phase.ABLATION

    def propose(self, ideas_coming: bool) -> Iterator[Proposal]:
        """Nothing: all of an ablation's executions are planned in rounds."""
        return iter(())

    def advance(self) -> Iterator[Round]:
        """Raises `InputError`, at the first call, if there is nothing to ablate or the executions are too few."""
        if self.phase is Phase.DONE or self._running_round():
            return
        self._evidence.follow()
        if not self._round:
            yield from self._first_round()
        elif self._round % 2:
            yield from list(self._retries()) or self._second_round()
        self._round = self._running_round()
        self.phase = Phase.ABLATION if self._round else Phase.DONE

    def credits(self) -> list[Credit]:
        """The credits of the ideas that were taken out, or that cannot be."""
        credits = self._findings().credits
        buried = (self._genes.idea(root) for root in self._builder.buried(self._winner))
        return list(({idea: Credit(idea, "entangled") for idea in buried} | credits).values())

    def shares(self) -> dict[str, float]:
        """The share of each of the winner's ideas, also of those that were not taken out."""
        self._evidence.follow()
        gain = self._verdict.gains[0].gain if self._verdict.gains else None
        return shares(self._context, Population(self._context), self._winner, gain)

    def verdict(self) -> Verdict:
        findings = self._findings()
        return replace(self._verdict, simpler=findings.simpler, simpler_gain=findings.simpler_gain)

    def _findings(self) -> AblationResult:
        self._evidence.follow()
        return ablated(self._context, self._winner)

    def _running_round(self) -> int:
        return next((each.round for each in self._ledger.unfinished.values() if each.purpose == "ablation"), 0)

    def _first_round(self) -> Iterator[Round]:
        if self._winner == BASELINE:
            raise InputError("The best candidate is the baseline, so there is no idea to take out.")
        carried = {self._genes.idea(gene.root): gene.root for gene in self._genes.of(self._winner)}
        if strangers := [idea for idea in self._ideas if idea not in carried]:
            raise InputError(f"The winner does not carry {', '.join(strangers)}. Its ideas are {', '.join(carried)}.")
        roots = [root for idea, root in carried.items() if idea in (self._ideas or carried)]
        lineup: list[str | NewCandidate] = [self._winner, *filter(None, [self._without([root]) for root in roots])]
        if len(lineup) == 1:
            return
        exact = self._verdict.noise == 0
        seeds = FEWEST_SEEDS if exact else self._config.ablation_seeds
        if self._executions is not None:
            if self._executions < (least := len(lineup) * FEWEST_SEEDS):
                raise InputError(
                    f"Taking out {len(lineup) - 1} of the winner's ideas needs at least {least} executions, "
                    f"not {self._executions}."
                )
            second = len(lineup) + 2 if len(carried) > 2 else len(carried) - 1
            seeds = FEWEST_SEEDS if exact else max(FEWEST_SEEDS, self._executions // (len(lineup) + second))
        latest = max((round_ for purpose, round_ in self._evidence.rounds if purpose == "ablation"), default=0)
        yield Round("ablation", latest + 1 + latest % 2, alternating(lineup, range(seeds)))

    def _retries(self) -> Iterator[Round]:
        """One more seed for each idea that a flaky scorer has left with too few pairs, while the budget allows."""
        executions = [self._ledger.executions[e] for e in self._evidence.rounds["ablation", self._round]]
        gains = {
            other: paired(executions, self._winner, other, self._context.fitness.objectives[:1])
            for other in _reductions(self._ledger, self._winner, executions).values()
        }
        wanted, seeds = FEWEST_SEEDS + bool(self._verdict.noise), len({execution.seed for execution in executions})
        lineup = [self._winner, *(other for other, found in gains.items() if not found or found[0].seeds < wanted)]
        has_room = self._executions is None or len(executions) + len(lineup) <= self._executions
        if self._evidence.reliability.flaky and lineup[1:] and has_room and seeds < self._config.most_ablation_seeds:
            yield Round("ablation", self._round, alternating(lineup, range(seeds, seeds + 1)))

    def _second_round(self) -> Iterator[Round]:
        executions = [self._ledger.executions[e] for e in self._evidence.rounds["ablation", self._round]]
        if executions[0].candidate != self._winner:
            return
        credits = _credits(self._ledger, self._context.fitness, self._winner, executions)
        reductions = _reductions(self._ledger, self._winner, executions)
        idle = [
            root
            for root, _ in self._genes.of(self._winner)
            if (reduction := reductions.get(self._genes.idea(root)))
            and _as_good(self._context, executions, self._winner, reduction, self._verdict.gains)
        ]
        # Of two redundant ideas, the one that helped when it was tried goes last.
        idle.sort(key=lambda root: (credits[self._genes.idea(root)].effect or 0, self._helped(root)))
        counts = sorted({len(idle), len(idle) - 1, len(idle) // 2} - {0, -1}, reverse=True)
        baseline = self._ledger.candidates[BASELINE].snapshot
        simpler = [c for count in counts if (c := self._without(idle[:count])) and c.snapshot.id != baseline]
        roots = [gene.root for gene in self._genes.of(self._winner)]
        taken_out = [root for root in roots if self._genes.idea(root) in reductions and len(roots) > 2]
        alone = filter(None, [self._without([other for other in roots if other != root]) for root in taken_out])
        others = list({candidate.snapshot.id: candidate for candidate in (*simpler, *alone)}.values())
        seeds = FEWEST_SEEDS if self._verdict.noise == 0 else self._config.ablation_seeds
        if self._executions is not None:
            room = self._executions - len(executions)
            others = others[: max(0, room // FEWEST_SEEDS - 2)]
            seeds = min(room // (2 + len(others)), seeds if self._verdict.noise == 0 else room)
        if others:
            lineup: list[str | NewCandidate] = [self._winner, BASELINE, *others]
            yield Round("ablation", self._round + 1, alternating(lineup, range(seeds)))

    def _helped(self, root: str) -> float:
        """The most that an edit added to a candidate that it was tried on."""
        tallies = self._evidence.tallies
        pairs = [(c.id, c.parents[0]) for c in self._ledger.carriers_introducing(root)]
        gains = (tallies[c].mean() - tallies[p].mean() for c, p in pairs if all(map(self._evidence.ran, (c, p))))
        return max(gains, default=0.0)

    def _without(self, roots: Sequence[str]) -> NewCandidate | None:
        program = self._builder.without(self._winner, roots)
        if program is None:
            return None
        return NewCandidate(program.snapshot, self._genes.edits(program.genes), [self._winner], OPERATOR)
