"""The audit: the prompt that asks whether a diff keeps the task's rules, and the reading of its reply."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evolve.core.diff import changes
from evolve.core.patch import diff_text
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line
from evolve.errors import EvolveError
from evolve.operators.loose_json import mended, objects_with
from evolve.operators.prompting import Briefing, readable, render
from evolve.operators.replies import answer

_VERDICTS = {"clean": False, "flagged": True, "flag": True}
_NUMBER = re.compile(r"(?<![\w.])\d[\d_.]*(?:e[-+]?\d+)?", re.IGNORECASE)
_LINE_NUMBERS = re.compile(r"(?:lines? )?(\d{1,9})(?: ?[-\u2013] ?(\d{1,9}))?(?: ?\|.*)?", re.IGNORECASE)


class NoVerdict(EvolveError):
    """A reply holds no verdict that can be read. The message says why, in words that the model can act on."""


class DiffLine(NamedTuple):
    """One line of a diff. It has a `path` if it is a changed line."""

    text: str
    path: str | None = None

    @property
    def shape(self) -> "DiffLine":
        """What stays the same when the line is tuned or indented."""
        return DiffLine(_NUMBER.sub("0", "".join(self.text.split())), self.path)

    def __str__(self) -> str:
        return one_line(f"{self.path}: {self.text}", 300)


@dataclass(frozen=True)
class Judgement:
    flagged: bool
    reason: str
    rows: tuple[DiffLine, ...] = ()  # the changed lines that break a rule


def rows_of(before: Snapshot, after: Snapshot) -> list[DiffLine]:
    rows = []
    for path in before.differences(after):
        old, new = (Snapshot({path: side.files[path]} if path in side.files else {}) for side in (before, after))
        in_hunks = False
        # A lone carriage return ends a line for Python, so it must not hide code behind a comment.
        for text in diff_text(old, new).replace("\r\n", "\n").replace("\r", "\\r").split("\n")[:-1]:
            in_hunks = in_hunks or text.startswith("@@")
            rows.append(DiffLine(text, path if in_hunks and text.startswith(("+", "-")) else None))
    return rows


def prompt(
    briefing: Briefing, afters: Sequence[Snapshot], accepted: Collection[DiffLine], complaint: str | None, room: int
) -> str:
    """Ask about the change from the briefing's code to each of `afters`. However small the room, diffs are shown whole.

    `accepted` holds the shapes of the lines that a person has cleared.
    """
    diffs = [list(enumerate(rows_of(briefing.code, after), 1)) for after in afters]
    excerpts = _excerpts(briefing.code, afters, room * 2 // 3)
    return render(
        "audit.md",
        replace(briefing, code=Snapshot({})),
        room - sum(map(len, excerpts.values())),
        excerpts=excerpts,
        diffs=["\n".join(f"{number:>4}| {row.text}" for number, row in rows) for rows in diffs],
        accepted=[number for number, row in diffs[0] if row.path and row.shape in accepted],
        complaint=complaint,
    )


def parse(reply: str, diffs: Sequence[Sequence[DiffLine]]) -> dict[int, Judgement]:
    """The verdicts in a reply, by the place of their diff. Raises `NoVerdict` if it has none."""
    text = answer(reply)
    found = max(list(_judgements(text, diffs)), list(_judgements(mended(text), diffs)), key=len)
    if not found:
        raise NoVerdict('The reply holds no valid JSON object with a "change" whose "verdict" is "clean" or "flagged".')
    # A verdict that the reply only quotes, perhaps from the diff, must not pass for the auditor's own.
    last = dict(found)
    disputed = {place for place, judgement in found if judgement.flagged != last[place].flagged}
    if disputed == last.keys():
        raise NoVerdict("The reply holds two verdicts that disagree.")
    return {place: judgement for place, judgement in last.items() if place not in disputed}


def _judgements(text: str, diffs: Sequence[Sequence[DiffLine]]) -> Iterator[tuple[int, Judgement]]:
    for fields in objects_with("verdict", "audits", text):
        flagged = _VERDICTS.get(str(fields["verdict"]).strip(" .*").lower())
        number = re.search(r"\d{1,9}", str(fields.get("change")))
        place = 0 if len(diffs) == 1 else int(number[0]) - 1 if number else -1
        if flagged is not None and 0 <= place < len(diffs):
            reason = one_line(str(fields.get("reason") or "The audit gave no reason."), 600)
            yield place, Judgement(flagged, reason, _named(fields.get("lines"), diffs[place]) if flagged else ())


def _named(lines: Any, rows: Sequence[DiffLine]) -> tuple[DiffLine, ...]:
    """Models give numbers, ranges of them, or the lines' text."""
    named: list[DiffLine] = []
    for each in lines if isinstance(lines, list) else str(lines).split(","):
        if numbers := _LINE_NUMBERS.fullmatch(str(each).strip()):
            named += rows[max(0, int(numbers[1]) - 1) : int(numbers[2] or numbers[1])]
        elif quoted := str(each).strip("+- \t"):
            named += (row for row in rows if row.text.strip("+- \t") == quoted)
    return tuple(dict.fromkeys(row for row in named if row.path and row.text[1:].strip()))


def _excerpts(before: Snapshot, afters: Sequence[Snapshot], room: int) -> dict[str, str]:
    """The changed files, cut down to what lies nearest the changes if need be. Then the others that fit whole."""
    texts = {path: text for path, content in before.files.items() if (text := readable(content))}
    touched = {path for after in afters for path in before.differences(after)}
    changed = sorted(texts.keys() & touched, key=lambda path: (len(texts[path]), path))
    shown = {}
    for place, path in enumerate(changed):
        versions = [readable(after.files.get(path, b"")) or "" for after in afters]
        shown[path] = _near_changes(texts[path], versions, room // (len(changed) - place))
        room -= len(shown[path])
    for path in sorted(texts.keys() - changed, key=lambda path: (len(texts[path]), path)):
        if (room := room - len(texts[path])) >= 0:
            shown[path] = texts[path]
    return {path: shown[path] for path in sorted(shown) if shown[path]}


def _near_changes(old: str, versions: Sequence[str], room: int) -> str:
    if len(old) <= room:
        return old
    lines = old.split("\n")
    starts = [change.start for new in versions for change in changes(lines, new.split("\n"))]
    nearest_first = (start + side * step for step in range(len(lines)) for start in starts for side in (-1, 1))
    kept: set[int] = set()
    for place in nearest_first:
        if 0 <= place < len(lines) and place not in kept:
            if (room := room - len(lines[place]) - 1) < 0:
                break
            kept.add(place)
    gap = "[lines are left out]\n"
    text = "".join(gap * (place > 0 and place - 1 not in kept) + lines[place] + "\n" for place in sorted(kept))
    return text + gap * (bool(kept) and len(lines) - 1 not in kept)
