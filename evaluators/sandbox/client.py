"""The worker's side of a supervisor."""

from __future__ import annotations

import os
import selectors
import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from evolve.evaluators.sandbox import disk, protocol, tree
from evolve.evaluators.sandbox.protocol import Exit, Launch, Setup

SCRATCH_PREFIX = "evolve-"
OUTPUT, ERRORS, RESULT = range(3)

_CHUNK = 2**16
_TICK = 1.0  # seconds
_LONGEST_SCRATCH = 32  # bytes

Answer = TypeVar("Answer")

# The task's interpreter may lack evolve, or be too old for it. Empty stand-ins for the parent packages let it import
# this one alone.
_BOOT = """
import sys
sys.path[:] = filter(None, sys.path)
for name in "evolve", "evolve.evaluators", "evolve.evaluators.sandbox":
    sys.modules[name] = type(sys)(name)
    sys.modules[name].__path__ = [sys.argv[1]]
__import__(name + ".supervisor", fromlist=["main"]).main(int(sys.argv[2]))
"""


class StartError(Exception):
    """The interpreter cannot run the supervisor. The message is the last thing that it said."""


class Supervisor:
    """Runs one process at a time. `OSError` from a method means trouble with the node; then `close` it."""

    def __init__(self, python: Sequence[str], variables: Mapping[str, str], setup: Setup) -> None:
        """`python` is the interpreter, with its options."""
        self._channel, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as log:
            subprocess.run(
                [*python, "-c", _BOOT, os.path.dirname(__file__), str(theirs.fileno())],
                env=variables,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            theirs.close()
            self.scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
            self._alias = _alias(self.scratch)
            try:
                protocol.send(self._channel, (str(self.scratch), self._alias, setup))
                self.has_loopback: bool = protocol.receive(self._channel)[0]
            except ConnectionError as error:
                self.close()
                log.seek(0)
                raise StartError(log.read().decode(errors="replace").strip().rpartition("\n")[2]) from error

    def run(
        self,
        order: Launch,
        output_limit: int,
        listen: Callable[[int, bytes], bool],
        serve: Callable[[socket.socket], None] | None = None,
    ) -> Exit:
        """Run a process until its whole tree is gone.

        `listen` gets each stream's bytes as they come, and empty bytes when the process has been silent for a while.
        If it returns true, the process is ended. `serve` gets the socket on the order's `port`.
        """
        with ExitStack() as stack:
            streams = self._send(order, stack)
            pid, sockets = self._answer(int)
            if serve and sockets:
                serve(socket.socket(fileno=sockets[0]))
            try:
                return self._follow(streams, output_limit, listen)
            except ConnectionError:
                tree.kill(-pid)
                raise

    def short(self, folder: Path) -> str:
        """A path to a folder in `scratch` that leaves room for a Unix socket's name, since those end at 107 bytes."""
        return os.path.join(self._alias or self.scratch, folder.relative_to(self.scratch))

    def close(self) -> None:
        """The supervisor ends whatever runs, and then itself."""
        self._channel.close()
        disk.remove_scratch(str(self.scratch), self._alias)

    def _send(self, order: Launch, stack: ExitStack) -> list[int]:
        streams, inlets = [], []
        with ExitStack() as theirs:
            for _ in (OUTPUT, ERRORS, RESULT):
                outlet, inlet = os.pipe()
                stack.callback(os.close, outlet)
                theirs.callback(os.close, inlet)
                streams.append(outlet)
                inlets.append(inlet)
            protocol.send(self._channel, order, inlets)
        return streams

    def _follow(self, streams: list[int], output_limit: int, listen: Callable[[int, bytes], bool]) -> Exit:
        ending, size, asked = None, 0, False
        with selectors.PollSelector() as selector:
            selector.register(self._channel, selectors.EVENT_READ)
            for stream, outlet in enumerate(streams):
                selector.register(outlet, selectors.EVENT_READ, stream)
            # After the ending, only what is already in the pipes is read: a survivor might hold them open.
            while (ready := selector.select(0 if ending else _TICK)) or not ending:
                if not ready and listen(OUTPUT, b"") and not asked:
                    asked = True
                    protocol.send(self._channel, "cutoff")
                for key, _ in ready:
                    if key.data is None:
                        ending = self._answer(Exit)[0]
                        selector.unregister(key.fd)
                    elif size <= output_limit and (chunk := os.read(key.fd, _CHUNK)):
                        is_hopeless = listen(key.data, chunk)
                        size += len(chunk)
                        if not asked and (asked := is_hopeless or size > output_limit):
                            protocol.send(self._channel, "cutoff" if is_hopeless else "output")
                    else:
                        selector.unregister(key.fd)
        return ending._replace(exceeded="output") if size > output_limit and ending.exceeded != "cutoff" else ending

    def _answer(self, kind: type[Answer]) -> tuple[Answer, list[int]]:
        message, descriptors = protocol.receive(self._channel)
        if not isinstance(message, kind):
            raise OSError(f"the sandbox could not be set up: {message}")
        return message, descriptors


def _alias(scratch: Path) -> str | None:
    """A short link to a scratch folder with a long path. The files stay on the disk that TMPDIR names."""
    if len(os.fsencode(scratch)) > _LONGEST_SCRATCH:
        with suppress(OSError):
            os.symlink(scratch, f"/tmp/{scratch.name}")
            return f"/tmp/{scratch.name}"
    return None
