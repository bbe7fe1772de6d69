"""Takes the comments and blank lines out of a source file, where it is certain that they do nothing.

One scan finds the strings and the comments, so that a comment mark inside a string stays. A file that holds anything
which could mislead that scan is left whole, as is any file of another type: in prose or a prompt, `#` is content.
"""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

MARKER = "evolve: comments matter"  # a file that holds these words is left whole

_DOUBLE, _SINGLE = r'"(?:\\.|[^"\\\n])*+"', r"'(?:\\.|[^'\\\n])*+'"
_LONG_DOUBLE, _LONG_SINGLE = r'"""(?:\\.|[^\\])*?"""', r"'''(?:\\.|[^\\])*?'''"
_CHARACTER = r"'(?:\\.[^'\n]*|[^'\\\n])'"
_CONTINUATION = r"\\\r?\n"
# A script's inline metadata is written in comments, and a program may read its own text.
_PYTHON_DOUBT = r"# /// |getsource|(?:open|getsize|stat)\(__file__|__file__\)\.(?:read|stat|open)"
_HASH, _SLASHES = r"#[^\r\n]*", r"//[^\r\n]*|/\*.*?\*/[ \t]*"

# Tools read these comments: `#!/bin/sh`, `//go:embed`, `# cython: ...`, `/*#__PURE__*/`, `/// a Rust doc`.
_DIRECTIVE = re.compile(
    r"(?:#|//|/\*+)(?:[!/]|\s*(?:[@$+<]|#\w|[a-z][\w.-]*:|Output:|Unordered output:"
    r"|(?i:pragma|pythran|noqa|nosec|nolint|eslint|export|extern|line \S+:\d|fall ?-?thr|evolve-block)))"
    r"|.*coding[:=]"
)
_ODD_CHARACTER = re.compile("[\0\u2028\u2029]|\r(?!\n)")
_LONGEST_LINE = 2000  # characters; some of the patterns are slow on far longer lines
_BLANK = re.compile(r"[ \t\r]*")


class _Syntax(NamedTuple):
    scanner: re.Pattern[str]
    doubt: re.Pattern[str]


def _syntax(comment: str, strings: list[str], doubt: str) -> _Syntax:
    """`doubt` matches what the scan cannot follow, or what makes comments or line numbers count."""
    scanner = f"(?P<comment>{comment})|{'|'.join([*strings, _CONTINUATION])}"
    return _Syntax(re.compile(scanner, re.DOTALL), re.compile(doubt))


_LANGUAGES = {
    "py pyi": _syntax(_HASH, [_LONG_DOUBLE, _LONG_SINGLE, _DOUBLE, _SINGLE], _PYTHON_DOUBT),
    "toml": _syntax(_HASH, [_LONG_DOUBLE, "'''.*?'''", _DOUBLE, r"'[^'\n]*'"], "\"{4}|'{4}"),
    "c h cc cpp cxx hh hpp cu cuh": _syntax(
        _SLASHES, [_DOUBLE, _CHARACTER], r'R"[^\s()"]*\(|__LINE__|\?\?/|<\S*//|[/*]\\\r?\n|\'[^\'\s]*/[/*]'
    ),
    "go": _syntax(_SLASHES, [_DOUBLE, _CHARACTER, "`[^`]*`"], '"C"'),
    "rs": _syntax(_SLASHES, [r'"(?:\\.|[^"\\])*+"', _CHARACTER], r'\b[bc]?r#*"|/\*\*|line!'),
    "java": _syntax(_SLASHES, [_LONG_DOUBLE, _DOUBLE, _CHARACTER], r"\\u"),
    # A slash may begin a regular expression, so the rest of its line stays. `</` and `/>` are signs of JSX.
    "js mjs cjs ts": _syntax(
        _SLASHES, [_DOUBLE, _SINGLE, r"`(?:\\.|[^`\\])*+`", r"/[^\r\n]*"], r"</|/>|(?<!/)/(?![/*]).*(?:`|/\*)"
    ),
}
_SYNTAXES = {f".{suffix}": syntax for suffixes, syntax in _LANGUAGES.items() for suffix in suffixes.split()}


class _Doubt(Exception):
    """The scan may have taken a string for a comment."""


def without_comments(path: str, content: bytes) -> bytes:
    """For comparing, not for running: two files give the same result only if they are the same program."""
    syntax = _SYNTAXES.get(PurePosixPath(path).suffix.lower())
    if syntax is None:
        return content
    try:
        text = content.decode()
        minified = max(map(len, text.split("\n"))) > _LONGEST_LINE
        if minified or MARKER in text or syntax.doubt.search(text) or _ODD_CHARACTER.search(text):
            return content
        code = syntax.scanner.sub(_replacement, text)
    except (UnicodeDecodeError, _Doubt):
        return content
    return "\n".join(filter(None, (line.rstrip(" \t\r") for line in code.split("\n")))).encode()


def _replacement(found: re.Match[str]) -> str:
    token, text, start = found[0], found.string, found.start()
    if not found["comment"]:
        # In `f"{row["#"]}"` the scan ends the string too early, and leaves a brace open.
        interpolates = token[0] == "`" or not set("fFtT").isdisjoint(text[max(0, start - 2) : start])
        if interpolates and token.count("{") != token.count("}"):
            raise _Doubt
        return _protected(token)
    if token.rstrip().endswith("\\") or (token.startswith("/*") and "/*" in token[2:]):
        raise _Doubt  # In C the comment goes on after a backslash, and in Rust comments nest.
    line_start = text.rfind("\n", 0, start) + 1
    if _DIRECTIVE.match(token):
        # A shebang counts on the first line only, and a coding line on the first two.
        line = 0 if not line_start else 1 if text.find("\n") + 1 == line_start else 2
        return f"{line}{_protected(token)}"
    if "\n" in token and not _BLANK.fullmatch(text, line_start, start):
        return _protected(token)  # A line break inside a comment ends a statement in Go, but not a macro in C.
    return "" if not start or text[start - 1].isspace() else " "


def _protected(token: str) -> str:
    """Its line breaks are hidden, so that its blank lines and trailing spaces are not taken out."""
    return token.replace("\n", "\0")
