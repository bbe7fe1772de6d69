"""Unified diffs, as people, git and models write them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from evolve.core.diff import Change, changes
from evolve.core.snapshot import Snapshot
from evolve.core.source import Source
from evolve.core.text import decode
from evolve.errors import EditError

_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_NO_NEWLINE = b"\\ No newline at end of file\n"
_CONTEXT = 3
_GIT_HEADER_LINES = 7


@dataclass
class _Hunk:
    line: int | None  # the line at which the header says the hunk starts, counted from 0
    rows: list[tuple[bytes, bytes]] = field(default_factory=list)  # each has a sign (space, + or -) and its text
    unterminated: set[bytes] = field(default_factory=set)  # the signs of the rows that end the file without a newline


@dataclass
class _FilePatch:
    old: str | None
    new: str | None
    hunks: list[_Hunk] = field(default_factory=list)


def apply_patch(snapshot: Snapshot, diff: bytes) -> Snapshot:
    """Apply every hunk or none. Line numbers are hints; line endings and trailing blanks need not match.

    Paths are not checked here: pass the result through `Task.check_edit`.
    """
    by_git = b"diff --git " in diff
    for patch in _parse(diff):
        old, new = (_resolve(path, patch, snapshot) for path in (patch.old, patch.new))
        if old is not None and old not in snapshot.files:
            old = new = _intended_path(old, old == new, patch, snapshot)
        if new is not None and new != old and new in snapshot.files:
            raise EditError(f"The diff creates {new!r}, which already exists.")
        if old:
            content = _apply_in_encoding(old, snapshot.files[old], patch.hunks, by_git)
        else:
            content = _apply_hunks(new or "", b"", patch.hunks)
        snapshot = snapshot.changed({**({old: None} if old else {}), **({new: content} if new else {})})
    return snapshot


def named_paths(snapshot: Snapshot, diff: bytes) -> list[str]:
    """The paths that a diff would change, create or remove."""
    paths = (_resolve(path, patch, snapshot) for patch in _parse(diff) for path in (patch.old, patch.new))
    return [path for path in paths if path]


def namesakes(path: str, files: Iterable[str]) -> list[str]:
    """The files that `path` may stand for, if it has lost folders at its start, gained some, or changed its case."""
    wanted = f"/{path.casefold()}"
    return sorted(name for name in files if (full := f"/{name.casefold()}").endswith(wanted) or wanted.endswith(full))


def unified_diff(before: Snapshot, after: Snapshot) -> bytes:
    """A diff that `git apply` accepts."""
    return b"".join(line for path in before.differences(after) for line in _file_diff(path, before, after))


def diff_text(before: Snapshot, after: Snapshot) -> str:
    """The diff as text for people and models. Files are decoded first, so it may not apply to their bytes."""
    paths = before.differences(after)
    old, new = (
        Snapshot({path: Source(side.files[path]).text.encode() for path in paths if path in side.files})
        for side in (before, after)
    )
    return unified_diff(old, new).decode().replace("\0", "\ufffd")


def _file_diff(path: str, before: Snapshot, after: Snapshot) -> Iterator[bytes]:
    old, new = before.files.get(path), after.files.get(path)
    a, b = _quote(f"a/{path}"), _quote(f"b/{path}")
    yield b"diff --git %s %s\n" % (a, b)
    if old is None or new is None:
        yield b"new file mode 100644\n" if old is None else b"deleted file mode 100644\n"
    tab = b"\t" if " " in path else b""
    sides = [re.findall(r"[^\n]*\n|[^\n]+", (content or b"").decode("latin-1")) for content in (old, new)]
    if found := changes(*sides):
        yield b"--- %s\n" % (b"/dev/null" if old is None else a + tab)
        yield b"+++ %s\n" % (b"/dev/null" if new is None else b + tab)
    for group in _hunk_groups(found):
        for row in _hunk_rows(group, *sides):
            yield row.encode("latin-1") + (b"" if row.endswith("\n") else b"\n" + _NO_NEWLINE)


def _hunk_groups(found: list[Change]) -> list[list[Change]]:
    """Group the changes whose context lines touch. Each group becomes one hunk."""
    groups: list[list[Change]] = []
    for change in found:
        if not groups or change.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    return groups


def _hunk_rows(group: list[Change], old: list[str], new: list[str]) -> Iterator[str]:
    first, last = group[0], group[-1]
    above, below = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
    position = first.start - above
    yield f"@@ -{_range(position, last.end + below)} +{_range(first.new_start - above, last.new_end + below)} @@\n"
    for change in group:
        yield from (" " + line for line in old[position : change.start])
        yield from ("-" + line for line in old[change.start : change.end])
        yield from ("+" + line for line in new[change.new_start : change.new_end])
        position = change.end
    yield from (" " + line for line in old[position : position + below])


def _range(start: int, end: int) -> str:
    """A hunk's header counts lines from 1, and gives an empty range as the line before it."""
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _quote(path: str) -> bytes:
    return (f'"{path.replace(chr(34), chr(92) + chr(34))}"' if '"' in path else path).encode()


