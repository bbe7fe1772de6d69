"""What qualifies a verdict, and what it rests on, reaches every place where the verdict is shown."""

import html
from dataclasses import replace

import pytest

from evolve.api.query import RunView
from evolve.core.records import Audit, Credit, Execution, Gain, Verdict
from evolve.core.settings import Model
from evolve.loop.progress import describe_execution
from evolve.reports import page, wording
from evolve.reports.page_view import View
from evolve.store.store import Store
from tests.evolve.api.test_export import WINNER, commit_all, git
from tests.support.commands import evolve
from tests.support.edited_runs import HOSTILE, family

MODELS = [Model(name="gpt")]
SHARES = [
    Credit("i1", "estimated", 0.5, 0.1, 0.9, share=3.2),
    Credit("i2", "estimated", 0.2, -0.5, 0.9, share=1.8),
    Credit("i3", "estimated", -1.0, -2.0, -0.5, replaces=("i2",)),
]


def flat(text):
    return " ".join(text.split())


def status(db):
    return flat(evolve("status", "demo", "--db", db))


def page_content(db):
    with Store(db) as store:
        return page.content(View.read(store, "demo"))


def everywhere(tmp_path, db):
    """The text of each place that shows the verdict."""
    run, repo = RunView("demo", db), commit_all(tmp_path / "task")
    run.export(patch=tmp_path / "best.patch")
    run.export(branch="best")
    places = [
        evolve("export", "demo", "--to", tmp_path / "best", "--db", db) + status(db),
        (tmp_path / "best/EVOLVE-CAVEATS.txt").read_text(),
        (tmp_path / "best.patch").read_text(),
        git(repo, "log", "best").decode(),
        html.unescape(" ".join(page_content(db)["sections"].values())),
        status(db),
    ]
    return list(map(flat, places))


def test_caveats_and_tuned_values_go_wherever_the_verdict_goes(tmp_path, db):
    run = family(tmp_path, db)
    run.ledger.mark("i1", "banned")
    run.ledger.put(Audit("d2", "cleared", f"It peeks.\n--- a/model.py\n+++ b/model.py\n{HOSTILE}"))
    notes = ("The scorer is flaky.", "The gain did not carry over to the held-out check.")
    run.won_by("c5", SHARES, held_out=Gain("score", 9.0, 11.0, -2.0, (-3.0, -1.0), 4), notes=notes)
    caveats = RunView("demo", db).status()["best"]["caveats"]
    expected = ("a person banned", "a person cleared", "worse than the baseline on held-out", "flaky", "no model")
    assert all(words in caveat for words, caveat in zip(expected, caveats, strict=True))
    for place in everywhere(tmp_path, db):
        assert [text for text in (*caveats, "Set b (tuned: b = 3)", "+3.2", "+1.8", "+5.0") if text not in place] == []
    git(tmp_path / "task", "apply", tmp_path / "best.patch")
    assert (tmp_path / "task/model.py").read_bytes() == WINNER


@pytest.mark.parametrize(
    ("settings", "audit", "why"),
    [
        ({}, None, "no model"),
        ({"models": MODELS, "audit": False}, None, "turned off"),
        ({"models": MODELS}, Audit("c4", "clean"), "c5 has had no audit"),
        ({"models": MODELS}, Audit("c5", "unusable", "It was cut off."), "no usable answer (It was cut off)"),
        ({"models": MODELS}, Audit("c5", "flagged", "It peeks."), "It peeks."),
        ({"models": MODELS}, Audit("c5", "clean"), None),
    ],
)
def test_only_a_clean_audit_of_the_winner_leaves_no_caveat(tmp_path, db, settings, audit, why):
    run = family(tmp_path, db, **settings)
    if audit:
        run.ledger.put(audit)
    run.won_by("c5")
    assert [why in caveat for caveat in RunView("demo", db).status()["best"]["caveats"]] == [True] * bool(why)


def test_another_candidate_has_its_own_caveats_and_no_shares(tmp_path, db):
    run = family(tmp_path, db, models=MODELS)
    run.ledger.put(Audit("c5", "clean"))
    run.won_by("c5", SHARES, notes=("The scorer is flaky.",))
    (caveat,) = RunView("demo", db).export(patch=tmp_path / "c4.patch", candidate="c4")["caveats"]
    assert "c4 has had no audit" in caveat
    assert "+3.2" not in (tmp_path / "c4.patch").read_text()


