import codecs
import os
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evolve.core.records import Idea
from evolve.core.snapshot import Snapshot
from evolve.errors import EditError
from evolve.operators import implement
from evolve.operators.implement import EditOrder
from evolve.operators.prompting import ROOM, Briefing, readable
from evolve.task.load import load_task
from tests.support.model_server import edit, whole_file
from tests.support.tasks import TOML, write_files

MAIN = "def f():\n    x = 1\n    y = 2\n    return x + y\n"


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    toml = TOML.replace('["model.py"]', '["main.py", "lib/**", "*.md"]')
    write_files(folder, {"evolve.toml": toml, "main.py": MAIN, "lib/util.py": "z = 3\n", "score.py": "pass\n"})
    write_files(folder, {"notes.md": "Notes\n"})
    os.symlink("../score.py", folder / "lib/link.py")
    return load_task(folder)


@pytest.fixture(scope="module")
def applied(task):
    """The files that a reply changes, starting from the baseline or from the files given."""

    def apply(reply, files=None):
        code = Snapshot(files) if files else task.baseline
        after = implement.parse(reply, task, code).after
        return {path: after.files.get(path) for path in code.differences(after)}

    return apply


X_IS_5 = {"main.py": MAIN.replace("x = 1", "x = 5").encode()}
BLOCK = "<<<<<<< SEARCH\n    x = 1\n=======\n    x = 5\n>>>>>>> REPLACE\n"
DIFF = "--- a/main.py\n+++ b/main.py\n@@ -1,3 +1,3 @@\n def f():\n-    x = 1\n+    x = 5\n     y = 2\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"FILE: main.py\n{BLOCK}",
        f"Sure.\n\n**File: `main.py`**\n```python\n{BLOCK}```\nDone.",
        f"```\nFILE: main.py\n{BLOCK}```",
        f"### ./main.py\n\n```\n# the change\n\n\n\n{BLOCK}```",
        BLOCK,
        f"FILE: main.py\n{BLOCK}".replace("\n", "\r\n"),
        f"\0FILE: main.py\n{BLOCK[:-1]}\ud800",
        f"<think>\n{edit('main.py', '    y = 2', '    y = 0')}</think>\n{BLOCK}",
        f"Perhaps:\n{edit('main.py', '    y = 2', '    y = 0')}No.\n</think>\n{BLOCK}",
        f"main.py\n```python\nx = 5  # an illustration\n```\n{BLOCK}",
        edit("main.py", "= 1", "= 5"),
        edit("main.py", "\n    x = 1\n\n", "\n    x = 5\n\n"),
        whole_file("main.py", X_IS_5["main.py"].decode()),
        f"main.py\n```python\n{X_IS_5['main.py'].decode()}```",
        f"Here:\n```diff\n{DIFF}```\n- It helps.",
        f"FILE: main.py\n```diff\n{DIFF}```",
        DIFF,
    ],
)
def test_every_common_form_of_an_edit_is_read(applied, reply):
    assert applied(reply) == X_IS_5


@pytest.mark.parametrize(
    ("search", "why"),
    [("    w = 9", "no line is 'w = 9'"), ("    y = 2\n    x = 5", "do not follow"), (" = ", "more than once")],
)
def test_text_that_is_absent_or_occurs_twice_applies_no_block_and_says_why(applied, search, why):
    with pytest.raises(EditError, match=f"lock 2.*{why}"):
        applied(edit("main.py", "    x = 1", "    x = 5") + edit("main.py", search, "    pass"))


def test_a_line_that_occurs_twice_is_not_guessed(applied):
    with pytest.raises(EditError, match="more than once"):
        applied(edit("main.py", "x = 1", "x = 2"), {"main.py": b"x = 1\nx = 1\n"})


def test_a_fragment_never_matches_inside_a_name_or_a_number(applied):
    for content in (b"max = 1\n", b"x = 10\n", b"x = 1.5\n"):
        with pytest.raises(EditError, match="is not in"):
            applied(edit("main.py", "x = 1", "x = 2"), {"main.py": content})


