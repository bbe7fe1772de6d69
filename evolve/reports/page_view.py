"""A run as it was read at one time, from which every part of the page is made."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from evolve.core.attempts import FULL_PURPOSES
from evolve.core.ledger import Ledger
from evolve.core.objectives import Objective
from evolve.core.records import BASELINE, CRASHED
from evolve.core.stats import capped
from evolve.core.text import one_line
from evolve.evaluators.scores.series import CURVE_POINTS, thinned
from evolve.reports import listings, wording
from evolve.reports.documents import Document, added_and_dropped
from evolve.reports.summary import summary
from evolve.store.run import StoredRun
from evolve.store.store import Store

_FINDINGS = {
    "clean": "Audit: clean (model-labelled).",
    "flagged": "The audit flagged {what} (model-labelled): {reason}",
    "cleared": "A person cleared the audit's flag on {what}. Its reason was (model-labelled): {reason}",
    "unusable": "The audit gave no usable answer, so the rules were not checked. {reason}",
}


@dataclass(frozen=True)
class View:
    run: StoredRun
    summary: Document
    ideas: dict[str, Document]
    ledger: Ledger

    @classmethod
    def read(cls, store: Store, name: str) -> "View":
        """Read the named run. The view fetches snapshots and logs on demand, so the store must stay open."""
        run = store.run(name)
        # A live run gains records between these reads. In this order, the ledger has all that the summary refers to.
        overview, ledger = summary(store, run), store.ledger(run)
        with store.read(run) as reader:
            return cls(run, overview, {idea["id"]: idea for idea in listings.idea_documents(reader, ledger)}, ledger)

    @property
    def objective(self) -> Objective:
        return self.run.spec.fitness.objectives[0]

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """The mean of each objective, for each candidate that has a successful full execution."""
        scores = {}
        for candidate in self.ledger.candidates:
            ran = [e for e in self.ledger.executions_of(candidate) if e.status == "ok" and e.purpose in FULL_PURPOSES]
            if ran:
                names = (objective.name for objective in self.run.spec.fitness.objectives)
                scores[candidate] = {name: fmean(capped(e.metrics[name]) for e in ran) for name in names}
        return scores

    @cached_property
    def noises(self) -> dict[str, float | None]:
        """By objective: a scale of its noise, for rounding. `None` where that is not known."""
        unknown = dict.fromkeys(objective.name for objective in self.run.spec.fitness.objectives)
        measured = {gain.metric: wording.reach(gain.interval) for gain in self.run.verdict.gains}
        return unknown | measured | {self.objective.name: self.run.verdict.noise}

    @cached_property
    def ancestry(self) -> set[str]:
        """The best candidate and all its ancestors."""
        found = {self.run.verdict.candidate, BASELINE}
        for candidate in reversed(self.ledger.candidates.values()):
            if candidate.id in found:
                found.update(candidate.parents)
        return found

    def failure(self, candidate: str) -> str | None:
        """The reason for a candidate's latest failure, or `None` if it has a score or never failed."""
        failed = [e for e in self.ledger.executions_of(candidate) if e.status in CRASHED]
        return failed[-1].reason or failed[-1].status if failed and candidate not in self.scores else None

    def changes(self, candidate: str) -> tuple[list[str], list[str]]:
        """The ideas that a candidate adds or changes, and those that it drops, against its first parent."""
        own = self.ledger.candidates[candidate]
        inherited = self.ledger.candidates[own.parents[0]].edits if own.parents else ()
        edits = self.ledger.edits
        added, dropped = added_and_dropped(own.edits, inherited, lambda edit: edits[edit].idea)
        return [edits[edit].idea for edit in added], [edits[edit].idea for edit in dropped]

    def carried(self, candidate: str) -> list[tuple[str, str]]:
        """The id of each of a candidate's ideas, and its title with the tuned values. Those that it adds come first."""
        added, _ = self.changes(candidate)
        edits = (self.ledger.edits[edit] for edit in reversed(self.ledger.candidates[candidate].edits))
        ordered = sorted(edits, key=lambda edit: edit.idea not in added)
        return [(edit.idea, wording.titled(self.ledger.ideas[edit.idea].title, edit.knobs)) for edit in ordered]

    def audits(self, idea: str) -> list[tuple[str, tuple[str, ...]]]:
        """What the audits of an idea's edits found, each as a sentence with the lines that it names."""
        audits = list(filter(None, (self.ledger.audits.get(edit.id) for edit in self.ledger.edits_of(idea))))
        findings = {}
        for audit in [each for each in audits if each.outcome != "clean"] or audits[-1:]:
            what = "its tuned values" if self.ledger.edits[audit.id].knobs else "it"
            findings[one_line(_FINDINGS[audit.outcome].format(what=what, reason=audit.reason or ""))] = audit.lines
        return list(findings.items())

    def breaks_a_constraint(self, candidate: str) -> bool:
        ran = (e for e in self.ledger.executions_of(candidate) if e.status == "ok" and e.purpose in FULL_PURPOSES)
        return any(self.run.spec.fitness.broken(execution.metrics) for execution in ran)

    def curve(self, execution: str, most: int = CURVE_POINTS) -> Document | None:
        """An execution's first objective at each of its reports, thinned to `most` points. `None` if it has none."""
        log = self.ledger.log(execution)
        if not log.curve:
            return None
        values = [float(f"{capped(value):.6g}") for value in thinned(list(log.curve), most)]
        return {"id": execution, "values": values, "reports": log.reports or len(log.curve)}

    def label(self, candidate: str) -> str:
        """A short label for a chart: the candidate's id, with the one idea that it adds or else how it was made."""
        added, dropped = self.changes(candidate)
        own, name = self.ledger.candidates[candidate], candidate + " [set aside]" * self.ledger.is_barred(candidate)
        if len(added) == 1 and not dropped:
            edit = next(edit for edit in map(self.ledger.edits.__getitem__, own.edits) if edit.idea == added[0])
            return f"{name}: {wording.titled(self.ledger.ideas[edit.idea].title, edit.knobs, 60)}"
        return f"{name}: {one_line(own.operator, 30)}, {wording.count(len(own.edits), 'idea')}"
