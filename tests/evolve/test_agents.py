"""A coding agent in the model's place."""

import json
import re
import tomllib

import pytest
import yaml
from typer.main import get_command

from evolve.cli.main import app
from evolve.core.jobs import Request
from evolve.core.settings import Model
from evolve.core.snapshot import Snapshot
from evolve.executors.worker import with_login
from evolve.llm.agent_output import read
from evolve.operators import agent
from evolve.task.spec import TaskSpec
from tests.support import fake_agent
from tests.support.commands import evolve
from tests.support.fake_agent import TOKEN
from tests.support.sites import attempts, make_site
from tests.support.tasks import MODEL, TOML, switches_task, write_files

RESEARCHER = """
if (login / "spent").exists() and "Make your edit" in prompt:
    text, error = "You've hit your 5-hour limit · resets 3am", True
elif "Make your edit" in prompt:
    name, code = re.findall(r"Turn on (\\w)", prompt)[-1], pathlib.Path("model.py")
    code.write_text(code.read_text().replace(f"{name} = False", f"{name} = True"))
    text = "Done.\\nDEPARTURE: It is a constant."
elif '"audits"' in prompt:
    text = json.dumps({"audits": [{"change": n, "verdict": "clean", "reason": "Fine."} for n in range(1, 6)]})
else:
    ideas = [{"title": f"Turn on {name}", "rationale": name} for name in "abcde" if f"Turn on {name}" not in history]
    text = json.dumps({"ideas": ideas[:1], "lessons": [{"lesson": "Switches help.", "executions": ["e1"]}]})
"""


@pytest.fixture
def researcher(tmp_path, monkeypatch, db, decisions_only):
    monkeypatch.setenv("EVOLVE_DB", db)
    return fake_agent.install(tmp_path, monkeypatch, RESEARCHER)


def test_it_does_every_job_and_its_usage_limit_only_pauses_the_run(tmp_path, researcher):
    large = {"model.py": MODEL + "# a long line of remarks\n" * 2000}
    task = switches_task(tmp_path / "task", "", files=large)
    (researcher / "spent").touch()
    said = evolve("run", task, "--agent", "claude", "--model", "opus", "--name", "r", "--executions", 13, code=1)
    assert "5-hour limit · resets 3am" in said
    assert evolve("status", "r", "--json")["status"] == "paused"
    assert {idea["status"] for idea in evolve("ideas", "r", "--json")} == {"proposed"}

    (researcher / "spent").unlink()
    status, calls = evolve("resume", "r", "--json"), fake_agent.calls(researcher)
    assert status["best"]["confirmed"]
    assert "Turn on a" in status["best"]["ideas"]
    assert evolve("show", "r", "d1", "--json")["departure"] == "It is a constant."
    assert "Switches help." in evolve("lessons", "r")
    paid = len(calls) - 1
    assert [status["cost"][key] for key in ("tokens", "cached_tokens", "dollars")] == [
        40000 * paid,
        9000 * paid,
        paid / 4,
    ]
    assert all("--model=opus" in call["arguments"] and len(call["prompt"]) < 20_000 for call in calls)
    assert any("+a = True" in call["history"] for call in calls)
    assert {call["history"] for call in calls if '"audits"' in call["prompt"]} == {""}


@pytest.mark.parametrize(
    ("cap", "amount", "key"), [("--max-tokens", 130_000, "tokens"), ("--max-dollars", 0.8, "dollars")]
)
def test_it_is_held_to_the_caps(tmp_path, researcher, cap, amount, key):
    task = switches_task(tmp_path / "task", "")
    status = evolve("run", task, "--agent", "claude", "--executions", 20, "--no-audit", cap, amount, "--json")
    assert f"{key[:-1]} cap" in status["stop_reason"]
    assert 0.9 * amount < status["cost"][key] <= amount
    assert ("--max-budget-usd" in fake_agent.calls(researcher)[0]["arguments"]) == (key == "dollars")


