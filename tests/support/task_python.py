"""The `python` of the tests' tasks.

It has the same packages as ours, but not the import hook of evolve's editable install, which doubles the time that
Python takes to start.
"""

import atexit
import shutil
import sysconfig
import tempfile
import venv
from pathlib import Path


def empty_environment(folder):
    """Make a virtual environment in this folder, and return its site-packages."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    return packages


def _environment():
    folder = Path(tempfile.mkdtemp(prefix="task-python-"))
    atexit.register(shutil.rmtree, folder)
    (empty_environment(folder) / "ours.pth").write_text(sysconfig.get_path("purelib"))
    return folder


BIN = _environment() / "bin"
