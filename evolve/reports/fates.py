"""What became of each idea, in a word or two, and why, in a few sentences."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from evolve.core.attempts import FULL_PURPOSES, attempt
from evolve.core.records import BARRED, CRASHED, TRY, Candidate, Execution, Idea
from evolve.core.text import one_line
from evolve.core.view import LedgerView
from evolve.reports import wording
from evolve.reports.documents import Document
from evolve.store.run import StoredRun

# Every fate, in the order in which they are listed, and whether it is good or bad news, or neither.
TONES = {
    "kept": "good",
    "running": "live",
    "trade-off": "plain",
    "left out": "plain",
    "flagged": "bad",
    "broke a constraint": "bad",
    "crashed at times": "bad",
    "crashed": "bad",
    "made it worse": "bad",
    "stopped early": "doubt",
    "pruned": "plain",
    "no clear effect": "plain",
    "screened out": "doubt",
    "not implemented": "doubt",
    "banned": "bad",
    "waiting": "plain",
    "not run": "plain",
    "filtered": "plain",
    "infeasible": "plain",
    "repeat": "plain",
}
_BY_STATUS = {
    "flagged": ("flagged", ""),
    "banned": ("banned", ""),
    "repeat": ("repeat", "It adds nothing new."),
    "infeasible": ("infeasible", "No script can run it here."),
    "filtered": ("filtered", "The proxy expected little of it, so it never ran."),
    "screened-out": ("screened out", "A screening stage held it back."),
    "unimplemented": ("not implemented", "It has no usable edit, so it never ran."),
}


class Fate(NamedTuple):
    fate: str
    cause: str


class Fates:
    """An idea is blamed only for what it did in the candidates that were made to try it, or that carry it alone."""

    def __init__(self, ledger: LedgerView, run: StoredRun) -> None:
        self._ledger, self._run, self._fitness = ledger, run, run.spec.fitness
        self._goes_on = run.status in ("running", "waiting")
        self._is_flaky = any(note.startswith("The scorer is flaky") for note in run.verdict.notes)

    def of(self, listed: Document) -> Fate:
        """`listed` is the idea's document, which has its effect."""
        idea = self._ledger.ideas[listed["id"]]
        if listed["in_winner"] and idea.status not in BARRED:
            fate, *sentences = self._kept(idea, bool(listed["knobs"]))
        elif idea.status in _BY_STATUS:
            fate, *sentences = _BY_STATUS[idea.status]
        elif idea.status == "tried":
            fate, *sentences = *self._tried(idea, listed), self._partner(idea)
        else:
            fate, *sentences = self._untried(idea)
        return Fate(fate, " ".join(_sentence(text) for text in (*sentences, idea.reason) if text))

    def _kept(self, idea: Idea, is_tuned: bool) -> Iterator[str]:
        yield "kept"
        verdict = self._run.verdict
        doubt = "" if self._goes_on or verdict.confirmed else ", whose gain is not confirmed"
        yield f"It is in the best candidate{' so far' * self._goes_on}, {verdict.candidate}{doubt}."
        if first := self._first_try(idea):
            yield f"When first tried{', before tuning' * is_tuned}, {first[0].lower()}{first[1:]}"
        yield self._partner(idea)
        simpler = verdict.simpler
        if simpler and idea not in self._ledger.ideas_in(simpler):
            yield f"Ablation showed no loss without it, so the simpler winner, {simpler}, leaves it out."
        yield from map(_crash, [each for each in self._own(idea) if each.status in CRASHED][-1:])

    def _untried(self, idea: Idea) -> Iterator[str]:
        step = "implemented" if idea.status == "proposed" and not self._fitness.manual else "executed"
        yield "waiting" if self._goes_on else "not run"
        yield f"It waits to be {step}." if self._goes_on else f"The run ended before it was {step}."
        yield from map(_crash, [each for each in self._own(idea) if each.status in CRASHED][-1:])

    def _tried(self, idea: Idea, listed: Document) -> tuple[str, ...]:
        if joint := self._only_try(idea):
            shared = self._ledger.executions_of(joint.id)
            if not any(each.status == "ok" for each in shared):
                fate, cause = self._unscored(shared)
                return "no clear effect" if fate == "crashed" else fate, cause  # the fault may be its partner's
            return *self._measured(idea, listed), self._fault_in_company(idea)
        own = self._own(idea)
        scored, crashes = [e for e in own if e.status == "ok"], [e for e in own if e.status in CRASHED]
        if not scored:
            return self._unscored(own)
        if crashes and not self._is_flaky:
            rate = f"It failed in {len(crashes)} of {len(crashes) + len(scored)} executions."
            return "crashed at times", rate, _crash(crashes[-1])
        if breach := next(filter(None, map(self._new_breach, scored)), None):
            return "broke a constraint", breach, "Such a candidate cannot win, whatever its score."
        return *self._measured(idea, listed), self._first_try(idea), self._fault_in_company(idea)

    def _unscored(self, own: list[Execution]) -> tuple[str, str]:
        last = own[-1] if own else None
        if last and not last.finished and self._goes_on:
            return "running", f"Execution {last.id} is trying it."
        if ended := [each for each in own if each.status in (*CRASHED, "stopped")]:
            last = ended[-1]
            return (
                ("stopped early", f"Execution {last.id}: {last.reason}")
                if last.status == "stopped"
                else ("crashed", _crash(last))
            )
        if last and last.finished:
            return "not run", f"Execution {last.id} was lost, which is no fault of the idea: {last.reason}"
        return (
            ("waiting", "It waits for a score.")
            if self._goes_on
            else ("not run", "The run ended before it had a score.")
        )

    def _measured(self, idea: Idea, listed: Document) -> tuple[str, str]:
        verdict, (low, high) = self._run.verdict, listed["interval"] or (0, 0)
        if idea.id in verdict.dropped:
            return (
                "pruned",
                "It was taken out of the best candidate before confirmation, for want of evidence that it helps.",
            )
        if front := [candidate for candidate in verdict.front if idea in self._ledger.ideas_in(candidate)]:
            return "trade-off", f"It is in {front[0]}, which is on the Pareto front, but not in the best candidate."
        rivals = " and ".join(listed["replaces"])
        if high < 0:
            return (
                "made it worse",
                f"It does worse than {rivals}, which changes the same thing." if rivals else "It harms the score.",
            )
        if low > 0:
            pending = "has yet to find" if self._goes_on else "did not find"
            return "left out", f"It seems to help, but the search {pending} a winning candidate that carries it."
        if rivals:
            return "no clear effect", f"It was not shown to beat {rivals}, which changes the same thing."
        if listed["interval"] is None or self._only_try(idea):
            return "no clear effect", "Its effect has not been told apart from noise and from other ideas."
        return "no clear effect", "It leaves the score as it is." if low == high else "Its effect is within the noise."

    def _first_try(self, idea: Idea) -> str:
        name, sign = objective = self._fitness.objectives[0]
        tried = attempt(self._ledger, objective, idea.id)
        if tried is None or tried.change is None:
            return ""
        score, parent = tried.execution.metrics[name], self._ledger.candidates[tried.execution.candidate].parents[0]
        own, other = (wording.figure(each, self._run.verdict.noise) for each in (score, score - sign * tried.change))
        return f"Execution {tried.execution.id} gave {one_line(name)} {own}, against {other} for its parent {parent}."

    def _only_try(self, idea: Idea) -> Candidate | None:
        """Its joint try, if it was never tried alone."""
        joint = self._ledger.joint_try(idea.id)
        return joint if joint and not self._own(idea) else None

    def _partner(self, idea: Idea) -> str:
        joint = self._only_try(idea)
        if joint is None:
            return ""
        partner = next(other for other in self._ledger.ideas_in(joint.id)[-2:] if other.id != idea.id)
        return f"It was never tried alone: {joint.id} tried it together with {partner.id}, as executions were short."

    def _fault_in_company(self, idea: Idea) -> str:
        fault = self._shared_faults.get(idea.id)
        return f"Later, {fault[0]} carried it, combined or tuned. {fault[1]}" if fault else ""

    @cached_property
    def _shared_faults(self) -> dict[str, tuple[str, str]]:
        """By idea: the latest candidate that carried it and went wrong, though none of its ideas had on its own."""
        ledger = self._ledger
        faults: dict[str, tuple[str, str]] = {}
        is_faulty = cache(lambda idea: any(map(self._fault, self._own(ledger.ideas[idea]))))
        for execution in ledger.finished:
            if execution.purpose in ("search", "confirmation") and (fault := self._fault(execution)):
                carried = [idea.id for idea in ledger.ideas_in(execution.candidate)]
                is_try = ledger.candidates[execution.candidate].operator == TRY
                if not is_try and not any(map(is_faulty, carried)):
                    faults |= dict.fromkeys(carried, (execution.candidate, fault))
        return faults

    def _fault(self, execution: Execution) -> str | None:
        return _crash(execution) if execution.status in CRASHED else self._new_breach(execution)

    def _new_breach(self, execution: Execution) -> str | None:
        """A sentence if the execution broke a constraint that its candidate's first parent kept."""
        if execution.status != "ok" or execution.purpose not in FULL_PURPOSES:
            return None
        for limit in self._fitness.broken(execution.metrics):
            parents = self._ledger.candidates[execution.candidate].parents[:1]
            earlier = (e for p in parents for e in self._ledger.executions_of(p) if e.purpose in FULL_PURPOSES)
            if all(limit.holds(each.metrics) for each in earlier if each.status == "ok"):
                value = wording.figure(execution.metrics.get(limit.metric))
                return f"Execution {execution.id} gave {one_line(limit.metric)} {value}, and the task demands {limit}."
        return None

    def _own(self, idea: Idea) -> list[Execution]:
        """The full executions of the idea's latest edit that gave a score, or else those of all its edits."""
        ledger = self._ledger
        found: list[Execution] = []
        for edit in reversed([edit for edit in ledger.edits_of(idea.id) if not edit.knobs]):
            executions = (
                each for candidate in self._own_candidates[edit.id] for each in ledger.executions_of(candidate)
            )
            full = [each for each in executions if each.purpose in FULL_PURPOSES]
            if any(each.status == "ok" for each in full):
                return full
            found[:0] = full
        return found

    @cached_property
    def _own_candidates(self) -> dict[str, list[str]]:
        """By edit."""
        found = defaultdict(list)
        for candidate in self._ledger.candidates.values():
            if len(candidate.edits) == 1 or candidate.operator == TRY:
                found[candidate.edits[-1]].append(candidate.id)
        return found


def _crash(execution: Execution) -> str:
    ending = "timed out" if execution.status == "timeout" else "failed"
    return f"Execution {execution.id} {ending} on seed {execution.seed}: {execution.reason or 'no reason was given'}"


def _sentence(text: str) -> str:
    text = one_line(text)
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "!", "?", "…")))
