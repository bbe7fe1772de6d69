"""Scores and feedback for single examples."""

import json

import pytest

from evolve.evaluators.sandbox.function import MAX_EXAMPLES, plain_examples
from tests.support.sites import make_site, run

EXAMPLES = [{"id": 7, "score": True}, {"score": 0.5, "feedback": "Its score: 3\nis off."}, {"id": "x", "score": None}]
READ = ({"score": 0.75}, {"7": 1, "2": 0.5}, {"2": "Its score: 3\nis off."})
RESULT = {"examples": EXAMPLES, "score": 0.75}


@pytest.mark.parametrize(
    ("fitness", "code"),
    [
        ({}, f"print('The mean score is 0.75'); print('examples:', {json.dumps(EXAMPLES)!r})"),
        ({}, "".join(f"print('examples:', {json.dumps([each])!r})\n" for each in EXAMPLES) + "print('score: 0.75')"),
        ({}, f"print({json.dumps(RESULT)!r})"),
        ({"results": "out.json"}, f"open('out.json', 'w').write({json.dumps(RESULT)!r})"),
        ({"command": None, "function": "main.py:score"}, f"def score(seed):\n    return {RESULT}"),
    ],
    ids=["one line", "a line each", "a line of JSON", "file", "function"],
)
def test_they_are_read_and_are_no_report_of_the_objective(tmp_path, fitness, code):
    outcome = run(make_site(tmp_path, {}, {"maximize": "score"} | fitness), code)
    assert (outcome.metrics, outcome.examples, outcome.example_feedback) == READ, outcome.reason


def test_they_are_bounded_and_long_names_stay_apart():
    many = {"é" * 500 + str(n): {"score": n, "feedback": "é" * 5000} for n in range(2 * MAX_EXAMPLES)}
    kept = plain_examples(many)
    assert (len(kept), plain_examples(kept)) == (MAX_EXAMPLES, kept)
    assert len(json.dumps(kept)) < 2**20


@pytest.mark.parametrize("value", [500, "many", None, ["a", "b"], [{"text": "a"}], {"a": float("nan")}, [[1, 2]]])
def test_anything_else_under_that_name_is_passed_over(value):
    assert plain_examples(value) == {}
