"""Writes the Agent Skill that teaches a coding agent to set a task up, run it and read the result."""

from importlib import resources
from pathlib import Path
from typing import Any

from evolve.api.files import write_file
from evolve.errors import InputError

_FOLDERS = (".claude", ".agents")  # Claude Code reads the first; Codex, Gemini CLI and opencode read the second


def write_skill(folder: Path) -> dict[str, Any]:
    """A skill of the same name that differs is never overwritten, and then nothing is written."""
    origin, text = folder.expanduser().resolve(), (resources.files("evolve.api") / "SKILL.md").read_bytes()
    if not origin.is_dir():
        raise InputError(f"{folder} is not a folder.")
    paths = [origin / name / "skills" / "evolve" / "SKILL.md" for name in _FOLDERS]
    try:
        for path in paths:
            if path.exists() and path.read_bytes() != text:
                raise InputError(f"{path} already exists, and was left as it is. Delete it to get this version's.")
        for path in paths:
            if not path.exists():
                write_file(path, text, replace=False)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from error
    return {"paths": list(map(str, paths))}
