"""Tells a flaky scorer, which now and then fails whatever it runs, from a fragile idea, which fails on some seeds.

A candidate is *intermittent* if it has both failed and run through. The scorer is *flaky* once the baseline is
intermittent, or so many unrelated candidates are that no one or two edits can be the cause.
"""

from collections import Counter

from scipy.special import bdtrc

from evolve.core.records import BASELINE, CRASHED, Execution, number
from evolve.core.view import LedgerView
from evolve.search.config import SearchConfig


class Reliability:
    def __init__(self, ledger: LedgerView, config: SearchConfig) -> None:
        self._ledger, self._config = ledger, config
        self.passes: Counter[str] = Counter()  # by candidate
        self.failures: dict[str, list[Execution]] = {}
        self.intermittent: set[str] = set()
        self.suspects: set[str] = set()  # the fewest ideas, about, of which each intermittent candidate carries one
        self.flaky = False
        self._first_on_seed: dict[int, Execution] = {}
        self._rate: float | None = None  # kept until the next result

    def note(self, execution: Execution) -> None:
        candidate = execution.candidate
        first = self._first_on_seed.get(execution.seed, execution)
        self._first_on_seed[execution.seed] = min(first, execution, key=lambda each: number(each.id))
        self._rate = None
        if execution.status in ("ok", "stopped"):
            self.passes[candidate] += 1
        elif candidate != BASELINE or self.passes[BASELINE]:  # until it first runs, the task's set-up may be at fault
            self.failures.setdefault(candidate, []).append(execution)
        if self.passes[candidate] and candidate in self.failures and candidate not in self.intermittent:
            self.intermittent.add(candidate)
            self.suspects = set() if BASELINE in self.intermittent else self._cover()
            self.flaky = not 0 < len(self.suspects) <= self._config.most_fragile

    def counts(self) -> tuple[int, int]:
        """The failures and all the executions of the candidates that are known to work."""
        failed = sum(len(self.failures[candidate]) for candidate in self.intermittent)
        return failed, failed + self.passes.total()

    @property
    def rate(self) -> float:
        """The share of executions that the scorer fails, or of those on a new seed, if that is more.

        The search keeps to seeds that worked, so it sees little of a scorer that fails on certain seeds.
        """
        if not self.flaky:
            return 0.0
        if self._rate is None:
            failed, executions = self.counts()
            firsts = [e.status in CRASHED for e in self._first_on_seed.values() if self.passes[e.candidate]]
            self._rate = max(failed / executions, sum(firsts) / max(1, len(firsts)))
        return self._rate

    def excuses(self, failures: int, passes: int) -> bool:
        """Whether the scorer could have caused so many failures of one candidate."""
        rate = max(self.rate, self._config.least_flaky_rate)
        return self.flaky and bdtrc(failures - 1, failures + passes, rate) > self._config.unlikely_failures

    def _cover(self) -> set[str]:
        unexplained = [{idea.id for idea in self._ledger.ideas_in(candidate)} for candidate in self.intermittent]
        suspects = set()
        while unexplained := [ideas for ideas in unexplained if ideas]:
            carriers = Counter(idea for ideas in unexplained for idea in ideas)
            suspects.add(commonest := max(sorted(carriers), key=carriers.__getitem__))
            unexplained = [ideas for ideas in unexplained if commonest not in ideas]
        return suspects
