import itertools
from collections import Counter

import pytest

from evolve.core.records import BASELINE, TRY, Credit, Execution, Log, Rival, Trial
from tests.support.ideation import SCRIPTED, Bench, counting, setting
from tests.support.model_server import ideas
from tests.support.tasks import TOML

JUDGED = TOML + 'judge = "python judge.py"\nhidden = ["secret"]\n'


def tried(bench, *titles, **log):
    for title in titles:
        bench.add(title, priority=2)
        bench.step(setting)
        bench.execute(**log)


def next_invention(bench):
    bench.resume(models=tuple(model.model_copy(update={"implements": False}) for model in bench.settings.models))
    return bench.step(ideas("Anything")).prompt


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("Raise lr from 0.1 to 0.2", "raise the LR: 0.1 -> .20!", "repeat"),
        ("Add dropout", {"title": "Add dropout.", "rationale": "In other words."}, "repeat"),
        ("lr 0.1 -> 0.2", "lr 0.1 -> 0.3", "proposed"),
        ("Use lr 1e-3", "Use lr 1e3", "proposed"),
        ("Set bias to -1", "Set bias to 1", "proposed"),
        ("Replace ReLU with GELU", "Replace GELU with ReLU", "proposed"),
        ("Turn on a", "Turn on", "proposed"),
        ("学習率を上げる", "学習率を下げる", "proposed"),
        ({"title": "Raise lr", "rationale": "To 0.2."}, {"title": "Raise lr", "rationale": "To 0.3."}, "proposed"),
        ("A", {"title": "B", "infeasible": "It needs ImageNet."}, "infeasible"),
        ("A", "Recruit five human raters", "infeasible"),
        ("A", {"title": "B", "rationale": "First: pip install xgboost"}, "infeasible"),
        ("A", {"title": "Model human raters", "rationale": "Needs no pip install at all."}, "proposed"),
    ],
)
def test_repeats_and_ideas_that_cannot_run_here_are_screened_out(tmp_path, first, second, status):
    bench = Bench(tmp_path)
    bench.step(ideas(first, second))
    assert [idea.status for idea in bench.ledger.ideas.values()] == ["proposed", status]


def test_a_banned_idea_is_shown_as_banned_and_not_proposed_again(tmp_path):
    bench = Bench(tmp_path)
    bench.add("Use an ensemble", status="banned")
    asked = bench.step(ideas({"title": "Use an ensemble", "rationale": "Of 5 models."}))
    assert "- Use an ensemble" in asked.prompt.split("# Banned")[1]
    assert bench.ledger.ideas["i2"].status == "repeat"


def test_an_old_idea_is_new_once_on_each_rivals_code_and_a_banned_one_never(tmp_path):
    bench = Bench(tmp_path)
    tried(bench, "Set x to 0", "Set y to 0", "Set x to 2")
    bench.add("Set y to 9", status="banned")
    for host, foot, status in [("c2", "i1", "proposed"), ("c2", "i1", "repeat"), ("c3", "i2", "proposed")]:
        bench.rival = lambda host=host, foot=foot: Rival(bench.ledger.candidates[host], foot)
        bench.hunger = 9
        bench.resume(models=(SCRIPTED.model_copy(update={"implements": False}),))
        bench.step(ideas("Set x to 2", "Set y to 9"))
        assert [idea.status for idea in bench.ledger.ideas.values()][-2:] == [status, "repeat"]


def test_it_also_refines_a_near_miss_merges_two_ideas_and_explores(tmp_path):
    bench = Bench(tmp_path)
    bench.run(counting(), calls=60)
    ledger = bench.ledger
    assert {(idea.origin, len(idea.parents)) for idea in ledger.ideas.values()} == {
        ("invent", 0),
        ("explore", 0),
        ("refine", 1),
        ("merge", 2),
    }
    revisits = [asked for asked in bench.asked if asked.kind in ("refine", "merge")]
    assert len({idea.parents for idea in ledger.ideas.values() if idea.parents}) == len(revisits)
    merged = next(idea for idea in ledger.ideas.values() if idea.origin == "merge")
    implementing = next(asked for asked in bench.asked if asked.idea == merged.title)
    assert all(f'"{ledger.ideas[parent].title}" was implemented' in implementing.prompt for parent in merged.parents)


