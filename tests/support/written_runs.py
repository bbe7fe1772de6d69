"""Runs written record by record into a real database, for tests of what only reads them."""

from dataclasses import replace

from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY, Execution, Idea, Log
from evolve.core.settings import Settings
from evolve.store.store import Store
from evolve.store.writer import Extras, Writer
from evolve.task.load import load_task


class WrittenRun:
    """Starts with a baseline that scored `baseline`. Nothing reaches the database until `save`."""

    def __init__(self, folder, name="demo", goal="Raise the score.", fitness='maximize = "score"', baseline=1.0):
        task = folder / "task"
        task.mkdir(exist_ok=True)
        (task / "main.py").write_text("X = 1\n")
        (task / "evolve.toml").write_text(
            f"goal = '''{goal}'''\neditable = ['main.py']\n[fitness]\ncommand = 'python main.py'\n{fitness}\n"
        )
        self.name, self.db = name, f"sqlite:///{folder}/runs.db"
        self.task = load_task(task)
        self.ledger = Ledger()
        self.ledger.add_candidate(self.task.baseline)
        with Store(self.db, create=True) as store:
            store.create_run(name, self.task, Settings(), self.ledger.drain())
        if baseline is not None:
            self.execute(BASELINE, baseline)

    def propose(self, title, **fields):
        return self.ledger.put(Idea(self.ledger.next_id(Idea), title, **fields))

    def attempt(self, title, score, on=BASELINE, code=None, output="", **fields):
        """Propose an idea, put it on a candidate and execute that. Returns the new candidate's id."""
        idea = self.propose(title, status="tried", **fields)
        parent = self.ledger.candidates[on]
        before = self.ledger.snapshot(parent.snapshot)
        after = before.changed({"main.py": before.files["main.py"] + f"{code or f'X += {idea.id[1:]}'}\n".encode()})
        edit = self.ledger.add_edit(idea.id, before, after)
        candidate = self.ledger.add_candidate(after, [*parent.edits, edit.id], [on], TRY)
        self.execute(candidate.id, score, output)
        return candidate.id

    def execute(self, candidate, score, output="", **fields):
        """`score` is a number, a dict of metrics, or the reason for a failure."""
        if isinstance(score, str):
            result = {"status": "failed", "reason": score}
        else:
            result = {"status": "ok", "metrics": score if isinstance(score, dict) else {"score": score}}
        fields = {"seed": len(self.ledger.executions), "seconds": 2.0, **result, **fields}
        execution = self.ledger.put(Execution(self.ledger.next_id(Execution), candidate, **fields))
        self.ledger.put(Log(execution.id, output))

    def save(self, credits=None, status="finished", **fields):
        with Store(self.db) as store, Writer(store, store.run(self.name)) as writer:
            writer.run = replace(writer.run, status=status, **fields)
            writer.save(self.ledger.drain(), Extras(credits=credits))
        return self
