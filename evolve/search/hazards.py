"""Predicts whether a candidate will fail or violate a constraint."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from evolve.evaluators.surrogate import Inputs, Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.genome import Space
from evolve.operators.recombine import Mask
from evolve.search.evidence import Evidence, Tally

_FLAKY = 0.1  # the rate of failures from which an edit is blamed for them
_MARGIN = 2.5  # standard deviations of a noisy constraint that a winner keeps clear of its bound


class Failures:
    """The surrogate, fitted to whether executions ran through.

    It sees only candidates whose edits all work elsewhere, and so learns of bad combinations and bad knob values.
    An edit that has never run through needs no model.
    """

    def __init__(self, evidence: Evidence, space: Space, candidates: Sequence[str], earlier: "Failures | None") -> None:
        genomes = space.encode(candidates)
        unproven = [root not in evidence.working for root in space.roots]
        rows = np.flatnonzero(~genomes.masks[:, unproven].any(axis=1)).tolist()
        tallies = [evidence.tallies[candidates[row]] for row in rows]
        genomes = genomes.take(rows)
        self.culprits = _culprits(genomes.masks, tallies)
        innocent = np.flatnonzero(~genomes.masks[:, self.culprits].any(axis=1)).tolist()
        self._model: Surrogate | None = None
        if any(tallies[row].failures for row in innocent):
            outcomes = [[0.0] * len(tallies[row].results) + [-1.0] * tallies[row].failures for row in innocent]
            inputs = space.inputs(genomes.take(innocent))
            self._model = Surrogate.fit_rates(inputs, outcomes, earlier._model if earlier else None)

    def tainted(self, masks: Mask) -> Mask:
        """Which carry an edit that seems to fail on some seeds."""
        return np.asarray(masks[:, self.culprits].any(axis=1))

    def risk(self, inputs: Inputs) -> Floats:
        if self._model is None:
            return np.zeros(len(inputs.loads))
        return np.clip(-self._model.mean(inputs), 0, 1)


def _culprits(masks: Mask, tallies: Sequence[Tally]) -> list[int]:
    """The columns that best explain why some candidates both ran through and failed.

    One is blamed for as long as failures are common with it and rare without it. The search then goes on without
    it, which clears it if the failures go on too.
    """
    failures = np.array([tally.failures for tally in tallies])
    runs = failures + [len(tally.results) for tally in tallies]
    culprits: list[int] = []
    while (suspects := masks[(failures > 0) & (failures < runs)].any(axis=0)).any():
        failed, ran = failures @ masks, runs @ masks
        inside, outside = failed / np.maximum(ran, 1), (failures.sum() - failed) / (runs.sum() - ran)
        suspects &= (failed >= 2) & (inside >= _FLAKY) & (outside <= inside / 4)
        if not suspects.any():
            break
        likelihood = ran * _minus_entropy(inside) + (runs.sum() - ran) * _minus_entropy(outside)
        culprits.append(int(np.where(suspects, likelihood, -np.inf).argmax()))
        rest = ~masks[:, culprits[-1]]
        masks, failures, runs = masks[rest], failures[rest], runs[rest]
    return culprits


def _minus_entropy(rates: Floats) -> Floats:
    return np.asarray(xlogy(rates, rates) + xlogy(1 - rates, 1 - rates))


class Limit:
    """The surrogate, fitted to the room that candidates leave under one constraint."""

    def __init__(self, inputs: Inputs, rooms: list[list[float]], exact: bool, earlier: "Limit | None") -> None:
        self._model: Surrogate = Surrogate.fit(inputs, rooms, exact, earlier._model if earlier else None)
        self._noise = 0.0 if exact else self._model.variances.noise
        seen = np.array([room for row in rooms for room in row])
        # Under `tests_failed <= 0` every good candidate lies on the bound itself.
        edge = seen[seen < 0].max(initial=-self._model.warp.spread * 1e3) / 2 if seen.max() == 0 else 0.0
        self._edge = float(self._model.warp.forward(np.array([edge]))[0])

    def room(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The predicted room, and the standard deviation of one execution around it."""
        projection = self._model.project(inputs)
        return projection.mean - self._edge, np.sqrt(projection.variance + self._noise + 1e-12)

    def clear(self, inputs: Inputs) -> Floats:
        """Negative for those so near the bound that some seed will cross it. Row 0 is the baseline."""
        if not self._noise:
            return np.zeros(len(inputs.loads))
        room, deviation = self._model.mean(inputs) - self._edge, np.sqrt(self._noise)
        return np.asarray(
            room - (_MARGIN * deviation if room[0] < 0 else min(_MARGIN * deviation, room[0] - deviation))
        )
