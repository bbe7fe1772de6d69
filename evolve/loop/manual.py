"""Executions that a person carries out: handed out by `evolve ask`, and finished by `evolve tell`.

Such an idea has no code. Its edit adds one note to the snapshot, so ideas combine, and get credit, like any others.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from evolve.core.jobs import Outcome, Reply, Work
from evolve.core.ledger import Ledger
from evolve.core.phase import Phase
from evolve.core.records import TRY, Edit, Execution, Idea, Log
from evolve.core.snapshot import Snapshot
from evolve.errors import InputError, RunError
from evolve.executors.manual import ManualExecutor
from evolve.ideation.ideation import Ideation
from evolve.ideation.triage import Triage
from evolve.loop.history import history, inherit_lessons, own_proxy
from evolve.loop.loop import Coordinator, IdeaSource, run_loop
from evolve.loop.publish import add_credits, publish, stop_reason, told_credits
from evolve.loop.schedule import Schedule
from evolve.loop.state import RunState
from evolve.search.search import Search


@dataclass
class _Invention(IdeaSource):
    """Calls the model until one idea waits. A person works through few, so none is paid for in advance."""

    ledger: Ledger
    ideation: Ideation

    def ask(self) -> dict[str, Work]:
        request = None if self.ledger.count("proposed") else self.ideation.ask()
        return {request.call: request} if request else {}

    def tell(self, call: str, reply: Reply) -> None:
        self.ideation.tell(call, reply)


@dataclass
class _PersonsIdeas(IdeaSource):
    ledger: Ledger

    @property
    def coming(self) -> bool:
        """With no idea at all the search would conclude, but a person may still add one."""
        return not self.ledger.ideas


@dataclass
class _UntilIdle(Coordinator):
    executor: ManualExecutor
    store: Callable[[], None] | None

    def goes_on(self) -> bool:
        return not self.executor.is_idle

    def save(self) -> None:
        if self.store:
            self.store()


def hand_out(state: RunState) -> str | None:
    """The id of a manual task's next execution, or `None` if there is none until more is told."""
    run, ledger = state.run, state.ledger
    if run.status == "finished":
        return None
    inherit_lessons(state.store, run, ledger)
    search, past = Search(ledger, run.spec, run.settings, state.budget), history(state.store, run)
    if ledger.finished and not (ledger.count("proposed") or ledger.count("ready")):
        ideation = Ideation(ledger, state.task, run.settings, state.budget, search, past)
        ideation.guidance = list(run.guidance)
        _run(state, search, _executor(state, more=0), _Invention(ledger, ideation), state.save)
        if ideation.failure:
            raise RunError(ideation.failure)
    Triage(ledger, run.spec, past, run.settings.seed, own_proxy(state.task)).update()
    for idea in ledger.queue("proposed"):
        _write_down(ledger, idea, state.task.baseline)
    executor = _executor(state, more=1)
    earlier = len(executor.out)
    _run(state, search, executor, _PersonsIdeas(ledger))
    execution = next(iter(executor.out[earlier:]), None)
    if execution:
        ledger.put(replace(ledger.executions[execution], started_at=time.time()))
    _conclude(state, search)
    return execution


def hand_out_infeasible(state: RunState) -> dict[str, Any]:
    """In a scripted run: the next idea that no script can run, on top of the best candidate."""
    ledger = state.ledger
    idea = next(iter(ledger.queue("infeasible")), None)
    if idea is None:
        return {"execution": None}
    base = ledger.candidates[state.run.verdict.candidate]
    edit = _write_down(ledger, idea, ledger.snapshot(base.snapshot))
    ledger.mark(idea.id, "tried")
    candidate = ledger.add_candidate(ledger.snapshot(edit.after), (*base.edits, edit.id), [base.id], TRY)
    execution = Execution(ledger.next_id(Execution), candidate.id, 0, "manual", started_at=time.time())
    return {"execution": ledger.put(execution).id}


def record_outcome(
    state: RunState, execution: str, metrics: dict[str, float], failed: str | None, note: str
) -> dict[str, Any]:
    ledger, run = state.ledger, state.run
    asked = _asked(state, execution)
    measured = {} if failed else _checked(state, metrics)
    outcome = Outcome(
        "failed" if failed else "ok", measured, failed or None, feedback=note, started_at=asked.started_at
    )
    if run.spec.fitness.manual:
        search, executor = Search(ledger, run.spec, run.settings, state.budget), _executor(state, more=0)
        executor.tell(execution, outcome)
        _run(state, search, executor, _PersonsIdeas(ledger))
        _conclude(state, search)
    else:
        ledger.put(Log(execution, feedback=note))
        ledger.put(replace(asked, status="failed" if failed else "ok", metrics=measured, reason=outcome.reason))
        add_credits(state, told_credits(state))
    return {"execution": execution, "status": outcome.status, "metrics": measured}


def waiting(ledger: Ledger, manual_task: bool) -> list[Execution]:
    """What has been handed out and not yet told."""
    return [e for e in ledger.unfinished.values() if e.status == "running" and (manual_task or e.purpose == "manual")]


def _asked(state: RunState, execution: str) -> Execution:
    ledger = state.ledger
    open_ones = {each.id: each for each in waiting(ledger, state.run.spec.fitness.manual)}
    if execution in open_ones:
        return open_ones[execution]
    if execution in ledger.executions and ledger.executions[execution].finished:
        raise InputError(f"{execution} already has its result, and a finished execution never changes.")
    others = f"These wait for a result: {', '.join(open_ones)}." if open_ones else "`evolve ask` hands one out."
    raise InputError(f"{execution!r} is not an execution that was handed out. {others}")


def _checked(state: RunState, metrics: dict[str, float]) -> dict[str, float]:
    fitness = state.run.spec.fitness
    needed = [objective.name for objective in fitness.objectives] + [limit.metric for limit in fitness.limits]
    spelling = {"": needed[0]} | {name.casefold(): name for name in needed}
    named = {spelling.get(name.casefold(), name): value for name, value in metrics.items()}
    for name in needed:
        if name not in named:
            raise InputError(f"The result needs a value for {name!r}, given as {name}=VALUE.")
    if not all(map(math.isfinite, named.values())):
        raise InputError("A score must be a finite number. Report a failure with --failed REASON.")
    return named


def _write_down(ledger: Ledger, idea: Idea, before: Snapshot) -> Edit:
    note = f"# {idea.title}\n\n{idea.rationale}\n".encode(errors="replace")
    ledger.mark(idea.id, "ready")
    return ledger.add_edit(idea.id, before, before.changed({f"plan/{idea.id}.md": note}))


def _executor(state: RunState, more: int) -> ManualExecutor:
    return ManualExecutor(state.task, (execution.id for execution in waiting(state.ledger, manual_task=True)), more)


def _run(
    state: RunState, search: Search, executor: ManualExecutor, ideas: IdeaSource, save: Callable[[], None] | None = None
) -> None:
    """Run the loop until only the person can do more."""
    schedule = Schedule(state.ledger, state.run.spec, search, state.run.settings.seed, executor.holds)
    run_loop(schedule, executor, ideas, _UntilIdle(executor, save))


def _conclude(state: RunState, search: Search) -> None:
    publish(state, search)
    confirming = search.phase in (Phase.CONFIRMATION, Phase.HELD_OUT)
    reason = stop_reason(search) or ("A confirmation is under way." if confirming else None)
    state.update(status="finished" if search.phase is Phase.DONE else "waiting", stop_reason=reason)
