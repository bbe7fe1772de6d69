import pytest

from evolve.errors import InputError
from evolve.loop.opening import first_ledger
from evolve.task.load import load_task
from evolve.task.ranges import declared_ranges
from evolve.task.starters import parse_idea
from tests.support.tasks import switches_task


@pytest.mark.parametrize(
    "text",
    [
        "Knobs: rate 1e-3 to 0.3, top-k -2 to 1_000",
        "Why.\r\n**KNOBS:** `self.rate` = [0.001, .3]; `top-k` in (-2, 1000).\r\n",
        'knobs: {"rate": [0.001, 0.3], "top-k": [-2, 1000]}',
        "Knob: rate 0.001-0.3 (log scale)\nKnob: top-k from -2 to 1000",
        "KNOBS:\n- rate: 0.001..0.3\n- top-k between -2 and 1000\n\nDone.",
    ],
)
def test_the_ways_to_write_ranges(text):
    assert declared_ranges(text) == {"rate": [0.001, 0.3], "top-k": [-2, 1000]}


def test_declaring_none_differs_from_declaring_nothing():
    assert (declared_ranges("Knobs: none."), declared_ranges("It has no knobs: 1 to 2")) == ({}, None)


@pytest.mark.parametrize("knobs", ["rate", "rate 0.1", "rate 3 to 1", "rate 1 to 1e999", "rate 1 to 2, width"])
def test_an_unreadable_declaration_names_its_idea(knobs):
    with pytest.raises(InputError, match=r"'Faster'.*rate"):
        parse_idea(f"# Faster\n\nKnobs: {knobs}\n".encode(), "faster.md")


def test_a_starter_idea_keeps_its_ranges_and_a_wrong_name_is_mentioned(tmp_path, caplog):
    diff = "```diff\n--- a/model.py\n+++ b/model.py\n@@ -1 +1 @@\n-a = False\n+a = 0.5\n```\n"
    files = {"ideas/half.md": f"# Half\n\nKnobs: a 0.2 to 0.9, typo 1 to 2\n\nChance: 0.4\n\nWhy.\n{diff}"}
    ledger = first_ledger(load_task(switches_task(tmp_path, ideas="", files=files)))
    assert (ledger.ideas["i1"].chance, ledger.edits["d1"].ranges["a"]) == (0.4, [0.2, 0.9])
    assert "'typo' is not tuned" in caplog.text
