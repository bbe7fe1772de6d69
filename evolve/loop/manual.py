"""Executions that a person carries out: handed out by `evolve ask`, and finished by `evolve tell`.

Such an idea has no code. Its edit adds one note to the snapshot, so ideas combine, and get credit, like any others.
"""

import math
import os
import time
from dataclasses import replace
from typing import Any

from evolve.core.ledger import Ledger
from evolve.core.records import TRY, Edit, Execution, Idea, Log
from evolve.core.snapshot import Snapshot
from evolve.errors import InputError, RunError
from evolve.ideation.ideation import Ideation
from evolve.ideation.triage import Triage
from evolve.loop.history import history, own_proxy
from evolve.loop.opening import implement
from evolve.loop.publish import add_credits, publish, told_credits
from evolve.loop.state import RunState
from evolve.search.search import Search


def hand_out(state: RunState) -> Execution | None:
    """The next execution of a manual task, or `None` if there is none until more is told."""
    run, ledger = state.run, state.ledger
    if run.status == "finished":
        return None
    search = Search(ledger, run.spec, run.settings)
    past = history(state.store, run)
    if ledger.finished and not (ledger.count("proposed") or ledger.count("ready")):
        _invent(state, Ideation(ledger, state.task, run.settings, search, past))
    Triage(ledger, run.spec, past, run.settings.seed, own_proxy(state.task)).update()
    for idea in ledger.queue("proposed"):
        _write_down(ledger, idea, state.task.baseline)
    # With no idea yet, the search would conclude; but a person may still add one.
    execution = search.ask(ideas_coming=not ledger.ideas)
    if execution:
        ledger.put(replace(execution, started_at=time.time()))
    conclude(state, search)
    return execution


def conclude(state: RunState, search: Search) -> None:
    publish(state, search)
    state.update(status="finished" if search.done else "waiting", stop_reason=search.stop_reason)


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
    told = (
        replace(asked, status="failed", reason=failed)
        if failed
        else replace(asked, status="ok", metrics=_checked(state, metrics))
    )
    ledger.put(Log(told.id, feedback=note))
    if run.spec.fitness.manual:
        search = Search(ledger, run.spec, run.settings)
        search.tell(told)
        conclude(state, search)
    else:
        ledger.put(told)
        add_credits(state, told_credits(state))
    return {"execution": told.id, "status": told.status, "metrics": told.metrics}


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
    return implement(ledger, idea, before, before.changed({f"plan/{idea.id}.md": note}))


def _invent(state: RunState, ideation: Ideation) -> None:
    """One person waits at the terminal, so the calls are made here, without Ray."""
    ideation.guidance = list(state.run.guidance)
    while not state.ledger.count("proposed") and (request := ideation.ask()) and request.model:
        from evolve.llm.client import complete

        state.save()
        ideation.tell(request.call, complete(request, os.environ.get(request.model.key_variable)))
        state.save()
    if ideation.failure:
        raise RunError(ideation.failure)
