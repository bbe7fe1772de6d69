"""What ordinary repositories do, and that the sandbox either allows it or says which lines would."""

import os
import socket
import subprocess
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from evolve.evaluators.execution import runner as runner
from evolve.evaluators.execution.execute import isolation
from evolve.task.spec import TaskSpec
from tests.support.sites import make_site, run
from tests.support.tasks import write_files

confined = pytest.mark.skipif(isolation() == "none", reason="this system has no Landlock")
LISTEN = """
    import socket, time
    with socket.create_server(("127.0.0.1", {port})) as server:
        client = socket.create_connection((socket.gethostname() if {by_name} else "127.0.0.1", {port}))
        server.accept()[0].close()
        time.sleep(0.3)
    print("score: 1")
"""


def advised(site, reason):
    """The site with the lines of a hint added to its task file."""
    lines = tomllib.loads("\n".join(line for line in reason.splitlines() if line.startswith("  ")))
    assert lines, reason
    return replace(site, spec=TaskSpec.model_validate(site.spec.model_dump() | lines))


@pytest.mark.parametrize("editable", [["main.py"], ["main.py", "copy"]], ids=["fixed product", "editable product"])
def test_make_rebuilds_what_an_edit_reaches(tmp_path, editable):
    files = {"Makefile": "copy: main.py\n\tcp main.py copy\n", "copy": "print('score: 1')", "main.py": "# stale"}
    site = make_site(tmp_path, files, {"command": "make -s && python copy"}, editable=editable)
    same = {path: files[path] for path in editable[1:]}
    assert [run(site, f"print('score: {n}')", files=same).metrics["score"] for n in (2, 3)] == [2, 3]


@pytest.mark.parametrize("folder", [".", "tasks/one"])
def test_git_gets_the_lines_that_show_it_the_repository(tmp_path, folder):
    site = make_site(tmp_path / folder)
    top = site.origin if folder == "." else tmp_path / "tasks"
    git = "git init -q && git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m a"
    revision = subprocess.check_output(f"{git} && git rev-parse HEAD", shell=True, cwd=top, text=True)
    code = "import subprocess; subprocess.run(['git', 'rev-parse', 'HEAD'], check=True); print('score: 1')"
    reason = run(site, code).reason
    assert "The copy has no .git" in reason
    assert run(advised(site, reason), code).output == f"{revision}score: 1\n"


@pytest.mark.parametrize(
    ("file", "code", "line"),
    [
        (
            ".cache/huggingface/hub/tiny",
            "os.path.exists(file) or sys.exit('OSError: could not find it in the cached files.')",
            'data = ["~/.cache/huggingface"]',
        ),
        (".cache/corpus/a/b.txt", "open(file)", 'data = ["~/.cache/corpus"]'),
        ("datasets/b.txt", "open(file)", 'data = ["~/datasets"]'),
    ],
)
def test_a_cache_in_the_home_folder_gets_its_line(tmp_path, monkeypatch, file, code, line):
    monkeypatch.setenv("HOME", str(write_files(tmp_path / "home", {file: ""})))
    monkeypatch.delenv("HF_HOME", raising=False)
    site, code = (
        make_site(tmp_path),
        f"import os, sys; file = os.path.expanduser('~/{file}'); {code}; print('score: 1')",
    )
    reason = run(site, code).reason
    assert "$HOME is empty" in reason
    assert line in reason
    assert run(advised(site, reason), code).status == "ok"


def test_an_ignored_file_gets_its_line(tmp_path):
    site = make_site(tmp_path, {"data/prepare.py": ""}, ignored={"data/train.bin": "", "other": ""}, data=["other"])
    code = "open('data/train.bin'); print('score: 1')"
    reason = run(site, code).reason
    assert 'data = ["other", "data/train.bin"]' in reason
    assert run(advised(site, reason), code).status == "ok"


def test_a_long_temporary_folder_leaves_room_for_a_socket_and_still_holds_the_files(tmp_path, monkeypatch):
    long = tmp_path / ("t" * 80)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    code = "import multiprocessing, os\nwith multiprocessing.Manager(): print(os.environ['TMPDIR'], 'score: 1')"
    outcome = run(make_site(tmp_path), code)
    shown = outcome.output.split()[0]
    assert outcome.status == "ok"
    assert os.path.realpath(shown).startswith(str(long))
    runner.release()
    assert not os.path.lexists(shown.removesuffix("/run/tmp"))


