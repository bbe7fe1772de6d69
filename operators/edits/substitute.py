"""Puts a model's lines into a file. The lines that it leaves alone keep their bytes, line ends included."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from evolve.core.source import Source
from evolve.core.text import one_line
from evolve.errors import EditError

_DIVIDER = re.compile(r"\s*+(={4,}+)\s*+")
_MARKER = re.compile(r"\s*+(={4,}+|<{4,}+|>{4,}+)\s*+")
_MOST_DIVIDERS = 20
# Lines are compared exactly, then without trailing space, then without indentation. The first way that matches wins.
_TOLERANCES: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)


class _File:
    def __init__(self, content: bytes) -> None:
        self.source = Source(content)
        text = self.source.text
        self._newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        self._unterminated = bool(text) and not text.endswith("\n")
        self._raw: list[str] = re.findall(r"[^\n]*+\n", text + self._newline * self._unterminated)
        self.lines = [line[:-1].removesuffix("\r") for line in self._raw]

    def replaced(
        self, start: int, old: Sequence[str], new: Sequence[str], restyle: Callable[[str], str] = str
    ) -> bytes:
        """The file's bytes, with `new` in the place of the `len(old)` lines from `start`.

        `old` is the model's spelling of those lines. A new line that repeats one of them keeps the file's own bytes,
        and any other passes through `restyle`.
        """
        originals: dict[str, deque[str]] = defaultdict(deque)
        for place, line in enumerate(old, start):
            originals[line].append(self._raw[place])
        middle = [originals[line].popleft() if originals[line] else restyle(line) + self._newline for line in new]
        text = "".join([*self._raw[:start], *middle, *self._raw[start + len(old) :]])
        if self._unterminated:
            text = text.removesuffix(self._newline if text.endswith(self._newline) else "\n")
        return self.source.encode(text)


def rewrite(content: bytes, lines: Sequence[str]) -> bytes:
    """The bytes of a file that holds these lines, in the encoding and line ends of its old `content`."""
    file = _File(content)
    return file.replaced(0, file.lines, lines)


def substitute(content: bytes, block: Sequence[str], width: int) -> bytes | None:
    """Apply the lines of a SEARCH/REPLACE block, whose markers are `width` wide.

    Returns `None` if the text to replace is absent, and raises `EditError` if its place is in doubt.
    """
    file = _File(content)
    dividers = _dividers(block, width)
    # If the file itself holds a line like the divider, the block has several. The last is tried first, because the
    # longest SEARCH text that the file holds is the one that is meant.
    for divider in reversed(dividers):
        old, new = block[:divider], block[divider + 1 :]
        if not any(map(str.strip, old)):
            if file.source.text.strip():
                raise EditError("its SEARCH part is empty, but the file is not")
            _check_markers(file, old, new, width)
            return rewrite(content, new)
        for search, replacement in ((old, new), (_trimmed(old), _trimmed(new))):
            if (start := _locate(file.lines, search)) is not None:
                end = start + len(search)
                if divider != dividers[-1] and file.lines[end : end + 1] == [block[divider]]:
                    return None
                _check_markers(file, old, new, width)
                return file.replaced(start, search, replacement, _reindent(search, file.lines[start:end], replacement))
    if len(dividers) > 1:
        return None
    _check_markers(file, old, new, width)
    return _substitute_fragment(file, old, new)


def searches(block: Sequence[str]) -> bool:
    """Whether a block looks for any text. One that does not can only fill an empty or new file."""
    return not _DIVIDER.fullmatch(next(filter(str.strip, block), ""))


def first_absent(content: bytes, block: Sequence[str], width: int) -> str:
    """A clause that tells the model why the SEARCH lines of its block were not found."""
    file = _File(content)
    present = {line.strip() for line in file.lines}
    wanted = block[: _dividers(block, width)[-1]]
    absent = next((line for line in wanted if line.strip() and line.strip() not in present), None)
    if absent is None:
        return "its lines do not follow each other like that"
    if _DIVIDER.fullmatch(absent):
        return f"the block has a second divider, {absent.strip()!r}"
    encoding = "" if absent.isascii() or file.source.unicode else f" (the file is encoded in {file.source.encoding})"
    return f"no line is {one_line(absent, 200)!r}{encoding}"


def _check_markers(file: _File, old: Sequence[str], new: Sequence[str], width: int) -> None:
    """Raise `EditError` if the new lines hold what looks like a stray marker or divider.

    Such a line is accepted if it only replaces an old one, or if it stands amid the new lines and the file has it too.
    """
    before, added = (
        [line.strip() for line in side if (found := _MARKER.fullmatch(line)) and abs(len(found[1]) - width) <= 2]
        for side in (old, new)
    )
    if len(added) <= len(before):
        return
    edges = {line.strip() for line in (_trimmed(new)[0], _trimmed(new)[-1])}
    usual = {line.strip() for line in file.lines}
    if stray := next((line for line in added if line in edges or line not in usual), None):
        raise EditError(
            f"its new lines hold {'a second divider' if '=' in stray else 'a stray marker'}, {stray!r}. Leave that out "
            f"or, if it belongs in the file, make the block's three markers {width + 4} characters wide"
        )


def _dividers(block: Sequence[str], width: int) -> list[int]:
    widths = {place: len(found[1]) for place, line in enumerate(block) if (found := _DIVIDER.fullmatch(line))}
    dividers = [place for place in widths if widths[place] == width] or list(widths)
    if not dividers:
        raise EditError(f"it has no line of {'=' * width} between the old lines and the new")
    if len(dividers) > _MOST_DIVIDERS:
        raise EditError("too many of its lines look like the divider")
    return dividers


def _locate(lines: Sequence[str], wanted: Sequence[str]) -> int | None:
    for tolerate in _TOLERANCES:
        text, sought = ("\n" + "\n".join(map(tolerate, side)) + "\n" for side in (lines, wanted))
        if (offset := _only_place(text, sought)) is not None:
            return text.count("\n", 0, offset)
    return None


def _only_place(text: str, sought: str) -> int | None:
    offset = text.find(sought)
    if offset >= 0 and text.find(sought, offset + 1) >= 0:
        raise EditError("its SEARCH text occurs more than once; add neighbouring lines to make it unique")
    return offset if offset >= 0 else None


def _substitute_fragment(file: _File, old: Sequence[str], new: Sequence[str]) -> bytes | None:
    """Replace text that starts or ends within a line. Returns `None` if it is absent, or splits a name or a number."""
    text, sought = "\n".join(file.lines) + "\n", "\n".join(old)
    offset = _only_place(text, sought)
    if offset is None:
        return None
    end = offset + len(sought)
    if any(re.fullmatch(r"\w\w|\d\.|\.\d", text[max(0, edge - 1) : edge + 1]) for edge in (offset, end)):
        return None
    before, after = text[text.rfind("\n", 0, offset) + 1 : offset], text[end:].partition("\n")[0]
    start = text.count("\n", 0, offset)
    return file.replaced(start, file.lines[start : start + len(old)], (before + "\n".join(new) + after).split("\n"))


def _trimmed(lines: Sequence[str]) -> Sequence[str]:
    filled = [place for place, line in enumerate(lines) if line.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _reindent(written: Sequence[str], actual: Sequence[str], new: Sequence[str]) -> Callable[[str], str]:
    """A function that indents a new line as the file does, in case the model indented the old lines differently."""
    pairs = [(_indent(line), _indent(real)) for line, real in zip(written, actual, strict=True) if line.strip()]
    first_new = next((_indent(line) for line in new if line.strip()), None)
    if all(line == real for line, real in pairs) or pairs[0][0] != pairs[0][1] == first_new:
        return str
    known = dict(reversed(pairs))
    outermost = min(known, key=len)

    def restyle(line: str) -> str:
        indent = _indent(line)
        if not line.strip():
            return line
        if indent in known:
            return known[indent] + line[len(indent) :]
        if len(indent) < len(outermost):
            return known[outermost][: len(indent) - len(outermost)] + line[len(indent) :]
        return known[outermost] + line[len(outermost) :]

    return restyle


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
