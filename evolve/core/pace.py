"""Tells the user what is going on when a step takes longer than they would expect."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

QUIET_SECONDS = 3.0


def paced(items: Collection[T], doing: str) -> Iterator[T]:
    """Yield the items, and log the progress through them every few seconds. A quick step logs nothing."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last >= QUIET_SECONDS:
            last = time.monotonic()
            logging.getLogger("evolve").info(f"{doing}: {done:,} of {len(items):,}.")
        yield item


@contextmanager
def announced(step: str) -> Iterator[None]:
    """Logs the step once it has taken three seconds, and again each time that its duration has tripled."""
    done, start = threading.Event(), time.monotonic()

    def announce() -> None:
        due = QUIET_SECONDS
        while not done.wait(start + due - time.monotonic()):
            logging.getLogger("evolve").info(f"{step} ({due:.0f} s so far).")
            due *= 3

    thread = threading.Thread(target=announce, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
