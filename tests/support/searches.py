"""Runs the real search on a small Python file, with the score computed in this process."""

import random
from types import SimpleNamespace

from evolve.core.budget import Budget
from evolve.core.jobs import Job, Outcome
from evolve.core.ledger import Ledger
from evolve.core.records import Idea
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.simulate import drive
from evolve.loop.schedule import Schedule
from evolve.search.ablation import Ablation
from evolve.search.search import Search
from evolve.task.spec import TaskSpec


class Bench:
    """`score(p)` gets the variables, `p.seed` and `p.purpose`. It returns a score or metrics, or raises."""

    def __init__(self, source, score, noise=0.0, knobs=None, config=None, **fitness):
        fitness = {"command": "true", **({} if "minimize" in fitness else {"maximize": "score"}), **fitness}
        self.spec = TaskSpec(goal="Improve.", editable=("model.py",), fitness=fitness, knobs=knobs or {})
        self.ledger = Ledger()
        self.baseline = Snapshot({"model.py": source.encode()})
        self.ledger.add_candidate(self.baseline)
        self._score, self._noise, self._config = score, noise, config

    @classmethod
    def of_switches(cls, names, score, **options):
        """One starter idea for each name, which turns its variable from 0 to 1."""
        bench = cls("".join(f"{name} = 0\n" for name in names), score, **options)
        for name in names:
            bench.add(name, f"{name} = 0", f"{name} = 1")
        return bench

    def add(self, title, old, new, on=None, **details):
        before = self.ledger.snapshot(on.snapshot) if on else self.baseline
        assert old.encode() in before.files["model.py"]
        idea = self.ledger.put(Idea(self.ledger.next_id(Idea), title, status="ready", **details))
        after = Snapshot({"model.py": before.files["model.py"].replace(old.encode(), new.encode(), 1)})
        self.ledger.add_edit(idea.id, before, after)
        return idea.id

    def start(self, executions=60, **settings):
        """A search that is built anew from stored records, as after a kill."""
        self.settings = Settings(executions=executions, **settings)
        old = self.ledger
        tables = (old.ideas, old.edits, old.candidates, old.executions)
        hashes = {c.snapshot for c in old.candidates.values()} | {
            s for e in old.edits.values() for s in (e.before, e.after)
        }
        self.ledger = Ledger([*map(old.snapshot, hashes), *(record for table in tables for record in table.values())])
        self.search = Search(self.ledger, self.spec, self.settings, Budget(self.ledger, self.settings), self._config)
        self.plan(self.search)
        return self.search

    def plan(self, planner):
        self.schedule = Schedule(self.ledger, self.spec, planner, self.settings.seed)
        self.ask = self.schedule.ask
        return planner

    def run(self, executions=60, **settings):
        self.start(executions, **settings)
        return self.finish()

    def finish(self):
        drive(self.schedule, self.measure, self.settings.workers)
        return self.search.verdict()

    def step(self, count=1, ideas_coming=False):
        for _ in range(count):
            execution = self.ask(ideas_coming)
            self.execute(execution)
        return execution

    def start_ablation(self, executions=None, ideas=()):
        return self.plan(Ablation(self.ledger, self.spec, self.settings, self.search.verdict(), executions, ideas))

    def ablate(self, executions=None, ideas=()):
        ablation = self.start_ablation(executions, ideas)
        drive(self.schedule, self.measure, 4)
        return ablation

    def execute(self, execution):
        snapshot = self.ledger.snapshot(self.ledger.candidates[execution.candidate].snapshot)
        self.schedule.tell(execution.id, self.measure(Job(snapshot, execution.seed, execution.purpose)))

    def measure(self, job):
        candidate = self.ledger.candidate_with(job.snapshot.id).id
        draw = random.Random(f"{candidate} {job.seed}")
        seconds = draw.uniform(1, 2)
        try:
            program = self.program(candidate)
            program.seed, program.purpose = job.seed, job.purpose
            result = self._score(program)
        except (ArithmeticError, AssertionError, NameError) as error:
            return Outcome("failed", reason=type(error).__name__, seconds=seconds)
        metrics = result if isinstance(result, dict) else {"score": result}
        return Outcome("ok", metrics | {"score": metrics["score"] + draw.gauss(0, self._noise)}, seconds=seconds)

    def source(self, candidate):
        return self.ledger.snapshot(self.ledger.candidates[candidate].snapshot).files["model.py"].decode()

    def program(self, candidate):
        variables = {}
        exec(self.source(candidate), variables)
        return SimpleNamespace(**variables)

    def titles(self, candidate):
        return {idea.title for idea in self.ledger.ideas_in(candidate)}

    def executions(self, purpose="search"):
        return [execution for execution in self.ledger.executions.values() if execution.purpose == purpose]

    def credits(self, source=None):
        return {self.ledger.ideas[credit.id].title: credit for credit in (source or self.search).credits()}


def additive(p):
    return 10 + 3 * p.a + 2 * p.b + p.c - 2 * p.d
