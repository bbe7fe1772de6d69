import pytest

from evolve.core.snapshot import Snapshot
from evolve.operators.variables import assignment
from tests.support.searches import Bench

SOURCE = 'rate = 0.1\nmode = "a"\nlayer(width=8, depth=2)\nlayer(width=8, depth=2)\n'


def sets(old, new, source=SOURCE, last=False):
    after = new.join(source.rsplit(old, 1) if last else source.split(old, 1))
    return assignment(Snapshot({"m.py": source.encode()}), Snapshot({"m.py": after.encode()}))


def test_a_number_is_one_variable_whatever_it_was_changed_from():
    first, later = sets("0.1", "0.3  # bolder"), sets("0.3", "1e-2", SOURCE.replace("0.1", "0.3"))
    assert first.variable == later.variable
    assert (first.old, first.new, later.old, later.new) == (0.1, 0.3, 0.3, 0.01)


def test_rewrites_of_one_line_are_one_variable_without_an_order():
    assert sets('"a"', '"b"') == sets('"a"', "choose(3)")
    assert sets('"a"', '"b"').old is None


def test_other_numbers_of_a_line_and_like_lines_elsewhere_are_other_variables():
    found = [sets("=8", "=9"), sets("=2", "=9"), sets("=8", "=9", last=True), sets("0.1", "9")]
    assert len({each.variable for each in found}) == 4


@pytest.mark.parametrize(("old", "new"), [("rate", "import os\nrate"), ('0.1\nmode = "a"', '0.2\nmode = "b"')])
def test_new_code_and_changes_in_two_places_set_no_variable(old, new):
    assert sets(old, new) is None


@pytest.mark.filterwarnings("error")
def test_a_value_that_stands_for_infinity_causes_no_warning():
    bench = Bench("clip = 1.0\n", lambda p: min(p.clip, 5))
    for value in ("2.0", "1e300"):
        bench.add(value, "1.0", value)
    assert bench.run(10).gains[0].score == 5