def _parse(diff: bytes) -> list[_FilePatch]:
    lines = diff.removesuffix(b"\n").split(b"\n")
    patches: list[_FilePatch] = []
    position = 0
    while position < len(lines):
        line = lines[position]
        position += 1
        if _starts_file(lines, position - 1):
            patches.append(_FilePatch(_path(line[4:]), _path(lines[position][4:])))
            position += 1
        elif line.startswith((b"GIT binary patch", b"Binary files ")):
            raise EditError("The diff changes a binary file, which is not supported.")
        elif line.startswith(b"diff --git "):
            patches += _without_hunks(line, lines[position : position + _GIT_HEADER_LINES])
        elif line.startswith(b"@@") and patches:
            hunk, position = _parse_hunk(lines, position)
            patches[-1].hunks.append(hunk)
    if not patches:
        raise EditError("The text holds no unified diff: it needs the lines '--- a/FILE' and '+++ b/FILE', then hunks.")
    return patches


def _without_hunks(opening: bytes, following: list[bytes]) -> list[_FilePatch]:
    """The changes that git states in headers alone: a plain rename, or the creation or removal of an empty file."""
    headers = list(takewhile(lambda line: not line.startswith(b"diff --git "), following))
    if any(line.startswith(b"--- ") for line in headers):
        return []
    renamed = [_path(line.split(b" ", 2)[2]) for line in headers if line.startswith((b"rename from ", b"rename to "))]
    if len(renamed) == 2:
        return [_FilePatch(renamed[0], renamed[1])]
    both = opening.removeprefix(b"diff --git ").strip()
    path = _path(both[len(both) // 2 :])
    if any(line.startswith(b"new file mode") for line in headers):
        return [_FilePatch(None, path)]
    return [_FilePatch(path, None)] if any(line.startswith(b"deleted file mode") for line in headers) else []


def _starts_file(lines: list[bytes], position: int) -> bool:
    return [line[:width] for line, width in zip(lines[position : position + 3], (4, 4, 2), strict=False)] == [
        b"--- ",
        b"+++ ",
        b"@@",
    ]


def _parse_hunk(lines: list[bytes], position: int) -> tuple[_Hunk, int]:
    """The hunk whose rows begin at `position`, and the position after it.

    The header's line counts are often wrong in a diff that git did not write, so they do not decide where a hunk ends.
    They serve only to tell the "--" that starts a mail's signature from a removed line.
    """
    header = _HUNK_HEADER.match(lines[position - 1])
    old_count = int(header[2] or 1) if header else None
    hunk = _Hunk(max(0, int(header[1]) - bool(old_count)) if header else None)
    end = position
    while end < len(lines) and lines[end][:1] in b" +-\\\r" and not _starts_file(lines, end):
        end += 1
    body = lines[position:end]
    while body and not body[-1].strip(b"\r"):
        body.pop()
    old_rows = sum(line[:1] in b" -\r" for line in body)
    if body and body[-1].rstrip() == b"--" and old_count is not None and old_rows > old_count:
        body.pop()
    for line in body:
        if line.startswith(b"\\"):
            hunk.unterminated.update(sign for sign, _ in hunk.rows[-1:])
        else:
            hunk.rows.append((line[:1], line[1:]) if line.strip(b"\r") else (b" ", line))
    return hunk, end


def _path(header: bytes) -> str | None:
    name = header.split(b"\t")[0].strip()
    if name.startswith(b'"'):
        escaped = re.compile(rb'\\([0-3][0-7]{2}|["\\])')
        name = escaped.sub(lambda match: bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1], name[1:-1])
    return None if name == b"/dev/null" else name.decode(errors="replace")


def _resolve(path: str | None, patch: _FilePatch, snapshot: Snapshot) -> str | None:
    """Take off git's `a/` and `b/`, and the suffix that `diff -u x.orig x` leaves on the old name."""
    if path is None:
        return None
    if patch.old and patch.new and patch.old in (patch.new + ".orig", patch.new + ".bak", patch.new + "~"):
        path = patch.new
    literal = patch.old == patch.new and path in snapshot.files
    return (path if literal else re.sub("^[ab]/", "", path)).removeprefix("./")


def _intended_path(path: str, in_place: bool, patch: _FilePatch, snapshot: Snapshot) -> str:
    """The one file that a mistaken path can mean, or else raise `EditError`.

    A guess is made only if the hunks quote lines of the file, since a wrong guess then fails to apply.
    """
    meant = namesakes(path, snapshot.files)
    quotes = any(sign != b"+" for hunk in patch.hunks for sign, _ in hunk.rows)
    if len(meant) == 1 and in_place and quotes and not {"", ".."} & set(path.split("/")):
        return meant[0]
    hint = f" Give the whole path: {' or '.join(map(repr, meant[:5]))}." if meant else ""
    raise EditError(f"The diff changes {path!r}, which is not among the editable files.{hint}")


def _apply_in_encoding(path: str, content: bytes, patch: list[_Hunk], by_git: bool) -> bytes:
    """Apply the hunks to a file, and keep that file's encoding.

    A diff that git made holds the file's own bytes, and is applied as it is. One that a person or a model wrote may be
    in another encoding than the file, so both are decoded first.
    """
    source = Source(content)
    rows = [row for hunk in patch for row in hunk.rows]
    written = b"\n".join(text for _, text in rows)
    quoted = next((text.strip() for sign, text in rows if sign != b"+" and not text.isascii()), None)
    if source.unicode:
        # An ASCII file is valid in many encodings, so the bytes that git's diff adds to it are kept as they are.
        own_bytes = b"\0" in written or (by_git and content.isascii() and b"\0" not in content)
    else:
        own_bytes = quoted in content if quoted else not _is_utf8(written)
    if own_bytes:
        return _apply_hunks(path, content, patch)
    texts = iter((written if _is_utf8(written) else decode(written).encode()).split(b"\n"))
    patch = [replace(hunk, rows=[(sign, next(texts)) for sign, _ in hunk.rows]) for hunk in patch]
    text = _apply_hunks(path, source.text.encode(), patch).decode()
    try:
        return source.encode(text)
    except EditError as error:
        raise EditError(f"The diff cannot be applied to {path!r}: {error}.") from None


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content


def _apply_hunks(path: str, content: bytes, patch: list[_Hunk]) -> bytes:
    if not patch:
        return content
    terminated = not content or content.endswith(b"\n")
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    crlf = b"\r\n" in content and content.count(b"\r\n") == content.count(b"\n")
    shift = 0
    for count, hunk in enumerate(patch, 1):
        old = [text for sign, text in hunk.rows if sign != b"+"]
        start = _locate(lines, old, None if hunk.line is None else hunk.line + shift, f"Hunk {count} for {path!r}")
        new, kept = [], iter(lines[start : start + len(old)])
        for sign, text in hunk.rows:
            if sign == b"+":
                new.append(text.removesuffix(b"\r") + b"\r" * crlf if content else text)
            elif (line := next(kept)) is not None and sign == b" ":
                new.append(line)
        lines[start : start + len(old)] = new
        shift = start + len(new) - len(old) - (hunk.line if hunk.line is not None else start)
        if hunk.unterminated:
            terminated = hunk.unterminated == {b"-"}
    result = b"\n".join(lines)
    return result + b"\n" if terminated and lines else result.removesuffix(b"\r" * crlf)


def _locate(lines: list[bytes], wanted: list[bytes], hint: int | None, label: str) -> int:
    if not wanted:
        return len(lines) if hint is None else max(0, min(hint, len(lines)))
    want = _comparable(wanted)
    if hint is not None and hint >= 0 and _comparable(lines[hint : hint + len(want)]) == want:
        return hint
    have = _comparable(lines)
    text, sought = (b"\n".join([b"", *side, b""]) for side in (have, want))
    if (offset := text.find(sought)) >= 0:
        if text.find(sought, offset + 1) < 0:
            return text.count(b"\n", 0, offset)
        raise EditError(f"{label} matches in 2 places or more, and its line number is none of them.")
    present = set(have)
    missing = next((line for line in want if line not in present), None)
    detail = (
        "its lines are not in that order"
        if missing is None
        else f"there is no line {missing.decode(errors='replace')!r}"
    )
    raise EditError(f"{label} does not match the file: {detail}.")


def _comparable(lines: list[bytes]) -> list[bytes]:
    return [line.removeprefix(b"\xef\xbb\xbf").rstrip() for line in lines]
