"""Lends the user's login to a coding agent, whose own home folder is a scratch one."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evolve.evaluators.execution import runtime
from evolve.evaluators.execution.access import Rules
from evolve.evaluators.sandbox import landlock
from evolve.llm import agents

_KEYCHAINS = "Library/Keychains"  # on macOS
_FILES_TO_READ = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GOOGLE_APPLICATION_CREDENTIALS")
_WITH_TOKENS = (".credentials.json", "auth.json", "oauth_creds.json", ".env")
_TOKEN = re.compile(r"(?=[\w.-]*\d)[\w.-]{40,}")


def lend(agent: str, variables: Mapping[str, str], home: Path, confined: bool) -> tuple[dict[str, str], Rules]:
    """Put the login into `home`. Returns the agent's variables, and the rules that open its login and its program.

    A token is linked and never copied, because one that the agent renews makes the user's old one worthless.
    """
    program, logins = agents.PROGRAMS[agent], agents.logins(agent, variables)
    given = {name: value for name, value in variables.items() if name != "HOME"} | dict(program.own_variables)
    users_home = Path(variables.get("HOME") or Path.home())
    rules = [(os.path.realpath(path), landlock.READ) for path in _needed(agent, variables)]
    if program.parts and confined:
        (home / program.login[0]).mkdir()
        for name, rewrites in program.parts.items():
            if (path := (logins[-1] / name).resolve()).exists():
                (home / program.login[0] / name).symlink_to(path)
                rules.append((str(path), landlock.OVERWRITE if rewrites else landlock.READ))
        return {name: value for name, value in given.items() if name not in program.moved_by}, tuple(rules)
    for path in filter(Path.exists, [*logins, users_home / _KEYCHAINS]):
        rules.append((os.path.realpath(path), landlock.WRITE if path.is_dir() else landlock.READ))
        if path.is_relative_to(users_home) and not os.path.lexists(place := home / path.relative_to(users_home)):
            place.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                place.symlink_to(path)
            else:
                shutil.copy(path, place)
    return given, tuple(rules)


def tokens(agent: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The tokens in the login's files, each under a name that marks it as a secret."""
    found = []
    for file in (folder / name for folder in agents.logins(agent, variables) for name in _WITH_TOKENS):
        with suppress(OSError):
            found += _TOKEN.findall(file.read_text(errors="replace"))
    return {f"LOGIN_TOKEN_{place}": token for place, token in enumerate(found, 1)}


def _needed(agent: str, variables: Mapping[str, str]) -> Iterator[Path]:
    program = Path(agents.find(agent, variables)).resolve()
    yield program
    yield from (folder for folder in program.parents if folder.name == "node_modules")
    if program.parent.name == "bin":
        yield from runtime.installation(program.parent)
    yield from (Path(variables[name]) for name in _FILES_TO_READ if variables.get(name))
