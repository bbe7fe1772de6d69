"""A small program that acts as Claude Code does, and a home folder that is logged in to it."""

import json
import os
import sys

from tests.support.tasks import write_files

TOKEN = "sk-dummy-" + "0123456789" * 4
_PROGRAM = """\
#!{python} -S
import json, os, pathlib, re, sys
prompt, login = sys.stdin.read(), pathlib.Path.home() / ".claude"
token, text, error = json.loads((login / ".credentials.json").read_text())["token"], "OK", False
history = "".join(path.read_text() for path in pathlib.Path(".evolve/history").glob("*"))
with (login / "calls").open("a") as calls:
    print(json.dumps({{"arguments": sys.argv[1:], "prompt": prompt, "history": history}}), file=calls)
{script}
usage = {{"m": {{"inputTokens": 30000, "cacheReadInputTokens": 9000, "outputTokens": 1000}}}}
cost = {{"modelUsage": {{}}, "total_cost_usd": 0}} if error else {{"modelUsage": usage, "total_cost_usd": 0.25}}
print(json.dumps({{"type": "result", "subtype": "success", "is_error": error, "result": text, **cost}}))
sys.exit(error)
"""


def install(folder, monkeypatch, script):
    """`script` may read `prompt`, `token` and `login`, and set `text` and `error`. Returns the login's folder."""
    write_files(folder, {"home/.claude/.credentials.json": json.dumps({"token": TOKEN}), "programs/claude": ""})
    (folder / "programs/claude").write_text(_PROGRAM.format(python=sys.executable, script=script))
    (folder / "programs/claude").chmod(0o755)
    monkeypatch.setenv("HOME", str(folder / "home"))
    monkeypatch.setenv("PATH", f"{folder / 'programs'}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_", "AWS_"))]:
        monkeypatch.delenv(name)
    return folder / "home/.claude"


def calls(login):
    return [json.loads(line) for line in (login / "calls").read_text().splitlines()]
