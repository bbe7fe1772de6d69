"""How long lineage queries take in a run of 100,000 candidates, beside loading that run whole."""

import random
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from evolve.core.ledger import Record
from evolve.core.records import BASELINE, TRY, Candidate, Edit, Execution, Idea
from evolve.core.settings import Settings
from evolve.reports.graph import tree
from evolve.reports.lineage import lineage
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.store.writer import Writer
from evolve.task.spec import Fitness, TaskSpec
from evolve.task.task import Task

_REPEATS = 3
_CARRIED = 20  # ideas in a candidate
_NEW_IDEA = 0.1  # the share of candidates that try a new idea; the others recombine
_NEW_LEADER = 0.02  # the share that take the lead
_MATES = 200  # a second parent is one of this many latest candidates


def measure(candidates: int = 100_000, db: str | None = None) -> dict[str, Any]:
    """Median seconds, on a scratch SQLite file by default. A database server's work shows in the wall time alone."""
    with tempfile.TemporaryDirectory() as scratch, Store(db or f"sqlite:///{scratch}/runs.db", create=True) as store:
        run, leaders = _write(store, candidates)
        cases = {
            "Ancestors of an early leader": (leaders[len(leaders) // 100], False),
            "Descendants of a late leader": (leaders[-1 - len(leaders) // 100], True),
            "Ancestors of the winner": (leaders[-1], False),
            "Descendants of the baseline": (BASELINE, True),
        }
        return {
            "database": store.database.url.get_backend_name(),
            "candidates": candidates,
            "queries": {name: _case(store, run, *case) for name, case in cases.items()},
            "load": _seconds(partial(store.ledger, run)),
        }


def markdown(results: dict[str, Any]) -> str:
    load = results["load"]
    rows = (
        f"| {name} | {case['nodes']:,} | {_times(case['ids'])} | {_times(case['tree'])} "
        f"| {case['tree']['cpu'] / load['cpu']:.3f} |"
        for name, case in results["queries"].items()
    )
    header = "| Query | Candidates found | Ids alone | Whole tree | Tree's CPU over loading the run |"
    about = f"{results['database']}, {results['candidates']:,} candidates. Loading the run takes {_times(load)}."
    return "\n".join([about, "", header, "|---|--:|--:|--:|--:|", *rows, ""])


def _times(seconds: dict[str, float]) -> str:
    return f"{seconds['cpu'] * 1000:,.0f} ms CPU ({seconds['wall'] * 1000:,.0f} wall)"


def _case(store: Store, run: StoredRun, root: str, descendants: bool) -> dict[str, Any]:
    def ids() -> list[str]:
        with store.read(run) as reader:
            return reader.relatives(root, descendants=descendants)

    def drawn() -> list[str]:
        return list(tree(lineage(store, run, root, descendants=descendants)))

    return {"nodes": len(ids()), "ids": _seconds(ids), "tree": _seconds(drawn)}


def _seconds(work: Callable[[], object]) -> dict[str, float]:
    cpu, wall = [], []
    for _ in range(_REPEATS):
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        work()
        cpu.append(time.process_time() - cpu_start)
        wall.append(time.perf_counter() - wall_start)
    return {"cpu": median(cpu), "wall": median(wall)}


def _write(store: Store, candidates: int) -> tuple[StoredRun, list[str]]:
    spec = TaskSpec(goal="Time queries.", editable=("a.py",), fitness=Fitness(command="true", maximize=("score",)))
    run = store.create_run(f"lineage-{uuid.uuid4().hex[:8]}", Task(spec, Path("lineage"), b""), Settings(), [])
    leaders = [BASELINE]
    records = _records(candidates, leaders)
    with Writer(store, run) as writer:
        while batch := list(islice(records, 10_000)):
            writer.save(batch)
    return run, leaders


def _records(candidates: int, leaders: list[str]) -> Iterator[Record]:
    """Children of the leader, as a search makes them. Each new leader's id is added to `leaders`."""
    chance = random.Random(0)
    leader = Candidate(BASELINE, "0")
    ideas = 0
    yield leader
    for place in range(2, candidates + 1):
        parents = [leader.id]
        if not ideas or chance.random() < _NEW_IDEA:
            ideas += 1
            yield Idea(f"i{ideas}", f"Idea number {ideas}", status="tried")
            yield Edit(f"d{ideas}", f"i{ideas}", "0", "0")
            operator, edit = TRY, f"d{ideas}"
        else:
            operator, edit = "recombine", f"d{chance.randint(1, ideas)}"
            parents.append(f"c{chance.randrange(max(1, place - _MATES), place)}")
        edits = tuple(dict.fromkeys((*leader.edits, edit)))[-_CARRIED:]
        child = Candidate(f"c{place}", f"{place:064x}", edits, tuple(dict.fromkeys(parents)), operator, len(leaders))
        yield child
        yield Execution(f"e{place}", child.id, place, status="ok", metrics={"score": chance.random()})
        if chance.random() < _NEW_LEADER:
            leader = child
            leaders.append(child.id)


if __name__ == "__main__":
    print(markdown(measure(db=sys.argv[1] if sys.argv[1:] else None)))