def test_the_prompt_holds_the_task_the_code_and_what_was_learned(tmp_path):
    toml = 'context = ["README.md"]\n' + TOML + 'constraints = "latency < 50"\n'
    bench = Bench(tmp_path, toml, {"README.md": "Read me."}, history=[Trial("An imported idea", -0.5)])
    tried(bench, "Set y to 0", feedback="Too timid.")
    tried(bench, "Set x to 4", output="epoch 3 done")
    tried(bench, "Set y to oops")
    bench.ledger.put(Execution("e99", bench.best.id, 1, "held-out", status="ok", metrics={"score": 777.0}))
    prompt = next_invention(bench)
    wanted = [
        *("Raise the score.", "Maximize `score`", "latency < 50", "python -S score.py", "60 seconds", "Read me."),
        *("x = 4\ny = 1", "not shown: score.py", "baseline: score 2", "current code: score 5", "noise of 0.25"),
        *("Set x to 4: +3", "epoch 3 done", "a change of -1 from 2", "Too timid.", "'oops' is not defined"),
        "An imported idea: -0.5",
    ]
    assert [text for text in wanted if text not in prompt] == []
    assert "777" not in prompt


def test_guidance_reaches_every_kind_of_prompt(tmp_path):
    bench = Bench(tmp_path)
    bench.ideation.guidance = ["Leave {{ y }} alone."]
    bench.run(counting(), calls=3)
    assert all("Leave {{ y }} alone." in asked.prompt for asked in bench.asked)


def test_hidden_files_and_the_judges_output_are_never_shown(tmp_path):
    files = {"judge.py": "pass\n", "secret/labels.txt": "cat dog"}
    bench = Bench(tmp_path, 'context = ["*"]\n' + JUDGED, files)
    tried(bench, "Set x to 2", "Set y to 0", output="expected cat dog", feedback="Two were wrong.")
    tried(bench, "Set y to -1")
    failed = Execution(
        bench.ledger.next_id(Execution), "c4", 2, "screening", status="failed", reason="The judge: cat dog"
    )
    bench.ledger.put(failed)
    bench.ledger.put(Log(failed.id, "KeyError: cat dog"))
    bench.run(counting(), calls=6)
    prompts = "".join(asked.prompt for asked in bench.asked)
    assert "Two were wrong." in prompts
    assert [text for text in ("cat dog", "labels.txt") if text in prompts] == []


def test_best_of_n_shows_no_feedback(tmp_path):
    bench = Bench(tmp_path, strategy="best-of-n", history=[Trial("An imported idea", 1.0)])
    tried(bench, "Set x to 40", "Set y to oops", feedback="Well done.")
    bench.run(counting(), calls=30)
    prompts = "".join(asked.prompt for asked in bench.asked[2:])
    assert {asked.kind for asked in bench.asked} == {"invent", "implement"}
    assert "Set x to 40" in prompts
    assert [text for text in ("x = 40", "score 41", "Well done", "not defined", "imported") if text in prompts] == []


def test_the_prompt_stays_bounded_however_long_the_run(tmp_path):
    files = {"big.md": "word " * 10**5, **{f"docs/{n}.md": "word " * 100 for n in range(300)}}
    history = [Trial(f"Old idea {n} " * 50, n) for n in range(2000)]
    bench = Bench(tmp_path, 'context = ["big.md", "docs"]\n' + TOML, files, history)
    bench.ideation.guidance = ["Be bold. " * 2000] * 50
    for n in range(2000):
        bench.add(f"Idea {n} " * 50, rationale="Because. " * 500, status=("banned", "tried")[n % 2])
    bench.run(counting(), calls=12)
    assert max(len(asked.prompt) for asked in bench.asked) < 100_000


