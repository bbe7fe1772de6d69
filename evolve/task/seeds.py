"""Seeds that a script has hard-coded, and how an execution gets its own seed in their place.

The task file names one as `FILE:TEXT`, such as `train.py:manual_seed(1337)`. The text holds one whole number.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_WHOLE_NUMBER = re.compile(r"(?<![\w.])\d+(?:_\d+)*(?![\d_.])")
# A call or a setting whose name says that it is a seed, up to the number that it is given.
_SEEDING = re.compile(
    rb"""(?<![\w.-])(?:
        --(?:random[-_])?seed(?:[ =]|["'][^\n#()]{0,40}?default\ ?=\ ?)
      | [\w.:]{0,40}?(?:seed(?:_everything|_all|_from_u64)?|srand(?:48)?|default_rng|Random(?:State)?|PRNGKey
                      |random\.key|NewSource|mt19937(?:_64)?\ \w+)\(\ ?(?:seed\ ?=\ ?)?
      | (?:[\w.]{0,40}[_.])?(?:seed|random_state)["']?(?:\ ?:\ ?\w+)?\ {0,20}(?:=|:=?|<-|(?<=SEED)\ )\ {0,20}
    )\d+(?:_\d+)*(?![\d_.xX])\)?""",
    re.IGNORECASE | re.VERBOSE,
)
_COMMENT = re.compile(rb"^[ \t]*(?:#(?!define)|//).*", re.MULTILINE)
_NO_PROGRAM = (".md", ".txt", ".rst", ".patch", ".diff", ".ipynb", ".csv", ".tsv", ".jsonl", ".log", ".lock")


class FixedSeed(NamedTuple):
    path: str
    before: str  # the text on each side of the number
    number: str
    after: str

    @classmethod
    def parse(cls, reference: str) -> "FixedSeed":
        path, _, text = (part.strip() for part in reference.partition(":"))
        numbers = list(_WHOLE_NUMBER.finditer(text))
        if not path or len(numbers) != 1:
            raise ValueError(
                f"{reference!r} does not name a seed; give a file and a piece of its text that holds one whole "
                "number, like 'train.py:manual_seed(1337)'"
            )
        return cls(path.removeprefix("./"), text[: numbers[0].start()], numbers[0][0], text[numbers[0].end() :])

    @property
    def text(self) -> str:
        return self.before + self.number + self.after

    def is_in(self, content: bytes) -> bool:
        return bool(self._pattern().search(content))

    def varied(self, content: bytes, seed: int) -> bytes:
        """The file with `seed` in the number's place, wherever the text occurs."""
        replacement = f"{self.before}{seed}{self.after}".encode()
        return self._pattern().sub(lambda _: replacement, content)

    def _pattern(self) -> re.Pattern[bytes]:
        """The text, but not as a part of a longer name or number: `seed = 4` is not in `data_seed = 42`."""
        start = r"(?<![\w.])" if not self.before else r"(?<!\w)" if re.match(r"\w", self.before) else ""
        return re.compile((start + re.escape(self.text) + ("" if self.after else r"(?![\d_.])")).encode())


def fixed_seeds(files: Mapping[str, bytes]) -> list[str]:
    """The seeds that these files seem to fix, as the task file would name them."""
    return list(
        dict.fromkeys(
            f"{path}:{found[0].decode()}"
            for path, content in files.items()
            if is_program(path) and ":" not in path and b"\0" not in content
            for found in _SEEDING.finditer(_COMMENT.sub(b"", content))
            if found[0].isascii() and len(_WHOLE_NUMBER.findall(found[0].decode())) == 1
        )
    )


def is_program(path: str) -> bool:
    """Whether a file may hold code or settings, as opposed to prose and data."""
    return not path.lower().endswith(_NO_PROGRAM)


def varied(content: bytes, path: str, seeds: Iterable[FixedSeed], seed: int) -> bytes:
    """One of the task's files as the execution on `seed` gets it."""
    for fixed in seeds:
        if fixed.path == path:
            content = fixed.varied(content, seed)
    return content
