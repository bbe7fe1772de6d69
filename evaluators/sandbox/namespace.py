"""What namespaces add, where the system allows them: a private /dev/shm and loopback, and read-only kernel settings."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from evolve.evaluators.sandbox import libc

SHARED_MEMORY = "/dev/shm"

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS = 0x20000, 0x8000000, 0x10000000
_NEW_NETWORK, _NEW_HOST_NAME = 0x40000000, 0x4000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 0x1
_READ_ONLY, _NO_SUID_OR_DEVICES, _NO_EXEC, _REMOUNT, _BIND, _RECURSIVE_SLAVE = 0x1, 0x6, 0x8, 0x20, 0x1000, 0x84000


def enter(private_memory: bool) -> bool:
    """Whether it worked."""
    if not _works(lambda: _enter(private_memory)):
        return False
    _enter(private_memory)
    if os.geteuid() == 0:
        _protect_kernel_settings()
    return True


def allows_loopback() -> bool:
    """Ask after `enter`, which gives an ordinary user the right to make further namespaces."""
    return _works(enter_loopback)


def enter_loopback() -> None:
    """Give this process a network that has a loopback and nothing else. All its ports are free.

    The machine's own name would stand for an address out of reach, and `torchrun` tells its workers to meet there.
    """
    libc.call("unshare", _NEW_NETWORK | _NEW_HOST_NAME)
    socket.sethostname("localhost")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _works(step: Callable[[], None]) -> bool:
    """Try a step in a fork, since a half-made namespace cannot be left."""
    pid = os.fork()
    if not pid:
        try:
            step()
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(pid, 0)[1]


def _enter(private_memory: bool) -> None:
    user, group = os.geteuid(), os.getegid()
    libc.call("unshare", _NEW_MOUNTS | _NEW_IPC | (_NEW_USERS if user else 0))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    libc.call("mount", None, b"/", None, _RECURSIVE_SLAVE, None)
    if private_memory:
        libc.call("mount", b"tmpfs", SHARED_MEMORY.encode(), b"tmpfs", _NO_SUID_OR_DEVICES, None)


def _protect_kernel_settings() -> None:
    """An execution with a GPU may write in /proc, where root can change the kernel's settings with no capability.

    A container that allows no namespace has made them read-only itself.
    """
    for entry in list(os.scandir(b"/proc")):
        with suppress(OSError):  # a container has locked the entry
            if not (entry.name.isdigit() or entry.is_symlink()) and (entry.is_dir() or entry.stat().st_mode & 0o222):
                libc.call("mount", entry.path, entry.path, None, _BIND, None)
                flags = _REMOUNT | _BIND | _READ_ONLY | _NO_SUID_OR_DEVICES | _NO_EXEC
                libc.call("mount", None, entry.path, None, flags, None)
