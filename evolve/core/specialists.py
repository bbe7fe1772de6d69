"""Finds the *specialists*: candidates that are the best on some of a scorer's examples."""

from collections.abc import Callable
from statistics import fmean

from evolve.core.attempts import SEARCHED
from evolve.core.objectives import Objective
from evolve.core.records import BASELINE, number
from evolve.core.view import LedgerView

_REMEMBERED = 100  # the latest candidates; an older one stays only while it is the best on some example
_REPEATS = 10  # the latest scores of one candidate on one example


class Specialists:
    """An example's score is better in the direction of the first objective."""

    def __init__(self, ledger: LedgerView, objective: Objective) -> None:
        self._ledger, self._sign = ledger, objective.sign
        self._scores: dict[str, dict[str, list[float]]] = {}  # by candidate, then by example; higher is better
        self._seen = 0
        self._has_examples = True

    def beside(self, base: str, allowed: Callable[[str], bool], count: int) -> dict[str, list[str]]:
        """Up to `count` candidates, each with the examples on which it is the best and beats `base`.

        The one with most such examples comes first, and an example is credited to one candidate only.
        """
        self._follow()
        means = {
            candidate: {example: fmean(values) for example, values in scores.items()}
            for candidate, scores in self._scores.items()
            if candidate == base or allowed(candidate)
        }
        best: dict[str, float] = {}
        for example, score in (pair for scores in means.values() for pair in scores.items()):
            best[example] = max(score, best.get(example, score))
        open_examples = {example for example, score in means.get(base, {}).items() if score < best[example]}
        ranked = sorted(means, key=lambda candidate: (-fmean(means[candidate].values()), number(candidate)))
        if old := set(list(self._scores)[:-_REMEMBERED]):
            for candidate in old - {BASELINE, base, *_cover(ranked, means, best, set(best), _REMEMBERED)}:
                del self._scores[candidate]
        return _cover(ranked, means, best, open_examples, count)

    def _follow(self) -> None:
        """Logs are slow to read back, so none is read once the baseline's first has shown no examples."""
        for execution in self._ledger.finished[self._seen :]:
            if self._has_examples and execution.status == "ok" and execution.purpose in SEARCHED:
                for example, score in self._ledger.log(execution.id).examples.items():
                    scores = self._scores.setdefault(execution.candidate, {})
                    scores[example] = [*scores.get(example, ()), self._sign * score][-_REPEATS:]
                self._has_examples = bool(self._scores) or execution.candidate != BASELINE
        self._seen = len(self._ledger.finished)


def _cover(
    ranked: list[str], means: dict[str, dict[str, float]], best: dict[str, float], examples: set[str], count: int
) -> dict[str, list[str]]:
    wins = {candidate: {e for e in examples if means[candidate].get(e) == best[e]} for candidate in ranked}
    chosen: dict[str, list[str]] = {}
    while examples and len(chosen) < count:
        candidate = max(wins, key=lambda candidate: len(wins[candidate] & examples))
        chosen[candidate] = sorted(wins[candidate] & examples)
        examples -= wins[candidate]
    return chosen
