"""Carries what a running job has shown so far from its worker to the coordinator.

It goes through Ray's key-value store. Ray calls that experimental, but its public channel, an actor, costs a process.
"""

import json
from dataclasses import asdict

from ray.experimental.internal_kv import _internal_kv_del, _internal_kv_get, _internal_kv_list, _internal_kv_put

from evolve.core.jobs import Interim


def publish(key: str, interim: Interim) -> None:
    _internal_kv_put(key.encode(), json.dumps(asdict(interim)).encode())


def collect(prefix: str) -> dict[str, Interim]:
    """Take what was published under keys with this prefix, by the rest of each key."""
    found = {}
    for key in _internal_kv_list(prefix.encode()):
        if interim := _internal_kv_get(key):
            found[key.decode().removeprefix(prefix)] = Interim(**json.loads(interim))
        _internal_kv_del(key)
    return found
