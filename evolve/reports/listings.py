"""A run's ideas and executions, and a database's runs, as lists of documents."""

from collections import defaultdict
from dataclasses import dataclass, fields
from typing import get_args

from evolve.core.records import Credit, Execution, IdeaStatus
from evolve.core.view import LedgerView
from evolve.errors import InputError, nearest
from evolve.reports import tries
from evolve.reports.documents import Document, credit_fields, title_fields
from evolve.reports.fates import TONES, Fates
from evolve.reports.summary import summary
from evolve.store.queries import RunReader
from evolve.store.run import StoredRun
from evolve.store.store import Store


@dataclass(frozen=True)
class IdeaFilter:
    """Conditions that an idea must all meet. Text is matched literally, in any letter case.

    The filter runs in Python, since SQLite and PostgreSQL fold case differently outside ASCII.
    """

    text: str | None = None  # part of the title or the rationale
    source: str | None = None
    status: str | None = None
    min_effect: float | None = None
    max_effect: float | None = None
    fate: str | None = None

    def __post_init__(self) -> None:
        for name, given, known in (("status", self.status, get_args(IdeaStatus)), ("fate", self.fate, tuple(TONES))):
            if given is not None and given not in known:
                hint = " That is a fate: use --fate." if given in TONES else nearest(given, known)
                raise InputError(f"An idea's {name} is one of {', '.join(known)}, not {given!r}.{hint}")

    def admits(self, idea: Document) -> bool:
        effect = idea["effect"]
        return (
            (self.text is None or any(self.text.casefold() in idea[key].casefold() for key in ("title", "rationale")))
            and (self.source is None or self.source.casefold() == idea["source"].casefold())
            and self.status in (None, idea["status"])
            and self.fate in (None, idea["fate"])
            and (self.min_effect is None or (effect is not None and effect >= self.min_effect))
            and (self.max_effect is None or (effect is not None and effect <= self.max_effect))
        )


def ideas(store: Store, run: StoredRun, only: IdeaFilter | None = None) -> list[Document]:
    """The run's ideas, or those that pass the filter, oldest first."""
    with store.read(run) as reader:
        found = idea_documents(reader)
    return found if only is None else list(filter(only.admits, found))


def executions(store: Store, run: StoredRun) -> list[Document]:
    """The run's executions, oldest first, unfinished ones included."""
    with store.read(run) as reader:
        return execution_documents(reader, reader.every(Execution))


def runs(store: Store, only: str | None = None) -> list[Document]:
    """A short summary of each run in the database, or of the named one, oldest first."""
    listed = []
    for run in store.runs() if only is None else [store.run(only)]:
        overview = summary(store, run)
        own = {key: overview[key] for key in ("run", "task", "status", "executions", "metric")}
        best = {key: overview["best"][key] for key in ("score", "gain", "interval", "confirmed")}
        listed.append(
            own
            | best
            | {"created_at": run.created_at, "caveats": overview["best"]["caveats"], "phase": overview["phase"]}
        )
    return listed


def execution_documents(reader: RunReader, found: list[Execution]) -> list[Document]:
    carried = reader.titles(execution.candidate for execution in found)
    titles = {candidate: title_fields(ideas) for candidate, ideas in carried.items()}
    names = [field.name for field in fields(Execution)]
    return [
        {"id": execution.id, "candidate": execution.candidate, "ideas": titles[execution.candidate]["ideas"]}
        | {name: getattr(execution, name) for name in names}
        | {"as_run": titles[execution.candidate]["as_run"]}
        for execution in found
    ]


def idea_documents(reader: RunReader, ledger: LedgerView | None = None) -> list[Document]:
    """`ledger` spares reading the run's records again. It may be a little older than `reader`."""
    ledger = ledger or reader.ledger()
    edits, fates = ledger.edits, Fates(ledger, reader.run)
    credits = {credit.id: credit for credit in reader.every(Credit)}
    predictions = {prediction.id: prediction.effect for prediction in ledger.predictions.values()}
    winner = ledger.candidates[reader.run.verdict.candidate]
    winning = {edits[edit].idea: edits[edit].knobs for edit in winner.edits}
    failures = tries.failures(reader, edits)
    departures: dict[str, dict[str, None]] = defaultdict(dict)
    for edit in edits.values():
        if edit.departure:
            departures[edit.idea][edit.departure] = None
    listed = [
        {
            "id": idea.id,
            "title": idea.title,
            "source": idea.source,
            **credit_fields(credits.get(idea.id)),
            "status": idea.status,
            "reason": idea.reason or failures.get(idea.id),
            "in_winner": idea.id in winning,
            "knobs": winning.get(idea.id, {}),
            "origin": idea.origin,
            "parents": list(idea.parents),
            "rationale": idea.rationale,
            "forecast": {"gain": idea.expected_gain, "chance": idea.chance},
            "proxy_scored": idea.status == "filtered",
            "predicted_effect": predictions.get(idea.id),
            "departures": list(departures[idea.id]),
        }
        for idea in ledger.ideas.values()
    ]
    return [idea | fates.of(idea)._asdict() for idea in listed]
