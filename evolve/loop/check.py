"""A dry run: the baseline a few times and one call to each model, with nothing stored."""

import math
import statistics
from typing import Any

from scipy.special import stdtrit

from evolve.core.jobs import Job, Outcome, Reply, Request
from evolve.core.ledger import Ledger
from evolve.core.pace import announced
from evolve.core.records import BASELINE, Execution
from evolve.core.settings import Settings
from evolve.errors import RunError
from evolve.executors.ray.cluster import no_room, slots
from evolve.executors.ray.executor import Pool, allowed_variables, open_pool
from evolve.loop.results import baseline_failure, checked_baseline, comparable, finished, first_steps
from evolve.loop.state import log
from evolve.loop.warnings import fixed_seed_warning, opening_warnings
from evolve.search.search import Search
from evolve.task.spec import Fitness, TaskSpec
from evolve.task.task import Task

# What a run asks of its model, roughly. docs/steering.md states these.
IDEAS_PER_EXECUTION = 0.5
CALLS_PER_IDEA = 1.5
PROMPT_TOKENS_BESIDE_CODE = 3000
REPLY_TOKENS = 1200

_GREETING = ({"role": "user", "content": "This is a connection test. Reply with the word OK."},)


def check(task: Task, settings: Settings, ledger: Ledger, repeats: int) -> dict[str, Any]:
    spec = task.spec
    warnings = opening_warnings(task, settings, ledger)
    with open_pool(task, settings.address, 1) as pool:
        if not slots(spec.resources):
            raise RunError(no_room(spec.resources))
        outcomes = [_baseline(pool, task, seed) for seed in range(1, repeats + 1)]
        if unlike := next(filter(None, (comparable(outcome, outcomes[0].forms).reason for outcome in outcomes)), None):
            raise RunError(f"The baseline failed on a later seed. {unlike}")
        replies = [_greet(pool, Request("test", _GREETING, model)) for model in settings.models]
    metric = spec.fitness.objectives[0].name
    scores = [outcome.metrics[metric] for outcome in outcomes]
    noise, seconds = statistics.stdev(scores), statistics.fmean(outcome.seconds for outcome in outcomes)
    for seed, outcome in enumerate(outcomes, 1):
        ledger.put(finished(Execution(ledger.next_id(Execution), BASELINE, seed), outcome))
    seeds = _confirmation_seeds(ledger, spec, settings)
    if not noise and (warning := fixed_seed_warning(task, tuple(warnings))):
        warnings.append(warning)
    broken = (limit for limit in spec.fitness.limits if not all(limit.holds(o.metrics) for o in outcomes))
    warnings += [f"The baseline breaks the constraint {limit}." for limit in broken]
    return {
        "task": task.name,
        "editable": list(task.baseline.files),
        "unread": list(outcomes[0].unread or ()),
        "ideas": len(ledger.ideas),
        "isolation": outcomes[0].isolation,
        "metric": metric,
        "scores": scores,
        "lines": [outcome.lines for outcome in outcomes],
        "baseline": statistics.fmean(scores),
        "noise": noise,
        "executions": settings.executions,
        "confirmation_seeds": seeds,
        "detectable_gain": _detectable(noise, seeds),
        "execution_seconds": seconds,
        "workers": settings.workers,
        "estimated_seconds": seconds * settings.executions / settings.workers,
        "models": [{"name": m.name, "seconds": r.seconds} for m, r in zip(settings.models, replies, strict=True)],
        **_model_cost(task, settings),
        "warnings": warnings,
    }


def _baseline(pool: Pool, task: Task, seed: int) -> Outcome:
    variables = allowed_variables(task.spec.sandbox.variables)
    pool.execute("check", Job(task.baseline, seed, variables=variables, watch=seed == 1))
    with announced(f"Seed {seed}: {first_steps(task) if seed == 1 else 'running the baseline'}"):
        outcome = _result(pool)
    assert isinstance(outcome, Outcome)
    outcome = checked_baseline(outcome, tuple(task.baseline.files))
    if outcome.status != "ok":
        raise RunError(baseline_failure(outcome))
    metric = task.spec.fitness.objectives[0].name
    source = f", from {outcome.lines[metric]!r}" if metric in outcome.lines else ""
    log.info(f"Seed {seed}: {metric} {outcome.metrics[metric]:.5g} in {outcome.seconds:.1f} s{source}")
    return outcome


def _greet(pool: Pool, request: Request) -> Reply:
    pool.call(request)
    with announced("Waiting for the model"):
        reply = _result(pool)
    assert isinstance(reply, Reply)
    if reply.status != "ok":
        raise RunError(f"The test call to the model failed. {reply.reason}")
    return reply


def _result(pool: Pool) -> Outcome | Reply:
    while not (results := pool.wait(1)):
        pass
    return results[0][1]


def _confirmation_seeds(ledger: Ledger, spec: TaskSpec, settings: Settings) -> int:
    fitness = Fitness(**spec.fitness.model_dump() | {"held_out": None})
    return Search(ledger, spec.model_copy(update={"fitness": fitness}), settings).reserve() // 2


def _detectable(noise: float, seeds: int) -> float:
    """The gain that a confirmation shows four times in five, if the two programs' noise is independent."""
    return float(stdtrit(seeds - 1, 0.975) + stdtrit(seeds - 1, 0.8)) * noise * math.sqrt(2 / seeds)


def _model_cost(task: Task, settings: Settings) -> dict[str, Any]:
    models = settings.models
    calls = round(settings.executions * IDEAS_PER_EXECUTION * CALLS_PER_IDEA) if models else 0
    code = sum(map(len, [*task.baseline.files.values(), *task.context.values()]))
    prompt = code // 3 + PROMPT_TOKENS_BESIDE_CODE
    priced = all(model.input_price is not None and model.output_price is not None for model in models)
    dollars = sum(calls / len(models) * model.dollars(prompt, REPLY_TOKENS) for model in models)
    return {
        "estimated_calls": calls,
        "estimated_tokens": calls * (prompt + REPLY_TOKENS),
        "estimated_dollars": dollars if priced else None,
    }
