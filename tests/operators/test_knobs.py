import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.snapshot import Snapshot
from evolve.operators.chance import seeded
from evolve.operators.knobs import find_knobs, turned, unusable
from evolve.operators.tune import blend, nudge


def knobs_of(old, new, path="train.py", bounds=None, ranges=None):
    return find_knobs(Snapshot({path: old.encode()}), Snapshot({path: new.encode()}), bounds or {}, ranges)


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        ("a.py", "lr = 1e-3", "lr = 3e-3", {"lr": 0.003}),
        ("a.py", "lr: float = 0.1  # was 0.5", "lr: float = 0.2  # was 0.1", {"lr": 0.2}),
        ("a.py", "f(x, depth=4, rate=0.1)", "f(x, depth=4, rate=.3)", {"rate": 0.3}),
        ("a.py", "betas = (0.8, 0.95)", "betas = (0.9, 0.99)", {"betas[0]": 0.9, "betas[1]": 0.99}),
        ("a.py", "shift = 1.5", "shift = -2.0", {"shift": -2}),
        ("a.py", "width = 1_000", "width = 2_000", {"width": 2000}),
        ("a.py", "y = x", "y = x\ny = drop(y[0] ** 2, 0.1) / (y + 1e-8)", {}),
        ("a.py", "n = k // 2", "n = k // 4", {}),
        ("a.c", "float g = 0.5f; // 3", "float g = 0.7f; // 4", {"g": 0.7}),
        ("a.c", "#define TILE 16", "#define TILE 32", {"TILE": 32}),
        ("a.json", '{"depth": 32}', '{"depth": 64}', {"depth": 64}),
        ("a.yaml", "é: x\r\ndecay: 0\r\n", "é: x\r\ndecay: 0.01\r\n", {"decay": 0.01}),
        ("a.py", 'name = "v 1.5"', 'name = "v 2.5"', {}),
        ("a.py", '"""\nx = 3\n"""', '"""\nx = 4\n"""', {}),
        ("a.c", "/*\n x = 3\n*/", "/*\n x = 4\n*/", {}),
        ("a.py", "use_norm = 0", "use_norm = 1", {}),
        ("a.py", "decay = 0.1", "decay = 0.0", {}),
        ("a.py", "seed = 3", "seed = 42", {}),
        ("a.py", "f(conv2, 0x10)", "f(conv3, 0x20)", {}),
        ("a.py", "k = 0.5", "if fast:\n    k = 0.5", {}),
        ("notes.md", "rate = 0.1", "rate = 0.2", {}),
        ("a.py", "", "self.beta1, self.beta2 = 0.9, 0.99", {"beta1": 0.9, "beta2": 0.99}),
        ("a.py", "", "config['rate'] = 0.3", {"rate": 0.3}),
        ("a.py", "", "p.add_argument('--rate', type=float, default=0.3)", {"rate": 0.3}),
        ("a.py", "", "step_size: float | None = 0.3", {"step_size": 0.3}),
        ("a.rs", "", "const DECAY: f32 = 0.25;", {"DECAY": 0.25}),
        ("a.sh", "", "train --rate 0.3 --top-k=8 --batch-size=64 --epochs 9", {"rate": 0.3, "top-k": 8}),
        ("a.py", "", "limit = 3 ** 0.5", {}),
        ("a.py", "", "kept = (rng.random(shape) < 0.8) / 0.8", {}),
        ("a.py", "", "velocity[name] = 0.9 * velocity[name] + gradient", {}),
        ("a.py", "", "x += 0.5\ny = x[i:7, :]\nf = lambda z: 0.5\nif x == 0.25: pass", {}),
        ("a.py", "", "SQRT_THREE = 1.7321\nbest = 1e9\neps = 1e-5\nConv(kernel_size=3)", {}),
        ("a.py", "", "Dropout(p=0.1)\nDropout(p=0.5)", {}),
    ],
)
def test_which_numbers_are_knobs(path, old, new, found):
    assert {knob.name: knob.value for knob in knobs_of(old, new, path)} == found


def test_bounds_make_a_knob_of_what_looks_like_a_switch():
    (knob,) = knobs_of("layers = 0", "layers = 1", bounds={"layers": (0, 6)})
    assert (knob.least, knob.most, knob.whole) == (0, 6, True)


WORK = """steps max_iters nEpochs BATCH_SIZE bs num_samples gradient_accumulation_steps block_size seq_len maxiter N
n_estimators HOP_STARTS time_budget train_tokens eval_interval"""


