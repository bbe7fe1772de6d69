"""What a blind reviewer is shown, and the sheet on which people answer."""

import re
from dataclasses import dataclass
from pathlib import Path

from evolve.core.attempts import Attempt, attempt
from evolve.core.ledger import Ledger
from evolve.core.patch import diff_text
from evolve.core.records import HUMAN, Review
from evolve.core.snapshot import content_hash
from evolve.core.tables import read_table, to_csv
from evolve.core.text import one_line
from evolve.store.run import StoredRun
from evolve.study.gap import SCALES, Stage

LOWEST, HIGHEST = 1, 10

_MAX_TEXT = 6000  # characters of a description or a diff
_EFFECTIVENESS = {"before": "How likely is it to reach the goal?", "after": "How well did it reach the goal?"}
_RECORD_ID = r"[icde][1-9]\d*"
_OUTCOME_WORDS = (
    r"gained|scored|measured|improved|helped|worked|won|raised|lowered|failed|crashed|timed out|forecast|expected gain"
)


@dataclass(frozen=True)
class Card:
    """An idea as a reviewer sees it."""

    idea: str  # never shown: ids count up, and people's ideas come first
    code: str
    shown: dict[str, str]


def instructions(run: StoredRun, stage: Stage) -> str:
    return (
        f"The goal: {run.spec.goal}\n"
        f"Rate each scale from {LOWEST} (worst) to {HIGHEST} (best).\n"
        "novelty: How different is it from what is commonly done?\n"
        "excitement: How much would it matter to others in the field?\n"
        f"effectiveness: {_EFFECTIVENESS[stage]}\n"
        "overall: How strongly would you recommend it?"
    )


def cards(run: StoredRun, ledger: Ledger, stage: Stage) -> list[Card]:
    """Every idea but the repeats, or, after execution, every executed one. The order is shuffled, and stable."""
    sources = {idea.source for idea in ledger.ideas.values()} - {HUMAN}
    names = "|".join([_RECORD_ID, *map(re.escape, sorted(sources, key=len, reverse=True))])
    naming, telling = (re.compile(rf"(?<!\w)(?:{words})(?!\w)", re.I) for words in (names, f"{names}|{_OUTCOME_WORDS}"))
    found = []
    for idea in ledger.ideas.values():
        tried = attempt(ledger, run.spec.fitness.objectives[0], idea.id) if stage == "after" else None
        if idea.status == "repeat" or (stage == "after" and not tried):
            continue
        # A model argues from earlier results. Such a sentence gives away both its author and another idea's outcome.
        sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n", idea.rationale)
        description = " ".join(sentence for sentence in sentences if not telling.search(sentence))
        shown = {"title": one_line(naming.sub("", idea.title)), "description": one_line(description, _MAX_TEXT)}
        if tried:
            shown |= {"result": _result(run, tried), "diff": naming.sub(_keep_ids, _diff(run, ledger, tried))}
        found.append(Card(idea.id, _code(run, stage, idea.id), shown))
    return sorted(found, key=lambda card: card.code)


def sheet(run: StoredRun, stage: Stage, shown: list[Card]) -> str:
    """CSV with a row for each card, and empty cells for its scores."""
    rows: list[list[str]] = [[card.code, *card.shown.values(), *[""] * len(SCALES), ""] for card in shown]
    rows[0][-1] = instructions(run, stage)
    return to_csv(["code", *shown[0].shown, *SCALES, "instructions"], rows)


def read_sheet(path: Path, run: StoredRun, ledger: Ledger, stage: Stage, reviewer: str) -> list[Review]:
    """Every score on a filled sheet, or `InputError` for the first row that is wrong. Cells may be left blank."""
    table = read_table(path, ["code", *SCALES])
    ideas = {_code(run, stage, idea): idea for idea in ledger.ideas}
    columns = [table.numbers(scale) for scale in SCALES]
    reviews: list[Review] = []
    seen: dict[str, int] = {}
    for row, *scores in zip(table.rows, *columns, strict=True):
        code = row["code"].lower()
        if code not in ideas:
            problem = f"{one_line(row['code'], 40)!r} is not the code of an idea."
            raise table.error(row, f"{problem} Was the sheet written for run {run.name!r} with --stage {stage}?")
        if seen.setdefault(code, row.number) != row.number:
            raise table.error(row, f"it has the same code as row {seen[code]}. Use one sheet for each reviewer.")
        for scale, score in zip(SCALES, scores, strict=True):
            if score is not None and not LOWEST <= score <= HIGHEST:
                raise table.error(row, f"{scale} is {score:g}, and must be from {LOWEST} to {HIGHEST}.")
            if score is not None:
                reviews.append(Review(ideas[code], reviewer, stage, scale, score, model_labelled=False))
    return reviews


def _code(run: StoredRun, stage: Stage, idea: str) -> str:
    """It differs between the stages, and starts with a letter so that no spreadsheet makes a number of it."""
    return "x" + content_hash(f"{run.created_at!r} {stage} {idea}".encode())[:10]


def _diff(run: StoredRun, ledger: Ledger, tried: Attempt) -> str:
    if run.spec.fitness.manual or tried.execution.purpose == "manual":
        return ""  # such an edit only repeats the idea's id and its whole text
    diff = diff_text(ledger.snapshot(tried.edit.before), ledger.snapshot(tried.edit.after))
    # A spreadsheet that expects semicolons makes a row of each line, and would take `+x` for a formula.
    return "\n".join(f"| {line}" for line in diff[:_MAX_TEXT].splitlines())


def _keep_ids(match: re.Match[str]) -> str:
    """In code, `c1` is a variable."""
    return match[0] if re.fullmatch(_RECORD_ID, match[0], re.I) else ""


def _result(run: StoredRun, tried: Attempt) -> str:
    if tried.change is None:
        return f"The execution failed: {one_line(tried.execution.reason or tried.execution.status, 300)}"
    objective = run.spec.fitness.objectives[0]
    score = tried.execution.metrics[objective.name]
    base = score - objective.sign * tried.change
    noise = f" One execution varies by about {run.verdict.noise:.2g}." if run.verdict.noise else ""
    better = "Higher" if objective.sign > 0 else "Lower"
    return f"With it, {objective.name} was {score:.5g}; without it, {base:.5g}. {better} is better.{noise}"
