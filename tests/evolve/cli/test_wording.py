"""What the terminal says while a run works, and of its ideas afterwards."""

import re

import pytest

from evolve.cli.proxy import _show_status
from evolve.core.records import BASELINE, Verdict
from evolve.loop import coordinator
from evolve.loop.progress import describe_execution
from evolve.reports.wording import shares
from tests.support.commands import evolve
from tests.support.tasks import switches_task
from tests.support.written_runs import WrittenRun


@pytest.mark.parametrize("tick", [0, 1000])
def test_a_phase_is_announced_before_its_first_result(tick, decisions_only, monkeypatch, tmp_path, db, caplog):
    monkeypatch.setattr(coordinator, "TICK_SECONDS", tick)
    evolve("run", switches_task(tmp_path / "task", "a"), "--executions", 8, "--workers", 1, "--db", db)
    lines = [line for line in caplog.messages if re.match(r"Phase: |e\d+ ", line)]
    kinds = [re.search(r"Phase: \w+|confirmation|$", line)[0] for line in lines]
    assert kinds[:3] == ["", "Phase: search", ""]
    assert kinds.index("Phase: confirmation") + 1 == kinds.index("confirmation")
    assert kinds[-1] == "confirmation"


def test_a_repeat_of_the_baseline_says_so(tmp_path):
    run = WrittenRun(tmp_path)
    run.execute(BASELINE, 1.5)
    run.execute(run.attempt("Widen", 2), 3, purpose="confirmation")
    lines = [describe_execution(run.ledger, each, run.task.spec.fitness) for each in run.ledger.finished]
    assert lines == [
        "e1 the baseline: score 1",
        "e2 the baseline again: score 1.5",
        "e3 c2 (try 'Widen'): score 2",
        "e4 confirmation of c2: score 3",
    ]


def test_ideas_are_listed_and_filtered_by_the_fates_of_the_page(tmp_path):
    run = WrittenRun(tmp_path)
    best = run.attempt("Widen", 2.0)
    run.attempt("Diverge", "loss is NaN")
    run.save(verdict=Verdict(best))
    shown = evolve("ideas", "demo", "--db", run.db)
    assert [line.split()[-1] for line in shown.splitlines()[:3]] == ["fate", "kept", "crashed"]
    assert "Execution e3 failed on seed 2: loss is NaN" in shown
    assert [idea["id"] for idea in evolve("ideas", "demo", "--db", run.db, "--fate", "crashed", "--json")] == ["i2"]
    assert "use --fate" in evolve("ideas", "demo", "--db", run.db, "--status", "crashed", code=2)
    assert "no clear effect" in evolve("ideas", "demo", "--db", run.db, "--fate", "crushed", code=2)


def test_one_outcome_is_not_scored(capsys):
    proxy = {"trusted": False, "predictions": 1, "filtered": 0, "random_share": 0, "outcomes": 1}
    _show_status({"proxy": proxy, "stages": []})
    shown = capsys.readouterr().out
    assert "1 idea predicted" in shown
    assert "too few" in shown


@pytest.mark.parametrize(
    ("parts", "shown"),
    [
        ([0.064, 0.1245, 0.033], ["+0.06", "+0.13", "+0.03", "+0.22"]),
        ([0.207, 0.206, -0.003, 0.0], ["+0.21", "+0.20", "+0.00", "+0.00", "+0.41"]),
    ],
)
def test_shares_add_up_as_they_are_shown(parts, shown):
    assert shares([{"share": part} for part in parts], noise=0.5) == shown
