"""Compares texts by TF-IDF of their words and word pairs."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from evolve.evaluators.proxy.ranks import Array

_MAX_CHARACTERS = 1000  # of a text; the rest is not read, which bounds time and memory
_WORD = re.compile(r"\w\w+")


class Vocabulary:
    """Gives the figures of scikit-learn's `TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)`.

    That would hold the coordinator up for a second on import, and cost more than the rest of a prediction.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        holders = Counter(chain.from_iterable(map(_terms, texts)))
        self._columns = {term: column for column, term in enumerate(holders)}
        self._rarity = 1 + np.log((1 + len(texts)) / (1 + np.array(list(holders.values()))))
        vectors = self._vectors(texts)
        self._known = vectors.T.tocsr()
        self.own_cosines: Array = (vectors @ self._known).toarray()  # between those texts themselves

    def cosines(self, texts: Sequence[str]) -> Array:
        """A row for each of these texts, and a column for each text that the vocabulary was made from."""
        return np.asarray((self._vectors(texts) @ self._known).toarray())

    def _vectors(self, texts: Sequence[str]) -> Any:
        from scipy.sparse import csr_array

        known = self._columns
        entries = [
            (row, known[term], count)
            for row, text in enumerate(texts)
            for term, count in _terms(text).items()
            if term in known
        ]
        rows, columns, counts = np.array(entries, np.intp).reshape(-1, 3).T
        weights = (1 + np.log(counts)) * self._rarity[columns]
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return csr_array((weights, (rows, columns)), shape=(len(texts), len(known)))


@lru_cache(maxsize=1024)
def _terms(text: str) -> dict[str, int]:
    words = _WORD.findall(text[:_MAX_CHARACTERS].lower())
    return dict(Counter([*words, *map(" ".join, pairwise(words))]))
