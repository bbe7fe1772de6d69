"""The surrogate: a Gaussian process over which ideas a candidate carries, and at which knob values.

    level = constant + sum of the ideas' effects + a curve for each knob + interaction + the seed's effect + noise

A *level* is a warped score. Effects, curves and noise have heavy tails: each has a weight on its variance that grows
when the data demand it, so one huge effect or one diverged execution leaves the rest alone. Ideas that set one variable
share their weight, since a variable that matters at one value tends to matter at all. Variances and weights are set by
fixed-point steps on the marginal likelihood.

Shapes: n measured candidates, m candidates to predict, p ideas and features that ideas share, q knobs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from evolve.evaluators.seed_effects import SeedEffects
from evolve.evaluators.warp import BENDS, Floats, Warp

# A knob's curve is a sum of waves with these frequencies, in radians for each step of the knob.
_FREQUENCIES = np.array([0.35, 0.9, 1.7, 3.1])
_AMPLITUDES = np.array([0.6, 0.3, 0.14, 0.04])
_WAVES = 2 * len(_FREQUENCIES)
# Candidates that differ in this many typical ideas have little interaction in common.
_REACH = 3.5
_EFFECT_TAILS, _NOISE_TAILS = 2.5, 16.0  # degrees of freedom of the heavy-tailed (Student's t) priors
# The constant's prior variance is large, so that the data alone decide it.
_CONSTANT = 25.0
_SHARED = 0.3  # the variance of the mean effect of all ideas, as a share of the variance of one effect
_STRAIGHT = 1.0  # a bent warp is chosen only if it beats the straight one by this much log-likelihood
_FEWEST_TO_BEND = (
    4  # candidates. The first idea often gains more than all the rest, which a straight scale would drown.
)
_WARM_STEPS = 3


class Inputs(NamedTuple):
    """Candidates, described by the ideas that they carry and the values of those ideas' knobs."""

    loads: Floats  # (m, p): 0 without the idea, 1 with it as written
    knobs: Floats  # (m, q): in steps from the value as written; 0 without the idea
    owners: NDArray[np.intp]  # (q,): the idea of each knob
    ideas: int | None = None  # how many columns of `loads` are ideas, if features that they share follow
    variables: NDArray[np.intp] | None = None  # (p,): equal for the columns that describe one variable

    def take(self, rows: Sequence[int]) -> "Inputs":
        return self._replace(loads=self.loads[rows], knobs=self.knobs[rows])


class Observations(NamedTuple):
    """What was measured of n candidates, of which the first is the baseline. Higher is better."""

    scores: Sequence[Sequence[float]]  # every score of each candidate
    exact: bool = False  # whether the scores have no noise
    seeds: Sequence[Sequence[int]] | None = None  # the seed of each score
    bounds: Sequence[int] = ()  # the candidates whose one score is only the most that they could have reached


class Variances(NamedTuple):
    effect: float
    interaction: float
    noise: float
    seed: float = 0.0  # what one seed adds to every candidate's level alike


class Stance(NamedTuple):
    """How much interaction between ideas the surrogate expects before it has seen much data."""

    interaction: float  # the interaction's prior variance, as a multiple of the variance of one effect
    steps: int  # the fixed-point steps of a fresh fit; fewer steps keep the variances nearer to their start


# The search uses WARY, because it does better when it trusts an effect only near the candidates in which it was seen.
# Estimates use PLAIN, because assumed interaction would only widen their intervals, so the data have to show it.
WARY, PLAIN = Stance(3.0, 5), Stance(0.1, 12)


class _Features(NamedTuple):
    """Candidates as the prior sees them under the present variances."""

    terms: Floats  # the independent parts that add up to a level, in standard deviations; untried knobs are left out
    places: Floats  # candidates that are near each other here have about the same interaction
    norms: Floats  # (m,): the squared lengths of the places


@dataclass(frozen=True)
class Projection:
    """The posterior mean and variance of some candidates' levels.

    Their posterior covariance is their prior covariance minus `explained @ explained.T`.
    """

    inputs: Inputs
    features: _Features
    mean: Floats  # (m,)
    variance: Floats  # (m,)
    explained: Floats  # (m, n)


