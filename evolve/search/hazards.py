"""Predicts whether a candidate will fail or violate a constraint."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from evolve.evaluators.surrogate import Inputs, Observations, Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.genome import Mask, Space
from evolve.search.context import SearchContext
from evolve.search.evidence import Tally
from evolve.search.reliability import Reliability


class Failures:
    """The surrogate, fitted to whether executions ran through.

    It sees only candidates whose edits all work elsewhere, and so learns of bad combinations and bad knob values.
    An edit that has never run through needs no model.
    """

    def __init__(
        self, context: SearchContext, space: Space, candidates: Sequence[str], earlier: "Failures | None"
    ) -> None:
        self.culprits: list[int] = []
        self._model: Surrogate | None = None
        evidence = context.evidence
        if not any(evidence.tallies[candidate].failures for candidate in candidates):
            return
        genomes = space.encode(candidates)
        unproven = [root not in evidence.working for root in space.roots]
        rows = np.flatnonzero(~genomes.masks[:, unproven].any(axis=1)).tolist()
        rows = [row for row in rows if evidence.ran(candidates[row]) or evidence.tallies[candidates[row]].failures]
        tallies = [evidence.tallies[candidates[row]] for row in rows]
        genomes = genomes.take(rows)
        proof = context.config.proof_beside_flakiness * evidence.reliability.flaky
        self.culprits = _culprits(genomes.masks, tallies, context.config.fragile_rate, proof)
        innocent = np.flatnonzero(~genomes.masks[:, self.culprits].any(axis=1)).tolist()
        outcomes = [_outcomes(tallies[row], evidence.reliability) for row in innocent]
        if any(map(any, outcomes)):
            inputs = space.inputs(genomes.take(innocent))
            self._model = Surrogate.fit_rates(inputs, outcomes, earlier._model if earlier else None)

    def tainted(self, masks: Mask) -> Mask:
        """Which rows carry an edit that seems to fail on some seeds."""
        return np.asarray(masks[:, self.culprits].any(axis=1))

    def risk(self, inputs: Inputs) -> Floats:
        if self._model is None:
            return np.zeros(len(inputs.loads))
        return np.clip(-self._model.mean(inputs), 0, 1)


def _outcomes(tally: Tally, reliability: Reliability) -> list[float]:
    """0 for each execution that ran through, and -1 for each failure that is the candidate's own."""
    passes, failures = len(tally.results), tally.failures
    return [0.0] * passes + [0.0 if reliability.excuses(failures, passes) else -1.0] * failures


def _culprits(masks: Mask, tallies: Sequence[Tally], fragile_rate: float, proof: float) -> list[int]:
    """The columns that best explain why some candidates both ran through and failed.

    An edit is blamed for as long as failures are common with it and rare without it. The search then avoids that
    edit. If candidates fail without it too, it is no longer blamed. Blame must raise the log-likelihood by `proof`.
    """
    failures = np.array([tally.failures for tally in tallies])
    runs = failures + [len(tally.results) for tally in tallies]
    culprits: list[int] = []
    while (suspects := masks[(failures > 0) & (failures < runs)].any(axis=0)).any():
        failed, ran = failures @ masks, runs @ masks
        inside, outside = failed / np.maximum(ran, 1), (failures.sum() - failed) / (runs.sum() - ran)
        likelihood = ran * _minus_entropy(inside) + (runs.sum() - ran) * _minus_entropy(outside)
        suspects &= (failed >= 2) & (inside >= fragile_rate) & (outside <= inside / 4)
        suspects &= likelihood >= proof + runs.sum() * _minus_entropy(failures.sum() / runs.sum())
        if not suspects.any():
            break
        culprits.append(int(np.where(suspects, likelihood, -np.inf).argmax()))
        rest = ~masks[:, culprits[-1]]
        masks, failures, runs = masks[rest], failures[rest], runs[rest]
    return culprits


def _minus_entropy(rates: Floats) -> Floats:
    return np.asarray(xlogy(rates, rates) + xlogy(1 - rates, 1 - rates))


class Limit:
    """The surrogate, fitted to the room that candidates leave under one constraint."""

    def __init__(self, inputs: Inputs, rooms: list[list[float]], exact: bool, earlier: "Limit | None") -> None:
        self._model: Surrogate = Surrogate.fit(inputs, Observations(rooms, exact), earlier._model if earlier else None)
        self._noise = 0.0 if exact else self._model.variances.noise
        seen = np.array([room for row in rooms for room in row])
        # Under `tests_failed <= 0`, every good candidate lies on the bound itself. The edge then goes halfway to the
        # mildest violation, so that those candidates do not look risky.
        edge = seen[seen < 0].max(initial=-self._model.warp.spread * 1e3) / 2 if seen.max() == 0 else 0.0
        self._edge = float(self._model.warp.forward(np.array([edge]))[0])

    def room(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The predicted room, and the standard deviation of one execution around it."""
        projection = self._model.project(inputs)
        return projection.mean - self._edge, np.sqrt(projection.variance + self._noise + 1e-12)

    def clear(self, inputs: Inputs, margin: float) -> Floats:
        """Negative for the rows within `margin` standard deviations of the bound, which some seed will cross.

        A baseline (row 0) that meets the constraint is never ruled out: the margin shrinks to fit it.
        """
        if not self._noise:
            return np.zeros(len(inputs.loads))
        room, deviation = self._model.mean(inputs) - self._edge, np.sqrt(self._noise)
        return np.asarray(room - (margin * deviation if room[0] < 0 else min(margin * deviation, room[0] - deviation)))
