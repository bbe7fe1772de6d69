"""The few repeats that show what kind of score this is: exact or noisy, and sure to run or not."""

from evolve.core.ledger import Ledger
from evolve.search.evidence import Evidence
from evolve.search.population import Population

_SUSPECT = 0.12  # a chance of failing, beyond the baseline's, that casts doubt on the best candidate
_VETTING = 4  # executions that clear it
_REPLAYS = 3  # of failures that should not have happened


def noise_probe(evidence: Evidence, base: str, late: bool) -> str | None:
    """The base, once early and once `late`: a baseline can be exact where its improvements are not."""
    if any(evidence.varies) or base in evidence.repeated or any(map(evidence.ran, evidence.in_flight())):
        return None
    return base if len(evidence.repeated) < 1 + late else None


def failure_probe(ledger: Ledger, evidence: Evidence, population: Population, base: str) -> str | None:
    """A repeat that may expose an edit of the base as failing on some seeds."""
    in_flight = evidence.in_flight()
    failed = [candidate for candidate in population.window if evidence.tallies[candidate].failures]
    replayed = [c for c in failed if c in in_flight or evidence.ran(c) or evidence.tallies[c].failures > 1]
    edits = set(ledger.candidates[base].edits)
    if len(replayed) < _REPLAYS:
        parts = (c for c in failed if c not in replayed and edits.issuperset(ledger.candidates[c].edits))
        if part := next(parts, None):
            return part
    suspect = base in population.rows and population.risks[population.rows[base]] > _SUSPECT
    return base if suspect and base not in in_flight and len(evidence.tallies[base].results) < _VETTING else None
