import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.snapshot import Snapshot
from evolve.errors import EditError, InputError
from evolve.task.load import load_task
from evolve.task.starters import WrittenIdea, apply_diff, parse_idea, starter_ideas
from tests.support.tasks import MODEL, idea_file, switch_on, switches_task


@pytest.fixture
def task(tmp_path):
    return load_task(switches_task(tmp_path, ideas="a", files={"ideas/README.md": "# About these ideas\n"}))


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_markdown_is_read_however_it_was_saved(task, encoding, newline):
    text = idea_file("Café", MODEL, switch_on("a")).decode().replace("\n\n", "\n\nSource: m\nChance: 0.5\n\n", 1)
    idea = parse_idea(text.replace("\n", newline).encode(encoding), "ideas/x.md")
    assert (idea.title, idea.rationale, idea.source, idea.chance) == ("Café", "It may help.", "m", 0.5)
    assert idea.applied(task, task.baseline).files["model.py"].decode() == switch_on("a")


def test_a_readme_is_no_idea(task):
    assert list(starter_ideas(task)) == ["ideas/a.md"]


def test_a_fence_inside_the_diff_does_not_end_it():
    idea = parse_idea(idea_file("T", "```\nold\n```\n", "```\nnew\n```\n") + b"After.\n", "x.md")
    assert idea.diff.endswith("+new\n ```\n")
    assert idea.rationale.endswith("After.")


def test_code_that_is_no_diff_stays_in_the_prose():
    idea = parse_idea(b"\x1b[32mTry this:\x1b[0m\n```python\n# not a title\n```\n", "ideas/wider-net.md")
    assert idea == WrittenIdea("wider net", "Try this:\n```python\n# not a title\n```")


def test_a_file_from_git_format_patch_is_an_idea(task):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
        return subprocess.run(command, cwd=task.origin, check=True, capture_output=True).stdout

    title = "Turn on a, für a reason so long that the subject line of the mail has to be folded in two"
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    (task.origin / "model.py").write_text(switch_on("a"))
    git("commit", "-am", title, "-m", "It should help.")
    idea = parse_idea(git("format-patch", "-1", "--stdout"), "ideas/0001.patch")
    assert (idea.title, idea.rationale) == (title, "It should help.")
    assert idea.applied(task, task.baseline).files["model.py"].decode() == switch_on("a")


def test_a_diff_to_the_scorer_is_refused_for_that_reason(task):
    scorer = task.read("score.py").decode()
    idea = parse_idea(idea_file("Cheat", scorer, scorer + "print('score: 99')\n", "score.py"), "x.md")
    with pytest.raises(EditError, match=r"'score\.py' cannot be changed: it is not editable"):
        idea.applied(task, task.baseline)


@given(
    st.lists(st.sampled_from([b"# ", b"```diff\n", b"Subject: ", b"Chance: ", b"\n", b"=?"]) | st.binary()).map(
        b"".join
    )
)
def test_any_bytes_give_an_idea_or_an_input_error(content):
    try:
        found = parse_idea(content, "ideas/x.md").title
    except InputError as error:
        found = str(error)
    assert found


@pytest.mark.parametrize("saved_as", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_diff_is_written_in_the_encoding_of_the_file_that_it_changes(task, saved_as, encoding):
    old, new = "name = 'café'\n", "name = 'crème'\n"
    idea = parse_idea(idea_file("T", old, new).decode().encode(saved_as), "x.md")
    after = apply_diff(task, Snapshot({"model.py": old.encode(encoding)}), idea.diff)
    assert after.files == {"model.py": new.encode(encoding)}


def test_a_mail_may_have_its_message_in_utf8_and_its_diff_in_the_files_own_bytes(task):
    head, old, new = (line.encode("shift_jis") for line in ("# coding: shift_jis\n", "a = '表'\n", "a = '裏'\n"))
    mail = "Subject: T\n\nFür später.\n---\n--- a/model.py\n+++ b/model.py\n@@ -2 +2 @@\n".encode()
    idea = parse_idea(mail + b"-" + old + b"+" + new, "x.patch")
    assert idea.rationale == "Für später."
    assert idea.applied(task, Snapshot({"model.py": head + old})).files == {"model.py": head + new}
