"""The seccomp filter: it refuses the network, and refers to the guard what Landlock cannot decide."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from functools import lru_cache

from evolve.evaluators.sandbox import guard, landlock, libc
from evolve.evaluators.sandbox.syscalls import ARCHITECTURE, NUMBERS

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ASK_GUARD, _ERROR = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16  # offsets in struct seccomp_data
_X32_CALLS = 0x40000000
_SET_MODE_FILTER = 1
_SPEC_ALLOW = 4  # without it, kernels before 5.16 switch on a Spectre defence that slows the process down
_NEW_LISTENER = 8

# io_uring opens sockets behind the filter's back, and the kernel's key rings hold credentials.
_ABSENT = ("io_uring_setup", "add_key", "keyctl", "request_key")
# An access control list is an extended attribute, and does what chmod does.
_ATTRIBUTES = tuple(name for name in NUMBERS if "xattr" in name)


@lru_cache(maxsize=None)
def program(abi: int, network: bool, loopback: bool, guarded: bool) -> bytes:
    """The filter that goes with this Landlock version. Only a `guarded` one needs the guard to answer.

    With a `loopback` of its own, a process may make Internet sockets, since they can reach nothing else.
    """
    rules = {name: _fail(errno.ENOSYS) for name in _ABSENT}
    rules.update((name, _fail(errno.ENOTSUP)) for name in _ATTRIBUTES)
    if not network:
        families = (socket.AF_UNIX, socket.AF_NETLINK, *((socket.AF_INET, socket.AF_INET6) if loopback else ()))
        rules["socket"] = _allow_only(0, families, _fail(errno.ENETUNREACH))
    if abi < landlock.COVERS_TRUNCATION:
        rules.update(open=_no_truncating_read(1), openat=_no_truncating_read(2), openat2=_fail(errno.ENOSYS))
        rules["truncate"] = _fail(errno.EACCES)
    if guarded:
        rules.update(_referrals(abi))
    steps = [
        _step(_LOAD, _ARCHITECTURE_AT),
        _step(_IF_EQUAL, ARCHITECTURE, then=1),
        _fail(errno.ENOSYS),
        _step(_LOAD, _NUMBER_AT),
        _step(_IF_AT_LEAST, _X32_CALLS, otherwise=1),
        _fail(errno.ENOSYS),
    ]
    for name, rule in rules.items():
        if name in NUMBERS:
            steps += [_step(_IF_EQUAL, NUMBERS[name], otherwise=len(rule) // 8), rule]
    return b"".join([*steps, _step(_RETURN, _ALLOW)])


def install(steps: bytes, guarded: bool) -> int:
    """Filter this process and its descendants. For a guarded filter, the result is the descriptor to listen on."""
    buffer = ctypes.create_string_buffer(steps)
    description = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
    flags = _SPEC_ALLOW | (_NEW_LISTENER if guarded else 0)
    return libc.call("syscall", NUMBERS["seccomp"], _SET_MODE_FILTER, flags, description)


def _referrals(abi: int) -> dict[str, bytes]:
    names = [name for name in guard.PATH_CALLS if name != "truncate" or abi < landlock.COVERS_TRUNCATION]
    if abi < landlock.COVERS_UNIX_SOCKETS:
        names.append("connect")
    if abi < landlock.COVERS_SIGNALS:
        names += guard.SIGNAL_CALLS
    ask = _step(_RETURN, _ASK_GUARD)
    return {**dict.fromkeys(names, ask), "prlimit64": _allow_only(0, (0,), ask)}


def _allow_only(argument: int, values: tuple[int, ...], refusal: bytes) -> bytes:
    tests = [_step(_IF_EQUAL, value, then=len(values) - place) for place, value in enumerate(values)]
    return b"".join([_step(_LOAD, _ARGUMENTS_AT + 8 * argument), *tests, refusal, _step(_RETURN, _ALLOW)])


def _no_truncating_read(argument: int) -> bytes:
    """Linux empties a file that is opened with O_TRUNC, even without the write access that Landlock looks at."""
    return b"".join(
        [
            _step(_LOAD, _ARGUMENTS_AT + 8 * argument),
            _step(_AND, os.O_TRUNC | os.O_ACCMODE),
            _step(_IF_EQUAL, os.O_TRUNC | os.O_RDONLY, then=1),
            _step(_IF_EQUAL, os.O_TRUNC | os.O_ACCMODE, otherwise=1),
            _fail(errno.EACCES),
            _step(_RETURN, _ALLOW),
        ]
    )


def _fail(code: int) -> bytes:
    return _step(_RETURN, _ERROR | code)


def _step(operation: int, value: int, then: int = 0, otherwise: int = 0) -> bytes:
    """One BPF instruction. `then` and `otherwise` count the instructions that a test skips."""
    return struct.pack("HBBI", operation, then, otherwise, value)
