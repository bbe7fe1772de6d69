"""Runs the winner against the baseline on seeds that selection never saw. Only these runs make the reported gain."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Execution, Gain, Purpose, Verdict, number
from evolve.core.settings import Settings
from evolve.core.stats import t95
from evolve.search.evidence import Evidence
from evolve.search.rounds import paired, plan
from evolve.task.spec import Fitness

FEWEST_PAIRS = 2
_SEVERAL_PAIRS = 3
_NOISY_PAIRS, _MOST_PAIRS = 4, 30
_LARGEST_SHARE = 0.2  # of the budget, unless the user sets one


def checks(fitness: Fitness) -> int:
    """The executions that one more pair of seeds costs."""
    return 4 if fitness.held_out else 2


class Confirmation:
    """Its rounds live in the ledger alone."""

    def __init__(self, ledger: Ledger, evidence: Evidence, fitness: Fitness, settings: Settings) -> None:
        self._ledger = ledger
        self._evidence = evidence
        self._fitness = fitness
        self._settings = settings

    @property
    def rounds(self) -> int:
        return sum(purpose == "confirmation" for purpose, _ in self._evidence.rounds)

    @property
    def pick(self) -> str:
        """The candidate of the latest round."""
        return max((execution.candidate for execution in self._executions("confirmation", self.rounds)), key=number)

    @property
    def current(self) -> bool:
        """Whether there is a round, and no search has followed it."""
        rounds = self.rounds
        return rounds > 0 and number(self._evidence.rounds["confirmation", rounds][0]) > self._evidence.last_search

    def fewest(self) -> int:
        """The pairs that a round gets at the least."""
        several = self._settings.executions >= 3 + _SEVERAL_PAIRS * checks(self._fitness)
        return _SEVERAL_PAIRS if several else FEWEST_PAIRS

    def wanted(self, gain: float, noise: float | None, budget: int) -> int:
        """The pairs that the user set aside, or that would show a gain of this size clearly."""
        share = self._settings.confirm_share
        if share is not None:
            return max(self.fewest(), min(round(share * budget / 2), (budget - 2) // checks(self._fitness)))
        most = min(_MOST_PAIRS, int(_LARGEST_SHARE * budget / 2))
        if noise == 0 or most < _NOISY_PAIRS:
            return self.fewest()
        least = max(_NOISY_PAIRS, budget // 50)
        enough = (n for n in range(least, most) if t95(n - 1) * (noise or 0) * (2 / n) ** 0.5 < gain / 2)
        return next(enough, most)

    def cost(self, pairs: int) -> int:
        return 2 * pairs + (2 * self._held_out_pairs(pairs) if self._fitness.held_out else 0)

    def affordable(self, pairs: int, executions: int) -> int:
        pairs = min(pairs, executions // 2)
        while pairs and self.cost(pairs) > executions:
            pairs -= 1
        return pairs

    def begin(self, winner: str, pairs: int) -> None:
        self._plan("confirmation", self.rounds + 1, {winner: None, BASELINE: None}, pairs)

    def begin_held_out(self, executions: int) -> None:
        """Once the latest round is back, plan its held-out check, if it needs one."""
        rounds = self.rounds
        if self._fitness.held_out and not self._executions("held-out", rounds) and self.judge().candidate != BASELINE:
            pairs = min(self._held_out_pairs(len(self._executions("confirmation", rounds)) // 2), executions // 2)
            self._plan("held-out", rounds, (self.pick, BASELINE), pairs if pairs >= FEWEST_PAIRS else 0)

    def objection(self) -> str | None:
        """Why the latest round's candidate cannot win, whatever its score."""
        pick, executions = self.pick, self._executions("confirmation", self.rounds)
        if pick == BASELINE:
            return None
        if not self._evidence.allowed(pick):
            return "carries a banned idea"
        hard = {e.seed for e in executions if e.candidate == BASELINE and e.status in ("failed", "timeout")}
        for execution in (execution for execution in executions if execution.candidate == pick):
            if execution.status in ("failed", "timeout") and execution.seed not in hard:
                return f"failed on seed {execution.seed} ({execution.reason or execution.status})"
            broken = [limit for limit in self._fitness.limits if not limit.holds(execution.metrics)]
            if execution.status == "ok" and broken:
                return f"violated {broken[0]} on seed {execution.seed}"
        return None

    def judge(self) -> Verdict:
        """What the latest round shows. It must have finished."""
        pick, gains = self.pick, self._gains("confirmation", self.pick)
        objection = self.objection()
        feasible = not self._evidence.tallies[BASELINE].violations
        if not objection and pick != BASELINE and feasible and gains and all(gain.gain <= 0 for gain in gains):
            objection = f"did no better than the baseline on {gains[0].seeds} fresh seeds"
        notes = [f"The search's pick, {pick}, {objection}, so the baseline stands."] if objection else []
        if objection:
            pick, gains = BASELINE, self._gains("confirmation", BASELINE)
        if not gains:
            notes.append("Too few of the confirming executions ran through to measure a gain.")
        confirmed = bool(gains) and gains[0].interval[0] > 0
        verdict = Verdict(pick, gains=gains, confirmed=confirmed, confirmations=self.rounds, notes=tuple(notes))
        return self._with_held_out(verdict)

    def _with_held_out(self, verdict: Verdict) -> Verdict:
        executions = self._executions("held-out", self.rounds)
        if verdict.candidate == BASELINE or not executions or not all(e.finished for e in executions):
            return verdict
        gains = paired(executions, verdict.candidate, BASELINE, self._fitness.objectives[:1])
        if not gains:
            reason = next((execution.reason for execution in executions if execution.reason), "its workers died")
            return replace(verdict, notes=(*verdict.notes, f"The held-out check gave no result: {reason}"))
        doubt = ("The gain did not carry over to the held-out check.",) if gains[0].gain <= 0 else ()
        return replace(verdict, held_out=gains[0], notes=verdict.notes + doubt)

    def _gains(self, purpose: Purpose, candidate: str) -> tuple[Gain, ...]:
        return paired(self._executions(purpose, self.rounds), candidate, BASELINE, self._fitness.objectives)

    def _held_out_pairs(self, pairs: int) -> int:
        return min(pairs, max(_SEVERAL_PAIRS, pairs // 2))

    def _executions(self, purpose: Purpose, round_: int) -> Sequence[Execution]:
        return [self._ledger.executions[execution] for execution in self._evidence.rounds.get((purpose, round_), ())]

    def _plan(self, purpose: Purpose, round_: int, candidates: Iterable[str], pairs: int) -> None:
        plan(self._ledger, list(candidates), purpose, round_, self._settings.seed, pairs)
        self._evidence.follow()
