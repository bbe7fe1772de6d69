"""Reads a number as programs print it, with its unit. What could mean two values is not read."""

import json
import re
from typing import NamedTuple

DIGITS = (
    r"[-+\u2212]?(?:(?:[1-9][0-9]{0,2}(?:(?:,[0-9]{3}){2,}+(?:\.[0-9]+)?|,[0-9]{3}\.[0-9]+)"
    r"|[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:e[-+]?[0-9]++)?|(?:nan|infinity|inf)(?![\w-]))"
)
_SECONDS = {
    name: size
    for size, names in {
        1e-12: "ps",
        1e-9: "ns nsec nanosecond",
        1e-6: "us \u00b5s \u03bcs usec microsecond",
        1e-3: "ms msec millisecond",
        1.0: "s sec second",
        60.0: "m min minute",
        3600.0: "h hr hour",
        86400.0: "day",
    }.items()
    for name in names.split()
}
_BYTES = {"B": 1.0, "byte": 1.0, "kB": 1e3} | {
    f"{prefix}{binary}B": float(base**power)
    for power, prefix in enumerate("KMGT", 1)
    for binary, base in (("", 1000), ("i", 1024))
}
# After a space, only these words count as a unit. Any other is a remark, or the name of the next number.
_UNIT_WORD = (
    rf"(?:(?:{'|'.join(_SECONDS)}|[kmgt]?i?(?:b|byte|bit|bps|hz|flop|op|w|j)|[kmg]|thousand|million|billion|percent)s?"
    r"|[^\W\d]+/(?:s|sec|second|ms|min|h|op|it|iter|step|epoch|token|sample|batch|call|req))(?![\w/])"
)
_NUMBER = re.compile(DIGITS, re.IGNORECASE)
_UNIT = re.compile(rf" ?%|[^\W\d_]+(?:/[^\W\d_]+)?| {{1,3}}{_UNIT_WORD}(?! ?[:=] ?{DIGITS})", re.IGNORECASE)
# How libraries print a single number: tensor(0.5, device='cpu'), np.float64(0.5), [0.5] and '0.5'.
_WRAPPER = re.compile(
    r"(?P<call>(?:\w+\.)?(?:\w*tensor|\w*array|u?int\d*|float\d*|decimal)\()?(?P<list>\[*)['\"]?", re.I
)
_CLOSES_CALL = re.compile(r"['\"]?\]*(?:\)|, ?\w+=)")
# The number goes on as a decimal comma, a list, a fraction, a range, a version, a date or a time of day.
_GOES_ON = re.compile(
    r"[,.:_'-]?[0-9]| ?/ ?[0-9]| (?:out )?of [0-9]| [0-9]{3}(?![0-9]) ?$| ?[x\u00d7*] ?10\^|\^|\*\*[0-9]"
)
_TRUTH = re.compile(r"(?:np\.)?(true|false)_?\b", re.IGNORECASE)
_AMOUNT = re.compile(rf"({DIGITS}) *([^\W\d_]+)(/\w+)? *", re.IGNORECASE)


class Quantity(NamedTuple):
    value: float
    unit: str  # empty if it has none
    end: int  # where the text goes on


def quantity(text: str, start: int = 0) -> Quantity | None:
    """The value that begins at `start`. `None` if none does, or if it could be read in two ways."""
    wrapper = _WRAPPER.match(text, start)
    assert wrapper is not None  # each of its parts is optional
    if truth := _TRUTH.match(text, wrapper.end()):
        return None if wrapper["list"] else Quantity(float(truth[1].lower() == "true"), "", truth.end())
    found = number(text, wrapper.end())
    if found is None or _GOES_ON.match(text, found.end):
        return None
    if found.unit in _SECONDS and (more := _AMOUNT.match(text, found.end + 1)) and _singular(more[2]) in _SECONDS:
        return None  # such as "1 min 30 s"
    if wrapper["list"] and not text.startswith("]", found.end):
        return None
    return None if wrapper["call"] and not _CLOSES_CALL.match(text, found.end) else found


def number(text: str, start: int = 0) -> Quantity | None:
    """The number at `start` and its unit, whatever follows them."""
    digits = _NUMBER.match(text, start)
    if digits is None:
        return None
    unit = _UNIT.match(text, digits.end())
    return Quantity(_float(digits[0]), _singular(unit[0].strip()) if unit else "", (unit or digits).end())


def in_base_unit(text: str) -> Quantity | None:
    """A time in seconds, or a size in bytes, whichever unit it is written in. "1m30s" is 90 seconds."""
    parts = list(_AMOUNT.finditer(text))
    if not parts or "".join(part[0] for part in parts) != text:
        return None
    for base, sizes in (("s", _SECONDS), ("B", _BYTES)):
        if all(_singular(part[2]) in sizes for part in parts):
            total = sum(_float(part[1]) * sizes[_singular(part[2])] for part in parts)
            return Quantity(float(f"{total:.15g}"), base + (parts[-1][3] or ""), len(text))
    return None


def is_unit(word: str) -> bool:
    return bool(re.fullmatch(_UNIT_WORD, word, re.IGNORECASE))


def plain_number(text: str) -> float | None:
    """The value of a text that is nothing but a number."""
    return _float(text) if _NUMBER.fullmatch(text) else None


def parse_json(text: str | bytes) -> object:
    """Every number comes as a float. `None` if the text is not JSON."""
    try:
        return json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        return None


def _float(digits: str) -> float:
    return float(digits.replace(",", "").replace("\u2212", "-"))


def _singular(unit: str) -> str:
    """So that "1 second" and "2 seconds" have one unit."""
    return unit[:-1] if len(unit) > 2 and unit.endswith("s") and "/" not in unit else unit
