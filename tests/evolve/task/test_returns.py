import ast
import textwrap

import pytest

from evolve.task.returns import read_evaluator


def read(body, helpers=""):
    source = f"def evaluate(path):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n{textwrap.dedent(helpers)}"
    return read_evaluator([ast.parse(source)], "evaluate")


@pytest.mark.parametrize(
    ("body", "objective"),
    [
        ("return {'score': a, 'combined_score': b}", "combined_score"),
        ("return {'combined_score': 1.0}", "combined_score"),
        ("return EvaluationResult(artifacts={'fitness': a}, metrics=dict(score=a, mse=b))", "score"),
        ("found = {}\nfound['fitness'] = a\nfound.update(size=b)\nreturn found", "fitness"),
        ("return {'coverage': a, 'valid': a > 0, 'remark': f'{a}'}", "coverage"),
        ("whole = part + b\nreturn {'overall_score': part, 'score': float(whole)}", "score"),
        ("if bad:\n    return {'combined_score': 0, 'error': why}\nreturn {'score': a, 'size': b}", "score"),
        ("if bad:\n    return {'combined_score': 0, 'error': why}\nreturn elsewhere.run()", "combined_score"),
        ("return {'final_score': a, 'total_score': b}", ""),
        ("return {'speed': a, 'accuracy': b}", ""),
        ("return {'loss': a}", ""),
        ("return elsewhere.run()", ""),
        ("found = found | evaluate(path)\nreturn found", ""),
    ],
)
def test_the_objective_is_named_only_where_it_is_certain(body, objective):
    assert read(body).objective == objective


def test_metrics_are_followed_through_helpers_and_failures_are_left_out():
    helpers = """
        async def measure(path):
            def inner():
                return {"inner": a}
            try:
                return {**common(), "speed": a}
            except OSError as error:
                return {"crashed": code(error)}

        def common():
            return {"size": b}
    """
    assert read("return asyncio.run(measure(path))", helpers).metrics == ["size", "speed"]


@pytest.mark.parametrize(
    ("before", "name", "value", "is_flag"),
    [
        ("", "validity", "1.0 if fine(a) else 0.0", True),
        ("", "valid", "float(a < b)", True),
        ("", "correctness", "1.0", True),
        ("", "is_valid", "elsewhere.check()", True),
        ("fine, why = check(a)", "feasible", "int(fine)", True),
        ("fine = True\nfor a in b:\n    fine = fine and a > 0", "correct", "fine", True),
        ("valid = elsewhere.check()\nscore = a if valid else 0", "valid", "valid", True),
        ("right = found['right']\nif right < 1.0:\n    score = 0.0", "correctness", "right", True),
        ("right = found['right']", "correctness", "right", False),
        ("", "correctness", "passed / total", False),
        ("", "validity", "1.0 if a else 0.5", False),
        ("", "validity", "np.mean(checks)", False),
        ("right = 0\nfor a in b:\n    right += 1", "correct", "right", False),
        ("valid = 0\nfor a in b:\n    valid += 1\nif valid:\n    pass", "valid", "valid", False),
        ("if a:\n    return {'combined_score': a}", "valid", "1", False),
    ],
)
def test_a_flag_is_told_from_a_graded_score(before, name, value, is_flag):
    helpers = "def check(a):\n    if a:\n        return False, 'why'\n    return True, ''"
    reading = read(f"{before}\nreturn {{'combined_score': score, {name!r}: {value}}}", helpers)
    assert (reading.flags, reading.doubtful) == (([name], []) if is_flag else ([], [name]))


def test_a_flag_that_only_failures_return_is_no_constraint():
    reading = read("if bad:\n    return {'combined_score': 0, 'valid': 0, 'time': t}\nreturn {'combined_score': a}")
    assert reading.flags == []
