"""Which modules the supervisor may import once, ahead of all the calls of a fitness function."""

import re
import sys

from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.workspace import Template
from evolve.task.spec import PASSED_FUNCTION

# These modules are safe to import before a fork. They start no thread, touch no GPU, and hold no random state but
# NumPy's, which each call seeds anew. PyTorch and JAX are left out, because they read settings at import that a task
# may mean to change first.
_SAFE = frozenset(
    {"numpy", "scipy", "sklearn", "pandas", "cloudpickle"}
    | {"argparse", "csv", "dataclasses", "datetime", "decimal", "fractions", "hashlib", "heapq", "inspect", "math"}
    | {"pathlib", "random", "statistics", "string", "subprocess", "timeit"}
)
_IMPORT = re.compile(rb"^(?:import|from) +([A-Za-z_][\w.]*)", re.MULTILINE)
_PICKLED_NAME = re.compile(rb"\x8c.([A-Za-z_][\w.]*)\x94", re.DOTALL)


def preloadable(site: Site, template: Template) -> tuple[str, ...]:
    """The safe modules that the function's file imports, itself or through other files of the task."""
    function = site.spec.fitness.function
    if function is None or sys.platform != "linux":  # the system libraries of macOS do not survive a fork
        return ()
    if function == PASSED_FUNCTION:
        queue = [name.decode() for name in _PICKLED_NAME.findall(site.functions["fitness"])]
    else:
        queue = [function.rpartition(".py:")[0].removeprefix("./").replace("/", ".")]
    own = {path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path for path in template.pristine}
    seen: set[str] = set()
    while queue:
        module = queue.pop()
        if module not in seen and own.get(module, "").endswith(".py") and (site.folder / own[module]).is_file():
            queue += [name.decode() for name in _IMPORT.findall((site.folder / own[module]).read_bytes())]
        seen.add(module)
    found = {module for module in seen if module.partition(".")[0] in _SAFE - own.keys()}
    return tuple(sorted(found | ({"numpy.random"} if "numpy" in found else set())))
