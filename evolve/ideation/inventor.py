"""Decides which ideas to ask for next, and which of those that come are worth keeping."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice, product
from typing import NamedTuple

from evolve.core.jobs import Reply
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, Call, Candidate, Idea, IdeaStatus
from evolve.core.settings import Settings
from evolve.core.view import since
from evolve.ideation import lessons
from evolve.ideation.assignment import Assignment, ReplyResult, SearchView
from evolve.ideation.findings import Findings
from evolve.ideation.implementer import Implementer
from evolve.ideation.screen import Screen
from evolve.operators import invent
from evolve.operators.invent import IdeaOrder, InventedIdea, Kind
from evolve.operators.lessons import parse as parse_lessons
from evolve.operators.prompting import Briefing
from evolve.task.task import Task

KINDS: tuple[Kind, ...] = ("invent", "refine", "merge", "explore")
_OPENING: tuple[Kind, ...] = ("invent", "invent", "refine", "explore", "invent", "merge")
_REMEMBERED = 60  # the latest ideas, by which the kinds of call are judged
_SHORTLIST = 12  # how far down the ranking an idea still counts as a near miss


class _Asked(NamedTuple):
    order: IdeaOrder
    parents: tuple[str, ...]
    shown: str  # the snapshot
    finished: int  # how many executions had finished by then


class Inventor:
    def __init__(
        self,
        ledger: Ledger,
        task: Task,
        settings: Settings,
        search: SearchView,
        findings: Findings,
        implementer: Implementer,
    ) -> None:
        self.batch = min(8, 3 + settings.workers)  # ideas a call
        self._ledger = ledger
        self._task = task
        self._search = search
        self._findings = findings
        self._implementer = implementer
        self._blind = not search.learns
        self._screen = Screen(ledger, task.spec.fitness.manual)
        self._revisited: set[frozenset[str]] = set()  # what has been refined or merged already
        self._seen = 0
        self._told = 0  # how many executions had finished when the model last saw the results and answered
        self._complaint: str | None = None

    def assignment(self, turn: int, guidance: Sequence[str], edits: bool) -> Assignment:
        """The next request for ideas, to a model that has had `turn` of them, and that may write `edits` or not."""
        base, leader, accounts = self._search.base(), None, []
        if rival := self._search.rival():
            leader = " ".join(self._findings.accounts.scores(base, "The best code")[-1:])
            kind: Kind = "refine"
            base, parents = rival.head, [self._ledger.ideas[rival.foot]]
        else:
            options = ((kind, list(self._parents(kind, base))) for kind in self._kinds(turn, base))
            kind, parents = next(each for each in options if each[1] or each[0] in ("invent", "explore"))
            accounts = [self._findings.accounts.in_full(parent) for parent in parents]
        briefing = Briefing(self._task, self._ledger.snapshot(base.snapshot), guidance)
        digest = self._findings.blind_digest() if self._blind else self._findings.digest(base, self._told, parents)
        order = IdeaOrder(kind, 2 if parents else self.batch, accounts, self._complaint, not self._blind, edits, leader)
        asked = _Asked(order, tuple(parent.id for parent in parents), base.snapshot, len(self._ledger.finished))
        settle = partial(self._settle, asked)
        return Assignment(kind, None, base.snapshot, partial(invent.prompt, briefing, digest, order), settle)

    def _kinds(self, turn: int, base: Candidate) -> list[Kind]:
        """The kinds of call, most deserving first.

        After the opening, each is owed a share of the calls that grows with how many of its ideas the best code holds.
        """
        if self._blind or turn < len(_OPENING):
            return ["invent"] if self._blind else [_OPENING[turn], "invent"]
        ledger, held = self._ledger, {idea.id for idea in self._ledger.ideas_in(base.id)}
        latest = list(islice(reversed(ledger.ideas.values()), _REMEMBERED))
        for_rivals = {idea.call for idea in latest if ledger.rival_host(idea)}
        judged = [idea for idea in latest if idea.status not in ("proposed", "ready") and idea.call not in for_rivals]
        calls = (call for call in reversed(ledger.calls.values()) if call.kind in KINDS and call.id not in for_rivals)
        had = Counter(call.kind for call in islice(calls, 2 * len(_OPENING)))
        usual = (sum(idea.id in held for idea in judged) + 1) / (len(judged) + 2)

        def claim(kind: Kind) -> float:
            kept = [idea.id in held for idea in judged if idea.origin == kind]
            # One kept idea is granted to each, so that a kind which has not paid is still tried now and then.
            return _OPENING.count(kind) * (sum(kept) + 1) / (len(kept) + 1 / usual) / (had[kind] + 0.5)

        return sorted(KINDS, key=claim, reverse=True)

    def _parents(self, kind: Kind, base: Candidate) -> Sequence[Idea]:
        if kind not in ("refine", "merge"):
            return ()
        self._revisited.update(frozenset(idea.parents) for idea in since(self._ledger.ideas, "i", self._seen))
        self._seen = len(self._ledger.ideas)
        specialities = self._findings.specialities(base)[:_SHORTLIST]
        contenders = list(dict.fromkeys([*specialities, *islice(self._findings.contenders(base), _SHORTLIST)]))
        options: list[tuple[Idea, ...]] = [(idea,) for idea in contenders]
        if kind == "merge":
            # An idea that helps and yet stays out of the best code usually collides with one that is in it.
            held = sorted(self._ledger.ideas_in(base.id), key=lambda idea: -self._findings.effect(idea.id))
            left_out = [idea for idea in contenders if idea in specialities or self._findings.effect(idea.id) > 0]
            partners = [idea for idea in held[:2] if idea.status not in BARRED] + left_out[:2]
            options = [(one, other) for one, other in product(left_out, partners) if one.id != other.id]
        return next((ideas for ideas in options if frozenset(idea.id for idea in ideas) not in self._revisited), ())

    def _settle(self, asked: _Asked, reply: Reply, call: Call) -> ReplyResult:
        result = ReplyResult(False, reply.reason) if reply.status != "ok" else self._record(asked, reply, call)
        self._told = max(self._told, asked.finished) if result.usable else self._told
        self._complaint = result.reason
        return result

    def _record(self, asked: _Asked, reply: Reply, call: Call) -> ReplyResult:
        if asked.order.lessons:
            lessons.record(self._ledger, parse_lessons(reply.text), call)
        try:
            proposals = invent.parse(reply.text)
        except invent.NoIdeas as error:
            return ReplyResult(False, str(error))
        statuses = {self._add(asked, proposal, call) for proposal in proposals}
        if statuses & {"proposed", "ready"}:
            return ReplyResult(True)
        faults = {"repeat": "repeats an earlier one", "infeasible": "cannot run here"}
        return ReplyResult(
            True, f"Every idea in the reply {' or '.join(faults[status] for status in sorted(statuses))}."
        )

    def _add(self, asked: _Asked, proposal: InventedIdea, call: Call) -> IdeaStatus:
        status, reason = self._screen.judge(proposal, None if asked.order.leader is None else asked.shown)
        origin = (call.model, asked.order.kind, asked.parents)
        forecast = (proposal.expected_gain, proposal.chance)
        identity = self._ledger.next_id(Idea)
        idea = Idea(identity, proposal.title, proposal.rationale, *origin, *forecast, status, reason, call=call.id)
        self._ledger.put(idea)
        if status == "proposed" and asked.order.edits and proposal.edit:
            self._implementer.take(idea, proposal, asked.shown)
        return self._ledger.ideas[identity].status
