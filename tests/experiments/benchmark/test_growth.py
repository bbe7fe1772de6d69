from evolve.experiments.benchmark.growth import Size, markdown, write_task
from evolve.loop.opening import first_ledger
from evolve.task.load import load_task


def test_the_task_has_the_size_asked_for_and_every_idea_applies(tmp_path):
    write_task(tmp_path, Size(files=150, ideas=3, rows=500))
    task = load_task(tmp_path)
    assert sum(path.startswith("library/") and path.endswith(".py") for path in task.members) == 150
    assert len(task.baseline.files["rows.csv"]) == 14 * 500
    assert [idea.status for idea in first_ledger(task).ideas.values()] == ["ready"] * 13


def test_the_table_gives_the_larger_run_over_the_smaller():
    results = {"Files": [{"before": 4.0, "each": 0.05}, {"before": 6.0, "each": 0.4}]}
    assert "| Files | 4.0 and 6.0 s | 1.5 | 50 and 400 ms | 8.0 |" in markdown(results)
