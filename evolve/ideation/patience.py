"""When to stop calling a model that gives nothing. It is not stored, so a resumed run gets a fresh allowance."""

from collections import Counter
from collections.abc import Iterable

from evolve.core.records import Call
from evolve.core.settings import Model
from evolve.ideation import implementer, inventor

# How many calls in a row may come to nothing. With those in flight, each limit stays well under 100 calls.
WITHOUT_IDEA = 12
WITHOUT_EDIT = 36
WITHOUT_ANSWER = 8  # each of these has waited for the model's whole timeout
WITHOUT_ANY_ANSWER = 2
PASSED_OVER = 3  # times that a model may leave one idea unanswered, and then answer something else
INTERRUPTIONS = 4  # replies for one idea that may break off before that counts as leaving it unanswered


class Patience:
    """`makes_edits` says what counts as a proposal that worked: a new edit, or else a new idea."""

    def __init__(self, earlier: Iterable[Call], makes_edits: bool) -> None:
        self.out_of_ideas: str | None = None  # why no more should be invented
        self.out_of_edits: str | None = None  # why no more should be asked at all
        self.unanswered: str | None = None  # why the run cannot go on
        self.last_reason: str | None = None  # why the latest useless answer was of no use
        self.had_ideas = False
        self._final_kinds = implementer.KINDS if makes_edits else inventor.KINDS
        self.ever_worked = any(map(self._worked, earlier))
        self._without_idea = self._without_edit = 0
        self._silences: Counter[Model | None] = Counter()
        self._answered: set[Model | None] = set()
        self.suspects: dict[str, Model | None] = {}  # ideas just left unanswered; other calls show who is at fault
        self._passed_over: Counter[str] = Counter()
        self._interruptions: Counter[str] = Counter()

    @property
    def hopeless(self) -> list[str]:
        """Ideas for which no answer will come, as when the model thinks past its timeout."""
        return [idea for idea, times in self._passed_over.items() if times >= PASSED_OVER]

    def trusts(self, model: Model | None) -> bool:
        """Whether the model is known to answer at present."""
        return model in self._answered and model not in self._silences

    def note_answer(self, model: Model | None, call: Call) -> None:
        self._answered.add(model)
        del self._silences[model]
        for idea in [idea for idea, silent in self.suspects.items() if silent == model]:
            del self.suspects[idea]
            self._passed_over[idea] += 1
        if call.idea:
            self.suspects.pop(call.idea, None)
            del self._passed_over[call.idea], self._interruptions[call.idea]
        if call.kind in inventor.KINDS:
            self.had_ideas = self.had_ideas or not call.reason
            self._without_idea = self._without_idea + 1 if call.reason else 0
            if self._without_idea >= WITHOUT_IDEA:
                self.out_of_ideas = f"{self._without_idea} calls in a row gave no new idea. The last: {call.reason}"
        if self._worked(call):
            self.ever_worked, self._without_edit = True, 0
            return
        self._without_edit += 1
        self.last_reason = call.reason or self.last_reason
        if call.reason and self._without_edit >= WITHOUT_EDIT:
            self.out_of_edits = f"{self._without_edit} calls in a row gave no new edit. The last: {call.reason}"

    def note_silence(self, model: Model | None, call: Call, last_in_flight: bool, interrupted: bool) -> None:
        """Calls that were in flight together fail together, so only the last of them counts."""
        self._silences[model] += last_in_flight
        if call.idea:
            self._interruptions[call.idea] += interrupted
            if not interrupted or self._interruptions[call.idea] > INTERRUPTIONS:
                self.suspects[call.idea] = model
        if self._silences[model] >= (WITHOUT_ANSWER if interrupted or model in self._answered else WITHOUT_ANY_ANSWER):
            self.unanswered = f"{self._silences[model]} calls in a row got no answer. The last: {call.reason}"

    def _worked(self, call: Call) -> bool:
        return call.kind in self._final_kinds and call.status == "ok" and call.reason is None
