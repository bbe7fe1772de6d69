"""Tells the user what is going on when a step takes longer than they would expect."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_FIRST_SECONDS = 3.0


@contextmanager
def announced(step: str) -> Iterator[None]:
    """Logs the step once it has taken three seconds, and again each time that its duration has tripled."""
    done, start = threading.Event(), time.monotonic()

    def announce() -> None:
        due = _FIRST_SECONDS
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
