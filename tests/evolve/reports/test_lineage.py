import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.api.query import RunView
from evolve.core.records import Candidate
from evolve.reports.graph import tree
from evolve.store.store import Store
from tests.support.commands import evolve
from tests.support.edited_runs import family, finished_family


def ids(lineage):
    return [node["id"] for node in lineage["nodes"]]


def test_ancestors_and_descendants_of_candidates_and_ideas(tmp_path, any_db, monkeypatch):
    finished_family(tmp_path, any_db)
    other = family(tmp_path, any_db, "other")
    other.ledger.put(Candidate("c7", "x", parents=("c3",)))
    other.save()
    monkeypatch.delattr(Store, "ledger")
    run = RunView("demo", any_db)
    assert ids(run.lineage()) == ["c5", "c4", "c3", "c2", "c1"]
    assert ids(run.lineage("c3", descendants=True)) == ["c3", "c4", "c5", "c6"]
    assert ids(run.lineage("i4")) == ["i4", "i3", "i2", "i1"]
    assert ids(run.lineage("i2", descendants=True)) == ["i2", "i3", "i4"]
    assert ids(run.lineage("c1")) == ["c1"]
    assert evolve("lineage", "demo", "i2", "--descendants", "--json", "--db", any_db) == run.lineage(
        "i2", descendants=True
    )


def test_the_tree_shows_a_shared_ancestor_once_and_a_tuned_value_as_a_revision(tmp_path, db):
    finished_family(tmp_path, db)
    assert evolve("lineage", "demo", "--db", db).splitlines()[2:] == [
        "● c5  tune from c4, score 15.4",
        "│   + i2 Set b (d3 revises d2: tuned to b = 3)",
        "● c4  recombine from c2 and c3, score 14",
        "│   + i2 Set b",
        "├─● c3  try from c1, score 11",
        "│     + i2 Set b",
        "● c2  try from c1, score 13",
        "│   + i1 Turn on a",
        "● c1  baseline, score 10",
    ]
    of_idea = evolve("lineage", "demo", "i4", "--db", db)
    assert "d3 revises d2: tuned to b = 3" in of_idea
    assert "proxy-scored" in of_idea


def test_a_dropped_idea_is_shown(tmp_path, db):
    run = family(tmp_path, db)
    run.change("Set a to two", run.model("a = True", "a = 2", on="c5"), "c5", replacing=["d1"])
    run.save()
    assert "+ i5 Set a to two\n│   - i1 Turn on a\n" in evolve("lineage", "demo", "c7", "--db", db)


def test_a_long_run_every_ancestor_can_still_be_queried(tmp_path, any_db):
    run = family(tmp_path, any_db)
    last = 5200 if any_db.startswith("sqlite") else 1200
    for n in range(7, last + 1):
        run.ledger.put(Candidate(f"c{n}", str(n), parents=(f"c{n - 1}", f"c{n - 2}"), operator="recombine"))
    run.save()
    for arguments in ([f"c{last}"], ["c1", "--descendants"]):
        screen = evolve("lineage", "demo", *arguments, "--db", any_db)
        assert sorted(map(int, re.findall(r"● c(\d+)", screen))) == list(range(1, last + 1))
        assert max(line.find("●") for line in screen.splitlines()) <= 2


@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=3), max_size=40))
def test_any_graph_is_drawn_whole_and_shallow(choices):
    parents = [[], *(list(dict.fromkeys(f"c{pick % n + 1}" for pick in picks)) for n, picks in enumerate(choices, 1))]
    plain = {"operator": "x", "mean_score": None, "executions": 0, "added": [], "dropped": []}
    nodes = [{"id": f"c{n}", "parents": own, **plain} for n, own in enumerate(parents, 1)]
    lines = list(tree({"id": "c1", "kind": "candidate", "direction": "descendants", "metric": "m", "nodes": nodes}))
    assert sorted(re.search(r"● (\w+)", line)[1] for line in lines) == sorted(node["id"] for node in nodes)
    assert max(line.index("●") for line in lines) <= 2 * math.log2(len(nodes))


def test_text_stays_text_in_dot(tmp_path, db):
    finished_family(tmp_path, db)
    graph = evolve("lineage", "demo", "c3", "--descendants", "--dot", "--db", db)
    assert r"=1+1 \"x\" \\l &amp;lt;" in graph
    assert "\x1b" not in graph
    structure = re.sub(r'"(?:[^"\\\n]|\\.)*"', "TEXT", graph)
    assert re.findall(r"(\w+) -> (\w+);", structure) == [("c3", "c4"), ("c4", "c5"), ("c5", "c6")]
    assert structure.count("[label=TEXT") == structure.count("TEXT") == 4


@pytest.mark.parametrize(
    ("record", "message"),
    [("c99", "no candidate 'c99'"), ("i' OR 1=1 --", "no idea"), ("e1", "Name an idea"), ("", "Name an idea")],
)
def test_a_wrong_id_is_named(tmp_path, db, record, message):
    finished_family(tmp_path, db)
    assert message in evolve("lineage", "demo", record, "--db", db, code=2)
