"""Runs the winner against the baseline on seeds that selection never saw. Only these runs make the reported gain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from evolve.core.records import BASELINE, CRASHED, Execution, Gain, Purpose, Verdict, number
from evolve.core.stats import unpaired_gain
from evolve.search.context import SearchContext
from evolve.search.designs import FEWEST_SEEDS, USUAL_SEEDS, Design, Designs
from evolve.search.pairing import paired
from evolve.search.proposals import Round, alternating

_SLOWER, _NOTICEABLE_SECONDS = 3, 2.0  # a winner that takes so many times as long, and so much longer, gets a note


class Confirmation:
    """A *round* confirms one candidate. It is known from the ledger alone, so a resumed run can finish it."""

    def __init__(self, context: SearchContext, designs: Designs) -> None:
        self._ledger, self._evidence, self._fitness = context.ledger, context.evidence, context.fitness
        self._designs, self._config = designs, context.config
        self._looks = () if context.settings.confirm_share else context.config.looks

    @property
    def rounds(self) -> int:
        return sum(purpose == "confirmation" for purpose, _ in self._evidence.rounds)

    @property
    def pick(self) -> str:
        """The candidate of the latest round."""
        return max((execution.candidate for execution in self._executions()), key=number)

    @property
    def current(self) -> bool:
        """Whether there is a round, and no search has followed it."""
        rounds = self.rounds
        return rounds > 0 and number(self._evidence.rounds["confirmation", rounds][0]) > self._evidence.last_search

    def begin(self, winner: str, design: Design) -> Round:
        if design.paired and winner != BASELINE:
            lineups = alternating((winner, BASELINE), range(self._next_look(0, design.seeds)))
        else:
            lineups = [(winner, BASELINE), *[(winner,)] * (design.seeds - 1)]
        return Round("confirmation", self.rounds + 1, lineups)

    def go_on(self, room: int, most_seeds: int) -> Round | None:
        """More executions for the latest round, which has none running, if its evidence is not yet enough."""
        pick, executions = self.pick, self._executions()
        if self.objection() or self._executions("held-out") or len(executions) > 4 * most_seeds + 8:
            return None
        room -= 2 * self._designs.held_out_seeds(len(self._scored(pick)))
        lineups: Sequence[Sequence[str]] = []
        if self._is_paired():
            gains = self._gains(pick)
            done, begun = gains[0].seeds if gains else 0, len(executions) // 2
            if not (done in self._looks and (gains[0].gain <= 0 or self._strict(pick))):
                more = self._next_look(done, min(most_seeds, done + room // 2)) - done
                lineups = alternating((pick, BASELINE), range(begun, begun + more))
        else:
            missing = [(BASELINE,)] * (
                len(self._earlier()) + len(self._scored(BASELINE)) < 2 or not self._scored(BASELINE)
            )
            lineups = [*missing, *[(pick,)] * (USUAL_SEEDS - len(self._scored(pick)))][: max(0, room)]
        return Round("confirmation", self.rounds, lineups) if lineups else None

    def fell_short(self) -> bool:
        """Whether the latest round had the short design, and left a gain in doubt."""
        gains = () if self._is_paired() else self._gains(self.pick)
        return bool(gains) and gains[0].interval[0] <= 0 < gains[0].gain

    def held_out(self, room: int) -> Iterator[Round]:
        """The held-out check for the latest round, which must have finished, if it needs one and can afford it."""
        if not self._fitness.held_out or self.judge().candidate == BASELINE:
            return
        executions, wanted = self._executions("held-out"), self._designs.held_out_seeds(len(self._scored(self.pick)))
        if executions:
            gains = paired(executions, self.pick, BASELINE, self._fitness.objectives[:1])
            is_worth_retrying = self._evidence.reliability.flaky and len(executions) < 8 * wanted
            wanted = (wanted - (gains[0].seeds if gains else 0)) * is_worth_retrying
        seeds, begun = min(wanted, room // 2), len(executions) // 2
        if seeds > 0 and begun + seeds >= FEWEST_SEEDS:
            yield Round("held-out", self.rounds, alternating((self.pick, BASELINE), range(begun, begun + seeds)))

    def objection(self) -> str | None:
        """Why the latest round's candidate cannot win, whatever its score."""
        pick = self.pick
        if pick == BASELINE:
            return None
        if not self._evidence.allowed(pick):
            return "carries a banned or flagged idea"
        for execution in (execution for execution in self._executions() if execution.candidate == pick):
            if execution.status in CRASHED and not self._evidence.sound(pick):
                return f"failed on seed {execution.seed} ({execution.reason or execution.status})"
            if execution.status == "ok" and (broken := self._fitness.broken(execution.metrics)):
                return f"violated {broken[0]} on seed {execution.seed}"
        return None

    def judge(self) -> Verdict:
        """What the latest round shows. It must have finished."""
        pick, notes = self.pick, []
        gains = self._strict(pick) or self._gains(pick)
        if rejection := self._rejection(gains):
            notes.append(rejection)
            pick, gains = BASELINE, self._gains(BASELINE)
        elif not gains:
            notes.append("Too few of the confirming executions ran through to measure a gain.")
        confirmed = bool(gains) and gains[0].interval[0] > 0
        if confirmed and gains[0].seeds < USUAL_SEEDS and self._evidence.varies[0]:
            confirmed = False
            notes.append(f"The score is noisy, and {gains[0].seeds} seeds are too few to confirm a gain.")
        notes += self._slowdown(pick)
        verdict = Verdict(pick, gains=gains, confirmed=confirmed, confirmations=self.rounds, notes=tuple(notes))
        return self._with_held_out(verdict)

    def _rejection(self, gains: Sequence[Gain]) -> str | None:
        """If the baseline stands in place of the latest round's candidate, the note that says why."""
        note = f"The search's pick, {self.pick}, "
        if objection := self.objection():
            advice = "Resume the run with more executions to go on from the next best."
            return f"{note}{objection}, so the baseline stands. {advice}"
        feasible = not self._evidence.tallies[BASELINE].violations
        if self.pick != BASELINE and feasible and gains and all(gain.gain <= 0 for gain in gains):
            return f"{note}did no better than the baseline on {gains[0].seeds} fresh seeds, so the baseline stands."
        return None

    def _slowdown(self, pick: str) -> list[str]:
        """A goal may limit the time in words. Only `timeout` enforces that, and an audit cannot see it in a diff."""
        ours, theirs = ([execution.seconds or 0 for execution in self._scored(each)] for each in (pick, BASELINE))
        if not ours or not theirs or min(ours) < max(_SLOWER * max(theirs), max(theirs) + _NOTICEABLE_SECONDS):
            return []
        return [
            f"The winner is slower: {median(ours):.1f} s an execution, against the baseline's {median(theirs):.1f} s."
        ]

    def _with_held_out(self, verdict: Verdict) -> Verdict:
        executions = self._executions("held-out")
        if verdict.candidate == BASELINE or not executions or not all(e.finished for e in executions):
            return verdict
        gains = paired(executions, verdict.candidate, BASELINE, self._fitness.objectives[:1])
        if not gains:
            reason = next((execution.reason for execution in executions if execution.reason), "its workers died")
            return replace(verdict, notes=(*verdict.notes, f"The held-out check gave no result: {reason}"))
        doubt = ("The gain did not carry over to the held-out check.",) if gains[0].gain <= 0 else ()
        return replace(verdict, held_out=gains[0], notes=verdict.notes + doubt)

    def _next_look(self, done: int, seeds: int) -> int:
        """After how many pairs the gain is next tested. A look counts only within the first half of the `seeds`."""
        return next((look for look in self._looks if done < look <= seeds / 2), seeds)

    def _strict(self, candidate: str) -> tuple[Gain, ...]:
        """The gains with the stricter interval, if the round stands at a look and passes it."""
        gains = paired(self._executions(), candidate, BASELINE, self._fitness.objectives, self._config.look_confidence)
        return gains if gains and gains[0].seeds in self._looks and gains[0].interval[0] > 0 else ()

    def _gains(self, candidate: str) -> tuple[Gain, ...]:
        objectives = self._fitness.objectives
        if candidate == BASELINE:
            alone = self._scored(BASELINE)
            return paired(alone if alone[1:] else [*alone, *self._earlier()], BASELINE, BASELINE, objectives)
        if self._is_paired():
            return paired(self._executions(), candidate, BASELINE, objectives)
        sides = ours, fresh, earlier = self._scored(candidate), self._scored(BASELINE), self._earlier()
        if not fresh or min(len(ours), len(fresh) + len(earlier)) < FEWEST_SEEDS:
            return ()
        return tuple(unpaired_gain(o, *([e.metrics[o.name] for e in side] for side in sides)) for o in objectives)

    def _is_paired(self) -> bool:
        executions = self._executions()
        return len(executions) == 2 * len({execution.seed for execution in executions})

    def _scored(self, candidate: str) -> list[Execution]:
        return [e for e in self._executions() if e.candidate == candidate and e.status == "ok"]

    def _earlier(self) -> list[Execution]:
        """The baseline's first scores. Later ones would not do, since a lucky baseline is repeated more often."""
        scored = [e for e in self._ledger.executions_of(BASELINE) if (e.purpose, e.status) == ("search", "ok")]
        return scored[: self._config.earlier_baselines]

    def _executions(self, purpose: Purpose = "confirmation") -> Sequence[Execution]:
        """Those of the latest round."""
        return [self._ledger.executions[each] for each in self._evidence.rounds.get((purpose, self.rounds), ())]
