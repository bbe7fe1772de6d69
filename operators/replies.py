"""What all replies of a model have in common."""

import re

from evolve.operators.edits.blocks import code_lines

_WORDS = r"think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch_?pad|monologue|draft"
_NAMES = rf"(?:[a-z]{{1,12}}+[_-]){{0,2}}(?:{_WORDS})(?:[_-][a-z]++)?"  # such as chain_of_thought
# Besides plain tags, these match the special tokens with which particular models mark their reasoning.
_OPENING = (
    rf"[<◁](?!\|end_)\|?(?:\w++:|begin_of_|start_)?(?P<opened>{_NAMES})(?: [^<>\n]{{0,80}}+)?\|?[>▷]"
    r"|\[think\]|<\|channel\|?>(?:analysis|thought)"
)
_CLOSING = (
    rf"[<◁](?:\|?/(?:\w++:)?|\|end_(?:of_)?)(?P<closed>{_NAMES}) ?\|?[>▷]"
    r"|\[/think\]|<\|channel\|>final<\|message\|>|<channel\|>"
)
_TAG = re.compile(rf"(?P<opening>{_OPENING})|{_CLOSING}", re.I)
_QUOTATION = re.compile(
    r"(?<!`)`[^`\n]++`"  # a span of code
    r'|(?:(?<=":)|(?<=",)|(?<=\[)|^) *+"(?:[^"\\\n]|\\.)*+"'  # a JSON string
    r"|^@@.*(?:\n(?:[-+ \\].*|$))*+",  # the rows of a diff
    re.M,
)
_SENTENCE_BEFORE = re.compile(r"(?:[\w,] |['\"(])\Z")
_SENTENCE_AFTER = re.compile(r" [a-z]|[.,:;)'\"]")
# Each thought, and each block that is never closed, costs a reading of the whole reply. These limits bound that work.
_MOST_THOUGHTS = 20
_MOST_TAGS = 5_000
_MOST_UNCLOSED = 10
_NOTHING = {"", "none", "null", "no", "false", "n/a", "na", "nothing", "no departure", "not applicable"}


def answer(reply: str) -> str:
    """The reply without its reasoning, wherever that stands: drafts there must not be taken for the answer."""
    rest = reply.replace("\r\n", "\n").strip("\ufffd\ufeff")
    if len(_TAG.findall(rest)) > _MOST_TAGS:
        return ""
    parts: list[str] = []
    for _ in range(_MOST_THOUGHTS):
        tags = _tags(rest)
        if not tags:
            return "\n".join(filter(None, [*parts, rest]))
        if tags[0]["opening"]:
            parts.append(rest[: tags[0].start()])
            rest = _after_reasoning(rest[tags[0].end() :], tags[0]["opened"] or "")
        else:
            # Some chat templates open the reasoning themselves, so that the reply only closes it.
            parts, rest = [], rest[tags[0].end() :]
    return ""


def remark(text: str) -> str | None:
    """The text of an optional field, or `None` if it only says that there is nothing to say."""
    text = text.strip(" \t\n*_")
    return None if text.rstrip(".").casefold() in _NOTHING else text


def _after_reasoning(text: str, name: str) -> str:
    """What follows the reasoning that the text begins with. Nothing does if it is never closed."""
    closing = [tag for tag in _tags(text) if not tag["opening"]]
    # A draft may leave a fence open, and the closing tag then looks like code.
    hidden = [tag for tag in _TAG.finditer(text) if not tag["opening"]]
    own = (tag for tag in closing + hidden if (tag["closed"] or "").lower() == name.lower())
    end = next(own, closing[0] if closing else None)
    return text[end.end() :] if end else ""


def _tags(text: str) -> list[re.Match[str]]:
    """The tags that open or close reasoning, without those that belong to code or that a sentence only mentions."""
    if not _TAG.search(text):
        return []
    prose = _QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), _without_blocks(text))
    return [
        tag
        for tag in _TAG.finditer(prose)
        if not (
            _SENTENCE_BEFORE.search(prose, tag.start() - 2, tag.start()) and _SENTENCE_AFTER.match(prose, tag.end())
        )
    ]


def _without_blocks(text: str) -> str:
    """The text with every block of code blanked out, so that all else keeps its position."""
    lines = text.split("\n")
    position = unclosed = 0
    while position < len(lines) and unclosed < _MOST_UNCLOSED:
        end = position + code_lines(lines, position)
        unclosed += end == position and lines[position].lstrip().startswith(("```", "~~~", "<<<<"))
        lines[position:end] = [" " * len(line) for line in lines[position:end]]
        position = max(end, position + 1)
    return "\n".join(lines)
