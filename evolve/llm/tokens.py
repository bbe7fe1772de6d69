"""Token counts for when the server has given none. They go by bytes, since the model's tokenizer is unknown."""

from collections.abc import Iterable

_TEMPLATE_TOKENS = 256  # what a chat template may add around one message


def estimate(texts: Iterable[str]) -> int:
    """A likely count, on the high side: code runs at three to four bytes a token."""
    return -(-sum(map(_size, texts)) // 3)


def upper_bound(texts: Iterable[str]) -> int:
    """A count that these messages cannot exceed, since no token is shorter than a byte."""
    return sum(_size(text) + _TEMPLATE_TOKENS for text in texts)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