def test_the_model_is_told_of_flagged_and_stopped_ideas(tmp_path):
    bench = Bench(tmp_path)
    ledger, baseline = bench.ledger, bench.task.baseline
    bench.add("Report the best batch", status="flagged", reason="It changes the metric.")
    after = baseline.changed({"model.py": b"x = 0\n"})
    change = ledger.add_edit(bench.add("Set x to 0", status="tried"), baseline, after)
    candidate = ledger.add_candidate(after, [change.id], [BASELINE], TRY)
    ledger.put(Execution("e2", candidate.id, 1, status="stopped", reason="It fell behind.", bound=1.0))
    prompt = bench.step(counting()).prompt
    assert "in these ways again\n\n- Report the best batch. It changes the metric." in prompt
    assert "Result of e2: stopped: It fell behind." in prompt


def test_a_call_about_a_failed_idea_gets_its_diff_curves_metrics_and_whole_feedback(tmp_path):
    bench = Bench(tmp_path)
    ledger, baseline, feedback = bench.ledger, bench.task.baseline, "First. " + "So on. " * 560 + "Last."
    ledger.put(Execution("e2", BASELINE, 2, status="ok", metrics={"score": 2.0, "norm": 0.5}))
    ledger.put(Log("e2", curve=(0.25, 1.0, 2.0)))
    after = baseline.changed({"model.py": b"x = 0\ny = 1\n"})
    change = ledger.add_edit(bench.add("Lower x", status="tried"), baseline, after)
    ledger.add_candidate(after, [change.id], [BASELINE], TRY)
    ledger.put(Execution("e3", "c2", 1, status="ok", metrics={"score": 1.0, "norm": 90.0}))
    ledger.put(Log("e3", feedback=feedback, curve=(0.5, 1.5, 1.0)))
    bench.effects = lambda: [Credit("i1", "estimated", -1.0, -1.0, -1.0)]
    bench.hunger = 99
    bench.resume(models=(SCRIPTED.model_copy(update={"implements": False}),))
    news, later, refining = (bench.step(ideas(f"Idea {n}")) for n in range(3))
    wanted = ["-x = 1\n    +x = 0", "0.5 1.5 1\n", "(e2): 0.25 1 2\n", "norm 90 (was 0.5)", feedback]
    assert refining.kind == "refine"
    assert [[asked.prompt.count(text) for text in wanted] for asked in (news, later, refining)] == [
        [1] * 5,
        [0] * 5,
        [1] * 5,
    ]


def with_edit(title, old, new, file="model.py", **fields):
    return {"title": title, "edit": [{"file": file, "old": old, "new": new}], **fields}


@pytest.mark.parametrize(
    ("proposal", "status", "code"),
    [
        (with_edit("A", "x = 1\n", "x = 2\nz = 3\n"), "ready", "x = 2\nz = 3\ny = 1\n"),
        (with_edit("A", "y =", "y = 4 *", file=None), "ready", "x = 1\ny = 4 * 1\n"),
        (with_edit("A", "x = 1\n", ""), "ready", "y = 1\n"),
        (with_edit("A", "x = 1", "x = 1  # one"), "repeat", None),
        (with_edit("A", "= 1", "= 2"), "proposed", None),
        (with_edit("A", "x = 7", "x = 2"), "proposed", None),
        (with_edit("A", "x = 1", "x = ("), "proposed", None),
        (with_edit("A", "pass", "print('score: 9')", file="score.py"), "proposed", None),
        (with_edit("A", "", "z = 1", file="../model.py"), "proposed", None),
        (with_edit("A", "x = 1", None), "proposed", None),
        (with_edit("A", "...", "...", file="..."), "proposed", None),
        ({"title": "A", "edit": "Set x to 2."}, "proposed", None),
    ],
)
def test_an_edit_that_comes_with_its_idea_is_held_to_the_same_rules(tmp_path, proposal, status, code):
    bench = Bench(tmp_path)
    bench.step(ideas(proposal))
    ledger = bench.ledger
    made = [ledger.snapshot(edit.after).files["model.py"].decode() for edit in ledger.edits.values()]
    assert (ledger.ideas["i1"].status, made) == (status, [code] if code else [])


