"""The clean environment that an execution starts from."""

import math
import os
from collections.abc import Collection

from evolve.evaluators.execution import runtime
from evolve.evaluators.execution.interpreter import Interpreter
from evolve.evaluators.execution.site import Site

_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE")
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA", "RAYON")
_VISIBLE_GPUS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def clean_variables(site: Site, interpreter: Interpreter) -> dict[str, str]:
    """The environment variables that are the same for every execution of a site."""
    threads = str(math.ceil(site.spec.resources.cpus))
    return {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **runtime.toolchain_variables(),
        **{f"{library}_NUM_THREADS": threads for library in _THREADS},
        "VECLIB_MAXIMUM_THREADS": threads,
        "LOKY_MAX_CPU_COUNT": threads,
        "PATH": _search_path(site, interpreter),
        "PYTHONUNBUFFERED": "1",  # a killed process would lose its buffered output
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",  # the order of a set would be noise that no seed controls
        **({"PYTHONUSERBASE": interpreter.user_base} if interpreter.user_base else {"PYTHONNOUSERSITE": "1"}),
    }


def offline_variables(site: Site, environments: Collection[str]) -> dict[str, str]:
    """The variables that make Hugging Face and uv use what is on disk.

    Without them, those tools would first try to download it again, and fail or wait.
    """
    variables = {} if site.spec.sandbox.network else {"HF_HUB_OFFLINE": "1", "UV_OFFLINE": "1"}
    return variables | ({"UV_NO_SYNC": "1"} if ".venv" in environments else {})


def gpu_variables(site: Site) -> dict[str, str]:
    """The variables that show an execution its own GPUs, or none.

    Ray narrows them for a job that asks for a GPU, but leaves every GPU visible to a job that asks for none.
    """
    if not site.spec.resources.gpus:
        return dict.fromkeys(_VISIBLE_GPUS, "")
    return {name: os.environ[name] for name in (*_VISIBLE_GPUS, "CUDA_DEVICE_ORDER") if name in os.environ}


def _search_path(site: Site, interpreter: Interpreter) -> str:
    inherited = [folder for folder in os.environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
    programs = os.path.dirname(interpreter.executable)
    own = [] if programs in inherited else [programs]
    return os.pathsep.join(dict.fromkeys([str(site.environment / "bin"), *own, *inherited]))
