import os
import subprocess

import pytest

from evolve.api.query import RunView
from evolve.core.records import Gain
from evolve.store.store import Store
from evolve.store.writer import Extras, Writer
from tests.support.commands import evolve
from tests.support.edited_runs import HOSTILE, EditedRun, family, finished_family
from tests.support.tasks import MODEL, TOML, switches_task, write_files

WINNER = MODEL.replace("a = False", "a = True").replace("b = False", "b = 3").encode()
WIDE = TOML.replace('["model.py"]', '["model.py", "lib/*"]')


@pytest.fixture(autouse=True)
def _no_git_identity(tmp_path, db, monkeypatch):
    monkeypatch.setenv("EVOLVE_DB", db)
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "EMAIL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))


def git(folder, *arguments):
    identity = ("-c", "user.name=Tester", "-c", "user.email=tester@example.org")
    return subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True).stdout


def commit_all(folder):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work"]):
        git(folder, *arguments)
    return folder


def contents(folder, skip=()):
    files = (path for path in folder.rglob("*") if path.is_file() and not set(skip) & set(path.parts))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def keep(db, files):
    with Store(db) as store, Writer(store, store.run("demo")) as writer:
        writer.save([], Extras(kept=files))


def awkward_run(task, db):
    """Its winner edits a CRLF file with no final newline, adds one and removes one."""
    files = {"lib/old.py": "x = 1\n", "lib/run me.sh": b"caf\xe9\r\nlast", "notes/a.txt": "fixed"}
    switches_task(task, ideas="", toml=WIDE, files=files)
    (task / "lib/run me.sh").chmod(0o755)
    run = EditedRun(task, db)
    first = run.change("Swap the files", {"lib/old.py": None, "lib/néw.py": b"y = 2\n"})
    winner = run.change(HOSTILE, {"lib/run me.sh": b"caf\xe9\r\nfinal"}, first, rationale="--- a\0 diff --git")
    run.won_by(winner)
    return {path: content for path, content in contents(task).items() if path != "lib/old.py"} | run.files(winner).files


def test_a_folder_holds_the_stored_task_with_the_winners_files(tmp_path, any_db):
    wanted = awkward_run(tmp_path / "task", any_db)
    (tmp_path / "task/score.py").write_text("changed since")
    document = RunView("demo", any_db).export(tmp_path / "new/best")
    assert contents(tmp_path / "new/best") == wanted
    assert os.access(tmp_path / "new/best/lib/run me.sh", os.X_OK)
    assert (document["confirmed"], document["changed"]) == (True, ["lib/néw.py", "lib/old.py", "lib/run me.sh"])


@pytest.mark.parametrize("option", ["--to", "--patch", "--branch"])
@pytest.mark.parametrize("baseline_won", [False, True])
def test_pure_noise_the_export_says_that_no_gain_was_shown(tmp_path, db, monkeypatch, option, baseline_won):
    run = family(tmp_path, db)
    run.save() if baseline_won else run.won_by("c5", interval=(-1.0, 11.0))
    commit_all(tmp_path / "task")
    monkeypatch.chdir(tmp_path)
    assert "No gain was shown" in evolve("export", "demo", option, "out")


def test_nothing_is_overwritten(tmp_path, db):
    finished_family(tmp_path, db)
    mine = write_files(tmp_path / "mine", {"full/.hidden": "mine", "file": "mine"})
    (mine / "empty").mkdir()
    (mine / "link").symlink_to("empty")
    (mine / "dangling").symlink_to("absent")
    for option, name in [("--to", n) for n in ("full", "file", "link", "dangling")] + [
        ("--patch", "file"),
        ("--patch", "dangling"),
    ]:
        assert name in evolve("export", "demo", option, mine / name, code=2)
    assert contents(mine) == {"full/.hidden": b"mine", "file": b"mine"}
    evolve("export", "demo", "--to", mine / "empty")
    assert (mine / "empty/model.py").read_bytes() == WINNER


