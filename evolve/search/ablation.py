"""Takes each idea out of the winner, on paired seeds, and offers the winner without the ideas that do nothing.

An ablation is two rounds. The first runs the winner, and the winner less each idea. The second runs the winner, the
baseline and up to three simpler candidates on new seeds, since ideas that are idle one at a time may not be so
together: each of two redundant ideas covers for the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Credit, Execution, Gain, Verdict
from evolve.core.settings import Settings
from evolve.errors import InputError
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genes
from evolve.search.evidence import Evidence
from evolve.search.rounds import hand_out, paired, plan
from evolve.task.spec import Fitness, TaskSpec

OPERATOR = "ablation"
_FEWEST_SEEDS, _NOISY_SEEDS = 2, 5
_SIMPLER = 3  # candidates in the second round, at most
_NEGLIGIBLE = 0.1  # of the winner's gain: an idea that seems to be worth more stays, even if that is uncertain


@dataclass(frozen=True)
class AblationResult:
    credits: dict[str, Credit] = field(default_factory=dict)
    simpler: str | None = None
    simpler_gain: Gain | None = None


def ablated(ledger: Ledger, evidence: Evidence, fitness: Fitness, winner: str) -> AblationResult:
    """What the latest finished ablation of this winner found."""
    rounds = {
        round_: [ledger.executions[execution] for execution in executions]
        for (purpose, round_), executions in evidence.rounds.items()
        if purpose == "ablation" and ledger.executions[executions[0]].candidate == winner
    }
    finished = {round_: rounds[round_] for round_ in rounds if all(e.finished for e in rounds[round_])}
    first = max((round_ for round_ in finished if round_ % 2), default=None)
    if first is None:
        return AblationResult()
    credits = _credits(ledger, fitness, winner, finished[first])
    second = finished.get(first + 1, [])
    tested = [c for c in dict.fromkeys(execution.candidate for execution in second) if c not in (winner, BASELINE)]
    stake = paired(second, winner, BASELINE, fitness.objectives)
    for candidate in sorted(tested, key=lambda candidate: len(ledger.candidates[candidate].edits)):
        if evidence.allowed(candidate) and _as_good(fitness, second, winner, candidate, stake):
            return AblationResult(
                credits, candidate, next(iter(paired(second, candidate, BASELINE, fitness.objectives)), None)
            )
    return AblationResult(credits)


def _reductions(ledger: Ledger, winner: str, executions: Sequence[Execution]) -> dict[str, str]:
    """By idea, the round's candidate that lacks it."""
    ideas = {idea.id for idea in ledger.ideas_in(winner)}
    candidates = dict.fromkeys(execution.candidate for execution in executions)
    lacking = {c: ideas - {idea.id for idea in ledger.ideas_in(c)} for c in candidates}
    return {min(missing): candidate for candidate, missing in lacking.items() if len(missing) == 1}


def _credits(ledger: Ledger, fitness: Fitness, winner: str, executions: Sequence[Execution]) -> dict[str, Credit]:
    """An idea without which the winner does not merge, or does not run, is entangled."""
    reductions = _reductions(ledger, winner, executions)
    broken = {execution.candidate for execution in executions if execution.status in ("failed", "timeout")}
    credits = {}
    for idea in ledger.ideas_in(winner):
        reduction = reductions.get(idea.id)
        if reduction and (gains := paired(executions, winner, reduction, fitness.objectives[:1])):
            credits[idea.id] = Credit(idea.id, "ablated", gains[0].gain, *gains[0].interval)
        elif reduction is None or (reduction in broken and winner not in broken):
            credits[idea.id] = Credit(idea.id, "entangled")
    return credits


def _as_good(fitness: Fitness, executions: Sequence[Execution], winner: str, other: str, stake: Sequence[Gain]) -> bool:
    """Whether `other` runs, meets the constraints, and loses in no objective anything clear or large."""
    for execution in (execution for execution in executions if execution.candidate == other):
        violates = execution.status == "ok" and not all(limit.holds(execution.metrics) for limit in fitness.limits)
        if violates or execution.status in ("failed", "timeout"):
            return False
    losses = paired(executions, winner, other, fitness.objectives)
    bearable = [_NEGLIGIBLE * abs(gain.gain) for gain in stake] or [float("inf")] * len(losses)
    return bool(losses) and all(
        loss.interval[0] <= 0 and loss.gain <= most for loss, most in zip(losses, bearable, strict=True)
    )


