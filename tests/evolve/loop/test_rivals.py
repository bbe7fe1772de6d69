"""Two hills. Climbing leads from 0.40 to 0.60 on the low one, and from 0.20 to 0.95 on the high one."""

import itertools
import random

import pytest

from evolve.core.budget import Budget
from evolve.core.jobs import Reply
from evolve.core.likeness import Likeness
from evolve.core.records import BASELINE, TRY
from evolve.core.settings import Model
from evolve.core.snapshot import Snapshot
from evolve.ideation.custom import CustomOperators
from evolve.ideation.ideation import Ideation
from evolve.task.load import load_task
from tests.support.model_server import Asked, edit, ideas
from tests.support.searches import Bench
from tests.support.tasks import TOML, write_files

CODE = "plan = 'low', 0, 0\n"


def height(p):
    hill, step, _ = p.plan
    return min(0.6, 0.4 + 0.05 * step) if hill == "low" else min(0.95, 0.2 + 0.125 * step)


def stepped(code, tag, jump):
    hill, step, _ = eval(code.partition("=")[2])
    plan = ({"low": "high", "high": "low"}[hill], 0) if jump else (hill, min(step + 1, 4 if hill == "low" else 6))
    return f"plan = {plan[0]!r}, {plan[1]}, {tag}\n"


class Climb(Bench):
    """The real search and the real source of ideas, one execution at a time. `start` builds both from the ledger."""

    def __init__(self, folder, source, noise=0.0, score=height, jumps=0.15, seed=0):
        super().__init__(CODE, score, noise)
        toml = TOML + "[plugins]\noperators = ['mine.py:step']\n"
        files = {"evolve.toml": toml, "model.py": CODE, "score.py": "", "mine.py": "def step(files, seed): ..."}
        self.task = load_task(write_files(folder, files))
        self.kind, self.jumps, self.seed = source, jumps, seed
        self.draw, self.tags, self.asked = random.Random(seed), itertools.count(1), []

    def start(self, executions):
        records = list(self.ledger.calls.values())
        search = super().start(executions, workers=1, seed=self.seed, models=(Model(name="scripted"),))
        for call in records:
            self.ledger.put(call)
        self.operators = CustomOperators(self.ledger, self.task, 0, search, pytest.fail)
        self.ideation = Ideation(self.ledger, self.task, self.settings, Budget(self.ledger, self.settings), search, ())

    def climb(self, steps=1000):
        for _ in range(steps):
            if self.ledger.has_baseline:
                self.operate() if self.kind == "operator" else self.converse()
            if execution := self.ask(True):
                self.execute(execution)
            if self.schedule.done:
                break
        return height(self.program(self.search.verdict().candidate))

    def operate(self):
        for call, operation in self.operators.ask(False).items():
            code = self.next_code(operation.snapshot.files["model.py"].decode())
            self.operators.tell(call, Reply("ok", snapshot=operation.snapshot.changed({"model.py": code.encode()})))

    def converse(self):
        """Its ideas come with their edits, or else are all implemented by calls of their own."""
        for request in iter(self.ideation.ask, None):
            self.asked.append(asked := Asked.of(request))
            code = asked.files["model.py"]
            if asked.invents:
                changes = ({"edit": {"old": code, "new": self.next_code(code)}} for _ in range(2))
                extras = changes if self.kind == "model" else ({}, {})
                text = ideas(*({"title": f"Step {next(self.tags)}", "knobs": "none"} | each for each in extras))
            else:
                text = edit("model.py", code.strip(), self.next_code(code).strip()) + "\nKnobs: none"
            self.ideation.tell(request.call, Reply("ok", text))

    def next_code(self, code):
        return stepped(code, repr(f"{next(self.tags)}"), self.draw.random() < self.jumps)

    def on_lines(self):
        return [idea for idea in self.ledger.ideas.values() if self.ledger.rival_host(idea)]


@pytest.mark.parametrize(
    ("source", "noise"), [("operator", 0), ("operator", 0.02), ("model", 0), ("model in words", 0.02)]
)
def test_an_approach_that_starts_behind_matures(tmp_path, source, noise):
    bench = Climb(tmp_path, source, noise)
    bench.start(64)
    assert bench.climb() > 0.8
    ledger = bench.ledger
    for idea in bench.on_lines():
        tries = [each for change in ledger.edits_of(idea.id) for each in ledger.carriers_introducing(change.id)]
        assert all((each.operator, each.parents) == (TRY, (ledger.rival_host(idea).id,)) for each in tries)
    assert bench.on_lines()
    if source != "operator":
        shown = [asked.files["model.py"] for asked in bench.asked if "a rival approach" in asked.prompt]
        assert any("'high'" in code for code in shown)


def test_a_line_is_taken_up_again_after_a_resume(tmp_path):
    bench = Climb(tmp_path, "operator")
    bench.start(64)
    while not any(bench.program(bench.ledger.rival_host(idea).id).plan[:2] == ("high", 1) for idea in bench.on_lines()):
        bench.climb(1)
        assert not bench.schedule.done
    before = bench.search.rival()
    bench.start(64)
    assert bench.search.rival() == before
    assert bench.climb() > 0.8


def test_a_leader_that_keeps_improving_gets_all_the_work(tmp_path):
    bench = Climb(tmp_path, "operator", score=lambda p: int(p.plan[2]) if p.plan[0] == "low" else 0)
    bench.start(30)
    bench.climb()
    assert len(bench.ledger.ideas) > 15
    assert bench.on_lines() == []


def test_new_words_set_code_further_apart_than_new_numbers_and_large_changes_than_small():
    bench = Bench("rate = 0.1\nstep = sgd\n", None)
    texts = ("rate = 0.11\nstep = sgd\n", "rate = 1e2\nstep = sgd\n", "rate = 0.1\nstep = adam\n")
    others = [bench.ledger.add_candidate(Snapshot({"model.py": text.encode()})).id for text in texts]
    distance = Likeness(bench.ledger).distance
    tweak, leap, method = (distance(BASELINE, other) for other in others)
    assert 0 == tweak.words == leap.words < tweak.total < leap.total < method.words
    assert distance(others[0], others[1]) == distance(others[1], others[0])


def test_the_leaders_idea_does_not_wait_for_as_long_as_rivals_keep_coming():
    bench = Bench("a = 0\nb = 0\nc = 0\n", lambda p: p.b - p.a)
    foot = bench.add("foot", "a = 0", "a = 1")
    bench.start(60)
    while bench.ledger.count("ready"):
        rival = bench.ledger.candidates[bench.step(ideas_coming=True).candidate]
    waiting = bench.add("the leader's", "b = 0", "b = 1")
    for value in range(1, 6):
        bench.add(f"c = {value}", "c = 0", f"c = {value}", on=rival, origin="refine", parents=(foot,))
        bench.step(ideas_coming=True)
    assert bench.ledger.ideas[waiting].status == "tried"
    first = next(c for c in bench.ledger.candidates.values() if c.operator == TRY and c != rival)
    assert bench.titles(first.id) == {"foot", "c = 1"}
