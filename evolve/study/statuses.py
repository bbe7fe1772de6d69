"""Reads what became of each row of a log, whatever its column is called and however it is worded."""

import re
from typing import Literal

from evolve.core.tables import Row, Table, keyword

Fate = Literal["kept", "discarded", "crashed", "ran", "unknown"]

_NAMES = ("status", "outcome", "state", "verdict", "decision")
_CAUSES = ("error", "exception", "failure", "result")  # such a column may be filled in for crashes alone
_FIRST_WORDS: dict[str, Fate] = {
    **dict.fromkeys(("keep", "kept", "accept", "accepted", "adopted", "merged", "baseline"), "kept"),
    **dict.fromkeys(("discard", "discarded", "reject", "rejected", "revert", "reverted", "dropped"), "discarded"),
    **dict.fromkeys(("", "ok", "done", "success", "successful", "succeeded", "pass", "passed"), "ran"),
    **dict.fromkeys(("complete", "completed", "finished"), "ran"),
}
_CRASH = re.compile(
    r"(?<![a-z])(?<!no_)(?:crash|fail|timeout|timed?_out|oom|out_of_(?:memory|time)|kill|diverg|nan(?![a-z])|segfault|segmentation|abort"
    r"|cancel|interrupt|died|broke|hung|dnf|(?:did_)?not_(?:finish|complete|run|ok))|(?<!no_)(?:error|exception)"
)
_NEGATED = re.compile(r"(?:not|no)_(?:keep|kept|accepted|improvement)")
_YES, _NO = {"true", "yes", "y", "1", "1_0", "x"}, {"false", "no", "n", "0", "0_0"}
_EXIT_CODE = re.compile(r"(?:exit|return)_?(?:code|status)|rc")
_DOUBTS: tuple[Fate, ...] = ("crashed", "discarded", "kept", "unknown", "ran")  # where columns differ, the first wins


def status_columns(table: Table) -> list[str]:
    """The columns that say what became of a row: by their name, or since most of their cells are such words."""
    flags = [name for name in table.columns if name != "idea" and _is_flag(table, name)]
    worded = [name for name in table.columns if name not in ("idea", *flags) and _is_worded(table, name)]
    return flags + (["status"] if "status" in worded else worded)


def read_fates(table: Table, score: str) -> tuple[dict[int, Fate], list[Row]]:
    """Each row's fate by its number, and the rows that count as crashes only for an unknown status beside a 0."""
    columns = {name: _is_flag(table, name) for name in status_columns(table) if name != score}
    fates: dict[int, Fate] = {}
    doubted = []
    for row in table.rows:
        said = [_flagged(name, row[name]) if flag else _worded(row[name]) for name, flag in columns.items()]
        fate: Fate = min(said, key=_DOUBTS.index) if said else "ran"
        zero = set(keyword(row[score]).replace("_", "")) == {"0"}
        excused = any(_CRASH.search(keyword(row[name])) for name in columns)
        if zero and fate == "unknown":
            doubted.append(row)
        if zero and (fate == "unknown" or (excused and fate != "kept")):
            fate = "crashed"
        fates[row.number] = "crashed" if _worded(row[score]) == "crashed" and keyword(row[score]) != "nan" else fate
    return fates, doubted


def _worded(cell: str) -> Fate:
    words = keyword(cell)
    if _NEGATED.match(words):
        return "discarded"
    if cell and not words:
        return "unknown"
    return _FIRST_WORDS.get(words.partition("_")[0]) or ("crashed" if _CRASH.search(words) else "unknown")


def _is_worded(table: Table, name: str) -> bool:
    cells = [row[name] for row in table.rows if row[name]]
    if name in _NAMES:
        return name == "status" or 2 * sum(cell[0].isalpha() for cell in cells) > len(cells)
    known = [fate for fate in map(_worded, cells) if fate != "unknown"]
    # One word alone does not make a status: any column may say "baseline" or "nan" on most of its rows.
    return 2 * len(known) > len(cells) and (name in _CAUSES or len(set(known)) > 1)


def _is_flag(table: Table, name: str) -> bool:
    """A column such as `crashed` or `kept` that holds yes and no, or one of exit codes."""
    cells = {keyword(row[name]) for row in table.rows} - {""}
    named = name in _FIRST_WORDS or _CRASH.fullmatch(name.removesuffix("ed"))
    return bool(_EXIT_CODE.fullmatch(name) or (named and cells and cells <= _YES | _NO))


def _flagged(name: str, cell: str) -> Fate:
    word, meaning = keyword(cell), _worded(name)
    if _EXIT_CODE.fullmatch(name):
        return "crashed" if word and word not in _NO else "ran"
    if word in _YES:
        return meaning
    opposite: dict[Fate, Fate] = {"kept": "discarded", "discarded": "kept", "ran": "crashed"}
    return opposite.get(meaning, "ran") if word and name != "baseline" else "ran"
