"""Written runs of any task folder, in any database, whose edits are given file by file."""

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY, Credit, Gain, Verdict
from evolve.core.settings import Settings
from evolve.store.store import Store
from evolve.task.load import load_task
from tests.support.tasks import switches_task
from tests.support.written_runs import WrittenRun

HOSTILE = '=1+1 "x" \\l &lt; [bold]100%_\x1b[31m\x1b]0;pwned\x07 \'; DROP TABLE ideas; -- $(id)\nÉté'


class EditedRun(WrittenRun):
    def __init__(self, task, db, name="demo", **settings):
        self.name, self.db, self.task, self.ledger = name, db, load_task(task), Ledger()
        self.ledger.add_candidate(self.task.baseline)
        with Store(db, create=True) as store:
            store.create_run(name, self.task, Settings(**settings), self.ledger.drain())

    def files(self, candidate):
        return self.ledger.snapshot(self.ledger.candidates[candidate].snapshot)

    def change(self, title, files, on=BASELINE, replacing=(), **fields):
        """Try a new idea on a candidate, in the place of some of its edits. Returns the new candidate's id."""
        idea = self.propose(title, status="tried", **fields)
        after = self.files(on).changed(files)
        edit = self.ledger.add_edit(idea.id, self.files(on), after)
        kept = [edit for edit in self.ledger.candidates[on].edits if edit not in replacing]
        return self.ledger.add_candidate(after, [*kept, edit.id], [on], TRY).id

    def model(self, *replacements, on=BASELINE):
        """The change to `model.py` that replaces each old text by the new one after it."""
        content = self.files(on).files["model.py"]
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            content = content.replace(old.encode(), new.encode())
        return {"model.py": content}

    def won_by(self, candidate, credits=(), interval=(4.5, 5.5), **fields):
        gain = Gain("score", 15.0, 10.0, 5.0, interval, 6)
        verdict = Verdict(candidate, 15.4, (gain,), interval[0] > 0, 1, **fields)
        return self.save(credits, stop_reason="The budget is spent.", verdict=verdict)


def family(folder, db, name="demo", **settings):
    """c2 and c3 try i1 and i2; c4 joins them; c5 tunes i2 and wins; c6 tries i3 and crashes. i4 merges i1 and i3."""
    run = EditedRun(switches_task(folder / "task", ideas=""), db, name, **settings)
    run.change("Turn on a", run.model("a = False", "a = True"), rationale="Mostly a hunch.")
    run.change("Set b", run.model("b = False", "b = 2"), source="gpt", origin="invent", expected_gain=1.5, chance=0.4)
    ledger = run.ledger
    ledger.add_candidate(
        run.files("c2").changed(run.model("b = False", "b = 2", on="c2")), ["d1", "d2"], ["c2", "c3"], "recombine"
    )
    tuned = run.files("c1").changed(run.model("b = False", "b = 3"))
    ledger.add_edit("i2", run.files("c1"), tuned, revises="d2", knobs={"b": 3})
    ledger.add_candidate(run.files("c4").changed(run.model("b = 2", "b = 3", on="c4")), ["d1", "d3"], ["c4"], "tune")
    run.change(
        HOSTILE, run.model("f = False", "f = True", on="c5"), "c5", source="gpt", origin="refine", parents=("i2",)
    )
    run.propose("Do both", source="gpt", origin="merge", parents=("i1", "i3"), status="filtered")
    for candidate, score in {"c1": 10.0, "c2": 13.0, "c3": 11.0, "c4": 14.0, "c5": 15.4}.items():
        run.execute(candidate, score)
    run.execute("c6", "f is broken", output=f"Traceback\n{HOSTILE}\n")
    return run


FAMILY_CREDITS = (
    Credit("i1", "ablated", 3.0, 2.5, 3.5),
    Credit("i2", "estimated", 2.0, -0.5, 4.5),
    Credit("i3", "entangled"),
)


def finished_family(folder, db, name="demo", **fields):
    return family(folder, db, name).won_by("c5", FAMILY_CREDITS, **fields)
