"""The programs, libraries and devices that every execution may use."""

import glob
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

_SYSTEM = ("usr", "bin", "sbin", "lib*", "opt", "nix/store", "gnu/store", "snap", "proc", "sys")
# Only these parts of /etc are opened, because others hold secrets, which an execution that runs as root could read.
_SETTINGS = (
    *("ld.so.*", "ld-musl-*", "passwd", "group", "nsswitch.conf", "localtime", "timezone", "locale.*", "*-release"),
    *("hosts", "host.conf", "hostname", "resolv.conf", "gai.conf", "services", "protocols", "mime.types", "magic"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "pki/tls/openssl.cnf"),
    *("ca-certificates", "crypto-policies", "fonts", "terminfo", "debian_version", "gitconfig", "matplotlibrc"),
    *("python*", "perl", "java*", "R", "julia", "texmf", "openmpi", "OpenCL", "vulkan", "glvnd", "nvidia"),
)
_DEVICES = ("null", "zero", "full", "random", "urandom")
_GPU_DEVICES = ("nvidia*", "kfd", "dri", "dxg")
# These neighbours of a `bin` or `shims` folder belong to its programs. Its other neighbours may hold credentials.
_INSTALLED = ("bin", "shims", "lib", "lib64", "libexec", "include", "versions", "version", "installs", "registry")
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "include", "libexec", "pkg/tool")


def system_paths() -> list[Path]:
    return [*_existing("/", _SYSTEM), *_existing("/etc", _SETTINGS)]


def devices(gpu: bool) -> list[Path]:
    """The devices that an execution may write to.

    With a GPU they include /proc, because CUDA does not start unless it can name its threads there.
    """
    return _existing("/dev", _DEVICES) + ([*_existing("/dev", _GPU_DEVICES), Path("/proc")] if gpu else [])


def toolchain_variables() -> dict[str, str]:
    """The variables that tell tools such as rustup where their toolchains are.

    Without them a tool would look in the home folder, which is empty in an execution.
    """
    homes = {"RUSTUP_HOME": "~/.rustup", "JAVA_HOME": "", "GOROOT": "", "CUDA_HOME": "", "CUDA_PATH": ""}
    found = {name: os.environ.get(name) or os.path.expanduser(default) for name, default in homes.items()}
    return {name: folder for name, folder in found.items() if os.path.isdir(folder)}


def installation(programs: Path) -> Iterator[Path]:
    """Yield a folder of programs, and the folders around it that those programs need, such as `lib`."""
    yield programs
    prefix = programs.parent
    if programs.name not in ("bin", "shims"):
        return
    if prefix in (Path.home(), Path.home() / ".local") or not _existing(prefix, _INSTALLATION_MARKS):
        yield from (prefix / name for name in _INSTALLED)
        return
    yield prefix
    if (base := _base_programs(prefix)) and not _base_programs(base.parent):
        yield from installation(base)


def programs_of(command: str, search_path: str) -> Iterator[Path]:
    """The installations of the programs that a command names, which may be links into environments of their own."""
    for word in command.split():
        name = os.path.expanduser(word.strip("'\";"))
        if ("/" not in name or os.path.isabs(name)) and (found := shutil.which(name, path=search_path)):
            for program in _link_chain(Path(found)):
                yield from installation(program.parent) if program.parent.name == "bin" else [program]


def _link_chain(path: Path) -> list[Path]:
    """A path and each link that it leads through. A link on the way may lie in a virtual environment that is needed."""
    return [path, *(_link_chain(path.parent.resolve() / path.readlink()) if path.is_symlink() else [])]


def _base_programs(environment: Path) -> Path | None:
    """The `bin` folder of the interpreter that a virtual environment was made from."""
    try:
        lines = (environment / "pyvenv.cfg").read_text(errors="replace").splitlines()
    except OSError:
        return None
    settings = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    return Path(settings["home"]) if "home" in settings else None


def _existing(folder: Path | str, patterns: Iterable[str]) -> list[Path]:
    return [Path(folder, name) for pattern in patterns for name in glob.glob(pattern, root_dir=folder)]
