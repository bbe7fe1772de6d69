"""Blanks the values of secret variables in whatever an execution, an agent or a set-up command gives back."""

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

_SECRET_NAME = re.compile(
    r"(?:token|key|secret|passw(?:or)?d|passphrase|credential|cookie|(?<![a-z])(?:pass|pw|pat|pin|auth|jwt|dsn|creds))"
    r"(?![a-z])|secrets|credentials|keys|authorization|bearer|webhook|connection_string|_pwd",
    re.IGNORECASE,
)
# Most tokens look like this: one long word with both letters and digits, and no slash.
_SECRET_VALUE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])(?=.*[A-Za-z0-9]{16})[\w+=][\w+=.-]{19,}")
_PASSWORD_IN_URL = re.compile(r"://(?:[^/@\s:]*:)?([^/\s]+)@|[?&;](?:\w*(?:token|key|secret|password)|sig)=([^&;\s]+)")
_SETTINGS = {"true", "false", "none", "null", "auto"}
_SHORTEST = 4  # characters; a shorter value would turn up in all kinds of text


class Secrets:
    """Finds and hides the values of those variables that look like secrets, by their name or by their value.

    With `any_long_value`, every value of eight characters or more is a secret. That suits a coding agent's variables,
    which are there to log it in.
    """

    def __init__(self, variables: Mapping[str, str], any_long_value: bool = False) -> None:
        self._names = {
            spelling.encode(errors="surrogateescape"): name
            for name, value in variables.items()
            for part in _secret_parts(name, value, any_long_value and len(value) >= 2 * _SHORTEST)
            for spelling in (part, json.dumps(part)[1:-1], repr(part)[1:-1], quote(part, "", errors="surrogateescape"))
            if len(part) >= _SHORTEST and part.lower() not in _SETTINGS
        }
        # A secret of digits alone is not looked for inside a longer number, which may be the score.
        choices = [
            rb"(?<![0-9.])%b(?!\.?[0-9])" % value if value.isdigit() else re.escape(value)
            for value in sorted(self._names, key=len, reverse=True)
        ]
        self._pattern = re.compile(b"|".join(choices)) if choices else None

    def blank(self, text: str) -> str:
        """The text with `$NAME` in the place of each secret."""
        return self.blank_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def blank_bytes(self, content: bytes) -> bytes:
        if self._pattern is None:
            return content
        return self._pattern.sub(lambda found: b"$" + self._names[found[0]].encode(errors="replace"), content)

    def occur_in(self, content: bytes) -> bool:
        return bool(self._pattern and self._pattern.search(content))

    def mask(self, content: bytes) -> bytes:
        """The content with asterisks over each secret. The length stays the same, since the file may be binary."""
        return self._pattern.sub(lambda found: b"*" * len(found[0]), content) if self._pattern else content

    def unfinished(self, content: bytes) -> int:
        """How many of the last bytes may be the start of a secret whose rest is still to come."""
        sizes = [0]
        for value in self._names:
            end = content[-len(value) :]
            sizes += [len(end) - at for at in range(len(end)) if end[at] == value[0] and value.startswith(end[at:])]
        return max(sizes)


def _secret_parts(name: str, value: str, is_secret: bool) -> Iterator[str]:
    value = value.strip()
    if is_secret or _SECRET_NAME.search(name) or _SECRET_VALUE.fullmatch(value):
        yield value
        # A program may print one line of a key file, or the token of "Bearer TOKEN".
        yield from (word for word in re.split(r"[\s\"',]+", value) if len(word) >= 4 * _SHORTEST)
    yield from ("".join(groups) for groups in _PASSWORD_IN_URL.findall(value))
