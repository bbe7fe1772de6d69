"""Gives a share of the new ideas to rival approaches once the leader stalls.

A *line* starts at a candidate that is behind the leader, its *foot*, and grows by the ideas that are written on it.
Its *head* is its best candidate. A *try* is a new idea, or an operator's call that has not given one.
Nothing is stored: lines are read from the latest ideas and calls, so a resumed run finds the same ones.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from math import sqrt
from typing import NamedTuple

from evolve.core.likeness import Likeness
from evolve.core.records import BASELINE, TRY, Idea, Rival, number
from evolve.search.context import SearchContext
from evolve.search.population import Population


class _Try(NamedTuple):
    call: int
    host: str  # the candidate that it was written on
    is_over: bool
    is_away: bool  # whether it went to a rival
    idea: Idea | None = None


class Rivals:
    def __init__(self, context: SearchContext) -> None:
        self._ledger, self._evidence, self._config = context.ledger, context.evidence, context.config
        self._sign = context.fitness.objectives[0].sign
        self._likeness = Likeness(context.ledger)
        self._distance = self._likeness.distance

    def next(self, population: Population, leader: str, left: int) -> Rival | None:
        """The rival that the next idea should be written on. `None` if it is the leader's turn."""
        config, tries = self._config, self._tries(leader)
        away = sum(each.is_away for each in tries[-config.share_window :]) / config.share_window
        if not population.feasible or away >= config.rising_share:
            return None
        scores = {each: self._sign * population.estimate(each) for each in (BASELINE, leader, *population.ranking)}
        # The surrogate takes what it cannot explain for noise, and it explains little of a second approach.
        noise = min(population.noise or 0.0, config.noise_cap * self._evidence.noise(scores))
        margin = max(noise, config.least_progress * abs(scores[leader] - scores[BASELINE]))
        lines = self._lines(tries, leader)
        heads = {self._head(line, margin): foot for foot, line in lines.items()}
        rising = [head for head, foot in heads.items() if self._is_rising(lines[foot], margin, tries)]
        head = max((each for each in rising if self._distance(each, leader).words), key=self._score, default=None)
        if head is None and self._is_stalled(scores, leader, margin, tries):
            feet = (each for each in population.ranking if self._ledger.candidates[each].operator == TRY)
            fresh = self._most_promising({*heads, *feet} - {leader}, leader, tries) if left >= config.stall else None
            # A line that differs in its numbers alone may be climbing the leader's own hill, so other code goes first.
            if rising and not (fresh and self._distance(fresh, leader).words):
                head = max(rising, key=lambda each: self._distance(each, leader))
            elif away < config.rival_share:
                head = fresh
        if head is None or not self._evidence.vetted(head):
            return None
        return Rival(self._ledger.candidates[head], heads.get(head) or self._ledger.ideas_in(head)[-1].id)

    def in_order(self, ready: Sequence[Idea]) -> list[Idea]:
        """A line's next idea is written once this one's result is back, so a rival's idea goes before the leader's.

        After a few in a row the leader's go first, or they would wait for as long as rivals keep coming.
        """
        ledger = self._ledger
        executions = islice(reversed(ledger.executions.values()), self._config.rivals_in_a_row)
        latest = [ledger.candidates[execution.candidate] for execution in executions]
        had_their_turn = all(c.operator == TRY and ledger.rival_host(ledger.ideas_in(c.id)[-1]) for c in latest)
        return sorted(ready, key=lambda idea: (not idea.is_urgent, bool(ledger.rival_host(idea)) == had_their_turn))

    def _tries(self, leader: str) -> list[_Try]:
        """The latest, oldest first."""
        ledger, tries, made_by = self._ledger, [], {}
        for call in islice(reversed(ledger.calls.values()), self._config.tries_remembered):
            if call.kind == "operator" and call.idea:
                made_by[call.idea] = call
            elif call.kind == "operator" and (host := ledger.candidate_with(call.base or "")):
                tries.append(_Try(number(call.id), host.id, call.status != "running", host.id != leader))
        for idea in islice(reversed(ledger.ideas.values()), self._config.tries_remembered):
            source = ledger.calls.get(idea.call or "") or made_by.get(idea.id)
            if source and (host := ledger.candidate_with(source.base or "")):
                runs = (run for each in ledger.tries_of(idea.id) for run in ledger.executions_of(each.id))
                is_over = idea.status not in ("proposed", "ready") and all(run.finished for run in runs)
                tries.append(_Try(number(source.id), host.id, is_over, bool(ledger.rival_host(idea)), idea))
        return sorted(tries, key=lambda each: each.call)

    def _lines(self, tries: Sequence[_Try], leader: str) -> dict[str, list[str]]:
        """The candidates of each line that the leader has not come from, oldest first, by the idea at its foot."""
        grown: dict[str, set[str]] = {}
        for each in tries:
            if each.idea and each.is_away:
                grown.setdefault(each.idea.parents[0], set()).update(
                    [each.host, *(c.id for c in self._ledger.tries_of(each.idea.id))]
                )
        lines, held = {}, set(self._ledger.candidates[leader].edits)
        for foot, members in grown.items():
            first, *later = sorted(members, key=number)
            if not any(held.issuperset(self._ledger.candidates[each].edits) for each in later):
                line = [first, *(each for each in later if not self._turns_back(each, first, leader))]
                lines[foot] = list(filter(self._evidence.eligible, line))
        return {foot: line for foot, line in lines.items() if line}

    def _turns_back(self, candidate: str, foot: str, leader: str) -> bool:
        """Whether nothing of the foot is left in it, or its edit went more than halfway to the leader.

        Such a candidate may score well, and would then take the line up the leader's hill.
        """
        if not self._likeness.takes_after(candidate, foot, leader):
            return True
        parent = self._ledger.candidates[candidate].parents[0]
        return self._distance(candidate, leader).total < self._distance(parent, leader).total / 2

    def _score(self, candidate: str) -> float:
        """As measured. The surrogate raises the lowest scores to a floor, which would hide a line's first steps."""
        return self._evidence.tallies[candidate].mean()

    def _head(self, line: Sequence[str], margin: float) -> str:
        """Of those that noise cannot tell from the best, the one with most work in it."""
        least = max(map(self._score, line)) - margin * any(self._evidence.varies)
        near = (each for each in line if self._score(each) >= least)
        return max(near, key=lambda each: (self._ledger.candidates[each].generation, self._score(each)))

    def _is_rising(self, line: Sequence[str], margin: float, tries: Sequence[_Try]) -> bool:
        last_gain = _last_gain({each: self._score(each) for each in line}, max(map(self._score, line)), margin)
        since = set(line[line.index(last_gain) :])
        return last_gain != line[0] and sum(each.is_over and each.host in since for each in tries) < self._config.stall

    def _is_stalled(self, scores: dict[str, float], leader: str, margin: float, tries: Sequence[_Try]) -> bool:
        """Whether the wait for a gain has been long, beside the waits for this run's earlier gains."""
        config, last_gain = self._config, number(_last_gain(scores, scores[leader], margin))
        idle = sum(each.is_over and number(each.host) >= last_gain for each in tries)
        gains, record = 0, scores[BASELINE]
        for candidate in sorted(scores, key=number):
            if scores[candidate] > record + margin:
                gains, record = gains + 1, scores[candidate]
        usual = sum(number(each.host) < last_gain for each in tries) / max(1, gains)
        return idle >= min(config.longest_stall, max(config.stall, config.stall_waits * usual))

    def _most_promising(self, options: set[str], leader: str, tries: Sequence[_Try]) -> str | None:
        """Far from the leader's code, with a good score, and unlike the code that ideas were already written on."""
        spent = Counter(each.host for each in tries)
        ranked = sorted(options, key=lambda each: (self._score(each), number(each)))
        from_leader = {host: self._distance(host, leader).total for host in spent}

        def promise(place: int) -> float:
            distance = self._distance(ranked[place], leader).total
            # By the triangle inequality no other host can be near, which spares measuring most of them.
            hosts = (host for host in spent if abs(from_leader[host] - distance) <= distance / 2 + 1e-9)
            near = sum(spent[host] for host in hosts if self._distance(ranked[place], host).total <= distance / 2)
            return sqrt(distance) * (1 + place / len(ranked)) / (1 + near / self._config.stall) ** 2

        return ranked[max(reversed(range(len(ranked))), key=promise)] if ranked else None


def _last_gain(scores: dict[str, float], best: float, margin: float) -> str:
    """The oldest candidate that is about as good as the best."""
    return min((candidate for candidate, score in scores.items() if score >= best - margin), key=number)
