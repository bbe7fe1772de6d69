import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.core import tables
from evolve.core.tables import read_table, to_csv
from evolve.errors import InputError

CLEAN = "idea,score\nwärmer café,0.5\nwider,-12.25\n"
COLUMNS = [("idea", "description"), "score"]


@pytest.fixture
def read(tmp_path):
    def read(content, required=COLUMNS, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required, **options)

    return read


SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'idea,score\nwärmer café,"0,5"\nwider,"-12,25"\n',
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "headers in any case": CLEAN.replace("idea,score", '" IDEA ", Score:'),
    "a synonym": CLEAN.replace("idea", "Description"),
    "a title": "Ideas; by score, March\n,\n\n" + CLEAN,
    "a sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "a repeated header": CLEAN.replace("wider", "idea,score\nwider"),
    "a typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    table = read(content)
    assert table.columns == ("idea", "score")
    assert [row["idea"] for row in table.rows] == ["wärmer café", "wider"]
    assert table.numbers("score") == [0.5, -12.25]


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        ("\t", ["1,234", "0,5"], [1.234, 0.5]),
        ("\t", ["1,234", "2.5"], [1234, 2.5]),
        ("\t", ["1.234", "5.155"], [1.234, 5.155]),
        (";", ["1,234", "2"], [1.234, 2]),
        (";", ["1.234", "1.234,5", "1 234,5"], [1234, 1234.5, 1234.5]),
        (";", ["9,1E-1", ",5", "n/a", ""], [0.91, 0.5, None, None]),
    ],
)
def test_the_column_decides_the_decimal_mark(read, delimiter, cells, expected):
    lines = [f"idea{delimiter}score", *(f"x{delimiter}{cell}" for cell in cells)]
    assert read("\n".join(lines)).numbers("score") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nidea\tscore\na\t1,234\n", r"row 4: score is '1,234', which could mean 1.234 or 1234. Write 1.2340"),
        ("idea;score\na;1.234\n", "row 2: .* could mean"),
        ("idea,score\na,1\nb,good\n", "row 3: score is 'good'"),
        ("idea,score\na,1e999\n", "row 2: .* finite"),
        ("idea,score\na,0,5\n", "row 2: it has 3 cells, but the header has 2"),
        ('idea,score\na,1\n"b,2\nc,3\n', "row 3: a double quote"),
        ("idea,score,Score\na,1,2\n", "row 1: two columns are named score"),
        ("Title\nidea,result\na,1\n", "a column named score.* Row 2 has: idea, result"),
        ("idea,score\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\xff", "save it as CSV"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("score")


@pytest.mark.parametrize("texts", [['"fast" path', "b"], ['"open', 'a 3.5"'], ['"open', "b"]])
def test_stray_quotes_in_a_tsv_are_text(read, texts):
    table = read("score\tidea\n" + "".join(f"1\t{text}\n" for text in texts))
    assert [row["idea"] for row in table.rows] == texts


def test_other_columns_are_kept_in_order(read):
    table = read(",Val BPB,Description,State\n0,1.5,wider\n", ["description"], optional=[("status", "state")])
    assert table.rows[0].cells == {"column_1": "0", "val_bpb": "1.5", "description": "wider", "status": ""}


def test_a_table_past_the_size_limit_is_refused(tmp_path):
    path = tmp_path / "big.csv"
    with path.open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 50 MB"):
        read_table(path)


def test_exported_text_never_becomes_a_formula_and_reads_back(read):
    texts = ["=1+1", "+a", "-lr", "@x", "'quoted", 'a, "b"\nc']
    sheet = to_csv(["idea", "score"], [(text, -1.5) for text in [*texts, "\x1b[0m =hidden"]])
    assert not any(idea.lstrip()[0] in "=+-@" for idea, _ in csv.reader(io.StringIO(sheet)))
    table = read(sheet)
    assert [row["idea"] for row in table.rows] == [*texts, "=hidden"]
    assert set(table.numbers("score")) == {-1.5}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1,.;\t\"\n\r -e'") | st.text())
def test_any_text_gives_a_table_or_a_named_error(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"idea,score\n{body}".encode())
    try:
        table = read_table(path, COLUMNS)
        numbers = table.numbers("score")
    except InputError as error:
        message = str(error)
    else:
        message = str(path)
        assert len(numbers) == len(table.rows) > 0
    assert str(path) in message
