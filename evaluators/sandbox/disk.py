"""Measures and removes what an execution wrote, whatever state it left it in."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

BLOCK = 4096


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Everything beneath a folder, parents first. Links are not followed, and what cannot be read is skipped."""
    folders = [folder]
    while folders:
        try:
            with os.scandir(folders.pop()) as listing:
                entries = list(listing)
        except OSError:
            continue
        for entry in entries:
            yield entry
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)


def blocks(size: int) -> int:
    """The bytes that a file of this size counts for. An empty one is not free."""
    return max(-(-size // BLOCK), 1) * BLOCK


def usage(folder: str) -> int:
    total = 0
    for entry in walk(folder):
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            total += blocks(status.st_blocks * 512) // max(status.st_nlink if entry.is_file() else 1, 1)
    return total


def empty(folder: str) -> None:
    """Remove everything beneath a folder."""
    try:
        for entry in reversed(list(walk(folder))):
            (os.rmdir if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    except OSError:
        # Permissions were taken away, or the nesting is deeper than a path can be long.
        script = 'chmod -R u+rwx "$1"; find "$1" -mindepth 1 -delete'
        os.spawnve(os.P_WAIT, "/bin/sh", ["sh", "-c", f"({script}) 2>/dev/null", "sh", folder], {"PATH": os.defpath})


def remove(folder: str) -> None:
    empty(folder)
    with suppress(OSError):
        os.rmdir(folder)


def remove_scratch(folder: str, alias: str | None) -> None:
    remove(folder)
    if alias:
        with suppress(OSError):
            os.unlink(alias)
