from concurrent.futures import ThreadPoolExecutor

import pytest

import evolve
from tests.support.tasks import switches_task


@pytest.fixture
def launch(inline, tmp_path, db):
    """Runs the switches task, or the folder that is given, as the run "r". Add `on_ray` to run it there."""

    def launch(folder=None, **options):
        options = {"name": "r", "db": db, "executions": 24, "workers": 2} | options
        return evolve.run(folder or switches_task(tmp_path / "task"), **options)

    return launch


@pytest.fixture
def in_background(launch, on_ray):
    with ThreadPoolExecutor() as threads:
        yield lambda *arguments, **options: threads.submit(launch, *arguments, **options)
