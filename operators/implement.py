"""Implement and repair: the prompt that asks for an edit, and the reading of its reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from evolve.core.patch import namesakes
from evolve.core.records import Idea
from evolve.core.snapshot import Snapshot
from evolve.core.text import one_line, storable
from evolve.errors import EditError
from evolve.operators.edits.blocks import MOST_CHANGES, Block, Listing, Removal, Scan, is_diff, scan
from evolve.operators.edits.elisions import elision
from evolve.operators.edits.substitute import first_absent, rewrite, searches, substitute
from evolve.operators.prompting import Briefing, readable, render
from evolve.operators.replies import answer, remark
from evolve.task.starters import apply_diff
from evolve.task.task import Task

_REMARK = re.compile(r"[ \t*_#>-]*+(DEPARTURE|INFEASIBLE|OBSOLETE)[*_]*+:(.*)", re.I)
_MARKER = re.compile(r"^[ \t]*+(={7,}+(?=\s*?$)|<{7,}+|>{7,}+)", re.M)
_WIDE = 199  # a marker of this width is unlike any line of a file


class Replacement(NamedTuple):
    """One part of an edit that came with its idea."""

    path: str | None
    old: str
    new: str


@dataclass(frozen=True)
class EditOrder:
    """An idea to implement, and all that is known of earlier tries."""

    idea: Idea
    references: Sequence[tuple[str, str]] = ()  # the titles and diffs of earlier edits that it builds on
    crash: str | None = None  # how the code, which then holds the idea already, failed
    rejection: str | None = None  # why the last reply could not be applied
    rejected_reply: str = ""
    on_rival: bool = False  # whether the code is a rival's, and not the best


@dataclass(frozen=True)
class Implementation:
    after: Snapshot | None  # `None` if the idea was declined
    note: str | None = None  # where it departs from the idea, or why it was declined
    obsolete: bool = False  # declined since the code has no need of it
    prose: str = ""  # what it says outside its code, which may declare its knobs


def prompt(briefing: Briefing, order: EditOrder, scores: Sequence[str], room: int) -> str:
    """Ask a model for the edit, with markers of a width that no line of the code has."""
    texts = (readable(content) or "" for content in briefing.code.files.values())
    taken = {len(marker) for text in texts for marker in _MARKER.findall(text)}
    width = next(width for width in range(7, 10**6, 4) if width not in taken)
    return render("implement.md", briefing, room, order=order, scores=scores, width=width)


def agent_prompt(briefing: Briefing, order: EditOrder, scores: Sequence[str], room: int) -> str:
    """Ask a coding agent, which has the files at hand, for the edit."""
    return render("agent.md", briefing, room, order=order, scores=scores)


def parse(reply: str, task: Task, code: Snapshot) -> Implementation:
    """Apply all the changes in a reply to `code` and check the result, or raise `EditError` and apply none."""
    found = scan(storable(answer(reply)), code)
    after = _apply(found, task, code)
    if after is not None:
        _check_complete(code, after)
    return _checked(task, code, after, found.prose)


def from_replacements(replacements: Sequence[Replacement], knobs: str, task: Task, code: Snapshot) -> Implementation:
    """As `parse`, for an edit that came with its idea. `knobs` is what would follow `KNOBS:`."""
    if len(replacements) > MOST_CHANGES:
        raise EditError(f"The edit has more than {MOST_CHANGES} parts.")
    blocks = Scan([Block(path, _block_lines(old, new), _WIDE) for path, old, new in replacements])
    after = _apply(blocks, task, code)
    if after is not None:
        _check_complete(code, after)
    return _checked(task, code, after, [f"KNOBS: {', '.join(knobs.splitlines())}"] if re.search(r"\w", knobs) else [])


def _block_lines(old: str, new: str) -> list[str]:
    before, after = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (old, new))
    return [*before, "=" * _WIDE, *after]


def adopt(output: str, task: Task, code: Snapshot, left: Snapshot) -> Implementation:
    """Check what a coding agent left behind, under the same rules as a model's edit."""
    return _checked(task, code, left if left.id != code.id else None, output.split("\n"))


def _checked(task: Task, code: Snapshot, after: Snapshot | None, prose: Sequence[str]) -> Implementation:
    remarks = {found[1].upper(): remark(one_line(found[2], 1000)) for found in map(_REMARK.match, prose) if found}
    if after is None and (why := remarks.get("OBSOLETE") or remarks.get("INFEASIBLE")):
        return Implementation(None, why, obsolete=bool(remarks.get("OBSOLETE")))
    if after is None:
        raise EditError("The reply holds no edit." if task.spec.agent is None else "No file was changed.")
    task.check_edit(code, after)
    return Implementation(after, remarks.get("DEPARTURE"), prose="\n".join(prose))


