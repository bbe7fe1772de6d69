"""Whether a proxy's stored predictions have earned it a say.

The test is a rank correlation of prediction and outcome, once both are rid of what needs no text: the baseline's
prediction, and the passing of time.
Filtering cannot flatter it: ideas are chosen by prediction, never by outcome, so a useless proxy still scores zero.
It does narrow the range of a good one, which is why keeping the say takes less evidence than earning it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evolve.core.records import Prediction
from evolve.core.view import LedgerView
from evolve.evaluators.proxy.experience import Experience, IdeaResult
from evolve.evaluators.proxy.ranks import crashes_last, evidence, spearman, standing
from evolve.task.spec import Fitness

_WINDOW = 80  # the latest outcomes that count, so that old merit runs out
_MIN_OUTCOMES = 12
_EARN, _KEEP = 2.33, 1.0  # standard errors; strict, because the test is made again after every outcome


@dataclass(frozen=True)
class Skill:
    """How the latest predictions fared. The correlations are with the outcome, a crash ranked last."""

    outcomes: int = 0
    spearman: float | None = None
    baseline_spearman: float | None = None
    beyond_baseline: float | None = None

    def earns_say(self, has_say: bool) -> bool:
        enough = self.outcomes >= _MIN_OUTCOMES
        return enough and evidence(self.beyond_baseline, self.outcomes - 2) >= (_KEEP if has_say else _EARN)


@dataclass(frozen=True)
class ProxyRecord:
    trusted: bool
    predictions: int
    skill: Skill
    filtered: int
    random_share: int


def skill(predictions: Mapping[str, Prediction], results: Mapping[str, IdeaResult]) -> Skill:
    latest = (idea for idea in islice(reversed(list(results)), _WINDOW) if idea in predictions)
    judged = [predictions[idea] for idea in latest if has_opinion(predictions[idea])]
    if not judged:
        return Skill()
    outcomes = crashes_last([results[prediction.id].change for prediction in judged])
    effects, failures, baselines = np.array([(each.effect, each.failure, each.baseline) for each in judged]).T
    worth = standing(effects) * (1 - failures)
    beyond = spearman(worth, outcomes, given=[baselines, range(len(judged))])
    return Skill(len(judged), spearman(worth, outcomes), spearman(baselines, outcomes), beyond)


def has_opinion(prediction: Prediction) -> bool:
    """False for what the learned proxy says while it has nothing to learn from: zeros, and a prior chance of failing.

    A user's proxy gives no chance of failing, and its zero is an opinion.
    """
    return any((prediction.effect, prediction.spread, prediction.baseline)) or not prediction.failure


def had_say(ledger: LedgerView) -> bool:
    """Whether the proxy had its say when it last spoke."""
    latest = next(reversed(ledger.predictions.values()), None)
    return bool(latest and latest.trusted)


def proxy_record(ledger: LedgerView, fitness: Fitness) -> ProxyRecord:
    """The proxy's record so far. Changes nothing."""
    experience = Experience(ledger, fitness)
    experience.follow()
    measured = skill(ledger.predictions, experience.results)
    return ProxyRecord(
        trusted=measured.earns_say(had_say(ledger)),
        predictions=len(ledger.predictions),
        skill=measured,
        filtered=ledger.count("filtered"),
        random_share=sum(idea.random_share for idea in ledger.ideas.values()),
    )
