"""Each idea is given the fate that its own executions support."""

from dataclasses import replace

from evolve.api.query import RunView
from evolve.core.records import BASELINE, JOINT, Credit, Idea, Verdict
from tests.support.written_runs import WrittenRun

LIMITED = "maximize = 'score'\nconstraints = ['ms < 5']"


def fates(run):
    return {idea["title"]: (idea["fate"], idea["cause"]) for idea in RunView("demo", run.db).ideas()}


def helpful(*ideas):
    return [Credit(idea, "estimated", 1.0, 0.5, 1.5) for idea in ideas]


def test_a_good_score_does_not_hide_a_broken_constraint_or_a_crash(tmp_path):
    run = WrittenRun(tmp_path, fitness=LIMITED, baseline={"score": 1, "ms": 1})
    slow = run.attempt("Slow", {"score": 2, "ms": 9})
    run.attempt("Innocent", {"score": 3, "ms": 9}, on=slow)
    run.execute(run.attempt("Fragile", {"score": 2, "ms": 1}), "out of memory", seed=7, purpose="confirmation")
    found = fates(run.save(helpful("i1", "i2", "i3")))
    assert [fate for fate, _ in found.values()] == ["broke a constraint", "left out", "crashed at times"]
    assert "e2 gave ms 9, and the task demands ms < 5" in found["Slow"][1]
    assert found["Fragile"][1] == "It failed in 1 of 2 executions. Execution e5 failed on seed 7: out of memory."

    flaky = Verdict(notes=("The scorer is flaky: 2 of 9 executions failed.",))
    assert fates(run.save(verdict=flaky))["Fragile"][0] == "left out"


def test_a_crash_is_blamed_on_the_new_idea_and_only_mentioned_for_a_combination(tmp_path):
    run = WrittenRun(tmp_path)
    first, second = run.attempt("First", 2.0), run.attempt("Second", 2.0)
    run.attempt("Broken", "exit status 1", on=first)
    assert "fail" not in fates(run.save(helpful("i1", "i2")))["First"][1]

    both = run.ledger.add_candidate(
        run.task.baseline.changed({"main.py": b""}), ["d1", "d2"], [first, second], "recombine"
    )
    run.execute(both.id, "they clash")
    found = fates(run.save())
    assert [(fate, "they clash" in cause) for fate, cause in found.values()] == [
        *[("left out", True)] * 2,
        ("crashed", False),
    ]


def test_an_idea_waits_only_while_the_run_goes_on(tmp_path):
    run = WrittenRun(tmp_path)
    run.propose("Late")
    run.attempt("Idle", 1.0)
    assert fates(run.save(status="waiting"))["Late"][0] == "waiting"
    found = fates(run.save(verdict=Verdict(dropped=("i2",))))
    assert found["Late"] == ("not run", "The run ended before it was implemented.")
    assert found["Idle"][0] == "pruned"


def test_a_kept_idea_has_its_evidence_and_says_if_the_gain_is_unconfirmed(tmp_path):
    run = WrittenRun(tmp_path)
    best = run.attempt("Widen", 2.0)
    evidence = "When first tried, execution e2 gave score 2, against 1 for its parent c1."
    _, cause = fates(run.save(verdict=Verdict(best)))["Widen"]
    assert cause == f"It is in the best candidate, c2, whose gain is not confirmed. {evidence}"
    _, cause = fates(run.save(verdict=Verdict(best, confirmed=True)))["Widen"]
    assert cause == f"It is in the best candidate, c2. {evidence}"


def test_ideas_that_shared_their_only_try_name_each_other(tmp_path):
    run = WrittenRun(tmp_path)
    for number, outcome in enumerate((2.0, "exit status 1")):
        edits = []
        for title in (f"One {number}", f"Other {number}"):
            idea = run.ledger.put(Idea(run.ledger.next_id(Idea), title, origin="starter", status="ready"))
            run.ledger.put(replace(idea, status="tried"))
            after = run.task.baseline.changed({"main.py": f"# {title}".encode()})
            edits.append(run.ledger.add_edit(idea.id, run.task.baseline, after).id)
        run.execute(run.ledger.add_candidate(after, edits, [BASELINE], JOINT).id, outcome)
    found = fates(run.save(helpful("i1")))
    assert [fate for fate, _ in found.values()] == ["left out", *["no clear effect"] * 3]
    assert "exit status 1" in found["One 1"][1]
    assert "never tried alone: c2 tried it together with i2" in found["One 0"][1]
    assert "never tried alone: c3 tried it together with i3" in found["Other 1"][1]
