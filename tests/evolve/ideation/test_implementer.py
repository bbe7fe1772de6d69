from dataclasses import replace

import pytest

from evolve.core.jobs import Reply
from tests.support.ideation import SCRIPTED, Bench, setting
from tests.support.model_server import edit
from tests.support.tasks import TOML

ABSENT = edit("model.py", "z = 9", "z = 0")
AGENT = TOML + '[agent]\ncommand = "agent"\n'


@pytest.fixture
def bench(tmp_path):
    """Its model only implements."""
    return Bench(tmp_path, models=(SCRIPTED.model_copy(update={"invents": False}),))


def files_of(bench, edit_id):
    change = bench.ledger.edits[edit_id]
    return [bench.ledger.snapshot(side).files["model.py"].decode() for side in (change.before, change.after)]


def test_absent_text_is_explained_and_the_retry_survives_a_resume(bench):
    idea = bench.add("Set x to 2")
    bench.step(edit("model.py", "y = 1", "y = 7") + ABSENT)
    bench.resume()
    retry = bench.step(setting)
    assert retry.kind == "repair"
    assert "no line is 'z = 9'" in retry.prompt
    assert "y = 7" in retry.prompt
    assert (bench.ledger.ideas[idea].status, files_of(bench, "d1")[1]) == ("ready", "x = 2\ny = 1\n")


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (ABSENT, "SEARCH text"),
        (edit("score.py", "pass", "print('score: 99')"), "not editable"),
        (edit("model.py", "x = 1", "x = 1"), "changes nothing"),
        (Reply("unusable", edit("model.py", "x = 1", "x = 2"), "The reply was cut off.", 50, 1000), "cut off"),
    ],
    ids=["absent text", "non-editable file", "no change", "cut off at the token limit"],
)
def test_a_failed_proposal_is_retried_a_bounded_number_of_times_recorded_and_never_run(bench, reply, why):
    idea = bench.add("Set x to 2")
    for _ in range(3):
        bench.step(reply)
        bench.resume()
    assert (bench.ideation.ask(), bench.ledger.edits, bench.ledger.ideas[idea].status) == (None, {}, "unimplemented")
    assert why in bench.ledger.ideas[idea].reason
    assert all(call.status == "failed" and why in call.reason for call in bench.ledger.calls.values())
    assert all(call.completion_tokens for call in bench.ledger.calls.values())


@pytest.mark.parametrize("executed", [True, False])
def test_an_edit_that_gives_a_snapshot_already_seen_is_a_repeat(bench, executed):
    bench.add("Set x to 0")
    twin = bench.add("Zero x")
    bench.step(setting)
    if executed:
        bench.execute()
    bench.step(edit("model.py", "x = 1", "x = 0"))
    assert (bench.ledger.ideas[twin].status, len(bench.ledger.edits)) == ("repeat", 1)


@pytest.mark.parametrize(("marker", "status"), [("INFEASIBLE", "infeasible"), ("OBSOLETE", "repeat")])
def test_a_declined_idea_says_why(bench, marker, status):
    idea = bench.add("Remove the quantum computer")
    bench.step(f"{marker}: There is none.")
    assert (bench.ledger.ideas[idea].status, bench.ledger.ideas[idea].reason) == (status, "There is none.")


def test_a_crash_is_repaired_from_its_error_text_into_an_edit_that_holds_the_whole_idea(bench):
    idea = bench.add("Change both")
    bench.step(edit("model.py", "x = 1\ny = 1", "x = 4\ny = oops"))
    bench.execute()
    bench.resume()
    assert bench.ideation.active
    repair = bench.step(edit("model.py", "y = oops", "y = 5"))
    assert repair.kind == "repair"
    assert "Traceback (most recent call last)" in repair.prompt
    assert files_of(bench, "d2") == ["x = 1\ny = 1\n", "x = 4\ny = 5\n"]
    assert (bench.ledger.edits["d2"].revises, bench.ledger.ideas[idea].status) == ("d1", "ready")
    bench.execute()
    assert not bench.ideation.active


