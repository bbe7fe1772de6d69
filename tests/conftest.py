import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from evolve.executors import worker
from evolve.executors.ray.cluster import connected
from evolve.task.spec import Resources
from tests.support import postgres, unsandboxed

gc.set_threshold(50_000)  # as the command does
settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# A task's `python` is the first on the PATH.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for variable in ("EVOLVE_DB", "EVOLVE_EXECUTOR", "OPENAI_API_KEY", "OPENAI_BASE_URL", "RAY_ADDRESS"):
    os.environ.pop(variable, None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all tests of a file, and one all that share a Ray. The slowest start first."""
    slowest = ("ray", "test_cluster.py", "test_run.py", "test_docs.py", "test_page.py", "test_chaos.py")
    groups = {item: "ray" if "shared_ray" in item.fixturenames else item.path.name for item in items}
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: groups[item] not in slowest)
    gc.freeze()  # all that has been imported stays, and looking through it at each collection would take seconds


@pytest.fixture(scope="session")
def shared_ray():
    """One embedded Ray for every test that runs the loop in this process."""
    with connected(None, 4, Resources()):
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
