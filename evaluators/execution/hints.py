"""Hints for failures that the sandbox may have caused. Each gives the cause, and the lines to add to the task file."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evolve.evaluators.execution.access import locate
from evolve.evaluators.execution.runner import Runner

PORT_IN_USE = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)

_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|name resolution|resolve host|EAI_AGAIN|gaierror|connection refused"
    r"|ECONNREFUSED|dns error|offline mode|HF_HUB_OFFLINE",
    re.IGNORECASE,
)
_NO_FILE = re.compile(
    r"no such file|FileNotFoundError|ENOENT|does not exist|can(?:no|')t open|not found", re.IGNORECASE
)
_NO_ACCESS = re.compile(r"permission denied|PermissionError|EACCES", re.IGNORECASE)
_NO_GPU = re.compile(r"no CUDA|no NVIDIA driver|CUDA_ERROR_NO_DEVICE", re.IGNORECASE)
_NO_REPOSITORY = re.compile(r"not a git repository|InvalidGitRepository|\bgit\b.*exit status 128", re.IGNORECASE)
_PATH = re.compile(r"""(?<![\w/])[\w.~/@+-]*[./][\w.~/@+-]*\w|(?<=['"])[\w-]+(?=['"])""")
_SEARCHED = 4000  # characters at the end of the errors


class _Cache(NamedTuple):
    """A folder from which a tool takes what it would otherwise download."""

    folder: str
    variable: str  # the environment variable that can move the folder
    complaint: str  # a pattern for the error that the tool prints when the folder is missing


_CACHES = (
    _Cache("~/.cache/huggingface", "HF_HOME", r"hugging ?face|\bhub\b|cached files|HF_HUB"),
    _Cache("~/.cache/torch", "TORCH_HOME", r"download\.pytorch\.org|torch/hub"),
    _Cache("~/.keras", "KERAS_HOME", r"URL fetch failure"),
    _Cache("~/.cargo/registry", "", r"crates\.io|crates-io"),
    _Cache("~/go/pkg/mod", "GOMODCACHE", r"go: downloading"),
    _Cache("~/.m2/repository", "", r"Could not (?:resolve|transfer)"),
)


class _Failure(NamedTuple):
    runner: Runner
    who: str
    line: str  # the line of `errors` that names the error
    errors: str


def for_failure(runner: Runner, who: str, line: str, errors: str) -> str:
    """The likeliest hint, with a leading space so that it can follow a sentence. It is empty if no hint applies."""
    failure = _Failure(runner, who, line, errors[-_SEARCHED:])
    hints: Iterable[Callable[[_Failure], str | None]] = (
        _module,
        _git,
        _port,
        _cache,
        _path,
        _model,
        _network,
        _gpu,
        _file,
    )
    return next((f" {text}" for hint in hints if (text := hint(failure))), "")


def _module(failure: _Failure) -> str | None:
    runner, who = failure.runner, failure.who
    uses_uv = any(re.search(r"\buv run\b", command) for command in runner.site.spec.fitness.commands)
    if uses_uv and ".venv" not in runner.environments and re.search("network|download|module", failure.errors, re.I):
        return (
            "`uv run` uses the .venv of your folder, and there is none. Run `uv sync` there first. Or have each node "
            "make one, with `python` in the place of `uv run`:"
            + _lines("[environment]", 'setup = "UV_PROJECT_ENVIRONMENT=$EVOLVE_ENV uv sync --no-install-project"')
        )
    if not (missing := _NO_MODULE.search(failure.line)):
        return None
    module = missing[1].partition(".")[0]
    own = (path.removesuffix(".py").split("/") for path in runner.template.pristine if path.endswith(".py"))
    if parts := next((parts for parts in own if module in parts), None):
        folder = "/".join(parts[: parts.index(module)]) or "."
        remedy = f"sys.path.insert(0, {folder!r})" if who == "function" else f"PYTHONPATH={folder}"
        return (
            f"({module!r} is the task's own code. A fixed path leads to the original, where edits have no effect, so "
            f"that is closed. Import it from the copy, as with `{remedy}`.)"
        )
    if uses_uv:
        return "(`uv run` uses the .venv of your folder as it is. Run `uv sync` there, with any extras that it needs.)"
    hint = f"(The {who}'s `python` is {runner.interpreter.executable}; `[environment] python` names another.)"
    others = [name for name, found in runner.environments.items() if found.prefixes != runner.interpreter.prefixes]
    return hint + (
        " For your folder's own, add:" + _lines("[environment]", _key("python", others[0])) if others else ""
    )


def _git(failure: _Failure) -> str | None:
    if not _NO_REPOSITORY.search(failure.errors):
        return None
    site, folders = failure.runner.site, []
    with suppress(OSError):
        command = ["git", "rev-parse", "--show-cdup", "--git-common-dir"]
        answer = subprocess.run(command, cwd=site.origin, capture_output=True, text=True, check=False).stdout
        if answer:
            top, common = answer.splitlines()[-2:]
            folders = list(dict.fromkeys([top + ".git", common]))  # the two differ in a linked Git worktree
    if not folders:
        return "The copy has no .git, and your folder is in no repository either."
    risk = " Its history holds the hidden files too, if they were committed." * bool(site.spec.fitness.hidden)
    lines = _lines("[sandbox]", _key("read", [*site.spec.sandbox.read, *folders]))
    return f"The copy has no .git.{risk} To show it yours, read-only, add to evolve.toml:{lines}"


def _port(failure: _Failure) -> str | None:
    if not (PORT_IN_USE.search(failure.errors) and failure.runner.site.spec.sandbox.network):
        return None
    return (
        "(With `[sandbox] network = true`, executions share the machine's ports with each other, unless there is "
        "`--workers 1`, and with other programs. Without that line, each gets a loopback of its own.)"
    )


def _cache(failure: _Failure) -> str | None:
    spec = failure.runner.site.spec
    for cache in _CACHES:
        moved = os.environ.get(cache.variable)
        folder = moved or cache.folder
        if not (
            re.search(cache.complaint, failure.errors, re.IGNORECASE) and locate(failure.runner.site, folder).is_dir()
        ):
            continue
        if folder in spec.data and _NO_ACCESS.search(failure.line) and folder not in spec.sandbox.write:
            lines = _lines("[sandbox]", _key("write", [*spec.sandbox.write, folder]))
            return f"`data` is read-only. To let executions write in {folder}, add to evolve.toml:{lines}"
        if folder not in spec.data + spec.sandbox.read + spec.sandbox.write:
            passed = _lines("[sandbox]", _key("variables", [*spec.sandbox.variables, cache.variable])) if moved else ""
            return f"An execution's $HOME is empty, so it lacks your cache. {_as_data(failure, folder)}{passed}"
    return None


def _path(failure: _Failure) -> str | None:
    """The hint for a file that the user has and the execution lacks."""
    if not (_NO_FILE.search(failure.line) or _NO_ACCESS.search(failure.line)):
        return None
    site, area = failure.runner.site, failure.runner.area
    for word in _PATH.findall(failure.line):
        path = Path(os.path.normpath(area.task / word))
        if path.is_relative_to(area.home):
            parts = path.relative_to(area.home).parts
            name, why = (
                "/".join(["~", *parts[: 2 if parts[:1] == (".cache",) else 1]]),
                "An execution's $HOME is empty.",
            )
            exists = parts and Path.home().joinpath(*parts).exists()
        elif path.is_relative_to(area.task):
            name, why = _first_absent(path, area.task, site.folder), "The copy has no ignored files or environments."
            exists = (site.origin / path.relative_to(area.task)).exists() and not (site.folder / name).exists()
        else:
            continue
        if exists and name not in site.spec.data and not name.startswith(".env") and not os.path.lexists(path):
            return f"{why} {_as_data(failure, name)}"
    return None


def _model(failure: _Failure) -> str | None:
    wants_one = re.search(r"OPENAI_(API_KEY|BASE_URL)|openai\.\w*Error|litellm\.", failure.errors)
    if wants_one and not failure.runner.site.spec.fitness.model and failure.who != "agent":
        return (
            "(To let the scorer call a model, name that under `[fitness.model]`. It then needs no key and no network.)"
        )
    return None


def _network(failure: _Failure) -> str | None:
    if not _NO_NETWORK.search(failure.errors) or failure.runner.site.spec.sandbox.network or failure.who == "agent":
        return None
    if failure.runner.has_loopback:
        return "(Executions reach only a loopback of their own, unless `[sandbox] network = true` opens the network.)"
    return (
        "(Executions have no network unless `[sandbox] network = true`. If this one needs only loopback: it gets its "
        "own where the system allows network namespaces, and this node does not.)"
    )


def _gpu(failure: _Failure) -> str | None:
    if _NO_GPU.search(failure.line) and not failure.runner.site.spec.resources.gpus:
        return "(Executions get no GPU unless `[resources] gpus` asks for one.)"
    return None


def _file(failure: _Failure) -> str | None:
    if _NO_ACCESS.search(failure.line) and str(failure.runner.site.origin) in failure.line:
        return (
            "(Executions run in a copy, and the original folder is closed to them, since edits would have no effect "
            "there. Use a relative path for code, and list data under `data`, which is read-only.)"
        )
    if _NO_ACCESS.search(failure.line):
        return (
            "(Executions write only to their copy and $TMPDIR. Allow other paths under `data`, `[sandbox] read` or "
            "`[sandbox] write`.)"
        )
    if _NO_FILE.search(failure.line) and not failure.line.endswith("not found"):
        return "(Ignored files and those outside the task are only there if listed under `data` or `[sandbox] read`.)"
    return None


def _first_absent(path: Path, copy: Path, pristine: Path) -> str:
    """The outermost folder above `path` that the task lacks, or else `path` itself, relative to the copy."""
    parts = path.relative_to(copy).parts
    names = ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)] or ["."]
    return next((name for name in names if not (pristine / name).exists()), names[-1])


def _as_data(failure: _Failure, name: str) -> str:
    line = _key("data", [*failure.runner.site.spec.data, name])
    return f"To read it in place, put this at the top of evolve.toml:{_lines(line)}"


def _key(name: str, value: str | list[str]) -> str:
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"


def _lines(*lines: str) -> str:
    return "".join(f"\n  {line}" for line in lines)
