import gc
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from evolve.executors import worker
from evolve.executors.ray.cluster import connected
from evolve.ideation import patience
from evolve.task.spec import Resources
from tests.support import postgres, shortcuts, task_python, unsandboxed

gc.set_threshold(50_000)  # as the command does
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A task's `python` is the first on the PATH.
os.environ["PATH"] = os.pathsep.join(map(str, (task_python.BIN, Path(sys.executable).parent, os.environ["PATH"])))
for variable in ("EVOLVE_DB", "EVOLVE_EXECUTOR", "OPENAI_API_KEY", "OPENAI_BASE_URL", "RAY_ADDRESS"):
    os.environ.pop(variable, None)


# These groups start first, and in this order, so that the processes end at about the same time.
SLOWEST = [
    *("ray", "test_cluster.py", "test_search.py", "test_confirmation.py", "test_page.py", "test_run.py"),
    *("test_chaos.py", "test_released_formats.py", "test_execute.py", "test_slurm.py", "test_tuning.py"),
    *("test_rivals.py", "test_docs.py", "test_example_tasks.py", "test_runs.py", "test_packaging.py", "test_store.py"),
]
_ray = ExitStack()


def _group(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    on_ray = "shared_ray" in item.fixturenames or parameters.get("executor") == "ray"
    return "ray" if on_ray else item.path.name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(nextitem):
    """An idle Ray would take a twentieth of a core from all later tests."""
    result = yield
    if nextitem and _group(nextitem) != "ray":
        _ray.close()
    return result


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all tests of a file, and one all that share a Ray."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    items.sort(key=lambda item: SLOWEST.index(_group(item)) if _group(item) in SLOWEST else len(SLOWEST))
    gc.freeze()  # all that has been imported stays, and looking through it at each collection would take seconds


@pytest.fixture(autouse=True)
def with_shortcuts(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "store":
            shortcuts.take(patch)
        yield


@pytest.fixture
def impatient(monkeypatch):
    """A run in this process stops asking for ideas after three calls that bring none, and not after twelve."""
    monkeypatch.setattr(patience, "WITHOUT_IDEA", 3)


@pytest.fixture(scope="session")
def shared_ray():
    """One embedded Ray for every test that runs the loop in this process."""
    with _ray:
        _ray.enter_context(connected(None, 4, Resources()))
        yield


@pytest.fixture
def on_ray(shared_ray, inline, monkeypatch):
    """Runs use Ray, even if another fixture has asked for `inline`."""
    monkeypatch.delenv("EVOLVE_EXECUTOR")


@pytest.fixture
def inline(monkeypatch):
    """Runs do their work in their own process. Executions are still real, and sandboxed."""
    monkeypatch.setenv("EVOLVE_EXECUTOR", "inline")


@pytest.fixture
def decisions_only(inline, monkeypatch):
    """Runs in this process also skip the sandbox. It suits tasks whose `score.py` reads nothing but `model.py`."""
    monkeypatch.setattr(worker, "execute", unsandboxed.execute)


@pytest.fixture
def db(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture(scope="session")
def postgres_server():
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server programs are not installed")
    server = postgres.Postgres()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def any_db(request, db):
    """The URL of an empty database, of each kind in turn."""
    return db if request.param == "sqlite" else request.getfixturevalue("postgres_server").new_database()
