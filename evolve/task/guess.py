"""Guesses at the task in a repository of no known kind. No guess is better than a wrong one."""

import ast
import re
import shlex
from pathlib import PurePosixPath

from evolve.task.draft import Draft
from evolve.task.globs import matches
from evolve.task.survey import MOST_LISTED, Survey, words

_SCORING = {"score", "scorer", "scoring", "evaluate", "eval", "evaluator", "evaluation", "fitness"}
_TIMING = {"bench", "benches", "benchmark", "benchmarks"}
_TRAINING = {"train", "training", "pretrain", "finetune"}
_MEASURING = {*_SCORING, "scores", "evals", "metric", "metrics", "accuracy", "judge", "grade", "grader", "measure"}
_SUPPORTING = {
    *("test", "tests", "testing", "conftest", "spec", "check", "checker", "verify", "verifier", "validate"),
    *("validation", "validator", "reference", "oracle", "harness", "fixtures"),
    *("data", "dataset", "datasets", "dataloader", "loader", "prepare", "prep", "preprocess", "download"),
    *("setup", "noxfile", "doc", "docs", "examples", "build", "dist", "scripts", "vendor"),
}
_WORK = re.compile(
    r"((max|num|n|total|train|training|eval|val|test|grad|gradient|accum|accumulation) )*"
    r"(iters|iterations|steps|epochs|tokens|samples|repeats)|(\w+ )?budget|((total|eval) )?(batch|block) size|seq len"
)


def guess(survey: Survey) -> Draft:
    scripts = [name for name in survey.files if _is_script(survey, name)]
    scorer = _scorer(survey, scripts)
    sources = [name for name in survey.sources if name != scorer and _may_change(survey, name, scorer)]
    draft = Draft(context=[name for name in ("README.md", "README.rst", scorer) if name and name in survey.files])
    if scorer:
        draft.command = f"{survey.python if scorer.endswith('.py') else 'bash'} {shlex.quote(scorer)}"
        draft.editable = _globs(survey, sources)
    else:
        # Until the scorer is known, any source file may be the one that computes the score.
        telling = _SCORING | _TIMING | _TRAINING | {"main", "run"}
        draft.likely["fitness.command"] = [name for name in scripts if telling.intersection(words(name))] or scripts
        draft.likely["editable"] = _globs(survey, sorted(sources, key=lambda name: name.count("/")))
    return draft


def worth_protecting(survey: Survey, draft: Draft) -> list[str]:
    """What seems to measure the score, or to fix the amount of work, in the programs that ideas may change."""
    editable = tuple(draft.editable or draft.likely.get("editable", ()))
    started = re.findall(r"[\w/.-]+", draft.command) or draft.likely.get("fitness.command", [])
    programs = [name for name in survey.sources if name in started and matches(name, editable)]
    found = []
    for path in [name for name in programs if _TRAINING.intersection(words(name))] or programs:
        for node in survey.tree(path).body:
            if isinstance(node, ast.FunctionDef):
                said = words(node.name)
                if (
                    _is_judging(node.name)
                    or (said[:1] in (["estimate"], ["val"]) and "loss" in said)
                    or said == ["get", "batch"]
                ):
                    found.append(f"{path}:{node.name}")
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                targets = map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target])
                found += [
                    f"{path}:{name}"
                    for name in targets
                    if name.isidentifier() and _WORK.fullmatch(" ".join(words(name)))
                ]
    return list(dict.fromkeys(found))[:MOST_LISTED]


def is_named_for_judging(name: str) -> bool:
    """Whether a word of the path suggests scoring, testing, preparing data, or other support for the real code."""
    return not (_MEASURING | _TIMING | _SUPPORTING).isdisjoint(words(name))


def _is_script(survey: Survey, name: str) -> bool:
    """A file near the top that does something when it is run. A Python module that only defines things does not."""
    path = PurePosixPath(name)
    if path.parent.as_posix() not in {".", "scripts", *_TIMING} or path.stem in {"setup", "conftest", "noxfile"}:
        return False
    acting = (ast.Expr, ast.If, ast.For, ast.While, ast.With, ast.Try)
    statements = (statement for statement in survey.tree(name).body if isinstance(statement, acting))
    return path.suffix == ".sh" or any(isinstance(node, ast.Call) for top in statements for node in ast.walk(top))


def _scorer(survey: Survey, scripts: list[str]) -> str | None:
    """The one script that is named for scoring, takes no arguments, and leaves no training script out."""
    named = [name for name in scripts if "EVOLVE_SEED" in survey.text(name) and _SCORING.intersection(words(name))]
    named = named or [name for name in scripts if PurePosixPath(name).stem in _SCORING]
    if len(scripts) == 1 and PurePosixPath(scripts[0]).stem in _TIMING:
        named = scripts  # beside any other script, speed may well not be what the repository is about
    if len(named) != 1 or named[0].count("/") or _needs_arguments(survey, named[0]):
        return None
    # A scorer that does not start the training reads a saved model, which no edit to the training would change.
    trainers = [name for name in scripts if name != named[0] and _TRAINING.intersection(words(name))]
    started = [*survey.imported(named[0]), *re.findall(r"[\w/-]+\.(?:py|sh)", _code(survey, named[0]))]
    return named[0] if not trainers or set(trainers) & set(started) else None


def _code(survey: Survey, name: str) -> str:
    """A file's text without its comments and docstrings, which often mention files that it never uses."""
    return re.sub(r'(?s:""".*?""")|(?<!\S)#.*', "", survey.text(name))


def _needs_arguments(survey: Survey, name: str) -> bool:
    if name.endswith(".sh"):
        return bool(re.search(r"\$(1|\{1[}?]|\{1:\?)", _code(survey, name)))
    for node in ast.walk(survey.tree(name)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in {"add_argument", "argument", "option"}:
            call = ast.unparse(node)
            positional = node.args and not ast.unparse(node.args[0]).startswith("'-")
            if "required=True" in call or (positional and not re.search(r"nargs='[?*]'|default=", call)):
                return True
    return bool(re.search(r"argv\[[1-9]\](?! if )", _code(survey, name)))


def _may_change(survey: Survey, name: str, scorer: str | None) -> bool:
    """Whether nothing suggests that the file computes the score, prepares data or tests."""
    if is_named_for_judging(name) or any(part.startswith(".") for part in name.split("/")):
        return False
    if scorer is None:
        return True  # such a file is only suggested
    definitions = (node for node in survey.tree(name).body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    if any(_is_judging(definition.name) for definition in definitions):
        return False
    # The scorer may only start a program, which then prints its own score.
    is_program = _is_script(survey, name) or re.search(r"\b(int|fn|func|void) main\(", survey.text(name))
    return not (is_program and name not in survey.imported(scorer) and re.search("print|cout", survey.text(name)))


def _is_judging(function: str) -> bool:
    said = set(words(function))
    checks = {"test", "check", "verify", "validate", "valid"}
    return bool(said & (_MEASURING | checks) or (said & {"data", "dataset"} and said & {"load", "make", "prepare"}))


def _globs(survey: Survey, sources: list[str]) -> list[str]:
    """Many files are named by folder, where a glob would take in nothing else."""
    if len(sources) <= MOST_LISTED:
        return sources
    mixed = set(map(_glob, set(survey.files) - set(sources)))
    return list(dict.fromkeys(name if _glob(name) in mixed else _glob(name) for name in sources))


def _glob(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_name(f"*{path.suffix}"))
