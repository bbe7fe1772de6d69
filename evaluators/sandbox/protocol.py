"""What the worker and its supervisor say to each other, over a Unix socket."""

from __future__ import annotations

import os
import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

_LENGTH = struct.Struct("Q")
_MAX_DESCRIPTORS = 4


class Setup(NamedTuple):
    """The first message. It comes with the scratch folder, which is removed when the worker is gone."""

    preload: tuple[str, ...]  # modules to import once, for all calls
    confined: bool  # try for a mount namespace
    private_memory: bool  # and in it, a /dev/shm of its own


class FunctionCall(NamedTuple):
    """A function to call: by `file.py:name`, or pickled."""

    function: str | bytes
    seed: int
    program: str | None = None  # the file whose path it gets in the seed's place


class Confinement(NamedTuple):
    abi: int
    network: bool
    rules: tuple[tuple[str, int], ...]  # paths and their Landlock rights


class Limits(NamedTuple):
    seconds: float
    memory: int
    disk: int  # for one file, and for all that is added to the area
    given: int  # the bytes that were in the area to begin with


class Launch(NamedTuple):
    """One process to run. Three pipes come with it: for its output, its errors and a call's result."""

    program: str | FunctionCall  # a shell command, or a call
    area: str  # the folder that it writes in
    folder: str  # where it starts
    variables: dict[str, str]
    limits: Limits
    confinement: Confinement | None
    port: int = 0  # if set, a socket listens there in the process's own loopback, and is handed to the worker


class Exit(NamedTuple):
    """Sent once the whole tree is gone."""

    code: int  # the exit status, or minus the signal
    exceeded: str | None  # "time", "memory", "disk", "output", or "cutoff" if it was stopped early
    cpu_seconds: float
    written: int


def send(channel: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    body = pickle.dumps(message, protocol=4)
    packed = struct.pack(f"{len(descriptors)}i", *descriptors)
    attached = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if descriptors else []
    whole = _LENGTH.pack(len(body)) + body
    sent = channel.sendmsg([whole], attached)
    if sent < len(whole):
        channel.sendall(whole[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its descriptors. Raises `ConnectionError` if the other side is gone."""
    head, attached, _, _ = channel.recvmsg(_LENGTH.size, socket.CMSG_SPACE(4 * _MAX_DESCRIPTORS))
    descriptors = [number for _, _, packed in attached for (number,) in struct.iter_unpack("i", packed)]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    (length,) = _LENGTH.unpack(head + _exactly(channel, _LENGTH.size - len(head)))
    return pickle.loads(_exactly(channel, length)), descriptors


def _exactly(channel: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        part = channel.recv(size - len(data))
        if not part:
            raise ConnectionError("the sandbox's supervisor has ended")
        data += part
    return bytes(data)
