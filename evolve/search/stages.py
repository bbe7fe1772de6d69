"""Sends ready ideas through the task's cheap screening stages, ahead of their first full execution."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

from evolve.core.records import TRY, Candidate, Edit, Execution, Idea
from evolve.core.view import LedgerView
from evolve.evaluators.screening import Screenings, StageResult
from evolve.search.config import SearchConfig
from evolve.search.proposals import Execute, Mark, NewCandidate, Proposal
from evolve.task.spec import Fitness


@dataclass(frozen=True)
class _Pending:
    """A stage that has yet to measure an edit, or the program that the edit was written on."""

    stage: str
    edit: Edit
    base: Candidate
    seed: int | None  # that of the base's execution; `None` while it is the base that is wanted


class Stages:
    """A stage rules ideas out only while it is "in use", that is, while it agrees with the full score."""

    def __init__(self, ledger: LedgerView, fitness: Fitness, seed: int, config: SearchConfig) -> None:
        self._ledger = ledger
        self._fitness = fitness
        self._seed = seed
        self._config = config
        self._screenings = Screenings(ledger, fitness)
        self._dropped: set[str] = set()
        self._choosy = True  # whether a modest gain is held back, because more ideas are coming

    def propose(self, ideas_coming: bool) -> Iterator[Proposal]:
        """Mark the ideas that a stage has ruled out, and propose the next screening execution.

        Nothing is screened while a cleared idea waits, since screening further ahead could spend the budget on ideas
        that the search will never reach. While more ideas are coming, only a stage's best go on.
        """
        if not self._fitness.stages:
            return
        self._screenings.follow()
        yield from self._reprieve(ideas_coming)
        for idea in self._ledger.queue("ready"):
            match next(self._obstacles(idea), None):
                case None:
                    return
                case str(reason):
                    yield Mark(idea.id, "screened-out", reason)
                case _Pending() as pending:
                    yield from self._send(pending)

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
        """An idea skips screening if a person added it, if it has had a full execution, or if its program is known."""
        carriers = self._ledger.tries_of(idea.id)
        executions = (execution for candidate in carriers for execution in self._ledger.executions_of(candidate.id))
        known = self._ledger.candidate_with(edits[-1].after)
        return (
            idea.origin != "added"
            and all(execution.purpose == "screening" for execution in executions)
            and (known is None or known in carriers)
        )

    def _fault(self, idea: Idea, stage: str, reading: StageResult) -> str | None:
        """Why this result rules the idea out, if it does."""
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

    def _send(self, pending: _Pending) -> Iterator[Execute]:
        """Yields nothing if the stage is measuring that program already."""
        edit, base, seed = pending.edit, pending.base, pending.seed
        earlier = self._sent(base.snapshot if seed is None else edit.after, pending.stage)
        if not all(execution.finished for execution in earlier):
            return
        others = [other for other in base.edits if self._ledger.edits[other].idea != edit.idea]
        edited = NewCandidate(self._ledger.snapshot(edit.after), [*others, edit.id], [base.id], TRY)
        candidate = base.id if seed is None else edited
        if seed is None or earlier:
            seed = random.Random(f"screening {self._seed} {pending.stage} {len(earlier)} {seed}").randrange(2**31)
        yield Execute(candidate, seed, pending.stage)

    def _sent(self, snapshot: str, stage: str) -> list[Execution]:
        candidate = self._ledger.candidate_with(snapshot)
        executions = self._ledger.executions_of(candidate.id) if candidate else []
        return [execution for execution in executions if execution.stage == stage]

    def _keeps_getting_lost(self, snapshot: str, stage: str) -> bool:
        lost = sum(execution.status == "lost" for execution in self._sent(snapshot, stage))
        return lost >= self._config.most_lost_in_stage

    def _reprieve(self, ideas_coming: bool) -> Iterator[Mark]:
        """Let ideas back in: all that a stage ruled out once it is dropped, and modest gains once the ideas run out."""
        stages = self._fitness.stages
        dropped = {stage.name for stage in stages if self._screenings.agreement(stage.name).state == "dropped"}
        ran_out = self._choosy and not ideas_coming
        for idea in self._ledger.queue("screened-out") if ran_out or dropped - self._dropped else ():
            if reading := self._screenings.last_reading(idea.id):
                change = reading.change(self._fitness.objectives[0])
                if reading.execution.stage in dropped or (ran_out and change is not None and change >= 0):
                    yield Mark(idea.id, "ready")
        self._dropped, self._choosy = dropped, ideas_coming
