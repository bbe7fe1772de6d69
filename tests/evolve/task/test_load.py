import os
import subprocess

import pytest

from evolve.errors import EditError, InputError
from evolve.task import files
from evolve.task.load import load_task
from tests.support.tasks import TOML, switches_task, write_files


def load(folder, toml=TOML, **more):
    return load_task(switches_task(folder, ideas="", toml=toml, **more))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("editable", "editabel", "unknown key 'editabel'. Did you mean 'editable'"),
        ("maximize", "maximise", "unknown key 'fitness.maximise'. Did you mean 'maximize'"),
        ("[fitness]", "[fittness]", "unknown key 'fittness'. Did you mean 'fitness'"),
        ("timeout = 60", "data = ['x']", "'data' belongs at the top"),
        ("[fitness]", "judge = 'x'\n[fitness]", r"'judge' belongs under \[fitness\]"),
        ("timeout = 60", "[[models]]\nnmae = 'x'", "unknown key 'models.nmae'. Did you mean 'name'"),
        ('"model.py"', '"modle.py"', "the glob 'modle.py' under 'editable' matches no file.*Did you mean 'model.py'"),
        ("[fitness]", "context = ['*.rst']\n[fitness]", r"the glob '\*.rst' under 'context' matches no file"),
        ("[fitness]", "data = ['corpus']\n[fitness]", "'data' names 'corpus', which does not exist"),
        ("timeout = 60", "judge = 'x'\nhidden = ['labels']", "the glob 'labels' under 'hidden' matches no file"),
        ('"model.py"', '"../model.py"', "matches no file"),
        ('"model.py"', '"evolve.toml"', "part of what scores the task"),
        ("timeout = 60", "timeout = -1", "'fitness.timeout' is -1"),
        ("timeout = 60", "timeout = nan", "'fitness.timeout' is nan"),
        ("timeout = 60", "constraints = ['fast']", "not a constraint"),
        ("timeout = 60", "hidden = ['score.py']", "'hidden' needs 'judge'"),
        ("timeout = 60", "function = 'score.py:f'", "exactly one of"),
        ("timeout = 60", "minimize = 'Score'", "named twice"),
        ('command = "python -S score.py"', "function = 'scor.py:f'", "Did you mean 'score.py'"),
        ('maximize = "score"', "", "name the score"),
        ('"Raise the score."', '" "', "'goal' must not be empty"),
        ('"Raise the score."', "Raise it", "not valid TOML.*line 1"),
    ],
)
def test_a_misspelt_key_or_a_glob_that_matches_nothing_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, TOML.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_task_file_saved_on_windows_is_read(tmp_path, encoding):
    toml = TOML.replace("Raise", "Élève").replace("\n", "\r\n").encode(encoding)
    assert load(tmp_path, toml).spec.goal == "Élève the score."


@pytest.mark.parametrize("repository", [True, False])
def test_ignored_files_secrets_environments_and_data_are_not_stored(tmp_path, repository):
    extra = {
        ".gitignore": "*.ckpt\n!keep.ckpt\nout/\n",
        "sub/.gitignore": "local.txt\n",
        **dict.fromkeys(["a.ckpt", "keep.ckpt", "out/x", "sub/local.txt", "sub/kept.txt", ".env", "corpus/big"], "x"),
        **dict.fromkeys([".venv/lib/x.py", "env/pyvenv.cfg", "env/lib/x.py", "runs.db", "runs.db-wal"], "x"),
    }
    switches_task(tmp_path, ideas="", toml='data = ["corpus"]\n' + TOML, files=extra)
    os.mkfifo(tmp_path / "pipe")
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    stored = set(load_task(tmp_path, exclude=tmp_path / "runs.db").members)
    assert stored == {
        *("evolve.toml", "model.py", "score.py"),
        ".gitignore",
        "keep.ckpt",
        "sub/.gitignore",
        "sub/kept.txt",
    }


def test_a_glob_can_take_files_away_again(tmp_path):
    assert list(load(tmp_path, TOML.replace('"model.py"', '"./*.py", "!score.py"')).baseline.files) == ["model.py"]


def test_the_same_files_give_the_same_task(tmp_path):
    assert load(tmp_path / "one").id == load(tmp_path / "other").id


def test_a_task_past_the_size_limit_is_refused_and_pointed_to_data(tmp_path):
    with (tmp_path / "corpus.bin").open("wb") as file:
        file.truncate(files.MAX_TASK_BYTES + 1)
    with pytest.raises(InputError, match=r"'corpus\.bin'.*under 'data'"):
        load(tmp_path)


@pytest.fixture
def broad(tmp_path):
    toml = TOML.replace('["model.py"]', '["*.py", "lib"]') + 'judge = "python judge.py"\nhidden = ["labels.py"]\n'
    write_files(tmp_path, {"judge.py": "", "labels.py": "", "notes.txt": "", "lib/a.py": "", "other/b.py": ""})
    (tmp_path / "link.py").symlink_to(tmp_path / "notes.txt")
    (tmp_path / "lib/out").symlink_to("../other")
    return load(tmp_path, toml)


def test_a_broad_glob_reaches_neither_the_judge_nor_hidden_files_nor_links(broad):
    assert set(broad.baseline.files) == {"model.py", "score.py", "lib/a.py"}
    assert broad.members["link.py"].linkname == "notes.txt"


@pytest.mark.parametrize(
    "path",
    ["notes.txt", "../x.py", "/tmp/x.py", "lib/../judge.py", "link.py", "lib/out/b.py", "judge.py", "labels.py", "lib"],
)
def test_an_edit_outside_the_editable_files_is_refused(broad, path):
    with pytest.raises(EditError, match="cannot be"):
        broad.check_edit(broad.baseline, broad.baseline.changed({path: b"x = 1\n"}))


def test_an_edit_must_change_something_and_parse(broad):
    with pytest.raises(EditError, match="changes nothing"):
        broad.check_edit(broad.baseline, broad.baseline)
    with pytest.raises(EditError, match=r"lib/new\.py does not parse.*line 1"):
        broad.check_edit(broad.baseline, broad.baseline.changed({"lib/new.py": b"def (\n"}))
