"""The population: the candidates that the search remembers, the surrogate fitted to them, and their ranking."""

from functools import cached_property
from math import sqrt

import numpy as np

from evolve.core.records import BASELINE
from evolve.evaluators.surrogate import WARY, Surrogate
from evolve.evaluators.warp import Floats, floored
from evolve.operators.select import front, survivors
from evolve.search.context import SearchContext
from evolve.search.hazards import Failures, Limit
from evolve.search.survival import members, space_of


class Population:
    """It needs a baseline that ran through. Given `earlier`, the fit starts from that one's, which is quicker.

    `candidates` are the members that have a score, and a *row* is a place among them. Row 0 is the baseline.
    A *level* is a score on the surrogate's own scale, which `evaluators/warp.py` explains.
    """

    def __init__(self, context: SearchContext, earlier: "Population | None" = None) -> None:
        self._evidence = evidence = context.evidence
        self._fitness = fitness = context.fitness
        self._config = context.config
        self.results: int = len(evidence.touched)
        self.banned = evidence.banned
        objectives = len(fitness.objectives)
        shortlist = [*earlier.members, *evidence.touched[earlier.results :]] if earlier else evidence.tallies
        self.members: list[str] = members(context, shortlist)
        self.space = space_of(context, self.members)
        self.candidates = [candidate for candidate in self.members if evidence.ran(candidate)]
        self.rows = {candidate: row for row, candidate in enumerate(self.candidates)}
        self.genomes = self.space.encode(self.candidates)
        self.inputs = self.space.inputs(self.genomes)
        self.exact = [bool(evidence.repeated) and not varies for varies in evidence.varies]
        # Hopeless scores are raised to a floor, so that they do not distort the fit. That would be wrong where a
        # low score may still win, as the price of another objective or of a constraint.
        trades = objectives > 1 or evidence.tallies[BASELINE].violations
        targets = [self.scores(c) if trades else floored(self.scores(c)) for c in range(objectives)]
        self.models: list[Surrogate] = [
            Surrogate.fit(self.inputs, targets[c], self.exact[c], earlier.models[c] if earlier else None, WARY)
            for c in range(objectives)
        ]
        self.limits: list[Limit] = [
            Limit(self.inputs, self.scores(c), self.exact[c], earlier.limits[c - objectives] if earlier else None)
            for c in range(objectives, len(self.exact))
        ]
        self.failures: Failures = Failures(context, self.space, self.members, earlier.failures if earlier else None)
        risks = self.failures.risk(self.inputs)
        self.risks = risks - risks[0]  # each row's chance of failing, beyond the baseline's
        self.levels, self._floors = self._estimate()  # (rows, objectives)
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
        return [self.contenders[place] for place in front(self._floors[self.contenders].tolist())]

    @cached_property
    def parents(self) -> list[int]:
        """The rows worth breeding from, best first."""
        if not self.feasible or len(self.models) == 1:
            return self.contenders[: self._config.parents]
        chosen = survivors(self._floors[self.contenders].tolist(), max(self._config.parents, len(self.front)))
        return [self.contenders[place] for place in chosen]

    @cached_property
    def noise(self) -> float | None:
        """The standard deviation of one execution's first objective. `None` until something was repeated."""
        if self.exact[0] or not self._evidence.repeated:
            return 0.0 if self.exact[0] else None
        repeats = [row for row in self.scores(0) if len(row) > 1 and not self.models[0].warp.diverged(min(row))]
        if (degrees := sum(len(row) - 1 for row in repeats)) >= self._config.enough_repeats:
            return sqrt(sum(float(np.var(row)) * len(row) for row in repeats) / degrees)
        model, level = self.models[0], self.levels[self.contenders[0], 0]
        half = model.variances.noise**0.5 / 2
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
        return [self._evidence.tallies[candidate].scores(column) for candidate in self.candidates]

    def _estimate(self) -> tuple[Floats, Floats]:
        """Each row's estimated levels, and the cautious ones by which it is ranked."""
        levels, floors = [], []
        for column, model in enumerate(self.models):
            if self.exact[column]:
                means = np.array([scores[0] for scores in self.scores(column)])
                levels.append(model.warp.forward(means))
                floors.append(means)
            else:
                projection = model.project(self.inputs)
                levels.append(projection.mean)
                floors.append(projection.mean - self._config.caution * np.sqrt(projection.variance))
        return np.column_stack(levels), np.column_stack(floors)

    def _rank(self) -> tuple[list[int], bool]:
        """A tie goes to the row with fewer ideas. If no row meets the constraints, the nearest to that comes first."""
        evidence, sizes = self._evidence, self.genomes.masks.sum(axis=1)
        order = np.lexsort([sizes, *-self._floors.T[::-1]]).tolist()
        sound = [row for row in order if evidence.sound(self.candidates[row])]
        feasible = [row for row in sound if not evidence.tallies[self.candidates[row]].violations]
        if not feasible:
            return sorted(sound, key=lambda row: evidence.shortfall(self.candidates[row])), False
        safe = ~self.failures.tainted(self.genomes.masks)
        for limit in self.limits:
            safe &= limit.clear(self.inputs, self._config.constraint_margin) >= 0
        return [row for row in feasible if safe[row]] or feasible, True