def test_kept_files_come_from_the_best_execution_and_never_go_through_a_link(tmp_path, db):
    outside = write_files(tmp_path / "outside", {"precious": "mine"})
    task = switches_task(tmp_path / "task", ideas="", toml='data = ["corpus"]\n' + TOML + 'keep = ["*"]\n')
    write_files(task, {"corpus/big": "data", "result.txt": "stale"})
    (task / "out").symlink_to(outside)
    (task / "latest").symlink_to(outside / "precious")
    run = EditedRun(task, db)
    winner = run.change("Turn on a", run.model("a = False", "a = True"))
    for score in (13.0, 14.0, 12.0):
        run.execute(winner, score, purpose="confirmation")
    run.won_by(winner)
    refused = dict.fromkeys(["out/precious", "out/new", "latest", "../escape", "model.py", "score.py/x"], b"theirs")
    keep(db, {"e1": {"result.txt": b"13"}, "e2": {"result.txt": b"14", "w/model.pt": b"\0"} | refused})
    document = evolve("export", "demo", "--to", tmp_path / "best", "--json")
    assert document["kept"] == ["result.txt", "w/model.pt"]
    assert (tmp_path / "best/result.txt").read_text() == "14"
    assert b"a = True" in (tmp_path / "best/model.py").read_bytes()
    assert (tmp_path / "best/out").readlink() == outside
    assert contents(outside) == {"precious": b"mine"}
    assert not (tmp_path / "escape").exists()
    assert not (tmp_path / "best/corpus").exists()
    assert all(word in " ".join(document["notes"]) for word in ("e2", "out/precious", str(task / "corpus")))


def test_another_candidate_does_not_borrow_the_winners_evidence(tmp_path, db):
    finished_family(tmp_path, db, simpler="c2", simpler_gain=Gain("score", 13.0, 10.0, 3.0, (2.0, 4.0), 4))
    simpler, other = (evolve("export", "demo", "--candidate", c, "--to", tmp_path / c, "--json") for c in ("c2", "c4"))
    assert (simpler["confirmed"], simpler["ideas"], "+2 to +4" in simpler["finding"]) == (True, ["Turn on a"], True)
    assert (other["confirmed"], "No gain was shown" in other["finding"]) == (False, True)
    assert b"b = 2" in (tmp_path / "c4/model.py").read_bytes()


def test_a_patch_turns_the_task_into_the_winner(tmp_path, db):
    wanted = awkward_run(tmp_path / "task", db)
    evolve("export", "demo", "--patch", tmp_path / "best.patch")
    git(commit_all(tmp_path / "task"), "apply", tmp_path / "best.patch")
    assert contents(tmp_path / "task", skip=[".git"]) == wanted


def test_a_branch_has_a_commit_for_each_idea_and_touches_nothing_else(tmp_path, db):
    finished_family(tmp_path / "repo/sub", db)
    repo = commit_all(write_files(tmp_path / "repo", {"other.txt": "1"}))
    write_files(repo, {"staged.txt": "2", "sub/task/model.py": "dirty"})
    git(repo, "add", "staged.txt")
    untouched = ("objects", "refs", "logs")
    before, head = contents(repo, untouched), git(repo, "rev-parse", "HEAD")
    document = evolve("export", "demo", "--branch", "evolve/best", "--json")
    assert (contents(repo, untouched), git(repo, "rev-parse", "HEAD")) == (before, head)
    first, second = (" ".join(git(repo, "show", commit).decode().split()) for commit in document["commits"])
    assert "Turn on a Mostly a hunch." in first
    assert "+3 (95% interval +2.5 to +3.5), measured by ablation" in first
    assert "+b = " not in first
    assert all(phrase in second for phrase in ("Tuned to b = 3", "estimated from the search", "The gain is confirmed"))
    assert git(repo, "diff", "--name-only", "HEAD", "evolve/best") == b"sub/task/model.py\n"
    assert git(repo, "show", "evolve/best:sub/task/model.py") == WINNER
    assert git(repo, "rev-parse", "evolve/best~2") == head
    assert "already exists" in evolve("export", "demo", "--branch", "evolve/best", "--candidate", "c2", code=2)
    assert git(repo, "show", "evolve/best:sub/task/model.py") == WINNER


