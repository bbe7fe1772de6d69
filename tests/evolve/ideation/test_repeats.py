import itertools

import pytest

from evolve.core.records import Idea
from tests.support.ideation import CODE, Bench
from tests.support.model_server import edit, ideas
from tests.support.tasks import TOML


def add(bench, text, origin="starter"):
    idea = bench.add("An idea", origin=origin, status="ready")
    bench.ledger.add_edit(idea, bench.task.baseline, bench.task.baseline.changed({"model.py": text.encode()}))
    bench.ideation.repeats.follow()
    return bench.ledger.ideas[idea]


def test_a_written_idea_that_brings_only_comments_is_a_repeat(tmp_path):
    bench = Bench(tmp_path)
    assert (add(bench, "x = 2\ny = 1\n").status, bench.ideation.repeats.warning) == ("ready", None)
    twin, idle = add(bench, "# More.\nx = 2\n\ny = 1\n"), add(bench, CODE + "# The end.\n", "added")
    assert (twin.status, idle.status) == ("repeat", "repeat")
    assert "idea i1, apart from comments" in twin.reason
    assert "evolve: comments matter" in bench.ideation.repeats.warning
    assert add(bench, CODE + "# On purpose.\n", "operator").status == "ready"
    bench.resume()
    bench.ideation.repeats.follow()
    assert [idea.id for idea in bench.ledger.queue("ready")] == ["i1", "i4"]


def test_a_model_that_only_rewords_its_comments_gets_one_execution_and_is_stopped(tmp_path):
    bench, numbers = Bench(tmp_path), itertools.count()

    def script(request):
        if request.invents:
            return ideas(f"Improvement {next(numbers)}")
        return edit("model.py", request.files["model.py"].splitlines()[0], f"x = 2  # Take {next(numbers)}.")

    bench.run(script)
    assert (len(bench.ledger.edits), len(bench.ledger.executions)) == (1, 2)
    assert "only comments" in bench.ideation.stop_reason


@pytest.mark.parametrize(
    ("command", "scorer", "status"),
    [
        ("python -S score.py", "import model  # See model.py.\nopen('data.csv')", "repeat"),
        ("python model.py", "", "repeat"),
        ("wc -c model.py", "", "ready"),
        ("python -S score.py", "import os\nfile = 'model.py'\nprint(os.path.getsize(file))", "ready"),
        ("python -S score.py", "import model\nprint(len(open(model.__file__).read()))", "ready"),
        ("python -S score.py", "import inspect, model\nprint(len(inspect.getsource(model)))", "ready"),
    ],
)
def test_comments_count_where_the_scorer_reads_the_file_as_text(tmp_path, command, scorer, status):
    bench = Bench(tmp_path, TOML.replace("python -S score.py", command), {"score.py": scorer})
    assert add(bench, "# Longer.\n" + CODE).status == status


@pytest.mark.parametrize(("body", "status"), [("len(open(path).read())", "ready"), ("runpy.run_path(path)", "repeat")])
def test_comments_count_where_a_function_opens_the_path_that_it_is_given(tmp_path, body, status):
    toml = TOML.replace('command = "python -S score.py"', 'function = "score.py:score"\nprogram = "model.py"')
    bench = Bench(tmp_path, toml, {"score.py": f"import runpy\ndef score(path):\n    return {body}\n"})
    assert add(bench, "# Longer.\n" + CODE).status == status


def test_an_edit_from_an_earlier_run_does_not_make_its_new_implementation_a_repeat(tmp_path):
    bench = Bench(tmp_path)
    idea = bench.ledger.put(Idea("i1", "Set x to 2", origin="inherited"))
    old, new = (bench.task.baseline.changed({"model.py": f"x = {x}\ny = 1\n".encode()}) for x in (0, 2))
    bench.ledger.add_edit(idea.id, old, new)
    assert "-x = 0\n+x = 2" in bench.step(edit("model.py", "x = 1", "x = 2")).prompt
    assert bench.ledger.ideas[idea.id].status == "ready"
