"""Calls the `evolve` command in this process, through the edge that turns errors into exit statuses."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from unittest.mock import patch

import pytest
import typer.main

from evolve.cli.main import main

get_command = cache(typer.main.get_command)  # to build the commands takes longer than to run most of them


def evolve(*arguments, code=0):
    """What it printed: stdout, parsed under `--json`, or stderr when it is expected to fail."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
    with (
        patch.object(sys, "argv", ["evolve", *map(str, arguments)]),
        patch.object(typer.main, "get_command", get_command),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    printed, noted = (stream.buffer.getvalue().decode() for stream in (out, err))
    assert ending.value.code == code, noted
    if code:
        return noted
    return json.loads(printed) if "--json" in arguments else printed
