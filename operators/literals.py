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
_NAME = rb"[A-Za-z_\x80-\xff][\w\x80-\xff-]{0,59}+"
_TYPE = rb"(?:\w++\[)?(?i:float\d*|double|int\d*|number|final|usize|[fiu](?:32|64))\]?(?: \| None)?"
_VALUE = rb"-?%b\w*+" % _NUMBER
_VALUES = rb"%b(?:, *+%b){1,5}" % (_VALUE, _VALUE)
# The ways to give a name a value. Each has one group, which is the name.
_NAMINGS = (
    rb"""["']--(%b)["'][^()]{0,200}?\bdefault *+=""" % _NAME,  # add_argument("--rate", default=
    rb"(?<![\w-])(?:--)?(%b)(?:(?:: *+| )%b)?(?: *+:?=| <- )" % (_NAME, _TYPE),  # rate =    rate: float =
    rb"""["'](%b)["'] *+(?::|\]? *+=)""" % _NAME,  # "rate":    config["rate"] =
    rb"(?:^-?|[{,(]) *+(%b): " % _NAME,  # rate:
    rb"(?:\bdefine ++|--)(%b) " % _NAME,  # #define RATE    --rate
)
_SETTING = re.compile(
    rb"(?:%b)\s*+(%b(?!, *+-?\.?\d)|[(\[]%b[)\]])(?=\s*+(?:$|[,;)}\\])| ++--)" % (b"|".join(_NAMINGS), _VALUE, _VALUES)
)
_UNPACKING = re.compile(rb"((?:[\w.]++, *+){1,5}[\w.]++) *+= *+\(?(%b)\)?;?" % _VALUES)  # beta1, beta2 = 0.9, 0.99


class Literal(NamedTuple):
    line: int  # from 0
    start: int  # byte offsets in the file
    end: int
    value: float
    whole: bool  # written as an integer
    name: str  # in a list of numbers it ends with the place, as in `betas[1]`
    is_setting: bool  # it is all that its name is given, and so no part of a formula
    enclosed: bool  # a bracket has opened before it on its line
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
    found = (literal for line, tokens in _lines(suffix, content, lines) for literal in _on(line, tokens, content))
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


def _on(line: int, tokens: list[_Token], content: bytes) -> Iterator[Literal]:
    if not any(token.kind == "number" for token in tokens):
        return
    shape = hash(tuple(token.text for token in tokens if token.kind != "number" and token.text != b"-"))
    offset = tokens[0].start
    settings = dict(_settings(content[offset : tokens[-1].start + len(tokens[-1].text)]))
    bracket = next((token.start for token in tokens if token.text in (b"(", b"[")), math.inf)
    for place, token in enumerate(tokens):
        if token.kind != "number" or not math.isfinite(value := float(token.text)):
            continue
        first = place - _negated(tokens, place)
        setting = settings.get(tokens[first].start - offset)
        yield Literal(
            line=line,
            start=tokens[first].start,
            end=token.start + len(token.text),
            value=value if first == place else -value,
            whole=token.text.replace(b"_", b"").isdigit(),
            name=setting or _name(tokens[max(0, first - 40) : first]),
            is_setting=bool(setting),
            enclosed=bracket < token.start,
            shape=shape,
        )


def _settings(line: bytes) -> Iterator[tuple[int, str]]:
    """The offset and the name of each number that is a setting."""
    if unpacked := _UNPACKING.fullmatch(line):
        names = [name.strip().rpartition(".")[2] for name in unpacked[1].decode().split(",")]
        yield from zip(_starts(unpacked), names, strict=False)
        return
    for match in _SETTING.finditer(line):
        name, starts = next(filter(None, match.groups())).decode(errors="ignore"), _starts(match)
        yield from ((start, f"{name}[{place}]" if starts[1:] else name) for place, start in enumerate(starts))


def _starts(match: re.Match[bytes]) -> list[int]:
    """Where each number in the match's last group starts."""
    return [number.start() for number in re.compile(_VALUE).finditer(match.string, *match.span(match.re.groups))]


def _negated(tokens: list[_Token], place: int) -> bool:
    """Whether a minus before this number is its sign, and not a subtraction."""
    if not place or tokens[place - 1].text != b"-":
        return False
    return place == 1 or tokens[place - 2].text in (*_BINDERS, b"(", b"[", b"{", b",", b"return")


def _name(before: Sequence[_Token]) -> str:
    """What the formula around a number is assigned to or passed as; failing that, the nearest word."""
    binder = max((place for place, token in enumerate(before) if token.text in _BINDERS), default=len(before))
    annotated = binder >= 3 and binder < len(before) and (before[binder - 2].text, before[binder].text) == (b":", b"=")
    named = (token.text for token in reversed(before[: binder - 2 * annotated]) if token.kind in ("word", "string"))
    return "".join(re.findall(r"[\w.-]", next(named, b"").decode(errors="ignore")))[:60] or "value"
