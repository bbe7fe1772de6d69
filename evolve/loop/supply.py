"""A search's new ideas: from its models, its coding agent and the user's own operators. And their audits."""

from collections.abc import Callable

from evolve.core.jobs import Reply, Request, Work
from evolve.core.phase import Phase
from evolve.errors import RunError
from evolve.ideation.auditor import Auditor, auditing_model
from evolve.ideation.custom import CustomOperators
from evolve.ideation.ideation import Ideation
from evolve.ideation.triage import Triage
from evolve.loop.history import history, inherit_lessons, own_proxy
from evolve.loop.loop import IdeaSource
from evolve.loop.progress import describe_call
from evolve.loop.state import RunState, log
from evolve.search.search import Search

TAIL_EXECUTIONS = 8  # the least that a run goes on for once its model has reached a cap


class IdeaSupply(IdeaSource):
    """Joins the sources into one. It calls `wind_down`, with the reason, when a cap on the model ends the search."""

    def __init__(self, state: RunState, search: Search, wind_down: Callable[[str], None]) -> None:
        run, ledger, past = state.run, state.ledger, history(state.store, state.run)
        self._state, self._ledger, self._search, self._wind_down = state, ledger, search, wind_down
        inherit_lessons(state.store, run, ledger)
        self.ideation = Ideation(ledger, state.task, run.settings, state.budget, search, past)
        self._triage = Triage(ledger, run.spec, past, run.settings.seed, own_proxy(state.task))
        self._operators = CustomOperators(ledger, state.task, run.settings.seed, search, state.warn)
        model = auditing_model(run.settings)
        self._auditor = Auditor(ledger, state.task, model, state.budget) if model else None
        search.expect_audits(model is not None)
        self._last_execution = 0

    @property
    def audit_seconds(self) -> float:
        """How long the winner's audit may take."""
        return self._auditor.usual_seconds if self._auditor else 0.0

    @property
    def coming(self) -> bool:
        return self.ideation.active or self._operators.active

    @property
    def operator_fault(self) -> str | None:
        """Why the run must stop, if one of the user's operators has raised an error."""
        return self._operators.fault

    def screen(self) -> None:
        self.ideation.repeats.follow()
        if warning := self.ideation.repeats.warning:
            self._state.warn(warning)
        self._triage.update()
        if self._state.run.settings.scoring_model:  # an execution may have given back some of the budget
            self.ideation.wake()

    def ask(self) -> dict[str, Work]:
        """Raises `RunError` if the run cannot go on without the ideas that did not come."""
        ideation, calls = self.ideation, dict[str, Work]()
        audits = self._audits()  # the search waits for these, so they have first call on the budget
        if self._search.phase is Phase.SEARCH and not self._operators.fault:
            ideation.guidance = list(self._state.run.guidance)
            requests = {request.call: request for request in iter(ideation.ask, None)}
            calls = {**self._operators.ask(ideation.active), **requests}
        if failure := self._operators.fault or ideation.fault or (ideation.failure if self._has_no_idea() else None):
            raise RunError(failure)
        if ideation.capped and (reason := ideation.stop_reason):
            self._finish_what_is_paid_for(reason)
        return calls | audits

    def tell(self, call: str, reply: Reply) -> None:
        kind = self._ledger.calls[call].kind
        if kind == "operator":
            self._operators.tell(call, reply)
            return
        if self._auditor and kind == "audit":
            self._auditor.tell(call, reply)
            self.ideation.wake()
        else:
            self.ideation.tell(call, reply)
        if self._auditor:
            self._auditor.note(self._ledger.calls[call])
        log.info(describe_call(self._ledger, call))

    def _audits(self) -> dict[str, Request]:
        if self._auditor is None:
            return {}
        self._auditor.guidance = self._state.run.guidance
        requests = self._auditor.ask(self._search.audits_wanted(), searching=self._search.stop is None)
        return {request.call: request for request in requests}

    def _has_no_idea(self) -> bool:
        """Whether no idea has been executed, and only a model could bring one that can be."""
        return not (self._ledger.count("ready") or len(self._ledger.candidates) > 1 or self._operators.active)

    def _finish_what_is_paid_for(self, reason: str) -> None:
        """At a cap on the model, recombine for a while longer, but leave executions for when the cap is raised."""
        planned = len(self._ledger.executions)
        self._last_execution = self._last_execution or planned + max(TAIL_EXECUTIONS, planned // 2)
        if planned >= self._last_execution:
            self._wind_down(reason)
