"""Calls a fitness function in a fork of the supervisor, as if in a fresh interpreter."""

from __future__ import annotations

import atexit
import importlib
import json
import math
import os
import pickle
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from evolve.evaluators.sandbox.protocol import FunctionCall

FEEDBACK = "feedback"
ERROR = "error"
EXAMPLES = "examples"
MAX_FEEDBACK = 4000  # characters
MAX_EXAMPLES = 1000
_EXAMPLE_NAME, _EXAMPLE_FEEDBACK, _ALL_EXAMPLES_FEEDBACK = 60, 1000, 60_000  # characters


def call(order: FunctionCall, result: int) -> int:
    """Write what the function returns to the `result` descriptor, as JSON, and give the exit status."""
    pid = os.getpid()
    try:
        _start_afresh()
        value = _plain(_result(order))
        if os.getpid() == pid:  # and not a fork that the function made
            with open(result, "w") as pipe:
                pipe.write(json.dumps(value))
        status = 0
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
    except BaseException as error:  # noqa: BLE001 - the edge of the candidate's code
        _print_traceback(error)
        status = 1
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    return status


def _result(order: FunctionCall) -> Any:
    if order.program is None:
        return _load(order.function)(order.seed)
    # A function that gets a path, as OpenEvolve's evaluators do, cannot seed itself.
    import inspect
    import random

    function = _load(order.function)
    random.seed(order.seed)
    with suppress(ImportError):
        importlib.import_module("numpy.random").seed(order.seed)
    value = function(os.path.abspath(order.program))
    if inspect.iscoroutine(value):
        import asyncio

        value = asyncio.run(value)
    return _with_remarks(getattr(value, "metrics", value), getattr(value, "artifacts", None) or {})


def _with_remarks(metrics: Any, artifacts: Mapping[str, object]) -> Any:
    """Whatever text an evaluator returns becomes the feedback, its error first."""
    if not isinstance(metrics, Mapping):
        return metrics
    texts = {**artifacts, **{key: item for key, item in metrics.items() if isinstance(item, str)}}
    remarks = [f"{key}: {texts[key]}" for key in sorted(texts, key=lambda key: "error" not in str(key)) if texts[key]]
    error = {ERROR: texts[ERROR]} if ERROR in texts else {}
    return {**error, **metrics, FEEDBACK: "\n".join(remarks)}


def _start_afresh() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == "evolve"]:
        del sys.modules[name]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
    sys.path[:0] = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    _import_from(os.getcwd())


def _import_from(folder: str) -> None:
    """Put a folder first on the path. Its modules win over those of the same name that were loaded ahead."""
    if folder in sys.path:
        return
    sys.path.insert(0, folder)
    for entry in os.listdir(folder):
        name = entry[:-3] if entry.endswith(".py") else entry
        if name in sys.modules and (name != entry or os.path.exists(os.path.join(folder, name, "__init__.py"))):
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name != "__main__"]:
                del sys.modules[loaded]


def _load(function: str | bytes) -> Any:
    if isinstance(function, bytes):
        return pickle.loads(function)
    file, _, name = function.rpartition(":")
    sys.argv = [file]
    folder, module = os.path.split(os.path.abspath(file)[: -len(".py")])
    while folder != os.getcwd() and os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        module = f"{package}.{module}"
    os.stat(file)  # so that a missing file is not taken for a missing package
    _import_from(folder)
    return getattr(importlib.import_module(module), name)


def _plain(value: Any) -> object:
    """A number, a mapping of numbers and feedback, or else words for what came in their place."""
    if not isinstance(value, Mapping):
        number = _number(value)
        return ("None" if value is None else f"a {type(value).__name__}") if number is None else number
    texts = {key: value[key][:MAX_FEEDBACK] for key in (FEEDBACK, ERROR) if isinstance(value.get(key), str)}
    examples = {EXAMPLES: found} if (found := plain_examples(value.get(EXAMPLES))) else {}
    return {**{str(key): _number(item) for key, item in value.items()}, **texts, **examples}


def plain_examples(value: Any, first: int = 1) -> dict[str, dict[str, Any]]:
    """The "score" and the "feedback" of each example that has a finite score, by its name, cut to the limits.

    `value` maps names to examples, or lists examples; those without an "id" are then numbered from `first`.
    An example is a number, or a mapping with those keys.
    """
    value = value.tolist() if hasattr(value, "tolist") else value
    named = (
        value.items()
        if isinstance(value, Mapping)
        else enumerate(value, first)
        if isinstance(value, (list, tuple))
        else ()
    )
    found: dict[str, dict[str, Any]] = {}
    for key, item in named:
        fields = item if isinstance(item, Mapping) else {"score": item}
        name, score = fields.get("id", key), _number(fields.get("score"))
        if score is not None and math.isfinite(score) and len(found) < MAX_EXAMPLES:
            name = int(name) if isinstance(name, float) and name.is_integer() else name
            found[_short_name(str(name))] = {"score": score, FEEDBACK: str(fields.get(FEEDBACK) or "")}
    with_feedback = sum(bool(fields[FEEDBACK]) for fields in found.values())
    room = min(_EXAMPLE_FEEDBACK, _ALL_EXAMPLES_FEEDBACK // max(1, with_feedback))
    return {name: {**fields, FEEDBACK: fields[FEEDBACK][:room]} for name, fields in found.items()}


def _short_name(name: str) -> str:
    """A name may be an example's whole text. A checksum keeps those apart that start alike."""
    if len(name) <= _EXAMPLE_NAME:
        return name
    return f"{name[: _EXAMPLE_NAME - 9]}~{zlib.crc32(name.encode(errors='replace')):08x}"


def _number(value: Any) -> float | None:
    try:
        return None if isinstance(value, (str, bytes)) else float(value)
    except OverflowError:
        return float("inf")
    except (TypeError, ValueError, RuntimeError):
        return None


def _print_traceback(error: BaseException) -> None:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
        trace = trace.tb_next
    sys.__excepthook__(type(error), error.with_traceback(trace), trace)
