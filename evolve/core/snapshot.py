"""A version of the editable files, identified by its content."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Snapshot:
    """Every editable file, by its relative POSIX path. A path that is absent here is absent from the program."""

    files: Mapping[str, bytes]

    @cached_property
    def manifest(self) -> dict[str, str]:
        return {path: content_hash(self.files[path]) for path in sorted(self.files)}

    @cached_property
    def id(self) -> str:
        return content_hash("".join(f"{path}\0{digest}\n" for path, digest in self.manifest.items()).encode())

    def changed(self, changes: Mapping[str, bytes | None]) -> "Snapshot":
        """A copy with these files replaced or added; `None` removes one."""
        return Snapshot({path: content for path, content in {**self.files, **changes}.items() if content is not None})

    def differences(self, other: "Snapshot") -> list[str]:
        """The paths whose content differs between the two, in order."""
        paths = self.files.keys() | other.files.keys()
        return sorted(path for path in paths if self.files.get(path) != other.files.get(path))
