import random

import pytest

from evolve.core.diff import Change, changes
from evolve.core.merge import apply
from evolve.core.patch import apply_patch, unified_diff
from evolve.core.snapshot import Snapshot

ROWS = [f"row {number}" for number in random.Random(0).choices(range(1000), k=30_000)]


def table(rows):
    return Snapshot({"t.csv": "\n".join(rows).encode()})


def test_in_ordinary_code_the_longest_shared_stretch_stays_as_stored_runs_expect():
    old, new = ["a", "1", "b", "2", "c", "x", "y"], ["x", "y", "a", "b", "c"]
    assert changes(old, new) == [Change(0, 5, 0, 0), Change(7, 7, 2, 5)]


@pytest.mark.parametrize(
    "new",
    [random.Random(1).sample(ROWS, len(ROWS)), [row + "!" for row in ROWS], ROWS[::3], ROWS[20_000:] + ROWS, []],
    ids=["shuffled", "rewritten", "thinned", "grown", "emptied"],
)
def test_the_diff_of_a_long_table_turns_it_into_the_other(new):
    assert apply_patch(table(ROWS), unified_diff(table(ROWS), table(new))) == table(new)


def test_scattered_changes_to_a_long_table_are_found_exactly_and_merge():
    def edited(*offsets):
        return [line for at, row in enumerate(ROWS) for line in (["new", "rows"] if at % 500 in offsets else [row])]

    assert [change[:2] for change in changes(ROWS, edited(7))] == [(at, at + 1) for at in range(7, len(ROWS), 500)]
    assert apply(table(ROWS), table(edited(7)), table(edited(9))) == table(edited(7, 9))
