"""Notices which files a process opens, in any language, through inotify."""

import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evolve.evaluators.sandbox import libc

_OPENED, _ONCE = 0x20, 0x80000000
_EVENT = struct.Struct("iIII")
_OVERFLOW = -1


class Watch:
    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._unread: dict[int, str] | None = None

    def start(self, folder: Path, paths: Iterable[str]) -> None:
        if sys.platform == "linux":
            with suppress(OSError):  # the user's quota of inotify watches may be spent
                self._descriptor = libc.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
                self._unread = {
                    libc.call("inotify_add_watch", self._descriptor, bytes(folder / path), _OPENED | _ONCE): path
                    for path in paths
                }

    def unread(self) -> tuple[str, ...] | None:
        """The paths that nobody has opened so far, or `None` if that cannot be known."""
        if self._descriptor is None or self._unread is None:
            return None
        with suppress(BlockingIOError):
            while True:
                for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self._descriptor, 4096 * _EVENT.size)):
                    if watch == _OVERFLOW:
                        return None
                    if mask & _OPENED:
                        self._unread.pop(watch, None)
        return tuple(sorted(self._unread.values()))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
