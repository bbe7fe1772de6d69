from functools import reduce
from itertools import permutations
from textwrap import fill

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evolve.core.merge import Conflict, apply
from evolve.core.snapshot import Snapshot


def program(text):
    return Snapshot({"m.py": text if isinstance(text, bytes) else text.encode()})


def merged(base, theirs, ours):
    return apply(program(base), program(theirs), program(ours)).files["m.py"].decode()


@st.composite
def independent_edits(draw):
    """A file and three versions of it, each changing lines of its own. The lines may be neighbours."""
    count = draw(st.integers(1, 12))
    newline, end = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from(["", "\n"]))
    owners = draw(st.lists(st.sampled_from([None, 0, 1, 2]), min_size=count, max_size=count))
    kinds = draw(st.lists(st.sampled_from(["change", "grow", "delete"]), min_size=count, max_size=count))
    # Once a deleted line's neighbours have both changed too, nothing says exactly where it stood.
    for n in range(1, count - 1):
        assume(kinds[n] != "delete" or None in owners[n - 1 : n + 2])

    def version(sides):
        lines = []
        for n, (owner, kind) in enumerate(zip(owners, kinds, strict=True)):
            edited = {"change": [f"né{n} = 1"], "grow": [f"né{n} = 1", f"more{n}()"], "delete": []}[kind]
            lines += edited if owner in sides else [f"né{n} = 0"]
        return program(newline.join([*lines, "======="]) + end)

    return version


@given(independent_edits())
def test_applying_an_edit_and_taking_it_out_restores_the_bytes(version):
    base, edit, other = version([]), version([0]), version([1, 2])
    assert apply(edit, base, apply(base, edit, other)) == other


@given(independent_edits(), st.permutations([0, 1, 2]))
def test_independent_edits_commute(version, order):
    result = base = version([])
    for side in order:
        result = apply(base, version([side]), result)
    assert result == version([0, 1, 2])


TEXTS = st.lists(st.sampled_from([b"a", b"b", b"", b"c = 1", b"c = 2", b"\xff\r"]), max_size=7).map(b"\n".join)


@given(TEXTS, TEXTS, TEXTS)
def test_a_merge_does_not_depend_on_which_side_is_ours(base, one, other):
    def outcome(theirs, ours):
        try:
            return apply(program(base), program(theirs), program(ours))
        except Conflict:
            return None

    assert outcome(one, other) == outcome(other, one)
    assert outcome(one, base) == program(one)


def test_rivals_conflict():
    with pytest.raises(Conflict, match=r"m\.py"):
        merged("rate = 0.1\n", "rate = 0.2\n", "rate = 0.3\n")


def test_different_arguments_of_one_line_combine():
    assert merged("f(a=1, b=2)\n", "f(a=5, b=2)\n", "f(a=1, b=-1e-3)\n") == "f(a=5, b=-1e-3)\n"


def test_two_rewrites_of_one_expression_conflict():
    with pytest.raises(Conflict):
        merged("return x\n", "return 2 * x\n", "return x + 1\n")


def test_insertions_at_one_place_are_both_kept_and_can_be_taken_out():
    both = merged("x\n", "import b\nx\n", "import a\nx\n")
    assert both == "import a\nimport b\nx\n"
    assert merged("import b\nx\n", "x\n", both) == "import a\nx\n"


@pytest.mark.parametrize("definition", ["def helper():\n    return {}\n", "RATE = {}\n"])
def test_two_meanings_for_one_new_name_conflict(definition):
    with pytest.raises(Conflict):
        merged("x\n", definition.format(1) + "x\n", "x\n" + definition.format(2))


def test_a_line_that_both_sides_insert_is_kept_once():
    assert merged("x\n", "import a\nx\n", "import a\nimport b\nx\n") == "import a\nimport b\nx\n"


def test_a_change_among_identical_lines_stays_in_its_place():
    assert merged("0\n0\n0\n0\n", "1\n0\n0\n1\n", "0\n2\n0\n0\n") == "1\n2\n0\n1\n"


def test_an_edit_cannot_be_taken_out_from_under_one_that_depends_on_it():
    with pytest.raises(Conflict):
        merged("x = f(1)\n", "x = 1\n", "x = g(f(1), 2)\n")


def test_files_are_added_and_removed():
    base, grown = program("x\n"), program("x\n").changed({"new.py": b"y\n"})
    assert apply(base, grown, program("z\n")).files == {"m.py": b"z\n", "new.py": b"y\n"}
    assert apply(grown, base, grown) == base
    with pytest.raises(Conflict):
        apply(grown, base, grown.changed({"new.py": b"changed\n"}))


def test_utf16_text_is_merged_and_a_binary_file_is_not():
    base, one, other, both = (program(f"a = {a}\nb = {b}\n".encode("utf-16")) for a, b in ("00", "10", "01", "11"))
    assert apply(base, one, other) == both
    with pytest.raises(Conflict):
        merged(b"a\nb\nc\0\n", b"A\nb\nc\0\n", b"a\nB\nc\0\n")


PARAGRAPH = "You sort a shop's mail. Read each message with care. Pick one desk! End with the desk's name."
REWRITES = [
    ("You sort a shop's mail.", "You are the clerk who sorts the mail of a bicycle shop."),
    ("with care.", "twice, and note what its writer wants."),
    ("Pick one desk! ", ""),
    ("the desk's name.", "the name of the desk, in small letters."),
]
LAYOUTS = {
    "one line": "{}\n".format,
    "no last line end": str,
    "windows": "# Role\r\n\r\n{}\r\n".format,
    "string": 'import os\nPROMPT = "{}"\n'.format,
    "item": "Rules:\n- {}\n- Be kind.\n".format,
}


def rewritten(*changes):
    return reduce(lambda text, change: text.replace(*change), changes, PARAGRAPH)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_changes_to_different_sentences_combine_and_come_out_again(layout):
    addition = ("desk's name.", "desk's name. Refunds go to billing.")
    for one, other in [*permutations(REWRITES, 2), (addition, REWRITES[0]), (REWRITES[1], addition)]:
        base, theirs, ours, both = (layout(rewritten(*each)) for each in ((), [one], [other], [one, other]))
        assert merged(base, theirs, ours) == both
        assert merged(theirs, base, both) == ours


def test_a_paragraph_that_was_wrapped_anew_merges_too():
    for one, other in permutations(REWRITES, 2):
        sides = (fill(rewritten(*each), 30) for each in ((), [one], [other]))
        assert merged(*sides).split() == rewritten(one, other).split()


@pytest.mark.parametrize(
    ("sides", "both"),
    [
        (("Be kind.", "Be kind. Be brief.", "Be kind. Ask back."), "Be kind. Ask back. Be brief."),
        (("Be kind.", "Be brief. Be kind.", "Ask back. Be kind."), "Ask back. Be brief. Be kind."),
        (("读题。作答。", "仔细读题。作答。", "读题。简短作答。"), "仔细读题。简短作答。"),
    ],
)
def test_sentences_that_both_sides_add_are_both_kept(sides, both):
    assert merged(*sides) == both


@pytest.mark.parametrize(
    "sides",
    [
        ("Be kind. Be brief.", "Be kind. Use one word only.", "Be kind. Explain all."),
        ("y = f(x)  # Do it.", "y = f(g(x))  # Do it.", "y = f(x) + 1  # Do it."),
        ("a = 1. + 2. + b", "a = 1. * x + 2. + b", "a = 1. + 2. + b * c"),
    ],
)
def test_two_versions_of_one_sentence_or_statement_conflict(sides):
    with pytest.raises(Conflict):
        merged(*sides)
