"""Drives `Ideation` by hand, on a task whose score is the sum of the numbers in its one editable file."""

import itertools
from dataclasses import replace

from evolve.core.attempts import attempt
from evolve.core.budget import Budget
from evolve.core.jobs import Reply
from evolve.core.ledger import Ledger
from evolve.core.records import BASELINE, TRY, Credit, Execution, Idea, Log, Verdict
from evolve.core.settings import Model, Settings
from evolve.ideation.ideation import Ideation
from evolve.task.load import load_task
from tests.support.model_server import Asked, edit, ideas
from tests.support.tasks import TOML, write_files

CODE = "x = 1\ny = 1\n"
SCRIPTED = Model(name="scripted", max_tokens=1000)


def counting():
    """A script that always has new ideas, "Set x to N", and implements them."""
    values = itertools.count(2)

    def script(request):
        if request.invents:
            return ideas(*(f"Set x to {next(values)}" for _ in range(3)))
        return setting(request)

    return script


def setting(request):
    """The edit for an idea titled "Set NAME to VALUE"."""
    _, name, _, value = request.idea.split()
    line = next(line for line in request.files["model.py"].splitlines() if line.startswith(name))
    return edit("model.py", line, f"{name} = {value}")


class Bench:
    """Plays the search's part, so that a test can set its demand for ideas, base and stranded ideas."""

    def __init__(self, folder, toml=TOML, files=None, history=(), **settings):
        write_files(folder, {"evolve.toml": toml, "model.py": CODE, "score.py": "pass\n"} | (files or {}))
        self.task = load_task(folder)
        self.settings = Settings(**{"models": (SCRIPTED,)} | settings)
        self.history = history
        self.hunger = 2
        self.strays = []
        self.asked = []
        self.ledger = Ledger()
        self.best = self.ledger.add_candidate(self.task.baseline)
        self._scores = {}
        self._credits = {}
        self._execute(self.best)
        self.resume()

    def resume(self, **settings):
        """Start afresh from the ledger, as a new coordinator does."""
        self.settings = self.settings.model_copy(update=settings)
        self.ideation = Ideation(
            self.ledger, self.task, self.settings, Budget(self.ledger, self.settings), self, self.history
        )

    @property
    def learns(self):
        return self.settings.strategy != "best-of-n"

    def ideas_wanted(self):
        return max(0, self.hunger - self.ledger.count("ready"))

    def base(self):
        return self.ledger.candidates[BASELINE] if self.settings.strategy == "best-of-n" else self.best

    def rival(self):
        return None

    def stranded(self):
        return self.strays

    def effects(self):
        return list(self._credits.values())

    def verdict(self):
        return Verdict(self.best.id, noise=0.25)

    def add(self, title, **fields):
        return self.ledger.put(Idea(self.ledger.next_id(Idea), title, **fields)).id

    def ask_all(self):
        return list(iter(self.ideation.ask, None))

    def answer(self, request, script):
        """`script` is a `Reply`, a text, or a function from the request to either."""
        asked = Asked.of(request)
        self.asked.append(asked)
        reply = script(asked) if callable(script) else script
        if isinstance(reply, str):
            reply = Reply("ok", reply, prompt_tokens=len(asked.prompt) // 4, completion_tokens=len(reply) // 4)
        self.ideation.tell(request.call, reply)
        return asked

    def step(self, script):
        return self.answer(self.ideation.ask(), script)

    def run(self, script, calls=200):
        """Call and execute until ideation has nothing more to ask, or has made this many calls."""
        goal = len(self.asked) + calls
        while len(self.asked) < goal and (requests := self.ask_all()):
            for request in requests:
                self.answer(request, script)
            self.execute()

    def execute(self, **log):
        for idea in self.ledger.queue("ready"):
            change = self.ledger.edits_of(idea.id)[-1]
            parent = self.ledger.candidate_with(change.before)
            edits = (*parent.edits[-5:], change.id)
            self.ledger.mark(idea.id, "tried")
            self._execute(self.ledger.add_candidate(self.ledger.snapshot(change.after), edits, [parent.id], TRY), **log)
            effect = attempt(self.ledger, self.task.spec.fitness.objectives[0], idea.id).change
            self._credits[idea.id] = Credit(idea.id, "estimated", effect, effect, effect)

    def _execute(self, candidate, **log):
        execution = Execution(self.ledger.next_id(Execution), candidate.id, seed=1)
        names = {}
        try:
            exec(self.ledger.snapshot(candidate.snapshot).files.get("model.py", b""), {}, names)
        except NameError as error:
            execution = replace(execution, status="failed", reason=f"The command exited with code 1: {error}")
            log = {"output": f"Traceback (most recent call last):\n{error!r}"} | log
        else:
            score = self._scores[candidate.id] = float(sum(names.values()))
            execution = replace(execution, status="ok", metrics={"score": score})
            self.best = candidate if score > self._scores[self.best.id] else self.best
        self.ledger.put(Log(execution.id, **log))
        self.ledger.put(execution)
