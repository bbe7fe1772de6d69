"""The keys of `evolve.toml`. docs/tasks.md explains them to users."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, model_validator

from evolve.core.objectives import Constraint, Objective
from evolve.core.settings import Model, Seconds, Section, Text
from evolve.task.globs import matches
from evolve.task.seeds import FixedSeed

PASSED_FUNCTION = "<python>"  # stands in the place of `file.py:name` for a function that was passed from Python


def _check_function(reference: str) -> str:
    if reference != PASSED_FUNCTION and not re.fullmatch(r".+\.py:[^\W\d]\w*", reference):
        raise ValueError(f"{reference!r} does not name a function; write it like 'fitness.py:score'")
    return reference


def _check_constraint(text: str) -> str:
    Constraint.parse(text)
    return text


def _check_seed(reference: str) -> str:
    FixedSeed.parse(reference)
    return reference


def _check_pattern(pattern: str) -> str:
    try:
        groups = re.compile(pattern, re.MULTILINE).groups
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    if groups != 1:
        raise ValueError(
            f"{pattern!r} has {groups} groups, and needs one, around the number, as in 'loss ([0-9.]+)'. Write any "
            r"other group as (?:...), and a plain bracket as \("
        )
    return pattern


def _check_inside(path: str) -> str:
    if path.startswith(("/", "~", "!")) or ".." in path.split("/"):
        raise ValueError(f"{path!r} is not a path inside the task's folder")
    return path.removeprefix("./")


def _check_protected(entry: str) -> str:
    path, _, name = (part.strip() for part in entry.rpartition(":"))
    if not path.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(
            f"{entry!r} does not name a Python function, class or variable; write it like 'train.py:evaluate' or "
            "'model.py:Net.loss'. In any language, EVOLVE-BLOCK-START and EVOLVE-BLOCK-END mark what may change"
        )
    return f"{_check_inside(path)}:{name}"


def _check_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound must come first")
    return bounds


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Function = Annotated[str, AfterValidator(_check_function)]
Inside = Annotated[Text, AfterValidator(_check_inside)]


class Stage(Section):
    """A cheap stand-in for the full execution. It prints the first objective too."""

    name: Text
    command: Text
    timeout: Seconds | None = None  # the fitness's, by default


class Fitness(Section):
    command: Text | None = None
    function: Function | None = None
    program: Inside | None = None  # the function gets this file's path in the place of the seed
    manual: bool = False  # a person measures, through `evolve ask` and `evolve tell`
    maximize: Texts = ()
    minimize: Texts = ()
    constraints: Annotated[tuple[Annotated[str, AfterValidator(_check_constraint)], ...], BeforeValidator(_listed)] = ()
    patterns: dict[Text, Annotated[str, AfterValidator(_check_pattern)]] = Field(default={})  # by metric
    results: Annotated[tuple[Inside, ...], BeforeValidator(_listed)] = ()  # files of metrics that the command writes
    seed: Annotated[tuple[Annotated[str, AfterValidator(_check_seed)], ...], BeforeValidator(_listed)] = ()
    timeout: Seconds = 3600
    keep: Texts = ()
    judge: Text | None = None
    hidden: Texts = ()
    held_out: Text | None = None  # runs in the place of the command or function, after confirmation
    stages: tuple[Stage, ...] = ()
    stop_early: bool = True  # cancel an execution whose curve is hopeless
    model: Model | None = None  # one that executions may call, through a local endpoint

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.command is not None, self.function is not None, self.manual].count(True) != 1:
            raise ValueError("give exactly one of 'command', 'function' and 'manual = true'")
        names = [name.casefold() for name in self.maximize + self.minimize]
        if not names:
            raise ValueError("name the score under 'maximize' or 'minimize'")
        if len(set(names)) < len(names):
            raise ValueError("a metric is named twice under 'maximize' and 'minimize'")
        if self.judge and not self.command:
            raise ValueError("'judge' needs 'command', which produces the files to judge")
        if self.hidden and not self.judge:
            raise ValueError("'hidden' needs 'judge', since only the judge can read hidden files")
        if self.manual and (self.stages or self.held_out):
            raise ValueError("'stages' and 'held_out' are commands, which a manual task does not run")
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("two stages have the same name")
        return self

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        if (self.patterns or self.results) and not self.command:
            raise ValueError("'patterns' and 'results' read what 'command' prints or writes, and there is no command")
        if self.model and self.manual:
            raise ValueError("'model' is for a scorer to call, and a manual task runs none")
        if self.program and not self.function:
            raise ValueError("'program' needs 'function', which is called with the program's path")
        return self

    @cached_property
    def objectives(self) -> tuple[Objective, ...]:
        """Maximized metrics, then minimized ones. The first is the one that gains and effects are given in."""
        return (*(Objective(name, 1) for name in self.maximize), *(Objective(name, -1) for name in self.minimize))

    @cached_property
    def limits(self) -> tuple[Constraint, ...]:
        return tuple(Constraint.parse(text) for text in self.constraints)

    def broken(self, metrics: Mapping[str, float]) -> list[Constraint]:
        """The constraints that a full execution with these metrics breaks. A missing metric breaks its constraint."""
        return [limit for limit in self.limits if not limit.holds(metrics)]

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The metrics that a full execution must give: the objectives, then those under a constraint."""
        names = [*(objective.name for objective in self.objectives), *(limit.metric for limit in self.limits)]
        return tuple(dict.fromkeys(names))

    @cached_property
    def fixed_seeds(self) -> tuple[FixedSeed, ...]:
        return tuple(map(FixedSeed.parse, self.seed))

    @cached_property
    def commands(self) -> tuple[str, ...]:
        """Every shell command that an execution may run."""
        return tuple(filter(None, (self.command, self.judge, self.held_out, *(stage.command for stage in self.stages))))


