"""Turns a caller's options into a run's settings, and refuses bad ones before anything is spent."""

import os
from collections.abc import Sequence
from typing import Any, TypedDict

from evolve.core.budget import FIRST_AGENT_TOKENS
from evolve.core.settings import Settings
from evolve.errors import InputError, nearest
from evolve.executors import chosen_executor
from evolve.llm import agents
from evolve.search.search import minimum_executions
from evolve.search.strategies import STRATEGIES
from evolve.task.spec import TaskSpec
from evolve.task.validation import validate

LOCAL_WORKERS = 8
CLUSTER_WORKERS = 256
EXECUTIONS_PER_WORKER = 8  # with fewer, too much is decided before any result is back
_OF_MODELS = ("model", "agent", "base_url", "reasoning_effort")


class Options(TypedDict, total=False):
    """What a resume may change."""

    executions: int | None
    workers: int | None
    model: str | Sequence[str] | None
    agent: str | None
    base_url: str | None
    reasoning_effort: str | None
    address: str | None
    max_hours: float | None
    max_tokens: int | None
    max_dollars: float | None
    audit: bool | None


class StartOptions(Options, total=False):
    seed: int | None
    strategy: str | None
    confirm_share: float | None


def settings_for(spec: TaskSpec, earlier: Settings | None, options: Options) -> Settings:
    """Options that are absent or `None` keep their earlier value, or their default in a new run."""
    allowed = (Options if earlier else StartOptions).__annotations__
    for name in options.keys() - allowed.keys():
        raise InputError(f"There is no option {name!r} here.{nearest(name, allowed)}")
    given = {name: value for name, value in options.items() if value is not None and name not in _OF_MODELS}
    keys = (earlier.model_dump() if earlier else {}) | given
    model = options.get("model")
    names, agent = [model] if isinstance(model, str) else model, options.get("agent")
    keys["models"] = models = _models(spec, earlier, names, agent, options.get("base_url"))
    if scorer := spec.fitness.model:
        stored = earlier.scoring_model.base_url if earlier and earlier.scoring_model else None
        url = _server(scorer.base_url or options.get("base_url") or stored)
        keys["scoring_model"] = scorer.model_dump() | {"base_url": url}
    if effort := options.get("reasoning_effort"):
        if not models:
            raise InputError("--reasoning-effort needs --model or --agent.")
        keys["models"] = [each | {"reasoning_effort": effort} for each in models]
    if keys.get("address") == "local":
        keys["address"] = None
    settings = validate(Settings, keys, "Options")
    if settings.strategy not in STRATEGIES:
        raise InputError(f"There is no strategy {settings.strategy!r}. Choose one of {', '.join(STRATEGIES)}.")
    if "workers" not in keys:
        settings = settings.model_copy(update={"workers": _default_workers(spec, settings)})
    if settings.executions < (least := minimum_executions(spec)):
        raise InputError(
            f"A budget of {settings.executions} executions is too small: the baseline, one idea and the confirmation "
            f"need at least {least}."
        )
    check_models(settings, spec)
    if not spec.fitness.manual:
        chosen_executor()  # raises if the name is unknown
    return settings


def check_models(settings: Settings, spec: TaskSpec) -> None:
    """Raise `InputError` if the run's models cannot do their jobs, or cannot be held to its dollar cap."""
    models = settings.models
    for model in filter(None, (*models, settings.scoring_model)):
        table = "[fitness.model]" if model is settings.scoring_model else "[[models]]"
        table += f' with agent = "{model.agent}"' if model.agent else ""
        program = agents.PROGRAMS.get(model.agent or "")
        if program and model.reasoning_effort and not program.effort:
            raise InputError(f"{model.agent} takes its reasoning effort from its own settings alone.")
        if program and (settings.max_tokens or FIRST_AGENT_TOKENS) < FIRST_AGENT_TOKENS:
            raise InputError(f"One call to a coding agent needs a token cap of at least {FIRST_AGENT_TOKENS:,}.")
        if settings.max_dollars is not None and not (model.has_price or (program and program.reports_cost)):
            raise InputError(
                f"A dollar cap needs the price of model {model.name}. Give its input_price and output_price, "
                f"in dollars for a million tokens, under {table} in evolve.toml; or cap tokens instead."
            )
    if models and not any(model.invents for model in models) and spec.agent is None:
        raise InputError("No model invents: set invents = true for one of them.")
    if models and not any(model.implements for model in models) and spec.agent is None and not spec.fitness.manual:
        raise InputError("No model implements: set implements = true for one of them, or name an [agent].")


def _models(
    spec: TaskSpec, earlier: Settings | None, names: Sequence[str] | None, agent: str | None, base_url: str | None
) -> list[dict[str, Any]]:
    """A name picks the run's or the task file's model of that name, with its prices and limits, if there is one."""
    current = earlier.models if earlier else spec.models
    known = {model.name: model.model_dump() for model in (*spec.models, *current)}
    server: dict[str, str | None] = {"base_url": current[0].base_url} if earlier and current else {}
    if agent is not None:
        if agent not in agents.PROGRAMS:
            raise InputError(
                f"There is no agent {agent!r}. Choose one of {', '.join(agents.PROGRAMS)}, or give another's command "
                "under [agent] in evolve.toml."
            )
        agents.find(agent, os.environ)
        known = {name: model for name, model in known.items() if model["agent"] == agent}
        names, server = names or list(known)[-1:] or [agent], {"agent": agent}
    models = (
        [known.get(name, {"name": name, **server}) for name in names] if names else [m.model_dump() for m in current]
    )
    on_servers = [model for model in models if not model.get("agent")]
    if base_url and not on_servers and not spec.fitness.model:
        if models:
            raise InputError("--base-url is for a model on a server. A coding agent goes by its own settings.")
        raise InputError("--base-url needs --model, the name of a model on that server.")
    for model in on_servers:
        model["base_url"] = _server(base_url or model.get("base_url"))
    return models


def _server(given: str | None) -> str | None:
    url = given or os.environ.get("OPENAI_BASE_URL") or None
    if url and not url.startswith(("http://", "https://")):
        raise InputError(f"The base URL {url!r} must start with http:// or https://.")
    return url


def _default_workers(spec: TaskSpec, settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    room = CLUSTER_WORKERS if settings.address else min(LOCAL_WORKERS, int(cores / spec.resources.cpus))
    return max(1, min(room, settings.executions // EXECUTIONS_PER_WORKER))
