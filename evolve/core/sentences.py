"""Takes prose apart into sentences and puts it together again, for merging it by sentence as code is by line."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_FULL_WIDTH = "\u3002\uff01\uff1f"  # the Chinese and Japanese marks that end a sentence; no space follows them
_END = re.compile(rf"[^\W\d_]{{2}}[\"')]?[.!?](?![^\s\"'\\)])|[{_FULL_WIDTH}]")
_CODE_SIGN = re.compile(r"[=(){}\[\]_<>*+/|&^%@\\]")
_MOST_CODE_SIGNS = 0.1  # of the characters that are not blank
# A sentence starts with the space before it. A list's item, a heading and a paragraph start a new one too.
_BOUNDARY = re.compile(
    rf"(?<=[.!?])(?=[\s\"')]|\\n)|(?<=[.!?][\"')])(?=\s)|(?<=[{_FULL_WIDTH}])"
    r"|(?<=\S)(?=[ \t\r]*+\n[ \t\r]*+(?:[\n*#|>-]|\d++[.)] ))"
)


class Prose:
    """Some lines of a file. `keys` are their sentences, without regard to how the lines are wrapped."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        self.text = b"\n".join(lines).decode(errors="surrogateescape")
        body = self.text.strip()
        self.start, _, self.end = self.text.partition(body) if body else (self.text, "", "")
        self.keys: list[bytes] = []
        self.spellings: dict[bytes, list[str]] = defaultdict(list)
        for sentence in filter(None, _BOUNDARY.split(body)):
            self.keys.append(" ".join(sentence.split()).encode(errors="surrogateescape"))
            self.spellings[self.keys[-1]].append(sentence)


def is_prose(*sides: Prose) -> bool:
    """Whether these versions of a text read as sentences. They may stand in a string of a program."""
    text = "\n".join(side.text for side in sides)
    few_signs = len(_CODE_SIGN.findall(text)) <= _MOST_CODE_SIGNS * len("".join(text.split()))
    return few_signs and all(side.keys for side in sides) and bool(_END.search(text))


def spelled(keys: Iterable[bytes], base: Prose, ours: Prose, theirs: Prose) -> list[bytes]:
    """The lines of these sentences. Each keeps its spaces and line breaks, as changed by either side."""
    sides, text, seen = (base, ours, theirs), "", Counter[bytes]()
    for key in keys:
        known = (side.spellings.get(key, [])[: seen[key] + 1] for side in sides)
        sentence = _changed(*(spellings[-1] if spellings else None for spellings in known)) or _decoded(key)
        seen[key] += 1
        needs_space = text and text[-1] not in _FULL_WIDTH and sentence[:1].isalnum()
        text += " " + sentence if needs_space else sentence if text else sentence.lstrip()
    whole = _changed(*(side.start for side in sides)) + text + _changed(*(side.end for side in sides))
    return whole.encode(errors="surrogateescape").split(b"\n")


def _changed(base: str | None, *sides: str | None) -> str:
    return min((side for side in sides if side is not None and side != base), default=base or "")


def _decoded(key: bytes) -> str:
    """A sentence that neither side has, since each changed other words of it."""
    return key.decode(errors="surrogateescape")