class Environment(Section):
    python: Text | None = None  # an interpreter or a virtual environment; "self" is the one that runs evolve
    setup: Text | None = None  # runs once on each node, outside the sandbox


class Sandbox(Section):
    variables: Texts = ()  # environment variables to pass in
    read: Texts = ()
    write: Texts = ()
    network: bool = False
    required: bool = False  # refuse to run where isolation is unavailable


class Resources(Section):
    """What one execution gets."""

    cpus: float = Field(1, gt=0)
    gpus: float = Field(0, ge=0)
    memory: ByteSize | None = Field(None, ge=2**24)  # by default nothing is reserved, and half the node's is the limit
    disk: ByteSize = Field(ByteSize(10 * 2**30), ge=2**20)  # for one file, and for all that it writes
    output: ByteSize = Field(ByteSize(4 * 2**30), ge=2**10)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(amount > 1 and amount % 1 for amount in (self.cpus, self.gpus)):
            raise ValueError("above 1, 'cpus' and 'gpus' must be whole numbers")
        return self


class Agent(Section):
    """A coding agent that implements ideas in the model's place."""

    command: Text
    timeout: Seconds = 900
    variables: Texts = ()


class Plugins(Section):
    operators: Annotated[tuple[Function, ...], BeforeValidator(_listed)] = ()
    proxy: Function | None = None


class TaskSpec(Section):
    goal: Text = Field(max_length=20_000)
    name: Text | None = None  # runs and imported logs of the same name share history; the folder's name by default
    editable: Texts = ()
    protected: Annotated[tuple[Annotated[str, AfterValidator(_check_protected)], ...], BeforeValidator(_listed)] = ()
    context: Texts = ()
    data: Texts = ()
    fitness: Fitness
    knobs: dict[str, Annotated[tuple[float, float], AfterValidator(_check_bounds)]] = Field(default={})
    environment: Environment = Environment()
    sandbox: Sandbox = Sandbox()
    resources: Resources = Resources()
    models: tuple[Model, ...] = ()
    agent: Agent | None = None
    plugins: Plugins = Plugins()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.editable and not self.fitness.manual:
            raise ValueError("'editable' must list the files that ideas may change")
        if self.fitness.model and self.fitness.model.agent:
            raise ValueError("[fitness.model] must be a model on a server, and not a coding agent")
        if self.fitness.model and (key := self.fitness.model.key_variable) in self.sandbox.variables:
            raise ValueError(f"take {key} out of [sandbox] variables: with [fitness.model], executions need no key")
        return self

    def is_hidden(self, path: str) -> bool:
        return matches(path, self.fitness.hidden)