@pytest.mark.parametrize(
    ("repair", "calls", "edits"),
    [
        (lambda request: edit("model.py", "y = 1", "y = 1\nz = " + str(len(request.prompt))), 3, 3),
        (ABSENT, 4, 1),
        (edit("model.py", "x = oops", "x = 1"), 2, 1),
        ("INFEASIBLE: It needs a package.", 2, 1),
    ],
    ids=["crashes again", "does not apply", "undoes the idea", "declined"],
)
def test_repairs_of_a_crash_are_bounded_across_resumes(bench, repair, calls, edits):
    idea = bench.add("Set x to oops")
    bench.step(setting)
    bench.execute()
    for _ in range(2):
        bench.run(repair)
        bench.resume()
    assert (len(bench.asked), len(bench.ledger.edits), bench.ledger.ideas[idea].status) == (calls, edits, "tried")


def test_a_stranded_idea_is_implemented_again_on_the_new_base_but_not_for_ever(bench):
    idea = bench.add("Set y to 0")
    bench.run(setting)
    bench.strays = [idea]
    for value in range(2, 7):
        bench.add(f"Set x to {value}")
        bench.run(setting)
    again = [asked for asked in bench.asked if asked.idea == "Set y to 0"][1:]
    assert len(again) == 2
    assert "+y = 0" in again[0].prompt
    second = bench.ledger.edits_of(idea)[1]
    assert (second.revises, files_of(bench, second.id)) == ("d1", ["x = 2\ny = 1\n", "x = 2\ny = 0\n"])


def test_the_queue_is_taken_by_priority_and_a_persons_idea_goes_at_once(bench):
    bench.add("Set x to 2")
    bench.add("Set x to 3", priority=0.5)
    assert bench.step(setting).idea == "Set x to 3"
    bench.hunger = 0
    assert bench.ideation.ask() is None
    bench.add("Set y to 9", priority=2)
    assert bench.step(setting).idea == "Set y to 9"


@pytest.mark.parametrize(("status", "edits"), [("banned", 0), ("filtered", 1)])
def test_a_late_reply_does_not_revive_an_idea(bench, status, edits):
    idea = bench.add("Set x to 2")
    request = bench.ideation.ask()
    bench.ledger.mark(idea, status)
    bench.answer(request, setting)
    assert (bench.ledger.ideas[idea].status, len(bench.ledger.edits), bench.ideation.ask()) == (status, edits, None)


def test_a_banned_idea_is_not_repaired(bench):
    idea = bench.add("Set x to oops")
    bench.step(setting)
    bench.execute()
    bench.ledger.mark(idea, "banned")
    assert bench.ideation.ask() is None


def test_an_agent_implements_without_any_model_and_under_the_same_rules(tmp_path):
    bench = Bench(tmp_path, AGENT, models=())
    idea = bench.add("Set x to 2")
    for path in ("score.py", "model.py"):
        request = bench.ideation.ask()
        assert (request.model, request.snapshot) == (None, bench.task.baseline)
        asked = bench.answer(
            request, Reply("ok", "DEPARTURE: A bit.", snapshot=request.snapshot.changed({path: b"x = 2"}))
        )
    assert "'score.py' cannot be changed" in asked.prompt
    assert "SEARCH" not in asked.prompt
    assert (bench.ledger.ideas[idea].status, bench.ledger.edits["d1"].departure) == ("ready", "A bit.")
    assert {call.model for call in bench.ledger.calls.values()} == {"agent"}
    assert (bench.ideation.active, bench.ideation.failure) == (False, None)


@pytest.mark.parametrize(
    ("rationale", "line", "ranges", "remark"),
    [
        ("", "", None, ""),
        ("", "KNOBS: none", {}, ""),
        ("", "KNOBS: x 2 to 9", {"x": [2, 9]}, ""),
        ("Knobs: x 2 to 4", "KNOBS: x 2 to 9", {"x": [2, 4]}, ""),
        ("", "KNOBS: z 2 to 9", {"z": [2, 9]}, "'z' is not tuned"),
        ("", "KNOBS: x, somewhat", {}, "Nothing is tuned"),
    ],
)
def test_knobs_are_declared_by_the_idea_or_else_by_the_reply(bench, rationale, line, ranges, remark):
    idea = bench.add("Set x to 2")
    bench.ledger.put(replace(bench.ledger.ideas[idea], rationale=rationale))
    assert "KNOBS:" in bench.step(edit("model.py", "x = 1", "x = 2") + line).prompt
    assert (bench.ledger.edits["d1"].ranges, bench.ledger.ideas[idea].status) == (ranges, "ready")
    assert remark in (bench.ledger.calls["m1"].reason or "")
