"""Builds the judge's copy: the task as the user wrote it, and the files that the command left.

A candidate must not slip code into the judge, but programs load files by name in more ways than can be listed: from
beside the script, from the working folder, or through a library's optional import. A new file of code therefore reaches
the judge only if the judge's command or script spells out that file's name.
"""

import filecmp
import os
import re
import sys
from contextlib import suppress
from pathlib import PurePosixPath

from evolve.core.snapshot import Snapshot
from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.workspace import Area, Template, is_regular

_CODE = (".py", ".pyw", ".so", ".pyd", ".dylib", ".js", ".mjs", ".cjs", ".node")
_NEVER_SUFFIXES = (".pyc", ".pyo", ".egg-info", ".dist-info", ".egg-link")
# Tools load files and folders with these names unasked, so a new one never reaches the judge.
_NEVER_NAMES = frozenset(
    {"__pycache__", "node_modules", "package.json", "GNUmakefile", "makefile", "pyvenv.cfg", ".python-version"}
    | {"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml"}
    | {".cargo", "build.rs", ".Rprofile", ".env"}
)
_HOOKS = frozenset({"sitecustomize", "usercustomize", "conftest"})
_WORD = re.compile(r"[\w.+-]+")
_MAX_SCRIPT = 2**20


class Handover:
    """Decides which of a candidate's files the judge gets."""

    def __init__(self, site: Site, template: Template) -> None:
        self._site, self._template = site, template
        command = site.spec.fitness.judge or ""
        words = set(_WORD.findall(command))
        scripts = [
            path
            for path, status in template.pristine.items()
            if template.is_fixed(path) and status.st_size <= _MAX_SCRIPT and _is_named(path, words)
        ]
        self._import_folders = {""} | {os.path.dirname(path) for path in scripts}
        self._named = words.union(*(_WORD.findall(self._text(path)) for path in scripts))

    def build(self, used: Area, area: Area, snapshot: Snapshot, seed: int) -> list[str]:
        """Fill the judge's `area` from `used`, in which the command ran. Returns the paths that were withheld."""
        files = {path: content for path, content in snapshot.files.items() if self._may_have(path)}
        self._template.build(area, Snapshot(files), seed=seed, judge=True)
        withheld = []
        for path, entry in used.written():
            if self._template.is_linked(path) or "__pycache__" in path:
                continue
            is_given = self._template.is_fixed(path) or (path in files and path.endswith(_CODE))
            if is_given:
                if is_regular(entry) and not _same(entry.path, area.task / path):
                    withheld.append(path)
            elif not (is_regular(entry) and self._may_have(path) and _move(entry.path, area, path)):
                withheld.append(path)
        return sorted(withheld)

    def _may_have(self, path: str) -> bool:
        parts = path.split("/")
        module = parts[-1].partition(".")[0]
        if path.endswith(_CODE) and (module in _HOOKS or self._shadows_standard_library(path)):
            return False
        if path in self._template.pristine:
            return True
        if self._site.spec.is_hidden(path) or any(p in _NEVER_NAMES or p.endswith(_NEVER_SUFFIXES) for p in parts):
            return False
        if not path.endswith(_CODE):
            return True
        twin = str(PurePosixPath(path).with_name(module + ".py"))
        return parts[-1] in self._named and module != "__init__" and twin not in self._template.pristine

    def _shadows_standard_library(self, path: str) -> bool:
        folder, name = os.path.split(path.removesuffix("/__init__.py"))
        return folder in self._import_folders and name.partition(".")[0] in sys.stdlib_module_names

    def _text(self, path: str) -> str:
        with suppress(OSError):
            return (self._site.folder / path).read_text(errors="replace")
        return ""


def _is_named(path: str, words: set[str]) -> bool:
    """Whether the words name this path, as a file or as a module after `python -m`."""
    return os.path.basename(path) in words or path.removesuffix(".py").replace("/", ".") in words


def _same(one: str, other: os.PathLike[str]) -> bool:
    with suppress(OSError):
        return filecmp.cmp(one, other, shallow=False)
    return False


def _move(source: str, area: Area, path: str) -> bool:
    target = area.task / path
    if any(os.path.islink(area.task / parent) for parent in PurePosixPath(path).parents):
        return False
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, target)
    except (OSError, RecursionError):  # a file where the task has a folder, or folders nested without end
        return False
    return True
