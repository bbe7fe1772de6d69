"""Which paths an execution may read and write, as Landlock rules.

Landlock can only grant access, and a grant covers everything beneath its path. A folder that holds something private is
therefore not granted whole: each of its other entries gets a rule of its own.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from evolve.evaluators.execution import runtime
from evolve.evaluators.execution.interpreter import Interpreter
from evolve.evaluators.execution.site import Site
from evolve.evaluators.sandbox import landlock
from evolve.evaluators.sandbox.client import SCRATCH_PREFIX
from evolve.llm import agents
from evolve.task.globs import matches

Rules = tuple[tuple[str, int], ...]


def locate(site: Site, name: str) -> Path:
    """Where a path from the task file really lies on this node."""
    return _real(site.origin / os.path.expanduser(name))


def hidden_beneath(site: Site, name: str) -> list[Path]:
    """The real paths of what the `hidden` globs match at or beneath a path from the task file."""
    globs = tuple(glob.lstrip("/") for glob in site.spec.fitness.hidden)
    if not globs:
        return []
    root, origin = locate(site, name), _real(site.origin)
    views = [(root, os.path.normpath(name))]
    if root.is_relative_to(origin):
        views.append((root, str(root.relative_to(origin))))
    found = {path for folder, spelling in set(views) for path in _matching(folder, spelling, globs)}
    return sorted(found | set(map(_real, found)))


def _matching(path: Path, spelling: str, globs: tuple[str, ...]) -> Iterator[Path]:
    """Yield what the globs match at or beneath `path`, which the globs know by the name `spelling`.

    Data may hold millions of files, so only folders that a glob could reach into are entered.
    """
    spelling = os.path.normpath(spelling).lstrip("/")
    if matches(spelling, globs) or (path.is_dir() and matches(spelling + "/", globs)):
        yield path
    elif not path.is_symlink() and any(_may_reach(glob, spelling) for glob in globs):
        for entry in entries(path):
            yield from _matching(entry, f"{spelling}/{entry.name}", globs)


def _may_reach(glob: str, folder: str) -> bool:
    for pattern, name in zip(PurePosixPath(glob).parts, PurePosixPath(folder).parts, strict=False):
        if pattern == "**":
            break
        if not fnmatchcase(name, pattern):
            return False
    return True


class Access:
    """Builds the rules that all executions of one site share. `Runner.run` adds the rule for an execution's folder."""

    def __init__(
        self, site: Site, interpreters: Collection[Interpreter], variables: dict[str, str], hidden: Collection[Path]
    ):
        self._site = site
        self._hidden = frozenset(hidden)
        self._scratch = _real(tempfile.gettempdir())
        databases = (site.origin / ".evolve", Path(".evolve"), *site.private)
        private = map(_real, (site.folder, site.origin / ".env", Path("~/.ray"), *databases))
        # A coding agent's login is open only to a task that names that very path.
        logins = {_real(path) for agent in agents.PROGRAMS for path in agents.logins(agent, os.environ)}
        named = {locate(site, name) for name in site.spec.data + site.spec.sandbox.read + site.spec.sandbox.write}
        self._private = frozenset(private) | {path for path in logins - named if path.exists()}
        self._runtime = self._runtime_rules(interpreters, variables)

    def rules(self, *, judge: bool = False, write: bool = True) -> Rules:
        """The rules for one kind of process. Only a `judge` may read the hidden files.

        Without `write`, the paths under `[sandbox] write` are read-only.
        """
        spec = self._site.spec
        closed = self._private | (frozenset() if judge else self._hidden)
        grants = [(name, landlock.READ) for name in spec.data + spec.sandbox.read]
        grants += [(name, landlock.WRITE if write else landlock.READ) for name in spec.sandbox.write]
        rules = list(self._runtime)
        for name, rights in grants:
            root = locate(self._site, name)
            # The user's folder is opened only if the task names it or a path in it, never through a parent.
            around = closed if root.is_relative_to(_real(self._site.origin)) else closed | {_real(self._site.origin)}
            if judge or not any(root.is_relative_to(path) for path in self._hidden):
                rules += self._around(root, rights, around)
        return tuple(rules)

    def _runtime_rules(self, interpreters: Collection[Interpreter], variables: dict[str, str]) -> list[tuple[str, int]]:
        site, origin = self._site, _real(self._site.origin)
        # A virtual environment may be the user's folder itself, which stays closed, so its parts are granted too.
        parts = ("", "bin", "lib", "pyvenv.cfg")
        environments = [
            _real(Path(prefix, part)) for each in interpreters for prefix in each.prefixes for part in parts
        ]
        paths = {
            path
            for path in [*environments, *map(_real, set(_runtime_paths(site, interpreters, variables)))]
            # An editable install or a PATH entry may point into the user's folder. Of the paths in that folder, only
            # those inside a virtual environment are granted.
            if not _within(path, origin)
            or any(path.is_relative_to(folder) and not origin.is_relative_to(folder) for folder in environments)
        }
        closed = self._private | self._hidden | {origin, _real("~"), self._scratch}
        tops = [path for path in paths if not _covered(path, paths, closed)]
        rules = [rule for path in sorted(tops) for rule in self._around(path, landlock.READ, closed)]
        rules += [(str(device), landlock.OVERWRITE) for device in runtime.devices(gpu=site.spec.resources.gpus > 0)]
        # An execution with no /dev/shm of its own shares the node's, so it must not list what others keep there.
        return [*rules, *self._around(Path("/dev/shm"), landlock.WRITE & ~landlock.LIST, closed)]

    def _around(self, path: Path, rights: int, closed: Collection[Path]) -> Iterator[tuple[str, int]]:
        """Grant a path, leaving out what is closed beneath it."""
        if path in closed or not os.path.lexists(path):
            return
        beneath = {other for other in closed if _within(other, path)}
        if not beneath and not _within(self._scratch, path):
            yield str(path), rights
            return
        # A hidden folder must not be listed, because the names of its files might be the labels.
        if not any(other.is_dir() for other in beneath & self._hidden):
            yield str(path), rights & landlock.LIST
        for entry in entries(path):
            if not (path == self._scratch and entry.name.startswith(SCRATCH_PREFIX)):
                yield from self._around(entry, rights, beneath)


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _runtime_paths(
    site: Site, interpreters: Collection[Interpreter], variables: dict[str, str]
) -> Iterable[Path | str]:
    search_path = variables["PATH"]
    yield from runtime.system_paths()
    yield str(site.environment)
    yield from (path for interpreter in interpreters for path in (interpreter.executable, *interpreter.imports))
    yield from runtime.toolchain_variables().values()
    yield from filter(os.path.isabs, variables.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    for folder in search_path.split(os.pathsep):
        yield from runtime.installation(Path(folder))
    for command in filter(None, [*site.spec.fitness.commands, site.spec.agent.command if site.spec.agent else None]):
        yield from runtime.programs_of(command, search_path)


def _covered(path: Path, granted: Collection[Path], closed: Collection[Path]) -> bool:
    """Whether the grant of a folder above `path` already reaches it, with no closed folder in between."""
    nearest = next((parent for parent in path.parents if parent in granted or parent in closed), None)
    return nearest is not None and nearest not in closed


def _within(path: Path, folder: Path) -> bool:
    """As `is_relative_to` for absolute paths, which is too slow for the hundreds that a start compares."""
    return path.parts[: len(folder.parts)] == folder.parts


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
