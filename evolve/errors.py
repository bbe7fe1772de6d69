"""The errors that reach users as a message, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class EvolveError(Exception):
    """Base of every error that names its cause for the user."""


class InputError(EvolveError):
    """Something the user supplied is wrong. The command exits with status 2."""


class RunError(EvolveError):
    """A run could not go on. The command exits with status 1; what was recorded is kept."""


class Paused(RunError):
    """A quota is spent. Nothing is wrong with the run, which can be resumed once the quota is back."""


class EditError(InputError):
    """A diff or a model's edit cannot be applied. The message says why, in words that its author can act on."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence, with a leading space, that suggests the closest valid word. Empty if there is none."""
    matches = get_close_matches(word, list(valid), n=1, cutoff=0.0)
    return f" Did you mean {matches[0]!r}?" if matches else ""
