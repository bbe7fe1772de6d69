"""Runs one node of a batch job's Ray cluster until SIGTERM: `python -m evolve.executors.ray.node HEAD FOLDER OPTION...`

HEAD is the head's IP address, FOLDER holds Ray's files while the node lives, and the options are those of `ray start`.
That command itself would ask the cloud metadata services, and take fixed ports on a node that other jobs share.
"""

import shutil
import sys
from pathlib import Path

from ray.scripts.scripts import start

from evolve.errors import RunError
from evolve.executors.ray.embedded import OBJECT_STORE_BYTES, facing

_ANY_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")


def main(head: str, folder: str, *options: str) -> None:
    Path(folder).mkdir(mode=0o700, exist_ok=True)
    own = [f"--temp-dir={folder}", f"--object-store-memory={OBJECT_STORE_BYTES}", *_ANY_PORTS]
    try:
        with facing(head):
            start(["--block", *own, *options])
    except RunError as error:
        sys.exit(f"Error: {error}")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
