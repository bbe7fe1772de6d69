"""Recognises a task that was written for OpenEvolve or ShinkaEvolve, by what its files contain."""

import ast
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import yaml  # type: ignore[import-untyped]

from evolve.task.draft import Draft, listing
from evolve.task.guess import is_named_for_judging
from evolve.task.returns import COMBINED_SCORE, Function, read_evaluator
from evolve.task.survey import Survey, shallowest, words

_MARKER = re.compile(r"^[^\w\n\"'`]*EVOLVE-BLOCK-START[^\w\n]*$", re.MULTILINE)
_VARIABLE = re.compile(r"""\b(?:getenv\(|environ\.get\(|environ\[)\s*["'](\w+)["'](?!\]\s*=[^=])""")
_STARTING = {"initial", "init", "seed", "baseline", "starter"}
_EVOLVED = {"best", "evolved", "checkpoint", "checkpoints", "output", "outputs", "results", "gen"}
_NOT_PROGRAMS = {".yaml", ".yml", ".ipynb", ".log", ".pyc"}
_OPENEVOLVE_KEYS = {"max_iterations", "checkpoint_interval", "diff_based_evolution", "llm", "prompt", "evaluator"}
_OPENEVOLVE_TIMEOUT = 300  # its default
_NO_TIMEOUT = 3600  # ShinkaEvolve sets no limit by default


def openevolve(survey: Survey) -> Draft | None:
    """A module with `evaluate(program_path)`, and a program or a config that is plainly OpenEvolve's."""
    evaluators = shallowest(name for name in _near_top(survey, ".py") if _has_evaluate(survey, name))
    configs = {name: config for name, config in _configs(survey) if len(_OPENEVOLVE_KEYS & config.keys()) > 1}
    launch = _launch_line(survey)
    imports_it = any(re.search(r"(?m)^\s*(from|import) openevolve\b", survey.text(name)) for name in evaluators)
    has_program = any(_is_marked(survey, name) or "initial_program" in name for name in _near_top(survey, ""))
    if not evaluators or not (launch or imports_it or has_program or any(map(_is_openevolves, configs.values()))):
        return None
    if collection := _collection(evaluators):
        return collection
    evaluators = _narrow(
        evaluators,
        lambda name: not _is_marked(survey, name),
        lambda name: PurePosixPath(name).name in launch,
        lambda name: PurePosixPath(name).stem == "evaluator",
        lambda name: "eval" in name,
    )
    draft = _with_program(survey, Draft("OpenEvolve", function=""), evaluators, launch)
    draft.likely["fitness.function"] = [f"{name}:evaluate" for name in evaluators]
    if len(evaluators) == 1:
        draft.function = f"{evaluators[0]}:evaluate"
        _read_metrics(survey, draft, evaluators[0], "evaluate")
    config = _chosen_config(draft, configs, launch)
    seconds = _setting(config, "evaluator", "timeout")
    draft.timeout = seconds if isinstance(seconds, int | float) and 0 < seconds <= 1e8 else _OPENEVOLVE_TIMEOUT
    return _with_goal(survey, draft, _system_message(survey, config))


