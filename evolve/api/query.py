"""Reads stored runs. docs/lineage.md describes the results, which are those of the commands' `--json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from evolve.api import export
from evolve.errors import InputError
from evolve.reports import graph, listings
from evolve.reports.columns import flatten
from evolve.reports.compare import compare
from evolve.reports.details import details
from evolve.reports.lessons import lessons
from evolve.reports.lineage import lineage
from evolve.reports.summary import summary
from evolve.store.run import StoredRun
from evolve.store.store import Store

if TYPE_CHECKING:
    import pandas


def runs(db: str | None = None) -> list[dict[str, Any]]:
    """The database's runs, oldest first."""
    with Store(db) as store:
        return listings.runs(store)


class RunView:
    """A stored run, finished or live. Each method reads its present state, and none changes or blocks it."""

    def __init__(self, name: str, db: str | None = None) -> None:
        self.name = name
        self.db = db

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def status(self) -> dict[str, Any]:
        """What won, the evidence for it, and what the run cost."""
        with self._open() as (store, run):
            return summary(store, run)

    def ideas(
        self,
        *,
        text: str | None = None,
        source: str | None = None,
        status: str | None = None,
        fate: str | None = None,
        min_effect: float | None = None,
        max_effect: float | None = None,
    ) -> list[dict[str, Any]]:
        """The ideas that meet every given condition. `text` is sought literally in the title and the rationale."""
        only = listings.IdeaFilter(text, source, status, min_effect, max_effect, fate)
        with self._open() as (store, run):
            return listings.ideas(store, run, only)

    def executions(self) -> list[dict[str, Any]]:
        with self._open() as (store, run):
            return listings.executions(store, run)

    def lessons(self) -> list[dict[str, Any]]:
        """What the model has concluded from the executions, oldest first, with what it has since revised."""
        with self._open() as (store, run), store.read(run) as reader:
            return lessons(reader)

    def lineage(self, record: str | None = None, *, descendants: bool = False) -> dict[str, Any]:
        """The ancestors, or descendants, of an idea or a candidate; the winner's by default."""
        with self._open() as (store, run):
            return lineage(store, run, record, descendants=descendants)

    def dot(self, record: str | None = None, *, descendants: bool = False) -> str:
        """The same lineage, for Graphviz."""
        return graph.dot(self.lineage(record, descendants=descendants))

    def show(self, record: str) -> dict[str, Any]:
        """An idea, edit, candidate, execution or call in full: with its diffs, log, prompts and replies."""
        with self._open() as (store, run):
            return details(store, run, record)

    def compare(self, other: "str | RunView") -> dict[str, Any]:
        """This run beside another of the same database."""
        if isinstance(other, RunView) and other.db not in (None, self.db):
            raise InputError("Only runs of the same database can be compared.")
        with self._open() as (store, run):
            return compare(store, run, store.run(other if isinstance(other, str) else other.name))

    def frame(self, listing: Literal["ideas", "executions"] = "executions") -> "pandas.DataFrame":
        """A listing as a pandas frame, with the columns of its `--csv`."""
        if listing not in ("ideas", "executions"):
            raise InputError(f"A frame holds 'ideas' or 'executions', not {listing!r}.")
        try:
            import pandas
        except ImportError as error:
            raise InputError("A frame needs pandas. Install it with `pip install pandas`.") from error
        headers, rows = flatten(listing, self.ideas() if listing == "ideas" else self.executions())
        return pandas.DataFrame(rows, columns=headers)

    def export(
        self,
        to: str | Path | None = None,
        *,
        patch: str | Path | None = None,
        branch: str | None = None,
        repo: str | Path | None = None,
        candidate: str | None = None,
    ) -> dict[str, Any]:
        """Write the winner, or `candidate`, as a task folder, a patch or a git branch. Nothing is overwritten."""
        return export.export(self.name, to, patch=patch, branch=branch, repo=repo, candidate=candidate, db=self.db)

    @contextmanager
    def _open(self) -> Iterator[tuple[Store, StoredRun]]:
        with Store(self.db) as store:
            yield store, store.run(self.name)
