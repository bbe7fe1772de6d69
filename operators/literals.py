"""Finds the numbers in source text of any language, and their names. Strings and comments are skipped."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

_COMMENTS = {
    rb"//[^\n]*|/\*.*?\*/": "c h cc cpp cxx hpp cu cuh cs go java js jsx mjs ts tsx kt rs scala swift zig php dart css",
    rb"--[^\n]*": "lua sql hs elm",
    rb"%[^\n]*": "m tex erl",
    rb"[;#][^\n]*": "ini cfg clj lisp scm el",
    rb"![^\n]*": "f f90 f95",
}
_PROSE = ("md", "rst", "html")
_STRING = rb'""".*?"""|' + rb"'''.*?'''|" + rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
_SUFFIX = rb"(?=(?:[fFuUlL]{1,3}|_?[fiu](?:32|64))?(?![\w.]))"
_NUMBER = rb"(?<![\w.])(?:\d++(?:_\d++)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?" + _SUFFIX
_MOST_LITERALS = 20_000  # more than that are a table of data, and only a few could become knobs
_BINDERS = (b"=", b":", b":=", b"<-")
_ENDS = (b",", b";", b")", b"}", b"f")


class Literal(NamedTuple):
    line: int  # from 0
    start: int  # byte offsets in the file
    end: int
    value: float
    whole: bool  # written as an integer
    name: str
    bound: bool  # it is all that is assigned to its name, or passed under it
    shape: int  # a hash of its line's tokens, with the numbers left out


class _Token(NamedTuple):
    kind: str | None
    text: bytes
    start: int


def literals(path: str, content: bytes, lines: set[int]) -> list[Literal]:
    """The numbers on these lines of a file."""
    suffix = PurePosixPath(path).suffix[1:].lower()
    if suffix in _PROSE or b"\0" in content or not lines:
        return []
    found = (literal for line, tokens in _lines(suffix, content, lines) for literal in _on(line, tokens))
    return list(islice(found, _MOST_LITERALS))


@lru_cache
def _scanner(suffix: str) -> re.Pattern[bytes]:
    comment = next((pattern for pattern, users in _COMMENTS.items() if suffix in users.split()), rb"#[^\n]*")
    parts = (comment, _STRING, _NUMBER, rb"[\w\x80-\xff]+")
    return re.compile(rb"(?P<comment>%b)|(?P<string>%b)|(?P<number>%b)|(?P<word>%b)|[=!<>:]=|<-|\S" % parts, re.DOTALL)


def _lines(suffix: str, content: bytes, wanted: set[int]) -> Iterator[tuple[int, list[_Token]]]:
    line = position = 0
    last = max(wanted)
    tokens: list[_Token] = []
    for match in _scanner(suffix).finditer(content):
        if breaks := content.count(b"\n", position, match.start()):
            if tokens:
                yield line, tokens
            line, tokens = line + breaks, []
            if line > last:
                return
        position = match.start()
        if line in wanted and match.lastgroup != "comment":
            tokens.append(_Token(match.lastgroup, match[0], position))
    yield line, tokens


def _on(line: int, tokens: list[_Token]) -> Iterator[Literal]:
    shape = hash(tuple(token.text for token in tokens if token.kind != "number" and token.text != b"-"))
    for place, token in enumerate(tokens):
        if token.kind != "number" or not math.isfinite(value := float(token.text)):
            continue
        first = place - _negated(tokens, place)
        before = tokens[max(0, first - 40) : first]
        ends = place + 1 == len(tokens) or tokens[place + 1].text in _ENDS
        yield Literal(
            line=line,
            start=tokens[first].start,
            end=token.start + len(token.text),
            value=value if first == place else -value,
            whole=token.text.replace(b"_", b"").isdigit(),
            name=_name(before),
            bound=ends and bool(before) and before[-1].text in _BINDERS,
            shape=shape,
        )


def _negated(tokens: list[_Token], place: int) -> bool:
    """Whether a minus before this number is its sign, and not a subtraction."""
    if not place or tokens[place - 1].text != b"-":
        return False
    return place == 1 or tokens[place - 2].text in (*_BINDERS, b"(", b"[", b"{", b",", b"return")


def _name(before: Sequence[_Token]) -> str:
    """What the number is assigned to or passed as; failing that, the nearest word."""
    binder = max((place for place, token in enumerate(before) if token.text in _BINDERS), default=len(before))
    annotated = binder >= 3 and binder < len(before) and (before[binder - 2].text, before[binder].text) == (b":", b"=")
    named = (token.text for token in reversed(before[: binder - 2 * annotated]) if token.kind in ("word", "string"))
    return "".join(re.findall(r"[\w.-]", next(named, b"").decode(errors="ignore")))[:60] or "value"
