"""Whole runs of scripts that were not written for evolve."""

import evolve
from tests.support.tasks import TOML, switches_task

TRAINING = """\
import random, model
random.seed(1337)
for step in (1, 2, 4):
    print(f"step {step}: train loss 1.5, val loss {8 / step - model.a + random.random() / 10:.4f}")
"""
LOSS = TOML.replace('maximize = "score"', 'minimize = "val_loss"')


def test_check_shows_its_lines_and_proposes_the_seed(inline, tmp_path):
    found = evolve.check(switches_task(tmp_path, "a", toml=LOSS, files={"score.py": TRAINING}), repeats=2)
    assert found["lines"][0] == {"val_loss": f"step 4: train loss 1.5, val loss {found['scores'][0]:.4f}"}
    assert found["noise"] == 0
    assert any('seed = "score.py:random.seed(1337)"' in warning for warning in found["warnings"])


def test_a_hard_coded_seed_varies_in_executions_and_never_in_an_export(launch, tmp_path):
    toml = LOSS + 'seed = "score.py:random.seed(1337)"\n'
    run = launch(switches_task(tmp_path / "task", "a", toml=toml, files={"score.py": TRAINING}), executions=14)
    assert (run.status()["best"]["confirmed"], run.status()["noise"] > 0) == (True, True)
    assert [round(value - 0.05) for value in run.show("e1")["curve"]] == [8, 4, 2]
    run.export(tmp_path / "best")
    assert (tmp_path / "best/score.py").read_text() == TRAINING


def test_a_score_in_another_unit_than_the_baselines_fails_also_after_a_resume(launch, tmp_path):
    script = "import model\nprint('took', '1.2 s' if model.a else '800 ms' if model.b else '900 ms')"
    toml = TOML.replace('maximize = "score"', 'minimize = "took"')
    run = launch(switches_task(tmp_path / "task", "b", toml=toml, files={"score.py": script}), executions=12)
    (tmp_path / "slow.patch").write_text("--- a/model.py\n+++ b/model.py\n@@ -1 +1 @@\n-a = False\n+a = True\n")
    run.add(file=tmp_path / "slow.patch")
    status = run.resume(executions=24)
    assert (status["best"]["ideas"], status["best"]["gain"]) == (["Turn on b"], 100)
    assert any("'took 1.2 s'" in (execution["reason"] or "") for execution in run.executions())


def test_a_secret_reaches_neither_the_database_nor_the_report(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "open-sesame")
    toml = TOML + '[sandbox]\nvariables = ["HUB_TOKEN"]\n'
    script = "import os, model\nprint('feedback:', os.environ['HUB_TOKEN'])\nprint('score:', int(model.a))\n"
    script += "assert not model.f, os.environ['HUB_TOKEN']"
    run = launch(switches_task(tmp_path / "task", "af", toml=toml, files={"score.py": script}), executions=12)
    run.report(tmp_path / "report.html")
    assert run.show("e1")["feedback"] == "$HUB_TOKEN"
    assert not any(b"open-sesame" in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
