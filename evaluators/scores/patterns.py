"""Finds a metric by the task's own regular expression, whose one group holds the number."""

import re
from collections.abc import Iterator

from evolve.evaluators.scores.numbers import Quantity, in_base_unit, is_unit, number, quantity
from evolve.evaluators.scores.series import Report

# A table gives its unit once, in a heading such as "Name (time in ms)" or "Mean [ms]".
_HEADING = re.compile(r"[(\[](?:[\w ]{1,20} in ([^\W\d_]{1,12})|([^\W\d_]{2,12}))[)\]]")
_START_OF_NUMBER = re.compile(r"(?:(?<![\w.-])[-\u2212])?(?:[0-9][0-9,]*(?:\.[0-9]*)?(?:[eE][-+]?)?|(?<![\w.])\.)?$")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+")
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P<\w+>|\?)?|.", re.DOTALL)
_ENDS_A_VALUE = r"(?:(?<=[0-9])|(?=[ \t]*(?:[,;|(]|$)))"
_LONGEST_NUMBER = 60


class Pattern:
    def __init__(self, pattern: str) -> None:
        self._exact = re.compile(pattern, re.MULTILINE)
        self._loose = _loosened(pattern)
        self._heading_unit = ""
        self._has_matched = False

    def reports(self, text: str) -> Iterator[Report]:
        """Those in the next whole lines of a stream, in order."""
        end = 0
        for match in self._exact.finditer(text):
            if match[1] is not None:
                self._follow_headings(text, end, match.start(1))
                self._has_matched, end = True, match.end()
                found, line = _read(match), _line_at(text, match.start(1))
                yield Report(line, found.value, found.unit or self._heading_unit) if found else Report(line, None)
        self._follow_headings(text, end, len(text))
        # Where the group is too narrow for a later value, such as nan, the earlier one must not count.
        later = (text.find("\n", end - 1) + 1 or len(text)) if end else 0
        if self._has_matched and self._loose and (miss := self._loose.search(text, later)):
            yield Report(_line_at(text, miss.end() - 1), None)

    def _follow_headings(self, text: str, start: int, end: int) -> None:
        words = ("".join(groups) for groups in _HEADING.findall(text, start, end))
        self._heading_unit = [self._heading_unit, *filter(is_unit, words)][-1]


def _read(match: re.Match[str]) -> Quantity | None:
    """The whole number that the group touches, since [0-9.]+ catches only a part of -0.5 or 1e-05."""
    text, group = match.string, match[1].strip().rstrip(",;")
    start = text.find(group, match.start(1))
    end = start + len(group)
    before, after = text[max(0, start - _LONGEST_NUMBER) : start], text[end : end + _LONGEST_NUMBER].partition("\n")[0]
    # A comma that the pattern spells out parts two numbers.
    if start > match.start() and before.endswith(","):
        before = ""
    if end < match.end() and after.startswith(","):
        after = ""
    if (missed := _START_OF_NUMBER.search(before)) and re.match(r"[0-9.]", group):
        group = missed[0] + group
    if converted := in_base_unit(group):  # a group that takes in its unit asks for that
        return converted
    if _THOUSANDS.fullmatch(group) and not re.match(r"[.,]?[0-9]", after):
        group = group.replace(",", "")
    found = number(group + after)
    # The group settles what a fraction or a range means, which `quantity` would refuse.
    if found and found.end >= len(group.rstrip(".")) and not re.match(r"[,._][0-9]", (group + after)[found.end :]):
        return found
    return quantity(group + after)


def _line_at(text: str, position: int) -> str:
    end = text.find("\n", position)
    return text[text.rfind("\n", 0, position) + 1 : end if end >= 0 else None].strip()


def _loosened(pattern: str) -> re.Pattern[str] | None:
    """The pattern with any word in its group's place, and any unit after it. `None` if that would match too much."""
    pieces = _PIECE.findall(pattern)
    opening = next((place for place, piece in enumerate(pieces) if piece == "(" or piece.startswith("(?P<")), 0)
    depth = closing = 0
    for closing in range(opening, len(pieces)):
        depth += pieces[closing].startswith("(") - (pieces[closing] == ")")
        if not depth:
            break
    before, after = "".join(pieces[:opening]), "".join(pieces[closing + 1 :])
    has_words = any(piece.isalpha() for piece in pieces[:opening])
    if not has_words or "|" in pieces[:opening] or re.search(r"(?:\.|\\D|\[\^.*\])[*+]\??$", before):
        return None
    unit = re.fullmatch(r"(?: |\\s)?[*+?]?(%|[^\W\d_]+)(?:\\b|\$)?", after)
    if unit and (unit[1] == "%" or is_unit(unit[1])):
        after = ""
    try:
        # With nothing after the group, prose such as "loss improved from" must not be taken for a report.
        return re.compile(rf"{before}(?<!\n)[^\s,;]++(?<!:)" + (after or _ENDS_A_VALUE), re.MULTILINE)
    except re.error:
        return None
