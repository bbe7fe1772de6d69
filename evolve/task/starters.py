"""Ideas that people write: Markdown with an optional diff, or a patch from `git format-patch` or `git diff`."""

import email
import email.policy
import math
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from evolve.core.patch import apply_patch, named_paths
from evolve.core.records import HUMAN
from evolve.core.snapshot import Snapshot
from evolve.core.source import verbatim
from evolve.core.text import decode, one_line, printable
from evolve.errors import EditError, InputError
from evolve.task.ranges import declared_ranges, is_declaration
from evolve.task.task import Task

MAX_IDEA_BYTES = 5 * 2**20
MAX_TITLE = 200

_FENCE = re.compile(r"( {0,3})(`{3,}|~{3,})[ \t]*(\w*)[^`]*")
_FIELD = re.compile(r"[*_]{0,2}(source|expected gain|chance)[*_]{0,2}:[*_]{0,2}[ \t]*(\S.*)", re.IGNORECASE)
_PATCH_START = re.compile(r"^(?:diff --git |--- \S.*\n\+\+\+ )", re.MULTILINE)


@dataclass(frozen=True)
class WrittenIdea:
    title: str
    rationale: str = ""  # holds the line that declares its knobs, if there is one
    diff: str | None = None  # bytes that are not UTF-8 are kept as surrogates
    source: str = HUMAN
    expected_gain: float | None = None
    chance: float | None = None

    def __post_init__(self) -> None:
        try:
            declared_ranges(self.rationale)
        except InputError as error:
            raise InputError(f"In the idea {self.title!r}: {error}") from None

    def applied(self, task: Task, before: Snapshot) -> Snapshot:
        """The program with the diff applied, or `EditError`."""
        after = apply_diff(task, before, self.diff or "")
        task.check_edit(before, after)
        return after


def apply_diff(task: Task, before: Snapshot, diff: str) -> Snapshot:
    """Apply a diff. One that names a file of the task that is not editable is refused for that reason."""
    content = diff.encode(errors="surrogateescape")
    for path in named_paths(before, content):
        if path in task.members and (reason := task.refusal(path)):
            raise EditError(f"{path!r} cannot be changed: {reason}.")
    return apply_patch(before, content)


def starter_ideas(task: Task) -> dict[str, WrittenIdea]:
    """The ideas in the task's `ideas` folder, by path."""
    found = {}
    for name, member in task.members.items():
        path = PurePosixPath(name)
        wanted = path.suffix.lower() in (".md", ".patch", ".diff") and path.stem.lower() != "readme"
        visible = path.name[0] != "." and not task.spec.is_hidden(name)
        if wanted and visible and member.isfile() and str(path.parent) == "ideas":
            found[name] = parse_idea(task.read(name), name)
    return found


def parse_idea(content: bytes, name: str) -> WrittenIdea:
    """`name` is for messages, and gives the title where the text has none."""
    if len(content) > MAX_IDEA_BYTES:
        raise InputError(f"{name} is larger than {MAX_IDEA_BYTES // 2**20} MB, the limit for an idea.")
    text = verbatim(content)
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if not text.strip():
        raise InputError(f"{name} is empty.")
    fallback = re.sub(r"[-_]+", " ", PurePosixPath(name).stem)
    if re.match(r"From [0-9a-f]{7,64} |From: |Subject: ", text):
        return _from_mail(text, fallback)
    if name.lower().endswith((".patch", ".diff")) or _PATCH_START.match(text):
        return WrittenIdea(fallback, diff=text)
    return _from_markdown(text, name, fallback)


def _from_mail(text: str, fallback: str) -> WrittenIdea:
    start = _PATCH_START.search(text)
    head = _prose(text[: start.start()] if start else text)
    headers, _, body = head.partition("\n\n")
    subject = email.message_from_string(headers, policy=email.policy.default).get("Subject", "")
    title = one_line(re.sub(r"^\[[^]]*PATCH[^]]*\]", "", subject), MAX_TITLE) or fallback
    return WrittenIdea(title, ("\n" + body).split("\n---\n")[0].strip(), text[start.start() :] if start else None)


def _from_markdown(text: str, name: str, fallback: str) -> WrittenIdea:
    prose, diffs = _split_diffs(text.removesuffix("\n").split("\n"))
    title, past_code = "", False
    fields: dict[str, str] = {}
    rationale: list[str] = []
    for line in _prose("\n".join(prose)).splitlines():
        past_code = past_code or bool(_FENCE.fullmatch(line))
        if not title and not past_code and (heading := re.match(r" {0,3}#{1,6}\s*(\S.*)", line)):
            title = heading[1]
        elif (field := _FIELD.fullmatch(line.strip())) and all(map(is_declaration, filter(str.strip, rationale))):
            fields[field[1].lower()] = field[2]
        elif rationale or line.strip():
            rationale.append(line)
    chance = _number(fields, "chance", name)
    if chance is not None and not 0 <= chance <= 1:
        raise InputError(f"{name}: 'Chance' must be between 0 and 1, not {chance:g}.")
    return WrittenIdea(
        one_line(title, MAX_TITLE) or fallback,
        "\n".join(rationale).strip(),
        "\n".join(diffs) + "\n" if diffs else None,
        one_line(fields.get("source", HUMAN), MAX_TITLE),
        _number(fields, "expected gain", name),
        chance,
    )


def _split_diffs(lines: list[str]) -> tuple[list[str], list[str]]:
    """A fence inside a diff is a context line, and so is indented further than the fence that closes it."""
    prose: list[str] = []
    diffs: list[str] = []
    remaining = iter(lines)
    for line in remaining:
        opening = _FENCE.fullmatch(line)
        if not opening:
            prose.append(line)
            continue
        indent, fence, language = opening.groups()
        block = []
        for inner in remaining:
            if inner.startswith(indent + fence) and not inner.strip().strip(fence[0]):
                break
            block.append(inner.removeprefix(indent))
        if language.lower() in ("diff", "patch", "udiff") or _PATCH_START.match("\n".join(block[:2])):
            diffs += block
        else:
            prose += [line, *block, fence]
    return prose, diffs


def _prose(text: str) -> str:
    return printable(decode(text.encode(errors="surrogateescape")))


def _number(fields: dict[str, str], key: str, name: str) -> float | None:
    if key not in fields:
        return None
    try:
        value = float(fields[key])
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name}: {key.capitalize()!r} must be a number such as 0.5, not {fields[key]!r}.")
    return value