def test_ideas_that_were_flagged_dropped_or_replace_another_are_named(tmp_path, any_db):
    run = family(tmp_path, any_db)
    run.execute("c6", 99.0)
    run.ledger.mark("i3", "flagged", "It peeks.")
    run.ledger.put(Audit("d4", "flagged", "It peeks.", ("model.py: +f = True",)))
    run.won_by("c5", SHARES, dropped=("i4",))
    (flag,) = RunView("demo", any_db).status()["flagged"]
    assert (flag["idea"], flag["reason"], flag["lines"]) == ("i3", "It peeks.", ["model.py: +f = True"])
    for text in (status(any_db), flat(" ".join(page_content(any_db)["sections"].values()))):
        assert all(words in text for words in ("Set aside by the audit", "It peeks.", "before confirmation", "Do both"))
    shown = evolve("show", "demo", "i3", "--db", any_db)
    assert all(words in shown for words in ("model.py: +f = True", "if added to the winner in place of i2"))
    assert [point[3] for point in page_content(any_db)["charts"]["progress"]["barred"]] == ["e7"]
    assert "[flagged]" in evolve("lineage", "demo", "c6", "--db", any_db)


@pytest.mark.parametrize(
    ("gain", "noise", "words"),
    [
        (
            Gain("score", 10.6, 10.0, 0.6, (0.6, 0.6 + 1e-15), 2),
            0.0,
            "a gain of +0.6. The score is exact: it was repeated",
        ),
        (Gain("score", 10.6, 10.0, 0.6, (0.6, 0.6), 3), 0.3, "+0.6. The gain was the same on every seed"),
        (Gain("score", 10.6, 10.0, 0.6, (0.59999, 0.60001), 3, 2), 1e-5, "+0.60001). The seeds are not paired: 2 of"),
    ],
)
def test_the_verdict_says_what_its_evidence_is(tmp_path, db, gain, noise, words):
    verdict = Verdict("c5", 10.6, (gain,), True, 1, noise=noise)
    family(tmp_path, db).save([Credit("i1", "ablated", 0.6, 0.6, 0.6)], verdict=verdict)
    assert words in status(db)
    assert RunView("demo", db).status()["best"]["interval"] == list(gain.interval)
    shown = status(db) + evolve("runs", "--db", db) + "".join(page_content(db)["sections"].values())
    assert "+0.6 to +0.6" not in shown


def test_shares_are_called_the_gain_only_if_they_add_up_to_it():
    changes = [{"share": 0.4004}, {"share": -0.0001}]
    assert wording.shares(changes) == ["+0.400", "+0.000", "+0.400"]
    assert wording.shares([*changes, {"share": None}]) == []
    totals = [wording.total({"changes": changes, "gain": gain}) for gain in (0.4003, 0.5, None)]
    assert totals == ["the gain", "the estimated gain", "the estimated gain"]


def test_a_stopped_execution_is_neither_a_crash_nor_a_score(tmp_path, any_db):
    run = family(tmp_path, any_db)
    hopeless = run.change("Turn on d", run.model("d = False", "d = True"))
    stopped = Execution("e7", hopeless, 1, status="stopped", reason="Far behind.", bound=4.0, seconds_saved=90.0)
    run.ledger.put(stopped)
    run.won_by("c5")
    view = RunView("demo", any_db)
    assert (view.status()["cost"]["seconds_saved"], view.status()["by_status"]["stopped"]) == (90.0, 1)
    assert "Stopping 1 hopeless execution early saved about 0:01:30" in status(any_db)
    assert f"{hopeless}  try from c1, stopped early" in evolve("lineage", "demo", hopeless, "--db", any_db)
    assert view.ideas()[-1]["reason"] == "Execution e7 gave no score. Far behind."
    progress = page_content(any_db)["charts"]["progress"]
    assert [[point[3] for point in progress[kind]] for kind in ("failed", "stopped")] == [["e6"], ["e7"]]
    line = describe_execution(run.ledger, replace(stopped, candidate="c5"), run.task.spec.fitness)
    assert line == "e7 c5 again: no score. Far behind."
