import itertools
from dataclasses import replace

import pytest

from evolve.core.jobs import Reply
from evolve.core.records import Trial
from evolve.core.settings import Model
from tests.support.ideation import Bench, counting, setting
from tests.support.model_server import edit, ideas
from tests.support.tasks import TOML

UNAVAILABLE = Reply("unavailable", reason="HTTP 503")
MANUAL = 'goal = "Grow taller beans."\n[fitness]\nmanual = true\nmaximize = "score"\n'


def test_ideas_are_invented_implemented_on_the_base_and_recorded(tmp_path):
    bench = Bench(tmp_path)
    bench.step(ideas({"title": "Set x to 5", "expected_gain": 4, "chance": 0.9}, "Set y to 3"))
    bench.step(lambda request: setting(request) + "DEPARTURE: Left y alone.")
    bench.execute()
    assert bench.step(setting).files == {"model.py": "x = 5\ny = 1\n"}
    idea, ledger = bench.ledger.ideas["i1"], bench.ledger
    assert (idea.source, idea.origin, idea.expected_gain, idea.chance) == ("scripted", "invent", 4, 0.9)
    assert ledger.edits["d1"].departure == "Left y alone."
    assert ledger.snapshot(ledger.edits["d2"].after).files == {"model.py": b"x = 5\ny = 3\n"}
    assert [(call.kind, call.status) for call in ledger.calls.values()] == [("invent", "ok")] + [
        ("implement", "ok")
    ] * 2
    assert all(ledger.transcript(call).reply and ledger.calls[call].prompt_tokens for call in ledger.calls)


def test_one_call_is_in_flight_until_the_first_reply_and_then_as_many_as_can_be_used(tmp_path):
    bench = Bench(tmp_path, workers=4)
    bench.hunger = 3
    [first] = bench.ask_all()
    bench.answer(first, ideas(*(f"Set x to {n}" for n in range(2, 9))))
    requests = bench.ask_all()
    assert len(requests) == 3
    for request in requests:
        bench.answer(request, setting)
    assert (bench.ask_all(), bench.ledger.count("ready"), bench.ideation.active) == ([], 3, True)


def test_a_refusal_stops_the_run_at_the_first_call_and_a_resume_goes_on(tmp_path):
    bench = Bench(tmp_path, workers=64)
    idea = bench.add("Set x to 2")
    bench.run(Reply("refused", reason="The API key was rejected."))
    assert (len(bench.asked), bench.ideation.failure, bench.ideation.active) == (1, "The API key was rejected.", False)
    bench.resume()
    assert bench.step(setting).kind == "implement"
    assert bench.ledger.ideas[idea].status == "ready"


def test_an_outage_loses_no_idea_and_no_budget(tmp_path):
    bench = Bench(tmp_path, workers=8)
    bench.hunger = 4
    bench.step(ideas(*(f"Set x to {n}" for n in range(2, 8))))
    for request in bench.ask_all():
        bench.answer(request, UNAVAILABLE)
    for _ in range(5):
        [request] = bench.ask_all()
        bench.answer(request, UNAVAILABLE)
    assert sum(call.prompt_tokens + call.completion_tokens for call in bench.ledger.calls.values() if call.idea) == 0
    assert (bench.ledger.count("proposed"), bench.ideation.failure) == (6, None)
    assert bench.step(setting).kind == "implement"


def test_one_idea_that_is_never_answered_is_given_up_and_the_rest_go_on(tmp_path):
    bench, script = Bench(tmp_path, workers=1), counting()
    bench.run(lambda request: UNAVAILABLE if request.idea == "Set x to 2" else script(request), calls=20)
    assert (bench.ideation.failure, bench.ledger.ideas["i1"].status) == (None, "unimplemented")
    assert (sum(asked.idea == "Set x to 2" for asked in bench.asked), len(bench.asked) >= 20) == (3, True)


def test_a_cap_on_tokens_does_not_stop_a_coding_agent(tmp_path):
    bench = Bench(tmp_path, TOML + '[agent]\ncommand = "agent"\n', max_tokens=10)
    assert (bench.ideation.ask(), bench.ideation.capped) == (None, True)
    bench.add("Set x to 5")
    assert bench.ideation.ask().model is None


def test_a_server_that_never_answers_fails_the_run(tmp_path):
    bench = Bench(tmp_path)
    bench.run(UNAVAILABLE)
    assert len(bench.asked) == 2
    assert "HTTP 503" in bench.ideation.failure


def endless_ideas_without_edits():
    script = counting()
    return lambda request: script(request) if request.invents else "I cannot."


@pytest.mark.parametrize("workers", [1, 64])
@pytest.mark.parametrize(
    "script",
    [
        "As a language model, I have no ideas.",
        Reply("unusable", ideas("Set x to 2"), "The reply was cut off."),
        ideas("Set x to 2"),
        ideas({"title": "Ask people", "infeasible": "It needs raters."}),
        endless_ideas_without_edits(),
    ],
    ids=["prose", "cut off", "one idea and no edit", "infeasible", "ideas and no edits"],
)
def test_when_every_reply_is_useless_the_run_fails_within_100_calls_and_says_why(tmp_path, script, workers):
    bench = Bench(tmp_path, workers=workers)
    bench.hunger = 2 * workers
    bench.run(script)
    assert len(bench.asked) < 100
    assert "No proposal ever worked" in bench.ideation.failure
    assert not bench.ledger.edits


