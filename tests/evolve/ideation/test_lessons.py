import json
from contextlib import nullcontext

import pytest

import evolve
from evolve.core.records import Execution
from evolve.ideation.lessons import MOST_LESSONS
from evolve.operators import lessons
from tests.support import commands
from tests.support import model_server as model
from tests.support.ideation import SCRIPTED, Bench, setting
from tests.support.tasks import switches_task


@pytest.fixture
def bench(tmp_path):
    """Its execution e2 has tried the idea i1."""
    bench = Bench(tmp_path)
    bench.add("Set x to 2", priority=2)
    bench.step(setting)
    bench.execute()
    bench.hunger = 99
    bench.resume(models=(SCRIPTED.model_copy(update={"implements": False}),))
    return bench


def teach(bench, text, executions=("e2",), **fields):
    written = [{"lesson": text, "executions": executions, **fields}]
    return bench.step(model.ideas(f"Idea {len(bench.asked)}", lessons=written)).prompt


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"lesson": "A\n\x1b[2Jb", "executions": ["E2", 3, "e2"], "replaces": "l1"}, [("A b", ("e2", "e3"), ("l1",))]),
        ({"lesson": "1e3 diverges (e4, e5)."}, [("1e3 diverges (e4, e5).", ("e4", "e5"), ())]),
        ({"lesson": "...", "executions": ["e2"]}, []),
        ({"lesson": {"a": 1}, "executions": None}, []),
    ],
)
def test_lessons_are_read_as_models_write_them(fields, read):
    assert lessons.parse(f"<think>{{'lesson': 1}}</think>{json.dumps({'lessons': [fields]})}") == read


def test_a_lesson_needs_an_execution_that_the_model_may_know(bench):
    bench.ledger.put(Execution("e3", "c2", 1, "held-out", status="ok", metrics={"score": 3.0}))
    teach(bench, "A guess.", ["e3", "e99"])
    teach(bench, "More x helps.", ["e2", "e3"])
    teach(bench, "more x helps.")
    assert [(each.text, each.executions) for each in bench.ledger.lessons.values()] == [("More x helps.", ("e2",))]


def test_a_revised_lesson_is_kept_but_no_longer_shown(bench):
    teach(bench, "More x hurts.")
    assert "- l1: More x hurts. (e2)" in teach(bench, "More x helps.", replaces=["l1", "l9"])
    prompt = teach(bench, "")
    assert ("More x hurts." in prompt, "More x helps." in prompt) == (False, True)
    assert [(each.status, each.replaces) for each in bench.ledger.lessons.values()] == [
        ("revised", ()),
        ("current", ("l1",)),
    ]


def test_the_oldest_lessons_make_room(bench):
    for n in range(MOST_LESSONS + 2):
        teach(bench, f"Lesson {n}. " * 100)
    assert [each.status for each in bench.ledger.lessons.values()] == ["dropped"] * 2 + ["current"] * MOST_LESSONS
    assert len(bench.ledger.lessons["l1"].text) == lessons.MOST_CHARACTERS


def test_what_was_learned_from_a_flagged_idea_is_not_shown(bench):
    teach(bench, "Reading the answers helps.")
    bench.ledger.mark("i1", "flagged")
    assert "Reading the answers" not in teach(bench, "")


def test_a_later_run_of_the_task_inherits_the_lessons(tmp_path, db, inline, decisions_only):
    def script(request):
        if request.invents:
            return model.ideas("Turn on a", lessons=[{"lesson": "All is off at first.", "executions": ["e1"]}])
        return model.edit("model.py", "a = False", "a = True")

    task = switches_task(tmp_path / "task", ideas="")
    for name, answer in {"first": script, "second": lambda _: "Nothing."}.items():
        with model.serve(answer) as server, pytest.raises(evolve.RunError) if name == "second" else nullcontext():
            evolve.run(task, name=name, db=db, executions=10, model="m", base_url=server.url)
    run = evolve.Run("second", db)
    assert "All is off at first. (from an earlier run" in server.requests[0].prompt
    [lesson] = run.lessons()
    assert (lesson["inherited_from"], lesson["executions"], lesson["model_written"]) == ("first", ["e1"], True)
    assert "From e1 of run 'first', by m." in commands.evolve("lessons", "second", "--db", db)
