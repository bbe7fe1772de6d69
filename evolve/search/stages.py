"""Sends ready ideas through the task's cheap screening stages, ahead of their first full execution."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from evolve.core.ledger import Ledger
from evolve.core.records import TRY, Candidate, Edit, Execution, Idea
from evolve.evaluators.screening import Screenings, StageResult
from evolve.task.spec import Fitness

_SENDINGS = 2  # of one candidate to one stage, if its workers die; after that the stage lets it by


@dataclass(frozen=True)
class _Pending:
    """A stage that has yet to measure an edit, or the program that the edit was written on."""

    stage: str
    edit: Edit
    base: Candidate
    seed: int | None  # that of the base's execution; `None` while it is the base that is wanted


class Stages:
    """Ask/tell, with results read from the ledger. A stage screens ideas out only while it is "in use"."""

    def __init__(self, ledger: Ledger, fitness: Fitness, seed: int) -> None:
        self._ledger = ledger
        self._fitness = fitness
        self._seed = seed
        self._screenings = Screenings(ledger, fitness)
        self._dropped: set[str] = set()
        self._choosy = True

    def ask(self, ideas_coming: bool = False) -> Execution | None:
        """The next screening execution, put in the ledger as running.

        `None` if none is needed now. That includes while a cleared idea waits: screening further ahead could
        spend the budget on ideas that it will never reach. While more ideas are coming, only a stage's best go on.
        """
        if not self._fitness.stages:
            return None
        self._screenings.follow()
        self._reprieve(ideas_coming)
        for idea in self._ledger.queue("ready"):
            match next(self._obstacles(idea), None):
                case None:
                    return None
                case str(reason):
                    self._ledger.mark(idea.id, "screened-out", reason)
                case _Pending() as pending if execution := self._send(pending):
                    return execution
        return None

    def cleared(self, idea: Idea) -> bool:
        """Whether the idea may go on to a full execution now."""
        if not self._fitness.stages:
            return True
        self._screenings.follow()
        return next(self._obstacles(idea), None) is None

    def _obstacles(self, idea: Idea) -> Iterator[_Pending | str]:
        """In order, the stages that the idea has yet to pass, and the reasons why it failed one."""
        edits = self._ledger.edits_of(idea.id)
        base = self._ledger.candidate_with(edits[-1].before) if edits else None
        if base is None or not self._can_screen(idea, edits):
            return
        edit = edits[-1]
        for stage in self._fitness.stages:
            if self._screenings.agreement(stage.name).state == "dropped":
                continue
            if reading := self._screenings.reading(edit, stage.name):
                if not idea.random_share and (reason := self._fault(idea, stage.name, reading)):
                    yield reason
                continue
            measured = self._screenings.result(edit.before, stage.name)
            if measured is None and not self._keeps_getting_lost(edit.before, stage.name):
                yield _Pending(stage.name, edit, base, None)
            elif measured and measured.status == "ok" and not self._keeps_getting_lost(edit.after, stage.name):
                yield _Pending(stage.name, edit, base, measured.seed)

    def _can_screen(self, idea: Idea, edits: list[Edit]) -> bool:
        """Not a person's idea, which goes next; not one that has had a full execution; not a known program."""
        carriers = [candidate for edit in edits for candidate in self._ledger.carriers_introducing(edit.id)]
        executions = (execution for candidate in carriers for execution in self._ledger.executions_of(candidate.id))
        known = self._ledger.candidate_with(edits[-1].after)
        return (
            idea.origin != "added"
            and all(execution.purpose == "screening" for execution in executions)
            and (known is None or known in carriers)
        )

    def _fault(self, idea: Idea, stage: str, reading: StageResult) -> str | None:
        agreement = self._screenings.agreement(stage)
        if agreement.state != "in use":
            return None
        first, *others = self._fitness.objectives
        change = reading.change(first)
        if change is None:
            return f"failed in stage {stage!r}: {reading.execution.reason or reading.execution.status}"
        redeemed = any(gain is None or gain > 0 for gain in map(reading.change, others))
        if redeemed or change >= agreement.bar:
            return None
        if change < 0:
            return f"{first.name} was {-change:.3g} worse in stage {stage!r}"
        modest = f"{first.name} was only {change:.3g} better in stage {stage!r}; it runs if the new ideas run out"
        return modest if self._choosy and not idea.must_run else None

    def _send(self, pending: _Pending) -> Execution | None:
        """`None` if it is running already."""
        candidate = pending.base if pending.seed is None else self._candidate(pending.edit, pending.base)
        earlier = self._sent(candidate.snapshot, pending.stage)
        if not all(execution.finished for execution in earlier):
            return None
        seed = pending.seed
        if seed is None or earlier:
            seed = random.Random(f"screening {self._seed} {pending.stage} {len(earlier)} {seed}").randrange(2**31)
        identity = self._ledger.next_id(Execution)
        return self._ledger.put(Execution(identity, candidate.id, seed, "screening", pending.stage))

    def _candidate(self, edit: Edit, base: Candidate) -> Candidate:
        others = [other for other in base.edits if self._ledger.edits[other].idea != edit.idea]
        return self._ledger.add_candidate(self._ledger.snapshot(edit.after), [*others, edit.id], [base.id], TRY)

    def _sent(self, snapshot: str, stage: str) -> list[Execution]:
        candidate = self._ledger.candidate_with(snapshot)
        executions = self._ledger.executions_of(candidate.id) if candidate else []
        return [execution for execution in executions if execution.stage == stage]

    def _keeps_getting_lost(self, snapshot: str, stage: str) -> bool:
        return sum(execution.status == "lost" for execution in self._sent(snapshot, stage)) >= _SENDINGS

    def _reprieve(self, ideas_coming: bool) -> None:
        """Give back what a stage screened out once it is dropped, and its modest gains once the ideas run out."""
        stages = self._fitness.stages
        dropped = {stage.name for stage in stages if self._screenings.agreement(stage.name).state == "dropped"}
        ran_out = self._choosy and not ideas_coming
        for idea in self._ledger.queue("screened-out") if ran_out or dropped - self._dropped else ():
            if reading := self._screenings.last_reading(idea.id):
                change = reading.change(self._fitness.objectives[0])
                if reading.execution.stage in dropped or (ran_out and change is not None and change >= 0):
                    self._ledger.mark(idea.id, "ready")
        self._dropped, self._choosy = dropped, ideas_coming