@pytest.mark.parametrize(
    ("search", "replace"),
    [
        ("    x = 1   ", "    if f:\n        x = 5"),
        ("x = 1", "if f:\n    x = 5"),
        ("x = 1", "    if f:\n        x = 5"),
        ("        x = 1\n        y = 2", "        if f:\n            x = 5\n        y = 2"),
    ],
)
def test_text_that_differs_by_trailing_spaces_or_indentation_is_applied(applied, search, replace):
    expected = MAIN.replace("x = 1", "if f:\n        x = 5").encode()
    assert applied(edit("main.py", search, replace)) == {"main.py": expected}


def test_an_edit_that_changes_nothing_is_rejected(applied):
    with pytest.raises(EditError, match="changes nothing"):
        applied(edit("main.py", "    x = 1", "    x = 1"))


@pytest.mark.parametrize(
    ("before", "search", "replace", "after"),
    [
        (b"T\n=======\nold\n", "T\n=======\nold", "T\n=======\nnew", b"T\n=======\nnew\n"),
        (b"T\n=======\nold\n", "old", "U\n=======\nnew", b"T\n=======\nU\n=======\nnew\n"),
        (b"T\n=======\nold\n", "T", "U", b"U\n=======\nold\n"),
        (b"```py\nold\n```\n", "```py\nold\n```", "```py\nnew\n```", b"```py\nnew\n```\n"),
        (b"a\r\nold\r\nz\r\n", "old", "new\nmore", b"a\r\nnew\r\nmore\r\nz\r\n"),
        (b"a\r\nb\nold\nc \r\n", "a\nb\nold\nc", "a\nb\nnew\nc", b"a\r\nb\nnew\nc \r\n"),
        (b"a\r\nold", "old", "new\nmore", b"a\r\nnew\r\nmore"),
        ("\ufeffé\u2028\f\nold 中\n".encode(), "old 中", "new 文", "\ufeffé\u2028\f\nnew 文\n".encode()),
        (b"caf\xe9\nold\n", "café\nold", "café\nnew", b"caf\xe9\nnew\n"),
    ],
)
def test_dividers_fences_crlf_no_final_newline_and_non_ascii_keep_their_bytes(applied, before, search, replace, after):
    assert applied(edit("a.md", search, replace), {"a.md": before}) == {"a.md": after}
    shown = readable(after)
    assert applied(whole_file("a.md", shown), {"a.md": before})["a.md"].split() == after.split()


def test_a_mistake_after_a_divider_in_the_file_does_not_split_the_block_there(applied):
    with pytest.raises(EditError, match="is not in"):
        applied(edit("a.md", "T\n=======\ntypo", "T\n=======\nnew"), {"a.md": b"T\n=======\nold\n"})


def test_a_file_that_holds_markers_is_edited_with_wider_ones(task, applied):
    files = {"a.md": BLOCK.encode()}
    assert "\n<<<<<<<<<<< SEARCH\n" in implement.prompt(
        Briefing(task, Snapshot(files)), EditOrder(Idea("i1", "T")), [], ROOM
    )
    reply = f"FILE: a.md\n{'<' * 11} SEARCH\n{BLOCK}{'=' * 11}\n{BLOCK}!\n{'>' * 11} REPLACE"
    assert applied(reply, files) == {"a.md": BLOCK.encode() + b"!\n"}


@pytest.mark.parametrize(
    "path", ["score.py", "evolve.toml", "../main.py", "lib/../score.py", "/tmp/x.py", "lib/link.py"]
)
def test_a_non_editable_outside_absolute_or_symlinked_path_is_refused(applied, path):
    creation = f"--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x = 1\n"
    for reply in (edit(path, "pass", "x = 1"), whole_file(path, "x = 1"), f"DELETE: {path}", creation):
        with pytest.raises(EditError, match="cannot be changed"):
            applied(reply)