def _check_complete(code: Snapshot, after: Snapshot) -> None:
    for path in code.differences(after):
        old, new = (readable(side.files.get(path, b"")) for side in (code, after))
        if old and new and (note := elision(old, new)):
            raise EditError(f"The edit of {path!r} leaves code out at {one_line(note, 100)!r}. Write out every line.")


def _apply(found: Scan, task: Task, code: Snapshot) -> Snapshot | None:
    if is_diff(found.prose):
        if found.changes:
            raise EditError("The reply mixes a diff with other forms of edit. Use one form.")
        return apply_diff(task, code, "\n".join(found.prose))
    if not found.changes:
        return _apply_listings(found.listings, task, code)
    unclear = (listing.path for listing in found.listings if listing.path not in (None, *code.files))
    if path := next(unclear, None):
        raise EditError(
            f"It is unclear whether {path!r} is a new file. If so, put `FILE: {path}` right above its code."
        )
    for count, change in enumerate(found.changes, 1):
        change = _placed(change, task, code)
        match change:
            case Block():
                code = _apply_block(change, count, code)
            case Listing():
                code = _write(change.path or "", change.lines, code)
            case Removal():
                code = code.changed({change.path: None})
    return code


def _placed(change: Block | Listing | Removal, task: Task, code: Snapshot) -> Block | Listing | Removal:
    """The change with a path that it may touch. A path with too few or too many folders is put right or refused."""
    path = change.path
    if path is None:
        return change
    mistaken = path not in code.files and path not in task.members and (isinstance(change, Removal) or not change.new)
    meant = namesakes(path, code.files) if mistaken and not {"", ".."} & set(path.split("/")) else []
    # Only a block's SEARCH text can confirm which file is meant. A whole file may just as well be a new one.
    if isinstance(change, Block) and len(meant) == 1 and searches(change.lines):
        return replace(change, path=meant[0])
    hint = f" If you mean {' or '.join(map(repr, meant[:5]))}, give that whole path." if meant else ""
    if reason := task.refusal(path):
        raise EditError(f"{one_line(path, 200)!r} cannot be changed: {reason}.{hint}")
    if isinstance(change, Removal) and path not in code.files:
        raise EditError(f"There is no file {path!r}.{hint}")
    if meant:
        raise EditError(f"There is no file {path!r}.{hint} To add it, write `NEW FILE: {path}`.")
    return change


def _apply_block(block: Block, count: int, code: Snapshot) -> Snapshot:
    """A block that names no file applies where it matches, if that is one file only."""
    paths = list(code.files) if block.path is None else [block.path]
    try:
        results = {path: substitute(code.files.get(path, b""), block.lines, block.width) for path in paths}
    except EditError as error:
        raise EditError(f"Block {count} ({block.path or 'no file named'}) cannot be applied: {error}.") from None
    changed = {path: content for path, content in results.items() if content is not None}
    if len(changed) == 1:
        return code.changed(changed)
    if len(paths) != 1:
        raise EditError(f"Block {count} names no file, and its SEARCH text is in {len(changed)} files.")
    if paths[0] not in code.files:
        raise EditError(f"Block {count} searches {paths[0]!r}, but there is no such file.")
    why = first_absent(code.files[paths[0]], block.lines, block.width)
    raise EditError(f"The SEARCH text of block {count} is not in {paths[0]!r}: {why}.")


def _apply_listings(listings: Sequence[Listing], task: Task, code: Snapshot) -> Snapshot | None:
    """Take code blocks without a `FILE:` line for whole files, unless one may be a mere excerpt."""
    if len(listings) == len(code.files) == 1 and listings[0].path is None:
        listings = [Listing(next(iter(code.files)), listings[0].lines, labelled=False)]
    files = {listing.path: listing for listing in listings if listing.path}
    if not files:
        return None
    if len(files) < sum(listing.path is not None for listing in listings):
        raise EditError("Several code blocks are given for one file. Use SEARCH/REPLACE blocks, or a longer fence.")
    for path, listing in files.items():
        _placed(listing, task, code)
        old = {line.strip() for line in (readable(code.files.get(path, b"")) or "").split("\n")} - {""}
        if 2 * len(old.intersection(map(str.strip, listing.lines))) < len(old):
            raise EditError(
                f"The code block may be only a part of {path!r}. If it is all, put `FILE: {path}` above it."
            )
        code = _write(path, listing.lines, code)
    return code


def _write(path: str, lines: Sequence[str], code: Snapshot) -> Snapshot:
    try:
        return code.changed({path: rewrite(code.files.get(path, b""), lines)})
    except EditError as error:
        raise EditError(f"{path!r} cannot be written: {error}.") from None
