"""Reads a table of ideas and their scores, such as an autoresearch `results.tsv`, as trials."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from evolve.core.records import Trial
from evolve.core.tables import Row, Table, keyword, read_table
from evolve.core.text import one_line
from evolve.errors import InputError, nearest
from evolve.study.statuses import Fate, read_fates, status_columns

MAX_ROWS = 20_000

_IDEA = ("idea", "description", "title", "hypothesis", "desc", "change", "notes", "text", "experiment", "name")
_OPTIONAL = ("score", "status", ("step", "id"), ("parent_step", "parent", "parent_id"))
_NEVER_THE_SCORE = {"status", "step", "parent_step", "commit", "memory_gb", "column_1", "index", "seed", "date", *_IDEA}
_TOTALS = ("", "total", "sum", "mean", "average")


class _Entry(NamedTuple):
    row: Row
    fate: Fate
    score: float | None  # times the sign, so higher is better; `None` if it crashed


@dataclass(frozen=True)
class History:
    """A log's rows in the order that they ran, without those that have no parent to compare with."""

    column: str  # where the score was read
    trials: list[Trial]
    scores: list[float | None]  # one for each trial, as written
    backwards: bool  # nearly every row that was kept is worse than its parent: the direction is likely wrong
    warnings: list[str]


def read_log(path: Path, sign: int, column: str | None = None, metric: str | None = None) -> History:
    """`sign` is 1 to maximize and -1 to minimize. The score is in `column` if given; `metric` is a hint at its name.

    A row's parent is the one under `parent_step`; else the latest earlier row that was kept; else, where the table
    keeps none, the best earlier row. Raises `InputError`, which names the row where there is one.
    """
    table = read_table(path, required=[_IDEA], optional=_OPTIONAL)
    if len(table.rows) > MAX_ROWS:
        raise InputError(f"{path} has {len(table.rows):,} rows, and the limit for a log is {MAX_ROWS:,}.")
    column = _score_column(table, column, metric)
    entries, warnings = _entries(_in_order(table), column, sign)
    parents = _named_parents(table, entries) if "parent_step" in table.columns else _inferred_parents(entries)
    trials, scores, kept = [], [], []
    for entry, parent in zip(entries, parents, strict=True):
        if entry.score is None:
            change = None
        elif parent is None:
            continue
        elif not math.isfinite(change := entry.score - parent):
            raise table.error(entry.row, f"{column} is too large to compare with its parent's.")
        trials.append(Trial(one_line(unicodedata.normalize("NFC", entry.row["idea"])), change))
        scores.append(None if entry.score is None else sign * entry.score)
        if entry.fate == "kept" and change:
            kept.append(change)
    if not trials:
        raise InputError(f"{path} has nothing to learn from: it needs a baseline's row, and an idea's row after it.")
    backwards = len(kept) >= 5 and sum(change < 0 for change in kept) >= 0.9 * len(kept)
    return History(column, trials, scores, backwards, warnings)


def _score_column(table: Table, asked: str | None, metric: str | None) -> str:
    columns = table.columns
    if asked is not None:
        if keyword(asked) not in columns:
            raise InputError(f"{table.path} has no column named {asked!r}.{nearest(keyword(asked), columns)}")
        return keyword(asked)
    if named := next((name for name in (keyword(metric or ""), "score") if name in columns), None):
        return named
    statuses = status_columns(table)
    others = [name for name in columns if name not in _NEVER_THE_SCORE and name not in statuses]
    second = columns[columns.index("commit") + 1 :][:1] if "commit" in columns else columns[1:2]
    if second and second[0] in others and ("commit" in columns or columns[0] == "idea"):
        return second[0]
    if len(others) == 1:
        return others[0]
    raise InputError(f"{table.path}: say with --score which column holds the score. It has: {', '.join(columns)}.")


def _labels(table: Table, column: str) -> Sequence[float | str | None]:
    """Numbers where the column holds only those, since a program that saves it again may write 3 as 3.0."""
    try:
        return table.numbers(column)
    except InputError:
        return [row[column] or None for row in table.rows]