class Surrogate:
    """Predicts the level of any combination of ideas. It is fitted on construction.

    `bend` is the warp's bend, or `None` to fit the scores unwarped. `start` holds the variances of an earlier fit to
    go on from.
    """

    def __init__(
        self,
        inputs: Inputs,
        seen: Observations,
        bend: float | None,
        start: Variances | None = None,
        stance: Stance = PLAIN,
    ) -> None:
        self._inputs, self._exact, self._stance = inputs, seen.exact, stance
        # A fit of rates discounts no outliers, because the rare outcome is the very thing that it has to explain.
        self._outliers = bend is not None
        self._tuned = np.flatnonzero(inputs.knobs.any(axis=0))
        self._untried = ~inputs.knobs.any(axis=0)
        self._waves = _waves(inputs.knobs[:, self._tuned])
        self._read(seen, bend)
        self._idea_weights = np.ones(inputs.loads.shape[1])
        self._knob_weights = np.ones(inputs.knobs.shape[1])
        self._row_weights = np.ones(len(seen.scores))
        self.variances = start or Variances(0.1, 0.1, 0.001 if seen.exact else 0.02, 0.0 if seen.exact else 0.05)
        for _ in range(_WARM_STEPS if start else stance.steps):
            self._step(self._solve())
        self._solve()

    @classmethod
    def fit(
        cls, inputs: Inputs, seen: Observations, earlier: "Surrogate | None" = None, stance: Stance = PLAIN
    ) -> "Surrogate":
        """Fit the scores. An `earlier` fit makes this quick, and lends its bend; a fresh fit takes the likeliest."""
        if earlier and earlier._exact == seen.exact:
            return cls(inputs, seen, earlier.warp.bend, earlier.variances, stance)
        bends = BENDS if len(seen.scores) >= _FEWEST_TO_BEND else BENDS[:1]
        return max((cls(inputs, seen, bend, None, stance) for bend in bends), key=cls._likelihood)

    @classmethod
    def fit_rates(cls, inputs: Inputs, outcomes: Sequence[Sequence[float]], earlier: "Surrogate | None") -> "Surrogate":
        """Fit outcomes of 0 and -1 without a warp, so that a predicted level is minus the chance of a -1."""
        return cls(inputs, Observations(outcomes), None, earlier.variances if earlier else None)

    def mean(self, inputs: Inputs) -> Floats:
        return np.asarray(self._centre + self._prior(self._features(inputs), self._measured) @ self._alpha)

    def project(self, inputs: Inputs) -> Projection:
        features = self._features(inputs)
        cross = self._prior(features, self._measured)
        explained = cross @ self._whiten.T
        own = _squares(features.terms)
        if len(knobs := self._moved(inputs)):
            own += _squares(self._curves(inputs, knobs))
        variance = _CONSTANT + self.variances.interaction + own - _squares(explained)
        return Projection(inputs, features, self._centre + cross @ self._alpha, np.maximum(variance, 0), explained)

    def differences(self, these: Inputs, reference: Inputs) -> Projection:
        """The levels of some candidates, less the level of one."""
        there, here = self.project(these), self.project(reference)
        variance = there.variance + here.variance - 2 * self.covariance(there, here)[:, 0]
        mean, explained = there.mean - here.mean, there.explained - here.explained
        return Projection(these, there.features, mean, np.maximum(variance, 0), explained)

    def covariance(self, one: Projection, other: Projection) -> Floats:
        covariance = self._prior(one.features, other.features) - one.explained @ other.explained.T
        if len(knobs := self._moved(other.inputs)):
            covariance += self._curves(one.inputs, knobs) @ self._curves(other.inputs, knobs).T
        return covariance

    def unshrunk(self, differences: Projection, columns: NDArray[np.intp], signs: Floats) -> tuple[Floats, Floats]:
        """The means and variances of ideas' effects, each as if nothing had been assumed of its size.

        The prior pulls every effect toward a typical one, which is wrong for the best ideas. Each of the `differences`
        adds the idea in its column to one candidate, or takes it out where its sign is -1.
        """
        whitened = self._whiten @ (self._inputs.loads[:, columns] != 0)
        precision = np.einsum("ij,ij->j", whitened, whitened) + 1e-12
        missed = 1 - signs * np.einsum("ji,ij->j", differences.explained, whitened)
        pull = (self._whiten @ self._levels) @ whitened / precision
        return signs * differences.mean + missed * pull, differences.variance + missed**2 / precision

    def _read(self, seen: Observations, bend: float | None) -> None:
        self._counts = np.array([len(row) for row in seen.scores])
        rows = np.repeat(np.arange(len(seen.scores)), self._counts)
        self._scores = np.array([score for row in seen.scores for score in row])
        self.warp = Warp() if bend is None else Warp.around(np.bincount(rows, self._scores) / self._counts, bend)
        levels = self.warp.forward(self._scores)
        means = np.bincount(rows, levels) / self._counts
        self._seeds = SeedEffects(rows, levels - means[rows], None if seen.exact else seen.seeds)
        if self._exact:
            self._scores, self._counts = self._scores[np.cumsum(self._counts) - 1], np.ones_like(self._counts)
        self._centre = float(median(means.tolist()))
        self._means = means - self._centre
        self._bounds = list(seen.bounds)
        self._shortfalls = np.zeros(len(means))  # how far below its bound each candidate is taken to lie

    def _solve(self) -> Floats:
        """Condition on the data under the present variances. Returns the interaction's part of the covariance."""
        self._idea_variances = self.variances.effect * self._idea_weights
        self._knob_variances = self._idea_variances[self._inputs.owners] * self._knob_weights
        self._relevance = np.sqrt(np.minimum(self._idea_weights, 8) / _REACH)
        self._measured = measured = self._features(self._inputs)
        interaction = self._interaction(measured, measured)
        covariance = _CONSTANT + measured.terms @ measured.terms.T + interaction
        noises = self.variances.noise * self._row_weights
        self._noises = noises / self._counts
        offsets, doubt = self._seeds.from_repeats(self.variances.seed, noises)
        covariance += doubt
        self._levels = self._means - offsets - self._shortfalls
        covariance.flat[:: len(covariance) + 1] += self._noises + 1e-11 * covariance.diagonal().max()
        factor, _ = lapack.dpotrf(covariance, lower=True, clean=True)
        self._whiten: Floats = lapack.dtrtri(factor, lower=True)[0]
        self._alpha = self._whiten.T @ (self._whiten @ self._levels)
        return interaction

    def _step(self, interaction: Floats) -> None:
        """Take one fixed-point step on the variances and weights.

        Each is scaled by how much of the data its term explains (`used`), over how much it is expected to (`due`).
        """
        inverse = self._whiten.T @ self._whiten
        effect, shared, noise, seed = self.variances
        if bounds := self._bounds:
            surprise = self._alpha[bounds] / inverse.diagonal()[bounds]  # the level, less what the others predict of it
            self._shortfalls[bounds] = np.maximum(self._shortfalls[bounds] + surprise / 2, 0)
        used, due = self._usage(self._inputs.loads) * self._idea_variances
        squares, degrees = self._by_variable(self._idea_weights * used), self._by_variable(due)
        self._idea_weights = (_EFFECT_TAILS + squares) / (_EFFECT_TAILS + degrees)
        effect = (effect * used.sum() + 0.5 * noise + 0.1 * shared) / (due.sum() + 1)

        if len(tuned := self._tuned):
            used, due = self._usage(self._waves).reshape(2, -1, _WAVES).sum(axis=2) * self._knob_variances[tuned]
            self._knob_weights[tuned] = (_EFFECT_TAILS + self._knob_weights[tuned] * used) / (_EFFECT_TAILS + due)

        used, due = self._alpha @ interaction @ self._alpha, np.vdot(inverse, interaction)
        shared = (shared * used + 0.5 * self._stance.interaction * effect) / (due + 0.5)

        used, due = self._seeds.explained(self._alpha, inverse)
        seed = (used + 0.5 * noise) / (due + 1) if seed else 0.0

        used = self._noises * self._alpha**2 + self._seeds.scatter / (noise * self._row_weights)
        due = self._noises * inverse.diagonal() + (self._counts - 1) * self._seeds.unexplained
        if self._outliers:
            self._row_weights = (_NOISE_TAILS + self._row_weights * used) / (_NOISE_TAILS + due)
        noise = (noise * used.sum() + (0.001 if self._exact else 0.07) * effect) / (due.sum() + 0.5)
        self.variances = Variances(*(min(max(float(each), 1e-10), 1e6) for each in (effect, shared, noise, seed)))

    def _by_variable(self, values: Floats) -> Floats:
        """For each column of loads, the sum of these values over all the columns of its variable."""
        variables = self._inputs.variables
        return values if variables is None else np.bincount(variables, values)[variables].astype(float)

    def _usage(self, features: Floats) -> Floats:
        """The `used` and `due` of each column of features, for a variance of 1, as two rows."""
        whitened = self._whiten @ features
        return np.array([(self._alpha @ features) ** 2, np.einsum("ij,ij->j", whitened, whitened)])

    def _likelihood(self) -> float:
        noises = self.variances.noise * self._row_weights
        between = np.log(self._whiten.diagonal()).sum() - 0.5 * self._levels @ self._alpha
        within = -0.5 * (self._seeds.scatter / noises + (self._counts - 1) * np.log(noises)).sum()
        tails = _tail_cost(self._idea_weights, _EFFECT_TAILS) + _tail_cost(self._row_weights, _NOISE_TAILS)
        return float(between + within - tails + self.warp.log_slope(self._scores) - _STRAIGHT * bool(self.warp.bend))

    def _features(self, inputs: Inputs) -> _Features:
        loads, relevance = inputs.loads, self._relevance
        size = loads[:, : inputs.ideas].sum(axis=1, keepdims=True)
        terms = [size * (_SHARED * self.variances.effect) ** 0.5, loads * np.sqrt(self._idea_variances)]
        places = np.concatenate([loads * relevance, inputs.knobs * relevance[inputs.owners]], axis=1)
        return _Features(np.concatenate([*terms, self._curves(inputs, self._tuned)], axis=1), places, _squares(places))

    def _curves(self, inputs: Inputs, knobs: NDArray[np.intp]) -> Floats:
        """The terms of these knobs."""
        if not len(knobs):
            return inputs.knobs[:, :0]
        waves = self._waves if inputs is self._inputs and knobs is self._tuned else _waves(inputs.knobs[:, knobs])
        return np.asarray(waves * np.sqrt(self._knob_variances[knobs]).repeat(_WAVES))

    def _moved(self, inputs: Inputs) -> NDArray[np.intp]:
        """The knobs that one of these candidates has moved, and no measured one."""
        return np.flatnonzero(inputs.knobs.any(axis=0) & self._untried)

    def _prior(self, one: _Features, other: _Features) -> Floats:
        return np.asarray(_CONSTANT + one.terms @ other.terms.T + self._interaction(one, other))

    def _interaction(self, one: _Features, other: _Features) -> Floats:
        nearness = 2 * (one.places @ other.places.T) - one.norms[:, None] - other.norms
        return np.asarray(self.variances.interaction * np.exp(nearness))


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _waves(knobs: Floats) -> Floats:
    """Turn knob values (m, q) into features (m, q * waves).

    Any weighted sum of a knob's features is a smooth curve that is 0 at the value which the idea was written with.
    """
    waves = np.zeros((*knobs.shape, _WAVES))
    if (moved := knobs != 0).any():
        angles = knobs[moved][:, None] * _FREQUENCIES
        waves[moved] = np.hstack([np.sin(angles) * _AMPLITUDES, (np.cos(angles) - 1) * _AMPLITUDES])
    return waves.reshape(len(knobs), knobs.shape[1] * _WAVES)


def _tail_cost(weights: Floats, degrees: float) -> float:
    return float(0.5 * degrees * (np.log(weights) + 1 / weights - 1).sum())
