"""The few repeats that show what kind of score this is: exact or noisy, and sure to run or not."""

import re
from collections import defaultdict
from collections.abc import Iterator

from evolve.core.records import BASELINE
from evolve.search.context import SearchContext
from evolve.search.evidence import Evidence
from evolve.search.population import Population
from evolve.search.proposals import Execute


def noise_probe(evidence: Evidence, base: str, late: bool) -> Iterator[Execute]:
    """Repeat the base once early and once `late`, since a baseline can be exact while its improvements are not."""
    is_known = any(evidence.varies) or base in evidence.repeated
    is_under_way = any(map(evidence.ran, evidence.in_flight()))
    if not is_known and not is_under_way and len(evidence.repeated) < 1 + late:
        yield Execute(base)


def scorer_probe(context: SearchContext, idle: bool) -> Iterator[Execute]:
    """Repeats that show whether the scorer is flaky, and the retries that follow if it is.

    When the search is `idle`, it has nothing better to do than to give each candidate that failed a second chance.
    """
    evidence, reliability, config = context.evidence, context.evidence.reliability, context.config
    if not reliability.failures:
        return
    in_flight = evidence.in_flight()
    unproven = [c for c in reliability.failures if not reliability.passes[c] and evidence.allowed(c)]
    waiting = [c for c in unproven if c not in in_flight]
    if reliability.flaky:
        yield from (Execute(c) for c in waiting if reliability.excuses(len(reliability.failures[c]), 0))
        return
    once = [c for c in waiting if len(reliability.failures[c]) == 1 and not evidence.tallies[c].timeouts]
    if reliability.intermittent and BASELINE not in in_flight:
        yield from _control(context, once)
    if len(unproven) - len(once) < config.replays:
        yield from map(Execute, once if idle else _alike(context, once))


def _control(context: SearchContext, once: list[str]) -> Iterator[Execute]:
    """Run the baseline, until it fails too or enough has run through without the suspected ideas.

    It gets the seeds of the failures first, in case it is those on which the scorer fails.
    """
    ledger, reliability, config = context.ledger, context.evidence.reliability, context.config

    def is_control(candidate: str) -> bool:
        return reliability.suspects.isdisjoint(idea.id for idea in ledger.ideas_in(candidate))

    needed = config.controls * len(reliability.suspects)
    if reliability.passes[BASELINE] >= needed:
        return
    passed = sum(passes for candidate, passes in reliability.passes.items() if is_control(candidate))
    if passed < needed + config.controls_per_failure * sum(map(is_control, once)):
        had = {execution.seed for execution in ledger.executions_of(BASELINE)}
        failed = (e for c in sorted(reliability.intermittent) for e in reliability.failures[c] if e.purpose == "search")
        yield Execute(BASELINE, next((execution.seed for execution in failed if execution.seed not in had), None))


def _alike(context: SearchContext, once: list[str]) -> list[str]:
    """The candidates that failed as another did, if that is common. Ideas' own faults tend to differ."""
    reliability = context.evidence.reliability
    by_reason = defaultdict(list)
    for candidate, failures in reliability.failures.items():
        by_reason[re.sub(r"\d+", "", failures[0].reason or "")].append(candidate)
    alike = max(by_reason.values(), key=len)
    is_common = len(alike) >= max(2, context.config.common_failure * reliability.passes.total())
    return [candidate for candidate in alike if candidate in once] if is_common else []


def failure_probe(context: SearchContext, population: Population, base: str) -> Iterator[Execute]:
    """Repeats that may show that an edit of the base fails on some seeds.

    First comes a candidate that failed although the base carries all its edits, then the base itself.
    """
    ledger, evidence, config = context.ledger, context.evidence, context.config
    if evidence.reliability.flaky:
        return
    in_flight = evidence.in_flight()
    failed = [candidate for candidate in population.members if evidence.tallies[candidate].failures]
    replayed = [c for c in failed if c in in_flight or evidence.ran(c) or evidence.tallies[c].failures > 1]
    edits = set(ledger.candidates[base].edits)
    if len(replayed) < config.replays:
        yield from (Execute(c) for c in failed if c not in replayed and edits.issuperset(ledger.candidates[c].edits))
    suspect = base in population.rows and population.risks[population.rows[base]] > config.suspect_risk
    if suspect and base not in in_flight and len(evidence.tallies[base].results) < config.vetting_executions:
        yield Execute(base)
