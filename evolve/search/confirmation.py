"""Runs the winner against the baseline on seeds that selection never saw. Only these runs make the reported gain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evolve.core.records import BASELINE, Execution, Gain, Purpose, Verdict, number
from evolve.core.stats import t95
from evolve.search.context import SearchContext
from evolve.search.pairing import paired
from evolve.search.proposals import Round
from evolve.task.spec import Fitness

FEWEST_SEEDS = 2  # fewer give no interval


def cost_of_a_seed(fitness: Fitness) -> int:
    """The winner and the baseline each run on it, and perhaps again in the held-out check."""
    return 4 if fitness.held_out else 2


class Confirmation:
    """A *round* confirms one candidate. It is known from the ledger alone, so a resumed run can finish it."""

    def __init__(self, context: SearchContext) -> None:
        self._ledger, self._evidence, self._fitness = context.ledger, context.evidence, context.fitness
        self._settings, self._config = context.settings, context.config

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
        """The seeds that a round gets at the least."""
        usual = self._config.usual_seeds
        return usual if self._settings.executions >= 3 + usual * cost_of_a_seed(self._fitness) else FEWEST_SEEDS

    def wanted(self, gain: float, noise: float | None, budget: int) -> int:
        """The seeds that the user set aside, or else enough for an interval that reaches half as far as this gain."""
        share, config = self._settings.confirm_share, self._config
        if share is not None:
            return max(self.fewest(), min(round(share * budget / 2), (budget - 2) // cost_of_a_seed(self._fitness)))
        most = min(config.most_seeds, int(config.confirmation_share * budget / 2))
        if noise == 0 or most < config.noisy_seeds:
            return self.fewest()
        least = max(config.noisy_seeds, budget // config.executions_per_seed)
        enough = (n for n in range(least, most) if t95(n - 1) * (noise or 0) * (2 / n) ** 0.5 < gain / 2)
        return next(enough, most)

    def cost(self, seeds: int) -> int:
        """The executions of a round on so many seeds, with its held-out check."""
        return 2 * seeds + (2 * self._held_out_seeds(seeds) if self._fitness.held_out else 0)

    def affordable(self, seeds: int, executions: int) -> int:
        """As many of these seeds as so many executions pay for."""
        seeds = min(seeds, executions // 2)
        while seeds and self.cost(seeds) > executions:
            seeds -= 1
        return seeds

    def next_round(self, winner: str, seeds: int) -> Round:
        return Round("confirmation", self.rounds + 1, (winner, BASELINE), seeds)

    def held_out(self, executions: int) -> Iterator[Round]:
        """The held-out check for the latest round, which must have finished, if it needs one and can afford it."""
        rounds = self.rounds
        if self._fitness.held_out and not self._executions("held-out", rounds) and self.judge().candidate != BASELINE:
            seeds = min(self._held_out_seeds(len(self._executions("confirmation", rounds)) // 2), executions // 2)
            if seeds >= FEWEST_SEEDS:
                yield Round("held-out", rounds, (self.pick, BASELINE), seeds)

    def objection(self) -> str | None:
        """Why the latest round's candidate cannot win, whatever its score."""
        pick, executions = self.pick, self._executions("confirmation", self.rounds)
        if pick == BASELINE:
            return None
        if not self._evidence.allowed(pick):
            return "carries a banned or flagged idea"
        # A seed on which the baseline fails too is not held against the pick.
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

    def _held_out_seeds(self, seeds: int) -> int:
        return min(seeds, max(self._config.usual_seeds, seeds // 2))

    def _executions(self, purpose: Purpose, round_: int) -> Sequence[Execution]:
        return [self._ledger.executions[execution] for execution in self._evidence.rounds.get((purpose, round_), ())]
