"""A task's file as text, and the way back to bytes in that file's own encoding."""

import codecs
import re
from contextlib import suppress

from evolve.core.text import decode_with_name
from evolve.errors import EditError

_MARK = "\ufeff"
# Python, Ruby, Emacs, Vim and XML all let a file name its encoding in one of its first two lines.
_DECLARATION = re.compile(rb"(?:.*\n)??[ \t\f]*(?:#|//|/\*|--|;|%|<\?xml).*?coding[:=][ \t]*[\"']?([-\w.]+)")


class Source:
    """A decoded file. `text` keeps the file's line ends and has no byte-order mark. Even a binary file decodes."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.encoding = _declared(content) or _detected(content)
        text = content.decode(self.encoding)
        self._mark = _MARK if text.startswith(_MARK) else ""
        self.text = text.removeprefix(_MARK)

    @property
    def unicode(self) -> bool:
        return self.encoding.startswith("utf")

    def encode(self, text: str) -> bytes:
        """The bytes of a new text for this file. Raises `EditError` if its encoding lacks a character."""
        try:
            if self.unicode:
                return (self._mark + text.removeprefix(self._mark)).encode(self.encoding)
            # Some encodings have two ways to write a character, so unchanged lines keep their original bytes.
            kept = dict(zip(self.text.split("\n"), self._content.split(b"\n"), strict=False))
            return b"\n".join(kept.get(line) or line.encode(self.encoding) for line in text.split("\n"))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise EditError(
                f"the file is encoded in {self.encoding}, which cannot hold {character!r} (U+{ord(character):04X})"
            ) from None


def _declared(content: bytes) -> str | None:
    """The encoding that the file declares, or `None` if it declares none or cannot be decoded with it."""
    if found := _DECLARATION.match(content[:1000]):
        name = found[1].decode().lower()
        with suppress(LookupError, ValueError):
            if name in content.decode(name)[:1000].lower():
                return "utf-8" if codecs.lookup(name).name.startswith("utf-8") else name
    return None


def _detected(content: bytes) -> str:
    """The detected encoding, unless an edit in it would damage the file. Then it is Latin-1, which keeps any bytes."""
    text, encoding = decode_with_name(content)
    # A stray NUL near the start looks like UTF-16, but read that way the file loses its line breaks.
    garbled = b"\n" in content and "\n" not in text and not content.startswith(_MARK.encode(encoding, "ignore"))
    return "latin-1" if garbled or content.decode(encoding, "ignore").encode(encoding) != content else encoding


def verbatim(content: bytes) -> str:
    """The text of a file that may hold a diff.

    Bytes that are not valid Unicode are kept as surrogates, so that they can later be read in the encoding of the file
    that the diff changes.
    """
    text, encoding = decode_with_name(content)
    return text if encoding.startswith("utf") else content.decode("utf-8-sig", "surrogateescape")
