"""What each idea is worth, as far as the search itself can tell.

An idea's effect is the best candidate's score with it, less that without it. An idea that is not in the best candidate
would take the place of its alternatives there, and its effect includes their loss.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evolve.core.attempts import attempt
from evolve.core.records import Credit
from evolve.core.stats import Z95
from evolve.evaluators.surrogate import Inputs, Observations, Surrogate
from evolve.evaluators.warp import Floats
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Gene, Genomes, Mask
from evolve.search.context import SearchContext
from evolve.search.population import Population


class CreditAssignment:
    def __init__(self, context: SearchContext, builder: ProgramBuilder) -> None:
        self._ledger, self._evidence, self._genes = context.ledger, context.evidence, context.genes
        self._config = context.config
        self._builder = builder
        self._objective = context.fitness.objectives[0]
        self._changes: dict[str, float] = {}

    def credits(self, population: Population, best: str, thorough: bool) -> dict[str, Credit]:
        """A credit for each idea that has run through, by its id. If `thorough`, alternatives are found by merging."""
        modelled = dict(self._modelled(population, best, thorough)) if population.space.holds(best) else {}
        carried = [gene.root for gene in self._genes.of(best)]
        credits = {}
        for root in [*self._evidence.working, *modelled, *carried]:
            idea = self._genes.idea(root)
            credits[idea] = modelled.get(root) or self.from_attempt(idea, population.noise)
        buried = map(self._genes.idea, self._builder.buried(best))
        return credits | {idea: Credit(idea, "entangled") for idea in buried}

    def _modelled(self, population: Population, best: str, thorough: bool) -> Iterator[tuple[str, Credit]]:
        """The effects, by edit, from the surrogate.

        The search's surrogate may bend the scale of the scores, since gains tend to shrink near the top. That may be
        wrong of an idea that was tested only early, far below the best score, so its interval takes in both views.
        """
        fitted, (scores, exact, seeds, bounds) = population.models[0], population.observations(0, floor=False)
        rows = [row for row, values in enumerate(scores) if not row or not fitted.warp.diverged(min(values))]
        kept = [place for place, row in enumerate(rows) if row in bounds]
        seen = Observations([scores[row] for row in rows], exact, seeds and [seeds[row] for row in rows], kept)
        space, inputs = population.space, population.inputs.take(rows)
        straight = Surrogate(inputs, seen, 0.0)
        effect, interaction, noise, _ = straight.variances
        adds_up = exact and interaction + noise < self._config.additive_residual * effect
        bent = straight if adds_up or not fitted.warp.bend else Surrogate(inputs, seen, fitted.warp.bend)
        # An idea that only ran in stopped executions has a bound, and no effect.
        columns = np.flatnonzero(population.genomes.masks[[row for row in rows if row not in bounds]].any(axis=0))
        reference = space.encode([best])
        alternatives = [self._alternatives(population, best, space.roots[column], thorough) for column in columns]
        masks = reference.masks ^ (columns[:, None] == np.arange(len(space.roots)))
        for mask, roots in zip(masks, alternatives, strict=True):
            mask[[space.columns[root] for root in roots]] = False
        flipped = space.inputs(Genomes(masks, reference.positions.repeat(len(masks), axis=0)))
        inside = reference.masks[0, columns]
        whole, tail = space.inputs(reference), self._config.long_tail
        views = {m: _contrasts(m, whole, flipped, columns, inside, exact, tail) for m in (straight, bent)}
        # Undoing a bent warp can blow an interval's end up, far beyond anything that the run has seen.
        most = 2 * np.ptp([score for row in seen.scores for score in row])
        ends = np.hstack([views[straight], np.clip(views[bent], -most, most)])
        effects = np.clip(views[bent][:, 0], -most, most)
        is_late = _tested_near_the_top(population, best, self._config.near_the_top)[columns]
        ends[is_late, : ends.shape[1] // 2] = effects[is_late, None]
        for column, roots, effect, span in zip(columns, alternatives, effects.tolist(), ends.tolist(), strict=True):
            root, replaces = space.roots[column], tuple(map(self._genes.idea, roots))
            if exact and (measured := self._measured(best, root, roots)) is not None:
                effect, span = measured, [measured]
            yield root, Credit(self._genes.idea(root), "estimated", effect, min(span), max(span), replaces=replaces)

    def _alternatives(self, population: Population, best: str, root: str, thorough: bool) -> list[str]:
        """The edits of the best candidate that this one would replace."""
        space, carried = population.space, [gene.root for gene in self._genes.of(best)]
        if root in carried:
            return []
        if thorough:
            program = self._builder.introduce(best, root)
            kept = [gene.root for gene in program.genes] if program else carried
            return [other for other in carried if other not in kept]
        siblings = space.siblings.get(space.columns[root], [])
        return [other for other in carried if space.columns[other] in siblings]

    def _measured(self, best: str, root: str, alternatives: list[str]) -> float | None:
        """The effect itself, if the score is exact and the best candidate ran both with the edit and without it."""
        carried = self._genes.of(best)
        others = [gene for gene in carried if gene.root not in (root, *alternatives)]
        inside = any(gene.root == root for gene in carried)
        twin = self._genes.candidate(others if inside else [*others, Gene(root)])
        if twin is None or not self._evidence.ran(twin):
            return None
        difference = self._evidence.tallies[best].mean() - self._evidence.tallies[twin].mean()
        return difference if inside else -difference

    def from_attempt(self, idea: str, noise: float | None) -> Credit:
        """The change that its first execution showed. It is for an idea that left the population, or that diverged."""
        if idea not in self._changes:
            tried = attempt(self._ledger, self._objective, idea)
            if tried is None or tried.change is None:
                return Credit(idea, "estimated")
            self._changes[idea] = tried.change
        if noise is None:
            return Credit(idea, "estimated", self._changes[idea])
        change, reach = self._changes[idea], Z95 * 2**0.5 * noise
        return Credit(idea, "estimated", change, change - reach, change + reach)


def _tested_near_the_top(population: Population, best: str, share: float) -> Mask:
    """Among the candidates with this share of the best one's gain, the ideas that some had and others lacked."""
    gains = np.array([population.gain(row) for row in range(len(population.candidates))])
    reached = gains[population.rows[best]] if best in population.rows else 0.0
    near = population.genomes.masks[(gains >= share * reached) & (reached > 0)]
    return np.asarray(near.any(axis=0) & ~near.all(axis=0))


def _contrasts(
    model: Surrogate, best: Inputs, flipped: Inputs, columns: NDArray[np.intp], inside: Mask, exact: bool, tail: float
) -> Floats:
    """For each of these columns: its effect on the best candidate, and then the ends of two intervals.

    The first is the surrogate's own, whose prior shrinks large effects. The second undoes that shrinkage and, for a
    noisy score, reaches `tail` times further from zero than toward it.
    """
    signs = np.where(inside, -1.0, 1.0)
    differences = model.differences(flipped, best)
    means, variances = model.unshrunk(differences, columns, signs)
    # Where the score is exact, the model's noise is what it fails to explain.
    own, wider = (Z95 * np.sqrt(each + exact * model.variances.noise) for each in (differences.variance, variances))
    changes = differences.mean[:, None] + own[:, None] * [0, -1, 1]
    reaches = (wider * np.sign(means))[:, None] * [-1, 1 if exact else tail]
    changes = np.hstack([changes, signs[:, None] * (means[:, None] + reaches)])
    level = float(model.mean(best)[0])
    scores = np.vectorize(model.warp.back, otypes=[float])(level + changes)
    return np.asarray(signs[:, None] * (scores - model.warp.back(level)))
