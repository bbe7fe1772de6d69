import json
import sys

import pytest

from evolve.cli.main import main
from evolve.core.records import Prediction, Verdict
from evolve.store.store import Store
from tests.support.logs import CHANGES, RESULTS, long_log
from tests.support.tasks import TOML, switches_task
from tests.support.written_runs import WrittenRun


@pytest.fixture
def evolve(capsys, monkeypatch, db):
    def evolve(*arguments, code=0):
        monkeypatch.setenv("EVOLVE_DB", db)
        monkeypatch.setattr(sys, "argv", ["evolve", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert ending.value.code == code, err
        return json.loads(out) if "--json" in arguments else out + err

    return evolve


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A results.tsv, with the current folder a task that minimizes."""
    monkeypatch.chdir(switches_task(tmp_path / "mine", toml=TOML.replace("maximize", "minimize")))
    (tmp_path / "results.tsv").write_text(RESULTS)
    return tmp_path / "results.tsv"


def imported(db):
    with Store(db, create=True) as store:
        return [trial.change for trial in store.imported("mine")]


def test_importing_twice_adds_nothing_even_if_the_file_was_saved_again_or_grew(evolve, log, db):
    first = evolve("import", log, "--json")
    assert first == {"task": "mine", "score": "val_bpb", "ideas": 5, "crashes": 1, "added": 5, "warnings": []}
    log.write_text(RESULTS.replace("\t", ";").replace(".", ","), encoding="utf-16")
    assert "Added 0 " in evolve("import", log, "--minimize", "--task", "evolve.toml")
    log.write_text(RESULTS + "a7\t1.750\t4.0\tdiscard\ttie weights\n")
    assert evolve("import", log, "--json")["added"] == 1
    assert imported(db) == [*CHANGES, -0.375]


def test_a_failed_import_stores_nothing(evolve, log, db):
    log.write_text(RESULTS + "a7\tlow\t4.0\tdiscard\ttie weights\n")
    assert "row 8: val_bpb is 'low'" in evolve("import", log, code=2)
    log.write_text("idea,score,status\n" + "".join(f"step {n},{n},keep\n" for n in range(9)))
    assert "Did you mean --maximize?" in evolve("import", log, code=2)
    assert "no evolve.toml" in evolve("import", log, "--task", log.parent, code=2)
    assert imported(db) == []
    assert evolve("import", log, "--maximize", "--json")["added"] == 8


def test_proxy_check_reports_skill_and_warns_of_leaks(evolve, tmp_path):
    result = evolve("proxy", "check", long_log(tmp_path / "log.csv"), "--maximize", "--json")
    assert (result["predictions"], result["leak"]) == (30, False)
    assert min(result["spearman"], result["auc"] - 0.5) > 0
    leaky = long_log(tmp_path / "leaky.csv", 22, lambda change, score: f"{score:.4f}")
    assert "Warning: The descriptions appear to leak" in evolve("proxy", "check", leaky, "--maximize")


@pytest.mark.parametrize("flags", [(), ("--maximize", "--minimize")])
def test_proxy_check_needs_one_direction(evolve, log, flags):
    assert "--maximize" in evolve("proxy", "check", log, *flags, code=2)


def test_proxy_status_shows_the_stored_predictions_record_and_the_stages(evolve, tmp_path):
    run = WrittenRun(tmp_path, fitness="maximize = 'score'\n[[fitness.stages]]\nname = 'quick'\ncommand = 'true'")
    run.execute("c1", 0.0, purpose="screening", stage="quick", seconds=0.5)
    for n in range(1, 16):
        candidate = run.attempt(f"Idea {n}", float(n * 7 % 16))
        run.execute(candidate, float(n * 7 % 16), purpose="screening", stage="quick", seconds=0.5)
        run.ledger.put(Prediction(f"i{n}", n * 7 % 16, 1.0, 0.0, 0.0, trusted=False))
    run.save()
    status = evolve("proxy", "status", "demo", "--json")
    proxy, [stage] = status["proxy"], status["stages"]
    assert (proxy["trusted"], proxy["outcomes"], proxy["baseline_spearman"]) == (True, 15, None)
    assert (proxy["spearman"], stage["spearman"], stage["relative_cost"]) == pytest.approx((1, 1, 0.25))
    assert "The stage 'quick' is in use" in evolve("proxy", "status", "demo")


def test_proxy_status_of_a_run_without_ideas(evolve, tmp_path):
    WrittenRun(tmp_path).save()
    assert "no say" in evolve("proxy", "status", "demo")


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_outcomes_are_exported_and_no_file_is_overwritten(evolve, tmp_path):
    run, path = WrittenRun(tmp_path, fitness="minimize = 'score'"), tmp_path / "out.jsonl"
    run.attempt("Widen\u2028it", 0.5, rationale="More room.", expected_gain=0.1)
    run.attempt("Break", "it broke")
    run.propose("Never ran")
    run.save()
    assert evolve("dataset", "demo", "--to", path, "--json")["rows"] == 2
    assert "exists" in evolve("dataset", "demo", "--to", path, code=2)
    good, bad = rows(path)
    assert (good["completion"], good["change"], good["expected_gain"]) == ("Widen\u2028it\nMore room.", 0.5, 0.1)
    assert "lowers score" in good["prompt"]
    assert "+X += 1" in good["diff"]
    assert (bad["status"], bad["reason"], bad["change"]) == ("failed", "it broke", None)


@pytest.mark.parametrize(
    ("noise", "expected"), [(0.0, "ab ac ad ax bd bx cd cx"), (0.1, "ad ax bd bx cd cx"), (9.0, "")]
)
def test_a_pair_needs_a_difference_larger_than_the_noise(evolve, tmp_path, noise, expected):
    run, path = WrittenRun(tmp_path), tmp_path / "pairs.jsonl"
    for title, score in {"d": 0.0, "a": 3.3, "x": "it broke", "b": 3.0, "c": 3.0 + 1e-15}.items():
        run.attempt(title, score)
    run.save(verdict=Verdict(noise=noise))
    evolve("dataset", "demo", "--to", path, "--pairs")
    assert sorted(row["chosen"] + row["rejected"] for row in rows(path)) == expected.split()


def test_pairs_are_refused_while_the_noise_is_unknown(evolve, tmp_path):
    WrittenRun(tmp_path).save()
    assert "has not measured its noise" in evolve("dataset", "demo", "--to", tmp_path / "p.jsonl", "--pairs", code=2)
    assert not (tmp_path / "p.jsonl").exists()
