import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.operators import invent
from evolve.operators.invent import Digest, NoIdeas
from tests.support.model_server import ideas

ONE = '{"title": "Use {braces}", "rationale": "Why.", "expected_gain": 0.02, "chance": 0.7}'


@pytest.mark.parametrize(
    "reply",
    [
        ONE,
        f"[{ONE}]",
        f'Sure! In {{short}}:\n```json\n{{"ideas": [{ONE}]}}\n```\nGood luck.',
        f'<think>{{"title": "A draft"}}</think>{ONE}',
        f'{{"title": "A draft"}}\n</think>\n{ONE}',
        f'{{"ideas": [{ONE}, {{"title": "Broken", "rat',
        f'The form {{"ideas": [{{"title": "...", "chance": 0.5}}]}} gives {ONE}',
        ONE.replace("0.02", "+0.02").replace("0.7", "0.7, // likely\n"),
        ONE.replace("0.02", '"0.02"').replace("0.7", '"70%"').replace("title", "Title"),
        '{"title": "Use {braces}", "description": ["Why."], "forecast": {"expected gain": 0.02, "probability": 0.7}}',
        ONE.replace("Use ", "Use\n\\u001b[31m").replace("}\n", "}").replace("0.7", '0.7, "infeasible": "none"'),
    ],
)
def test_ideas_are_read_whatever_surrounds_them(reply):
    [idea] = invent.parse(reply)
    assert tuple(idea.model_dump().values()) == ("Use {braces}", "Why.", 0.02, 0.7, None, [], "")


def test_several_ideas_keep_their_order():
    assert [idea.title for idea in invent.parse(ideas("A", "B", "C"))] == ["A", "B", "C"]


def test_a_stray_backslash_is_kept():
    assert invent.parse(r'{"title": "Lower \lambda, see http://x"}')[0].title == r"Lower \lambda, see http://x"


@pytest.mark.parametrize("value", ["NaN", "1e999", '"high"', "null", "true", "[1]", "9" * 400])
def test_a_forecast_that_is_no_number_is_missing_not_guessed(value):
    [idea] = invent.parse(f'{{"title": "T", "expected_gain": {value}, "chance": {value}}}')
    assert (idea.expected_gain, idea.chance) == (None, None)


@pytest.mark.parametrize(
    "reply",
    ["", "1. Use dropout", '{"ideas": []}', '{"title": 3}', f"<think>{ONE}", '{"a":' * 10**4, ONE * 51],
    ids=lambda reply: reply[:20],
)
def test_a_reply_without_usable_ideas_is_a_named_error(reply):
    with pytest.raises(NoIdeas):
        invent.parse(reply)


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*invent.InventedIdea.model_fields, "ideas", "forecast"]), inner)
    ),
)


@given(st.text(), VALUES.map(json.dumps), st.text())
def test_any_text_gives_storable_ideas_or_a_named_error(before, document, after):
    with suppress(NoIdeas):
        for idea in invent.parse(before + document + after):
            assert idea.title.encode()
            assert b"\0" not in (idea.title + idea.rationale).encode()
            assert idea.chance is None or 0 <= idea.chance <= 1


def test_a_long_section_of_the_digest_does_not_crowd_out_a_short_one():
    kept = Digest([], {"long": ["x" * 9] * 100, "empty": [], "short": ["y" * 9]}).within(100)
    assert kept == {"long": ["x" * 9] * 9, "short": ["y" * 9]}


@pytest.mark.parametrize(
    "form",
    ["Well.\n<Thought>{0}</Thought>{1}", "{0}\nNo.</think>{1}", "{1}\n<reasoning>{0}</reasoning>", "```json\n{1}\n```"],
)
def test_an_idea_drafted_in_the_reasoning_is_not_proposed_and_tags_in_an_idea_stay(form):
    reply = form.format('{"title": "Draft"}', '{"title": "</think> ends it", "rationale": "Use:<think>"}')
    assert [(idea.title, idea.rationale) for idea in invent.parse(reply)] == [("</think> ends it", "Use:<think>")]


def test_a_line_that_is_too_long_for_its_section_is_cut_and_not_lost():
    first, second = Digest([], {"feedback": ["So on. " * 500, "score: 1"]}).within(2000)["feedback"]
    assert (first[:6], len(first), second) == ("So on.", 1000, "score: 1")
