import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cloudpickle
import pytest

from evolve.core.jobs import Job
from evolve.core.snapshot import Snapshot
from evolve.evaluators.execution import runner as runner
from evolve.evaluators.execution import workspace
from evolve.evaluators.execution.execute import execute, isolation
from tests.support import task_python
from tests.support.sites import FUNCTION, job_of, make_site, run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("command"), {"fixed.txt": "as written"})


@pytest.fixture(scope="module")
def function_site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("function"), {"main.py": "import numpy\n"}, FUNCTION)


def test_a_command_gets_its_seed_and_the_snapshot(site):
    outcome = run(
        site,
        "import os, extra; print('score:', int(os.environ['EVOLVE_SEED']) + extra.X)",
        files={"extra.py": "X = 1"},
        seed=41,
    )
    assert (outcome.status, outcome.metrics, outcome.reason) == ("ok", {"score": 42}, None)
    assert outcome.output == "score: 42\n"
    assert min(outcome.seconds, outcome.cpu_seconds) > 0
    assert (outcome.isolation, outcome.unread) == (isolation(), None)


def test_each_execution_has_a_fresh_copy(site):
    code = """
        import os
        places = [".", os.environ["HOME"], os.environ["TMPDIR"]]
        print("score:", sum(os.path.exists(place + "/left") for place in places), flush=True)
        assert open("fixed.txt").read() == "as written"
        for name in ["fixed.txt"] + [place + "/left" for place in places]:
            open(name, "w").write("changed")
    """
    assert [run(site, code).metrics for _ in range(2)] == [{"score": 0}] * 2
    assert (site.folder / "fixed.txt").read_text() == (site.origin / "fixed.txt").read_text() == "as written"


@pytest.mark.parametrize(
    "change",
    [
        "old = os.stat(F); open(F, 'w').write('AS WRITTEN'); os.utime(F, ns=(old.st_atime_ns, old.st_mtime_ns))",
        "os.chmod(F, 0o444)",
        "os.utime(F)",
        "os.remove(F); os.makedirs(F + '/deep')",
        "os.remove(F); os.symlink('/dev/null', F)",
        "os.link(F, 'twin')",
        "os.chmod('.', 0o500)",
        "os.rename('../task', '../moved'); os.symlink('moved', '../task')",
    ],
)
def test_no_change_to_a_fixed_file_reaches_the_next_execution(site, change):
    look = "import os; s = os.lstat('fixed.txt'); print(open('fixed.txt').read(), s.st_mode, s.st_mtime, s.st_nlink)"
    look += "; print(sorted(os.listdir('.')), sorted(os.listdir('..')), os.lstat('../task').st_mode)"
    before = run(site, look).output
    assert run(site, f"import os; F = 'fixed.txt'; {change}; print('score: 1')").status == "ok"
    assert run(site, look).output == before


def test_a_file_that_the_snapshot_lacks_is_absent(site):
    assert "can't open file" in execute(site, Job(Snapshot({}), 1)).reason


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print('score: nan')", "score = nan"),
        ("print('score: 1'); print('score: -inf')", "score = -inf"),
        ("print('{\"score\": null}')", "not a finite number"),
        ("print('loss: 1'); print('steps=3')", 'minimize = "loss"  # 1'),
        ("print('score: 1'); print('score: 91%')", "'score: 91%' follows 'score: 1'"),
        ("print('score: 1'); 1 / 0", "exited with code 1: ZeroDivisionError: division by zero"),
        ("import os; print('score: 1'); os._exit(3)", "exited with code 3"),
        ("import ctypes; ctypes.string_at(0)", "killed by SIGSEGV"),
    ],
)
def test_nan_infinity_a_missing_objective_an_exit_or_a_segfault_fails_with_the_cause(site, code, cause):
    outcome = run(site, code)
    assert outcome.status == "failed"
    assert cause in outcome.reason
    assert "score" not in outcome.metrics


@pytest.mark.parametrize(
    ("code", "hint"),
    [
        ("open('corpus.txt')", "`data`"),
        ("import not_installed", f"{task_python.BIN}/python"),
        ("import not_installed", "`[environment] python`"),
    ],
    ids=["file", "interpreter", "module"],
)
def test_a_missing_file_or_module_points_to_its_key(site, code, hint):
    assert hint in run(site, code).reason


def test_other_numbers_and_feedback_are_stored(site):
    outcome = run(site, "print('Score = 9.1e-1\\nruntime_ms: 250\\nloss: nan\\nfeedback: too slow: 3 s')")
    assert outcome.metrics == {"score": 0.91, "runtime_ms": 250}
    assert outcome.feedback == "too slow: 3 s"


def test_a_progress_bar_on_standard_error_does_not_break_or_replace_the_score(site):
    code = r"""
        import sys
        print("\r 10%|#   |\r 50%|##  |", end="", file=sys.stderr)
        print("score: 2")
        print("\nscore: 1\nlogged: 3", file=sys.stderr)
    """
    outcome = run(site, code)
    assert outcome.metrics == {"score": 2, "logged": 3}
    assert "10%" not in outcome.output