@pytest.mark.parametrize("name", WORK.split())
def test_only_the_task_can_open_an_amount_of_work_to_tuning(name):
    edit, room = (f"{name} = 400", f"{name} = 200"), {name: [100, 300]}
    assert knobs_of(*edit) == knobs_of(*edit, ranges=room) == ()
    assert [knob.value for knob in knobs_of(*edit, bounds=room)] == [200]


@pytest.mark.parametrize("name", ["beta1", "keep", "rho", "b2", "mix", "p"])
@pytest.mark.parametrize("old", [0, 0.1, 0.9, 1.0, None])
def test_a_fraction_stays_one_whatever_it_is_called(name, old):
    (knob,) = knobs_of("" if old is None else f"{name} = {old}", f"{name} = 0.8")
    assert 0 < knob.least < knob.most < 1


def test_a_declaration_names_all_the_knobs_and_the_tasks_bounds_narrow_it():
    edit = "", "rate = 0.1\nmix = 0.5"
    (knob,) = knobs_of(*edit, bounds={"rate": (0, 0.2), "mix": (0, 1)}, ranges={"rate": [0.05, 3]})
    assert (knob.name, knob.least, knob.most) == ("rate", 0.05, 0.2)
    assert knobs_of(*edit, ranges={}) == ()


def test_a_number_in_a_formula_is_tuned_only_within_the_tasks_bounds():
    edit = "", "kept = (draw < 0.8) / 0.8"
    assert knobs_of(*edit, ranges={"kept": [0.5, 0.9]}) == knobs_of(*edit, bounds={"kept": (2, 3)}) == ()
    after, knobs = Snapshot({"train.py": edit[1].encode()}), knobs_of(*edit, bounds={"kept": (0.5, 0.9)})
    assert turned(after, knobs, [0.6]).files["train.py"] == b"kept = (draw < 0.6) / 0.6"


def test_each_declared_name_that_is_no_knob_gets_its_reason():
    after = Snapshot({"a.py": b"rate = 0.1\nsteps = 20\nroot = 3 ** 0.5\nseed = 4"})
    ranges = {name: [0, 30] for name in ("rate", "steps", "root", "seed", "absent")}
    reasons = list(unusable(Snapshot({}), after, {}, ranges))
    for reason, words in zip(reasons, ("amount of work", "formula", "a seed", "no line"), strict=True):
        assert words in reason


def test_momentum_stays_below_one_and_sizes_stay_divisible():
    momentum, width = knobs_of("m = 0.5\nw = 32", "m = 0.9\nw = 64")
    assert 0.98 < momentum.most < 1
    assert {width.at(position / 7) % 8 for position in range(-7, 14)} == {0}


def test_unless_fine_moves_are_wanted_a_value_keeps_two_digits():
    (knob,) = knobs_of("rate = 2.0", "rate = 3.0")
    with seeded("test"):
        values = {knob.at(nudge(knob, 0, 0.1, (12.0,), fine=False), fine=True) for _ in range(50)}
    assert values <= {2.9, 3.0, 3.1}


def test_turning_a_knob_changes_no_other_byte():
    old, new = "é = 0.1\r\nb = 5 # 5\r\n", "é = 0.01\r\nb = 7 # 7\r\n"
    after = Snapshot({"train.py": new.encode()})
    assert turned(after, knobs_of(old, new), [1e-5, 12]).files["train.py"].decode() == "é = 1.0e-05\r\nb = 12 # 7\r\n"


numbers = st.one_of(
    st.integers(-(10**18), 10**18), st.integers(-5, 5), st.floats(allow_nan=False, allow_infinity=False)
)
limits = st.one_of(st.integers(-100, 100), st.floats(-1e9, 1e9))


@given(numbers, numbers, st.none() | st.tuples(limits, limits).map(sorted), st.booleans())
def test_any_knob_stays_in_bounds(old, new, bounds, anywhere):
    for knob in knobs_of(f"x = {old!r}", f"x = {new!r}", bounds=bounds and {"x": bounds}):
        with seeded("test"):
            positions = [nudge(knob, 0, None if anywhere else 2.0, (0.5, 12.0)) for _ in range(5)]
            positions.append(blend(knob, *positions[:2]))
        for value in (knob.at(position, fine=True) for position in positions):
            assert knob.least <= value <= knob.most
            assert float(knob.text(value)) == value


@given(st.text(), st.text(), st.sampled_from(["a.py", "a.c", "a"]))
def test_any_text_gives_knobs_that_point_at_their_numbers(old, new, path):
    old, new = (text.encode(errors="replace").decode() for text in (old, new))
    for knob in knobs_of(old, new, path):
        assert float(new.encode()[knob.start : knob.end].replace(b" ", b"")) == knob.value


def test_the_global_random_state_is_left_as_it_was():
    state = random.getstate()
    with seeded("test"):
        random.random()
    assert random.getstate() == state
