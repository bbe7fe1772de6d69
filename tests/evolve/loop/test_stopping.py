import evolve
from evolve.evaluators.stopping import rule
from tests.support.tasks import TOML, idea_file, write_files

# With x = 1 it would take longer than the timeout, so only being stopped ends it well.
SCORE = """\
import time
from model import x
for step in range(1, 100):
    print(f"step {step}, score {x * step / 100}")
    time.sleep(step / 50 * (x == 1))
print("score:", x)
"""


def idea(x):
    return idea_file(f"Set x to {x}", "x = 10\n", f"x = {x}\n")


def test_a_resumed_run_stops_a_hopeless_execution_and_records_its_bound(tmp_path, db, on_ray, monkeypatch):
    monkeypatch.setattr(rule, "LET_FINISH", 0)
    files = {"evolve.toml": TOML, "model.py": "x = 10\n", "score.py": SCORE}
    task = write_files(tmp_path / "task", files | {f"ideas/{x}.md": idea(x) for x in (4, 5, 6, 7, 12)})
    run = evolve.run(task, db=db, executions=20, workers=1, strategy="best-of-n")
    run.add(file=write_files(tmp_path, {"hopeless.md": idea(1)}) / "hopeless.md")
    status = run.resume(executions=40)
    (stopped,) = (each for each in run.executions() if each["status"] != "ok")
    assert (stopped["status"], stopped["metrics"]) == ("stopped", {})
    assert 1 <= stopped["bound"] < 10
    assert status["cost"]["seconds_saved"] > 0
    assert (status["best"]["score"], status["best"]["confirmed"]) == (12, True)
