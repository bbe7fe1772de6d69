"""Reads a task from the user's folder, and checks it before anything is spent."""

import os
import tomllib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from evolve.core.pace import announced
from evolve.core.snapshot import Snapshot
from evolve.core.text import decode, read_bytes
from evolve.errors import InputError, nearest
from evolve.task.definitions import module
from evolve.task.files import data_paths, pack, task_files
from evolve.task.functions import pickle_function
from evolve.task.globs import matches
from evolve.task.seeds import fixed_seeds
from evolve.task.spec import PASSED_FUNCTION, TaskSpec
from evolve.task.task import MAX_EDITABLE_BYTES, TASK_FILE, Task, syntax_error
from evolve.task.validation import validate

MAX_TASK_FILE_BYTES = 2**20

Function = Callable[..., Any]


def load_task(
    folder: str | Path,
    *,
    fitness: Function | None = None,
    proxy: Function | None = None,
    operators: Sequence[Function] = (),
    exclude: Path | None = None,
) -> Task:
    """Functions passed here take the place of those in the task file. `exclude` is a database in the folder."""
    origin = _task_folder(folder)
    keys = _read_toml(origin / TASK_FILE)
    functions = {f"operator{place}": function for place, function in enumerate(operators)}
    if operators:
        _section(keys, "plugins")["operators"] = [PASSED_FUNCTION] * len(operators)
    if proxy:
        functions["proxy"] = proxy
        _section(keys, "plugins")["proxy"] = PASSED_FUNCTION
    if fitness:
        functions["fitness"] = fitness
        for key in ("command", "patterns", "results", "program"):
            _section(keys, "fitness").pop(key, None)
        _section(keys, "fitness")["function"] = PASSED_FUNCTION
    spec = validate(TaskSpec, keys, TASK_FILE)
    pickled = {role: pickle_function(function) for role, function in functions.items()}
    with announced("Reading the task's files"):
        task = Task(spec, origin, pack(origin, task_files(origin, spec, exclude)), pickled)
        _check_globs(task)
    _check_functions(task)
    _check_seeds(task)
    _check_protected(task)
    _check_results(task)
    return task


def read_spec(folder: str | Path) -> TaskSpec:
    """The task file alone, without reading the task's files."""
    return validate(TaskSpec, _read_toml(_task_folder(folder) / TASK_FILE), TASK_FILE)