class Ablation:
    """Ask and tell, like the search. It takes up an ablation that was cut short; otherwise it plans a new one."""

    def __init__(
        self, ledger: Ledger, spec: TaskSpec, settings: Settings, verdict: Verdict, executions: int | None = None
    ) -> None:
        self._ledger = ledger
        self._fitness = spec.fitness
        self._seed = settings.seed
        self._verdict = verdict
        self._winner = verdict.candidate
        self._genes = Genes(ledger, spec)
        self._builder = ProgramBuilder(ledger, self._genes)
        self._evidence = Evidence(ledger, spec.fitness, self._genes)
        self._evidence.follow()
        if not self.done:
            return
        if self._winner == BASELINE:
            raise InputError("The best candidate is the baseline, so there is no idea to take out.")
        self._begin(executions)

    @property
    def done(self) -> bool:
        return not any(execution.purpose == "ablation" for execution in self._ledger.unfinished.values())

    def ask(self) -> Execution | None:
        return hand_out(self._ledger, "ablation")

    def tell(self, execution: Execution) -> None:
        self._ledger.put(execution)
        if self.done and execution.round % 2:
            self._evidence.follow()
            self._simplify(execution.round)

    def credits(self) -> list[Credit]:
        """For the ideas of the winner."""
        credits = self._findings().credits
        buried = (self._genes.idea(root) for root in self._builder.buried(self._winner))
        return list(({idea: Credit(idea, "entangled") for idea in buried} | credits).values())

    def verdict(self) -> Verdict:
        findings = self._findings()
        return replace(self._verdict, simpler=findings.simpler, simpler_gain=findings.simpler_gain)

    def _findings(self) -> AblationResult:
        self._evidence.follow()
        return ablated(self._ledger, self._evidence, self._fitness, self._winner)

    def _begin(self, executions: int | None) -> None:
        buried = self._builder.buried(self._winner)
        roots = [gene.root for gene in self._genes.of(self._winner) if gene.root not in buried]
        if not roots:
            return
        per_seed = 1 + len(roots) + (2 + min(_SIMPLER, len(roots)) if len(self._genes.of(self._winner)) > 1 else 0)
        if executions is None:
            executions = per_seed * (_FEWEST_SEEDS if self._verdict.noise == 0 else _NOISY_SEEDS)
        if executions < per_seed * _FEWEST_SEEDS:
            raise InputError(
                f"Taking out each of the winner's {len(roots)} ideas needs at least {per_seed * _FEWEST_SEEDS} "
                f"executions, not {executions}."
            )
        seeds = executions // per_seed
        latest = max((round_ for purpose, round_ in self._evidence.rounds if purpose == "ablation"), default=0)
        reductions = [self._without([root]) for root in roots]
        self._plan(latest + 1 + latest % 2, reductions, min(seeds, 3) if self._verdict.noise == 0 else seeds)

    def _simplify(self, round_: int) -> None:
        executions = [self._ledger.executions[e] for e in self._evidence.rounds["ablation", round_]]
        if executions[0].candidate != self._winner:
            return
        credits = _credits(self._ledger, self._fitness, self._winner, executions)
        reductions = _reductions(self._ledger, self._winner, executions)
        idle = [
            root
            for root, _ in self._genes.of(self._winner)
            if (reduction := reductions.get(self._genes.idea(root)))
            and _as_good(self._fitness, executions, self._winner, reduction, self._verdict.gains)
        ]
        # Of two redundant ideas, the one that helped when it was tried goes last.
        idle.sort(key=lambda root: (credits[self._genes.idea(root)].effect or 0, self._helped(root)))
        counts = sorted({len(idle), len(idle) - 1, len(idle) // 2} - {0, -1}, reverse=True)
        simpler = [c for count in counts if (c := self._without(idle[:count])) and c != BASELINE]
        if simpler:
            self._plan(round_ + 1, [BASELINE, *simpler], len({execution.seed for execution in executions}))

    def _helped(self, root: str) -> float:
        """The most that an edit added to a candidate that it was tried on."""
        tallies = self._evidence.tallies
        pairs = [(c.id, c.parents[0]) for c in self._ledger.carriers_introducing(root)]
        gains = (tallies[c].mean() - tallies[p].mean() for c, p in pairs if all(map(self._evidence.ran, (c, p))))
        return max(gains, default=0.0)

    def _without(self, roots: Sequence[str]) -> str | None:
        program = self._builder.without(self._winner, roots)
        if program is None:
            return None
        return self._ledger.add_candidate(
            program.snapshot, self._genes.record(program.genes, ()), [self._winner], OPERATOR
        ).id

    def _plan(self, round_: int, others: Sequence[str | None], seeds: int) -> None:
        candidates = list(dict.fromkeys(filter(None, [self._winner, *others])))
        plan(self._ledger, candidates, "ablation", round_, self._seed, seeds)
