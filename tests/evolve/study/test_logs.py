import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.errors import InputError
from evolve.study.logs import MAX_ROWS, read_log
from tests.support.logs import CHANGES, PUBLIC, RESULTS, needs_public_logs


@pytest.fixture
def read(tmp_path):
    def read(content, sign=1, **options):
        path = tmp_path / "log.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, sign, **options)

    return read


def changes(history):
    return [trial.change for trial in history.trials]


def test_a_results_tsv_is_read_against_the_latest_kept_row(read):
    history = read(RESULTS, -1)
    assert (history.column, changes(history), history.warnings) == ("val_bpb", CHANGES, [])
    assert history.trials[2].text == 'add "warm-up"'
    assert history.scores == [1.25, None, 1.125, 1.375, 1.75]


@pytest.mark.parametrize(
    "saved",
    [
        RESULTS.replace("\t", ";").replace(".", ",").encode("cp1252"),
        RESULTS.replace("\n", "\r\n").encode("utf-16"),
        ("My experiments\n\n" + RESULTS.replace("\n", "\n\n")).encode("utf-8-sig"),
        RESULTS.replace("status", "Status").replace("description", "DESCRIPTION").replace("keep", "Keep "),
        RESULTS.replace("0.000", "OOM at step 3"),
        RESULTS.replace("é", "e\u0301"),
    ],
)
def test_a_log_saved_another_way_reads_the_same(read, saved):
    assert read(saved, -1) == read(RESULTS, -1)


@pytest.mark.parametrize(("sign", "expected"), [(1, [2, -1, 1]), (-1, [-2, -1, -3])])
def test_without_statuses_the_parent_is_the_best_earlier_row(read, sign, expected):
    assert changes(read("idea,accuracy\nbase,1\na,3\nb,2\nc,4", sign)) == expected


@pytest.mark.parametrize(
    "rows",
    [
        "0,base,,1\n1,a,0,3\n2,b,0,2\n3,c,2,4",
        "3,c,2.0,4\n1,a,0.0,3\n2,b,0.0,2\n0,base,,1",
        "x,base,,1\n1,a,x,3\nz,b,x,2\nw,c,z,4",
    ],
)
def test_named_parents_are_used_and_a_sorted_sheet_is_put_back_in_order(read, rows):
    assert changes(read("step,idea,parent_step,score\n" + rows)) == [2, 1, 2]


@pytest.mark.parametrize(
    ("header", "options", "column"),
    [
        ("step,idea,loss,score", {}, "score"),
        ("idea,loss,seconds,step", {}, "loss"),
        ("step,title,seed,Top 1", {}, "top_1"),
        ("step,idea,seconds,loss", {"metric": "Loss"}, "loss"),
        ("step,idea,loss,score", {"column": "LOSS"}, "loss"),
    ],
)
def test_the_score_column_is_found(read, header, options, column):
    assert read(f"{header}\n1,1,1,1\n2,2,2,2", **options).column == column


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("step,idea,loss,seconds\n0,a,1,1", "--score"),
        ("idea,score\nbase,1\n\na,high", "row 4: score is 'high'"),
        ("idea,score,status\nbase,1,keep\na,nan,keep", "row 3: it was kept, but its score is missing"),
        ("step,idea,parent,score\n0,base,,1\n1,a,7,2", "row 3: its parent, '7', is no earlier row"),
        ("idea,parent,score\nbase,,1", "no column named step"),
        ("idea,score\nbase,1e308\na,-1e308", "row 3: score is too large"),
        ("idea,score\nbase,1", "nothing to learn from"),
        ("loss,score\n1,1", "a column named idea"),
        pytest.param("idea,score\n" + "a,1\n" * (MAX_ROWS + 1), "the limit for a log is 20,000", id="too long"),
    ],
)
def test_a_bad_log_is_refused_with_its_row_and_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_misspelt_score_column_gets_the_nearest(read):
    with pytest.raises(InputError, match="Did you mean 'val_bpb'"):
        read(RESULTS, column="val_bbp")


@pytest.mark.parametrize(
    ("row", "warning", "expected"),
    [
        ("b,,running", "left out, since there is no score", [1]),
        ("Total,3,", "left out, since it looks like a row of totals", [1]),
        ("b,5,kep", "read as not kept", [1, 3]),
        (",5,discard", "read, although the idea is blank", [1, 3]),
    ],
)
def test_a_doubtful_row_is_named(read, row, warning, expected):
    history = read(f"idea,score,status\nbase,1,keep\na,2,keep\n{row}")
    assert changes(history) == expected
    assert [text.startswith(f"Row 4: {warning}") for text in history.warnings] == [True]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(["", "0", "1", "2,5", "a", "keep", "crash", "nan"]), max_size=5), max_size=5))
def test_any_rows_give_trials_or_a_named_error(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("\n".join(["step;idea;parent;score;status", *map(";".join, rows)]))
    try:
        outcome = 0 < len(read_log(path, 1).trials) <= len(rows)
    except InputError as error:
        outcome = "any.csv" in str(error)
    assert outcome


@needs_public_logs
@pytest.mark.parametrize("name", ["karpathy_h100", "mlx_robust", "cifar10_hand", "mol_nlp1", "mol_smiles1"])
def test_the_raw_and_clean_forms_of_a_public_log_give_the_same_changes(name):
    sign = 1 if "cifar" in name else -1
    raw, clean = read_log(PUBLIC / "raw" / f"{name}.tsv", sign), read_log(PUBLIC / "clean" / f"{name}.csv", sign)
    assert changes(raw) == changes(clean)
    assert not raw.backwards
    assert read_log(PUBLIC / "raw" / f"{name}.tsv", -sign).backwards


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        *((name, "keep,crash,keep,discard") for name in ("outcome", "Result", "what happened")),
        *(("status", f"ok,{word},ok,ok") for word in ("out of memory", "Timed out", "RuntimeError: x", "NaN", "eh?")),
        ("state", "finished,killed,finished,finished"),
        ("status", "keep,discard (OOM),keep (fixed the crash),not kept"),
        ("crashed", "false,true,false,false"),
        ("success", "1,0,1,1"),
        ("exit code", "0,137,0,0"),
        ("error", ",CUDA out of memory,,"),
    ],
)
def test_a_crash_is_noticed_whatever_its_column_and_wording(read, column, cells):
    rows = zip(("base,1", "double the batch,0", "warm up,0.75", "no dropout,0.875"), cells.split(","), strict=True)
    history = read("\n".join([f"idea,loss,{column}", *map(",".join, rows)]), -1)
    assert changes(history) == [None, 0.25, -0.125]
    assert bool(history.warnings) == ("eh?" in cells)


def test_a_column_of_other_words_is_no_status(read):
    assert changes(read("idea,score,model\nbase,1,baseline\na,0.5,baseline\nb,2,baseline\nc,3,big")) == [-0.5, 1, 1]


def test_a_zero_that_wins_without_a_status_is_named(read):
    assert read("idea,loss\nbase,1\na,0", -1).warnings[0].startswith("Row 3: read as the best loss")
