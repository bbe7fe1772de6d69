"""The loops that people already have: keep-if-better, and Optuna's samplers.

They spend every execution on the search, and return the best score that they saw. With several workers, the oldest
execution comes back first.
"""

import warnings
from collections import deque
from collections.abc import Iterator
from itertools import count, cycle
from typing import Any, Protocol

from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.simulate import Simulated


class WithOptions(Simulated, Protocol):
    """A task in which each change is a pair: an option, and another value for it."""

    @property
    def start(self) -> dict[str, Any]: ...


def keep_if_better(world: Simulated, seed: int, workers: int, fixed: bool) -> Iterator[Snapshot]:
    """Yields the best program after each execution. The ideas come round again and again, each on the best so far.

    With a `fixed` seed, a program that has run is not run again, and the search ends when nothing new is left.
    """
    seeds = (1000 * seed + (0 if fixed else number) for number in count())
    best, seen, changes = world.baseline, {world.baseline.id}, cycle(world.changes)
    record = world.score(best, next(seeds))
    running: deque[Snapshot] = deque()
    while True:
        yield best
        for _ in world.changes:
            if len(running) == workers:
                break
            program = world.implement(next(changes), best)
            if program.id != best.id and not (fixed and program.id in seen):
                seen.add(program.id)
                running.append(program)
        score = world.score(program := running.popleft(), next(seeds)) if running else None
        if score is not None and (record is None or score > record):
            best, record = program, score


def with_optuna(world: WithOptions, seed: int, workers: int, sampler: str) -> Iterator[Snapshot]:
    """Yields the best program after each execution. The baseline comes first, and numbers are ordered."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed))
    changes = {
        option: {old: None} | {change[1]: change for change in world.changes if change[0] == option}
        for option, old in world.start.items()
    }
    ordered = {option: sorted(values) for option, values in changes.items() if str not in map(type, values)}
    study.enqueue_trial({o: ordered[o].index(old) if o in ordered else old for o, old in world.start.items()})

    def program_of(trial: optuna.Trial) -> Snapshot:
        program = world.baseline
        for option, values in changes.items():
            if option in ordered:
                value = ordered[option][trial.suggest_int(option, 0, len(values) - 1)]
            else:
                value = trial.suggest_categorical(option, list(values))
            program = world.implement(values[value], program) if values[value] else program
        return program

    best, record = world.baseline, None
    running: deque[tuple[optuna.Trial, Snapshot]] = deque()
    while True:
        while len(running) < workers:
            trial = study.ask()
            running.append((trial, program_of(trial)))
        trial, program = running.popleft()
        score = world.score(program, 1000 * seed + trial.number)
        if score is not None and (record is None or score > record):
            best, record = program, score
        # Optuna learns nothing from a failed trial, so a crash is told as the worst score so far.
        worst = min((done.value for done in study.get_trials(False) if done.value is not None), default=0.0)
        study.tell(trial, worst if score is None else score)
        yield best
