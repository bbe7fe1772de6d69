"""The parsers on what real models wrote: a strong one, and a weak one whose replies were cut off."""

import json
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import pytest

from evolve.core import merge
from evolve.errors import EditError
from evolve.operators import implement, invent
from evolve.task.load import load_task

HERE = Path(__file__).parent
REPLIES = json.loads((HERE / "replies/smollm.json").read_text())["replies"]
STRONG = json.loads((HERE / "replies/strong.json").read_text())["tasks"]


@pytest.mark.parametrize("name", ["code instead of ideas", "the prompt echoed", "half an idea"])
def test_rambling_holds_no_idea(name):
    with pytest.raises(invent.NoIdeas):
        invent.parse(REPLIES[name])


@pytest.mark.parametrize(("name", "chances"), [("one whole idea", [0.5]), ("two ideas without forecasts", [None] * 2)])
def test_only_whole_ideas_are_read_from_broken_json(name, chances):
    assert [idea.chance for idea in invent.parse(REPLIES[name])] == chances


@pytest.mark.parametrize("name", REPLIES)
def test_none_is_taken_for_an_edit(name):
    task = load_task(HERE.parents[1] / "experiments/tasks/circles")
    with pytest.raises(EditError, match="no edit"):
        implement.parse(REPLIES[name], task, task.baseline)


@pytest.mark.parametrize("name", STRONG)
def test_a_strong_models_ideas_are_read_with_their_forecasts(name):
    for reply in STRONG[name]["ideas"]:
        ideas = invent.parse(reply)
        assert len(ideas) == reply.count('"title"')
        assert all(idea.rationale and idea.expected_gain > 0 and 0 < idea.chance <= 1 for idea in ideas)


@pytest.mark.parametrize("name", STRONG)
def test_its_edits_apply_and_some_combine(name):
    task = load_task(HERE.parents[1] / "experiments/tasks" / name)
    edits = [implement.parse(reply, task, task.baseline).after for reply in STRONG[name]["edits"].values()]
    combined = 0
    for one, other in combinations(edits, 2):
        with suppress(merge.Conflict):
            both = merge.apply(task.baseline, one, other)
            combined += merge.apply(one, task.baseline, both) == other
    assert len({edit.id for edit in edits}) == len(edits)
    assert combined