def test_one_idea_changes_two_files_and_adds_a_third(applied):
    changes = edit("main.py", "    x = 1", "    x = 5") + edit("lib/util.py", "z = 3", "z = 4")
    for addition in (whole_file("lib/new.py", "n = 1"), edit("lib/new.py", "", "n = 1")):
        assert applied(changes + addition) == X_IS_5 | {"lib/util.py": b"z = 4\n", "lib/new.py": b"n = 1\n"}


def test_a_file_can_be_removed(applied):
    assert applied("DELETE: lib/util.py") == {"lib/util.py": None}


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("I would set x to 5.", "no edit"),
        ("<think>\n" + BLOCK, "no edit"),
        ("```python\nx = 5\n```", "no edit"),
        (BLOCK + "<<<<<<< SEARCH\n    y = 2\n=======\n    y =", "not closed"),
        ("<<<<<<< SEARCH\n    y = 2\n=======\n    y = 3\n" + BLOCK, "not closed"),
        (BLOCK + "    y = 2\n=======\n    y = 3\n>>>>>>> REPLACE", "no SEARCH marker"),
        ("<<<<<<< SEARCH\n    x = 1\n>>>>>>> REPLACE", "no line of ======="),
        (edit("main.py", "", "x = 5"), "empty"),
        (edit("lib/absent.py", "x", "y"), "no such file"),
        (edit("main.py", "    x = 1", "    x = ("), "does not parse"),
        ("FILE: main.py\n```\nx = 5\n", "never closed"),
        ("FILE: a.md\n```\nRun:\n```\nmake\n```\n```", "longer"),
        ("main.py\n```python\nx = 5\n```", "only a part"),
        ("notes.md\n```\nNotes\n```\nMore\n```", "longer"),
        (whole_file("main.py", "x = 5\n# ... rest of the file unchanged"), "leaves code out"),
        (BLOCK + "lib/new.py\n```\nn = 1\n```", "unclear whether"),
        (BLOCK + DIFF, "mixes"),
        (BLOCK * 201, "more than 200"),
        ("```python\n" * 1000 + BLOCK, "more than 200"),
        ("main.py\n```python\ndef f():\n    x = 1\n    y = 2\n", "no edit"),
    ],
    ids=lambda value: value[:25],
)
def test_what_is_in_doubt_is_rejected_not_guessed(applied, reply, why):
    with pytest.raises(EditError, match=why):
        applied(reply)


def test_a_block_without_a_file_must_match_in_one_file_only(applied):
    with pytest.raises(EditError, match="in 2 files"):
        applied(BLOCK, {"main.py": MAIN.encode(), "lib/twin.py": MAIN.encode()})


@pytest.mark.parametrize(
    ("remark", "note"), [("**DEPARTURE:** Used 5, not 6.", "Used 5, not 6."), ("DEPARTURE: None.", None), ("", None)]
)
def test_a_departure_is_read(task, remark, note):
    assert implement.parse(BLOCK + remark, task, task.baseline).note == note


def test_an_idea_can_be_declined(task):
    declined = implement.parse("INFEASIBLE: It needs a GPU.", task, task.baseline)
    assert (declined.after, declined.note) == (None, "It needs a GPU.")


PIECES = st.sampled_from(
    [*BLOCK.split("\n"), *DIFF.split("\n"), "FILE: main.py", "FILE: a.md", "```", "DELETE: main.py"]
)


@given(st.lists(PIECES | st.text(st.characters(), max_size=12), max_size=14).map("\n".join))
def test_any_text_gives_a_checked_edit_or_a_named_error(task, reply):
    with suppress(EditError):
        after = implement.parse(reply, task, task.baseline).after
        assert after is None or not any(map(task.refusal, task.baseline.differences(after)))


@given(st.lists(st.tuples(st.binary(max_size=6), st.sampled_from([b"\n", b"\r\n"])), max_size=6), st.integers(0, 6))
def test_untouched_lines_keep_their_bytes(applied, lines, place):
    head, tail = (b"".join(map(b"".join, part)) for part in (lines[:place], lines[place:]))
    assume(not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)))
    after = applied(edit("a.md", "the old line", "the new line"), {"a.md": head + b"the old line\n" + tail})["a.md"]
    assert after in (head + b"the new line" + end + tail for end in (b"\n", b"\r\n"))


