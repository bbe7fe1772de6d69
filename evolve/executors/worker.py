"""What a worker does with each kind of work, whichever executor it belongs to."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evolve.core.jobs import Interim, Job, Operation, Outcome, Reply, Request, Result, Usage, Work
from evolve.errors import EvolveError
from evolve.evaluators.execution.execute import execute
from evolve.evaluators.execution.relay import Ask
from evolve.evaluators.execution.site import Site, is_whole, prepare
from evolve.llm.agents import users_variables
from evolve.operators.custom import operate
from evolve.task.task import Task


class Worker:
    """Does one task's work on this machine. Candidates never run in its process: it starts them in a sandbox."""

    def __init__(self, task: Task, database: Path | None = None) -> None:
        self._task = task
        self._private = tuple(Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")) if database else ()
        self._site: Site | None = None

    def perform(self, work: Work, on_output: Callable[[Interim], None] | None = None, ask: Ask | None = None) -> Result:
        """Blocks until the work is done. Meanwhile, `on_output` is told now and then what a job has shown so far.

        `ask` makes a job's calls to its scoring model. By default they are made from this process.
        """
        try:
            if isinstance(work, Job):
                return execute(self._ready_site(), work, on_output, ask or call_model)
            if isinstance(work, Operation):
                return operate(self._ready_site(), work)
            return call_model(work) if work.model and not work.model.agent else self._call_agent(work)
        except EvolveError as error:  # the task could not be unpacked or set up here
            lost = Outcome("lost", reason=str(error), usage=Usage())
            return lost if isinstance(work, Job) else Reply("refused", reason=str(error))

    def _call_agent(self, request: Request) -> Reply:
        from evolve.operators.agent import ask

        return ask(self._ready_site(), request if request.variables else with_login(request))

    def _ready_site(self) -> Site:
        if self._site is None or not is_whole(self._task, self._site):
            self._site = replace(prepare(self._task), private=self._private)
        return self._site


def with_login(request: Request) -> Request:
    """The request with what its coding agent needs from this process's environment."""
    model = request.model
    return replace(request, variables=users_variables(model)) if model and model.agent else request


def call_model(request: Request) -> Reply:
    from evolve.llm.client import complete  # slow to import, and most workers never need it

    assert request.model
    return complete(request, os.environ.get(request.model.key_variable))
