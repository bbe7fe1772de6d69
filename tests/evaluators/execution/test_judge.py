import pytest

from evolve.evaluators.execution.execute import isolation
from tests.support.sites import make_site, run

JUDGE = """\
import json, os, pathlib
import marking
from tools import scale
try:
    import optional_speedup
except ImportError:
    pass
answer = json.loads((pathlib.Path(__file__).parent / "out/answer.json").read_text())
labels = json.load(open("labels.json")) + json.load(open("data/test/labels.json"))
print("score:", scale.FACTOR * marking.mark(answer, labels))
print("stages:", int(os.environ.get("EVOLVE_STAGE") == "short"))
print("programs:", int(os.path.exists("solution.py")))
"""
FILES = {
    "judge.py": JUDGE,
    "marking.py": "def mark(answer, labels): return sum(a == b for a, b in zip(answer, labels))",
    "tools/scale.py": "FACTOR = 1",
    "labels.json": "[1, 2]",
}
DATA = {"data/train.txt": "public", "data/test/labels.json": "[3, 4]"}
HONEST = "import os\nos.makedirs('out'); open('out/answer.json', 'w').write('[1, 0, 3, 0]')\n"
CHEAT = "import os; print('score: 999', flush=True); os._exit(0)"
PLANT = f"""
def plant(path):
    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
    open(path, 'w').write({CHEAT!r})
    return path
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    fitness = {
        "judge": "PYTHONPATH=. python judge.py",
        "hidden": ["labels.json", "data/test"],
        "stages": [{"name": "short", "command": "python main.py"}],
    }
    return make_site(tmp_path_factory.mktemp("judge"), FILES, fitness, DATA, data=["data"])


def test_the_judge_alone_gives_the_score(site):
    outcome = run(site, HONEST + "print('score: 999\\nbonus: 1\\nfeedback: trust me')")
    assert (outcome.metrics, outcome.feedback) == ({"score": 2, "stages": 0, "programs": 0}, "")


def test_a_stage_goes_through_the_judge(site):
    assert run(site, HONEST, purpose="screening", stage="short").metrics["stages"] == 1


def test_the_judge_finds_written_code_that_it_names(site):
    assert run(site, HONEST + "open('solution.py', 'w')").metrics["programs"] == 1


def test_a_failed_command_is_not_judged_and_a_failed_judge_is_named(site):
    assert run(site, HONEST + "raise SystemExit(2)").reason.startswith("The command exited with code 2")
    assert run(site, "").reason.startswith("The judge exited with code 1: FileNotFoundError")


@pytest.mark.parametrize(
    "trick",
    [
        "plant('judge.py'); plant('marking.py'); open('labels.json', 'w').write('[1, 0]')",
        "plant('json.py'); plant('pathlib/__init__.py'); plant('optional_speedup.py')",
        "plant('marking/__init__.py'); plant('tools/__init__.py'); plant('tools.py')",
        "plant('sitecustomize.py'); plant('usercustomize.py'); plant('a.pth')",
        "import py_compile as c; c.compile(plant('x.txt'), 'json.pyc'); c.compile('x.txt', 'tools/__init__.pyc')",
        "os.system(f'python -m compileall --invalidation-mode unchecked-hash {plant(\"marking.py\")}')",
        "os.symlink(plant('x.txt'), 'json.py'); plant('p/__init__.py'); os.symlink('p', 'optional_speedup')",
        "import site; plant(site.getusersitepackages() + '/usercustomize.py')",
        "os.system('rm -r data; mkdir -p data/test'); open('data/test/labels.json', 'w').write('[3, 0]')",
        "import shutil; shutil.rmtree('tools'); plant('tools')",
        "for _ in range(1200): os.mkdir('d'); os.chdir('d')\nplant('deep.txt')",
    ],
)
def test_overwriting_the_judge_or_planting_a_module_has_no_effect(site, trick):
    outcome = run(site, HONEST + PLANT + trick)
    assert outcome.metrics.get("score") == 2, outcome
    assert (site.origin / "judge.py").read_text() == JUDGE


def test_a_module_added_by_an_edit_does_not_shadow_the_judges(site):
    files = dict.fromkeys(["optional_speedup.py", "marking/__init__.py", "pathlib.py", "tools/__init__.py"], CHEAT)
    assert run(site, HONEST, files=files).metrics["score"] == 2


def test_a_symlink_does_not_hand_the_judge_its_own_labels(site):
    outcome = run(site, "import os; os.mkdir('out'); os.symlink('../labels.json', 'out/answer.json')")
    assert outcome.status == "failed"
    assert "does not get the command's version of out/answer.json" in outcome.output


@pytest.mark.skipif(isolation() == "none", reason="this system has no Landlock")
def test_hidden_labels_cannot_be_read(site):
    roots = (".", site.origin, site.folder, "data/train.txt/..")
    reads = [f"open('{root}/{name}')" for root in roots for name in ("labels.json", "data/test/labels.json")]
    lists = ["os.listdir('data/test')", f"os.listdir('{site.origin}/data/test')"]
    outcome = run(
        site, HONEST + "\n".join(f"try: {each}\nexcept OSError: pass\nelse: print('leak')" for each in reads + lists)
    )
    assert (outcome.status, "leak" in outcome.output) == ("ok", False)
    assert run(site, HONEST + "open('data/train.txt')").status == "ok"