DRAFT = edit("main.py", "    y = 2", "    y = 99")
OTHER = edit("lib/util.py", "z = 3", "z = 4")


@pytest.mark.parametrize(
    "reply",
    [
        f"<thought>\n{DRAFT}</thought>\n{BLOCK}",
        f"Let me work it out.\n<think>\n{DRAFT}No.\n</think>Here is the edit.\n{BLOCK}",
        f"Perhaps:\n{DRAFT}No.\n</think>Here is the edit.\n{BLOCK}",
        f"Perhaps:\n{DRAFT}No, it is x. </Thinking> FILE: main.py\n{BLOCK}",
        f'Well. <THINKING mode="deep">\n{DRAFT}<reflection>No.</reflection>\n{DRAFT}</THINKING>\n{BLOCK}',
        f"{BLOCK}<scratchpad>\n{DRAFT}</scratchpad>",
        f"{BLOCK}<think>\n{DRAFT}",
        f"<chain_of_thought>\n{DRAFT}</chain_of_thought>{BLOCK}",
        f"{DRAFT}No, it is x </thought-process> Here it is.\n{BLOCK}",
        f"[THINK]\n{DRAFT}[/THINK]{BLOCK}",
        f"◁think▷\n{DRAFT}◁/think▷{BLOCK}",
        f"<seed:think>\n{DRAFT}</seed:think>{BLOCK}",
        f"<|begin_of_thought|>\n{DRAFT}<|end_of_thought|>\n{BLOCK}",
        f"<|channel|>analysis<|message|>\n{DRAFT}<|end|><|channel|>final<|message|>{BLOCK}",
        f"<think>\n```python\ny = 99\n</think>\n```\n{BLOCK}```",
        f"<think>\nI end with `</think>`.\n```\n</think>\n```\n{DRAFT}</think>\n{BLOCK}",
        f"The model writes <think> first.\n{BLOCK}It ends with </think> as before.",
    ],
)
def test_a_draft_in_the_reasoning_is_never_applied(applied, reply):
    assert applied(reply) == X_IS_5


def test_the_edits_on_both_sides_of_reasoning_are_applied(applied):
    assert applied(f"{BLOCK}<think>\n{DRAFT}</think>\n{OTHER}") == X_IS_5 | {"lib/util.py": b"z = 4\n"}


@pytest.mark.parametrize("text", ["<think>\nsteps\n</think>\nGo.", "</think>", "<think>", "<Thought>a</Thought>"])
@pytest.mark.parametrize("reasoning", ["", "<think>Hm.</think>\n", "Hm.\n</think>\n"])
def test_reasoning_tags_in_the_edited_text_stay(applied, reasoning, text):
    rows = "".join(f"+{line}\n" for line in text.split("\n"))
    diff = f"--- a/notes.md\n+++ b/notes.md\n@@ -1 +1 @@\n-Notes\n{rows}"
    for reply in (edit("notes.md", "Notes", text), whole_file("notes.md", text), diff, f"```diff\n{diff}```"):
        assert applied(reasoning + reply) == {"notes.md": f"{text}\n".encode()}


PENALTY = "WIDTH = 1\n\n\ndef penalty():\n    return 0.5\n"


@pytest.mark.parametrize(
    "note",
    [
        *("# (rest unchanged)", "# rest unchanged", "# ...", "...", "…", "... # rest unchanged", "[...]"),
        *("// ... existing code ...", "/* other functions as before */", "<!-- snip -->", "-- remainder omitted"),
        *("; same as above", "% UNCHANGED", "(* no changes below *)", "[Rest of the file stays the same]"),
        *("# penalty() stays exactly as it was", "# ... (helpers)", "# keep penalty", '"""Unchanged."""'),
        *("The rest is unchanged.", "def penalty(): ...", "def penalty():\n    ...", "# 其余不变"),
        "def penalty():\n    pass  # same as before",
        "DEPTH = 2\nHEADS = 4\nRATE = 3\n# ... the rest of the code",
    ],
)
def test_a_reply_that_leaves_code_out_is_rejected(applied, note):
    new = f"WIDTH = 2\n\n{note}"
    for reply in (whole_file("main.py", new), edit("main.py", PENALTY[:-1], new)):
        with pytest.raises(EditError, match="leaves code out"):
            applied(reply, {"main.py": PENALTY.encode()})


