"""Starting from an earlier run after the task's files have changed."""

from types import SimpleNamespace

import pytest

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, Audit, Idea, Verdict
from evolve.loop.opening import first_ledger
from evolve.task.load import load_task
from tests.support import model_server as model
from tests.support.tasks import MODEL, TOML, idea_file, switches_task, write_files

BOTH = TOML.replace('["model.py"]', '["model.py", "other.py"]')
OLD = {"evolve.toml": BOTH, "model.py": "x = 1\ny = 1\nz = 1\n", "other.py": "w = 1\n", "score.py": "pass\n"}
X, Y, W = ("X", "model.py", "x = 1", "x = 2"), ("Y", "model.py", "y = 1", "y = 2"), ("W", "other.py", "w = 1", "w = 2")
MORE_X = ("More X", "model.py", "x = 2", "x = 3")


@pytest.fixture
def inherit(tmp_path):
    """The first records of a run on the changed files. The earlier winner made these changes, each upon the last."""

    def inherit(changes, files, statuses=None, tuned=None):
        program = load_task(write_files(tmp_path / "old", OLD)).baseline
        earlier = Ledger()
        winner = earlier.add_candidate(program)
        for title, path, old, new in changes:
            status = (statuses or {}).get(title, "tried")
            idea = earlier.put(Idea(earlier.next_id(Idea), title, status=status))
            after = program.changed({path: program.files[path].replace(old.encode(), new.encode())})
            edit = earlier.add_edit(idea.id, program, after)
            if status == "flagged":
                earlier.put(Audit(edit.id, "flagged", "It cheats."))
            if tuned:
                after = after.changed({path: after.files[path].replace(new.encode(), f"x = {tuned}".encode())})
                edit = earlier.add_edit(idea.id, program, after, revises=edit.id, knobs={"x": tuned})
            if status != "ready":
                program, winner = after, earlier.add_candidate(after, (*winner.edits, edit.id), [winner.id], "try")
        present = {path: text for path, text in (OLD | files).items() if text is not None}
        run = SimpleNamespace(name="old", verdict=Verdict(winner.id))
        return first_ledger(load_task(write_files(tmp_path / "new", present)), (run, earlier))

    return inherit


def fates(ledger):
    return {idea.title: idea.status for idea in ledger.ideas.values()}


def first_program(ledger):
    [execution] = ledger.executions.values()
    return ledger.snapshot(ledger.candidates[execution.candidate].snapshot).files["model.py"].decode()


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"other.py": "w = 7\n"}, "The lines that it changes in 'other.py' are different now"),
        ({"other.py": None, "evolve.toml": TOML}, "'other.py', which is gone"),
        ({"evolve.toml": TOML}, "it is not editable"),
    ],
)
def test_the_ideas_that_fit_make_one_candidate_and_the_others_wait_with_a_reason(inherit, files, why):
    ledger = inherit([X, W, Y], files)
    assert fates(ledger) == {"X": "tried", "W": "proposed", "Y": "tried"}
    assert first_program(ledger) == "x = 2\ny = 2\nz = 1\n"
    assert why in ledger.ideas["i2"].reason
    assert bool(ledger.edits_of("i2")) == ("evolve.toml" not in files)


@pytest.mark.parametrize(
    ("merged", "held"),
    [("x = 2\ny = 1\nz = 1\n", ["X"]), ("x = 3\ny = 1\nz = 5\n", ["X", "More X"])],
)
def test_ideas_that_the_files_already_hold_are_repeats(inherit, merged, held):
    ledger = inherit([X, MORE_X, Y], {"model.py": merged})
    assert [idea.title for idea in ledger.queue("repeat")] == held
    assert first_program(ledger).startswith("x = 3\ny = 2\n")
    assert not ledger.count("proposed")


