"""Finds a note such as `# rest unchanged` that a model wrote in the place of code.

Words alone seldom tell such a note from an honest comment. So the vaguer a note's wording is, the more code must have
gone missing at its place for the note to count.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse, pairwise

from evolve.core.diff import changes

_SAMENESS = (
    r"un(?:changed|modified|touched|altered)|same|identical|before|above|as[ -]is|intact|omit\w*|elided|snip\w*"
    r"|truncated|skipped|brevity|not shown|no changes?|keep|kept|stays?|remains?|continues?|here|etc|so on"
)
_SCOPE = r"rest|remainder|remaining|existing|original|previous|others?|everything|else|old"
_FILLER = (
    r"the|of|as|is|are|in|for|and|all|any|your|this|it|they|to|from|with|was|were|go(?:es)?|left|below|follows?|exactly"
    r"|more|code|file|lines?|functions?|methods?|class(?:es)?|helpers?|imports?|definitions?|body|implementation|logic"
    r"|module|script|program|text|prompt|document|contents?|sections?|parts?|config\w*|settings|\d+"
)
_CUE = re.compile(rf"\b(?:{_SAMENESS}|{_SCOPE})\b|^\W*(?:\.\.\.|…)|(?:\.\.\.|…)\W*$|不变|省略", re.I)
_PREPOSITION = re.compile(r"\b(?:before|above) (?=(?:it|them|the|an?|each|this|that|we)\b)", re.I)  # which is no cue
_NOTHING_BUT_CUES = re.compile(rf"(?:\b(?:{_SAMENESS}|{_SCOPE}|{_FILLER})\b|[^\w=]|_)*+", re.I)
_SAYS_SAME = re.compile(rf"\b(?:{_SAMENESS})\b", re.I)
_SAYS_REST = re.compile(rf"\b(?:{_SCOPE})\b", re.I)
_COMMENT = re.compile(r"""#|//|/\*|--|<!--|[;%!']|\(\*|\{[-#/]|\"\"\"|\*|rem\b|::""", re.I)
_ASIDE = re.compile(r"\.\.\.|…|[(\[<].*[)\]>]$")
_DOTS = re.compile(r"[(\[<]?(?:\.\.\.+|…)[)\]>]?[,;]?")
# This matches one line that only hints at a body, such as `def f(): ...` or `int f() { /* unchanged */ }`.
_STUB = re.compile(
    r"(?P<head>.*?[:{])\s*+(?P<body>\.\.\..*|pass\s++#.*|/\*.*\*/\s*\};?)|(?:pass|return);?\s++(?P<note>(?:#|//).*)"
)
_LONGEST_NOTE = 200  # characters


def elision(old: str, new: str) -> str | None:
    """The first line of `new` that stands in for lines of `old` which were left out, or `None` if there is none."""
    before, after = ([line.strip() for line in text.split("\n") if line.strip()] for text in (old, new))
    known = set(before)
    notes = {place: note for place, line in enumerate(after) if (note := _note(line, known))}
    if not notes:
        return None
    alone = _stands_alone(new)
    lost_anywhere = _lost(before, after)
    for start, end, new_start, new_end in changes(before, after):
        written = [after[place] for place in range(new_start, new_end) if place not in notes]
        lost = _lost(before[start:end], written)
        code_lost = _lost(filterfalse(_COMMENT.match, before[start:end]), written)
        for place in filter(notes.__contains__, range(new_start, new_end)):
            note = notes[place]
            if _DOTS.fullmatch(note):
                # In Python, dots are also the honest body of a definition that is new.
                above = after[place - 1] if place > new_start and after[place] == note else ""
                found = lost > 0 and not above.endswith((":", '"""'))
            elif _is_plain(note):
                found = lost > 0 or alone[place] or not _COMMENT.match(note)
            elif _NOTHING_BUT_CUES.fullmatch(note):
                found = lost > 0 or (alone[place] and lost_anywhere > 0)
            else:
                # Any other wording is suspect only where it takes the place of code.
                shrinks = place + 1 == new_end or new_end - new_start < end - start
                found = shrinks and code_lost >= (1 if alone[place] else 3)
            if found:
                return after[place]
    return None


def _is_plain(note: str) -> bool:
    """Whether a note says that the rest is the same, and nothing else."""
    return bool(_NOTHING_BUT_CUES.fullmatch(note) and _SAYS_REST.search(note) and _SAYS_SAME.search(note))


def _note(line: str, known: set[str]) -> str | None:
    """The part of a new line that may speak of code left out, if it has one."""
    if len(line) > _LONGEST_NOTE or (line in known and not _DOTS.fullmatch(line)):
        return None
    if not _CUE.search(_PREPOSITION.sub("", line)):
        return None
    if _COMMENT.match(line) or _ASIDE.match(line):
        return line
    if stub := _STUB.fullmatch(line):
        return stub["note"] or (stub["body"].rstrip(" };") if stub["head"] in known else None)
    return line if " " in line and _is_plain(line) else None


def _stands_alone(text: str) -> list[bool]:
    """For each line that is not blank, whether a blank line or a dedent follows it. Honest comments precede code."""
    lines = [*text.split("\n"), ""]
    return [
        not below.strip() or len(below) - len(below.lstrip()) < len(line) - len(line.lstrip())
        for line, below in pairwise(lines)
        if line.strip()
    ]


def _lost(old: Iterable[str], new: Iterable[str]) -> int:
    """How many old lines have no counterpart among the new. Lines match by first word, which an edit seldom changes."""
    before, after = (Counter(word[0] for line in side if (word := re.search(r"\w+", line))) for side in (old, new))
    del before["pass"]
    return (before - after).total()
