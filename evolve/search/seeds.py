"""Lets the search's executions share seeds, so that a lucky seed does not pass for a good idea.

A seed serves a run of executions and is then replaced, so that no candidate wins by suiting one seed.
"""

from itertools import islice

from evolve.search.context import SearchContext
from evolve.search.proposals import Execute, Proposal


def on_shared_seed(context: SearchContext, proposal: Proposal) -> Proposal:
    """The proposal with the seed of the latest execution, unless it has to have a new one."""
    ledger, evidence, most = context.ledger, context.evidence, context.config.seed_uses
    if not isinstance(proposal, Execute) or proposal.seed is not None or evidence.exact:
        return proposal
    searches = (execution for execution in reversed(ledger.executions.values()) if execution.purpose == "search")
    latest = list(islice(searches, most))
    sharers = [execution for execution in latest if execution.seed == latest[0].seed]
    candidate = proposal.candidate
    known = ledger.candidates[candidate] if isinstance(candidate, str) else ledger.candidate_with(candidate.snapshot.id)
    has_had_it = known and any(execution.seed == latest[0].seed for execution in ledger.executions_of(known.id))
    statuses = {execution.status for execution in sharers}
    may_be_cursed = "failed" in statuses and "ok" not in statuses  # some scorers fail on certain seeds
    return proposal if len(sharers) >= most or has_had_it or may_be_cursed else proposal._replace(seed=latest[0].seed)
