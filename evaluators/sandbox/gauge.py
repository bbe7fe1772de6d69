"""Holds a running tree to its limits, looking no more often than it must."""

from __future__ import annotations

import os
import time

from evolve.evaluators.sandbox import disk
from evolve.evaluators.sandbox.protocol import Launch
from evolve.evaluators.sandbox.tree import Tree

_FILL_RATE = 4 * 2**30  # bytes a second; the next look comes before the room that is left could be filled at this rate
_SHORTEST, _LONGEST = 0.02, 2.0  # seconds between looks
_REST = 20  # a look that took long is followed by this many times as long a pause


class Gauge:
    def __init__(self, order: Launch, tree: Tree, shared_memory: str | None) -> None:
        self._order, self._tree, self._shared_memory = order, tree, shared_memory
        now = time.monotonic()
        self._deadline = now + order.limits.seconds
        self._looks = {"memory": now + _pause(order.limits.memory), "disk": now + _pause(order.limits.disk)}

    def due(self) -> float:
        """When `exceeded` should next be asked, on the monotonic clock."""
        return min(self._deadline, *self._looks.values())

    def exceeded(self) -> str | None:
        """The limit that has been passed, if any."""
        now, limits = time.monotonic(), self._order.limits
        if now >= self._deadline:
            return "time"
        for name, limit, measure in (("memory", limits.memory, self._memory), ("disk", limits.disk, self.written)):
            if now >= self._looks[name]:
                before = time.process_time()
                room = limit - measure()
                if room <= 0:
                    return name
                self._looks[name] = time.monotonic() + max(_pause(room), _REST * (time.process_time() - before))
        return None

    def written(self) -> int:
        return disk.usage(self._order.area) - self._order.limits.given

    def _memory(self) -> int:
        held = self._tree.memory(self._order.limits.memory)
        if not self._shared_memory:
            return held
        # Its files take memory whether or not a process has mapped them, and those that are mapped count once.
        space = os.statvfs(self._shared_memory)
        return max(held, (space.f_blocks - space.f_bfree) * space.f_frsize)


def _pause(room: int) -> float:
    return min(max(room / _FILL_RATE, _SHORTEST), _LONGEST)