def shinka(survey: Survey) -> Draft | None:
    """A script that takes `--program_path` and `--results_dir`, and writes `metrics.json` there."""
    scripts = shallowest(name for name in _near_top(survey, ".py") if _is_shinka_evaluator(survey, name))
    if not scripts:
        return None
    if collection := _collection(scripts):
        return collection
    draft = Draft("ShinkaEvolve")
    configs = {name: config for name, config in _configs(survey) if {"evo_config", "evo"} & config.keys()}
    settings = _shinka_settings(survey, _chosen_config(draft, configs, []))
    named = [PurePosixPath(str(settings.get(key))).name for key in ("eval_program_path", "init_program_path")]
    scripts = _narrow(scripts, lambda name: PurePosixPath(name).name in named, lambda name: name == "evaluate.py")
    _with_program(survey, draft, scripts, named)
    draft.likely["fitness.command"] = [_shinka_command(survey, name, "PROGRAM", settings) for name in scripts]
    if len(scripts) == 1 and draft.editable:
        draft.command = _shinka_command(survey, scripts[0], draft.editable[0], settings)
    source = _with_imports(survey, scripts[0])
    draft.results = ["results/metrics.json"]
    if re.search(r"correct\.json|run_shinka_eval|save_json_results", source):
        draft.results.append("results/correct.json")
        draft.constraints = ["correct == 1"]
    if COMBINED_SCORE in source:
        draft.objective = COMBINED_SCORE
    else:
        _read_metrics(survey, draft, scripts[0], _aggregator(survey, scripts[0]))
    clock = re.fullmatch(r"(\d{1,4}):(\d\d):(\d\d)", str(settings.get("time")))
    draft.timeout = (clock and int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])) or _NO_TIMEOUT
    return _with_goal(survey, draft, settings.get("task_sys_msg"))


def _near_top(survey: Survey, suffix: str) -> list[str]:
    """A file that lies deeper belongs to some task within the folder, such as one of a collection of examples."""
    return [name for name in survey.files if name.count("/") <= 1 and name.endswith(suffix)]


def _collection(evaluators: list[str]) -> Draft | None:
    folders = sorted({str(PurePosixPath(name).parent) for name in evaluators})
    note = f"This folder holds several tasks. Run `evolve init` in one of them: {listing(folders)}."
    return Draft(notes=[note]) if len(folders) > 1 else None


def _narrow(names: list[str], *preferences: Callable[[str], object]) -> list[str]:
    """Apply each preference in turn, unless it would leave nothing."""
    for preference in preferences:
        names = list(filter(preference, names)) or names
    return names


def _is_marked(survey: Survey, name: str) -> bool:
    return not name.lower().endswith(("readme.md", *_NOT_PROGRAMS)) and bool(_MARKER.search(survey.text(name)))


def _with_program(survey: Survey, draft: Draft, evaluators: list[str], named: list[str]) -> Draft:
    """Make the starting program editable, if exactly one file can be it, and show the model what judges it."""

    def is_named(name: str) -> bool:
        return PurePosixPath(name).name in named

    def is_usual(name: str) -> bool:
        return PurePosixPath(name).stem in ("initial", "initial_program")

    def is_marked(name: str) -> bool:
        return _is_marked(survey, name)

    files = [name for name in _near_top(survey, "") if name not in evaluators and "test" not in words(name)]
    files = [name for name in files if PurePosixPath(name).suffix not in _NOT_PROGRAMS]
    files = [name for name in files if is_named(name) or _EVOLVED.isdisjoint(words(name))]
    programs = [name for name in files if is_named(name) or is_usual(name) or is_marked(name)]
    if not programs:
        # The markers are optional. What is left is a source file that is neither the evaluator's helper nor a launcher.
        programs = [name for name in files if name in survey.sources or "initial" in words(name)]
        programs = [name for name in programs if not _is_helper(survey, name, evaluators)]
    starting = _narrow(programs, is_named, is_usual, is_marked, lambda name: _STARTING.intersection(words(name)))
    draft.likely["editable"] = shallowest(starting)
    draft.editable = shallowest(starting) if len(shallowest(starting)) == 1 else []
    helpers = [name for program in draft.editable for name in survey.imported(program)]
    draft.context = list(dict.fromkeys([*evaluators, *helpers]))
    draft.notes.append(f"The model is shown {listing(evaluators)}. If that holds answers, take it out of context.")
    read = {name for evaluator in evaluators for name in _VARIABLE.findall(_with_imports(survey, evaluator))}
    if variables := sorted(read - {"PATH", "HOME", "TMPDIR", "EVOLVE_SEED"}):
        draft.notes.append(f"The evaluator reads {listing(variables)}. List any that you set in [sandbox] variables.")
    return draft


