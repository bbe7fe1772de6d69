"""Takes the passengers out of the best candidate: the ideas that are there only because they were lucky.

Under noise, half of the ideas that do nothing seem to help a little. So each idea's measured effect is weighed against
those of all the run's ideas. Where most do nothing, a small effect is taken for luck. Where many help a little, it is
believed. Effects here are in levels, as the surrogate has them.
"""

from functools import cached_property

import numpy as np

from evolve.evaluators.surrogate import Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.genome import Genomes, Mask
from evolve.search.context import SearchContext
from evolve.search.population import Population
from evolve.search.proposals import NewCandidate

PRUNE = "prune"  # the operator of the candidate that this makes


class Pruning:
    def __init__(self, context: SearchContext, population: Population, best: str) -> None:
        self._context, self._config, self._population, self._best = context, context.config, population, best
        self._row = population.rows[best]
        self._genome = population.genomes.take([self._row])
        self._gains = np.abs([population.gain(self._row, each) for each in range(len(population.models))])
        if 0 not in population.contenders:  # a baseline that breaks a constraint is no yardstick
            self._gains = np.ptp(population.levels[population.contenders], axis=0)
        self._exact = np.array(population.exact[: len(self._gains)])

    def proposal(self) -> str | NewCandidate | None:
        """The best candidate without all that may be passengers, if executing that would tell anything new."""
        context, roots, mask = self._context, self._population.space.roots, self._genome.masks[0]
        if mask.sum() < 2:
            return None
        allowance = self._allowance(self._config.pruned_loss)
        kept, program = mask, None
        for column in sorted(np.flatnonzero(mask).tolist(), key=lambda column: self._worths[column, 0]):
            fewer = kept & (np.arange(len(mask)) != column)
            if not fewer.any() or not self._costs_little(fewer, allowance) or not self._seems_feasible(fewer):
                continue
            if built := context.builder.without(self._best, [roots[c] for c in np.flatnonzero(mask & ~fewer)]):
                kept, program = fewer, built
        if program is None:
            return None
        if known := context.ledger.candidate_with(program.snapshot.id):
            return known.id if context.evidence.eligible(known.id) and not self._exact.all() else None
        return NewCandidate(program.snapshot, context.genes.edits(program.genes), [self._best], PRUNE)

    def winner(self) -> str:
        """Of the candidates that have run, the one with the fewest ideas that is as good as the best."""
        population, (masks, positions) = self._population, self._population.genomes
        sizes = masks.sum(axis=1)
        tuned_alike = (positions == self._genome.positions * masks[:, population.space.owners]).all(axis=1)
        smaller = [row for row in population.contenders if 0 < sizes[row] < sizes[self._row] and tuned_alike[row]]
        as_good = (row for row in sorted(smaller, key=sizes.__getitem__) if self._is_as_good(row))
        winner = population.candidates[next(as_good, self._row)]
        return winner if self._context.evidence.eligible(winner) else self._best

    def _is_as_good(self, row: int) -> bool:
        population, allowance = self._population, self._allowance(self._config.accepted_loss)
        gaps = population.levels[self._row] - population.levels[row]
        if self._exact.all():
            return bool((gaps <= 0).all())
        tally = self._context.evidence.tallies[population.candidates[row]]
        for objective, model in enumerate(population.models):
            own = model.warp.forward(np.array(tally.scores(objective))).mean()
            error = ((model.variances.noise + model.variances.seed) / len(tally.results)) ** 0.5
            if own < population.levels[self._row, objective] - self._config.surprise * error:
                return False
        return self._costs_little(population.genomes.masks[row], allowance)

    def _costs_little(self, mask: Mask, allowance: Floats) -> bool:
        """Many small effects can each pass for luck and still add up, so the search's own estimate has a veto."""
        population = self._population
        both = Genomes(np.vstack([self._genome.masks, mask]), self._genome.positions.repeat(2, axis=0))
        inputs = population.space.inputs(both)
        visible = self._config.visible_loss
        is_visible = [-np.diff(m.mean(inputs))[0] > visible * m.variances.noise**0.5 for m in population.models]
        return not ((self._loss(mask) > allowance) | (is_visible & ~self._exact)).any()

    def _allowance(self, share: float) -> Floats:
        """The loss that may be accepted: this share of the gain, or less if the noise is low enough to prove it."""
        noises = np.sqrt([model.variances.noise for model in self._population.models])
        most = np.where(self._exact, 1, self._config.loss_in_noise) * noises
        return np.asarray(np.minimum(self._in_levels(share), most))

    def _in_levels(self, share: float) -> Floats:
        """How far the best candidate's level would fall with the loss of this share of the gain."""
        levels, falls = self._population.levels[self._row], []
        for model, level, gain in zip(self._population.models, levels.tolist(), self._gains, strict=True):
            lower = model.warp.back(level) - share * gain * model.warp.spread
            falls.append(level - model.warp.forward(np.array([lower]))[0])
        return np.array(falls)

    def _loss(self, mask: Mask) -> Floats:
        """What a candidate with these ideas is expected to lose against the best, in each objective.

        Two ideas that cure the same fault are each worth nothing while the other stays. So this adds what the
        surrogate expects them to lose together, beyond the sum of what it expects of each.
        """
        best = self._genome.masks[0]
        flipped = mask != best
        together = -self._change(mask[None])[0]
        apart = -self._flips[flipped].sum(axis=0)
        return np.asarray((best * 1.0 - mask) @ self._worths + np.maximum(together - apart, 0))

    def _seems_feasible(self, mask: Mask) -> bool:
        inputs = self._population.space.inputs(Genomes(mask[None], self._genome.positions))
        return all(limit.room(inputs)[0][0] >= 0 for limit in self._population.limits)

    def _change(self, masks: Mask) -> Floats:
        """The surrogate's estimate of how much better these sets of ideas are than the best's, in each objective."""
        masks = np.vstack([self._genome.masks, masks])
        inputs = self._population.space.inputs(Genomes(masks, self._genome.positions.repeat(len(masks), axis=0)))
        levels = np.column_stack([model.mean(inputs) for model in self._models])
        return np.asarray(levels[1:] - levels[0])

    @cached_property
    def _models(self) -> list[Surrogate]:
        population = self._population
        fits = zip(population.targets, population.models, strict=True)
        return [Surrogate(population.inputs, target, model.warp.bend) for target, model in fits]

    @cached_property
    def _flips(self) -> Floats:
        """The change from adding or dropping each idea alone."""
        return self._change(self._genome.masks ^ np.eye(self._genome.masks.shape[1], dtype=bool))

    @cached_property
    def _worths(self) -> Floats:
        """The expected effect of each idea on the best candidate, in each objective."""
        population, mask = self._population, self._genome.masks[0]
        columns = np.flatnonzero(population.genomes.masks.any(axis=0))
        masks = mask ^ (columns[:, None] == np.arange(len(mask)))
        flipped = population.space.inputs(Genomes(masks, self._genome.positions.repeat(len(masks), axis=0)))
        worths = np.zeros((len(mask), len(self._models)))
        for objective, model in enumerate(self._models):
            differences = model.differences(flipped, population.inputs.take([self._row]))
            signs = np.where(mask[columns], -1.0, 1.0)
            effects, variances = model.unshrunk(differences, columns, signs)
            if not self._exact[objective]:
                # An idea that was barely measured has not been shown to be idle, so it keeps the surrogate's estimate.
                unknown = np.minimum(1, variances / (2 * model.variances.noise))
                least = np.where(mask[columns], unknown * signs * differences.mean, -np.inf)
                effects = np.maximum(shrunk(effects, variances, self._config.idle_prior), least)
            worths[columns, objective] = effects
        return worths


def shrunk(effects: Floats, variances: Floats, idle: float) -> Floats:
    """The posterior means of noisy effects, under a prior that is learned from them (adaptive shrinkage).

    The prior is a mixture of a spike at zero and of normal distributions of many widths. Its weights are fitted by
    expectation-maximisation, with `idle` made-up ideas that do nothing, so that a doubtful effect counts as none.
    """
    narrowest = np.median(variances) + 1e-18
    widths = np.r_[0, np.geomspace(narrowest, max(4 * narrowest, 2 * np.max(effects**2)), 10)]
    totals = variances[:, None] + widths + 1e-18
    densities = -0.5 * (effects[:, None] ** 2 / totals + np.log(totals))
    densities = np.exp(densities - densities.max(axis=1, keepdims=True))
    weights = np.ones(len(widths))
    for _ in range(100):
        belongs = densities * weights / (densities @ weights)[:, None]
        weights = belongs.sum(axis=0) + idle * (widths == 0) + 1e-9
    return np.asarray(effects * (belongs * widths / totals).sum(axis=1))
