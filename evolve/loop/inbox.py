"""What people send to a run from outside: each message is acted on once, by whoever coordinates the run."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from evolve.core.ledger import Ledger
from evolve.core.records import Idea
from evolve.errors import EditError, InputError, RunError, nearest
from evolve.ideation import flags
from evolve.loop import manual
from evolve.loop.opening import implement, record_idea
from evolve.loop.state import RunState, log
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.store.writer import Busy, Writer
from evolve.task.starters import WrittenIdea

ANSWER_SECONDS = 120
PERSONAL_PRIORITY = 2.0

Body = dict[str, Any]


def send(store: Store, run: StoredRun, kind: str, body: Body) -> Body:
    """Deliver a message and return the answer. Where no coordinator is alive, this process stands in for one."""
    # Escaped as JSON text, a diff keeps even its bytes that are not UTF-8.
    message = store.post(run, kind, {"json": json.dumps(body)})
    deadline = time.monotonic() + ANSWER_SECONDS
    while (text := store.answer(message)) is None:
        try:
            with Writer(store, run, patience=0.1) as writer:
                state = RunState(store, writer)
                answer_all(state)
                state.save()
        except Busy:
            if time.monotonic() > deadline:
                raise RunError("The run's coordinator has not answered yet. The message waits in its inbox.") from None
    answer: Body = json.loads(text)
    if "error" in answer:
        raise InputError(answer["error"])
    return answer


def answer_all(state: RunState, stop: Callable[[bool], None] | None = None) -> None:
    """`stop` is given by a coordinator that can be stopped, and is told whether to do so at once."""

    def request_stop(_: RunState, now: bool) -> Body:
        if stop:
            stop(now)
        return {"was_running": stop is not None}

    handlers: dict[str, Callable[..., Body]] = {
        "add": _add,
        "ban": _ban,
        "clear": _clear,
        "guide": _guide,
        "ask": manual.hand_out_infeasible,
        "tell": manual.record_outcome,
        "stop": request_stop,
    }
    for message in state.writer.messages():
        try:
            answer = handlers[message.kind](state, **json.loads(message.body["json"]))
        except InputError as error:
            answer = {"error": str(error)}
        state.extras.answers[message.id] = json.dumps(answer)


def _add(state: RunState, **fields: Any) -> Body:
    ledger, written = state.ledger, WrittenIdea(**fields)
    change = None
    if written.diff and not state.run.spec.fitness.manual:
        before = state.task.baseline
        try:
            change = before, written.applied(state.task, before)
        except EditError:
            before = ledger.snapshot(ledger.candidates[state.run.verdict.candidate].snapshot)
            change = before, written.applied(state.task, before)
    idea = record_idea(ledger, written, "added", PERSONAL_PRIORITY)
    if change:
        implement(ledger, idea, *change, state.run.spec.knobs)
    log.info(f"{idea.id} was added: {idea.title}")
    return {"idea": idea.id, "title": idea.title, "status": ledger.ideas[idea.id].status}


def _ban(state: RunState, idea: str) -> Body:
    banned = state.ledger.mark(find_idea(state.ledger, idea).id, "banned", "A person banned it.")
    log.info(f"{banned.id} was banned: {banned.title}")
    if (
        banned.id in (each.id for each in state.ledger.ideas_in(state.run.verdict.candidate))
        and state.run.verdict.gains
    ):
        note = f"The winner carries {banned.id}, which was banned afterwards. Resume the run to choose another."
        state.update(verdict=replace(state.run.verdict, notes=(*state.run.verdict.notes, note)))
    return {"idea": banned.id, "title": banned.title, "status": banned.status}


def _clear(state: RunState, idea: str) -> Body:
    cleared = flags.clear(state.ledger, find_idea(state.ledger, idea))
    log.info(f"{cleared.id} was cleared: {cleared.title}")
    return {"idea": cleared.id, "title": cleared.title, "status": cleared.status, "run_status": state.run.status}


def _guide(state: RunState, text: str | None) -> Body:
    state.update(guidance=(*state.run.guidance, text) if text else ())
    return {"guidance": list(state.run.guidance)}


def find_idea(ledger: Ledger, name: str) -> Idea:
    found = [idea for idea in ledger.ideas.values() if name.casefold() in (idea.id, idea.title.casefold())]
    if len(found) > 1:
        raise InputError(f"Several ideas have that title. Name one by its id: {', '.join(idea.id for idea in found)}.")
    if not found and re.fullmatch(r"[a-z]?[0-9]+", name.casefold()):
        ids = {0: "The run has none yet", 1: "The run has only i1"}.get(len(ledger.ideas))
        raise InputError(f"There is no idea {name!r}. {ids or f'The ids go from i1 to i{len(ledger.ideas)}'}.")
    if not found:
        raise InputError(f"There is no idea {name!r}.{nearest(name, (idea.title for idea in ledger.ideas.values()))}")
    return found[0]
