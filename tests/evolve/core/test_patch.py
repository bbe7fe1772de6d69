import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.patch import apply_patch, diff_text, unified_diff
from evolve.core.snapshot import Snapshot
from evolve.errors import EditError

BEFORE = Snapshot({"m.py": b"one\ntwo\n\nthree\n"})
HEAD = b"--- a/m.py\n+++ b/m.py\n"
LINES = [b"a", b"b", b"", b"- ", b"-", b"-- x", b"++ y", b"=======", b"```", b"\xff\xfe", b"\\ z", b"@@"]


@st.composite
def versions(draw):
    newline = draw(st.sampled_from([b"\n", b"\r\n"]))
    text = st.lists(st.sampled_from(LINES), min_size=1, max_size=10).map(newline.join)
    return [Snapshot({"m.py": b"first" + newline + draw(text)}) for _ in range(2)]


@given(versions())
def test_a_diff_of_two_files_turns_one_into_the_other(pair):
    before, after = pair
    if before != after:
        assert apply_patch(before, unified_diff(before, after)) == after


PIECES = st.sampled_from(
    [HEAD, b"@@ -1,2 +1 @@\n", b"@@\n", b" one\n", b"-two\n", b"+x\n", b"\\\n", b"--- /dev/null\n"]
)


@given(st.lists(PIECES | st.binary(max_size=12), max_size=10).map(b"".join))
def test_any_text_gives_a_snapshot_or_an_edit_error(diff):
    try:
        result = apply_patch(BEFORE, diff)
    except EditError as error:
        result = str(error)
    assert isinstance(result, Snapshot) or result.endswith(".")


def test_git_applies_our_diffs_and_we_apply_gits(tmp_path):
    before = Snapshot({"a b é.py": b"x\r\ny", "gone.py": b"old\n", "moved.py": b"same\n" * 9})
    after = Snapshot({"a b é.py": b"x\r\nz", "dir/new.py": b"new\n", "renamed.py": b"same\n" * 9, "empty.py": b""})
    for path, content in before.files.items():
        (tmp_path / path).write_bytes(content)

    def git(*arguments, stdin=None):
        return subprocess.run(["git", *arguments], cwd=tmp_path, input=stdin, check=True, capture_output=True).stdout

    git("init")
    git("add", ".")
    tree = git("write-tree").strip()
    git("apply", "--index", stdin=unified_diff(before, after))
    assert {path: (tmp_path / path).read_bytes() for path in after.files} == after.files
    assert apply_patch(before, git("diff", "--cached", "-M", tree)) == after


@pytest.mark.parametrize(
    "hunk",
    [
        b"@@ -90,1 +90,7 @@\n one\n-two\n+2\n",
        b"@@ ... @@\n-two\n+2\n\n three\n",
        b"@@ -1,2 +1,2 @@\r\n one  \r\n-two\r\n+2\r\n",
        b"@@ -1,2 +1,2 @@\n one\n-two\n+2\n-- \n2.39.5\n",
    ],
    ids=["wrong numbers", "no numbers and a stripped blank line", "CRLF and trailing blanks", "a mail's signature"],
)
def test_a_diff_as_people_type_it_is_applied(hunk):
    assert apply_patch(BEFORE, HEAD + hunk).files == {"m.py": b"one\n2\n\nthree\n"}


def test_an_lf_diff_keeps_a_crlf_file_whole():
    patched = apply_patch(Snapshot({"m.py": b"one\r\ntwo\r\n"}), HEAD + b"@@ -1,2 +1,2 @@\n one\n-two\n+2\n")
    assert patched.files == {"m.py": b"one\r\n2\r\n"}


@pytest.mark.parametrize(
    ("diff", "message"),
    [
        (HEAD + b"@@ -1 +1 @@\n-one\n+1\n@@ -4 +4 @@\n-four\n+4\n", "Hunk 2 for 'm.py'.*no line 'four'"),
        (b"--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\n", "not among the editable files"),
        (b"--- /dev/null\n+++ b/m.py\n@@ -0,0 +1 @@\n+b\n", "already exists"),
        (b"Change two to 2.", "no unified diff"),
    ],
)
def test_a_diff_that_does_not_fit_says_why(diff, message):
    with pytest.raises(EditError, match=message):
        apply_patch(BEFORE, diff)


def test_a_hunk_that_fits_twice_is_not_guessed():
    with pytest.raises(EditError, match="2 places"):
        apply_patch(Snapshot({"m.py": b"x\ny\nx\n"}), HEAD + b"@@ -2 +2 @@\n-x\n+z\n")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_diff_for_reading_shows_the_right_characters_and_one_for_git_keeps_the_bytes(encoding):
    before, after = (Snapshot({"a.txt": text.encode(encoding)}) for text in ("café\n", "crème\n"))
    assert diff_text(before, after).endswith("@@ -1 +1 @@\n-café\n+crème\n")
    assert apply_patch(before, unified_diff(before, after)) == after
