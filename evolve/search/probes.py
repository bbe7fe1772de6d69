"""The few repeats that show what kind of score this is: exact or noisy, and sure to run or not."""

from collections.abc import Iterator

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


def failure_probe(context: SearchContext, population: Population, base: str) -> Iterator[Execute]:
    """Repeats that may show that an edit of the base fails on some seeds.

    First comes a candidate that failed although the base carries all its edits, then the base itself.
    """
    ledger, evidence, config = context.ledger, context.evidence, context.config
    in_flight = evidence.in_flight()
    failed = [candidate for candidate in population.members if evidence.tallies[candidate].failures]
    replayed = [c for c in failed if c in in_flight or evidence.ran(c) or evidence.tallies[c].failures > 1]
    edits = set(ledger.candidates[base].edits)
    if len(replayed) < config.replays:
        yield from (Execute(c) for c in failed if c not in replayed and edits.issuperset(ledger.candidates[c].edits))
    suspect = base in population.rows and population.risks[population.rows[base]] > config.suspect_risk
    if suspect and base not in in_flight and len(evidence.tallies[base].results) < config.vetting_executions:
        yield Execute(base)