def _is_helper(survey: Survey, name: str, evaluators: list[str]) -> bool:
    imported = any(name in survey.imported(evaluator) for evaluator in evaluators)
    launches = re.search(r"(?m)^\s*(from|import) (openevolve|shinka)\b", survey.text(name))
    return imported or bool(launches) or name.endswith("__init__.py") or is_named_for_judging(name)


def _with_goal(survey: Survey, draft: Draft, message: object) -> Draft:
    program = draft.editable[0] if draft.editable else "the program"
    plain = f"Improve {program}, so that its evaluator gives it a better {draft.objective or 'score'}."
    draft.goal = message.strip() if isinstance(message, str) and message.strip() else plain
    if _is_marked(survey, program) and "EVOLVE-BLOCK" not in draft.goal:
        draft.goal += "\n\nChange only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END."
    return draft


def _read_metrics(survey: Survey, draft: Draft, evaluator: str, function: str) -> None:
    reading = read_evaluator([survey.tree(name) for name in (evaluator, *survey.imported(evaluator))], function)
    draft.objective = reading.objective
    draft.likely["fitness.maximize"] = reading.metrics
    draft.constraints = draft.constraints or [f"{flag} == 1" for flag in reading.flags]
    if reading.objective not in ("", COMBINED_SCORE) and len(reading.metrics) > 1:
        draft.notes.append(f"There is no {COMBINED_SCORE}, so {reading.objective} is the objective, on its own.")
    for name in reading.doubtful:
        draft.notes.append(f'{name} may not be a flag. If it is 1 for every valid program, constrain "{name} == 1".')


def _with_imports(survey: Survey, name: str) -> str:
    return "\n".join(map(survey.text, (name, *survey.imported(name))))


def _configs(survey: Survey) -> Iterator[tuple[str, dict[Any, Any]]]:
    for name in (*_near_top(survey, ".yaml"), *_near_top(survey, ".yml")):
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            if isinstance(config := yaml.safe_load(survey.text(name)), dict):
                yield name, config


def _chosen_config(draft: Draft, configs: dict[str, dict[Any, Any]], named: list[str]) -> dict[Any, Any]:
    names = _narrow(
        shallowest(configs),
        lambda name: PurePosixPath(name).stem == "config",
        lambda name: PurePosixPath(name).name in named,
    )
    if len(configs) > 1:
        draft.notes.append(f"Of {len(configs)} config files, {names[0]} was read.")
    return configs[names[0]] if names else {}


def _setting(config: dict[Any, Any], section: str, key: str) -> object:
    return config[section].get(key) if isinstance(config.get(section), dict) else None


def _has_evaluate(survey: Survey, name: str) -> bool:
    """Whether the module has an `evaluate` that can be called with one argument."""
    for node in survey.tree(name).body:
        if isinstance(node, Function) and node.name == "evaluate":
            count = len(node.args.posonlyargs + node.args.args)
            return count - len(node.args.defaults) <= 1 <= count
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "evaluate":
            return True
    return False


def _is_openevolves(config: dict[Any, Any]) -> bool:
    """Sections named `llm` and `prompt` are common elsewhere too."""
    own = (("database", "num_islands"), ("database", "population_size"), ("evaluator", "cascade_evaluation"))
    has_message = "max_iterations" in config and _setting(config, "prompt", "system_message")
    return bool(has_message) or "diff_based_evolution" in config or any(_setting(config, *p) is not None for p in own)


def _launch_line(survey: Survey) -> list[str]:
    """The names of the files in the first `openevolve-run` command of a README or a shell script."""
    for name in shallowest(name for name in survey.files if name.endswith((".md", ".sh"))):
        text = survey.text(name).replace("\\\n", " ")
        if line := re.search(r"openevolve(?:-run|\.cli)\S*((?: +\S+){2,})", text):
            return [re.split("[/=]", word.strip("\"'`"))[-1] for word in line[1].split()]
    return []


