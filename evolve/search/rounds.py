"""A round runs several candidates on the same fresh seeds. It is planned whole, so that it survives a kill."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from evolve.core.ledger import Ledger
from evolve.core.objectives import Objective
from evolve.core.records import Execution, Gain, Purpose
from evolve.core.stats import paired_gain
from evolve.search.seeds import seeds


def plan(ledger: Ledger, candidates: Sequence[str], purpose: Purpose, round_: int, run_seed: int, count: int) -> None:
    """Queue each candidate on `count` seeds that the run has never used."""
    used = {execution.seed for execution in ledger.executions.values()}
    for seed in islice(seeds(f"{run_seed} {purpose} {round_}", used), count):
        for candidate in candidates:
            ledger.put(Execution(ledger.next_id(Execution), candidate, seed, purpose, round=round_, status="queued"))


def hand_out(ledger: Ledger, *purposes: Purpose) -> Execution | None:
    """The oldest queued execution of these purposes, now running. One that carries a banned idea is dropped."""
    while execution := next(
        (e for e in ledger.unfinished.values() if e.status == "queued" and e.purpose in purposes), None
    ):
        if (dropped := if_banned(ledger, execution)) is None:
            return ledger.put(replace(execution, status="running"))
        ledger.put(dropped)
    return None


def if_banned(ledger: Ledger, execution: Execution) -> Execution | None:
    """The execution as dropped, if it carries a banned idea."""
    if any(idea.status == "banned" for idea in ledger.ideas_in(execution.candidate)):
        return replace(execution, status="lost", reason="not run, since it carries a banned idea")
    return None


def paired(
    executions: Iterable[Execution], candidate: str, reference: str, objectives: Sequence[Objective]
) -> tuple[Gain, ...]:
    """A candidate's gains over another, on the seeds where both ran through. Empty if those are fewer than two."""
    metrics = {(e.candidate, e.seed): e.metrics for e in executions if e.status == "ok"}
    shared = [seed for who, seed in metrics if who == candidate and (reference, seed) in metrics]
    if len(shared) < 2:
        return ()
    return tuple(
        paired_gain(
            objective, *([metrics[who, seed][objective.name] for seed in shared] for who in (candidate, reference))
        )
        for objective in objectives
    )
