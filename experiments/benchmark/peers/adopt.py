"""Runs the command in its arguments and adopts its orphans, so that a detached process stays in the tree."""

import os
import sys

from evolve.evaluators.sandbox import libc


def main(command: list[str]) -> int:
    libc.prctl(libc.PR_SET_CHILD_SUBREAPER, 1)
    tool = os.posix_spawnp(command[0], command, os.environ)
    while (ended := os.wait())[0] != tool:
        pass
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
