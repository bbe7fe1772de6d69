"""Invent, refine, merge and explore: the prompt that asks for ideas, and the reading of its reply."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from evolve.core.text import one_line, printable, storable
from evolve.errors import EvolveError
from evolve.operators.implement import Replacement
from evolve.operators.loose_json import fields_of, mended, objects_with
from evolve.operators.prompting import Briefing, clip, fitting, render
from evolve.operators.replies import answer, remark

Kind = Literal["invent", "refine", "merge", "explore"]

MOST_IDEAS = 50  # in one reply
_LONG_LINE = 600


class NoIdeas(EvolveError):
    """A reply holds no idea that can be read. The message says why, in words that the model can act on."""


@dataclass(frozen=True)
class IdeaOrder:
    """What to ask for."""

    kind: Kind
    count: int
    parents: Sequence[str] = ()  # all that is known of the ideas to refine or merge
    complaint: str | None = None  # about the last reply
    lessons: bool = False  # whether the model is to write them too
    edits: bool = False  # whether a small idea is to come with its edit
    leader: str | None = None  # if the code shown is a rival's: how the best code scores


@dataclass(frozen=True)
class Digest:
    """What the run has learned, as lines under headings. The first lines of each section matter most."""

    scores: Sequence[str] = ()
    sections: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def within(self, room: int) -> dict[str, list[str]]:
        """The sections cut to fit. They share the room evenly, and what a short one leaves goes to the others."""
        kept = {}
        by_size = sorted(self.sections, key=lambda heading: sum(map(len, self.sections[heading])))
        for place, heading in enumerate(by_size):
            share = room // (len(by_size) - place)
            longest = max(share // 2, _LONG_LINE)  # so that one long line, such as feedback, is cut and not lost
            lines = self.sections[heading]
            kept[heading] = fitting(lines, share)
            if len(kept[heading]) < len(lines):
                kept[heading] = fitting([clip(line, longest) for line in lines], share)
            room -= sum(len(line) + 1 for line in kept[heading])
        return {heading: kept[heading] for heading in self.sections if kept[heading]}


def _number(value: Any) -> float | None:
    """A forecast that is no finite number is recorded as missing; it does not cost the idea."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value) if math.isfinite(float(value)) else None
    return None


def _probability(value: Any) -> float | None:
    percent = isinstance(value, str) and value.endswith("%")
    number = _number(value[:-1] if percent else value)
    if number is not None and percent:
        number /= 100
    return number if number is not None and 0 <= number <= 1 else None


def _title(value: Any) -> Any:
    return one_line(value, 200) if isinstance(value, str) else value


def _prose(value: Any) -> str:
    parts = value if isinstance(value, list) else [value]
    return clip(printable("\n".join(part for part in parts if isinstance(part, str))).strip(), 4000)


def _obstacle(value: Any) -> str | None:
    return "The model marked it so." if value is True else remark(one_line(_prose(value), 300))


def _replacements(value: Any) -> list[Replacement]:
    """All of them or none. An idea whose edit cannot be read is implemented by a call of its own."""
    parts = [fields_of(part) for part in (value if isinstance(value, list) else [value])]
    found: list[Any] = [
        (part.get("file", part.get("path")), part.get("old", part.get("search")), part.get("new", part.get("replace")))
        for part in parts
    ]
    is_whole = all(
        isinstance(path, str | None) and isinstance(old, str) and isinstance(new, str) for path, old, new in found
    )
    return [Replacement(*(text and storable(text) for text in each)) for each in found] if is_whole else []


class InventedIdea(BaseModel):
    """One idea as a model wrote it."""

    title: Annotated[str, BeforeValidator(_title)] = Field(pattern=r"\w")
    rationale: Annotated[str, BeforeValidator(_prose)] = Field(
        "", validation_alias=AliasChoices("rationale", "description", "details")
    )
    expected_gain: Annotated[float | None, BeforeValidator(_number)] = None
    chance: Annotated[float | None, BeforeValidator(_probability)] = Field(
        None, validation_alias=AliasChoices("chance", "probability", "chance_of_success")
    )
    infeasible: Annotated[str | None, BeforeValidator(_obstacle)] = None
    edit: Annotated[list[Replacement], BeforeValidator(_replacements)] = []
    knobs: Annotated[str, BeforeValidator(_prose)] = ""


def prompt(briefing: Briefing, digest: Digest, order: IdeaOrder, room: int) -> str:
    return render("invent.md", briefing, room, digest=digest, order=order)


def parse(reply: str) -> list[InventedIdea]:
    """The ideas in a reply, wherever its JSON stands. Raises `NoIdeas` if there are none, or absurdly many."""
    text = answer(reply)
    found = max(_proposals(text), _proposals(mended(text)), key=len)
    if not found:
        raise NoIdeas('The reply holds no valid JSON object with the "title" of an idea.')
    if len(found) > MOST_IDEAS:
        raise NoIdeas(f"The reply holds {len(found)} ideas, and the limit is {MOST_IDEAS}.")
    return found


def _proposals(text: str) -> list[InventedIdea]:
    found = []
    for fields in objects_with("title", "ideas", text):
        if "lesson" in fields and "rationale" not in fields:  # a lesson may have been given a title
            continue
        with suppress(ValidationError):  # the form's own "..." is no title
            found.append(InventedIdea.model_validate(fields_of(fields.get("forecast")) | fields))
    return found