def test_a_branch_in_another_clone_keeps_bytes_modes_and_text(tmp_path, db):
    wanted = awkward_run(tmp_path / "repo/task", db)
    git(tmp_path, "clone", "-q", commit_all(tmp_path / "repo"), "clone")
    clone = tmp_path / "clone"
    git(clone, "config", "user.name", "Owner")
    git(clone, "config", "user.email", "owner@example.org")
    evolve("export", "demo", "--branch", "best", "--repo", clone)
    git(clone, "checkout", "-q", "best")
    assert contents(clone / "task") == wanted
    assert os.access(clone / "task/lib/run me.sh", os.X_OK)
    log = git(clone, "log", "-1", "--format=%an%n%B").decode()
    assert log.startswith('Owner\n=1+1 "x"')
    assert "\x1b" not in log
    assert "\n---" not in log


@pytest.mark.parametrize("kind", ["rival", "rewrite"])
def test_the_last_commit_is_the_winner_even_where_ideas_overlap(tmp_path, db, kind):
    run = EditedRun(switches_task(tmp_path / "task", ideas=""), db)
    first = run.change("One", run.model("a = False", "a = 1"))
    if kind == "rival":
        second = run.change("Two", run.model("a = 1", "a = 2", on=first), first, replacing=["d1"])
    else:
        second = run.change("Rewrite", {"model.py": b"a = b = c = d = e = 1\nf = False\n"}, first)
    winner = run.change("Last", run.model("f = False", "f = 0", on=second), second)
    run.won_by(winner)
    repo = commit_all(tmp_path / "task")
    assert len(evolve("export", "demo", "--branch", "best", "--json")["commits"]) == (2 if kind == "rival" else 3)
    assert git(repo, "show", "best:model.py") == run.files(winner).files["model.py"]
    assert git(repo, "show", "best~1:model.py") == run.files(second).files["model.py"]
    assert (b"overlap" in git(repo, "log", "best")) == (kind == "rival")


def test_a_head_that_moved_on_is_merged_with_or_refused(tmp_path, db):
    finished_family(tmp_path, db)
    repo = commit_all(write_files(tmp_path / "task", {"model.py": MODEL + "g = 1\n"}))
    assert "never executed this exact code" in evolve("export", "demo", "--branch", "merged")
    assert git(repo, "show", "merged:model.py") == WINNER + b"g = 1\n"
    commit_all(write_files(repo, {"model.py": MODEL.replace("b = False", "b = None")}))
    assert "'model.py' has changed in the same lines" in evolve("export", "demo", "--branch", "refused", code=2)
    git(repo, "rm", "-q", "--cached", "model.py")
    git(repo, "commit", "-qm", "Untrack")
    assert "'model.py' is not in HEAD" in evolve("export", "demo", "--branch", "refused", code=2)
    assert git(repo, "branch", "--list", "refused") == b""


def test_line_endings_that_git_converts_are_no_mismatch(tmp_path, db):
    files = {"model.py": MODEL.replace("\n", "\r\n").encode(), ".gitattributes": "*.py text eol=crlf\n"}
    repo = commit_all(switches_task(tmp_path / "task", ideas="", files=files))
    run = EditedRun(repo, db)
    run.won_by(run.change("Turn on a", run.model("a = False", "a = True")))
    assert evolve("export", "demo", "--branch", "best", "--json")["notes"] == []
    assert git(repo, "diff", "--numstat", "HEAD", "best") == b"1\t1\tmodel.py\n"
    git(repo, "checkout", "-q", "best")
    assert (repo / "model.py").read_bytes() == run.files("c2").files["model.py"]


def test_bad_input_is_named(tmp_path, db):
    finished_family(tmp_path, db)

    def refusal(*options):
        return evolve("export", "demo", *options, code=2)

    assert "exactly one" in refusal()
    assert "exactly one" in refusal("--to", tmp_path / "a", "--branch", "b")
    assert "--repo goes with --branch" in refusal("--to", tmp_path / "a", "--repo", ".")
    assert "no candidate 'c99'" in refusal("--to", tmp_path / "a", "--candidate", "c99")
    assert "not in a git working tree" in refusal("--branch", "best")
    assert "no folder" in refusal("--branch", "best", "--repo", tmp_path / "absent")
    git(tmp_path / "task", "init", "-q")
    assert "no commit" in refusal("--branch", "best")
    for name in ("a b", "a..b", "-f", "HEAD", "@{-1}", ""):
        assert "not a valid name" in refusal(f"--branch={name}")
