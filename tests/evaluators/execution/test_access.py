import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evolve.evaluators.execution.execute import isolation
from tests.support.sites import attempts, eventually, make_site, run
from tests.support.tasks import write_files

pytestmark = pytest.mark.skipif(isolation() == "none", reason="this system has no Landlock")


def test_data_appears_in_place_and_is_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write_files(tmp_path / "home", {".cache/corpus/a": "", "private": ""})))
    write_files(tmp_path, {"absolute/a": "", "beside/a": ""})
    data = ["deep/data/", "one.csv", "~/.cache/corpus", str(tmp_path / "absolute"), "../beside"]
    site = make_site(tmp_path, ignored={"deep/data/a": "", "one.csv": ""}, data=data)
    files = ["deep/data/a", "one.csv", "~/.cache/corpus/a", f"{tmp_path}/absolute/a", "../beside/a"]
    reads = [f"open(os.path.expanduser('{file}'))" for file in files]
    writes = [f"open(os.path.expanduser('{file}'), 'w')" for file in files]
    assert attempts(site, [*reads, *writes, f"open('{tmp_path}/home/private')"]) == reads


def test_private_places_stay_closed_beneath_an_allowed_path(tmp_path):
    write_files(tmp_path, {"shared/notes": "", "shared/runs.db": ""})
    site = make_site(tmp_path, ignored={".env": ""}, sandbox={"read": [str(tmp_path)]})
    site = replace(site, private=(tmp_path / "shared/runs.db",))
    files = ["shared/notes", "shared/runs.db", "origin/.env", "origin/main.py", "pristine/main.py"]
    reads = [f"open('{tmp_path}/{file}')" for file in files]
    assert attempts(site, reads) == reads[:1]


def test_hidden_files_stay_closed_when_the_whole_task_folder_is_allowed(tmp_path):
    fitness = {"judge": "cat report", "hidden": ["truth/*.csv"], "command": "python main.py > report"}
    site = make_site(tmp_path, {"truth/a.csv": "", "truth/a.txt": ""}, fitness, sandbox={"read": ["."]})
    reads = [f"open('{site.origin}/truth/{name}')" for name in ("a.txt", "a.csv")]
    assert attempts(site, reads) == reads[:1]


@pytest.mark.parametrize("glob", ["data/test/", "./data/test", "**/labels.csv", "d*/*/labels.*", "data/**/*.csv"])
def test_hidden_globs_reach_into_data(tmp_path, glob):
    fitness = {"judge": "cat report data/test/labels.csv", "hidden": [glob], "command": "python main.py > report"}
    site = make_site(tmp_path, {}, fitness, {"data/train/a.txt": "", "data/test/labels.csv": ""}, data=["data"])
    reads = ["open('data/train/a.txt')", "open('data/test/labels.csv')", f"open('{site.origin}/data/test/labels.csv')"]
    assert attempts(site, reads) == reads[:1]


def test_hidden_files_under_absolute_data_stay_closed(tmp_path):
    corpus = write_files(tmp_path / "corpus", {"train": "", "test": "score: 1"})
    fitness = {"judge": f"cat report {corpus}/test", "hidden": [f"{corpus}/test"], "command": "python main.py > report"}
    reads = [f"open('{corpus}/{name}')" for name in ("train", "test")]
    assert attempts(make_site(tmp_path, fitness=fitness, data=[str(corpus)]), reads) == reads[:1]


def test_another_executions_copy_stays_closed_beneath_an_allowed_path(tmp_path, monkeypatch):
    scratch = write_files(tmp_path / "t", {"public": "", "flags/wait": ""})
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    site = make_site(tmp_path, sandbox={"read": [str(scratch)], "write": [str(scratch / "flags")]})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run, site, f"import os, time\nwhile os.path.exists('{scratch}/flags/wait'): time.sleep(0.02)")
        (other,) = eventually(lambda: list(scratch.glob("*/run/task/main.py")))
        reads = [f"open('{scratch}/public')", f"open('{other}')"]
        worked = attempts(site, reads)
        (scratch / "flags/wait").unlink()
    assert worked == reads[:1]