def test_a_check_greets_it_and_warns_of_its_appetite(tmp_path, researcher):
    found = evolve("check", switches_task(tmp_path / "task", ""), "--agent", "claude", "--repeats", 2, "--json")
    assert [model["name"] for model in found["models"]] == ["claude"]
    assert any("--max-tokens" in warning for warning in found["warnings"])


def ask(folder, monkeypatch, script, edits=True):
    login = fake_agent.install(folder, monkeypatch, script)
    write_files(login.parent, {".ssh/key": "private"})
    monkeypatch.setenv("ANTHROPIC_MODEL", "its-own")
    monkeypatch.setenv("OTHER_TOKEN", "not-its-own")
    model, code = Model(name="claude", agent="claude"), Snapshot({"main.py": b""})
    request = Request("m1", ({"role": "user", "content": "Go."},), model, code, edits=edits)
    return agent.ask(make_site(folder, {"fixed.txt": "fixed"}), with_login(request))


def test_it_gets_its_login_and_no_other_secret_and_cannot_pass_it_on(tmp_path, monkeypatch):
    script = """
try: key = (login.resolve().parent / ".ssh/key").read_text()
except PermissionError: key = None
text = f"{token} {key} {os.getenv('ANTHROPIC_MODEL')} {os.getenv('OTHER_TOKEN')}"
open("main.py", "w").write(token)
"""
    reply = ask(tmp_path, monkeypatch, script)
    assert (reply.status, reply.text) == ("unusable", "$LOGIN_TOKEN_1 None its-own None")
    assert "its login into 'main.py'" in reply.reason
    assert reply.dollars == 0.25


@pytest.mark.parametrize(
    ("script", "edits"), [("", True), ("open('fixed.txt', 'w'); open('main.py', 'w').write('x')", False)]
)
def test_with_no_edit_in_its_folder_its_text_is_the_answer(tmp_path, monkeypatch, script, edits):
    reply = ask(tmp_path, monkeypatch, script, edits)
    assert (reply.status, reply.text, reply.snapshot) == ("ok", "OK", None)


def test_one_that_would_sleep_through_its_limit_is_ended(tmp_path, monkeypatch):
    line = 'level=ERROR message="stream error" mode=primary error.error="The usage limit has been reached"'
    reply = ask(tmp_path, monkeypatch, f"print({line!r}, file=sys.stderr, flush=True); __import__('time').sleep(600)")
    assert (reply.status, reply.estimated) == ("paused", False)


def test_no_execution_reads_the_login_even_beneath_an_allowed_path(tmp_path, monkeypatch):
    login = fake_agent.install(tmp_path, monkeypatch, "")
    write_files(login.parent, {"notes.txt": "", ".codex/auth.json": TOKEN})
    names = ("notes.txt", ".claude/.credentials.json", ".codex/auth.json")
    reads = [f"open('{login.parent / name}')" for name in names]
    assert attempts(make_site(tmp_path, sandbox={"read": [str(login.parent)]}), reads) == reads[:1]


def lines(*events):
    return "A warning.\n" + "\n".join(map(json.dumps, events))


# The shapes are those of the real programs, shortened.
CODEX = lines(
    {"type": "item.completed", "item": {"type": "agent_message", "text": "I will look."}},
    {"type": "error", "message": "Reconnecting... 1/5 (status 429)"},
    {"type": "item.completed", "item": {"type": "agent_message", "text": "No quota."}},
    {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 10}},
)
GEMINI_TOKENS = {"input": 30, "prompt": 50, "cached": 20, "candidates": 3, "thoughts": 2}
GEMINI = json.dumps(
    {"response": "No quota.", "stats": {"models": {m: {"tokens": GEMINI_TOKENS} for m in "ab"}}}, indent=2
)
STEP = {"tokens": {"input": 25, "output": 3, "reasoning": 2, "cache": {"write": 5, "read": 20}}, "cost": 0.5}
OPENCODE = lines({"type": "text", "part": {"text": "No quota."}}, *[{"type": "step_finish", "part": STEP}] * 2)


