import gzip
from itertools import islice, product

import pytest

from evolve.experiments.benchmark import honesty, tables
from evolve.experiments.benchmark.table_world import TableWorld


@pytest.fixture
def world(tmp_path):
    rows = [f"{width},{mode},{width + 10 * (mode == 'on')}," for width, mode in product((1, 2, 4, 8), ("off", "on"))]
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress("\n".join(["width,mode,score_1,score_2", *rows]).encode()))
    return TableWorld(tmp_path / "t.csv.gz", 0)


def test_a_number_between_two_rows_counts_as_the_nearer(world):
    assert (world.truth(world.baseline), world.truth(world.program((7, "on")))) == (0, 1)
    assert len(world.changes) == 4


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("rival", [rival for rival in tables.RIVALS if rival != tables.SLOW])
def test_each_rival_finds_the_best_row_of_a_tiny_table(world, rival, workers):
    bests = list(islice(tables.RIVALS[rival](world, 0, workers), 30))
    assert (bests[0], world.truth(bests[-1])) == (world.baseline, 1)


def test_a_task_on_which_we_are_clearly_behind_is_marked():
    runs = {"rival": [[0.9] * 3, [0.8] * 3], tables.OURS: [[0.5] * 3, [0.42] * 3]}
    assert "**0.46 (-0.39 ± 0.01)**" in tables.markdown({1: {tool: {"t": each} for tool, each in runs.items()}})


def test_the_planted_world_has_twelve_idle_ideas_beside_its_real_ones():
    world = honesty.Planted("null", 0, 0, 1.0, (2.0, 3.0))
    truths = sorted(world.truth(world.implement(change, world.baseline)) for change in world.changes)
    assert truths == [0] * 12 + [2, 3]
