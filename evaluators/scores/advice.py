"""What to put in the task file when a metric is not found, or could be one of several."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from evolve.core.text import one_line
from evolve.evaluators.scores.lines import Name
from evolve.evaluators.scores.numbers import DIGITS, in_base_unit, is_unit, number
from evolve.evaluators.scores.series import Report

PATTERN = " Print one number there, or pick it out under `[fitness.patterns]`."
UNITS = (
    " Print one unit throughout. Or, under `[fitness.patterns]`, let the group take in the unit: times are then read "
    "in seconds, and sizes in bytes."
)

_MOST_SHOWN = 12
_LINES_SEARCHED = 300
_LONGEST_LINE = 1000
_NUMBER = re.compile(rf"(?<![\w.@-]){DIGITS}", re.IGNORECASE)
_LABEL = re.compile(r"((?:[^\W\d][\w@./'-]*+ ){0,2}[^\W\d][\w@./'-]*?)(?: \([^()]*\))?[\"']?[\s:=|\u2502]*[\"']?$")
_LOWER_IS_BETTER = re.compile(
    r"loss|err|time|latency|seconds|/op|perplexity|cost|(?<![a-z])(?:ppl|bpb|r?mse|mae)", re.I
)
_CELL = re.compile(r"[^\s|]+(?: [^\s|]+)*")
_COUNTER = re.compile(r"(?:^| )(?:epoch|step|iter|iteration|batch|benchmark|eta|for|of|to)$", re.IGNORECASE)
_SPECIAL = re.compile(r"[][\\.^$*+?{}|()]")


class Seen(NamedTuple):
    """A number in the output, and how to ask for it."""

    name: str
    shown: str
    pattern: str | None  # `None` where the name alone finds it


def which(name: str, reports: Sequence[Report]) -> str:
    """Ends a sentence that begins "The command"."""
    choices = []
    for report in reports[:_MOST_SHOWN]:
        spelled = re.search(rf"{re.escape(report.qualifier)}.{re.escape(name)}", report.line, re.IGNORECASE)
        is_unique = sum(other.qualifier == report.qualifier for other in reports) == 1
        how = (
            f"name the metric {_string(spelled[0])}"
            if spelled and report.qualifier and is_unique
            else f"add under [fitness.patterns]: {_key(name)} = {_regex(_pattern(report.line, report.start))}"
        )
        choices.append(f"  for {report.value:g} in {one_line(report.line, 120)!r}, {how}")
    return f"reported {len(reports)} figures that {name!r} could mean. Say which in evolve.toml:\n" + "\n".join(choices)


def not_found(name: str, key: str | None, text: str) -> str:
    """The numbers at the end of the output, each with the line that asks for it. `key` is where `name` stands."""
    lines = [line for line in map(str.strip, text.split("\n")[-_LINES_SEARCHED:]) if 0 < len(line) <= _LONGEST_LINE]
    seen = list({each.name.casefold(): each for each in _numbers(lines)}.values())[::-1]
    if not seen:
        return f" It printed no number. Print a line such as `{name}: 0.5`, or name a file under `[fitness] results`."
    seen = sorted(seen, key=lambda each: -_likeness(name, each.name))[:_MOST_SHOWN]
    by_name = [
        f"\n  {'minimize' if _LOWER_IS_BETTER.search(each.name) else key} = " * bool(key)
        + "\n  " * (not key)
        + f"{_string(each.name)}  # {each.shown}"
        for each in seen
        if not each.pattern
    ]
    by_pattern = [
        f"\n  {_key(name)} = {_regex(each.pattern)}  # {each.name} {each.shown}" for each in seen if each.pattern
    ]
    choices = (
        (by_name, "To use one, put its " + ("line under [fitness]" if key else "name") + " in evolve.toml:"),
        (by_pattern, "To use one that its name cannot find, put its line under [fitness.patterns] in evolve.toml:"),
    )
    return " It printed other numbers." + "".join(f"\n{heading}{''.join(rows)}" for rows, heading in choices if rows)


def likeliest(name: str, others: Iterable[str]) -> str:
    """A list of the other names, those most like this one first."""
    ranked = sorted(others, key=lambda other: -_likeness(name, other))
    return ", ".join(ranked[:_MOST_SHOWN]) + " and more" * (len(ranked) > _MOST_SHOWN)


def _numbers(lines: Sequence[str]) -> Iterator[Seen]:
    heading: list[re.Match[str]] = []
    for line in lines:
        found, cells = list(_NUMBER.finditer(line)), list(_CELL.finditer(line))
        if not found and len(cells) > 2:
            heading = cells
        names: Counter[str] = Counter()
        for digits in found:
            seen = _describe(line, digits, heading if len(cells) == len(heading) else [])
            if seen and not _COUNTER.search(seen.name):
                names[seen.name] += 1
                again = Seen(f"{seen.name} (number {names[seen.name]})", seen.shown, _pattern(line, digits.start()))
                yield seen if names[seen.name] == 1 else again


def _describe(line: str, digits: re.Match[str], heading: Sequence[re.Match[str]]) -> Seen | None:
    """A number goes by its column's heading, or else by the words before it, or else by its rate, such as ns/op."""
    amount = number(line, digits.start())
    assert amount is not None  # the same expression found it
    shown = line[digits.start() : amount.end]
    if column := next((cell[0] for cell in heading if cell.start() < digits.end() and digits.start() < cell.end()), ""):
        return Seen(column, shown, _pattern(line, digits.start()))
    label = _LABEL.search(line[max(0, digits.start() - 80) : digits.start()])
    words = label[1].split() if label else []
    words = words[1:] if words and is_unit(words[0]) and (len(words) > 1 or "/" not in words[0]) else words
    for name in filter(None, (" ".join(words), amount.unit if "/" in amount.unit else "")):
        if [(each.start, each.value is None) for each in Name(name).reports(line)] == [(digits.start(), False)]:
            return Seen(name, shown, None)
    name = " ".join(words) or amount.unit
    return Seen(name, shown, _pattern(line, digits.start())) if name else None


