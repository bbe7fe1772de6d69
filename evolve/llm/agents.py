"""The coding agents that can stand in for a model: how each is started, and where it keeps its user's login."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from evolve.core.settings import KEY_VARIABLE, Model
from evolve.errors import InputError

_COMMON_VARIABLES = ("HOME", "PATH", "*_PROXY", "*_proxy", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS")
_NO_COMMANDS = json.dumps(dict.fromkeys(("bash", "webfetch", "websearch", "external_directory", "question"), "deny"))


@dataclass(frozen=True)
class AgentProgram:
    """It reads the prompt from its standard input, works in the current folder, and prints JSON."""

    package: str  # on npm
    arguments: tuple[str, ...]
    login: tuple[str, ...]  # its files and folders in the user's home
    variables: tuple[str, ...]  # globs for those of the user's variables that it gets
    moved_by: tuple[str, ...] = ()  # those among them that name another place for its login
    # An agent that runs commands is lent only these files of its folder, each with whether it may rewrite it.
    parts: Mapping[str, bool] = field(default_factory=dict)
    confined: tuple[str, ...] = ()  # further arguments inside our sandbox
    unconfined: tuple[str, ...] = ()  # and on a node that has none
    own_variables: Mapping[str, str] = field(default_factory=dict)
    effort: tuple[str, ...] = ()  # the arguments that set the reasoning effort
    dollar_limit: str | None = None  # the flag that makes it stop at a cost
    reports_cost: bool = False


PROGRAMS = {
    "claude": AgentProgram(
        "@anthropic-ai/claude-code",
        (
            *("--print", "--output-format", "json", "--no-session-persistence", "--permission-mode", "acceptEdits"),
            *("--tools", "Read,Glob,Grep,Edit,Write", "--strict-mcp-config", "--settings", '{"disableAllHooks":true}'),
        ),
        login=(".claude", ".claude.json"),
        variables=("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "AWS_*"),
        moved_by=("CLAUDE_CONFIG_DIR",),
        own_variables={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"},
        effort=("--effort", "{}"),
        dollar_limit="--max-budget-usd",
        reports_cost=True,
    ),
    "codex": AgentProgram(
        "@openai/codex",
        ("exec", "--json", "--ephemeral", "--skip-git-repo-check"),
        # Codex's own sandbox cannot start inside another, and without it Codex would refuse every command and edit.
        confined=("--sandbox", "danger-full-access"),
        unconfined=("--sandbox", "workspace-write"),
        login=(".codex",),
        variables=("CODEX_API_KEY", "OPENAI_API_KEY"),
        moved_by=("CODEX_HOME",),
        parts={"auth.json": True, "config.toml": False},
        effort=("--config", "model_reasoning_effort={}"),
    ),
    "gemini": AgentProgram(
        "@google/gemini-cli",
        ("--output-format", "json", "--approval-mode", "auto_edit", "--skip-trust", "--extensions", "none"),
        login=(".gemini",),
        variables=("GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_*"),
    ),
    "opencode": AgentProgram(
        "opencode-ai",
        ("run", "--format", "json", "--title", "evolve", "--print-logs", "--log-level", "ERROR"),
        login=(".local/share/opencode", ".local/state/opencode", ".config/opencode", ".cache/opencode"),
        variables=("*_API_KEY", "OPENCODE_CONFIG_CONTENT"),
        own_variables={"OPENCODE_PERMISSION": _NO_COMMANDS, "OPENCODE_DISABLE_AUTOUPDATE": "1"},
        effort=("--variant", "{}"),
        reports_cost=True,
    ),
}


def users_variables(model: Model) -> dict[str, str]:
    """Those of this process's variables that the agent needs in order to start and to log in."""
    program = PROGRAMS[model.agent or ""]
    globs = {*_COMMON_VARIABLES, *program.variables, *program.moved_by, *({model.key_variable} - {KEY_VARIABLE})}
    return {name: value for name, value in os.environ.items() if any(fnmatchcase(name, glob) for glob in globs)}


def find(agent: str, variables: Mapping[str, str]) -> str:
    """The path of the agent's program. Raises `InputError` if it is not installed."""
    if path := shutil.which(agent, path=variables.get("PATH")):
        return os.path.abspath(path)
    raise InputError(
        f"There is no program {agent!r} on the PATH. Install it with `npm install -g {PROGRAMS[agent].package}`, "
        "and start it once to log in."
    )


def command(model: Model, variables: Mapping[str, str], most_dollars: float | None, confined: bool) -> list[str]:
    agent = model.agent or ""
    program = PROGRAMS[agent]
    words = [find(agent, variables), *program.arguments, *(program.confined if confined else program.unconfined)]
    if model.name != agent:
        words.append(f"--model={model.name}")
    if model.reasoning_effort:
        words += [word.format(model.reasoning_effort) for word in program.effort]
    if most_dollars and program.dollar_limit:
        words += [program.dollar_limit, f"{most_dollars:.6f}"]
    return words


def logins(agent: str, variables: Mapping[str, str]) -> list[Path]:
    """Every place where the agent may keep the login of the user who has these variables."""
    program, home = PROGRAMS[agent], Path(variables.get("HOME") or Path.home())
    moved = (Path(variables[name]) for name in program.moved_by if variables.get(name))
    return [*(home / name for name in program.login), *moved]
