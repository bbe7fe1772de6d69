from dataclasses import replace

import pytest

from evolve.core.records import Trial
from evolve.study import proxy_check
from evolve.study.logs import read_log
from evolve.study.proxy_check import check, leak_warning, replay
from tests.support.logs import PUBLIC, long_log, needs_public_logs


def test_a_row_is_predicted_from_earlier_rows_only(tmp_path):
    trials = read_log(long_log(tmp_path / "log.csv", 26), 1).trials
    rewritten = [*trials[:23], replace(trials[23], change=99.0), Trial("other words", -99.0), Trial("more", 0.0)]
    assert replay(rewritten)[0][:4] == replay(trials)[0][:4]
    assert replay(rewritten)[0][4] != replay(trials)[0][4]


def test_crashes_count_neither_as_warm_up_nor_as_predictions(tmp_path):
    trials = read_log(long_log(tmp_path / "log.csv", 23), 1).trials
    assert replay([Trial("boom", None), *trials[:21], Trial("bang", None), *trials[21:]]) == replay(trials)
    assert len(replay(trials)[0]) == 3


def test_past_the_window_every_row_is_still_predicted(tmp_path, monkeypatch):
    monkeypatch.setattr(proxy_check, "WINDOW", 22)
    result = check(read_log(long_log(tmp_path / "log.csv", 80), 1))
    assert (result.predictions, result.leak, result.warnings) == (60, False, [])
    assert result.spearman > 0.3


def test_what_is_undefined_is_none(tmp_path):
    short = check(read_log(long_log(tmp_path / "short.csv", 20), 1))
    assert (short.predictions, short.spearman, short.auc) == (0, None, None)
    assert "Nothing was predicted" in short.warnings[0]
    (tmp_path / "flat.csv").write_text("idea,score\n" + "?,1\n" * 25)
    flat = check(read_log(tmp_path / "flat.csv", 1))
    assert (flat.predictions, flat.spearman, flat.auc) == (4, None, None)


@pytest.mark.parametrize(
    ("remark", "sign"),
    [
        (lambda change, score: f"(got {score:.3f})", "quote their own score"),
        (lambda change, score: "- improved" if change > 0 else "- no gain", "give a verdict"),
        (lambda change, score: "hurra endlich" if change > 0 else "leider nichts", "an AUC of"),
    ],
)
def test_descriptions_that_leak_their_outcome_are_noticed(tmp_path, remark, sign):
    result = check(read_log(long_log(tmp_path / "log.csv", 50, remark), 1))
    assert result.leak
    assert sign in result.warnings[0]


@needs_public_logs
def test_of_the_public_logs_a_raw_one_leaks_and_no_clean_one_does():
    assert leak_warning(read_log(PUBLIC / "raw" / "mlx_robust.tsv", -1))
    assert [leak_warning(read_log(path, -1)) for path in (PUBLIC / "clean").iterdir()] == [None] * 6


@needs_public_logs
def test_a_public_log_is_predicted_as_well_as_by_tf_idf_ridge():
    result = check(read_log(PUBLIC / "clean" / "karpathy_h100.csv", -1))
    assert result.predictions == 104
    assert result.spearman > 0.28
