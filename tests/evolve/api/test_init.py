import re
import tomllib

import pytest

from evolve.errors import InputError
from evolve.task.load import load_task
from evolve.task.spec import TaskSpec
from tests.support.commands import evolve
from tests.support.tasks import write_files

SCRIPT = "print('accuracy: 1')\n"
REPOSITORY = {
    "evaluate.py": SCRIPT,
    ".gitignore": "scratch.py\n",
    ".venv/pyvenv.cfg": "",
    **dict.fromkeys(['src/it\'s "é" {x}.py', "model.py", "setup.py", "scratch.py", ".venv/lib.py"], "x = 1\n"),
    **dict.fromkeys(["tests/helper.py", "test_model.py", "README.md", "data/train.csv"], "x = 1\n"),
}


def fill_in(folder):
    text = (folder / "evolve.toml").read_text()
    text = text.replace('goal = ""', 'goal = "Win."').replace('maximize = ""', 'maximize = "accuracy"')
    (folder / "evolve.toml").write_text(text)
    return text


def test_the_guesses_make_a_valid_task_once_the_todo_lines_are_filled_in(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, REPOSITORY))
    assert evolve("init", "--json")["todo"] == ["goal", "fitness.maximize"]
    fill_in(tmp_path)
    task = load_task(tmp_path)
    assert set(task.baseline.files) == {"model.py", 'src/it\'s "é" {x}.py'}
    assert set(task.context) == {"README.md", "evaluate.py"}
    assert (task.spec.fitness.command, task.spec.data) == ("python evaluate.py", ("data",))
    assert task.spec.environment.python == ".venv"


def test_unedited_it_is_refused_by_the_names_of_what_is_missing(tmp_path):
    assert "(goal, editable, fitness.command, fitness.maximize)" in evolve("init", tmp_path)
    with pytest.raises(InputError, match=r"(?s)'goal' must not be empty.*'fitness.command'.*'fitness.maximize'"):
        load_task(tmp_path)


def test_every_key_that_is_commented_out_is_valid(tmp_path):
    evolve("init", write_files(tmp_path, {"model.py": "", "score.sh": ""}))
    spec = TaskSpec.model_validate(tomllib.loads(re.sub(r"(?m)^# (?=[\w.]+ = |\[)", "", fill_in(tmp_path))))
    assert all([spec.fitness.results, spec.fitness.patterns, spec.fitness.seed])
    assert all([spec.data, spec.models, spec.resources.gpus, spec.sandbox.read, spec.fitness.hidden])


def test_many_files_become_globs_that_take_in_no_test(tmp_path):
    sources = {f"pkg/m{n}.py" for n in range(20)} | {"pkg/sub/a.py"}
    write_files(tmp_path, dict.fromkeys([*sources, "pkg/sub/test_a.py", "pkg/tests/b.py"], "") | {"score.py": SCRIPT})
    assert evolve("init", tmp_path, "--json")["editable"] == ["pkg/*.py", "pkg/sub/a.py"]
    fill_in(tmp_path)
    assert set(load_task(tmp_path).baseline.files) == sources


@pytest.mark.parametrize(
    ("files", "likely"),
    [
        ({"bench.py": SCRIPT, "train.py": SCRIPT, "sample.py": SCRIPT}, ["bench.py", "train.py"]),
        ({"bench.py": SCRIPT, "serve.py": SCRIPT}, ["bench.py"]),
        ({"eval.py": '"""Run train.py first."""\n' + SCRIPT, "train.py": SCRIPT}, ["eval.py", "train.py"]),
        ({"eval.py": SCRIPT, "score.py": SCRIPT}, ["eval.py", "score.py"]),
        ({"evaluate.py": "def accuracy(model, data):\n    print(1)\n", "fit.py": SCRIPT}, ["fit.py"]),
        ({"evaluate.py": "parser.add_argument('--checkpoint', required=True)\n"}, ["evaluate.py"]),
        ({"evaluate.py": "parser.add_argument('checkpoint')\n"}, ["evaluate.py"]),
        ({"score.py": "print(open(sys.argv[1]))\n"}, ["score.py"]),
        ({"score.sh": 'python grade.py "$1"\n'}, ["score.sh"]),
    ],
)
def test_without_good_evidence_nothing_is_guessed_and_the_likely_scripts_are_named(tmp_path, files, likely):
    found = evolve("init", write_files(tmp_path, {"model.py": "", **files}), "--json")
    assert (found["command"], found["editable"]) == (None, [])
    assert found["likely"]["fitness.command"] == likely
    assert "model.py" in found["likely"]["editable"]
    assert f"# Perhaps: {', '.join(likely)}\n" in (tmp_path / "evolve.toml").read_text()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"bench.py": SCRIPT}, "python bench.py"),
        ({"score.py": SCRIPT, "bench.py": SCRIPT}, "python score.py"),
        ({"eval.py": "import train\n" + SCRIPT, "train.py": SCRIPT}, "python eval.py"),
        ({"eval.py": "parser.add_argument('--size', default=1)\n"}, "python eval.py"),
        ({"score.py": SCRIPT, "uv.lock": ""}, "uv run python score.py"),
        ({"score.py": SCRIPT, "pyproject.toml": "[tool.uv]\n"}, "uv run python score.py"),
        ({"score.sh": "", "uv.lock": ""}, "bash score.sh"),
    ],
)
def test_a_certain_scorer_is_guessed(tmp_path, files, command):
    assert evolve("init", write_files(tmp_path, {"model.py": "", **files}), "--json")["command"] == command


