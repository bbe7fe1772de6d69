"""Scores in files that the command writes."""

import pytest

from tests.support.sites import make_site, run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    fitness = {"maximize": "test.f1", "results": "out/result.*", "held_out": "echo test.f1: 7"}
    return make_site(tmp_path_factory.mktemp("results"), {"out/result.json": '{"test": {"f1": 99}}'}, fitness)


def written(site, name, text):
    return run(site, f"print('test.f1: 50'); open('out/result.{name}', 'a', newline='').write({text!r})")


@pytest.mark.parametrize(
    ("name", "text", "curve"),
    [
        ("json", '{\n "test": {"F1": 0.5},\n "train": {"f1": 0.9}\n}', (0.5,)),
        ("json", '\ufeff{"test.f1": "0.5"}', (0.5,)),
        ("json", '[{"test": {"f1": 0.25}}, {"test": {"f1": 0.5}}, {"seconds": 3}]', (0.25, 0.5)),
        ("jsonl", '{"test": {"f1": 0.25}}\r\n\r\n{"test": {"f1": 0.5}}\r\n{"done": true}', (0.25, 0.5)),
        ("csv", "epoch,test.f1\n1,0.25\n2,0.5\n", (0.25, 0.5)),
        ("csv", "Results\n\nEpoch;Test F1\r\n1;0,25\r\n2;0,5\r\n;\r\n", (0.25, 0.5)),
        ("csv", "step,loss,test.f1\n1,3,\n1,,0.5\n2,2,\n", (0.5,)),
        ("csv", "test.f1\n0.25\n0.5\n", (0.25, 0.5)),
        ("csv", "metric,value\ntest.f1,0.5\nloss,2\n", (0.5,)),
        ("tsv", "name\ttest.f1\nmine, improved\t0.5\n", (0.5,)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_json_lines_and_csv_are_read_and_outrank_the_output(site, name, text, curve):
    outcome = written(site, name, text)
    assert (outcome.metrics["test.f1"], outcome.curve) == (0.5, curve), outcome.reason
    assert f"out/result.{name}" in outcome.lines["test.f1"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("json", "", "empty"),
        ("json", '{"test": {"f1": 0.5}', "neither JSON nor JSON Lines"),
        ("json", '{"test": {"f1": null}}', "not a finite number"),
        ("json", '{"test": {"f1": [0.5, 0.6]}}', "not one number"),
        ("jsonl", '{"test": {"f1": 0.9}}\n{"test": {"f1": 0.', '{"test": {"f1": 0.'),
        ("csv", "epoch,test.f1\n1,0.9\n2,\n", "row 3"),
        ("csv", "epoch,test.f1\n1,0.9\n2,nan\n", "not a finite number"),
        ("csv", "epoch,test.f1\n1,0,9\n", "3 cells"),
        ("csv", "epoch,test.f1\n", "no rows"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_results_that_cannot_be_read_fail_with_the_cause(site, name, text, cause):
    outcome = written(site, name, text)
    assert (outcome.status, outcome.metrics.get("test.f1")) == ("failed", None)
    assert cause in outcome.reason


@pytest.mark.parametrize(
    "code", ["", "import os; os.path.exists('out/result.json') and os.utime('out/result.json')", "print('test.f1: 1')"]
)
def test_a_file_from_before_the_execution_never_counts(site, code):
    assert "did not write its results, 'out/result.*'" in run(site, code).reason


def test_a_link_is_no_result(site):
    code = f"import os; os.symlink({str(site.origin / 'out/result.json')!r}, 'out/result.json')"
    assert "did not write" in run(site, code).reason


def test_a_name_that_the_file_lacks_is_answered_with_those_that_it_has(site):
    code = """open('out/result.json', 'w').write('{"tests": [{"f1": 1}], "text_feedback": "Too slow."}')"""
    outcome = run(site, code)
    assert "the metrics seen were tests.0.f1" in outcome.reason
    assert outcome.feedback == "Too slow."


def test_the_held_out_check_may_print_its_score(site):
    assert run(site, purpose="held-out").metrics == {"test.f1": 7}


def test_several_files_give_a_score_and_a_flag(tmp_path):
    site = make_site(tmp_path, fitness={"results": ["a.json", "b.json"], "constraints": "correct == 1"})
    code = """open('a.json', 'w').write('{"score": 2}'); open('b.json', 'w').write('{"correct": false}')"""
    assert run(site, code).metrics == {"score": 2, "correct": 0}


def test_with_a_judge_only_the_judges_file_counts(tmp_path):
    site = make_site(tmp_path, fitness={"results": "r.json", "judge": "true"})
    assert "The judge did not write" in run(site, """open('r.json', 'w').write('{"score": 9}')""").reason
