"""Token counts for when the server has given none. They go by bytes, since the model's tokenizer is unknown."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

BYTES_PER_TOKEN = 3  # code runs at three to four
_TEMPLATE_TOKENS = 256  # what a chat template may add around one message
_SMALLEST_CONTEXT = 240  # tokens; a lower count is a fault in the counting
_SURELY_FITS = 12_000  # characters


def texts(messages: Iterable[Mapping[str, Any]], body: Mapping[str, Any]) -> list[str]:
    """All that a server may count as the prompt. That takes in the tools and schemas among a request's fields."""
    parts = [each.get("content") if each.keys() == {"role", "content"} else each for each in messages]
    parts += [body[name] for name in ("tools", "response_format") if name in body]
    return [part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts]


def estimate(texts: Iterable[str]) -> int:
    """A likely count, on the high side."""
    return -(-sum(map(_size, texts)) // BYTES_PER_TOKEN)


def upper_bound(texts: Iterable[str]) -> int:
    """A count that these messages cannot exceed, since no token is shorter than a byte."""
    return sum(_size(text) + _TEMPLATE_TOKENS for text in texts)


def was_cut(texts: Iterable[str], counted: int, most_counted: int) -> bool:
    """Whether a server that counted so few tokens must have dropped a part of the prompt, as Ollama does.

    `most_counted` is the longest prompt that it has counted before. A run of one character is about one token.
    """
    size = sum(len(re.sub(r"(.)\1+", r"\1", text)) for text in texts)
    if counted < _SMALLEST_CONTEXT or most_counted > size / 4:
        return False
    fills_a_context = any(abs(counted - 2**power) <= 8 for power in range(8, 21))  # or half of one
    return size > 5.5 * counted if fills_a_context else size > max(7 * counted, _SURELY_FITS)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
