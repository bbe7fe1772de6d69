"""Finds the JSON in a model's reply, wherever it stands and despite the usual slips."""

import json
import re
from collections.abc import Iterator
from typing import Any

_MOST_FALSE_STARTS = 100  # each may read the whole reply
_OBJECT_START = re.compile(r'\{\s*+"')
_JSON_SLIPS = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=(?:\s|//[^\n]*+)*+[}\]])|(?<=[:\s])\+(?=\d)|//[^\n]*')
_ESCAPE = re.compile(r'(\\["\\/bfnrtu])|\\')


def mended(text: str) -> str:
    """Drop trailing commas, plus signs and comments, and escape the stray backslashes in strings."""
    return _JSON_SLIPS.sub(lambda slip: _ESCAPE.sub(lambda escape: escape[1] or "\\\\", slip[1] or ""), text)


def fields_of(value: Any) -> dict[str, Any]:
    return {name.lower().replace(" ", "_"): each for name, each in value.items()} if isinstance(value, dict) else {}


def objects_with(key: str, wrapper: str, text: str) -> Iterator[dict[str, Any]]:
    """The fields of each object that has `key`, however deep it lies. One that has `wrapper` only holds others."""
    pending: list[Any] = list(_objects(text))[::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif key in (fields := fields_of(value)) and wrapper not in fields:
            yield fields
        elif isinstance(value, dict):
            pending += reversed(value.values())


def _objects(text: str) -> Iterator[Any]:
    """The JSON objects in a text. Where one is broken, the whole ones inside it."""
    decoder = json.JSONDecoder(strict=False)
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, false_starts = start.start() + 1, false_starts + 1
        else:
            yield value
