"""A folder that has no task file yet, read as text and syntax trees. None of its code is run."""

import ast
import os
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from evolve.core.text import decode, one_line, read_bytes
from evolve.errors import InputError
from evolve.task.files import task_files
from evolve.task.spec import Fitness, TaskSpec

DATA_FOLDERS = ("data", "dataset", "datasets")
MOST_LISTED = 12

_MAX_SOURCE_BYTES = 2**20
_SOURCE_SUFFIXES = {
    *(".py", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".go", ".java", ".jl", ".js", ".ts", ".r", ".f90"),
}
_DATA_SUFFIXES = {
    *(".bin", ".pkl", ".npy", ".npz", ".csv", ".tsv", ".parquet", ".arrow", ".h5", ".hdf5", ".json", ".jsonl"),
    *(".txt", ".dat", ".gz", ".zip", ".pt", ".pth", ".safetensors"),
}
_READING = re.compile(r"load|read|open|memmap|fromfile|data|corpus", re.IGNORECASE)
_WRITING = re.compile(
    r"""save|dump|write|tofile|\.to_\w+\(|mkdir|makedirs|download|out|result|cache|["'][wax]b?\+?["']""", re.IGNORECASE
)
_PREPARING = {"prepare", "prep", "preprocess", "download", "generate"}


class Survey:
    """Files are named by their path from the folder, as in a task file."""

    def __init__(self, origin: Path) -> None:
        self.origin = origin
        self._texts: dict[str, str] = {}
        self._trees: dict[str, ast.Module] = {}

    @cached_property
    def data_folders(self) -> list[str]:
        """Top folders that are named for data. One with code in it may just as well be what loads the data."""
        folders = (name for name in DATA_FOLDERS if (self.origin / name).is_dir())
        return [name for name in folders if not any((self.origin / name).rglob("*.py"))]

    @cached_property
    def files(self) -> list[str]:
        """What a run would store, apart from data folders and from files whose names a glob would misread."""
        return [name for name in self._stored if _is_plain(name) and not (self.origin / name).is_symlink()]

    @cached_property
    def sources(self) -> list[str]:
        return [name for name in self.files if PurePosixPath(name).suffix.lower() in _SOURCE_SUFFIXES]

    @cached_property
    def environment(self) -> str | None:
        return next((name for name in (".venv", "venv") if (self.origin / name / "pyvenv.cfg").is_file()), None)

    @cached_property
    def python(self) -> str:
        """The words that start a Python script here."""
        uses_uv = (self.origin / "uv.lock").is_file() or "[tool.uv" in self.text("pyproject.toml")
        return "uv run python" if uses_uv else "python"

    def text(self, name: str) -> str:
        """Empty for a file that is missing, unreadable or too large to be source."""
        if name not in self._texts:
            self._texts[name] = ""
            with suppress(InputError):
                if name in self._stored:
                    self._texts[name] = decode(read_bytes(self.origin / name, _MAX_SOURCE_BYTES)).replace("\r\n", "\n")
        return self._texts[name]

    def tree(self, name: str) -> ast.Module:
        """Empty for a file that is not Python, or does not parse."""
        if name not in self._trees:
            self._trees[name] = ast.Module([], [])
            with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
                self._trees[name] = ast.parse(self.text(name) if name.endswith(".py") else "")
        return self._trees[name]

    def imported(self, name: str) -> list[str]:
        """The folder's own Python files that this one imports."""
        modules: list[str] = []
        for node in ast.walk(self.tree(name)):
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                modules += [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        roots = (PurePosixPath(name).parent, PurePosixPath(), PurePosixPath("src"))
        stems = (root.joinpath(*module.split(".")) for module in modules for root in roots)
        paths = {path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py")}
        return sorted(path for path in paths - {name} if path in self._stored and _is_plain(path))

    def data(self) -> list[str]:
        """Data folders, and the git-ignored paths that executions are likely to read."""
        found = list(self.data_folders)
        for folder in sorted(self._folders):
            left_out = [name for name in self._left_out(folder) if name not in found and self._is_input(name)]
            found += [folder] if len(left_out) > MOST_LISTED and _in_data_folder(folder) else left_out
        return [name for name in found if not any(str(parent) in found for parent in PurePosixPath(name).parents)]

    @cached_property
    def _stored(self) -> dict[str, None]:
        """An ordered set. A repository past the limits gets no guesses; its run says what to do."""
        spec = TaskSpec(goal="-", data=tuple(self.data_folders), fitness=Fitness(manual=True, maximize=("score",)))
        try:
            return dict.fromkeys(path.relative_to(self.origin).as_posix() for path in task_files(self.origin, spec))
        except InputError:
            return {}

    @cached_property
    def _folders(self) -> set[str]:
        return {str(parent) for name in self._stored for parent in PurePosixPath(name).parents}

    def _left_out(self, folder: str) -> list[str]:
        paths = (path for path in sorted((self.origin / folder).iterdir()) if not path.name.startswith((".", "__")))
        names = (path.relative_to(self.origin).as_posix() for path in paths if not os.path.exists(path / "pyvenv.cfg"))
        return [name for name in names if name not in self._stored and name not in self._folders and _is_plain(name)]

    def _is_input(self, name: str) -> bool:
        """Executions cannot write to `data`, so what the code seems to write must stay out of it."""
        path = self.origin / name
        if not path.exists() or (path.is_file() and path.suffix in {".pyc", ".log"}):
            return False
        if _in_data_folder(name):
            return True
        if not path.is_dir() and path.suffix not in _DATA_SUFFIXES:
            return False
        quoted = re.compile(rf"""["'/]{re.escape(path.name)}["'/]""")
        lines = [line for line in self._quoting_lines if path.name in line and quoted.search(line)]
        return any(map(_READING.search, lines)) and not any(map(_WRITING.search, lines))

    @cached_property
    def _quoting_lines(self) -> list[str]:
        """Scripts that prepare data write the very files that executions read, so their lines are no evidence."""
        readers = (name for name in self.sources if _PREPARING.isdisjoint(words(name)))
        return [line for name in readers for line in self.text(name).splitlines() if '"' in line or "'" in line]


def words(name: str) -> list[str]:
    """The words of a path or an identifier, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def shallowest(names: Iterable[str]) -> list[str]:
    listed = list(names)
    depth = min((name.count("/") for name in listed), default=0)
    return [name for name in listed if name.count("/") == depth]


def _in_data_folder(name: str) -> bool:
    return not set(name.split("/")).isdisjoint(DATA_FOLDERS)


def _is_plain(name: str) -> bool:
    return one_line(name) == name and set(name).isdisjoint("*?[\\!#")
