"""Screens out ideas that repeat earlier ones or cannot run here.

Both checks are narrow on purpose. An idea that slips through costs one more call, since its edit is then declined
or found to be a known program; an idea that is wrongly dropped is never measured.
"""

import re

from evolve.core.ledger import Ledger
from evolve.core.records import Idea, IdeaStatus
from evolve.core.view import since
from evolve.operators.invent import InventedIdea

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?")
_TOKEN = re.compile(rf"({_NUMBER.pattern})|([^\W_]+|[<>+*/^%])")
_FILLER = {"an", "the", "to", "from", "of", "for", "in", "on", "with", "and", "use", "using", "try", "set", "its"}
_OUT_OF_REACH = re.compile(
    r"(?:^|[.:;]\s)(?:(?:hire|recruit|pay|ask) (?:\w+ ){0,3}(?:raters|annotators|participants|crowd ?workers)"
    r"|(?:run|conduct) an? (?:user study|human (?:evaluation|study))|(?:pip|conda|npm) install \S+)",
    re.I,
)

Words = tuple[str, ...]


class Screen:
    def __init__(self, ledger: Ledger, manual: bool) -> None:
        self._ledger = ledger
        self._manual = manual
        self._seen = 0
        self._known: dict[Words, dict[frozenset[str], str]] = {}  # ideas by title, then by the values that they give
        self._written_on: dict[tuple[str | None, Words, frozenset[str]], str] = {}  # by a snapshot too

    def judge(self, proposal: InventedIdea, rival: str | None) -> tuple[IdeaStatus, str | None]:
        """The status that a new idea starts with, and the reason for it.

        `rival` is the snapshot that it is for, if that is a rival's. On each of those, an old idea is new once.
        """
        if earlier := self._repeated(proposal, rival):
            return "repeat", f"The same as {earlier.id}{', which is banned' if earlier.status == 'banned' else ''}."
        if self._manual:
            return "proposed", None
        if proposal.infeasible:
            return "infeasible", proposal.infeasible
        if found := _OUT_OF_REACH.search(proposal.title) or _OUT_OF_REACH.search(proposal.rationale):
            return "infeasible", f"No execution can {found[0].strip('.:; ').lower()}."
        return "proposed", None

    def _repeated(self, proposal: InventedIdea, rival: str | None) -> Idea | None:
        self._follow()
        ideas, words, values = self._ledger.ideas, _words(proposal.title), _values(proposal.title, proposal.rationale)
        namesakes = self._known.get(words, {})
        same = self._written_on.get((rival, words, values)) if rival else namesakes.get(values)
        banned = (idea for idea in namesakes.values() if ideas[idea].status == "banned")
        earlier = next(banned, same)
        return ideas[earlier] if earlier else None

    def _follow(self) -> None:
        for idea in since(self._ledger.ideas, "i", self._seen):
            words, values = _words(idea.title), _values(idea.title, idea.rationale)
            self._known.setdefault(words, {}).setdefault(values, idea.id)
            if call := self._ledger.calls.get(idea.call or ""):
                self._written_on.setdefault((call.base, words, values), idea.id)
        self._seen = len(self._ledger.ideas)


def _words(title: str) -> Words:
    """A title without its case, punctuation and filler. Order stays: "A over B" is not "B over A"."""
    tokens = _TOKEN.findall(title.casefold().replace("->", " ").replace("=>", " "))
    words = (_canonical(number) if number else word for number, word in tokens)
    return tuple(word for word in words if word not in _FILLER) or (title,)


def _values(title: str, rationale: str) -> frozenset[str]:
    """Under a vague title such as "Raise the learning rate", the rationale's numbers tell two ideas apart."""
    return frozenset() if _NUMBER.search(title) else frozenset(map(_canonical, _NUMBER.findall(rationale.casefold())))


def _canonical(number: str) -> str:
    return repr(float(number))
