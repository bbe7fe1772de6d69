import pytest

from evolve.errors import EditError, InputError
from evolve.loop.warnings import fixed_seed_warning
from evolve.task.load import load_task
from evolve.task.seeds import FixedSeed, fixed_seeds
from tests.support.tasks import TOML, write_files


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("torch.manual_seed(1337 + seed_offset)", "torch.manual_seed(1337"),
        ("rng = np.random.default_rng(0)", "np.random.default_rng(0)"),
        ("SEED = 42", "SEED = 42"),
        ("split(x, test_size=0.2, random_state=7)", "random_state=7)"),
        ("srand(12345);", "srand(12345)"),
    ],
)
def test_a_hard_coded_seed_is_found_and_varied(code, text):
    assert fixed_seeds({"train.py": code.encode()}) == [f"train.py:{text}"]
    seed = FixedSeed.parse(f"train.py:{text}")
    assert seed.varied(code.encode(), 99).decode() == code.replace(text, text.replace(seed.number, "99"))


def test_comments_prose_and_longer_names_are_left_alone():
    assert fixed_seeds({"train.py": b"# seed = 1\nseeds_used = 3", "README.md": b"seed = 1"}) == []
    code = b"seed = 4\ndata_seed = 4\nseed = 42"
    assert FixedSeed.parse("a.py:seed = 4").varied(code, 9) == b"seed = 9\ndata_seed = 4\nseed = 42"


def task_with(folder, lines):
    return load_task(write_files(folder, {"evolve.toml": TOML + lines, "model.py": "seed = 4\n", "score.py": ""}))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('seed = "1337"', "does not name a seed"),
        ('seed = "model.py:seed = 5"', "seed = 5"),
        ('seed = "absent.py:seed = 4"', "absent.py"),
        ('results = "../result.json"', "not a path inside"),
        ("patterns.score = '[0-9]+'", "has 0 groups"),
        ("patterns.score = '([0-9]+'", "not a regular expression"),
    ],
)
def test_a_wrong_way_to_read_a_score_is_refused_with_the_cause(tmp_path, lines, cause):
    with pytest.raises(InputError, match=cause):
        task_with(tmp_path, lines)


def test_an_edit_cannot_fix_the_seed_again(tmp_path):
    task = task_with(tmp_path, 'seed = "model.py:seed = 4"')
    with pytest.raises(EditError, match="seed = 4"):
        task.check_edit(task.baseline, task.baseline.changed({"model.py": b"seed = 7\n"}))


def test_only_the_seeds_that_the_scorer_can_reach_are_proposed(tmp_path):
    files = {"score.py": "import split  # not fuzz\n", "split.py": "random.seed(3)", "tests/fuzz.py": "seed = 0"}
    task = load_task(write_files(tmp_path, {"evolve.toml": TOML, "model.py": "", **files}))
    assert fixed_seed_warning(task, ()).endswith('seed = "split.py:random.seed(3)"')