def test_every_objective_and_constraint_is_required(tmp_path):
    site = make_site(tmp_path, fitness={"minimize": "Size", "constraints": ["latency < 5"]})
    assert "no 'latency'" in run(site, "print('score: 1\\nsize: 2')").reason
    assert run(site, "print('score: 1\\nsize: 2\\nLATENCY: 9')").metrics == {"score": 1, "Size": 2, "latency": 9}


@pytest.mark.parametrize(
    ("value", "metrics"),
    [
        ("seed / 2", {"score": 3.5}),
        ("numpy.float32(0.5)", {"score": 0.5}),
        ("{'SCORE': numpy.int64(3), 'ok': True, 'name': 'x', 'curve': [1, 2]}", {"score": 3, "ok": 1}),
    ],
)
def test_a_function_returns_a_number_or_a_mapping(function_site, value, metrics):
    outcome = run(function_site, f"import numpy\ndef score(seed):\n print('score: 99')\n return {value}", seed=7)
    assert (outcome.status, outcome.metrics) == ("ok", metrics)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("pass", "returned None"),
        ("return '1'", "returned a str"),
        ("return float('nan')", "not a finite number"),
        ("return 10**400", "not a finite number"),
        ("return {'loss': 1}", "the metrics seen were loss"),
        ("raise ValueError('bad shape')", "ValueError: bad shape"),
        ("import os; os._exit(0)", "before it returned"),
        ("raise SystemExit('gave up')", "code 1: gave up"),
    ],
)
def test_a_function_that_gives_no_score_fails_with_the_cause(function_site, body, cause):
    outcome = run(function_site, f"def score(seed):\n {body}")
    assert outcome.status == "failed"
    assert cause in outcome.reason
    assert "sandbox" not in outcome.output


def test_calls_share_no_state(function_site):
    code = """
        import math, random, numpy
        def score(seed):
            math.calls = getattr(math, "calls", 0) + 1
            return {"score": math.calls, "numpy": numpy.random.rand(), "random": random.random(), "feedback": "fine"}
    """
    first, second = run(function_site, code), run(function_site, code)
    assert (first.metrics["score"], second.metrics["score"], first.feedback) == (1, 1, "fine")
    assert all(first.metrics[name] != second.metrics[name] for name in ("numpy", "random"))


def test_a_task_module_wins_over_one_that_the_supervisor_loaded(function_site):
    outcome = run(function_site, "from json import X\ndef score(seed): return X", files={"json.py": "X = 4"})
    assert outcome.metrics == {"score": 4}


def test_a_function_honours_a_python_path_that_the_task_allows(function_site):
    keys = {"files": {"src/lib.py": "X = 4"}, "variables": {"PYTHONPATH": "src"}}
    assert run(function_site, "from lib import X\ndef score(seed): return X", **keys).metrics == {"score": 4}


def test_a_function_in_a_package_imports_its_neighbours(tmp_path):
    files = {
        "pkg/__init__.py": "",
        "pkg/a.py": "A = 1",
        "pkg/fit.py": "import main\nfrom .a import A\nf = lambda s: A + main.B",
    }
    site = make_site(tmp_path, files, {"command": None, "function": "pkg/fit.py:f"})
    assert run(site, "B = 2").metrics == {"score": 3}


def test_a_function_passed_from_python_runs_in_the_copy(tmp_path):
    offset = 10
    functions = {"fitness": cloudpickle.dumps(lambda seed: __import__("main").X + offset + seed)}
    site = replace(make_site(tmp_path, fitness={"command": None, "function": "<python>"}), functions=functions)
    assert run(site, "X = 100").metrics == {"score": 111}


def test_stages_and_the_held_out_check_run_their_own_commands(tmp_path):
    stages = [
        {"name": "short", "command": "echo score: 1; echo $EVOLVE_STAGE"},
        {"name": "slow", "command": "sleep 60", "timeout": 0.1},
    ]
    site = make_site(tmp_path, fitness=FUNCTION | {"stages": stages, "held_out": "echo score: 2; echo $EVOLVE_STAGE"})
    assert run(site, purpose="screening", stage="short").output == "score: 1\nshort\n"
    assert run(site, purpose="held-out").output == "score: 2\nheld-out\n"
    assert run(site, purpose="screening", stage="slow").reason == "The command timed out after 0.1 s."
    assert "no command for 'absent'" in run(site, purpose="screening", stage="absent").reason


def test_the_environment_is_clean(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "RAY_AUTH_TOKEN", "EVOLVE_DB", "PYTHONPATH"):
        monkeypatch.setenv(name, "s3cret")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    site = make_site(tmp_path, fitness={"command": "env"}, resources={"cpus": 3})
    lines = run(site, variables={"ALLOWED": "yes"}).output.splitlines()
    assert {"ALLOWED=yes", "OMP_NUM_THREADS=3", "CUDA_VISIBLE_DEVICES="} <= set(lines)
    assert not [line for line in lines if "s3cret" in line or line == f"HOME={Path.home()}"]


def test_an_execution_sees_the_gpu_that_its_worker_has_now(tmp_path, monkeypatch):
    site = make_site(tmp_path, fitness={"command": "echo score: $CUDA_VISIBLE_DEVICES"}, resources={"gpus": 0.5})
    for device in (3, 1):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", str(device))
        assert run(site).metrics == {"score": device}