def test_a_winner_that_was_merged_whole_leaves_nothing_to_execute(inherit):
    stale = idea_file("Y", OLD["model.py"], "x = 1\ny = 2\nz = 1\n")
    ledger = inherit([X, MORE_X, Y], {"model.py": "x = 3\ny = 2\nz = 1\n", "ideas/y.md": stale})
    assert (list(ledger.candidates), ledger.executions, ledger.count("repeat")) == ([BASELINE], {}, 3)
    assert len(ledger.ideas) == 3


def test_ideas_that_need_one_that_does_not_fit_wait_too(inherit):
    helper, user = ("Helper", "model.py", "x = 1", "x = 2\nscale = 3"), ("User", "model.py", "z = 1", "z = scale")
    ledger = inherit([helper, MORE_X, user, W], {"model.py": "x = 7\ny = 1\nz = 1\n"})
    assert fates(ledger) == {"Helper": "proposed", "More X": "proposed", "User": "proposed", "W": "tried"}
    assert "It uses 'scale'" in ledger.ideas["i3"].reason


def test_a_starter_idea_that_fits_takes_the_place_of_its_namesake_that_does_not(inherit):
    now = "x = 7\ny = 7\nz = 1\n"
    starters = {
        "ideas/x.md": idea_file("X", now, now.replace("x = 7", "x = 8")),
        "ideas/y.md": idea_file("Y", OLD["model.py"], "x = 1\ny = 2\nz = 1\n"),
    }
    ledger = inherit([X, Y], {"model.py": now} | starters)
    assert [(idea.title, idea.origin, idea.status) for idea in ledger.ideas.values()] == [
        ("Y", "inherited", "proposed"),
        ("X", "starter", "ready"),
    ]


def test_a_waiting_idea_goes_on_the_winner_that_it_needs_and_a_banned_one_stays_out(inherit):
    ledger = inherit([X, Y, MORE_X], {}, {"Y": "banned", "More X": "ready"})
    assert fates(ledger) == {"X": "tried", "Y": "banned", "More X": "ready"}
    assert first_program(ledger) == "x = 2\ny = 1\nz = 1\n"
    assert ledger.edits_of("i3")[0].before == ledger.candidates["c2"].snapshot


def test_the_model_implements_again_what_did_not_fit_and_a_run_without_one_goes_on(
    launch, decisions_only, impatient, tmp_path
):
    task = switches_task(tmp_path / "task", "abc")
    launch(task, name="old", executions=14)
    write_files(task, {"model.py": MODEL.replace("b = False", "b = 0")})
    alone = launch(task, name="alone", start_from="old", executions=12)
    assert [set(execution["ideas"]) for execution in alone.executions()[:2]] == [{"Turn on a", "Turn on c"}, set()]
    assert (alone.status()["best"]["gain"], alone.ideas(text="Turn on b")[0]["status"]) == (4, "proposed")

    def script(request):
        return model.ideas("Turn on a") if request.invents else model.edit("model.py", "b = 0", "b = True")

    with model.serve(script) as server:
        helped = launch(task, name="helped", start_from="old", model="m", base_url=server.url, executions=16)
    assert (helped.status()["best"]["gain"], helped.status()["best"]["confirmed"]) == (6, True)
    assert "-b = False\n+b = True" in next(each.prompt for each in server.requests if each.idea == "Turn on b")


def test_a_tuned_idea_is_still_known_to_be_tuned(inherit):
    ledger = inherit([X], {"model.py": "x = 1\ny = 1\nz = 9\n"}, tuned=3)
    written, tuned = ledger.edits.values()
    assert (first_program(ledger), tuned.knobs, tuned.revises) == ("x = 3\ny = 1\nz = 9\n", {"x": 3}, written.id)
    assert ledger.snapshot(written.after).files["model.py"] == b"x = 2\ny = 1\nz = 9\n"


def test_a_flagged_idea_stays_set_aside(inherit):
    ledger = inherit([X, Y], {}, {"X": "flagged"})
    assert (fates(ledger), first_program(ledger)) == ({"X": "flagged", "Y": "tried"}, "x = 1\ny = 2\nz = 1\n")
    assert ledger.audits["d2"].reason == "It cheats."
