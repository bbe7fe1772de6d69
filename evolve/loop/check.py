"""A dry run: the baseline a few times and one call to each model, with nothing stored."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from scipy.special import stdtrit

from evolve.core.budget import Budget
from evolve.core.jobs import Outcome, Reply, Request, Work
from evolve.core.ledger import Ledger
from evolve.core.phase import Phase
from evolve.core.records import BASELINE, Purpose
from evolve.core.settings import Settings
from evolve.errors import RunError
from evolve.executors import open_executor
from evolve.ideation.auditor import auditing_model
from evolve.llm.tokens import BYTES_PER_TOKEN
from evolve.loop.loop import Coordinator, IdeaSource, run_loop
from evolve.loop.meter import Meter
from evolve.loop.progress import Heartbeat
from evolve.loop.results import baseline_failure, first_steps
from evolve.loop.schedule import Schedule
from evolve.loop.state import log
from evolve.loop.warnings import fixed_seed_warning, opening_warnings
from evolve.search.proposals import Execute, Proposal, Round
from evolve.search.search import Search
from evolve.task.spec import Fitness, TaskSpec
from evolve.task.task import Task

# What a run asks of its model, roughly. docs/steering.md states these.
IDEAS_PER_EXECUTION = 0.5
CALLS_PER_IDEA = 1.5
AUDITS_PER_IDEA = 0.6
PROMPT_TOKENS_BESIDE_CODE = 3000
REPLY_TOKENS = 1200

_SILENCE = 3.0  # seconds, after which the user is told what is being waited for
_GREETING = ({"role": "user", "content": "This is a connection test. Reply with the word OK."},)


class _DryRun(IdeaSource, Coordinator):
    """The loop's planner, idea source and coordinator in one: it runs the seeds, then greets the models."""

    purposes: tuple[Purpose, ...] = ("search",)

    def __init__(self, task: Task, settings: Settings, ledger: Ledger, repeats: int) -> None:
        self._task, self._models, self._ledger, self._repeats = task, settings.models, ledger, repeats
        self._greeted = 0
        if settings.scoring_model:
            self.meter = Meter(ledger, Budget(ledger, settings), settings.scoring_model)
        self._heartbeat = Heartbeat(_SILENCE)
        self.phase = Phase.BASELINE
        self.outcomes: list[Outcome] = []
        self.replies: list[Reply] = []

    def propose(self, ideas_coming: bool) -> Iterator[Proposal]:
        if not self._ledger.unfinished and len(self.outcomes) < self._repeats:
            yield Execute(BASELINE, seed=len(self.outcomes) + 1)

    def advance(self) -> Iterator[Round]:
        if len(self.outcomes) == self._repeats and len(self.replies) == len(self._models):
            self.phase = Phase.DONE
        return iter(())

    def ask(self) -> dict[str, Work]:
        """One model at a time, once the baseline has run on all its seeds."""
        if len(self.outcomes) < self._repeats or not len(self.replies) == self._greeted < len(self._models):
            return {}
        self._greeted += 1
        return {"test": Request("test", _GREETING, self._models[len(self.replies)])}

    def tell(self, call: str, reply: Reply) -> None:
        if reply.status != "ok":
            raise RunError(f"The test call to the model failed. {reply.reason}")
        self.replies.append(reply)
        self._heartbeat.reset(_SILENCE)

    def note(self, execution: str, outcome: Outcome) -> None:
        if outcome.status != "ok":
            raise RunError(baseline_failure(outcome, " on a later seed" if self.outcomes else ""))
        self.outcomes.append(outcome)
        self._heartbeat.reset(_SILENCE)
        metric = self._task.spec.fitness.objectives[0].name
        source = f", from {outcome.lines[metric]!r}" if metric in outcome.lines else ""
        log.info(
            f"Seed {len(self.outcomes)}: {metric} {outcome.metrics[metric]:.5g} in {outcome.seconds:.1f} s{source}"
        )

    def goes_on(self) -> bool:
        if waited := self._heartbeat.due():
            doing = "running the baseline" if self.outcomes else first_steps(self._task)
            step = "Waiting for the model" if self._greeted else f"Seed {len(self.outcomes) + 1}: {doing}"
            log.info(f"{step} ({waited:.0f} s so far).")
        return True


def check(task: Task, settings: Settings, ledger: Ledger, repeats: int) -> dict[str, Any]:
    spec = task.spec
    warnings = opening_warnings(task, settings, ledger)
    with open_executor(task, settings.model_copy(update={"workers": 1})) as executor:
        if problem := executor.survey():
            raise RunError(problem)
        dry_run = _DryRun(task, settings, ledger, repeats)
        run_loop(Schedule(ledger, spec, dry_run, settings.seed), executor, dry_run, dry_run)
    outcomes, replies = dry_run.outcomes, dry_run.replies
    metric = spec.fitness.objectives[0].name
    scores = [outcome.metrics[metric] for outcome in outcomes]
    noise, seconds = statistics.stdev(scores), statistics.fmean(outcome.seconds for outcome in outcomes)
    seeds = _confirmation_seeds(ledger, spec, settings)
    if not noise and (warning := fixed_seed_warning(task, tuple(warnings))):
        warnings.append(warning)
    if any(model.agent for model in settings.models):
        warnings.append(
            "The cost is estimated for a plain model. A coding agent takes several steps in a call, and may use many "
            "times the tokens. Cap them with --max-tokens."
        )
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
        "scorer": _scorer_cost(settings, dry_run.meter),
        "warnings": warnings,
    }


def _confirmation_seeds(ledger: Ledger, spec: TaskSpec, settings: Settings) -> int:
    fitness = Fitness(**spec.fitness.model_dump() | {"held_out": None})
    spec = spec.model_copy(update={"fitness": fitness})
    return Search(ledger, spec, settings, Budget(ledger, settings)).confirmation_seeds()


def _detectable(noise: float, seeds: int) -> float:
    """The gain that a confirmation shows four times in five, if the two programs' noise is independent."""
    return float(stdtrit(seeds - 1, 0.975) + stdtrit(seeds - 1, 0.8)) * noise * math.sqrt(2 / seeds)


def _scorer_cost(settings: Settings, meter: Meter | None) -> dict[str, Any] | None:
    """What one execution of the baseline spends on its model."""
    if meter is None or settings.scoring_model is None:
        return None
    model, (tokens, dollars) = settings.scoring_model, meter.usual
    return {"model": model.name, "tokens": tokens, "dollars": dollars if model.knows_cost(dollars > 0) else None}


def _model_cost(task: Task, settings: Settings) -> dict[str, Any]:
    models = settings.models
    calls = round(settings.executions * IDEAS_PER_EXECUTION * CALLS_PER_IDEA) if models else 0
    code = sum(map(len, [*task.baseline.files.values(), *task.context.values()]))
    prompt = code // BYTES_PER_TOKEN + PROMPT_TOKENS_BESIDE_CODE
    priced = all(model.has_price for model in models)
    dollars = sum(calls / len(models) * model.dollars(prompt, REPLY_TOKENS) for model in models)
    audits = 0
    if auditor := auditing_model(settings):
        audits = 1 + round(settings.executions * IDEAS_PER_EXECUTION * AUDITS_PER_IDEA)
        dollars += audits * auditor.dollars(prompt, REPLY_TOKENS)
    return {
        "estimated_calls": calls + audits,
        "estimated_audits": audits,
        "estimated_tokens": (calls + audits) * (prompt + REPLY_TOKENS),
        "estimated_dollars": dollars if priced else None,
    }