def test_a_run_that_ends_early_is_told_that_no_proposal_has_worked_so_far(tmp_path):
    bench = Bench(tmp_path)
    bench.step(Reply("unusable", reason="The reply was cut off."))
    assert bench.ideation.failure is None
    assert bench.ideation.complaint == "No proposal ever worked. The last reply: The reply was cut off."
    bench.run(counting(), calls=3)
    assert bench.ideation.complaint is None


def test_when_every_reply_is_the_same_idea_the_run_stops_and_a_resume_gets_a_fresh_allowance(tmp_path):
    def script(request):
        return ideas("Set x to 2") if request.invents else setting(request)

    bench = Bench(tmp_path)
    for calls in (14, 26):
        bench.run(script)
        assert (len(bench.asked), bench.ideation.failure, bench.ideation.active) == (calls, None, False)
        assert "repeats an earlier one" in bench.ideation.stop_reason
        bench.resume()
    assert "Your last reply was of no use" in bench.asked[-1].prompt


def test_new_titles_for_the_same_edit_stop_the_run_too(tmp_path):
    titles = (f"Improvement {n}" for n in itertools.count())
    bench = Bench(tmp_path)
    bench.run(lambda request: ideas(next(titles)) if request.invents else edit("model.py", "x = 1", "x = 0"))
    assert (len(bench.ledger.edits), bench.ideation.failure) == (1, None)
    assert "same program" in bench.ideation.stop_reason
    assert len(bench.asked) < 100


def test_a_prompt_that_exceeds_the_context_loses_history_first_then_context(tmp_path):
    history = [Trial(f"Set x to {n}, as an earlier run did", -1.0) for n in range(120)]
    bench = Bench(tmp_path, 'context = ["notes.md"]\n' + TOML, {"notes.md": "A note.\n" * 200 + "The end."}, history)
    script = counting()
    bench.run(script, calls=120)
    bench.ledger.mark(bench.add("Something banned"), "banned")
    while not bench.step(script).invents:
        bench.execute()
    for idea in bench.ledger.queue("proposed"):
        bench.ledger.mark(idea.id, "filtered")
    bench.asked.clear()
    bench.run(Reply("too-long", reason="HTTP 400: too long"))
    prompts = [asked.prompt for asked in bench.asked]
    assert [len(prompt) for prompt in prompts] == sorted(map(len, prompts), reverse=True)
    assert "The end." in prompts[1]
    assert prompts[1].count("Set x") < prompts[0].count("Set x")
    assert "A note." not in prompts[-1]
    assert bench.asked[-1].files["model.py"].startswith("x = ")
    assert "code alone is too large" in bench.ideation.failure


@pytest.mark.parametrize(
    "symptom", [Reply("too-long"), Reply("unusable", "{", "Cut off.", 4000, 96)], ids=["refused", "no room for a reply"]
)
def test_a_shrunken_prompt_goes_on_working(tmp_path, symptom):
    bench = Bench(tmp_path, 'context = ["notes.md"]\n' + TOML, {"notes.md": "A note.\n" * 5000})
    script = counting()
    bench.run(lambda request: symptom if len(request.prompt) > 9000 else script(request), calls=60)
    assert bench.ideation.failure is None
    assert len(bench.ledger.edits) > 30


def test_a_resume_charges_lost_calls_in_full(tmp_path):
    bench = Bench(tmp_path)
    request = bench.ideation.ask()
    reserved = bench.ledger.calls[request.call]
    bench.resume()
    bench.answer(request, ideas("Too late"))
    lost = bench.ledger.calls[request.call]
    assert replace(lost, reason=None) == replace(reserved, status="lost")
    assert (lost.estimated, lost.completion_tokens) == (True, 1000)
    assert bench.ledger.ideas == {}


def test_several_models_take_turns_in_their_roles(tmp_path):
    thinkers = [Model(name=name, implements=False) for name in ("a", "b")]
    bench = Bench(tmp_path, models=(*thinkers, Model(name="c", invents=False), Model(name="d", invents=False)))
    bench.run(counting(), calls=20)
    assert [asked.body["model"] for asked in bench.asked if asked.invents][:4] == list("abab")
    assert [asked.body["model"] for asked in bench.asked if not asked.invents][:4] == list("cdcd")
    assert {idea.source for idea in bench.ledger.ideas.values()} == {"a", "b"}


def test_with_no_model_and_no_agent_nothing_is_asked(tmp_path):
    bench = Bench(tmp_path, models=())
    bench.add("Set x to 2", priority=2)
    ideation = bench.ideation
    assert (ideation.active, ideation.ask(), ideation.stop_reason, ideation.failure) == (False, None, None, None)


def test_a_manual_task_only_invents_and_nothing_is_infeasible(tmp_path):
    bench = Bench(tmp_path, MANUAL)
    asked = bench.step(ideas({"title": "Recruit ten raters", "infeasible": "People."}, "Water more", "Sing to them"))
    assert (bench.ledger.count("proposed"), bench.ideation.ask()) == (3, None)
    assert "EVOLVE_SEED" not in asked.prompt
