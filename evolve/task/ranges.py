"""Reads the line that declares an idea's knobs: `Knobs: rate 0.01 to 0.3, width 32 to 256`, or `Knobs: none`."""

import math
import re

from evolve.core.text import one_line
from evolve.errors import InputError

Ranges = dict[str, list[float]]

_LINE = re.compile(
    r"^[ \t*_#>`-]*+knobs?[*_]*+:[*_]*+(?:[ \t]*+\r?\n((?:[ \t]*+[-*] .*+\n?)++)|(.*))",  # a list below it, or the rest
    re.IGNORECASE | re.MULTILINE,
)
_NUMBER = r"[-+]?(?:\d[\d_]{0,30}+(?:\.\d++)?|\.\d++)(?:e[-+]?\d++)?"
_ENTRY = re.compile(
    rf"(?<![\w.])(?:\w++\.)*+([^\W\d][\w-]{{0,59}}+(?:\[\d\])?)[\s:=(\[]++(?:(?:in|from|between)[\s(\[]++)?"
    rf"({_NUMBER})\s*+(?:to|and|\.\.\.?|[,\u2013-])\s*+({_NUMBER})(?!\w)",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"\W*+(?:none|nothing|no|n/a|null)\b", re.IGNORECASE)
_DECORATION = re.compile(r"[`*\"']|\([^\d()]*+\)")  # Markdown, quotes, and a remark in brackets


def is_declaration(line: str) -> bool:
    return bool(_LINE.match(line))


def declared_ranges(text: str) -> Ranges | None:
    """Each declared knob's least and greatest value, or `None` if the text has no such line. Raises `InputError`."""
    lines = [_DECORATION.sub("", listed or rest) for listed, rest in _LINE.findall(text)]
    ranges: Ranges = {}
    for line in (line for line in lines if _ENTRY.search(line) or not _NOTHING.match(line)):
        if re.search(r"\w", re.sub(r"\band\b", "", _ENTRY.sub("", line))):
            raise InputError(
                f"Write knobs as 'Knobs: rate 0.01 to 0.3, size 8 to 64' or 'Knobs: none', not {one_line(line, 80)!r}."
            )
        for name, *ends in _ENTRY.findall(line):
            least, most = ranges[name] = [float(end.replace("_", "")) for end in ends]
            if not -math.inf < least < most < math.inf:
                raise InputError(f"The knob {name!r} needs a range from less to more, not {least:g} to {most:g}.")
    return ranges if lines else None
