"""The population: the candidates that the search remembers, the surrogate fitted to them, and their ranking."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from math import inf, sqrt
from statistics import mode

import numpy as np

from evolve.core.records import BASELINE, JOINT, TRY, Candidate
from evolve.evaluators.surrogate import WARY, Observations, Surrogate
from evolve.evaluators.warp import Floats, floored
from evolve.operators.genome import Mask
from evolve.operators.select import front, survivors
from evolve.operators.variables import VariableSpace
from evolve.search.context import SearchContext
from evolve.search.hazards import Failures, Limit
from evolve.search.survival import members, space_of


class Population:
    """It needs a baseline that ran through. Given `earlier`, the fit starts from that one's, which is quicker.

    `candidates` are the members that have a score or a bound on one, and a *row* is a place among them.
    Row 0 is the baseline.
    A *level* is a score on the surrogate's own scale, which `evaluators/warp.py` explains.
    """

    def __init__(self, context: SearchContext, earlier: "Population | None" = None) -> None:
        self._evidence = evidence = context.evidence
        self._ledger = context.ledger
        self._fitness = fitness = context.fitness
        self._config, self._specialists = context.config, context.specialists
        self.results: int = len(evidence.touched)
        self.banned = evidence.banned
        objectives = len(fitness.objectives)
        shortlist = [*earlier.members, *evidence.touched[earlier.results :]] if earlier else evidence.tallies
        self.members: list[str] = members(context, shortlist)
        self.space: VariableSpace = space_of(context, self.members, earlier.space if earlier else None)
        is_row = evidence.measured if objectives == 1 else evidence.ran
        self.candidates = [candidate for candidate in self.members if is_row(candidate)]
        self.rows = {candidate: row for row, candidate in enumerate(self.candidates)}
        self.genomes = self.space.encode(self.candidates)
        self.inputs = self.space.inputs(self.genomes)
        self.exact = [bool(evidence.repeated) and not varies for varies in evidence.varies]
        # Hopeless scores are raised to a floor, so that they do not distort the fit. That would be wrong where a
        # low score may still win, as the price of another objective or of a constraint.
        trades = objectives > 1 or evidence.tallies[BASELINE].violations
        self.targets = [self.observations(c, floor=not trades) for c in range(objectives)]
        self.models: list[Surrogate] = [
            Surrogate.fit(self.inputs, target, earlier.models[c] if earlier else None, WARY)
            for c, target in enumerate(self.targets)
        ]
        scored = [row for row, candidate in enumerate(self.candidates) if evidence.ran(candidate)]
        self.limits: list[Limit] = [
            Limit(self.inputs.take(scored), self.scores(c), self.exact[c], before)
            for c, before in enumerate(earlier.limits if earlier else [None] * len(fitness.limits), objectives)
        ]
        self.failures: Failures = Failures(context, self.space, self.members, earlier.failures if earlier else None)
        risks = self.failures.risk(self.inputs)
        self.risks = risks - risks[0]  # each row's chance of failing, beyond the baseline's
        self.levels, self._cautious = self._estimate()  # (rows, objectives)
        self.rent = self._rent()
        self._cautious[:, 0] -= self.rent * self.genomes.masks.sum(axis=1)
        if not all(self.exact):
            self._hold_back_ties()
        # The rows that may win, best first, and whether any candidate meets the constraints.
        self.contenders, self.feasible = self._rank()

    @property
    def best(self) -> str:
        return self.candidates[self.contenders[0]]

    @cached_property
    def ranking(self) -> list[str]:
        """The candidates that may win, best first."""
        return [self.candidates[row] for row in self.contenders]

    @cached_property
    def front(self) -> list[int]:
        """The rows on the Pareto front, best in the first objective first."""
        if not self.feasible:
            return self.contenders[:1]
        return [self.contenders[place] for place in front(self._cautious[self.contenders].tolist())]

    @cached_property
    def parents(self) -> list[int]:
        """The rows worth breeding from, best first."""
        if not self.feasible or len(self.models) == 1:
            best = self.contenders[: self._config.parents]
            others = self._specialists.beside(self.best, set(self.ranking).__contains__, self._config.specialists)
            return list(dict.fromkeys([*best, *(self.rows[candidate] for candidate in others)]))
        chosen = survivors(self._cautious[self.contenders].tolist(), max(self._config.parents, len(self.front)))
        return [self.contenders[place] for place in chosen]

    @cached_property
    def tries(self) -> list[tuple[str, float]]:
        """The members that tried new ideas, oldest first: each one's operator, and its level less its parent's."""
        rows, levels = self.rows, self.levels[:, 0]
        return [
            (child.operator, levels[rows[child.id]] - levels[rows[parent]] if child.id in rows else -inf)
            for child, parent in self._children()
            if child.operator in (TRY, JOINT)
        ]

    @cached_property
    def ruinous(self) -> Mask:
        """The ideas that ran in several candidates, each time with a hopeless score.

        The floor hides how bad they are, so the surrogate would try them again and again.
        """
        kept, raw = self.targets[0].scores, self.observations(0, floor=False).scores
        is_floored = np.array([one != other for one, other in zip(kept, raw, strict=True)])
        masks = self.genomes.masks
        return np.asarray((masks[is_floored].sum(axis=0) > 1) & ~masks[~is_floored].any(axis=0))

    @cached_property
    def noise(self) -> float | None:
        """The standard deviation of one execution's first objective. `None` until something was repeated."""
        if self.exact[0] or not self._evidence.repeated:
            return 0.0 if self.exact[0] else None
        repeats = [row for row in self.scores(0) if len(row) > 1 and not self.models[0].warp.diverged(min(row))]
        if (degrees := sum(len(row) - 1 for row in repeats)) >= self._config.enough_repeats:
            return sqrt(sum(float(np.var(row)) * len(row) for row in repeats) / degrees)
        model, level = self.models[0], self.levels[self.contenders[0], 0]
        half = (model.variances.noise + model.variances.seed) ** 0.5 / 2
        return model.warp.back(level + half) - model.warp.back(level - half)

    def estimate(self, candidate: str, column: int = 0) -> float:
        """An objective of a candidate that ran, in the user's units and sign."""
        sign = self._fitness.objectives[column].sign
        if self.exact[column] or candidate not in self.rows:
            return sign * self._evidence.tallies[candidate].mean(column)
        return sign * self.models[column].warp.back(float(self.levels[self.rows[candidate], column]))

    def pareto_front(self) -> dict[str, dict[str, float]]:
        """The estimated objectives of each candidate on the front. Empty with a single objective."""
        objectives = self._fitness.objectives
        candidates = [self.candidates[row] for row in self.front] if self.feasible and len(objectives) > 1 else []
        return {c: {name: self.estimate(c, column) for column, (name, _) in enumerate(objectives)} for c in candidates}

    def scores(self, column: int) -> list[list[float]]:
        """Those of each candidate that has any."""
        tallies = (self._evidence.tallies[candidate] for candidate in self.candidates)
        return [tally.scores(column) for tally in tallies if tally.results]

    def observations(self, column: int, floor: bool) -> Observations:
        """One objective of every row, as the surrogate reads it."""
        tallies = [self._evidence.tallies[candidate] for candidate in self.candidates]
        scores = [tally.scores(column) or [tally.bound or 0.0] for tally in tallies]
        kept = floored(scores) if floor else scores
        # A stopped execution's bound, or a score raised to the floor, is no real measurement. It is assigned to the
        # most used seed, so that the surrogate cannot blame it on an unlucky one.
        used = [tally.seeds() for tally in tallies]
        usual = mode(chain.from_iterable(used))
        seeds = [own if own and old == new else [usual] for own, old, new in zip(used, scores, kept, strict=True)]
        bounds = [row for row, tally in enumerate(tallies) if not tally.results and kept[row] == scores[row]]
        return Observations(kept, self.exact[column], seeds, bounds)

    def gain(self, row: int, column: int = 0) -> float:
        """Over the baseline, in the unit that levels have near the top, where no warp has compressed them."""
        warp, levels = self.models[column].warp, self.levels[:, column]
        return (warp.back(float(levels[row])) - warp.back(float(levels[0]))) / warp.spread

    def _rent(self) -> float:
        """What an idea must add to the level to be worth carrying. Without it, luck keeps half of the idle ones."""
        if self.exact[0] or len(self.models) > 1 or not self._evidence.repeated or not self._config.prune:
            return 0.0
        of_gain = self._config.rent * self.gain(int(self.levels[:, 0].argmax()))
        return float(min(of_gain, self._config.rent_in_noise * self.models[0].variances.noise ** 0.5))

    def _estimate(self) -> tuple[Floats, Floats]:
        """Each row's estimated levels, and the cautious ones by which it is ranked."""
        levels, cautious = [], []
        for column, model in enumerate(self.models):
            if self.exact[column]:
                means = np.array([scores[0] for scores in self.observations(column, floor=False).scores])
                levels.append(model.warp.forward(means))
                cautious.append(means)
            else:
                projection = model.project(self.inputs)
                levels.append(projection.mean)
                cautious.append(projection.mean - self._config.caution * np.sqrt(projection.variance))
        return np.column_stack(levels), np.column_stack(cautious)

    def _children(self) -> Iterator[tuple[Candidate, str]]:
        """Each member whose first parent has a row, oldest first, with that parent."""
        for member in map(self._ledger.candidates.__getitem__, self.members):
            if member.parents and member.parents[0] in self.rows:
                yield member, member.parents[0]

    def _hold_back_ties(self) -> None:
        """A child that scored exactly as its parent did may not rank above it, whatever the surrogate estimates."""
        tallies, rows, cautious = self._evidence.tallies, self.rows, self._cautious
        for child, parent in self._children():
            if child.id in rows and tallies[child.id].ties_with(tallies[parent]):
                cautious[rows[child.id]] = np.minimum(cautious[rows[child.id]], cautious[rows[parent]])

    def _rank(self) -> tuple[list[int], bool]:
        """A tie goes to the row with fewer ideas. If no row meets the constraints, the nearest to that comes first."""
        evidence, sizes = self._evidence, self.genomes.masks.sum(axis=1)
        order = np.lexsort([sizes, *-self._cautious.T[::-1]]).tolist()
        sound = [row for row in order if evidence.sound(self.candidates[row])]
        feasible = [row for row in sound if not evidence.tallies[self.candidates[row]].violations]
        if not feasible:
            return sorted(sound, key=lambda row: evidence.shortfall(self.candidates[row])), False
        safe = ~self.failures.tainted(self.genomes.masks)
        for limit in self.limits:
            safe &= limit.clear(self.inputs, self._config.constraint_margin) >= 0
        return [row for row in feasible if safe[row]] or feasible, True
