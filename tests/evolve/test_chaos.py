"""Kills the coordinator, its workers or PostgreSQL at seeded random moments. EVOLVE_CHAOS_KILLS says how often."""

import itertools
import os
import random
import re
import time
from collections import Counter
from contextlib import ExitStack, suppress

import psutil

import evolve
from evolve.store.store import Store
from tests.support import model_server as model
from tests.support.processes import executions, processes_marked, started, until
from tests.support.tasks import write_files

KILLS = int(os.environ.get("EVOLVE_CHAOS_KILLS", "3"))
TOKENS = 100_000 * KILLS
TOML = """\
goal = "Raise the score."
editable = ["*.txt"]
[fitness]
command = "python -S score.py {marker}"
maximize = "score"
[sandbox]
write = ["{marker}"]
[[models]]
name = "m"
max_tokens = 300
"""
SCORE = """\
import glob, os, random, sys, time
seed, program = os.environ["EVOLVE_SEED"], sorted(open(name).read() for name in glob.glob("*.txt"))
score = sum(random.Random(text).gauss(0, 1) for text in program) + random.Random(seed).gauss(0, 0.5)
with open(os.path.join(sys.argv[1], "starts"), "a") as starts:
    print(seed, score, file=starts)
time.sleep(0.2)
print("score:", score)
"""


def scripted():
    words = (f"Add part {number}" for number in itertools.count())
    return lambda r: (
        model.ideas(next(words), next(words)) if r.invents else model.whole_file(f"{r.idea[9:]}.txt", r.idea)
    )


class Chaos:
    def __init__(self, stack, db, postgres, marker):
        self.stack, self.db, self.postgres, self.marker = stack, db, postgres, marker
        self.log = marker.parent / "stderr"
        self.chance = random.Random(0)
        self.budget = 20 + 6 * KILLS
        self.recorded, self.starts, self.calls = {}, {}, {}

    def launch(self, *arguments):
        with self.log.open("w") as log:
            command = started(*arguments, "--executions", self.budget, db=self.db, stderr=log)
            self.coordinator = self.stack.enter_context(command)

    def finished(self):
        """Of a coordinator that has ended. Only one that found PostgreSQL down as it started may have failed."""
        said = self.log.read_text()
        assert self.coordinator.returncode == 0 or re.match("Error: Cannot (open|read) the database", said), said
        return self.coordinator.returncode == 0

    def wait_for_a_moment(self):
        """Mostly in the thick of the work, and sometimes while the coordinator is starting."""
        if self.chance.random() < 0.8 or not self.recorded:
            done = len(executions("r", self.db, "ok"))
            until(lambda: len(executions("r", self.db, "ok")) > done or self.coordinator.poll() is not None)
        time.sleep(self.chance.uniform(0, 0.5))
        if self.coordinator.poll() is not None:
            self.budget += 30 * self.finished()
            self.launch("resume", "r")

    def remember(self):
        """Everything recorded so far is as it was, and has not been executed again."""
        finished = {
            e["id"]: e for e in evolve.Run("r", self.db).executions() if e["status"] not in ("queued", "running")
        }
        counts = Counter((self.marker / "starts").read_text().splitlines())
        starts = {name: counts[f"{e['seed']} {e['metrics'].get('score')}"] for name, e in finished.items()}
        with Store(self.db) as store:
            calls = {c.id: c for c in store.ledger(store.run("r")).calls.values() if c.status != "running"}
        for earlier, now in ((self.recorded, finished), (self.starts, starts), (self.calls, calls)):
            assert earlier.items() <= now.items()
            earlier.update(now)

    def kill_coordinator(self):
        self.coordinator.kill()
        self.coordinator.wait()
        self.launch("resume", "r")

    def kill_worker(self):
        with suppress(psutil.Error):
            workers = [
                p for p in psutil.Process(self.coordinator.pid).children(recursive=True) if p.name().startswith("ray::")
            ]
            for worker in self.chance.sample([p for p in workers if "Agent" not in p.name()] or [None], 1):
                if worker:
                    worker.kill()

    def kill_postgres(self):
        self.postgres.kill()
        time.sleep(self.chance.uniform(0, 1))
        self.postgres.start()


def test_nothing_is_lost_doubled_or_overspent(tmp_path, postgres_server):
    marker = write_files(tmp_path / "marker", {"starts": ""})
    files = {"evolve.toml": TOML.format(marker=marker), "score.py": SCORE, "base.txt": "base\n"}
    task, db = write_files(tmp_path / "task", files), postgres_server.new_database()
    with model.serve(scripted()) as server, ExitStack() as stack:
        chaos = Chaos(stack, db, postgres_server, marker)
        chaos.launch("run", task, "--name", "r", "--workers", 3, "--base-url", server.url, "--max-tokens", TOKENS)
        kills = ([chaos.kill_coordinator, chaos.kill_worker, chaos.kill_postgres] * KILLS)[:KILLS]
        for kill in chaos.chance.sample(kills, KILLS):
            chaos.wait_for_a_moment()
            chaos.remember()
            kill()
        while chaos.coordinator.wait() and not chaos.finished():
            chaos.launch("resume", "r")
    chaos.remember()

    run = evolve.Run("r", db)
    status, results = run.status(), run.executions()
    assert (status["status"], status["executions"]) == ("finished", len(results))
    assert len(results) <= chaos.budget
    assert {e["status"] for e in results} <= {"ok", "lost"}
    assert len({(e["candidate"], e["seed"], e["purpose"]) for e in results}) == len(results)
    assert server.tokens <= status["cost"]["tokens"] <= TOKENS
    assert len(server.requests) <= status["cost"]["calls"]
    implemented = Counter(
        call.idea for call in chaos.calls.values() if call.kind == "implement" and call.status == "ok"
    )
    with Store(db) as store:
        ledger = store.ledger(store.run("r"))
        assert all(len(ledger.edits_of(idea)) >= count for idea, count in implemented.items())
        for candidate in ledger.candidates.values():
            assert all(parent in ledger.candidates for parent in candidate.parents)
            assert len(ledger.snapshot(candidate.snapshot).files) == 1 + len(ledger.ideas_in(candidate.id))
    until(lambda: not processes_marked(str(marker)))
