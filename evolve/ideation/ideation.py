"""The model's side of the loop, as ask and tell: one call to a request, and all that matters in the ledger."""

from collections.abc import Sequence
from dataclasses import replace

from evolve.core.budget import Budget
from evolve.core.jobs import Reply, Request, allowed_variables
from evolve.core.ledger import Ledger
from evolve.core.records import Call, Trial
from evolve.core.settings import Model, Settings
from evolve.core.view import since
from evolve.ideation import implementer, inventor
from evolve.ideation.archive import Archive
from evolve.ideation.assignment import Assignment, SearchView
from evolve.ideation.calls import Calls, CapReached
from evolve.ideation.findings import Findings
from evolve.ideation.patience import Patience
from evolve.ideation.repeats import Repeats
from evolve.task.task import Task

MOST_IN_FLIGHT = 32


class Ideation:
    """Decides when to call, and whom. Calls that an earlier coordinator left running stay charged in full."""

    def __init__(
        self,
        ledger: Ledger,
        task: Task,
        settings: Settings,
        budget: Budget,
        search: SearchView,
        history: Sequence[Trial],
    ) -> None:
        ledger.abandon_calls()
        own = [call for call in ledger.calls.values() if call.kind in inventor.KINDS + implementer.KINDS]
        self.guidance: list[str] = []
        self._ledger = ledger
        self._search = search
        self._agent = task.spec.agent
        self._inventing = [model for model in settings.models if model.invents]
        self._implementing = _implementers(task, settings)
        self._inventions = sum(call.kind in inventor.KINDS for call in own)
        self._implementations = len(own) - self._inventions
        self._most_in_flight = min(MOST_IN_FLIGHT, settings.workers + 2)
        findings = Findings(ledger, task.spec, search, history)
        self.repeats = Repeats(ledger, task)
        self._implementer = implementer.Implementer(ledger, task, search, findings, self.repeats)
        self._inventor = inventor.Inventor(ledger, task, settings, search, findings, self._implementer)
        self._calls = Calls(ledger, budget, Archive(ledger, findings).files if search.learns else dict)
        self._patience = Patience([*own, *self._edits_among(own, 0)], makes_edits=bool(self._implementing))
        self.fault: str | None = None  # why the run must stop at once
        self._cap: str | None = None
        self._waits_for_budget = False

    @property
    def active(self) -> bool:
        """Whether more ideas or edits may still come."""
        if self.fault or self._calls.flights:
            return not self.fault
        return not self._halted and (self._can_invent or (bool(self._implementing) and self._implementer.has_work()))

    @property
    def stop_reason(self) -> str | None:
        """Why it gave up. Held back until every edit that was paid for has been sent to be executed."""
        reason = self._cap or self._halted or self._patience.out_of_ideas
        return reason if reason and not self.active and not self._ledger.count("ready") else None

    @property
    def capped(self) -> bool:
        """Whether it stopped at the cap on tokens or dollars."""
        return self._cap is not None

    @property
    def failure(self) -> str | None:
        """Why the run ends as failed. Unless that is a `fault`, it may first search on with the ideas that it has."""
        gave_up = self._patience.out_of_edits or self._patience.out_of_ideas
        if gave_up and not (self.fault or self._patience.ever_worked or self.active):
            return f"No proposal ever worked: {gave_up}"
        return self.fault

    @property
    def complaint(self) -> str | None:
        """For a run that ends before its patience does: that no proposal has worked, and why."""
        reason = None if self._patience.ever_worked else self._patience.last_reason
        return reason and f"No proposal ever worked. The last reply: {reason}"

    @property
    def gave_ideas(self) -> bool:
        """Whether any reply held a new idea, whatever came of it."""
        return self._patience.had_ideas

    def ask(self) -> Request | None:
        """The next call, already in the ledger. `None` if there is none to make now."""
        if not self._may_call():
            return None
        try:
            return self._next()
        except CapReached as error:
            self._cap = str(error)
            return None

    def wake(self) -> None:
        """A call that is not its own has ended, and may have given back some of the budget."""
        self._waits_for_budget = False

    def tell(self, call: str, reply: Reply) -> None:
        """Record a reply. One that comes twice, or for a call of an earlier coordinator, is ignored."""
        flight = self._calls.flights.get(call)
        if flight is None:
            return
        self._waits_for_budget = False
        edits = len(self._ledger.edits)
        record = self._calls.receive(call, reply)
        match reply.status:
            case "ok" | "unusable":
                for answer in (record, *self._edits_among([record], edits)):
                    self._patience.note_answer(flight.model, answer)
                for idea in self._patience.hopeless:
                    self._implementer.give_up(idea, "Its calls got no answer, while others did.")
            case "unavailable" | "interrupted":
                last = all(other.model != flight.model for other in self._calls.flights.values())
                self._patience.note_silence(flight.model, record, last, reply.status == "interrupted")
                self.fault = self.fault or self._patience.unanswered
            case "refused":
                self.fault = self.fault or reply.reason or f"{record.model} refused the call."
            case "too-long" if not self._calls.shrink(flight):
                self.fault = (
                    f"The code alone is too large for the context of {record.model}: without any history or context "
                    f"files, the prompt has {len(flight.prompt):,} characters. Narrow 'editable', or use a model with "
                    f"a longer context. {reply.reason}"
                )

    @property
    def _halted(self) -> str | None:
        """Why nothing more is asked. The task's `[agent]` command reports no cost, and is outside the caps."""
        return (None if None in self._implementing else self._cap) or self._patience.out_of_edits

    @property
    def _can_invent(self) -> bool:
        return bool(self._inventing) and not (self._cap or self._patience.out_of_ideas)

    def _edits_among(self, calls: Sequence[Call], seen: int) -> list[Call]:
        """The calls for ideas that led to an edit after the first `seen`. Each counts as an implementation too."""
        fruitful = {self._ledger.ideas[edit.idea].call for edit in since(self._ledger.edits, "d", seen)}
        return [replace(call, kind="implement") for call in calls if call.id in fruitful]

    def _may_call(self) -> bool:
        flights = self._calls.flights.values()
        if self.fault or self._halted or self._waits_for_budget or len(flights) >= self._most_in_flight:
            return False
        # Nothing joins a call to a model that may not answer, so that a bad key or an outage costs few.
        return bool(self._inventing or self._implementing) and all(self._patience.trusts(f.model) for f in flights)

    def _next(self) -> Request | None:
        busy = [flight.assignment.idea for flight in self._calls.flights.values()]
        inventing = busy.count(None)
        ideas_wanted = self._search.ideas_wanted()
        sated = len(busy) - inventing >= ideas_wanted
        if assignment := self._assignment([*busy, *self._patience.suspects], sated):
            return self._implement(assignment)
        coming = self._ledger.count("proposed") + inventing * self._inventor.batch
        # Calls for ideas that overlap are blind to each other, so only a wide run has several at once.
        if self._can_invent and ideas_wanted and coming <= ideas_wanted and inventing <= self._most_in_flight // 10:
            turn, place = divmod(self._inventions, len(self._inventing))
            model = self._inventing[place]
            request = self._send(self._inventor.assignment(turn, self.guidance, model in self._implementing), model)
            self._inventions += request is not None
            return request
        assignment = self._assignment(busy, sated) if self._patience.suspects else None
        return self._implement(assignment) if assignment else None

    def _assignment(self, passed_over: Sequence[str | None], sated: bool) -> Assignment | None:
        return self._implementer.assignment(passed_over, sated, self.guidance) if self._implementing else None

    def _implement(self, assignment: Assignment) -> Request | None:
        request = self._send(assignment, self._implementing[self._implementations % len(self._implementing)])
        self._implementations += request is not None
        return request

    def _send(self, assignment: Assignment, model: Model | None) -> Request | None:
        request = self._calls.send(assignment, model)
        self._waits_for_budget = request is None
        if request and self._agent and model is None:
            return replace(request, variables=allowed_variables(self._agent.variables))
        return request


def _implementers(task: Task, settings: Settings) -> Sequence[Model | None]:
    """Who takes turns to implement. `None` stands for the task's coding agent."""
    if task.spec.fitness.manual:
        return []
    return [None] if task.spec.agent else [model for model in settings.models if model.implements]
