"""Reads text from users, models and logs, and makes it safe for databases, terminals and spreadsheets."""

import json
import logging
import re
from pathlib import Path

from evolve.errors import InputError

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# Beautiful Soup mistakes an empty file for one that it could not decode, and would print a warning.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > limit:
        raise InputError(f"{path} is larger than {limit // 2**20} MB, the limit for such a file.")
    return content


def decode(content: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or in Windows-1252."""
    return decode_with_name(content)[0]


def decode_with_name(content: bytes) -> tuple[str, str]:
    """The text that `decode` gives, and the name of its encoding. The last resort is Latin-1, which fits any bytes."""
    from bs4 import UnicodeDammit  # slow to import, and `evolve --help` has no need of it

    found = UnicodeDammit(content, user_encodings=[json.detect_encoding(content), "cp1252", "latin-1"])
    return str(found.unicode_markup), str(found.original_encoding)


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which databases and UTF-8 refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop escape sequences and control characters, apart from tab and newline."""
    return storable(_CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text)))


def one_line(text: str, limit: int | None = None) -> str:
    """Printable text on a single line of at most `limit` characters."""
    line = " ".join(printable(text).split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def sheet_cell(value: object) -> object:
    """Guard text that a spreadsheet would take for a formula. Numbers pass unchanged."""
    if isinstance(value, str) and (value[:1] in ("\t", "\r") or value.lstrip()[:1] in ("=", "+", "-", "@")):
        return "'" + value
    return value
