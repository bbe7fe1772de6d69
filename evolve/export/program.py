"""All that an export needs to know of one candidate."""

from dataclasses import dataclass

from evolve.core.records import BASELINE, Candidate, Edit, Execution, Idea
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line
from evolve.reports import wording
from evolve.reports.caveats import caveats
from evolve.reports.documents import Document
from evolve.reports.summary import changes, summary
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun
from evolve.store.store import Store
from evolve.task.task import Task


@dataclass(frozen=True)
class Step:
    """One idea, as the candidate carries it."""

    idea: Idea
    edit: Edit
    before: Snapshot
    after: Snapshot
    effect: str  # in words
    share: str | None  # in words; only the winner's ideas have one

    @property
    def title(self) -> str:
        return wording.titled(self.idea.title, self.edit.knobs)


@dataclass(frozen=True)
class Exported:
    run: str
    task: Task
    candidate: str
    baseline: Snapshot
    snapshot: Snapshot
    steps: list[Step]
    confirmed: bool
    finding: str  # what was shown of this candidate, in words
    caveats: list[str]
    advice: list[str]  # sentences that tell the user how to get a simpler winner
    kept: dict[str, bytes]
    kept_from: Execution | None

    def account(self) -> list[str]:
        """The verdict as lines of plain text, to travel with the code."""
        ideas = (f"- {step.title}" + (f": {step.share}" if step.share else "") for step in self.steps)
        caveats = (f"Caveat: {caveat}" for caveat in self.caveats)
        return [
            one_line(line)
            for line in (f"Candidate {self.candidate} of run {self.run}.", self.finding, *caveats, *ideas)
        ]


def read_program(store: Store, run: StoredRun, candidate: str | None = None) -> Exported:
    """Read the run's winner, or `candidate` if one is named."""
    overview = summary(store, run)
    with store.read(run) as reader:
        chosen = reader.one(Candidate, run.verdict.candidate if candidate is None else candidate)
        snapshot, steps = reader.snapshot(chosen.snapshot), _steps(reader, chosen, wording.total(overview["best"]))
        doubts = caveats(reader, chosen)
        source = _best_with_kept_files(reader, chosen)
    task = store.task(run)
    confirmed, finding = _evidence(overview, chosen.id)
    advice = _advice(overview) if chosen.id == overview["best"]["candidate"] else []
    kept = store.kept(run, source.id) if source else {}
    return Exported(
        run.name, task, chosen.id, task.baseline, snapshot, steps, confirmed, finding, doubts, advice, kept, source
    )


def _steps(reader: RunReader, candidate: Candidate, total: str) -> list[Step]:
    carried, listed = reader.carried([candidate]), changes(reader, candidate)
    shares = wording.shares(listed)
    steps = []
    for place, change in enumerate(listed):
        edit, idea = carried[candidate.edits[place]]
        before, after = reader.snapshot(edit.before), reader.snapshot(edit.after)
        share = f"{shares[place]} of {total} of {shares[-1]}" if shares else None
        steps.append(Step(idea, edit, before, after, wording.effect(change), share))
    return steps


def _best_with_kept_files(reader: RunReader, candidate: Candidate) -> Execution | None:
    """Of the candidate's full executions that kept files, the one with the best score."""
    keeping = reader.executions_with_kept_files()
    objective = reader.run.spec.fitness.objectives[0]
    eligible = (execution for execution in reader.successes(candidate.id) if execution.id in keeping)
    return max(eligible, key=lambda execution: objective.sign * execution.metrics[objective.name], default=None)


def _evidence(overview: Document, candidate: str) -> tuple[bool, str]:
    """Whether this candidate's own gain is confirmed, and a sentence that says what was shown of it."""
    simpler, winner = overview["simpler"], overview["best"]["candidate"]
    if candidate == winner:
        return overview["best"]["confirmed"], wording.finding(overview)
    if candidate == BASELINE:
        return False, f"{candidate} is the baseline; the run's best candidate is {winner}."
    if simpler and simpler["candidate"] == candidate and simpler["gain"] is not None:
        gain = wording.measured(simpler["gain"], simpler["interval"])
        if simpler["interval"][0] > 0:
            return True, f"{candidate} is the simpler winner, with a gain of {gain}."
        return False, f"No gain was shown for {candidate}, the simpler winner: it measured {gain}."
    return False, f"No gain was shown for {candidate}: fresh seeds are spent on the best candidate, which is {winner}."


def _advice(overview: Document) -> list[str]:
    carried = overview["best"]["changes"]
    if simpler := overview["simpler"]:
        keeps = f"{len(simpler['ideas'])} of these {len(carried)} ideas"
        return [f"A simpler winner keeps {keeps}. To export it, add --candidate {simpler['candidate']}."]
    doubtful = sum(change["interval"] is not None and change["interval"][0] <= 0 for change in carried)
    can_ablate = overview["best"]["confirmed"] and not overview["manual"] and "ablation" not in overview["by_purpose"]
    if doubtful and len(carried) > 1 and can_ablate:
        return [f"{doubtful} of its {len(carried)} ideas may do nothing. `evolve ablate` looks for a simpler winner."]
    return []