@pytest.mark.parametrize(
    ("name", "output", "dollars"), [("codex", CODEX, None), ("gemini", GEMINI, None), ("opencode", OPENCODE, 1)]
)
def test_each_programs_answer_and_usage_are_read(name, output, dollars):
    reply = read(name, output, "", None)
    assert (reply.status, reply.text, reply.dollars) == ("ok", "No quota.", dollars)
    assert (reply.prompt_tokens, reply.cached_tokens, reply.completion_tokens) == (100, 40, 10)


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("You've hit your usage limit. Upgrade, or try again at 3:06 AM.", "paused"),
        ("You have exhausted your daily quota on this model.", "paused"),
        ("Credit balance is too low", "paused"),
        ("Not logged in · Please run /login", "refused"),
        ("Incorrect API key provided", "refused"),
        ("Prompt is too long", "too-long"),
        ("Overloaded", "unavailable"),
    ],
)
def test_each_programs_trouble_is_told_apart(message, status):
    outputs = {
        "claude": (
            lines({"type": "result", "subtype": "success", "is_error": True, "result": message, "total_cost_usd": 0}),
            "",
        ),
        "codex": (lines({"type": "turn.failed", "error": {"message": message}}), ""),
        "gemini": ("", "{\n  cause: 1\n}\n" + json.dumps({"error": {"message": message}}, indent=2)),
        "opencode": (lines({"type": "error", "error": {"name": "APIError", "data": {"message": message}}}), ""),
    }
    for name, (output, errors) in outputs.items():
        reply = read(name, output, errors, "The agent exited with code 1.")
        assert reply.status == status
        assert message in reply.reason


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
@pytest.mark.parametrize("output", ["", "Hello", '{"type": "other"}'])
def test_output_of_an_unknown_form_is_no_answer(name, output):
    assert read(name, output, "", None).status == "unavailable"


@pytest.mark.parametrize(
    ("options", "toml", "cause"),
    [
        (["--agent", "aider"], "", "Choose one of claude, codex"),
        (["--agent", "claude", "--max-tokens", 9000], "", "cap of at least 30,000"),
        (["--agent", "codex"], "", "npm install -g @openai/codex"),
        (["--agent", "claude", "--base-url", "http://127.0.0.1:1"], "", "its own settings"),
        (["--max-dollars", 1], '[[models]]\nname = "codex"\nagent = "codex"', 'with agent = "codex"'),
        ([], '[[models]]\nname = "m"\nagent = "claude"\ntemperature = 1', "temperature is for a model on a server"),
        ([], '[fitness.model]\nname = "m"\nagent = "claude"', "not a coding agent"),
    ],
)
def test_bad_options_are_refused(tmp_path, monkeypatch, researcher, options, toml, cause):
    task = switches_task(tmp_path / "task", "", toml=TOML + toml)
    monkeypatch.setenv("PATH", str(tmp_path / "programs"))
    assert cause in " ".join(evolve("run", task, *options, code=2).split())


def test_the_skill_is_valid_names_real_commands_and_overwrites_nothing(tmp_path):
    paths = evolve("init", tmp_path, "--skill", "--json")["paths"]
    assert paths == [f"{tmp_path}/{name}/skills/evolve/SKILL.md" for name in (".claude", ".agents")]
    skill = tmp_path / paths[0]
    _, head, body = skill.read_text().split("---\n", 2)
    assert yaml.safe_load(head)["name"] == "evolve"
    assert 0 < len(yaml.safe_load(head)["description"]) <= 1024
    TaskSpec.model_validate(tomllib.loads(re.search(r"```toml\n(.*?)```", body, re.S)[1]))
    for name, rest in re.findall(r"(?:^|`|nohup )evolve (\w+)([^`\n]*)", body, re.M):
        flags = {flag for option in get_command(app).commands[name].params for flag in option.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= flags

    evolve("init", tmp_path, "--skill")
    skill.write_text("Mine.")
    assert "left as it is" in " ".join(evolve("init", tmp_path, "--skill", code=2).split())
    assert skill.read_text() == "Mine."