@confined
def test_each_execution_has_a_loopback_of_its_own_on_which_the_host_name_leads(tmp_path):
    site = make_site(tmp_path)
    with runner.runner_for(site) as ready:
        if not ready.has_loopback:
            pytest.skip("this system allows no network namespace")
    with closing(socket.create_server(("127.0.0.1", 0))) as taken, ThreadPoolExecutor(2) as pool:
        code = LISTEN.format(port=taken.getsockname()[1], by_name=True)
        assert [outcome.reason for outcome in pool.map(lambda _: run(site, code), range(4))] == [None] * 4
    interfaces = run(site, "import socket; print([name for _, name in socket.if_nameindex() if name[:3] in 'lo eth'])")
    assert interfaces.output == "['lo']\n"


def test_with_the_network_open_executions_that_want_one_port_take_turns(tmp_path):
    site = make_site(tmp_path, sandbox={"network": True})
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        code = LISTEN.format(port=taken.getsockname()[1], by_name=False)
        assert "`--workers 1`" in run(site, code).reason
    with ThreadPoolExecutor(3) as pool:
        assert [outcome.reason for outcome in pool.map(lambda _: run(site, code), range(3))] == [None] * 3


def test_a_named_seed_is_varied_in_the_copy_alone(tmp_path):
    files = {"lib.py": "SEED = 42\nOTHER_SEED = 42\nSEED_COUNT = 421\n"}
    site = make_site(tmp_path, files, {"seed": ["lib.py:SEED = 42", "main.py:abs(7)"], "keep": "*.py"})
    code = "from lib import *; print('score:', SEED + abs(7), 'and', OTHER_SEED, SEED_COUNT)"
    outcomes = [run(site, code, seed=seed, keep=True) for seed in (100, 200)]
    assert [outcome.output for outcome in outcomes] == ["score: 200 and 42 421\n", "score: 400 and 42 421\n"]
    assert outcomes[0].kept == {}
    assert (site.folder / "lib.py").read_text() == files["lib.py"]


@pytest.mark.parametrize("prefix", ["", "async "])
def test_an_evaluator_gets_the_programs_path_and_seeded_generators(tmp_path, prefix):
    evaluator = f"""
        import random, types
        {prefix}def evaluate(path):
            metrics = {{"score": float(open(path).read()), "draw": random.random(), "error": "none at all"}}
            return types.SimpleNamespace(metrics=metrics, artifacts={{"hint": "go on"}})
    """
    fitness = {"command": None, "function": "evaluator.py:evaluate", "program": "main.py"}
    site = make_site(tmp_path, {"evaluator.py": evaluator}, fitness)
    first, again, other = (run(site, "3", seed=seed) for seed in (1, 1, 2))
    assert (first.metrics["score"], first.feedback) == (3, "error: none at all\nhint: go on")
    assert first.metrics["draw"] == again.metrics["draw"] != other.metrics["draw"]


@pytest.mark.parametrize(
    ("returned", "fails"),
    [
        ("{'score': 0, 'error': 'No module named jax'}", True),
        ("SimpleNamespace(metrics={'score': 0.0}, artifacts={'error': 'No module named jax'})", True),
        ("{'score': 0, 'error': ''}", False),
        ("{'score': 0, 'error': 0.25}", False),
    ],
)
def test_an_evaluators_zero_beside_an_error_is_a_failure(tmp_path, returned, fails):
    evaluator = f"from types import SimpleNamespace\ndef evaluate(path):\n    open(path)\n    return {returned}\n"
    fitness = {"command": None, "function": "evaluator.py:evaluate", "program": "main.py"}
    outcome = run(make_site(tmp_path, {"evaluator.py": evaluator}, fitness), "")
    assert outcome.status == ("failed" if fails else "ok")
    if fails:
        assert outcome.reason.startswith("The function gave score = 0 with an error: No module named jax")
        assert "`[environment] python` names another" in outcome.reason