def _task_folder(folder: str | Path) -> Path:
    origin = Path(folder).expanduser().resolve()
    if origin.name == TASK_FILE and origin.is_file():
        return origin.parent
    if not origin.is_dir():
        raise InputError(f"The task {str(folder)!r} is not a folder.")
    if not (origin / TASK_FILE).is_file():
        raise InputError(f"There is no {TASK_FILE} in {origin}. `evolve init` writes one.")
    return origin


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(read_bytes(path, MAX_TASK_FILE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{TASK_FILE} is not valid TOML: {error}.") from error


def _section(keys: dict[str, Any], name: str) -> dict[str, Any]:
    section = keys.setdefault(name, {})
    if not isinstance(section, dict):
        raise InputError(f"{TASK_FILE}: {name!r} must be a table, headed [{name}].")
    return section


def _check_globs(task: Task) -> None:
    spec = task.spec
    for path in data_paths(task.origin, spec):
        # Data outside the task may exist only on the nodes of a cluster, where the execution checks for it.
        if path.is_relative_to(task.origin) and not path.exists():
            name = str(path.relative_to(task.origin))
            siblings = [entry.name for entry in task.origin.iterdir()]
            raise InputError(f"{TASK_FILE}: 'data' names {name!r}, which does not exist.{nearest(name, siblings)}")
    for glob in spec.editable:
        _check_glob(task, "editable", glob, task.members)
    for glob in spec.context:
        _check_glob(task, "context", glob, task.members)
    for glob in spec.fitness.hidden:
        if not glob.startswith(("/", "~")) and not any(_in_data(task, path) for path in _on_disk(task, glob)):
            _check_glob(task, "hidden", glob, task.members)
    if spec.editable and not task.baseline.files:
        name = next((name for name in task.members if matches(name, spec.editable)), spec.editable[0])
        raise InputError(f"{TASK_FILE}: 'editable' matches only files like {name!r}, and {task.refusal(name)}.")
    for key, files in (("editable", task.baseline.files), ("context", task.context)):
        if (size := sum(map(len, files.values()))) > MAX_EDITABLE_BYTES:
            raise InputError(
                f"{TASK_FILE}: the {key!r} files hold {size / 2**20:.1f} MB, above the limit of "
                f"{MAX_EDITABLE_BYTES // 2**20} MB. The largest is {max(files, key=lambda p: len(files[p]))!r}."
            )


def _check_glob(task: Task, key: str, glob: str, paths: Iterable[str]) -> None:
    # A glob that starts with "!" takes files away from the earlier ones.
    if any(matches(path, (glob.removeprefix("!"),)) for path in paths):
        return
    hint = nearest(glob, list(paths)[:5000])
    if _on_disk(task, glob):
        hint = " What it names is git-ignored, under 'data' or outside the task."
    raise InputError(f"{TASK_FILE}: the glob {glob!r} under {key!r} matches no file of the task.{hint}")


def _on_disk(task: Task, glob: str) -> list[Path]:
    try:
        return list(task.origin.glob(glob))
    except (ValueError, NotImplementedError, IndexError):
        return []


def _in_data(task: Task, path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in data_paths(task.origin, task.spec))


def _check_functions(task: Task) -> None:
    plugins = task.spec.plugins
    references = {"fitness": task.spec.fitness.function, "proxy": plugins.proxy}
    references |= {f"operator{place}": reference for place, reference in enumerate(plugins.operators)}
    for role, reference in references.items():
        if reference is None or role in task.functions:
            continue
        path = reference.rpartition(":")[0].removeprefix("./")
        if path not in task.members:
            hint = nearest(path, [name for name in task.members if name.endswith(".py")][:5000])
            raise InputError(f"{TASK_FILE}: the function {reference!r} is in no file of the task.{hint}")
    if program := task.spec.fitness.program:
        _check_file(task, "program", program)


def _check_seeds(task: Task) -> None:
    for seed in task.spec.fitness.fixed_seeds:
        _check_file(task, "seed", seed.path)
        content = task.read(seed.path)
        if not seed.is_in(content):
            hint = nearest(f"{seed.path}:{seed.text}", fixed_seeds({seed.path: content}))
            raise InputError(f"{TASK_FILE}: 'seed' names the text {seed.text!r}, which is not in {seed.path}.{hint}")


def _check_protected(task: Task) -> None:
    for entry in task.spec.protected:
        path, _, name = entry.rpartition(":")
        _check_file(task, "protected", path)
        content = task.read(path)
        if problem := syntax_error(Snapshot({}), Snapshot({path: content})):
            raise InputError(f"{TASK_FILE}: 'protected' names {entry!r}, but {problem}.")
        if not module(content).defines(name):
            hint = nearest(name, module(content).names)
            raise InputError(f"{TASK_FILE}: 'protected' names {name!r}, which {path} does not define.{hint}")


def _check_file(task: Task, key: str, path: str) -> None:
    if path not in task.members or not task.members[path].isfile():
        hint = nearest(path, list(task.members)[:5000])
        raise InputError(f"{TASK_FILE}: {key!r} names {path!r}, which is no file of the task.{hint}")


def _check_results(task: Task) -> None:
    spec = task.spec
    for name in spec.fitness.results:
        for shared in (*spec.data, *spec.sandbox.read, *spec.sandbox.write):
            if os.path.normpath(shared) != "." and Path(name).is_relative_to(os.path.normpath(shared)):
                raise InputError(
                    f"{TASK_FILE}: 'results' names {name!r}, but all executions share {shared!r}, so one could read "
                    "another's result. Have the command write the file elsewhere in its copy."
                )
