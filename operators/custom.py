"""Calls a user's own operator, and checks what it returns. docs/plugins.md describes such operators."""

from collections.abc import Mapping

from evolve.core.jobs import Operation, Reply
from evolve.core.snapshot import Snapshot
from evolve.evaluators.execution.site import Site
from evolve.task.functions import load_function


def operate(site: Site, operation: Operation) -> Reply:
    """The reply's text is the title that the operator gave, if any. An exception makes the reply "refused"."""
    place, snapshot = operation.operator, operation.snapshot
    try:
        operator = load_function(f"operator{place}", site.spec.plugins.operators[place], site.functions, site.folder)
        files = {path: content.decode(errors="surrogateescape") for path, content in snapshot.files.items()}
        return _reply(operator(files, operation.seed), snapshot)
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code may raise anything
        return Reply("refused", reason=f"{type(error).__name__}: {error}")


def _reply(result: object, snapshot: Snapshot) -> Reply:
    if result is None:
        return Reply("unusable", reason="It had nothing to offer.")
    title, files = result if isinstance(result, tuple) and len(result) == 2 else ("", result)
    if not isinstance(files, Mapping) or not all(isinstance(text, str) for text in (title, *files, *files.values())):
        raise TypeError("an operator returns {path: text}, (title, {path: text}) or None")
    changes = {path: text.encode(errors="surrogateescape") for path, text in files.items()}
    return Reply("ok", title, snapshot=snapshot.changed(changes))
