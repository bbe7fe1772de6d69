"""Blind review of a run's ideas, by people through a sheet or by a model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evolve.api.files import write_file
from evolve.core.jobs import Reply, Request
from evolve.core.records import Call, Review, Transcript
from evolve.core.settings import Model
from evolve.core.text import one_line
from evolve.errors import InputError, RunError
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.study import blind, model_review
from evolve.study.gap import Stage

_PATIENCE = 5  # unusable replies in a row
_MAX_NAME = 200


def write_sheet(name: str, stage: Stage, path: str | Path, *, db: str | None = None) -> dict[str, Any]:
    """Write a sheet for people to fill in. It never replaces a file, which may hold someone's scores."""
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"The sheet's name must end in .csv, and {path} does not.")
    with Store(db) as store:
        run = store.run(name)
        cards = _cards(store, run, stage)
    write_file(Path(path), blind.sheet(run, stage, cards).encode("utf-8-sig"), replace=False)
    return {"path": str(path), "ideas": len(cards)}


def read_sheet(name: str, stage: Stage, path: str | Path, reviewer: str, *, db: str | None = None) -> dict[str, Any]:
    """Store all of a sheet's scores, or none. A score that this reviewer has since changed replaces the earlier one."""
    reviewer = _reviewer(reviewer)
    with Store(db) as store:
        run = store.run(name)
        reviews = blind.read_sheet(Path(path), run, store.ledger(run), stage, reviewer)
        if not reviews:
            raise InputError(f"{path} holds no scores. Fill in numbers from {blind.LOWEST} to {blind.HIGHEST}.")
        earlier = _earlier(store, run, stage, reviewer, model_labelled=False)
        store.add_reviews(run, reviews)
    added = sum((review.idea, review.metric) not in earlier for review in reviews)
    changed = sum(earlier.get((review.idea, review.metric), review.score) != review.score for review in reviews)
    notes = [f"Scores that replaced earlier ones by this reviewer: {changed}."] if changed else []
    return {"reviewer": reviewer, "model_labelled": False, "added": added, "notes": notes}


def ask_model(
    name: str,
    stage: Stage,
    model: str,
    *,
    base_url: str | None = None,
    db: str | None = None,
    progress: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """One call for each idea that this model has not rated yet. Each is stored as it returns."""
    reviewer = _reviewer(model)
    with Store(db) as store:
        run = store.run(name)
        rated = {idea for idea, _ in _earlier(store, run, stage, reviewer, model_labelled=True)}
        cards = [card for card in _cards(store, run, stage) if card.idea not in rated]
        server = next((known for known in run.settings.models if known.name == reviewer), Model(name=reviewer))
        if server.agent:
            raise InputError(f"{reviewer} is behind a coding agent. A review needs a model on a server.")
        server = server.model_copy(update={"base_url": base_url or server.base_url})
        added = skipped = in_a_row = 0
        for place, card in enumerate(cards, 1):
            stored, problem = _review(store, run, stage, server, card)
            progress(f"Idea {place} of {len(cards)}: {problem or 'rated'}")
            added, skipped, in_a_row = added + stored, skipped + (not stored), 0 if stored else in_a_row + 1
            if in_a_row == min(_PATIENCE, len(cards)):
                raise RunError(f"Model {reviewer} gave no usable review {in_a_row} times in a row. {problem}")
    notes = [f"Ideas left unrated: {skipped}. The same command tries them again."] if skipped else []
    return {"reviewer": reviewer, "model_labelled": True, "added": added, "notes": notes}


def _review(store: Store, run: StoredRun, stage: Stage, model: Model, card: blind.Card) -> tuple[int, str | None]:
    """Ask and store. Returns how many scores that gave, and why, if none."""
    from evolve.llm.client import complete

    messages = model_review.messages(run, stage, card)
    reply = complete(Request("", messages, model), os.environ.get(model.key_variable))
    scores = model_review.read_scores(reply.text) if reply.status == "ok" else None
    problem = None if scores else reply.reason or "The reply does not hold the four scores, each from 1 to 10."
    reviews = [Review(card.idea, model.name, stage, *score, model_labelled=True) for score in (scores or {}).items()]
    store.add_reviews(run, reviews, (_call(model, card, reply, problem), Transcript("", messages, reply.text)))
    if reply.status in ("refused", "paused", "unavailable"):
        raise RunError(f"{problem} The scores so far are stored, and the same command goes on from there.")
    return len(reviews), problem


def _call(model: Model, card: blind.Card, reply: Reply, problem: str | None) -> Call:
    return Call(
        "",
        "review",
        model.name,
        card.idea,
        status="failed" if problem else "ok",
        reason=problem,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        estimated=reply.estimated,
        dollars=reply.dollars or 0.0,
        cached_tokens=reply.cached_tokens,
        seconds=reply.seconds,
    )


def _cards(store: Store, run: StoredRun, stage: Stage) -> list[blind.Card]:
    if stage not in ("before", "after"):
        raise InputError(f"The stage must be 'before' or 'after', not {stage!r}.")
    cards = blind.cards(run, store.ledger(run), stage)
    if not cards:
        raise InputError(f"Run {run.name!r} has no {'executed ' if stage == 'after' else ''}ideas to review yet.")
    return cards


def _reviewer(name: str) -> str:
    if not 0 < len(one_line(name)) <= _MAX_NAME:
        raise InputError(f"A reviewer's name must have 1 to {_MAX_NAME} characters.")
    return one_line(name)


def _earlier(
    store: Store, run: StoredRun, stage: Stage, reviewer: str, model_labelled: bool
) -> dict[tuple[str, str], float]:
    """This reviewer's stored scores, by idea and scale."""
    own = [review for review in store.reviews(run) if review.reviewer == reviewer]
    if any(review.model_labelled != model_labelled for review in own):
        other = "a person" if model_labelled else "a model"
        raise InputError(f"{reviewer!r} has already reviewed this run as {other}, and the two are kept apart.")
    return {(review.idea, review.metric): review.score for review in own if review.stage == stage}
