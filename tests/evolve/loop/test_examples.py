"""A run whose scorer reports each example. Switch b wins example 1 and loses example 2, which counts for more."""

from evolve.core.settings import Settings
from evolve.search.config import SearchConfig
from evolve.search.context import SearchContext
from evolve.search.population import Population
from evolve.store.store import Store
from tests.support import commands
from tests.support.tasks import switches_task

SCORE = """\
import json, model
scores = [int(model.b), 5 * (not model.b), 2 * model.a, int(model.c)]
print("examples:", json.dumps([{"score": s, "feedback": f"No. {n} got {s}."} for n, s in enumerate(scores, 1)]))
print("score:", sum(scores))
"""


def test_a_candidate_that_is_best_on_one_example_stays_a_parent(launch, tmp_path, db):
    run = launch(switches_task(tmp_path / "task", "abc", files={"score.py": SCORE}), executions=14, workers=1)
    assert "  4: 0  No. 4 got 0." in commands.evolve("show", "r", "e1", "--db", db)
    assert run.show("e1")["examples"][1] == {"id": "2", "score": 5, "feedback": "No. 2 got 5."}
    with Store(db) as store:
        stored = store.run("r")
        ledger = store.ledger(stored)
        context = SearchContext(ledger, stored.spec, Settings(), SearchConfig(parents=1, population=5, elite=1))
        context.evidence.follow()
        population = Population(context)
        parents = [{idea.title for idea in ledger.ideas_in(population.candidates[row])} for row in population.parents]
    assert ["Turn on b" in titles for titles in parents] == [False, True]