def test_watching_finds_the_editable_files_that_were_never_opened(site):
    files = {"used.py": "", "lib/idle.py": "", "by_cat.txt": ""}
    outcome = run(site, "import os, used; os.system('cat by_cat.txt'); print('score: 1')", files=files, watch=True)
    assert outcome.unread == ("lib/idle.py",)


def test_kept_files_are_regular_and_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_KEPT_BYTES", 2**16)
    site = make_site(tmp_path, fitness={"keep": ["out/*"]})
    code = f"""
        import os
        os.mkdir("out")
        open("out/model.pt", "w").write("weights")
        open("out/huge.pt", "w").write("x" * 2**17)
        os.symlink({str(site.origin / "main.py")!r}, "out/link")
        os.mkfifo("out/pipe")
        print("score: 1")
    """
    outcome = run(site, code, keep=True)
    assert outcome.kept == {"out/model.pt": b"weights"}
    assert "not kept: out/huge.pt" in outcome.output
    assert run(site, code).kept == {}


def test_only_a_long_job_reports_its_output_while_it_runs(tmp_path):
    site, seen = make_site(tmp_path, sandbox={"write": ["flags"]}, ignored={"flags/x": ""}), []
    execute(site, job_of("print('score: 1')"), seen.append)
    assert seen == []
    code = "import os, time\nprint('step 1')\nwhile os.path.exists('flags/x'): time.sleep(0.05)\nprint('score: 1')"
    outcome = execute(site, job_of(code), lambda now: (seen.append(now.output), (site.origin / "flags/x").unlink()))
    assert (seen, outcome.status) == (["step 1\n"], "ok")


def test_a_gigabyte_of_log_is_read_through_and_only_its_end_is_kept(tmp_path):
    flood = f"yes {'.' * 999} | head -c {2**30}; echo; echo score: 7"
    outcome = run(make_site(tmp_path, fitness={"command": flood, "timeout": 600}))
    assert (outcome.metrics, len(outcome.output) < 2**20) == ({"score": 7}, True)


def test_threads_execute_side_by_side(tmp_path):
    site = make_site(tmp_path, fitness={"command": "echo score: $EVOLVE_SEED"})
    with ThreadPoolExecutor(3) as pool:
        assert [outcome.metrics["score"] for outcome in pool.map(lambda seed: run(site, seed=seed), range(12))] == [
            *range(12)
        ]


@pytest.mark.parametrize(
    ("tool", "command", "files"),
    [
        (
            "gcc",
            "make -s && ./a",
            {"Makefile": "a: a.c\n\tgcc -o a a.c\n", "a.c": '#include <stdio.h>\nint main() { puts("score: 5"); }'},
        ),
        ("node", "node a.js", {"a.js": "console.log(JSON.stringify({score: 5}))"}),
        (
            "cargo",
            "cargo run -q --offline",
            {
                "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"',
                "src/main.rs": 'fn main() { println!("score=5"); }',
            },
        ),
        (
            "bash",
            "cp a.sh b.sh && chmod +x b.sh && touch b.sh && ./b.sh",
            {"a.sh": "#!/usr/bin/env bash\ncat <(echo score: 5) > /dev/stdout"},
        ),
    ],
)
def test_a_compiler_or_another_language_works(tmp_path, tool, command, files):
    if not shutil.which(tool) or subprocess.run([tool, "--version"], capture_output=True).returncode:
        pytest.skip(f"{tool} is not installed")
    outcome = run(make_site(tmp_path, files, {"command": command}))
    assert outcome.metrics == {"score": 5}, outcome


def test_a_script_keeps_its_execute_permission(tmp_path):
    site = make_site(tmp_path, {"run.sh": "#!/bin/sh\n./main.py"}, {"command": "./run.sh"})
    for name in ("run.sh", "main.py"):
        (site.folder / name).chmod(0o755)
    assert run(site, "#!/usr/bin/env python\nprint('score: 1')").status == "ok"


def test_without_isolation_an_execution_runs_unless_it_is_required(tmp_path, monkeypatch):
    monkeypatch.setattr(runner.landlock, "version", lambda: 0)
    outcome = run(make_site(tmp_path / "optional"), "print('score: 1')")
    assert (outcome.status, outcome.isolation) == ("ok", "none")
    refused = run(make_site(tmp_path / "required", sandbox={"required": True}), "print('score: 1')")
    assert (refused.status, refused.output) == ("lost", "")
    assert "`[sandbox] required`" in refused.reason


def test_trouble_with_the_node_is_not_blamed_on_the_candidate(tmp_path):
    site = make_site(tmp_path, {"fixed.txt": ""})
    assert run(site, "print('score: 1')").status == "ok"
    os.rename(site.folder, tmp_path / "away")
    assert run(site, "print('score: 1')").status == "ok"  # on what was left of the last copy
    assert run(site, "print('score: 1')").status == "lost"
    os.rename(tmp_path / "away", site.folder)
    assert run(site, "print('score: 1')").status == "ok"
