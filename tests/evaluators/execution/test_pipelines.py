import pytest

from tests.support.sites import make_site, run

CRASH = "print('score: 8'); raise FloatingPointError('diverged')"
FLOOD = "while True: print('score: 8')"


def outcome(folder, command, code=""):
    return run(make_site(folder, fitness={"command": command, "timeout": 30}), code)


@pytest.mark.parametrize(
    "command",
    [
        "python main.py | tee log",
        "python main.py 2>&1 | grep score | sed 's/a|b/c/'",
        "echo start | python main.py | cat",
        "cd . && X='a | b' python main.py |\n  tail -5",
        "python main.py | head -5",
        "python main.py | tee log; grep score log",
        "python main.py | tee log || exit 0",
        "(cd . && python main.py | cat) # a | b",
        "{ echo a; python main.py; } | cat",
        'echo "$(python main.py | tail -1)"',
        "for seed in 1 2; do python main.py | cat; done",
        "for seed in 1 2; do python main.py; done | cat",
        "if true; then python main.py | cat; fi",
        "f() { python main.py | cat; }; f",
    ],
)
def test_a_crash_anywhere_in_a_pipeline_fails_the_execution(tmp_path, command):
    failed = outcome(tmp_path, command, CRASH)
    assert (failed.status, failed.metrics) == ("failed", {})
    assert "python main.py" in failed.reason
    assert "exited with code 1" in failed.reason


@pytest.mark.parametrize(
    ("code", "cause"),
    [("import os; os.abort()", "SIGABRT"), ("raise SystemExit(3)", "write `(python main.py || true)`")],
)
def test_a_signal_or_a_silent_exit_is_a_crash_too(tmp_path, code, cause):
    assert cause in outcome(tmp_path, "python main.py | cat", f"print('score: 8'); {code}").reason


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("python main.py | head -1", FLOOD),
        ("python main.py 2>&1 | head -1 && true", FLOOD),
        ("python main.py | grep -m1 score", FLOOD),
        ("python main.py | cat | sed 1q", FLOOD),
        ("yes score: 8 | head -1", ""),
        ("echo a | grep b | wc -l; echo score: 8", ""),
        ("diff main.py /dev/null | wc -l; echo score: 8", "#"),
        ("timeout 0.1 sleep 5 | cat; echo score: 8", ""),
        ("(python main.py || true) | cat", CRASH),
        ("false | cat || true; echo score: 8", ""),
        ("if absent-program | grep -q gpu; then :; fi; echo score: 8", ""),
        ("""echo 'a|b' "c|d" e\\|f >| log; echo score: $((8|0))""", ""),
        ("case a in a|b) echo score: 8;; esac", ""),
        ("cat <<END | cat\nscore: 8\na | b\nEND", ""),
        ("echo 8 | while read n; do echo score: $n; done | cat", ""),
        ("! true | false; echo score: `echo 8 | cat`", ""),
    ],
)
def test_a_reader_that_stops_early_or_a_status_that_is_an_answer_is_no_crash(tmp_path, command, code):
    worked = outcome(tmp_path, command, code)
    assert (worked.reason, worked.metrics["score"]) == (None, 8)
