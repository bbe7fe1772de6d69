import csv
import json

import pytest

from evolve.api import review
from evolve.api.gap import gap
from evolve.core.records import BASELINE, TRY, Call, Transcript
from evolve.errors import InputError, RunError
from evolve.store import rows
from evolve.store.store import Store
from evolve.study.gap import SCALES
from tests.support.model_server import error, serve
from tests.support.written_runs import WrittenRun


@pytest.fixture
def run(tmp_path):
    run = WrittenRun(tmp_path)
    run.attempt("=Widen", 1.4375, rationale="More units. A human wrote this.")
    for number in range(10):
        rationale = "It is cheap. As oracle-9, I like it. Since i1 is good, go on. Widening gained 0.4375."
        run.attempt(f"Deepen {number}", 0.5, source="oracle-9", origin="refine", rationale=rationale, chance=0.123)
    run.propose("Never ran", source="oracle-9", origin="invent", status="filtered")
    return run.save()


def exported(run, path, stage):
    review.write_sheet("demo", stage, path, db=run.db)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(path, sheet, score):
    """As a spreadsheet in a German locale saves it."""
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, list(sheet[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | dict.fromkeys(SCALES, score(row)) for row in sheet)
    return path


def stored(run):
    with Store(run.db) as store:
        return store.reviews(store.run("demo"))


def test_the_sheet_before_hides_sources_order_and_results(run, tmp_path):
    sheet = exported(run, tmp_path / "before.csv", "before")
    titles = [row["title"] for row in sheet]
    in_order = ["'=Widen", *(f"Deepen {number}" for number in range(10)), "Never ran"]
    assert sorted(titles) == in_order != titles
    assert {row["description"] for row in sheet} == {"More units. A human wrote this.", "It is cheap.", ""}
    assert not [leak for leak in ("oracle", "4375", "0.123", "filtered", "refine", "i1") if leak in str(sheet)]


def test_the_sheet_after_shows_results_under_new_codes(run, tmp_path):
    before, after = (exported(run, tmp_path / f"{stage}.csv", stage) for stage in ("before", "after"))
    assert len(after) == 11
    assert not {row["code"] for row in before} & {row["code"] for row in after}
    widen = next(row for row in after if "Widen" in row["title"])
    assert "score was 1.4375; without it, 1." in widen["result"]
    assert "+X += 1" in widen["diff"]
    assert "oracle" not in str(after)
    assert not any(line[0] in "=+-@" for line in (tmp_path / "after.csv").read_text().splitlines())


def test_the_sheet_has_no_diff_for_what_a_person_measured(tmp_path):
    run = WrittenRun(tmp_path)
    idea = run.propose("Heat it", status="tried")
    plan = run.task.baseline.changed({"plan/i1.md": b"Cooling failed."})
    edit = run.ledger.add_edit(idea.id, run.task.baseline, plan)
    run.execute(run.ledger.add_candidate(plan, [edit.id], [BASELINE], TRY).id, 2.0, purpose="manual")
    assert [row["diff"] for row in exported(run.save(), tmp_path / "after.csv", "after")] == [""]


def test_a_filled_sheet_is_never_overwritten(run, tmp_path):
    (tmp_path / "sheet.csv").write_text("scores")
    with pytest.raises(InputError, match="File exists"):
        exported(run, tmp_path / "sheet.csv", "before")
    assert (tmp_path / "sheet.csv").read_text() == "scores"


def test_sheets_reach_the_gap_and_importing_twice_adds_nothing(run, tmp_path):
    for stage, deepen in [("before", "8,5"), ("after", "3")]:
        path = tmp_path / f"{stage}.csv"
        fill(path, exported(run, path, stage), lambda row, deepen=deepen: deepen if "Deepen" in row["title"] else "5")
        added = [review.read_sheet("demo", stage, path, "Ada", db=run.db)["added"] for _ in range(2)]
        assert added == [48 if stage == "before" else 44, 0]
    assert len(stored(run)) == 92
    sources = gap("demo", db=run.db)["metrics"]["novelty"]["sources"]
    assert (sources["oracle-9"]["gap"], sources["human"]["gap"]) == (-5.5, 0)


@pytest.mark.parametrize(
    ("stage", "last", "message"),
    [
        ("before", "11", "row 13: novelty is 11, and must be from 1 to 10"),
        ("before", "good", "row 13: novelty is 'good'"),
        ("after", "5", "row 2: .* with --stage after"),
    ],
)
def test_a_failed_import_stores_nothing(run, tmp_path, stage, last, message):
    sheet = exported(run, tmp_path / "sheet.csv", "before")
    path = fill(tmp_path / "sheet.csv", sheet, lambda row: last if row is sheet[-1] else "5")
    with pytest.raises(InputError, match=message):
        review.read_sheet("demo", stage, path, "Ada", db=run.db)
    assert stored(run) == []


def test_a_models_scores_are_blind_labelled_and_paid_for_once(run):
    def script(asked):
        return f"```json\n{json.dumps(dict.fromkeys(SCALES, 2 if 'without it' in asked.prompt else 7))}\n```"

    with serve(script) as server:
        for stage in ("before", "after", "after"):
            review.ask_model("demo", stage, "judge", base_url=server.url, db=run.db)
    assert len(server.requests) == 12 + 11
    assert not any("oracle" in asked.prompt for asked in server.requests)
    metrics = gap("demo", db=run.db)["metrics"]
    assert "novelty" not in metrics
    assert metrics["novelty (model-labelled)"]["sources"]["oracle-9"]["gap"] == -5
    with Store(run.db) as store, store.database.read() as connection:
        calls, transcripts = (list(rows.read(connection, kind, store.run("demo").id)) for kind in (Call, Transcript))
    assert sum(call.prompt_tokens + call.completion_tokens for call in calls) == server.tokens
    assert sum("novelty" in transcript.reply for transcript in transcripts) == 23


def test_a_refusal_stops_the_review_and_keeps_what_was_rated(run):
    scores = "\n".join(f"**{scale.title()}:** 6/10" for scale in SCALES)
    with serve(lambda asked: scores if asked.number < 3 else error(401, "Bad key.")) as server:
        with pytest.raises(RunError, match="Bad key"):
            review.ask_model("demo", "before", "judge", base_url=server.url, db=run.db)
        assert len(server.requests) == 3
    assert [score.score for score in stored(run)] == [6] * 8


def test_a_model_that_gives_no_scores_is_not_asked_for_ever(run):
    with serve(lambda asked: json.dumps(dict.fromkeys(SCALES, 85))) as server:
        with pytest.raises(RunError, match="5 times in a row"):
            review.ask_model("demo", "before", "judge", base_url=server.url, db=run.db)
        assert len(server.requests) == 5
    assert stored(run) == []