@pytest.mark.parametrize(
    "new",
    [
        "WIDTH = 2\n\n\n# unchanged\ndef penalty():\n    return 0.5\n",
        "WIDTH = 2  # the rest is unchanged\n",
        "# The rest of the batch is padded to the same length.\nWIDTH = 2\n",
        "WIDTH = 2\n\n\ndef penalty():\n    # Keep the same scale as before.\n    scale = 2\n    return 1 / scale\n",
        "WIDTH = 2\n\n# There is no penalty any more.\n",
        'WIDTH = 2\n\n\nclass Words:\n    """Counts each word with the one before it."""\n',
        "WIDTH = 2\n\n\nclass Shape:\n    def area(self):\n        ...\n\n    def side(self): ...\n",
        "WIDTH: tuple[int, ...] = (2,)\nLAST = grid[..., 0]\n",
        PENALTY + "\n\n# Other helpers\n\n\ndef bonus():\n    ...\n",
    ],
)
def test_honest_comments_and_pythons_dots_are_kept(applied, new):
    for reply in (whole_file("main.py", new), edit("main.py", PENALTY[:-1], new[:-1])):
        assert applied(reply, {"main.py": PENALTY.encode()}) == {"main.py": new.encode()}


def test_lines_that_only_look_like_comments_are_missed_too(applied):
    with pytest.raises(EditError, match="leaves code out"):
        applied(whole_file("lib/a.h", "#define A 2\n// ..."), {"lib/a.h": b"#define A 1\n#define B 1\n"})


@pytest.mark.parametrize("path", ["lib/prompt.txt", "lib/a.yaml", "lib/a.py"])
@pytest.mark.parametrize("fence", ["```", "~~~"])
@pytest.mark.parametrize("inner", ["{0}\nANSWER: 42\n{0}", "{0}", "{0}\npath: x\ny\n{0}"])
def test_a_file_is_never_cut_at_its_own_fence(applied, path, fence, inner):
    text = f'FORM = """\n{inner.format(fence)}\nShow no working."""\n'
    with pytest.raises(EditError, match="longer"):
        applied(f"FILE: {path}\n{fence}\n{text}{fence}")
    assert applied(f"FILE: {path}\n{fence * 2}\n{text}{fence * 2}") == {path: text.encode()}


@pytest.mark.parametrize(
    ("path", "text", "after"),
    [
        ("lib/a.txt", "Say:\n```json\n{}\n```\nNo more.\n", ""),
        ("lib/a.txt", "Say:\n~~~\n42\n~~~\n", "Run:\n```sh\nmake\n```"),
        ("lib/a.py", "n = 1\n", "Run:\n```\nmake\n```"),
    ],
)
def test_a_file_whose_end_is_certain_is_written_whole(applied, path, text, after):
    reply = f"FILE: {path}\n```\n{text}```\n{after}\nFILE: lib/b.txt\n\n```\nb\n```"
    assert applied(reply) == {path: text.encode(), "lib/b.txt": b"b\n"}


@pytest.mark.parametrize("new", ["Brief\n=======", "=======\nBrief", "Draft\n=======\nBrief", "Brief\n======== \n"])
@pytest.mark.parametrize("search", ["Notes", ""])
def test_a_second_divider_is_named(applied, search, new):
    with pytest.raises(EditError, match="second divider"):
        applied(edit("notes.md" if search else "new.md", search, new))


