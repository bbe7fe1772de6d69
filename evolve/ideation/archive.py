"""The run's history as files, in which a coding agent can look up what its prompt has no room for."""

from itertools import islice

from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, Idea
from evolve.ideation.findings import Findings

MOST_FILES = 300


class Archive:
    """It tells no more of an idea than a prompt may: nothing of confirmation, held-out data or a judge's output."""

    def __init__(self, ledger: Ledger, findings: Findings) -> None:
        self._ledger, self._findings = ledger, findings
        self._written: dict[str, tuple[object, str]] = {}  # each idea's text, with the state that it describes

    def files(self) -> dict[str, str]:
        latest = islice(reversed(self._ledger.ideas.values()), MOST_FILES)
        self._written = {idea.id: self._entry(idea) for idea in latest if idea.status not in BARRED}
        return {f"{idea}.md": text for idea, (_, text) in self._written.items()}

    def _entry(self, idea: Idea) -> tuple[object, str]:
        ledger = self._ledger
        carriers = ledger.tries_of(idea.id)
        state = idea.status, [execution.status for each in carriers for execution in ledger.executions_of(each.id)]
        known = self._written.get(idea.id)
        return known if known and known[0] == state else (state, self._findings.accounts.in_full(idea) + "\n")
