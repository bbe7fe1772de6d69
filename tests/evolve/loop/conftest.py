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
def in_background(launch, on_ray, monkeypatch):
    """Such a run also looks at its inbox more often than usual."""
    monkeypatch.setattr("evolve.loop.coordinator.TICK_SECONDS", 0.05)
    monkeypatch.setattr("evolve.loop.loop.POLL_SECONDS", 0.05)
    with ThreadPoolExecutor() as threads:
        yield lambda *arguments, **options: threads.submit(launch, *arguments, **options)
