"""The small process that outlasts executions: it forks each one, holds it to its limits, and ends its tree.

It starts with a clean environment and never loads a task's files, so a fork of it knows no secret. When its worker
is gone, for whatever reason, it ends what runs and removes the scratch folder.
"""

from __future__ import annotations

import gc
import importlib
import os
import select
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress

from evolve.evaluators.sandbox import child, disk, guard, landlock, libc, namespace, protocol, seccomp, tree
from evolve.evaluators.sandbox.gauge import Gauge
from evolve.evaluators.sandbox.protocol import Confinement, Exit, Launch, Setup


def main(descriptor: int) -> None:
    # Ray kills a worker's children when the worker ends, which would leave nobody to clean up. So be a grandchild.
    if os.fork():
        os._exit(0)
    worker = socket.socket(fileno=descriptor)
    worker.set_inheritable(False)
    (scratch, alias, setup), _ = protocol.receive(worker)
    try:
        with suppress(ConnectionError):
            _Supervisor(worker, setup).serve()
    finally:
        disk.remove_scratch(scratch, alias)


class _Supervisor:
    def __init__(self, worker: socket.socket, setup: Setup) -> None:
        self._worker = worker
        has_namespace = setup.confined and namespace.enter(setup.private_memory)
        self._private_memory = has_namespace and setup.private_memory
        self._loopback = has_namespace and namespace.allows_loopback()
        self._guarded = guard.possible()
        self._tree = tree.Tree()
        if sys.platform == "linux":
            libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)
        self._wake, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        for module in setup.preload:
            with suppress(Exception):  # the call imports it again, and reports the error as its own
                importlib.import_module(module)
        gc.freeze()  # a collection in a fork would copy every page

    def serve(self) -> None:
        protocol.send(self._worker, self._loopback)  # which also says that it is ready
        while True:
            order, pipes = protocol.receive(self._worker)
            if isinstance(order, Launch):  # else a request to stop that came too late
                protocol.send(self._worker, self._run(order, pipes))

    def _run(self, order: Launch, pipes: list[int]) -> Exit | str:
        """The ending, or why the process could not be started."""
        try:
            pid, problem, listeners = self._start(order, pipes)
        except OSError as error:
            return str(error)
        gauge = Gauge(order, self._tree, namespace.SHARED_MEMORY if self._private_memory else None)
        try:
            served = 1 if order.port else 0  # the worker's socket comes before the guard's
            protocol.send(self._worker, pid, listeners[:served])
            code, exceeded, seconds = self._watch(pid, order, gauge, listeners[served:])
        finally:
            rest = tree.end(pid)
            for listener in listeners:
                os.close(listener)
        if self._private_memory:
            disk.empty(namespace.SHARED_MEMORY)
        written = gauge.written()
        return problem or Exit(
            code, exceeded or ("disk" if written >= order.limits.disk else None), seconds + rest, written
        )

    def _start(self, order: Launch, pipes: list[int]) -> tuple[int, str | None, list[int]]:
        with ExitStack() as stack:
            for pipe in pipes:
                stack.callback(os.close, pipe)
            ours, theirs = map(stack.enter_context, socket.socketpair())
            walls = self._walls(order.confinement) if order.confinement else None
            if walls:
                stack.callback(os.close, walls.ruleset)
            pid = os.fork()
            if not pid:
                for channel in (self._worker, self._wake, self._alarm, ours):
                    channel.close()
                child.become(order, pipes, walls, theirs)
            theirs.close()
            return (pid, *protocol.receive(ours))

    def _walls(self, confinement: Confinement) -> child.Walls:
        abi, network, rules = confinement
        if self._private_memory:
            rules += ((namespace.SHARED_MEMORY, landlock.WRITE),)
        loopback = self._loopback and not network
        guarded = seccomp.program(abi, network, loopback, True) if self._guarded else None
        plain = seccomp.program(abi, network, loopback, False)
        return child.Walls(landlock.ruleset(abi, rules), loopback, guarded, plain)

    def _watch(self, pid: int, order: Launch, gauge: Gauge, listeners: list[int]) -> tuple[int, str | None, float]:
        """Wait until the first process ends or a limit is passed: its status, that limit, and CPU seconds so far."""
        events = select.poll()
        for source in (self._worker.fileno(), self._wake.fileno(), *listeners):
            events.register(source, select.POLLIN)
        rules = order.confinement.rules if order.confinement else ()
        writable = tuple(path for path, rights in rules if rights | landlock.LIST == landlock.WRITE)
        seconds = 0.0
        while not (exceeded := gauge.exceeded()):
            for source, event in events.poll(max(gauge.due() - time.monotonic(), 0) * 1000):
                if source == self._worker.fileno():
                    return -signal.SIGKILL, protocol.receive(self._worker)[0], seconds
                if source == self._wake.fileno():
                    self._wake.recv(4096)
                    for ended, code, used in tree.reap():
                        seconds += used
                        if ended == pid:
                            return code, None, seconds
                elif event & select.POLLIN:
                    guard.answer(source, writable)
                else:
                    events.unregister(source)
        return -signal.SIGKILL, exceeded, seconds
