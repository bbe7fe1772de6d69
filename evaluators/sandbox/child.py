"""What a fork of the supervisor does: confine itself, then become the command or call the function."""

from __future__ import annotations

import errno
import os
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple, NoReturn

from evolve.evaluators.sandbox import function, landlock, libc, namespace, protocol, seccomp
from evolve.evaluators.sandbox.protocol import Launch

_RESULT = 3  # the descriptor that a call's result goes to
_CAPABILITIES_V3 = 0x20080522
_DAC_OVERRIDE = 1 << 1


class Walls(NamedTuple):
    """A confinement made ready before the fork, where it is cheaper."""

    ruleset: int
    loopback: bool  # it gets a network of its own
    guarded_filter: bytes | None
    plain_filter: bytes


def become(order: Launch, pipes: list[int], walls: Walls | None, supervisor: socket.socket) -> NoReturn:
    """Tell the supervisor that the walls stand (`None`, with the sockets to listen on) or why not, then run."""
    try:
        try:
            _settle(order)
            if walls and walls.loopback:
                namespace.enter_loopback()
            listeners = [socket.create_server(("127.0.0.1", order.port), backlog=256).detach()] if order.port else []
            listeners += _confine(walls) if walls else []
        except OSError as error:
            protocol.send(supervisor, str(error))
            raise
        protocol.send(supervisor, None, listeners)
        for place, pipe in enumerate(pipes, start=1):
            os.dup2(pipe, place, inheritable=place != _RESULT)
        os.closerange(_RESULT + 1, max(*pipes, *listeners, supervisor.fileno(), walls.ruleset if walls else 0) + 1)
        if isinstance(order.program, str):
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
                signal.signal(number, signal.SIG_DFL)
            os.execve("/bin/sh", ["sh", "-c", order.program], order.variables)
        os.environ.update(order.variables)
        os._exit(function.call(order.program, _RESULT))
    finally:
        os._exit(1)


def _settle(order: Launch) -> None:
    os.setsid()
    os.chdir(order.folder)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_FSIZE, (order.limits.disk, order.limits.disk))
    if sys.platform == "linux":
        libc.prctl(libc.PR_SET_PDEATHSIG, signal.SIGKILL)
        # If the node runs out of memory before the limit is noticed, the kernel should pick this process.
        with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
            score.write(b"1000")


def _confine(walls: Walls) -> list[int]:
    libc.prctl(libc.PR_SET_NO_NEW_PRIVS, 1)
    _drop_capabilities()
    landlock.restrict(walls.ruleset)
    if walls.guarded_filter:
        try:
            return [seccomp.install(walls.guarded_filter, guarded=True)]
        except OSError as error:
            if error.errno != errno.EBUSY:  # the kernel allows one listener, and a container may have taken it
                raise
    seccomp.install(walls.plain_filter, guarded=False)
    return []


def _drop_capabilities() -> None:
    """Root keeps only its way past file modes: its data may belong to another user, and Landlock still decides."""
    header, sets = bytearray(struct.pack("Ii", _CAPABILITIES_V3, 0)), bytearray(24)
    libc.call("capget", header, sets)
    kept = struct.unpack("6I", sets)[1] & _DAC_OVERRIDE if os.geteuid() == 0 else 0
    libc.call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
