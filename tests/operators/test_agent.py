import socket
from contextlib import closing

import pytest

from evolve.core.jobs import Request
from evolve.core.snapshot import Snapshot
from evolve.operators import agent
from tests.support.sites import make_site

BEFORE = Snapshot({"main.py": b"old\n", "src/gone.py": b""})


def ask(folder, command, idea="Try it.", variables=None, timeout=60):
    files = {"fixed.txt": "fixed", "labels.txt": "secret", "src/gone.py": ""}
    site = make_site(
        folder,
        files,
        {"judge": "true", "hidden": ["labels.txt"]},
        editable=["main.py", "src/gone.py", "src/**"],
        agent={"command": command, "timeout": timeout},
    )
    return agent.ask(site, Request("m1", ({"role": "user", "content": idea},), None, BEFORE, variables or {}))


def test_its_changes_become_the_snapshot_and_its_litter_is_ignored(tmp_path):
    litter = "mkdir .git src/__pycache__; touch .git/HEAD log.txt src/.history src/__pycache__/a.pyc; ln -s / link"
    reply = ask(tmp_path, f"echo new >> main.py; echo added > src/new.py; rm src/gone.py; {litter}; echo done")
    assert (reply.status, reply.text) == ("ok", "done\n")
    assert reply.snapshot.files == {"main.py": b"old\nnew\n", "src/new.py": b"added\n"}


def test_the_idea_arrives_as_text_and_hidden_files_do_not(tmp_path):
    idea = "Use $(touch src/ran) and `é` 'now'"
    reply = ask(tmp_path, 'cat > src/stdin; cp "$EVOLVE_IDEA_FILE" src/file; ls', idea)
    assert reply.snapshot == BEFORE.changed({"src/stdin": idea.encode(), "src/file": idea.encode()})
    assert reply.text.split() == ["fixed.txt", "main.py", "src"]


def test_it_has_the_network_and_its_variables_but_its_key_is_not_stored(tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as server:
        connect = f'python -c "import socket; socket.create_connection({server.getsockname()})"'
        reply = ask(tmp_path, f"{connect} && echo using $KEY", variables={"KEY": "sk-0123456789"})
    assert (reply.status, reply.text) == ("ok", "using $KEY\n")


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("echo FIXE > fixed.txt", "unusable", "changed 'fixed.txt'"),
        ("rm fixed.txt", "unusable", "deleted 'fixed.txt'"),
        ("ln -sf fixed.txt main.py", "unusable", "symbolic link"),
        ("rm -r src; ln -s /usr src", "unusable", "symbolic link"),
        ("head -c 6000000 /dev/zero > main.py", "unusable", "exceed 5 MB"),
        ("echo new > main.py; echo 'Error: no luck' >&2; exit 4", "unusable", "code 4: Error: no luck"),
        ("echo 'Error: usage limit reached' >&2; exit 1", "paused", "usage limit reached"),
        ("no-such-agent", "refused", "not found"),
    ],
)
def test_a_forbidden_change_or_a_failure_is_refused_with_the_reason(tmp_path, command, status, cause):
    reply = ask(tmp_path, command)
    assert (reply.status, reply.snapshot) == (status, None)
    assert cause in reply.reason


def test_it_is_held_to_its_timeout(tmp_path):
    assert ask(tmp_path, "sleep 600", timeout=0.1).reason == "The agent timed out after 0.1 s."
