"""Stores the search's conclusions, so that readers of a run need no model of their own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from evolve.core.attempts import attempt
from evolve.core.phase import Stop
from evolve.core.records import Credit
from evolve.loop.state import RunState
from evolve.search.search import Search

_STOPS = {
    Stop.SPENT: "The budget of executions is spent.",
    Stop.SPARED: (
        "The search has spent its share of the executions, and confirmation needed fewer than were kept for it."
    ),
    Stop.EXHAUSTED: "There is nothing left to try.",
}


def publish(state: RunState, search: Search) -> None:
    state.update(verdict=search.verdict(), phase=search.phase)
    state.extras.credits = _by_idea([*search.credits(), *told_credits(state)])


def stop_reason(search: Search) -> str | None:
    """In words for the user. `None` while the search goes on, or if it stopped on another's order."""
    return _STOPS.get(search.stop) if search.stop else None


def add_credits(state: RunState, credits: Iterable[Credit], shares: Mapping[str, float] | None = None) -> None:
    """Replace these credits and shares, and keep the others."""
    earlier = state.extras.credits or state.store.credits(state.run).values()
    merged, shares = _by_idea([*earlier, *credits]), shares or {}
    state.extras.credits = [replace(credit, share=shares.get(credit.id, credit.share)) for credit in merged]


def told_credits(state: RunState) -> list[Credit]:
    """Ideas that a person measured, once, within a scripted run. Their noise is unknown, so they get no interval."""
    ledger, objective = state.ledger, state.run.spec.fitness.objectives[0]
    ideas = (ledger.ideas_in(e.candidate)[-1].id for e in ledger.finished if e.purpose == "manual")
    attempts = {idea: attempt(ledger, objective, idea) for idea in ideas}
    return [Credit(idea, "estimated", tried.change) for idea, tried in attempts.items() if tried]


def _by_idea(credits: list[Credit]) -> list[Credit]:
    return list({credit.id: credit for credit in credits}.values())
