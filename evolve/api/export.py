"""Hands a run's code back to the user. docs/export.md describes the result."""

from pathlib import Path
from typing import Any

from evolve.api.files import write_file
from evolve.core.patch import unified_diff
from evolve.errors import InputError
from evolve.export.branch import write_branch
from evolve.export.folder import write_folder
from evolve.export.program import read_program
from evolve.store.store import Store


def export(
    name: str,
    to: str | Path | None = None,
    *,
    patch: str | Path | None = None,
    branch: str | None = None,
    repo: str | Path | None = None,
    candidate: str | None = None,
    db: str | None = None,
) -> dict[str, Any]:
    """Write the winner, or `candidate`, to exactly one of a folder, a patch and a branch."""
    if [to, patch, branch].count(None) != 2:
        raise InputError("Give exactly one of --to DIR, --patch FILE and --branch NAME.")
    if repo is not None and branch is None:
        raise InputError("--repo goes with --branch.")
    with Store(db) as store:
        program = read_program(store, store.run(name), candidate)
    if to is not None:
        written = write_folder(program, Path(to).expanduser())
    elif branch is not None:
        written = write_branch(program, branch, None if repo is None else Path(repo).expanduser())
    else:
        path = Path(patch or "").expanduser()
        diff = unified_diff(program.baseline, program.snapshot)
        header = "".join(f"# {line}\n" for line in program.account())  # `patch` and `git apply` skip these lines
        write_file(path, diff and header.encode() + diff, replace=False)
        written = {"patch": str(path), "notes": []}
    return {
        "run": name,
        "candidate": program.candidate,
        "ideas": [step.idea.title for step in program.steps],
        "changed": program.baseline.differences(program.snapshot),
        "confirmed": program.confirmed,
        "finding": program.finding,
        "caveats": program.caveats,
        **written,
        "notes": [*written["notes"], *program.advice],
    }
