"""Reads tables in the many forms that people save them in, and writes CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final

from evolve.core.text import decode, one_line, printable, read_bytes, sheet_cell
from evolve.errors import InputError

MAX_TABLE_BYTES = 50 * 2**20
Column = str | tuple[str, ...]  # a name, or a name followed by its synonyms

_HEADER_WITHIN = 50  # the header must be among this many first lines
_MISSING = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "none", "null"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def keyword(text: str) -> str:
    """A header or a label without its letter case, spacing and punctuation: ' Idea ID:' gives 'idea_id'."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # the row's number in a spreadsheet, which counts titles and empty rows too
    cells: dict[str, str]  # a cell for every column, without surrounding blanks

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    columns: tuple[str, ...]  # each header's `keyword`, in order; a synonym is replaced by its column's main name
    rows: tuple[Row, ...]  # at least one; none is empty

    def error(self, row: Row, problem: str) -> InputError:
        return _error(self.path, row.number, problem)

    def numbers(self, column: str) -> list[float | None]:
        """A finite number for each row, or `None` where the cell is blank or says n/a, nan or the like.

        A value such as 1,234 is read with the decimal mark that the rest of its column uses. If the column does not
        show which, the mark is a comma in a semicolon-separated file and a point in any other, and an ambiguous value
        written with the other mark is refused.
        """
        readings = [self._readings(row, column) for row in self.rows]
        marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
        return [self._choose(row, column, reading, marks) for row, reading in zip(self.rows, readings, strict=True)]

    def _readings(self, row: Row, column: str) -> dict[str, float]:
        """The cell's value under each decimal mark that fits it."""
        text = unicodedata.normalize("NFKC", row[column]).lower().replace("\u2212", "-").replace("\u2019", "'")
        if text in _MISSING:
            return {}
        readings = {
            mark: float(re.sub(rf"[^-+e\d{mark}]", "", text).replace(",", "."))
            for mark, pattern in _NUMBER.items()
            if pattern.fullmatch(text)
        }
        if not readings or not all(map(math.isfinite, readings.values())):
            raise self.error(row, f"{column} is {one_line(row[column], 60)!r}, which is not a plain finite number.")
        return readings

    def _choose(self, row: Row, column: str, readings: dict[str, float], marks: set[str]) -> float | None:
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), None)
        if len(marks) == 1:
            return readings[next(iter(marks))]
        usual = "," if self.delimiter == ";" else "."
        if not marks and usual in row[column]:
            return readings[usual]
        small, large = sorted(readings.values(), key=abs)
        raise self.error(
            row,
            f"{column} is {row[column]!r}, which could mean {small:g} or {large:g}. "
            f"Write {small:.4f} or {large:g}, whichever you meant.",
        )


def read_table(path: Path, required: Sequence[Column] = (), optional: Sequence[Column] = ()) -> Table:
    """Read a comma-, semicolon- or tab-separated file. Its header is the first row that has every required column.

    Columns that were not asked for are kept too. Raises `InputError`, which names the row where there is one.
    """
    return parse_table(path, _read_text(path), required, optional)


def parse_table(path: Path, text: str, required: Sequence[Column] = (), optional: Sequence[Column] = ()) -> Table:
    """Like `read_table`, for a file whose text has been read already. `path` is used only in messages."""
    delimiter = _find_delimiter(path, text, required)
    records = iter(_records(path, text, delimiter))
    number, header = next(((n, cells) for n, cells in records if _is_header(cells, required)), (0, []))
    columns = _name_columns(path, number, header, [*required, *optional])
    rows = []
    for number, cells in records:
        if len(cells) > len(columns):
            problem = f"it has {len(cells)} cells, but the header has {len(columns)}."
            raise _error(path, number, f"{problem} Put a value that holds {delimiter!r} in double quotes.")
        if cells != header:  # a header recurs where files were joined
            padded = [*map(_unguard, cells), *[""] * (len(columns) - len(cells))]
            rows.append(Row(number, dict(zip(columns, padded, strict=True))))
    if not rows:
        raise InputError(f"{path} has no rows below its header.")
    return Table(path, delimiter, columns, tuple(rows))


