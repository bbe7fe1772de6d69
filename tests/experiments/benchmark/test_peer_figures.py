import subprocess
import sys
from dataclasses import asdict

import pytest

from evolve.errors import InputError, RunError
from evolve.experiments.benchmark import busy, noise, overhead, tasks
from evolve.experiments.benchmark.pages import write_table
from evolve.experiments.benchmark.peers.process import run_tool
from evolve.experiments.benchmark.peers.tables import mean_and_margin
from evolve.experiments.benchmark.peers.tools import TOOLS, ToolResult, save


def test_the_margin_is_that_of_a_t_interval():
    assert mean_and_margin([1, 2, 3]) == pytest.approx((2, 4.3027 / 3**0.5), rel=1e-4)


def test_busy_leaves_out_the_start_and_the_end():
    steady = [(second, second + 0.5) for second in range(100, 109)]
    assert busy.busy_share([(0, 1), (1, 2), *steady, (500, 501), (900, 901)], workers=2) == pytest.approx(0.25)


def test_start_up_counts_in_the_mean_cost_but_not_in_its_growth():
    executions = [{"finished": second, "metrics": {}} for second in range(10, 15)]
    cpu = [(0, 0), (10, 5), (11, 6), (12, 7), (13, 8), (14, 11)]
    cost = overhead.cost(ToolResult({}, 0, False, executions, cpu))
    assert cost == {"executions": 5, "milliseconds": 2200, "growth": 3}


@pytest.mark.parametrize("detach", ["", "os.fork() and os._exit(0)"])
def test_the_cpu_of_a_child_that_has_ended_is_counted(tmp_path, detach, monkeypatch):
    monkeypatch.setattr("evolve.experiments.benchmark.peers.process.SAMPLE_SECONDS", 0.1)
    spin = f"import os, time\n{detach}\nwhile time.process_time() < 0.3: pass"
    wait = f"subprocess.run([sys.executable, '-c', {spin!r}], capture_output=True)"
    parent = f"import subprocess, sys, time; {wait}; time.sleep(0.6)"
    assert run_tool([sys.executable, "-c", parent], tmp_path, {})[-1][1] >= 0.28


def test_a_tool_gets_none_of_the_users_keys_and_its_failure_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    with pytest.raises(RunError, match="status 3"):
        run_tool(["sh", "-c", "env; exit 3"], tmp_path, {})
    assert "secret" not in (tmp_path / "stdout").read_text()


def test_finished_runs_are_read_from_the_work_folder(tmp_path):
    for tool in TOOLS:
        for seed in range(2):
            saved = ToolResult({}, noise.TRUE_SCORE + seed, bool(seed), [], [])
            save(tmp_path / "results" / f"noise-{tool}-8-{seed}.json", asdict(saved))
    assert "| GEPA | 1 of 2 | +0.50 |" in noise.markdown(noise.measure(tmp_path, executions=8, seeds=2))


def test_a_lower_score_is_a_lead_where_lower_is_better(tmp_path):
    scores = {"GEPA": [2.0, 2.2], "OpenEvolve": [3.0, 3.2], "evolve": [2.5, 2.7]}
    rows = [
        {"tool": tool, "budget": 60, "used": 60, "true": true, "claimed": [score - 0.1 for score in true]}
        for tool, true in scores.items()
    ]
    results = {name: {"minimize": True, "baseline": 4, "rows": rows} for name in tasks.TASKS}
    table = tasks.markdown(results)
    assert "Better than GEPA by" in table
    assert "| evolve | 60 of 60 | 2.600 ± 1.271 | 2.500 | +0.100 ± 0.000 | -0.500 ± 0.000 |" in table
    tasks.plot(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_table_replaces_only_its_own_part_of_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before.\n<!-- begin a -->\nold\n<!-- end a -->\nAfter.\n")
    write_table(page, "b", "other")
    write_table(page, "a", "new")
    assert page.read_text() == (
        "Before.\n<!-- begin a -->\n\nnew\n\n<!-- end a -->\nAfter.\n\n<!-- begin b -->\n\nother\n\n<!-- end b -->\n"
    )


def test_a_page_with_one_marker_is_left_as_it_is(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- begin a -->\nProse.")
    with pytest.raises(InputError, match="end a"):
        write_table(page, "a", "new")
    assert page.read_text() == "<!-- begin a -->\nProse."


def test_an_unknown_part_is_refused_with_the_nearest(tmp_path):
    command = [sys.executable, "-m", "evolve.experiments.benchmark", "noize"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 2
    assert "Did you mean 'noise'?" in finished.stderr
