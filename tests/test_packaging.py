"""The wheel, built from the tracked files alone and used away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("evolve", "operators", "evaluators", "store", "experiments")


@pytest.fixture(scope="module")
def tracked():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    return subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.splitlines()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, tracked):
    source = tmp_path_factory.mktemp("source")
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True, capture_output=True
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_source_file_under_evolve_and_nothing_else(wheel, tracked):
    sources = {name for name in tracked if name.split("/")[0] in FOLDERS and not (ROOT / name).is_symlink()}
    expected = {name if name.startswith("evolve/") else f"evolve/{name}" for name in sources}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_an_example_runs_from_the_wheel(wheel, tmp_path, inline):
    wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def python(*arguments):
        options = {"cwd": tmp_path, "env": environment, "check": True, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run([sys.executable, *arguments], **options).stdout

    assert python("-c", "import evolve.store; print(evolve.store.__file__)").startswith(str(tmp_path / "site"))
    python("-m", "evolve", "init", "circles", "--example", "circles")
    status = json.loads(python("-m", "evolve", "run", "circles", "--name", "r", "--executions", "10", "--json"))
    assert (status["status"], 0 < status["best"]["score"] < 2.635) == ("finished", True)