def _in_order(table: Table) -> Table:
    """By step, where that is a different number on each row: someone may have sorted the sheet by score."""
    steps = _labels(table, "step") if "step" in table.columns else []
    by_step = {step: row for step, row in zip(steps, table.rows, strict=False) if isinstance(step, float)}
    return (
        replace(table, rows=tuple(map(by_step.__getitem__, sorted(by_step))))
        if len(by_step) == len(table.rows)
        else table
    )


def _entries(table: Table, column: str, sign: int) -> tuple[list[_Entry], list[str]]:
    """The rows that have an outcome, and a warning for each kind of row that was not understood."""
    fates, doubted = read_fates(table, column)
    # A crash is scored 0, 10 or anything else, so its cell is not read.
    scored = replace(table, rows=tuple(row for row in table.rows if fates[row.number] != "crashed"))
    scores = {row.number: score for row, score in zip(scored.rows, scored.numbers(column), strict=True)}
    entries: list[_Entry] = []
    blank, totals = [], []
    for row in table.rows:
        fate, score = fates[row.number], scores.get(row.number)
        if score is None and fate == "kept":
            raise table.error(row, f"it was kept, but its {column} is missing.")
        if score is None and fate in ("ran", "unknown"):
            blank.append(row)
        elif row is table.rows[-1] and row["idea"].casefold().rstrip(":") in _TOTALS and not row.cells.get("status"):
            totals.append(row)
        else:
            entries.append(_Entry(row, fate, None if score is None else sign * score))
    unknown = [entry.row for entry in entries if entry.fate == "unknown"]
    problems = (
        (blank, f"left out, since there is no {column} and no status of crash"),
        (totals, "left out, since it looks like a row of totals"),
        ([entry.row for entry in entries[1:] if not entry.row["idea"]], "read, although the idea is blank"),
        (doubted, f"read as a crash, since its {column} is 0 and its status is unknown"),
        (_lone_zeros(entries), f"read as the best {column}, although a 0 often marks a crash; if so, add a status"),
        (unknown, "read as not kept, since the status is none of keep, discard and crash"),
    )
    return entries, [f"{_name_rows(rows)}: {problem}." for rows, problem in problems if rows]


def _lone_zeros(entries: list[_Entry]) -> list[Row]:
    """The rows that beat all others with a score of exactly 0, and that nobody says were kept."""
    if any(entry.score and entry.score > 0 for entry in entries):
        return []
    return [entry.row for entry in entries[1:] if entry.score == 0 and entry.fate == "ran"]


def _name_rows(rows: list[Row]) -> str:
    numbers = ", ".join(str(row.number) for row in rows[:5])
    return f"Row{'s' * (len(rows) > 1)} {numbers}" + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")


def _inferred_parents(entries: list[_Entry]) -> list[float | None]:
    """The score of each row's parent."""
    keeps = any(entry.fate in ("kept", "discarded") for entry in entries)
    # Beside rows that are known to have run, one with an unknown status may well be a failure.
    sound = "ran" if any(entry.fate == "ran" for entry in entries[1:]) else "unknown"
    parents: list[float | None] = []
    parent = None
    for _, fate, score in entries:
        parents.append(parent)
        if score is not None and (parent is None or (fate == "kept" if keeps else fate == sound and score > parent)):
            parent = score
    return parents


def _named_parents(table: Table, entries: list[_Entry]) -> list[float | None]:
    name = next((name for name in ("step", "commit") if name in table.columns), None)
    if name is None:
        raise InputError(f"{table.path} names each row's parent, but has no column named step for that to refer to.")
    table = replace(table, rows=tuple(entry.row for entry in entries))
    scores: dict[float | str | None, float | None] = {}
    parents = []
    for entry, step, parent in zip(entries, _labels(table, name), _labels(table, "parent_step"), strict=True):
        if parent is not None and parent not in scores and entry.row["parent_step"] not in scores:
            raise table.error(entry.row, f"its parent, {one_line(entry.row['parent_step'], 40)!r}, is no earlier row.")
        parents.append(None if parent is None else scores.get(parent, scores.get(entry.row["parent_step"])))
        scores[step] = scores[entry.row[name]] = entry.score
    return parents
