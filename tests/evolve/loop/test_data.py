"""A run never mixes scores from different data without being told to."""

import os
import shutil

import pytest

import evolve
from evolve.task import fingerprint
from evolve.task.load import load_task
from tests.support.tasks import TOML, switches_task, write_files

WITH_DATA = 'data = ["corpus"]\n' + TOML


@pytest.fixture
def task(tmp_path):
    return switches_task(tmp_path / "task", toml=WITH_DATA, files={"corpus/a.txt": "one", "corpus/b/c.txt": "2"})


def test_moved_or_changed_data_is_refused_before_anything_is_spent(launch, decisions_only, task):
    run = launch(task, executions=12)
    before = run.status()
    shutil.move(task / "corpus", task / "elsewhere")
    with pytest.raises(evolve.InputError, match=r"'corpus', is gone .*--allow-changed-data"):
        run.resume(executions=24)
    shutil.move(task / "elsewhere", task / "corpus")
    write_files(task, {"corpus/a.txt": "two"})
    for go_on in (lambda: run.resume(executions=24), run.ablate):
        with pytest.raises(evolve.InputError, match="'corpus', has changed"):
            go_on()
    assert run.status() == before
    status = run.resume(executions=24, allow_changed_data=True)
    assert status["executions"] > before["executions"]
    assert any("its scores are mixed" in warning for warning in status["warnings"])


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (lambda data: os.utime(data / "a.txt", (1, 1)), False),
        (lambda data: write_files(data, {"__pycache__/a.pyc": "", "a.txt.lock": ""}), False),
        (lambda data: write_files(data, {"b/c.txt": "3"}), True),
        (lambda data: write_files(data, {"b/new.txt": ""}), True),
        (lambda data: (data / "a.txt").rename(data / "z.txt"), True),
    ],
)
def test_only_what_a_scorer_could_notice_is_a_change(task, change, counts):
    spec = load_task(task).spec
    before = fingerprint.fingerprints(task, spec)
    change(task / "corpus")
    assert (fingerprint.fingerprints(task, spec) != before) == counts


def test_a_file_too_large_to_read_counts_by_its_time(task, monkeypatch):
    monkeypatch.setattr(fingerprint, "BYTES_READ", 2)
    spec = load_task(task).spec
    before = fingerprint.fingerprints(task, spec)
    os.utime(task / "corpus/a.txt", (1, 1))
    assert fingerprint.fingerprints(task, spec) != before