def test_wider_markers_let_a_divider_into_the_file(applied):
    reply = f"FILE: notes.md\n{'<' * 11} SEARCH\nNotes\n{'=' * 11}\nHeading\n=======\n{'>' * 11} REPLACE"
    assert applied(reply) == {"notes.md": b"Heading\n=======\n"}


def util_diff(path):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-z = 3\n+z = 4\n"


@pytest.mark.parametrize("path", ["util.py", "project/lib/util.py", "lib/Util.py"])
def test_a_mistaken_path_is_put_right_only_where_quoted_lines_confirm_it(applied, path):
    for reply in (edit(path, "z = 3", "z = 4"), util_diff(path)):
        assert applied(reply) == {"lib/util.py": b"z = 4\n"}
    for reply in (whole_file(path, "z = 4"), edit(path, "", "z = 4"), f"DELETE: {path}", f"{path}\n```\nz = 4\n```"):
        with pytest.raises(EditError, match=r"If you mean 'lib/util\.py'"):
            applied(reply)


def test_a_short_path_that_fits_two_files_is_not_guessed(applied):
    for reply in (edit("util.py", "z = 3", "z = 4"), util_diff("util.py")):
        with pytest.raises(EditError, match=r"'lib/a/util\.py' or 'lib/util\.py'"):
            applied(reply, {"lib/util.py": b"z = 3\n", "lib/a/util.py": b"z = 3\n"})


def test_the_path_of_a_file_that_is_not_editable_never_stands_for_another(applied):
    for reply in (edit("score.py", "z = 3", "z = 4"), util_diff("score.py")):
        with pytest.raises(EditError, match="cannot be changed"):
            applied(reply, {"lib/score.py": b"z = 3\n"})


def test_a_file_that_is_called_new_may_share_a_name(applied):
    assert applied("NEW " + whole_file("lib/main.py", "n = 1")) == {"lib/main.py": b"n = 1\n"}


@pytest.mark.parametrize(
    ("encoding", "first", "word"),
    [
        ("latin-1", "# -*- coding: latin-1 -*-", "café"),
        ("cp1252", "Prices", "“5 €”"),
        ("shift_jis", "#!/bin/sh\n# coding: shift_jis", "表示"),
        ("koi8-r", '<?xml version="1.0" encoding="KOI8-R"?>', "мир"),
        ("utf-8", "# coding: utf-16", "café"),
        *(
            (name, mark + "Title", "上 é")
            for name in ("utf-16-le", "utf-16-be", "utf-32-le")
            for mark in ("\ufeff", "")
        ),
    ],
)
def test_a_file_is_shown_and_written_in_its_own_encoding(task, applied, encoding, first, word):
    old, new = (f"{first}\n{word} {number}\n" for number in (1, 2))
    files = {"a.md": old.encode(encoding)}
    assert f"\n{word} 1\n" in implement.prompt(Briefing(task, Snapshot(files)), EditOrder(Idea("i1", "T")), [], ROOM)
    for reply in (
        edit("a.md", f"{word} 1", f"{word} 2"),
        whole_file("a.md", new.removeprefix("\ufeff")),
        f"--- a/a.md\n+++ b/a.md\n@@\n-{word} 1\n+{word} 2\n",
    ):
        assert applied(reply, files) == {"a.md": new.encode(encoding)}


def test_a_line_keeps_its_bytes_where_the_encoding_has_two_ways_to_write_it(applied):
    head = b"# coding: cp932\n\x87\x90\n"
    assert applied(edit("a.md", "old", "new"), {"a.md": head + b"old\n"}) == {"a.md": head + b"new\n"}


@pytest.mark.parametrize(
    "reply",
    [
        edit("a.md", "café", "中"),
        edit("a.md", "caf\ufffd", "caf\ufffd!"),
        whole_file("a.md", "€"),
        "--- a/a.md\n+++ b/a.md\n@@\n-café\n+中\n",
    ],
)
def test_a_character_that_the_encoding_lacks_is_rejected_naming_it(applied, reply):
    with pytest.raises(EditError, match="encoded in latin-1"):
        applied(reply, {"a.md": b"# coding: latin-1\ncaf\xe9\n"})
