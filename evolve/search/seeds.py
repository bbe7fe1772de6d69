"""Lets the search's executions share seeds, so that a lucky seed does not pass for a good idea.

A score says most where many others had the same seed. So an execution takes the most used seed that its candidate
has not had: new candidates meet on one seed, and their repeats on a second. A seed is retired after a while, so that
no candidate wins by suiting it.
"""

from collections import Counter
from itertools import islice

from evolve.search.context import SearchContext
from evolve.search.proposals import Execute, Proposal


def on_shared_seed(context: SearchContext, proposal: Proposal) -> Proposal:
    """The proposal with a seed of earlier executions, unless it has to have a new one."""
    ledger, most = context.ledger, context.config.seed_uses
    if not isinstance(proposal, Execute) or proposal.seed is not None or context.evidence.exact:
        return proposal
    searches = (execution for execution in reversed(ledger.executions.values()) if execution.purpose == "search")
    latest = list(islice(searches, context.config.seeds_remembered * most))
    uses = Counter(execution.seed for execution in latest)
    candidate = proposal.candidate
    known = ledger.candidates[candidate] if isinstance(candidate, str) else ledger.candidate_with(candidate.snapshot.id)
    had = {execution.seed for execution in ledger.executions_of(known.id)} if known else set()
    # Some scorers fail on certain seeds.
    cursed = {e.seed for e in latest if e.status == "failed"} - {e.seed for e in latest if e.status == "ok"}
    recent = {execution.seed for execution in latest[:most]}
    usable = (seed for seed, count in uses.most_common() if count < most and seed in recent - had - cursed)
    return proposal._replace(seed=next(usable, None))
