"""Reads the lessons that come with a model's ideas. `prompts/invent.md` asks for them."""

import re
from typing import NamedTuple

from evolve.core.text import one_line
from evolve.operators.loose_json import mended, objects_with
from evolve.operators.replies import answer

MOST_IN_A_REPLY = 4
MOST_CHARACTERS = 400
MOST_CITED = 8


class WrittenLesson(NamedTuple):
    text: str
    executions: tuple[str, ...]
    replaces: tuple[str, ...] = ()


def parse(reply: str) -> list[WrittenLesson]:
    """The lessons in a reply. It need have none, and one that cannot be read is passed over."""
    text = answer(reply)
    return max(_lessons(text), _lessons(mended(text)), key=len)[:MOST_IN_A_REPLY]


def _lessons(text: str) -> list[WrittenLesson]:
    return [
        WrittenLesson(
            one_line(fields["lesson"], MOST_CHARACTERS),
            _ids("e", fields.get("executions") or fields["lesson"])[:MOST_CITED],
            _ids("l", fields.get("replaces")),
        )
        for fields in objects_with("lesson", "lessons", text)
        if isinstance(fields["lesson"], str) and re.search(r"\w", fields["lesson"])
    ]


def _ids(letter: str, value: object) -> tuple[str, ...]:
    """Models give a list of ids or of bare numbers, or a sentence that names some."""
    parts = value if isinstance(value, list) else [value]
    text = " ".join(f"{letter}{part}" if str(part).isdecimal() else str(part) for part in parts)
    return tuple(dict.fromkeys(re.findall(rf"\b{letter}[0-9]+\b", text.lower())))
