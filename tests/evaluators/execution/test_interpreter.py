import os
import shutil
import sys
from pathlib import Path

import pytest

from evolve.evaluators.execution.execute import isolation
from tests.support.sites import FUNCTION, make_site, run
from tests.support.task_python import empty_environment

SCORE = "import marker\nprint('score:', marker.VALUE)\nscore = lambda seed: marker.VALUE"


def environment(folder):
    """A virtual environment that lacks evolve and has the module `marker`. The result is its site-packages."""
    packages = empty_environment(folder)
    (packages / "marker.py").write_text("VALUE = 7")
    return packages


@pytest.mark.parametrize("fitness", [{}, FUNCTION], ids=["command", "function"])
@pytest.mark.parametrize(
    ("place", "named"),
    [("origin/.venv", ".venv"), ("origin/.venv", ".venv/bin/python"), ("origin", "."), ("env/v", "v"), ("env", None)],
)
def test_the_task_names_or_sets_up_its_environment(tmp_path, fitness, place, named):
    site = make_site(tmp_path, fitness=fitness, environment={"python": named})
    environment(tmp_path / place)
    assert run(site, SCORE).metrics == {"score": 7}


def test_python_is_the_first_on_the_path_even_behind_a_shim_in_the_home_folder(tmp_path, monkeypatch):
    environment(tmp_path / "home/versions/one")
    shim = tmp_path / "home/shims/python"
    shim.parent.mkdir()
    shim.write_text('#!/bin/sh\nexec "$HOME/versions/one/bin/python" "$@"\n')
    shim.chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")
    assert run(make_site(tmp_path), SCORE).metrics == {"score": 7}


def test_python3_stands_in_where_there_is_no_python(tmp_path, monkeypatch):
    environment(tmp_path / "v")
    for link in (tmp_path / "v/bin").glob("python*"):
        link.unlink()
    (tmp_path / "v/bin/python3").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", str(tmp_path / "v/bin"))
    assert run(make_site(tmp_path), SCORE).metrics == {"score": 7}


def test_a_command_may_name_an_interpreter_by_its_path(tmp_path):
    environment(tmp_path / "v")
    assert run(make_site(tmp_path, fitness={"command": f"{tmp_path}/v/bin/python main.py"}), SCORE).status == "ok"


def test_self_is_the_interpreter_that_runs_evolve(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    outcome = run(make_site(tmp_path, environment={"python": "self"}), "import sys; print(sys.prefix)")
    assert outcome.output.strip() == sys.prefix


def test_a_missing_interpreter_is_named(tmp_path):
    outcome = run(make_site(tmp_path, environment={"python": ".venv"}))
    assert outcome.status == "lost"
    assert "`[environment] python` names '.venv'" in outcome.reason


@pytest.mark.parametrize("fitness", [{}, FUNCTION], ids=["command", "function"])
def test_an_editable_install_of_the_task_leads_to_the_copy(tmp_path, fitness):
    keys = {"environment": {"python": ".venv"}, "editable": ["main.py", "src/library.py"]}
    site = make_site(tmp_path, {"src/library.py": "VALUE = 1"}, fitness, **keys)
    (environment(site.origin / ".venv") / "editable.pth").write_text(f"{site.origin}/src\n")
    outcome = run(site, SCORE.replace("marker", "library"), files={"src/library.py": "VALUE = 2"})
    assert outcome.metrics == {"score": 2}


@pytest.mark.skipif(isolation() == "none", reason="this system has no Landlock")
def test_a_scorer_that_imports_the_original_by_a_fixed_path_is_caught(tmp_path):
    site = make_site(tmp_path, {"src/library.py": ""})
    assert "PYTHONPATH=src" in run(site, f"import sys; sys.path.insert(0, '{site.origin}/src'); import library").reason


@pytest.mark.parametrize("command", [".venv/bin/python main.py", "sh run.sh", "./tools/env/bin/python3 main.py"])
def test_a_command_may_use_an_environment_in_the_users_folder(tmp_path, command):
    site = make_site(tmp_path, {"run.sh": ". .venv/bin/activate && python main.py"}, {"command": command})
    packages = [environment(site.origin / name) for name in (".venv", "tools/env")]
    assert run(site, SCORE).metrics == {"score": 7}
    assert run(site, "import marker; open(marker.__file__, 'w')").status == "failed" or isolation() == "none"
    assert all((each / "marker.py").read_text() for each in packages)


def test_uv_run_uses_the_folders_environment_or_says_how_to_make_it(tmp_path):
    project = '[project]\nname = "tiny"\nversion = "0"\nrequires-python = ">=3.9"\ndependencies = ["marker"]\n'
    bare, synced = (
        make_site(tmp_path / name, {"pyproject.toml": project}, {"command": "uv run main.py"}) for name in "ab"
    )
    environment(synced.origin / ".venv")
    assert run(synced, SCORE).metrics == {"score": 7}
    assert "Run `uv sync` there first" in run(bare, SCORE).reason


def test_a_function_runs_under_python_3_8(tmp_path):
    found = next(Path.home().glob(".pyenv/versions/3.8*/bin/python"), None) or shutil.which("python3.8")
    if not found:
        pytest.skip("Python 3.8 is not installed")
    site = make_site(tmp_path, fitness=FUNCTION, environment={"python": str(found)})
    code = "import os, sys\nos.chmod('main.py', 0o600)\nscore = lambda seed: sys.version_info.minor"
    assert run(site, code).metrics == {"score": 8}
