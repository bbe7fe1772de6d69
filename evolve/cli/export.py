"""`evolve export`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from evolve.cli.common import Db, Json, RunName, emit, say
from evolve.cli.summary import paragraph, show_caveats
from evolve.reports.wording import count


def export(
    run: RunName,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the whole task to a new or empty folder.")
    ] = None,
    patch: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a patch against the baseline.")] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Make a git branch, one commit an idea.")] = None,
    repo: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The branch's repository. Default: the task's.")
    ] = None,
    candidate: Annotated[str | None, typer.Option(metavar="ID", help="Another candidate than the winner.")] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Write out the winner's code, as a folder, a patch or a git branch. Nothing is overwritten."""
    from evolve.api.export import export

    emit(export(run, to, patch=patch, branch=branch, repo=repo, candidate=candidate, db=db), as_json, _show)


def _show(document: dict[str, Any]) -> None:
    size = f"{count(len(document['ideas']), 'idea')}, {count(len(document['changed']), 'changed file')}"
    what = f"{document['candidate']} ({size})"
    if "branch" in document:
        commits = count(len(document["commits"]), "commit")
        say(f"Wrote {what} as {commits} on the new branch {document['branch']} in {document['repo']}.")
    else:
        say(f"Wrote {what} to {document.get('folder') or document['patch']}.")
    paragraph(document["finding"])
    show_caveats(document["caveats"])
    for line in document["notes"]:
        paragraph(line)
    if document["changed"] and "branch" in document:
        say(f"To merge it: git merge {shlex.quote(document['branch'])}")
    elif document["changed"] and "patch" in document:
        patch = shlex.quote(str(Path(document["patch"]).absolute()))
        say(f"To apply it, in the task's folder: patch -p1 --binary < {patch}")
