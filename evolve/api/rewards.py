"""Reward functions in the signature that TRL's GRPO trainer calls. docs/rewards.md shows their use."""

import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from evolve.core.jobs import Job, Outcome, allowed_variables
from evolve.core.snapshot import Snapshot
from evolve.core.stats import capped
from evolve.core.text import storable
from evolve.errors import EditError, InputError, RunError
from evolve.evaluators.proxy.experience import Experience
from evolve.evaluators.proxy.model import MIN_TRIALS, WINDOW, Proxy
from evolve.evaluators.proxy.trust import proxy_record
from evolve.executors.inline import InlineExecutor
from evolve.executors.worker import Worker
from evolve.loop.history import history
from evolve.loop.results import comparable
from evolve.operators.implement import parse
from evolve.operators.replies import answer
from evolve.store.store import Store
from evolve.task.load import load_task
from evolve.task.task import MAX_EDITABLE_BYTES, Task

FAILURE = -2.0  # an execution's other rewards lie between -1 and 1
_HALF_REWARD = 0.1  # the gain, as a share of the baseline's score, that is rewarded with 0.5

Completion = str | Sequence[Mapping[str, Any]]


class ProxyReward:
    def __init__(self, proxy: Proxy) -> None:
        self.__name__ = "proxy_reward"
        self._proxy = proxy

    def __call__(self, prompts: object = None, completions: Sequence[Completion] = (), **_: object) -> list[float]:
        texts = [answer(text).strip() for text in _texts(completions)]
        estimates = self._proxy.predict(texts)
        return [
            min(1.0, max(0.001, estimate.standing)) * (1 - estimate.failure) if text else 0.0
            for text, estimate in zip(texts, estimates, strict=True)
        ]


class ExecutionReward:
    def __init__(self, task: Task) -> None:
        self.__name__ = "execution_reward"
        self._task = task

    def __call__(self, prompts: object = None, completions: Sequence[Completion] = (), **_: object) -> list[float]:
        texts = _texts(completions)
        edited = [self._edited(text) for text in texts]
        snapshots = {snapshot.id: snapshot for snapshot in edited if snapshot}
        if not snapshots:
            return [FAILURE] * len(texts)
        # One seed for a batch keeps it fair, and another for each batch leaves no seed to overfit.
        seed = zlib.crc32("\0".join(texts).encode()) % 2**31
        outcomes = _execute(self._task, [self._task.baseline, *snapshots.values()], seed)
        baseline = next(outcomes)
        if baseline.status != "ok":
            raise RunError(f"The baseline fails, so no edit can be rewarded: {baseline.reason}\n{baseline.output}")
        rewards = {key: self._reward(outcome, baseline) for key, outcome in zip(snapshots, outcomes, strict=True)}
        return [rewards[snapshot.id] if snapshot else FAILURE for snapshot in edited]

    def _edited(self, text: str) -> Snapshot | None:
        try:
            return parse(text, self._task, self._task.baseline).after if len(text) <= MAX_EDITABLE_BYTES else None
        except EditError:
            return None

    def _reward(self, outcome: Outcome, baseline: Outcome) -> float:
        fitness, outcome = self._task.spec.fitness, comparable(outcome, baseline.forms)
        if outcome.status != "ok" or fitness.broken(outcome.metrics):
            return FAILURE
        name, sign = fitness.objectives[0]
        before = capped(baseline.metrics[name])
        gain = sign * (capped(outcome.metrics[name]) - before)
        return gain / (abs(gain) + (_HALF_REWARD * abs(before) or 1))


def proxy_reward(run: str, *, db: str | None = None) -> ProxyReward:
    """Rewards ideas in words, from 0 to 1, by what the learned proxy knows at the end of this run. Executes nothing."""
    with Store(db) as store:
        found = store.run(run)
        ledger = store.ledger(found)
        experience = Experience(ledger, found.spec.fitness)
        experience.follow()
        proxy = Proxy(history(store, found) + experience.trials(WINDOW))
    if not proxy.informed:
        raise InputError(f"The run {run!r} and its history hold fewer than {MIN_TRIALS} ideas that ran through.")
    if found.spec.plugins.proxy or not proxy_record(ledger, found.spec.fitness).trusted:
        warnings.warn(
            f"The learned proxy has not earned its say in {run!r}, so this reward may be noise.", stacklevel=2
        )
    return ProxyReward(proxy)


def execution_reward(task: str | Path) -> ExecutionReward:
    """Rewards edits to the task's files, as they are now, by executing each in the sandbox against the baseline."""
    loaded = load_task(task)
    if loaded.spec.fitness.manual:
        raise InputError("A manual task is measured by a person, so its edits cannot be executed for a reward.")
    return ExecutionReward(loaded)


def _execute(task: Task, snapshots: Sequence[Snapshot], seed: int) -> Iterator[Outcome]:
    with InlineExecutor(Worker(task).perform) as executor:
        for snapshot in snapshots:
            executor.submit(snapshot.id, Job(snapshot, seed, variables=allowed_variables(task.spec.sandbox.variables)))
            ((_, outcome),) = executor.poll(0)
            assert isinstance(outcome, Outcome)
            if outcome.status == "lost":
                raise RunError(f"An execution was lost, which is no fault of the edit: {outcome.reason}")
            yield outcome


def _texts(completions: Sequence[Completion]) -> list[str]:
    if isinstance(completions, str):
        raise InputError("`completions` must be a list, with one entry for each completion.")
    return [storable(each if isinstance(each, str) else _last_answer(each)) for each in completions]


def _last_answer(messages: Sequence[Mapping[str, Any]]) -> str:
    answers = [message.get("content") for message in messages if message.get("role", "assistant") == "assistant"]
    content = answers[-1] if answers else None
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())
