"""What a user should hear about a task before trusting its results."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from evolve.core.ledger import Ledger
from evolve.core.settings import Settings
from evolve.ideation.comments import without_comments
from evolve.task.limits import END, START, half_marked_files
from evolve.task.seeds import fixed_seeds, is_program
from evolve.task.task import TASK_FILE, Task

_RANDOMNESS = re.compile(rb"random|\brand\w*\(|manual_seed|shuffle")
_SEED_LINE = 'seed = int(os.environ["EVOLVE_SEED"])'
_MOST_SEEDS = 6
_LUCK = "If it fixes a seed of its own, a gain may be that one seed's luck."


def opening_warnings(task: Task, settings: Settings, ledger: Ledger) -> list[str]:
    spec, fitness = task.spec, task.spec.fitness
    unfit = [idea for idea in ledger.queue("proposed") if idea.origin == "inherited" and idea.reason]
    warnings = [f"Idea {idea.id}, {idea.title!r}: {idea.reason}" for idea in ledger.queue("unimplemented") + unfit]
    for path in half_marked_files(task.baseline):
        warnings.append(f"{path} has no {START} that an {END} follows, so ideas may change all of it.")
    waiting = ledger.count("proposed")
    if waiting and not (settings.models or spec.agent or fitness.manual):
        warnings.append(f"{waiting} of the ideas have no diff, and wait for a model to implement them.")
    is_seeded = fitness.seed or not fitness.command or "EVOLVE_SEED" in fitness.command
    if not is_seeded and not any(b"EVOLVE_SEED" in content for _, content in _programs(task)):
        warnings.append(f"The task never reads EVOLVE_SEED. {_LUCK} {_seed_advice(task)}")
    return warnings


def fixed_seed_warning(task: Task, warnings: tuple[str, ...]) -> str | None:
    """For a score that has turned out to be the same on every seed."""
    if any(_LUCK in warning for warning in warnings):  # a run gives this advice once
        return None
    if not any(_RANDOMNESS.search(content) for _, content in _programs(task)):
        return None
    return f"The task uses randomness, yet every seed gave the same score. {_LUCK} {_seed_advice(task)}"


def _seed_advice(task: Task) -> str:
    fitness = task.spec.fitness
    source = f"this line: {_SEED_LINE}" if fitness.command or fitness.program else "its argument: random.seed(seed)"
    if not (found := [seed for seed in _likely_seeds(task) if seed not in fitness.seed]):
        return f"Seed its randomness from {source}"
    seeds = [*fitness.seed, *found[:_MOST_SEEDS]]
    line = f"seed = {json.dumps(seeds if len(seeds) > 1 else seeds[0], ensure_ascii=False)}"
    return f"Seed it from {source}\nOr, to vary that seed with no edit, add under [fitness] in evolve.toml:\n  {line}"


def _likely_seeds(task: Task) -> list[str]:
    """Those in the files that are scored or do the scoring, or else in the files that these name.

    A repository's other scripts have seeds of their own, which have nothing to do with the score.
    """
    fitness = task.spec.fitness
    words = {
        word.removeprefix("./")
        for word in re.findall(r"[\w./-]+", " ".join([*fitness.commands, fitness.function or ""]))
    }
    files = dict(_programs(task))
    near = {path: content for path, content in files.items() if path in words or path in task.baseline.files}
    if found := fixed_seeds(near):
        return found
    code = b"\n".join([" ".join(words).encode(), *(without_comments(path, files[path]) for path in near)])
    names = set(re.findall(r"[\w-]+", code.decode(errors="replace")))
    return fixed_seeds({path: files[path] for path in files if Path(path).stem in names})


def _programs(task: Task) -> Iterator[tuple[str, bytes]]:
    for path, member in task.members.items():
        if member.isfile() and member.size < 2**20 and path != TASK_FILE and is_program(path):
            yield path, task.read(path)
