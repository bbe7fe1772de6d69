"""Predicts each idea before it runs, and lets the proxy order and filter the queue once it has earned that."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from numbers import Real

from evolve.core.ledger import Ledger
from evolve.core.pace import paced
from evolve.core.records import Idea, Prediction, Trial, number
from evolve.core.text import one_line
from evolve.errors import RunError
from evolve.evaluators.proxy.experience import Experience, ProxyInput, idea_text
from evolve.evaluators.proxy.model import WINDOW, Estimate, Proxy
from evolve.evaluators.proxy.ranks import standing
from evolve.evaluators.proxy.trust import Skill, had_say, has_opinion, skill
from evolve.task.spec import TaskSpec

RANDOM_SHARE = 0.2
_AT_FULL_SHARE = 50  # ideas; of later ones half as many are drawn, since each may cost an execution that was not needed
_MOST_FILTERED = 0.6
_REMEMBERED = 1024  # proposals, whose diffs are slow to make and may be large
_REFERENCE = 100  # an idea is placed among this many of the latest, since the queue itself may hold only one


class Triage:
    """`proxy` is the user's own: a function of a `ProxyInput` that returns a number, higher for a better idea."""

    def __init__(
        self,
        ledger: Ledger,
        spec: TaskSpec,
        history: Sequence[Trial],
        seed: int,
        proxy: Callable[[ProxyInput], object] | None = None,
    ) -> None:
        self._ledger = ledger
        self._seed = seed
        self._own = None if proxy is None else lru_cache(_REMEMBERED)(partial(_consult, proxy))
        # The proxy predicts the first objective alone, and an idea that is poor there may be good at another.
        self._may_filter = len(spec.fitness.objectives) == 1
        self._history = list(history[-WINDOW:])
        self._experience = Experience(ledger, spec.fitness)
        self._proposal = lru_cache(_REMEMBERED)(self._describe)
        self._model: Proxy | None = None
        self._estimates: dict[str, Estimate] = {}  # that model's, by idea
        self._skill = Skill()
        self._has_say = had_say(ledger)
        self._seen = (-1, 0, 0, 0)
        self._unlearned = math.inf

    def update(self) -> None:
        """Catch up with the ledger. Raises `RunError` if the user's proxy fails."""
        ledger = self._ledger
        now = (len(ledger.finished), ledger.count("screened-out"), len(ledger.ideas), len(ledger.edits))
        if now == self._seen:
            return
        new = [f"i{n + 1}" for n in range(self._seen[2], now[2])]
        edited = [ledger.edits[f"d{n + 1}"].idea for n in range(self._seen[3], now[3])]
        self._seen = now
        for idea in new:
            self._draw(ledger.ideas[idea])
        self._unlearned += self._experience.follow()
        if self._review_is_due():
            self._review()
        else:
            self._assess([ledger.ideas[idea] for idea in dict.fromkeys(new + edited)])

    def _draw(self, idea: Idea) -> None:
        share = RANDOM_SHARE if number(idea.id) <= _AT_FULL_SHARE else RANDOM_SHARE / 2
        if random.Random(f"random share {self._seed} {idea.id}").random() < share and not idea.random_share:
            self._ledger.put(replace(idea, random_share=True))

    def _review_is_due(self) -> bool:
        """A review costs in proportion to the trials and to the queue, so it comes as much more rarely."""
        trials = min(WINDOW, len(self._history) + len(self._experience.results))
        waiting = self._ledger.count("proposed") + self._ledger.count("ready")
        return self._unlearned >= max(1, trials // 25, trials**2 // 3000, waiting // 10)

    def _review(self) -> None:
        """Learn from the new outcomes, decide on the say, and assess the whole queue again."""
        self._unlearned, self._model, self._estimates = 0, None, {}
        self._skill = skill(self._ledger.predictions, self._experience.results)
        self._has_say = self._skill.earns_say(self._has_say)
        if not self._has_say:
            for idea in self._ledger.queue("filtered"):
                self._ledger.mark(idea.id, "ready" if self._ledger.edits_of(idea.id) else "proposed")
        self._assess(self._ledger.queue("ready") + self._ledger.queue("proposed"))

    def _assess(self, ideas: list[Idea]) -> None:
        waiting = [idea for idea in ideas if idea.status in ("proposed", "ready")]
        self._predict([idea for idea in waiting if not self._has_run(idea)])
        if not self._has_say:
            for idea in waiting:
                self._prioritise(idea, 0.0)
        elif predicted := [idea for idea in waiting if idea.id in self._ledger.predictions]:
            self._steer(predicted)

    def _has_run(self, idea: Idea) -> bool:
        """Whether anything of it was sent to be executed, after which its prediction must stand."""
        candidates = (self._ledger.carriers_introducing(edit.id) for edit in self._ledger.edits_of(idea.id))
        return any(self._ledger.executions_of(candidate.id) for carriers in candidates for candidate in carriers)

    def _predict(self, ideas: list[Idea]) -> None:
        if texts := {idea.id: idea_text(idea) for idea in ideas if idea.id not in self._estimates}:
            self._estimates.update(zip(texts, self._learned().predict(list(texts.values())), strict=True))
        for idea in paced(ideas, "Rating the ideas"):
            prediction = self._prediction(idea, self._estimates[idea.id])
            if prediction != self._ledger.predictions.get(idea.id):
                self._ledger.put(prediction)

    def _prediction(self, idea: Idea, estimate: Estimate) -> Prediction:
        if self._own:
            merit = self._own(self._proposal(idea.id, self._latest_edit(idea)))
            return Prediction(idea.id, merit, 0.0, 0.0, estimate.baseline, self._has_say)
        return Prediction(idea.id, estimate.effect, estimate.spread, estimate.failure, estimate.baseline, self._has_say)

    def _learned(self) -> Proxy:
        if self._model is None:
            self._model = Proxy(self._history + self._experience.trials(WINDOW))
        return self._model

    def _steer(self, ideas: list[Idea]) -> None:
        """Order these ideas, and filter a share of ideas that grows with the proxy's skill."""
        own = [self._ledger.predictions[idea.id] for idea in ideas]
        latest = filter(has_opinion, islice(reversed(self._ledger.predictions.values()), _REFERENCE))
        reference = list({prediction.id: prediction for prediction in (*latest, *own)}.values())
        places = dict(zip((prediction.id for prediction in reference), self._places(reference), strict=True))
        cut = min(_MOST_FILTERED, self._skill.beyond_baseline or 0) if self._may_filter else 0
        for idea in ideas:
            place = places[idea.id]
            if place < cut and not (idea.must_run or idea.is_urgent or self._has_run(idea)):
                self._ledger.mark(idea.id, "filtered", f"proxy-scored: ranked below {1 - place:.0%} of recent ideas")
            else:
                # At the back of a queue that never empties, the random share would never run.
                self._prioritise(idea, 1.0 if idea.random_share else 2 * place - 1)

    def _places(self, predictions: list[Prediction]) -> list[float]:
        """From 0 to 1. The learned proxy's baseline is taken out, or a lean spell would have it filter everything."""
        merits = standing([each.effect if self._own else each.effect - each.baseline for each in predictions])
        return list(map(float, standing(merits * [1 - each.failure for each in predictions])))

    def _prioritise(self, idea: Idea, priority: float) -> None:
        if not idea.is_urgent and idea.priority != priority:
            self._ledger.put(replace(idea, priority=priority))

    def _latest_edit(self, idea: Idea) -> str | None:
        edits = self._ledger.edits_of(idea.id)
        return edits[-1].id if edits else None

    def _describe(self, idea: str, edit: str | None) -> ProxyInput:
        return ProxyInput.of(self._ledger, self._ledger.ideas[idea], self._ledger.edits[edit] if edit else None)


def _consult(proxy: Callable[[ProxyInput], object], proposal: ProxyInput) -> float:
    name, title = getattr(proxy, "__name__", type(proxy).__name__), one_line(proposal.title, 80)
    try:
        value = proxy(proposal)
        merit = float(value) if isinstance(value, Real) else math.nan
    except (Exception, SystemExit) as error:  # the edge of the user's code, which may raise anything
        raise RunError(f"The proxy {name!r} failed on the idea {title!r}: {type(error).__name__}: {error}") from error
    if not math.isfinite(merit):
        shown = one_line(repr(value), 80)
        raise RunError(f"The proxy {name!r} must return a finite number, but gave {shown} for the idea {title!r}.")
    return merit
