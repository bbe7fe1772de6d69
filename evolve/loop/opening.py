"""The records that a run begins with: the baseline, the starter ideas, and what an earlier run hands on."""

from evolve.core.ledger import Ledger
from evolve.core.pace import paced
from evolve.core.records import BASELINE, Candidate, Edit, Execution, Idea, Origin
from evolve.core.snapshot import Snapshot
from evolve.errors import EditError
from evolve.loop.inheritance import Inheritance
from evolve.loop.state import log
from evolve.operators.knobs import Bounds, unusable
from evolve.store.run import StoredRun
from evolve.task.ranges import declared_ranges
from evolve.task.starters import WrittenIdea, starter_ideas
from evolve.task.task import Task


def first_ledger(task: Task, earlier: tuple[StoredRun, Ledger] | None = None) -> Ledger:
    """A starter idea whose diff is refused is recorded as unimplemented, with the reason."""
    ledger = Ledger()
    ledger.add_candidate(task.baseline)
    starters = [
        (written, _applied(task, path, written))
        for path, written in paced(starter_ideas(task).items(), "Applying the starter ideas")
    ]
    if earlier:
        run, records = earlier
        fitting = {written.title for written, after in starters if isinstance(after, Snapshot)}
        if winner := Inheritance(ledger, task, records, run.name, fitting).take(run.verdict.candidate):
            _queue(ledger, winner)
    inherited = {idea.title for idea in ledger.ideas.values()}
    for written, after in starters:
        if written.title in inherited:
            continue
        idea = record_idea(ledger, written, "starter")
        if isinstance(after, Snapshot):
            implement(ledger, idea, task.baseline, after, task.spec.knobs)
        elif after:
            ledger.mark(idea.id, "unimplemented", after)
    return ledger


def retry_baseline(ledger: Ledger) -> None:
    """After a baseline that failed, try it again: its cause, such as a missing package, may have been mended."""
    executions = [execution for execution in ledger.executions_of(BASELINE) if execution.purpose == "search"]
    if executions and all(execution.finished and execution.status != "ok" for execution in executions):
        _queue(ledger, ledger.candidates[BASELINE], (executions[-1].seed + 1) % 2**31)


def record_idea(ledger: Ledger, written: WrittenIdea, origin: Origin, priority: float = 0.0) -> Idea:
    return ledger.put(
        Idea(
            ledger.next_id(Idea),
            written.title,
            written.rationale,
            written.source,
            origin,
            expected_gain=written.expected_gain,
            chance=written.chance,
            priority=priority,
        )
    )


def implement(ledger: Ledger, idea: Idea, before: Snapshot, after: Snapshot, bounds: Bounds | None = None) -> Edit:
    """Record a person's edit. `bounds` are the task's `[knobs]`."""
    ranges = declared_ranges(idea.rationale)
    for problem in unusable(before, after, bounds or {}, ranges or {}):
        log.warning(f"In {idea.id}, {idea.title!r}: {problem}")
    ledger.mark(idea.id, "ready")
    return ledger.add_edit(idea.id, before, after, ranges=ranges)


def _applied(task: Task, path: str, written: WrittenIdea) -> Snapshot | str | None:
    """A starter idea's program, or why its diff was refused. `None` if it has no diff to apply."""
    if not written.diff or task.spec.fitness.manual:
        return None
    try:
        return written.applied(task, task.baseline)
    except EditError as error:
        return f"The diff in {path} was refused. {error}"


def _queue(ledger: Ledger, candidate: Candidate, seed: int = 0) -> None:
    ledger.put(Execution(ledger.next_id(Execution), candidate.id, seed, status="queued"))
