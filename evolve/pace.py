"""Tells the user how far a slow step has come."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 3.0


def paced(items: Collection[T], doing: str) -> Iterator[T]:
    """The items, with a line in the log every few seconds. A quick step logs nothing."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last >= QUIET_SECONDS:
            last = time.monotonic()
            logging.getLogger("evolve").info(f"{doing}: {done:,} of {len(items):,}.")
        yield item
