"""Reads a table of reviews, with one row for each score, each review or each idea."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from evolve.core.tables import Row, Table, keyword, read_table
from evolve.core.text import one_line
from evolve.errors import InputError
from evolve.study.gap import MAX_SCORE, Rating, Stage, some

MAX_LABELS = 200  # of sources, and of metrics

_BEFORE = ("before", "ideation", "pre", "idea", "proposal", "before_execution", "pre_execution")
_AFTER = ("after", "execution", "post", "executed", "paper", "after_execution", "post_execution")
_STAGES: dict[str, Stage] = {**dict.fromkeys(_BEFORE, "before"), **dict.fromkeys(_AFTER, "after")}
_IDEA = ("idea_id", "ideaid", "idea", "idea_name", "title", "id")
_OTHERS = (
    ("source", "condition", "group", "origin", "author"),
    ("stage", "phase"),
    ("metric", "scale", "criterion", "dimension"),
    ("score", "rating", "value"),
    ("before", "ideation", "pre", "score_before", "before_score"),
    ("after", "execution", "post", "score_after", "after_score"),
)
_NOT_A_SCALE = re.compile(r"(idea|reviewer|rater|column|date|id|no)(_.*)?|.*_id")


class _Scores(NamedTuple):
    """A column of scores, with the stage or the metric that its header gives."""

    column: str
    stage: Stage | None = None
    metric: str | None = None


def read_reviews(path: Path) -> tuple[list[Rating], list[str]]:
    """The ratings, and notes on whatever was assumed or skipped."""
    table = read_table(path, [_IDEA], _OTHERS)
    columns, notes = _layout(table)
    ideas = _labels(table, "idea_id", _fold)
    sources = _category(table, "source", "all", notes)
    metrics = [] if columns[0].metric else _category(table, "metric", "score", notes)
    ratings, blank = [], set()
    for scores in columns:
        for place, (row, score) in enumerate(zip(table.rows, table.numbers(scores.column), strict=True)):
            if score is None:
                blank.add(row.number)
            elif abs(score) > MAX_SCORE:
                raise table.error(row, f"{scores.column} is beyond {MAX_SCORE:g}, the limit for a score.")
            else:
                stage = scores.stage or _stage(table, row)
                ratings.append(Rating(ideas[place], sources[place], stage, scores.metric or metrics[place], score))
    if blank:
        notes.append(f"Blank scores were skipped. Their rows: {some(sorted(blank))}.")
    return ratings, notes


def _layout(table: Table) -> tuple[list[_Scores], list[str]]:
    if "stage" not in table.columns:
        if {"before", "after"} <= set(table.columns):
            return [_Scores("before", "before"), _Scores("after", "after")], []
        raise InputError(f"{table.path} needs a column named stage, or two columns named before and after.")
    if "score" in table.columns:
        return [_Scores("score")], []
    scales = [column for column in table.columns if "metric" not in table.columns and _is_scale(table, column)]
    if not scales:
        raise InputError(f"{table.path} needs a column named score. It has: {some(table.columns)}.")
    return [_Scores(scale, metric=scale) for scale in scales], [f"These columns were read as metrics: {some(scales)}."]


def _is_scale(table: Table, column: str) -> bool:
    """Mostly numbers is enough, so that one mistyped score is an error and does not hide its column."""
    numeric = [bool(re.fullmatch(r"[-+]?[\d.,]+", row[column])) for row in table.rows if row[column]]
    return column != "source" and not _NOT_A_SCALE.fullmatch(column) and 2 * sum(numeric) > len(numeric)


def _stage(table: Table, row: Row) -> Stage:
    if stage := _STAGES.get(keyword(row["stage"])):
        return stage
    problem = f"stage is {one_line(row['stage'], 60)!r}."
    raise table.error(row, f"{problem} Write before or ideation, after or execution.")


def _category(table: Table, column: str, default: str, notes: list[str]) -> list[str]:
    if column not in table.columns:
        notes.append(f"There is no {column} column, so all rows count as one {column}.")
        return [default] * len(table.rows)
    labels = _labels(table, column, lambda text: _fold(text).rstrip("."))
    if len(set(labels)) > MAX_LABELS:
        raise InputError(f"{table.path} has more than {MAX_LABELS} different values of {column}, which is the limit.")
    return labels


def _labels(table: Table, column: str, key: Callable[[str], str]) -> list[str]:
    """The column, with labels that differ only in how they were typed replaced by their commonest spelling."""
    for row in table.rows:
        if not row[column]:
            raise table.error(row, f"{column} is empty. Fill it in, or delete the row if it is not a review.")
    counts = Counter(row[column] for row in table.rows)
    commonest = {key(label): label for label in sorted(counts, key=lambda label: (counts[label], label))}
    spelling = {label: commonest[key(label)] for label in counts}
    return [spelling[row[column]] for row in table.rows]


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