def to_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text is a formula or holds control characters. `read_table` undoes the guard on formulas.

    Save it as "utf-8-sig": without a byte-order mark, Excel misreads everything but ASCII.
    """
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in (headers, *rows):
        writer.writerow(sheet_cell(printable(value)) if isinstance(value, str) else value for value in row)
    return out.getvalue()


def _error(path: Path, row: int, problem: str) -> InputError:
    return InputError(f"{path}, row {row}: {problem}")


def _unguard(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and sheet_cell(cell[1:]) == cell else cell


def _read_text(path: Path) -> str:
    text = decode(read_bytes(path, MAX_TABLE_BYTES))
    if "\x00" in text:
        raise InputError(f"{path} is not a text table. From a spreadsheet, save it as CSV.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def _names(column: Column) -> list[str]:
    return [keyword(name) for name in ((column,) if isinstance(column, str) else column)]


def _absent(cells: list[str], required: Sequence[Column]) -> list[list[str]]:
    present = set(map(keyword, cells))
    return [names for names in map(_names, required) if present.isdisjoint(names)]


def _is_header(cells: list[str], required: Sequence[Column]) -> bool:
    return sum(map(bool, cells)) > 1 and not _absent(cells, required)


def _find_delimiter(path: Path, text: str, required: Sequence[Column]) -> str:
    """The delimiter under which a line near the top reads as the header."""
    splits = [
        (number, delimiter, [cell.strip(' "\r\n') for cell in line[:100_000].split(delimiter)])
        for number, line in enumerate(islice(io.StringIO(text, newline=""), _HEADER_WITHIN), 1)
        for delimiter in sorted(",;\t", key=line.count, reverse=True)
    ]
    for _, delimiter, cells in splits:
        if _is_header(cells, required):
            return delimiter
    number, _, cells = min(splits, key=lambda split: (len(_absent(split[2], required)), len(split[2]) < 2))
    wanted = " and ".join(f"a column named {' or '.join(names)}" for names in _absent(cells, required))
    raise InputError(
        f"{path} needs a header with {wanted or 'two or more columns'}, separated by commas, semicolons or tabs. "
        f"Row {number} has: {one_line(', '.join(cells), 200)}"
    )


def _records(path: Path, text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    if delimiter == "\t":
        # Scripts append to a TSV without quoting, so a quote there may be plain text that would swallow later rows.
        try:
            records = list(_parse(path, text, delimiter, quoted=True))
            if not any("\t" in cell and "\n" in cell for _, cells in records for cell in cells):
                return records
        except InputError:
            pass
    return list(_parse(path, text, delimiter, quoted=delimiter != "\t"))


def _parse(path: Path, text: str, delimiter: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, with their numbers and without their trailing empty cells."""
    quoting: Final = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = io.StringIO(text.rstrip("\x1a"), newline=None)
    number = 0
    try:
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        for number, record in enumerate(reader, 1):
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and cells != ["```"]:
                yield number, cells
    except csv.Error as error:
        problem = f"a double quote is stray or never closed, or a cell is too long ({error})."
        raise _error(path, number + 1, problem) from error


def _name_columns(path: Path, number: int, header: list[str], known: Sequence[Column]) -> tuple[str, ...]:
    if not header:
        raise InputError(f"{path} has no header: a double quote above it is never closed.")
    columns = [keyword(cell) or f"column_{place}" for place, cell in enumerate(header, 1)]
    for names in map(_names, known):
        if found := next((name for name in names if name in columns), None):
            if columns.count(found) > 1:
                raise _error(path, number, f"two columns are named {found}. Rename or remove one.")
            columns[columns.index(found)] = names[0]
    return tuple(name if columns.index(name) == at else f"{name}_{at + 1}" for at, name in enumerate(columns))