def test_such_an_edit_has_knobs_counts_as_one_that_worked_and_is_repaired(tmp_path):
    bench = Bench(tmp_path)
    bench.step(ideas(with_edit("Set x to 5", "x = 1", "x = 5\nz = oops", knobs="x 2 to 9")))
    assert bench.ledger.edits["d1"].ranges == {"x": [2, 9]}
    bench.step("Nothing.")
    assert bench.ideation.complaint is None
    bench.execute()
    bench.resume()
    assert bench.step("Nothing.").kind == "repair"
    assert bench.ideation.complaint is None


def test_a_model_that_does_not_implement_gives_no_edits(tmp_path):
    bench = Bench(tmp_path, models=(SCRIPTED.model_copy(update={"implements": False}),))
    assert "`edit`" not in bench.step(ideas(with_edit("A", "x = 1", "x = 2"))).prompt
    assert not bench.ledger.edits


@pytest.mark.parametrize(("padding", "shared"), [(0, "- `chance`: "), (500, "# The last line.")])
def test_prompts_start_alike_up_to_the_end_of_the_form_or_of_long_code(tmp_path, padding, shared):
    bench = Bench(tmp_path, files={"model.py": "x = 1\ny = 1\n" + "# A remark.\n" * padding + "# The last line.\n"})
    bench.run(counting(), calls=6)
    alike = bench.asked[:2] if padding else [asked for asked in bench.asked if asked.invents]
    assert len(alike) > 1
    assert all(asked.prompt.count("- `chance`: ") == asked.invents for asked in bench.asked)
    assert len({asked.prompt[: asked.prompt.index(shared)] for asked in alike}) == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_it_shows_failed_examples_and_refines_the_code_that_is_best_on_some(tmp_path, sign):
    bench = Bench(tmp_path, TOML if sign > 0 else TOML.replace("maximize", "minimize"))
    bench.ledger.put(Log("e1", examples={"a": 0, "b": sign}, example_feedback={"a": "Too low."}))
    tried(bench, "Set y to 0", examples={"a": 0, "b": 0})
    log = {"examples": {"a": sign, "b": 0}, "example_feedback": {"b": "Too high."}, "output": 'examples: {"a": 1}'}
    tried(bench, "Set x to -9", **log)
    bench.hunger = 99
    bench.resume(models=(SCRIPTED.model_copy(update={"implements": False}),))
    first, _, refining = (bench.step(ideas(f"Idea {n}")).prompt for n in range(3))
    assert "with their scores\n\n- a: 0. Too low.\n\n" in first
    assert f"Better on the examples: a\n  Worse on the examples: - b: 0 (was {sign}). Too high." in first
    assert "is the best on: a\n  Diff from the current code:\n    -x = 1\n    +x = -9" in first
    assert "examples: {" not in first
    assert "- Set x to -9" in refining.partition("# Your job: refine")[2]


@pytest.mark.parametrize(("paying", "idle"), [("explore", "invent"), ("invent", "explore")])
def test_the_kind_of_call_whose_ideas_are_kept_is_asked_for_most(tmp_path, paying, idle):
    bench, values = Bench(tmp_path), itertools.count(2)

    def script(request):
        sign = 1 if request.kind == paying else -1
        return ideas(f"Set x to {sign * next(values)}") if request.invents else setting(request)

    bench.hunger = 1
    bench.run(script, calls=80)
    later = Counter([asked.kind for asked in bench.asked if asked.invents][-20:])
    assert later[paying] > later[idle] > 0
