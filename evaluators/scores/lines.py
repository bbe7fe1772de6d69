"""Finds a metric in a line by one rule: its name as a whole word, then its number."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from evolve.evaluators.scores.numbers import DIGITS, is_unit, number, plain_number, quantity
from evolve.evaluators.scores.series import Place, Report

_JOINT = r"[ _./-]"
_GAP = r"[ \t]*+"
# Between a name and its value. `says` is a mark that announces a value, so what follows it is a report even if it is
# no number. `val:acc` is one name, and no report of `val`.
_SEPARATOR = (
    rf"(?:[\"'*\]]{{0,2}}{_GAP}(?P<says>:=|=>|->|=(?!=)|:(?![^\W\d]\w*:))\*{{0,2}}{_GAP}"
    rf"|\*{{0,2}}{_GAP}[|\u2502\u2503]{_GAP}|[ \t]++(?:(?:is|was):? +)?)"
)
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("eval", "evaluation"), "evaluation"),
}
_SPLIT = re.compile(rf"\b({'|'.join(_SPLITS)})\b(?![./]\w| ?[:=] ?(?:[0-9]|true|false))", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"(?:^|[\s\[({,;|\"*]|(?<!\w)'|(?<![0-9]):)([^\W\d][\w'@./-]*?)(?: |[./-])$")
_NO_QUALIFIER = {"debug", "info", "notice", "warn", "warning", "the", "a", "an", "and", "with", "nan", "inf"}
_REMARK = re.compile(r"\W*+$| *+(?:[(\[\u00b1]|\+/?-)")
_LAST_WORD_OF_CLAUSE = re.compile(r"[^\s,;|]++ *+(?:[,;|(]|$)")
# Go's benchmarks and some test runners put each number before its name: "24816  48213 ns/op  8192 B/op".
_NUMBERS_FIRST = re.compile(rf"(?:^|[0-9:,]\s+)(?:{DIGITS} [^\W\d]\S*+(?:\s++|$)){{2,}}$", re.IGNORECASE)
_NUMBER_FOLLOWS = re.compile(rf"[ \t:=]+{DIGITS}", re.IGNORECASE)
_NEAR = 200  # characters before a name that are searched for what qualifies it
_MOST_IN_A_LINE = 20


class Name:
    """A metric's name, in any letter case. Its words may be joined in any of the usual ways."""

    def __init__(self, name: str) -> None:
        self._name = name
        words = (
            [word for word in re.split(_JOINT, name) if word] if name[0].isalnum() and name[-1].isalnum() else [name]
        )
        self.key = max(words, key=len).casefold()  # a text without this cannot mention the name
        self.first_word = words[0].casefold()
        self.is_compound = len(words) > 1
        self._has_split = any(word.lower() in _SPLITS for word in words)
        spelled = f"{_JOINT}{{1,3}}".join(map(re.escape, words))
        self._mention = re.compile(rf"(?<![\w@])(?P<name>{spelled}){_SEPARATOR}", re.IGNORECASE)
        self._after_number = re.compile(rf"(?<![\w.-])(?<![0-9],)({DIGITS}) {spelled}(?![\w/])", re.IGNORECASE)
        self._shapes: set[str] = set()

    def reports(self, line: str, values: object = None) -> Iterator[Report]:
        """Those in one stripped line, in order. `values` is the line as JSON, if it is that."""
        if isinstance(values, dict) and (value_there := nested(values, self._name)):
            yield Report.of(line, value_there[0])
            return
        if numbers := self._numbers_before(line):
            qualifier = line.split()[0] if line[0].isalpha() else ""
            for ordinal, found in enumerate(numbers):
                value, start = plain_number(found[1]), found.start()
                yield Report(line, value, place=Place.INSIDE, qualifier=qualifier, ordinal=ordinal, start=start)
            return
        seen: Counter[tuple[str, str]] = Counter()
        for mention in islice(self._mention.finditer(line), _MOST_IN_A_LINE):
            if report := self._report(line, mention, is_broken_json=values is None and line.startswith('{"')):
                yield report._replace(ordinal=seen[report.split, report.qualifier])
                seen[report.split, report.qualifier] += 1

    def _numbers_before(self, line: str) -> list[re.Match[str]]:
        """The places where the name follows its number, if that is how this line is written."""
        found = list(islice(self._after_number.finditer(line), _MOST_IN_A_LINE))
        if not found or (
            "/" in self._name and is_unit(self._name) and not _NUMBER_FOLLOWS.match(line, found[-1].end())
        ):
            return found
        chain = _NUMBERS_FIRST.search(line) if len(line) < 2 * _NEAR else None
        return found if chain and chain.start() <= found[0].start() else []

    def _report(self, line: str, mention: re.Match[str], is_broken_json: bool) -> Report | None:
        start, found = mention.end(), quantity(line, mention.end())
        before = line[max(0, mention.start() - _NEAR) : mention.start()]
        # The line up to the value, without the numbers that change from one report to the next.
        shape = re.sub(rf"{DIGITS}|\s", "", line[max(0, mention.start() - _NEAR) : start])
        if found and len(self._shapes) < _NEAR:
            self._shapes.add(shape)
        # "val loss N/A" is a report if it stands where the numbers stood. "val loss improved from" is none.
        in_a_values_place = shape in self._shapes and _LAST_WORD_OF_CLAUSE.match(line, start)
        if not (found or mention["says"] or number(line, start) or in_a_values_place):
            return None
        after = line[found.end : found.end + _NEAR] if found else ""
        split, qualifier = self._split(before, after), _qualifier(before)
        place = Place.INSIDE
        if is_broken_json and mention["says"] and before.endswith('"') and before.count("{") == 1:
            place, split, qualifier = Place.START, "", ""
        elif not before and not split and (mention["says"] or _REMARK.match(after)):
            place = Place.START if mention["name"].casefold() == self._name.casefold() else Place.START_RESPELLED
        plain = place == Place.START and bool(mention["says"]) and plain_number(line[start:]) is not None
        value, unit = (found.value, found.unit) if found else (None, "")
        return Report(line, value, unit, place, split, qualifier, plain=plain, start=start)

    def _split(self, before: str, after: str) -> str:
        """The nearest one before the name, as in "Val | loss 0.5 | acc 0.9", else one in a closing remark."""
        if self._has_split:
            return ""
        words = _SPLIT.findall(before)[-1:] or ([] if re.search("[0-9]", after) else _SPLIT.findall(after))
        return _SPLITS.get(words[0].lower(), "") if words else ""


def nested(values: object, name: str) -> list[object]:
    """The value that a name with dots leads to in JSON, as a list of one or none. A number picks from a list."""
    if isinstance(values, list):
        place, _, rest = name.partition(".")
        if not re.fullmatch(r"-?[0-9]{1,9}", place) or not -len(values) <= int(place) < len(values):
            return []
        return nested(values[int(place)], rest) if rest else [values[int(place)]]
    if not isinstance(values, Mapping):
        return []
    folded = name.casefold()
    whole = [value for key, value in values.items() if key.casefold() == folded]
    parts = (
        nested(value, name[len(key) + 1 :]) for key, value in values.items() if folded.startswith(key.casefold() + ".")
    )
    return whole[-1:] or next(filter(None, parts), [])


def _qualifier(before: str) -> str:
    found = _WORD_BEFORE.search(before)
    word = found[1].casefold() if found else ""
    return "" if word in _NO_QUALIFIER or is_unit(word) else word