def _system_message(survey: Survey, config: dict[Any, Any]) -> object:
    message = _setting(config, "prompt", "system_message") or _setting(config, "llm", "system_message")
    if isinstance(message, str) and " " in message.strip():
        return message
    # A single word names a template, which is a text file in the config's `template_dir`.
    folder = PurePosixPath(str(_setting(config, "prompt", "template_dir"))).name
    return survey.text(f"{folder}/{message or 'system_message'}.txt")


def _is_shinka_evaluator(survey: Survey, name: str) -> bool:
    takes_both = all(re.search(rf"\b{option}\b", survey.text(name)) for option in ("program_path", "results_dir"))
    writes = r"metrics\.json|run_shinka_eval|save_json_results"
    is_script = re.search(r"--program_path|__main__", survey.text(name))
    return bool(
        takes_both and is_script and "test" not in words(name) and re.search(writes, _with_imports(survey, name))
    )


def _shinka_command(survey: Survey, script: str, program: str, settings: dict[str, Any]) -> str:
    extra = settings.get("extra_cmd_args")
    options = {"program_path": program, "results_dir": "results", **(extra if isinstance(extra, dict) else {})}
    arguments = [word for option, value in options.items() for word in (f"--{option}", str(value))]
    # ShinkaEvolve makes the folder before it starts the evaluator, and some evaluators count on that.
    return f"mkdir -p results && {survey.python} {shlex.join([script, *arguments])}"


def _aggregator(survey: Survey, script: str) -> str:
    given = re.search(r"aggregate_metrics_fn\s*=\s*(?:lambda[^:]*:\s*|\S*partial\(\s*)?(\w+)", survey.text(script))
    return given[1] if given else ""


def _shinka_settings(survey: Survey, config: dict[Any, Any]) -> dict[str, Any]:
    """The keys of the config's sections, and over them the literal values that a launch script sets."""
    settings = {key: value for part in config.values() if isinstance(part, dict) for key, value in part.items()}
    for name in _near_top(survey, ".py"):
        if re.search(r"EvolutionConfig|JobConfig", survey.text(name)):
            settings |= _literal_settings(survey.tree(name))
    return settings


def _literal_settings(tree: ast.Module) -> dict[str, Any]:
    """Values that are given as `SomeConfig(key=...)` or as `config["key"] = ...`."""
    assignments = [node for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    variables = {ast.unparse(node.targets[0]): node.value for node in assignments}
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and "Config" in ast.unparse(node.func))
    given = {keyword.arg or "": keyword.value for call in calls for keyword in call.keywords}
    given |= {key[1]: node for target, node in variables.items() if (key := re.search(r"\['(\w+)'\]$", target))}
    literals = {key: _literal(node, variables) for key, node in given.items()}
    return {key: value for key, value in literals.items() if value}


def _literal(node: ast.expr, variables: dict[str, ast.expr]) -> Any:
    """As much of a value as is written out: `str(FOLDER / "initial.py")` gives the file's name."""
    match node:
        case ast.Name() if node.id in variables:
            return _literal(variables[node.id], {name: v for name, v in variables.items() if name != node.id})
        case ast.BinOp(op=ast.Div(), right=inner) | ast.Call(func=ast.Attribute(attr="strip", value=inner)):
            return _literal(inner, variables)
        case ast.Call(args=[*_, inner]) if re.search(r"(\bstr|dedent|path\.join)$", ast.unparse(node.func)):
            return _literal(inner, variables)
        case ast.BinOp(op=ast.Add()):
            return "".join(str(_literal(part, variables) or "") for part in (node.left, node.right))
        case ast.JoinedStr():
            parts = (part.value if isinstance(part, ast.FormattedValue) else part for part in node.values)
            return "".join(str(_literal(part, variables) or f"{{{ast.unparse(part)}}}") for part in parts)
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return None