def _pattern(line: str, start: int) -> str:
    """Matches lines like this one, whatever their numbers, with the group on the number at `start`."""
    amount = number(line, start)
    end = amount.end if amount else len(line)
    group = r"([0-9.]+ ?[\w/]+)" if in_base_unit(line[start:end]) else r"(-?[0-9.]+)"
    # A closing remark, such as "(test)", may be all that tells two lines apart.
    remark = "" if re.search("[0-9]", line[end:]) or (amount and amount.unit) else _generalised(line[end:])
    # A line may start with a spinner, and a number that is padded to a width may fill it and have no gap before it.
    before = re.sub(r"^\W+", "", line[:start])
    return r"^\W*?" + _generalised(before + " " * before.endswith((",", ":", "="))) + group + remark


def _generalised(text: str) -> str:
    """An expression for the text, in which any number, unit or width of a gap may differ."""
    pieces: list[str] = []
    for word in re.findall(r"\s+|\S+", text):
        if word.isspace():
            pieces.append(r"\s*" if pieces and pieces[-1][-1] in ":,=>|" else r"\s+")
        elif word.isalpha() and is_unit(word) and pieces[-2:-1] == [r"\S+"]:
            pieces.append(r"\w+")
        else:
            parts = re.split(r"(?<![^\W\d])-?[0-9][0-9.]*(?:e[-+]?[0-9]+)?[a-z]*", word)
            pieces.append(r"\S+".join(_SPECIAL.sub(r"\\\g<0>", part) for part in parts))
    return "".join(pieces)


def _likeness(name: str, other: str) -> float:
    """Names that are hardly alike all count the same, and so stay in their order."""
    likeness = SequenceMatcher(None, name.casefold(), other.casefold()).ratio()
    return (
        likeness + (name.casefold() in other.casefold()) if likeness > 0.5 or name.casefold() in other.casefold() else 0
    )


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _regex(pattern: str) -> str:
    return _string(pattern) if "'" in pattern else f"'{pattern}'"
