"""What the learned proxy reads in an idea. It never looks at a trial's outcome."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from evolve.core.records import Trial
from evolve.evaluators.proxy.ranks import Array, standing

MAX_CHARACTERS = 4000  # of a text or a diff; the rest is not read
_MAX_WORDS = 120
_CODE = 0.5
_STEM = 6  # letters of a word that count, so that "embedding" meets "embeddings"

_WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
_NUMBER = r"(\d{1,20}(?:\.\d{1,20})?(?:e-?\d{1,2})?)"
_FROM_TO = re.compile(rf"{_NUMBER}[a-z%]? ?(?:to|->|=>|→) ?{_NUMBER}")
_DIRECTION = re.compile(
    r"\b(?:(?P<up>increas|rais|widen|wider|larger|more|doubl|higher|longer|deeper|expand|add|bigger|boost)"
    r"|decreas|reduc|lower|shrink|smaller|halv|half|less|fewer|narrow|shorter|remov|disabl|drop|no\b|tighten)"
)

# Prior standard deviations of the traits' weights, in standard deviations of the outcome's rank.
_LENGTH, _UP_OR_DOWN, _NUDGE, _DIFF_SIZE, _FORECAST = 0.25, 0.2, 0.22, 0.1, 1.0


class Features:
    """Compares ideas with a fixed list of trials."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._words = _Vocabulary([_words(trial.text) for trial in trials])
        self._code = _Vocabulary([_code(trial.diff) for trial in trials])
        self._gains = [trial.expected_gain for trial in trials if trial.expected_gain is not None]
        self._chances = [trial.chance for trial in trials if trial.chance is not None]
        self._sizes = [_diff_size(trial.diff) for trial in trials if trial.diff]
        self._centre = np.mean([_wording(trial.text) for trial in trials], axis=0)
        self._traits = self._traits_of(trials)

    def similarity(self, ideas: Sequence[Trial]) -> tuple[Array, Array]:
        """The cosine of their texts plus half that of their changed code: ideas by trials, and each with itself."""
        code = [_code(idea.diff) for idea in ideas]
        cosines = self._words.cosines([_words(idea.text) for idea in ideas])
        if self._sizes:
            cosines += _CODE * self._code.cosines(code)
        return cosines, np.array([1 + _CODE * bool(terms) for terms in code])

    def traits(self, ideas: Sequence[Trial]) -> tuple[Array, Array]:
        """A linear kernel over wording, size and forecast: ideas by trials, and each idea with itself."""
        traits = self._traits_of(ideas)
        return traits @ self._traits.T, (traits**2).sum(axis=1)

    def _traits_of(self, ideas: Sequence[Trial]) -> Array:
        sizes = [_diff_size(idea.diff) if idea.diff else None for idea in ideas]
        return np.column_stack(
            [
                np.array([_wording(idea.text) for idea in ideas]) - self._centre,
                _DIFF_SIZE * math.sqrt(12) * _centred(sizes, self._sizes),
                _FORECAST * _centred([idea.expected_gain for idea in ideas], self._gains),
                _FORECAST * _centred([idea.chance for idea in ideas], self._chances),
            ]
        )


class _Vocabulary:
    """TF-IDF in which a term that no trial has still makes an idea less like all of them.

    scikit-learn's would hold the coordinator up for a second on import, and cost more than the rest of a prediction.
    """

    def __init__(self, documents: list[frozenset[str]]) -> None:
        counts = Counter(chain.from_iterable(documents))
        self._columns = {term: column for column, term in enumerate(sorted(counts))}
        held = np.array([*map(counts.get, self._columns), 0])  # the last column is for every unknown term
        self._rarity = 1 + np.log((1 + len(documents)) / (1 + held))
        self._known = self._weighted(documents).T.tocsr()

    def cosines(self, documents: list[frozenset[str]]) -> Array:
        return np.asarray((self._weighted(documents) @ self._known).toarray())

    def _weighted(self, documents: list[frozenset[str]]) -> Any:
        from scipy.sparse import csr_array

        unknown, sizes = len(self._columns), [len(terms) for terms in documents]
        columns = np.array([self._columns.get(term, unknown) for terms in documents for term in sorted(terms)], np.intp)
        rows, weights = np.repeat(np.arange(len(documents)), sizes), self._rarity[columns]
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return csr_array((weights, columns, np.cumsum([0, *sizes])), shape=(len(documents), unknown + 1))


def _centred(values: Sequence[float | None], among: Sequence[float]) -> Array:
    """Standings from -0.5 to 0.5, with 0 for what is not known."""
    if not among:
        return np.zeros(len(values))
    known = np.array([value is not None for value in values])
    return np.asarray(known * (standing([value or 0.0 for value in values], among) - 0.5))


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    words = _WORD.findall(text[:MAX_CHARACTERS].casefold())[:_MAX_WORDS]
    return frozenset(word[:_STEM] if word.isalpha() else word for word in words)


def _changed_lines(diff: str) -> list[str]:
    lines = diff[:MAX_CHARACTERS].splitlines()
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]


def _diff_size(diff: str) -> float:
    return diff.count("\n+") + diff.count("\n-")


@lru_cache(maxsize=1024)
def _code(diff: str) -> frozenset[str]:
    return frozenset(line[0] + word for line in _changed_lines(diff) for word in _words(line))


@lru_cache(maxsize=1024)
def _wording(text: str) -> tuple[float, float, float]:
    """Of the title: its length, whether it turns something up or down, and whether it only moves a number."""
    title = text[:MAX_CHARACTERS].partition("\n")[0].casefold()
    if nudge := _FROM_TO.search(title):
        direction = float(np.sign(float(nudge[2]) - float(nudge[1])))
    elif verb := _DIRECTION.search(title):
        direction = 1 if verb["up"] else -1
    else:
        direction = 0
    return _LENGTH * math.log1p(len(_WORD.findall(title))), _UP_OR_DOWN * direction, _NUDGE * bool(nudge)
