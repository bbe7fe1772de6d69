"""What each idea is worth, as far as the search itself can tell.

An idea's effect is the best candidate's score with it, less that without it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from evolve.core.attempts import attempt
from evolve.core.records import Credit
from evolve.core.stats import Z95
from evolve.evaluators.surrogate import Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Gene, Genomes, Space
from evolve.search.context import SearchContext
from evolve.search.population import Population


class CreditAssignment:
    def __init__(self, context: SearchContext, builder: ProgramBuilder) -> None:
        self._ledger, self._evidence, self._genes = context.ledger, context.evidence, context.genes
        self._config = context.config
        self._builder = builder
        self._objective = context.fitness.objectives[0]
        self._changes: dict[str, float] = {}

    def credits(self, population: Population, best: str) -> dict[str, Credit]:
        """A credit for each idea that has run through, by its id."""
        modelled = dict(self._modelled(population, best)) if population.space.holds(best) else {}
        carried = [gene.root for gene in self._genes.of(best)]
        credits = {}
        for root in [*self._evidence.working, *modelled, *carried]:
            idea = self._genes.idea(root)
            credits[idea] = modelled.get(root) or self._from_attempt(idea, population.noise)
        buried = map(self._genes.idea, self._builder.buried(best))
        return credits | {idea: Credit(idea, "entangled") for idea in buried}

    def _modelled(self, population: Population, best: str) -> Iterator[tuple[str, Credit]]:
        """The effects, by edit, from a surrogate that is fitted in the score's own units.

        The search's surrogate may bend the scale of the scores. That ranks well, but shrinks every effect that was
        seen only early, far below the best score. It may be right to do so, and the interval takes in both views.
        """
        fitted, scores, exact = population.models[0], population.scores(0), population.exact[0]
        rows = [row for row, values in enumerate(scores) if not row or not fitted.warp.diverged(min(values))]
        space, sane = population.space, population.genomes.take(rows)
        fit = partial(Surrogate, space.inputs(sane), [scores[row] for row in rows], exact)
        straight = fit(0.0)
        effect, interaction, noise = straight.variances
        adds_up = exact and interaction + noise < self._config.additive_residual * effect
        models = [straight] if adds_up or not fitted.warp.bend else [straight, fit(fitted.warp.bend)]
        columns = np.flatnonzero(sane.masks.any(axis=0))
        contrasts = np.hstack([_contrasts(model, space, best, columns, exact) for model in models])
        # Undoing a bent warp can blow an interval's end up, far beyond anything that the run has seen.
        most = 2 * np.ptp([score for row in rows for score in scores[row]])
        contrasts[:, 3:] = np.clip(contrasts[:, 3:], -most, most)
        for column, effects in zip(columns.tolist(), contrasts.tolist(), strict=True):
            root = space.roots[column]
            if exact and (measured := self._measured(best, root)) is not None:
                effects = [measured]
            yield root, Credit(self._genes.idea(root), "estimated", effects[0], min(effects), max(effects))

    def _measured(self, best: str, root: str) -> float | None:
        """The effect itself, if the score is exact and the best candidate ran both with the edit and without it."""
        carried = self._genes.of(best)
        others = [gene for gene in carried if gene.root != root]
        inside = len(others) < len(carried)
        twin = self._genes.candidate(others if inside else [*carried, Gene(root)])
        if twin is None or not self._evidence.ran(twin):
            return None
        difference = self._evidence.tallies[best].mean() - self._evidence.tallies[twin].mean()
        return difference if inside else -difference

    def _from_attempt(self, idea: str, noise: float | None) -> Credit:
        """The change that its first execution showed. It is for an idea that left the population, or that diverged."""
        if idea not in self._changes:
            tried = attempt(self._ledger, self._objective, idea)
            if tried is None or tried.change is None:
                return Credit(idea, "estimated")
            self._changes[idea] = tried.change
        change, reach = self._changes[idea], Z95 * 2**0.5 * (noise or 0)
        return Credit(idea, "estimated", change, change - reach, change + reach)


def _contrasts(model: Surrogate, space: Space, best: str, columns: NDArray[np.intp], exact: bool) -> Floats:
    """For each of these columns: its effect in the best candidate, and the two ends of its interval."""
    reference = space.encode([best])
    masks = reference.masks ^ (columns[:, None] == np.arange(len(space.roots)))
    flipped = Genomes(masks, np.repeat(reference.positions, len(columns), axis=0))
    here, there = (model.project(space.inputs(genomes)) for genomes in (reference, flipped))
    variances = there.variance + here.variance - 2 * model.covariance(there, here)[:, 0]
    # Where the score is exact, the model's noise is what it fails to explain.
    reaches = Z95 * np.sqrt(np.maximum(variances, 0) + exact * model.variances.noise)
    scores = np.vectorize(model.warp.back, otypes=[float])(there.mean[:, None] + reaches[:, None] * [0, -1, 1])
    signs = np.where(reference.masks[0, columns], -1, 1)
    return np.asarray(signs[:, None] * (scores - model.warp.back(float(here.mean[0]))))