def test_what_may_score_prepare_data_or_test_is_not_editable(tmp_path):
    named = ["evaluator.py", "pkg/metrics.py", "run_eval.py", "prepare_corpus.py", "data/make.py", "SortTest.java"]
    files = {
        "score.py": "import model, utils\n" + SCRIPT,
        "model.py": "class Model:\n    def score(self): ...\n",
        "sort.c": "void sort(int *a) {}\n",
        "utils.py": "def top_k_accuracy(): ...\n",
        "corpus.py": "def load_dataset(): ...\n",
        "driver.c": 'int main() { printf("seconds: 1"); }\n',
        **dict.fromkeys(named, ""),
    }
    assert evolve("init", write_files(tmp_path, files), "--json")["editable"] == ["model.py", "sort.c"]


def test_ignored_inputs_become_data_and_ignored_outputs_do_not(tmp_path):
    score = """
        table = np.load("table.npy")
        texts = load_texts("corpus/")
        np.save("last.npy", table)
        previous = np.load("last.npy")
        model = torch.load(os.path.join(out_dir, "model.pt"))
        print(table)
    """
    inputs = ["corpus/a.bin", "data/text/train.bin", "table.npy", *(f"data/shards/{n}.bin" for n in range(20))]
    files = {
        ".gitignore": "*.bin\n*.npy\n*.pt\n",
        "score.py": score,
        "model.py": "",
        "prepare.py": "np.save('table.npy', table)\n",
        "data/text/prepare.py": "",
        "data/shards/README.md": "",
        **dict.fromkeys([*inputs, "last.npy", "model.pt", "checkpoints/a.pt", "data/text/__pycache__/a.pyc"], ""),
    }
    expected = ["corpus", "table.npy", "data/shards", "data/text/train.bin"]
    assert evolve("init", write_files(tmp_path, files), "--json")["data"] == expected
    fill_in(tmp_path)
    assert "data/text/prepare.py" in load_task(tmp_path).members


@pytest.mark.parametrize("example", ["digits", "language-model", "circles"])
def test_an_example_is_copied_into_a_new_folder(tmp_path, monkeypatch, example):
    monkeypatch.chdir(tmp_path)
    assert f"evolve run {example}" in evolve("init", "--example", example)
    assert load_task(tmp_path / example).baseline.files


def test_nothing_is_overwritten_and_bad_input_is_named(tmp_path):
    write_files(tmp_path, {"evolve.toml": "mine"})
    assert "already exists" in evolve("init", tmp_path, code=2)
    assert "not an empty folder" in evolve("init", tmp_path, "--example", "digits", code=2)
    assert "Did you mean 'digits'?" in evolve("init", tmp_path / "new", "--example", "../digit", code=2)
    assert "not a folder" in evolve("init", tmp_path / "new", code=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_go_gets_its_build_cache_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = {"score.sh": "", "sort.go": ""}
    assert "go-build" in evolve("init", write_files(tmp_path / "cold", files), "--json")["notes"][0]
    (tmp_path / ".cache/go-build").mkdir(parents=True)
    evolve("init", write_files(tmp_path / "warm", files))
    fill_in(tmp_path / "warm")
    assert load_task(tmp_path / "warm").spec.sandbox.write == ("~/.cache/go-build",)
