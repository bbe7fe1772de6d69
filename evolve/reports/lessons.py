"""A run's lessons, as `evolve lessons --json` gives them."""

from dataclasses import asdict
from typing import Any

from evolve.core.records import Lesson
from evolve.store.queries import RunReader


def lessons(reader: RunReader) -> list[dict[str, Any]]:
    """All of them, oldest first: the revised and the dropped ones too."""
    return [
        asdict(each) | {"executions": list(each.executions), "replaces": list(each.replaces), "model_written": True}
        for each in reader.every(Lesson)
    ]
