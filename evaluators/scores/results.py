"""Reads metrics from the files that a command writes: JSON, JSON Lines or CSV."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from evolve.core.tables import MAX_TABLE_BYTES, Row, Table, keyword, parse_table
from evolve.core.text import decode, one_line
from evolve.errors import InputError
from evolve.evaluators.execution.workspace import Area, is_regular
from evolve.evaluators.sandbox.function import EXAMPLES, FEEDBACK, plain_examples
from evolve.evaluators.scores.lines import nested
from evolve.evaluators.scores.numbers import parse_json, quantity
from evolve.evaluators.scores.readings import Reading, Readings, last_of
from evolve.evaluators.scores.series import Report, Series
from evolve.evaluators.scores.stream import MAX_METRICS
from evolve.task.globs import matches

_NAME_AND_VALUE = re.compile(r'([^,;\t]+)[,;\t] *"?([^,;\t"]*|(?<=;)[0-9]+,[0-9]+)"?')
_DEEPEST = 6  # levels of JSON that are searched for metrics which the task does not name


class Unreadable(Exception):
    """The message ends a sentence that begins "The command"."""


def discard(area: Area, globs: tuple[str, ...]) -> None:
    """Remove the results that were there before the process, so that they can never count."""
    for path, entry in list(area.written()) if globs else ():
        if matches(path, globs):
            os.unlink(entry.path)


def read(
    area: Area, globs: tuple[str, ...], wanted: Sequence[str], readings: Readings, blank: Callable[[str], str]
) -> list[str]:
    """Add what the files hold to `readings`, where it replaces what was printed. Returns the globs that found none."""
    written = [(path, entry) for path, entry in area.written() if matches(path, globs) and is_regular(entry)]
    absent = []
    for glob in globs:
        found = sorted((path, entry.path) for path, entry in written if matches(path, (glob,)))
        if len(found) > 1:
            raise Unreadable(f"wrote several results that match {glob!r}: {found[0][0]!r} and {found[1][0]!r}.")
        for path, place in found:
            if os.path.getsize(place) > MAX_TABLE_BYTES:
                raise Unreadable(f"wrote more than {MAX_TABLE_BYTES // 2**20} MB, the limit for results, to {path!r}.")
            _read_file(path, blank(decode(Path(place).read_bytes())).strip(), wanted, readings)
        absent += [glob] * (not found)
    return absent


def _read_file(path: str, text: str, wanted: Sequence[str], readings: Readings) -> None:
    if not text:
        raise Unreadable(f"left its results, {path!r}, empty.")
    if text.startswith(("{", "[")) or path.lower().endswith((".json", ".jsonl", ".ndjson")):
        whole, records = _json(path, text)
        reports = {name: list(_json_reports(path, whole, records, name)) for name in wanted}
        last = records[-1]
        if isinstance(last, dict) and (examples := plain_examples(last.get(EXAMPLES))):
            readings.extras.examples, last = examples, {**last, EXAMPLES: None}
        for name, value in islice(_leaves(last), 100 * MAX_METRICS):
            if isinstance(value, str) and name.lower().endswith((FEEDBACK, "error")):
                readings.extras.note(FEEDBACK, f"{readings.extras.feedback}\n{value}")
            else:
                readings.extras.note(name, value)
    else:
        table = _table(path, text, wanted)
        reports = {name: list(_table_reports(table, keyword(name))) for name in wanted}
        readings.extras.note_all({name: _cell(table, table.rows[-1], name).value for name in table.columns})
    readings.named |= {name: _reading(name, found) for name, found in reports.items() if found}


def _reading(name: str, reports: Iterable[Report]) -> Reading:
    series = Series()
    for order, report in enumerate(reports):
        series.add(order, report)
    return last_of(name, series, "in a results file")


def _json(path: str, text: str) -> tuple[object, list[object]]:
    """The file as one value, and its records: the lines of JSON Lines, the items of a list, or else that value."""
    whole = parse_json(text)
    if isinstance(whole, dict) or (isinstance(whole, list) and whole):
        return whole, whole if isinstance(whole, list) else [whole]
    lines = [line for line in re.split("[\r\n]", text) if line.strip()]
    records = [parse_json(line) for line in lines]
    broken = [line for line, record in zip(lines, records, strict=True) if not isinstance(record, dict)]
    if broken:
        raise Unreadable(f"wrote {path!r}, which is neither JSON nor JSON Lines: {one_line(broken[-1], 200)!r}.")
    return None, records


def _json_reports(path: str, whole: object, records: list[object], name: str) -> Iterator[Report]:
    values = nested(whole, name) or [value for record in records for value in nested(record, name)]
    for value in values:
        shown = "null" if value is None else f"{value:.15g}" if isinstance(value, float) else repr(value)[:200]
        yield Report.of(f"{path}: {name} = {shown}", value)


def _leaves(value: object, name: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """Each value by its name with dots. Lists of plain values are series of samples, and are left out."""
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        value = {str(place): item for place, item in enumerate(value) if isinstance(item, dict)}
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key, depth + 1)
    else:
        yield name, value


def _table(path: str, text: str, wanted: Sequence[str]) -> Table:
    """A table with a column for each metric. Rows of a name and its value are turned into one."""
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    names = {keyword(name) for name in wanted}
    pairs = {keyword(pair[1]): pair[2] for line in lines if (pair := _NAME_AND_VALUE.fullmatch(line))}
    if any(quantity(pairs[name]) for name in names & pairs.keys()):
        return Table(Path(path), ";" if ";" in text else ",", tuple(pairs), (Row(len(lines), pairs),))
    if keyword(lines[0] if lines else "") in names and len(lines) > 1:  # a single column has no separator to find
        column = keyword(lines[0])
        return Table(Path(path), ",", (column,), tuple(Row(n, {column: cell}) for n, cell in enumerate(lines[1:], 2)))
    problems = []
    for required in (*([name] for name in wanted), []):  # the header is the row that names a metric, if one does
        try:
            return parse_table(Path(path), text, required)
        except InputError as error:
            problems.append(error)
            if "needs a header" not in str(error):
                break
    raise Unreadable(f"wrote results that cannot be read. {problems[-1]}")


def _table_reports(table: Table, column: str) -> Iterator[Report]:
    """Some loggers fill a column only in some rows. In any other, a blank last cell is a report that is missing."""
    if column in table.columns:
        is_sparse = not all(row[column] for row in table.rows[:-1])
        yield from (_cell(table, row, column) for row in table.rows if row[column] or not is_sparse)


def _cell(table: Table, row: Row, column: str) -> Report:
    line, text = f"{table.path}, row {row.number}: {column} = {row[column]}", row[column]
    # Between semicolons or tabs, a comma is a decimal mark.
    if table.delimiter != "," and "." not in text and text.count(",") == 1:
        text = text.replace(",", ".")
    return Report.of(line, text)
