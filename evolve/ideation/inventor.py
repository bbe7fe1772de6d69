"""Decides which ideas to ask for next, and which of those that come are worth keeping."""

from collections.abc import Sequence
from functools import partial
from itertools import islice, product

from evolve.core.jobs import Reply
from evolve.core.ledger import Ledger
from evolve.core.records import BARRED, Call, Candidate, Idea
from evolve.core.settings import Settings
from evolve.core.view import since
from evolve.ideation import lessons
from evolve.ideation.assignment import Assignment, ReplyResult, SearchView
from evolve.ideation.findings import Findings
from evolve.ideation.screen import Screen
from evolve.operators import invent
from evolve.operators.invent import IdeaOrder, Kind
from evolve.operators.lessons import parse as parse_lessons
from evolve.operators.prompting import Briefing
from evolve.task.task import Task

KINDS: tuple[Kind, ...] = ("invent", "refine", "merge", "explore")
_ROTATION: tuple[Kind, ...] = ("invent", "invent", "refine", "explore", "invent", "merge")
_SHORTLIST = 12  # how far down the ranking an idea still counts as a near miss


class Inventor:
    def __init__(self, ledger: Ledger, task: Task, settings: Settings, search: SearchView, findings: Findings) -> None:
        self.batch = min(8, 3 + settings.workers)  # ideas a call
        self._ledger = ledger
        self._task = task
        self._search = search
        self._findings = findings
        self._blind = not search.learns
        self._screen = Screen(ledger, task.spec.fitness.manual)
        self._revisited: set[frozenset[str]] = set()  # what has been refined or merged already
        self._seen = 0
        self._told = 0  # how many executions had finished when the model last saw the results and answered
        self._complaint: str | None = None

    def assignment(self, turn: int, guidance: Sequence[str]) -> Assignment:
        """The next request for ideas. `turn` says how many the model that will get it has had before."""
        base = self._search.base()
        kind = "invent" if self._blind else _ROTATION[turn % len(_ROTATION)]
        parents = self._parents(kind, base)
        if kind in ("refine", "merge") and not parents:
            kind = "invent"
        briefing = Briefing(self._task, self._ledger.snapshot(base.snapshot), guidance)
        digest = self._findings.blind_digest() if self._blind else self._findings.digest(base, self._told, parents)
        accounts = [self._findings.in_full(parent) for parent in parents]
        order = IdeaOrder(kind, 2 if parents else self.batch, accounts, self._complaint, lessons=not self._blind)
        settle = partial(self._settle, kind, tuple(parent.id for parent in parents), len(self._ledger.finished))
        return Assignment(kind, None, base.snapshot, partial(invent.prompt, briefing, digest, order), settle)

    def _parents(self, kind: Kind, base: Candidate) -> Sequence[Idea]:
        if kind not in ("refine", "merge"):
            return ()
        self._revisited.update(frozenset(idea.parents) for idea in since(self._ledger.ideas, "i", self._seen))
        self._seen = len(self._ledger.ideas)
        contenders = list(islice(self._findings.contenders(base), _SHORTLIST))
        options: list[tuple[Idea, ...]] = [(idea,) for idea in contenders]
        if kind == "merge":
            # An idea that helps and yet stays out of the best code usually collides with one that is in it.
            held = sorted(self._ledger.ideas_in(base.id), key=lambda idea: -self._findings.effect(idea.id))
            left_out = [idea for idea in contenders if self._findings.effect(idea.id) > 0]
            partners = [idea for idea in held[:2] if idea.status not in BARRED] + left_out[:2]
            options = [(one, other) for one, other in product(left_out, partners) if one.id != other.id]
        return next((ideas for ideas in options if frozenset(idea.id for idea in ideas) not in self._revisited), ())

    def _settle(self, kind: Kind, parents: tuple[str, ...], told: int, reply: Reply, call: Call) -> ReplyResult:
        result = ReplyResult(False, reply.reason) if reply.status != "ok" else self._record(kind, parents, reply, call)
        if reply.status == "ok" and not self._blind:
            lessons.record(self._ledger, parse_lessons(reply.text), call)
        self._told = max(self._told, told) if result.usable else self._told
        self._complaint = result.reason
        return result

    def _record(self, kind: Kind, parents: tuple[str, ...], reply: Reply, call: Call) -> ReplyResult:
        try:
            proposals = invent.parse(reply.text)
        except invent.NoIdeas as error:
            return ReplyResult(False, str(error))
        statuses = set()
        for each in proposals:
            status, reason = self._screen.judge(each)
            identity = self._ledger.next_id(Idea)
            forecast = (each.expected_gain, each.chance)
            self._ledger.put(
                Idea(
                    identity,
                    each.title,
                    each.rationale,
                    call.model,
                    kind,
                    parents,
                    *forecast,
                    status,
                    reason,
                    call=call.id,
                )
            )
            statuses.add(status)
        if "proposed" in statuses:
            return ReplyResult(True)
        faults = {"repeat": "repeats an earlier one", "infeasible": "cannot run here"}
        return ReplyResult(
            True, f"Every idea in the reply {' or '.join(faults[status] for status in sorted(statuses))}."
        )
