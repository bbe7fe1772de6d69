"""Scores in printed output. The samples imitate each tool's default output; their numbers are invented."""

import re
import tomllib
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.text import storable
from evolve.evaluators.execution.capture import Capture, Tail
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.sandbox.client import ERRORS, OUTPUT
from evolve.evaluators.scores import advice
from evolve.evaluators.scores.series import CURVE_POINTS
from evolve.evaluators.scores.stream import MAX_METRICS, WINDOW

TRAINER = """\
{'loss': 0.71, 'learning_rate': 2e-05, 'epoch': 1.0}
{'eval_loss': 0.52, 'eval_accuracy': 0.78, 'eval_runtime': 3.1, 'epoch': 1.0}
{'loss': '0.39', 'learning_rate': '0', 'epoch': '2'}
{'eval_loss': '0.41', 'eval_accuracy': '0.85', 'eval_runtime': '3.2', 'epoch': '2'}
{'train_runtime': 94.2, 'train_loss': 0.55, 'epoch': 2.0}
"""
KERAS = """\
Epoch 1/2
9/9 ━━━━ 3s 9ms/step - accuracy: 0.71 - loss: 0.88 - val_accuracy: 0.85 - val_loss: 0.47
Epoch 2/2
1/9 ━ 2s 8ms/step - accuracy: 0.80 - loss: 0.5\b\b\b\b9/9 ━━━━ 2s 8ms/step - accuracy: 0.90 - loss: 0.33 - \
val_accuracy: 0.88 - val_loss: 0.36
Epoch 2: val_loss improved from 0.47 to 0.36, saving model to best.keras
"""
LIGHTNING = """\
┃   Test metric   ┃   DataLoader 0   ┃
│    test_acc     │   0.9136999845   │
│    test_loss    │   0.2741103172   │
"""
XGBOOST = """\
[0]\tvalidation_0-logloss:0.58\tvalidation_1-logloss:0.59
[1]\tvalidation_0-logloss:0.40\tvalidation_1-logloss:0.43
"""
LIGHTGBM = """\
Training until validation scores don't improve for 10 rounds
[30]\tvalid_0's auc: 0.892\tvalid_0's binary_logloss: 0.401
Early stopping, best iteration is:
[23]\tvalid_0's auc: 0.894\tvalid_0's binary_logloss: 0.395
"""
NANOGPT = """\
step 0: train loss 4.23, val loss 4.22
iter 0: loss 4.21, time 912.40ms, mfu -100.00%
step 200: train loss 2.04, val loss 2.13
saving checkpoint to out
iter 200: loss 2.08, time 31.55ms, mfu 2.83%
"""
GO = "goos: linux\nBenchmarkSort-8   \t   24816\t     48213 ns/op\t    8192 B/op\t       3 allocs/op\nPASS\n"
HYPERFINE = """\
Benchmark 1: ./solve input.txt
  Time (mean ± σ):     {} ±   6.3 ms    [User: 398.1 ms, System: 13.2 ms]
  Range (min … max):   404.9 ms … 425.0 ms    10 runs
"""  # noqa: RUF001
PYTEST = """\
Name (time in {})         Min      Max     Mean  StdDev
-------------------------------------------------------
test_parse            11.8042  13.9710  12.3561  0.4127
"""


def capture(*chunks, name="accuracy", pattern=None, errors=""):
    found = Capture(Tail(), Secrets({}), [name], {name: pattern} if pattern else {})
    for chunk in chunks:
        found(OUTPUT, chunk if isinstance(chunk, bytes) else chunk.encode())
    found(ERRORS, errors.encode())
    return found


def read(*chunks, **keys):
    return capture(*chunks, **keys).finish()


def reading(output, name="accuracy", **keys):
    return read(output, name=name, **keys).named.get(name)


@pytest.mark.parametrize(
    ("output", "values"),
    [
        (b"Accuracy = 9.1e-1", {"accuracy": 0.91}),
        (b"loss: -0.5\r\nval loss=+.5\r\n", {"loss": -0.5, "val loss": 0.5}),
        (b"\x1b[1;32maccuracy\x1b[0m: \x1b[1m0.5\x1b[0m\n", {"accuracy": 0.5}),
        (b" 10%|#  |\r 99%|## |\raccuracy: 0.5\n", {"accuracy": 0.5}),
        (b"\xff\xfe\x00junk\n\xffaccuracy: 0.5\n", {"accuracy": 0.5}),
        (b"\xef\xbb\xbfaccuracy:\t1\n", {"accuracy": 1}),
        (b'accuracy: 1\n{"Accuracy": 2, "passed": true, "name": "x", "deep": {"a": 1}}', {"accuracy": 2, "passed": 1}),
        (b'{"accuracy": 2}\naccuracy: 1', {"accuracy": 1}),
        (b'{"accuracy": ' + b"9" * 5000 + b"}", {}),
        (b'{"a":' * 10**5 + b"}", {}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_case_colour_codes_progress_bars_and_bad_bytes_are_read_correctly(output, values):
    assert read(output).metrics() == values


@pytest.mark.parametrize(
    ("output", "name", "value"),
    [
        (TRAINER, "eval_accuracy", 0.85),
        (TRAINER, "loss", 0.39),
        (KERAS, "val_accuracy", 0.88),
        (KERAS, "accuracy", 0.9),
        (KERAS, "val_loss", 0.36),
        (LIGHTNING, "test_acc", 0.9136999845),
        (XGBOOST, "validation_1-logloss", 0.43),
        (LIGHTGBM, "valid_0's auc", 0.894),
        (LIGHTGBM, "auc", 0.894),
        (NANOGPT, "val loss", 2.13),
        (NANOGPT, "val_loss", 2.13),
        (NANOGPT + "best val loss 1.9", "val_loss", 2.13),
        (GO, "ns/op", 48213),
        (GO, "B/op", 8192),
        ("tests: 10 passed 2 failed", "passed", 10),
        ("N\t4000\nP@1\t0.823\nR@1\t0.791\n", "P@1", 0.823),
        ("val:acc: 0.25", "val:acc", 0.25),
        ("val: 3\nval:acc: 0.25", "val", 3),
        ("2026-01-02 10:00:00,123 INFO train.py:88 epoch 3 f1=0.75 lr=0.1", "f1", 0.75),
        ("INFO:root:f1: 0.5\nWARNING f1: 0.75", "f1", 0.75),
        ("epoch 3 time 0.5 s", "time", 0.5),
        ("The final score is \u22123.5.", "score", -3.5),
        ("| **score** | 1,234,567 |", "score", 1234567),
        ('{"eval": {"f1": 0.5}, "train": {"f1": 0.9}}', "eval.f1", 0.5),
        ('{\n  "f1": 0.5,\n  "n": 3\n}', "f1", 0.5),
        ("Loss: CrossEntropyLoss()\nepoch 1 loss 0.5", "loss", 0.5),
        ("correct: False", "correct", 0),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_score_is_found_inside_a_line(output, name, value):
    assert reading(output, name).value == value


@pytest.mark.parametrize(
    "later",
    [
        "epoch 9 accuracy: 0.1",
        "train accuracy: 0.1",
        "accuracy: 0.1 (train)",
        "    accuracy                           0.1       360",
        "Accuracy improved from 0.1",
        "accuracy saved",
        "accuracy_top5: 0.1",
        "{'accuracy': 0.1}",
    ],
)
def test_a_line_that_starts_with_the_name_outranks_a_mention(later):
    assert reading(f"accuracy: 0.8\n{later}").value == 0.8


def test_the_exact_spelling_and_a_bare_line_outrank_the_rest():
    assert reading("val_loss: 1\nval loss: 2", "val_loss").value == 1
    assert reading("accuracy: 91%\naccuracy: 0.91").value == 0.91
    assert reading("step 1 accuracy 0.1", errors="accuracy: 0.5").value == 0.5


@pytest.mark.parametrize(
    "last",
    [
        *("0.158 (early stop)", "0.158, loss: 2", "0.158 ± 0.01", "tensor(0.158)", "tensor(0.158, device='cuda:0')"),
        *("np.float64(0.158)", "[0.158]", "'0.158'", "0.158.", "1.58E-1 after 3 epochs"),
    ],
)
def test_the_last_report_counts_however_it_is_dressed(last):
    assert reading(f"accuracy: 0.8\naccuracy: {last}\ndone").value == 0.158


@pytest.mark.parametrize(
    ("earlier", "last"),
    [
        *(
            ("accuracy: 0.8", f"accuracy: {value}")
            for value in (
                *("N/A", "None", "diverged", "0,158", "1,234", "1_0", "2 of 3", "158/1000", "[0.1, 0.2]", "0.1-0.2"),
                *("1.2.3", "12:30", "15.8%", "15.8 %", "158k", "nan", "-inf", "tensor(nan)", "log(0.5)", "1 x 10^-3"),
            )
        ),
        ("accuracy: 0.8", "accuracy:"),
        ("accuracy: 900 ms", "accuracy: 1.2 s"),
        ("accuracy: 50 min", "accuracy: 1 min 30 s"),
        ("accuracy: 900 MB/s", "accuracy: 1.2 GB/s"),
        ("step 1: accuracy 0.8", "step 2: accuracy N/A"),
        ("step 1: accuracy 0.8, lr 1", "step 2: accuracy nan, lr 1"),
        ("step 1 accuracy=0.8", "accuracy: unknown"),
        ('{"accuracy": 0.8}', '{"accuracy": [0.1, 0.2]}'),
        ('{"accuracy": 0.8}', '{"accuracy": "diverged"}'),
        ('{"accuracy": 0.8}', '{"step": 2, "accuracy": nan}'),
    ],
)
def test_an_earlier_value_never_stands_in_for_the_last(earlier, last):
    readings = read(f"{earlier}\n{last}\ndone\n")
    assert repr(last) in readings.named["accuracy"].problem
    assert readings.metrics().get("accuracy") is None


@pytest.mark.parametrize(
    ("output", "name", "values"),
    [
        (NANOGPT, "loss", {2.04, 2.13, 2.08}),
        (XGBOOST, "logloss", {0.4, 0.43}),
        ("1#a.txt : 300 -> 100 (3.0), 510 op/s, 2700 op/s", "op/s", {510, 2700}),
        (GO + GO.replace("Sort", "Scan").replace("48213", "97"), "ns/op", {4.8213e-05, 9.7e-08}),
        ("Train Loss: 0.5 Acc: 0.8\nVal Loss: 0.6 Acc: 0.7", "acc", {0.8, 0.7}),
        ("[train] loss: 0.5\n[test] loss: 0.6", "loss", {0.5, 0.6}),
        ("loss: 0.5 (train)\nloss: 0.6 (test)", "loss", {0.5, 0.6}),
        ("{'a': {'f1': 0.5}, 'b': {'f1': 0.6}}", "f1", {0.5, 0.6}),
    ],
    ids=lambda value: str(value)[:25] if isinstance(value, str) else "",  # a set prints in no fixed order
)
def test_where_a_name_could_mean_two_figures_each_offered_answer_reads_its_own(output, name, values):
    found = set()
    for choice in reading(output, name).problem.splitlines()[1:]:
        if renamed := re.search(r'name the metric "(.*)"', choice):
            found.add(reading(output, renamed[1]).value)
        else:
            found.add(reading(output, name, pattern=tomllib.loads(choice.partition("patterns]: ")[2])[name]).value)
    assert found == values


@pytest.mark.parametrize(
    ("output", "pattern", "value"),
    [
        (GO, r"(\d+) ns/op", 48213),
        (GO.replace("48213", "48.213"), r"(\d+) ns/op", 48.213),
        (HYPERFINE.format("412.7 ms"), r"Time.*?: +([\d.]+) ms", 412.7),
        (HYPERFINE.format("412.7 ms"), r"Time.*?: +([\d.]+ \w+)", 0.4127),
        (HYPERFINE.format("1.208 s"), r"Time.*?: +([\d.]+ \w+)", 1.208),
        ("real\t1m30.5s", r"^real\s+(\S+)", 90.5),
        (PYTEST.format("ms"), r"^test_parse +\S+ +\S+ +(\S+)", 12.3561),
        ("loss -1.5e-05", r"loss.*?([\d.]+)", -1.5e-05),
        ("Accuracy: 9912/10000", r"Accuracy: (\d+)/", 9912),
        ("3,250,0.5", r"^\d+,(\d+),", 250),
        ("time 1,200 ms", r"(\d+) ms", 1200),
        ("rate 12,345 a second", r"rate ([\d,]+)", 12345),
        ("loss 2, lr 1\nloss improved from 3", r"loss (\S+),", 2),
        ("loss 2\nloss improved from 3", r"loss ([\d.]+)", 2),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_pattern_reads_the_whole_number_that_its_group_touches(output, pattern, value):
    assert reading(output, "x", pattern=pattern).value == value


@pytest.mark.parametrize(
    ("pattern", "last"),
    [
        (r"time: ([\d.]+)", "time: nan"),
        (r"time: ([\d.]+)", "time: 1.2 s"),
        (r"time: ([\d.]+) ms", "time: 1.2 s"),
        (r"time: ([\d.]+)", "time: 1,2 ms"),
        (r"time: (\S+)", "time: unknown"),
    ],
)
def test_an_earlier_match_of_a_pattern_never_stands_in_either(pattern, last):
    assert repr(last) in reading(f"time: 900 ms\n{last}\n", "x", pattern=pattern).problem


def test_a_unit_in_a_tables_heading_is_part_of_the_form():
    forms = [reading(PYTEST.format(unit), "x", pattern=r"^test_parse +(\S+)").form for unit in ("ms", "us")]
    assert forms == ["ms", "us"]


@pytest.mark.parametrize(
    ("output", "name", "value"),
    [
        (NANOGPT, "validation_loss", 2.13),
        (KERAS, "val_acc", 0.88),
        ("1#a.txt : 300 -> 100 (3.0), 510.5 MB/s, 2700 MB/s", "speed", 510.5e6),
        (HYPERFINE.format("412.7 ms"), "Time", 0.4127),
        (PYTEST.format("ms"), "Mean", 12.3561),
        ("Test set: Average loss: 0.03, Accuracy: 9912/10000 (99%)", "Accuracy (test)", 9912),
    ],
    ids=lambda value: str(value)[:25],
)
def test_where_no_score_is_found_the_advised_lines_find_it(output, name, value):
    captured = capture(output, name=name)
    assert captured.finish().named == {}
    advised = advice.not_found(name, "minimize", captured.text()).splitlines()
    lines = [tomllib.loads(line).popitem() for line in advised if line.startswith("  ")]
    found = [reading(output, name, pattern=text) if key == name else reading(output, text) for key, text in lines]
    assert value in [each.value for each in found]
    assert [each.problem for each in found if each.problem and "could mean" not in each.problem] == []


def test_the_curve_holds_the_objectives_own_reports_in_order():
    assert reading(NANOGPT, "val_loss").curve == (4.22, 2.13)
    assert reading("step 1 loss 3\ntrain loss 9\nstep 2 loss nan\nloss: 1\nstep 3 loss 7", "loss").curve == (3, 1)


def test_a_long_curve_is_thinned_evenly_and_keeps_its_ends():
    curve = reading("".join(f"step {step} loss {step}\n" for step in range(5001)), "loss").curve
    assert (len(curve), curve[0], curve[-1]) == (CURVE_POINTS, 0, 5000)
    assert all(0 < later - earlier < 2 * 5000 / CURVE_POINTS for earlier, later in zip(curve, curve[1:], strict=False))  # noqa: RUF007


def test_feedback_comes_from_a_line_or_a_key():
    assert read(b"Feedback: x = 1 is off\n").extras.feedback == "x = 1 is off"
    assert read(b'{"feedback": "two\\nlines\\u0000\\ud800"}').extras.feedback == "two\nlines\ufffd"


def test_the_number_of_metrics_is_bounded_and_the_objective_stays():
    values = read(b"accuracy: 1\n", *(b"step %d: 0\n" % step for step in range(1000))).metrics()
    assert (len(values), values["accuracy"], values["step 999"]) == (MAX_METRICS + 1, 1, 0)


@pytest.mark.parametrize("filler", [b"." * 2000 + b" step 1, accuracy: 0.25\n", b"x"], ids=["lines", "one line"])
def test_a_huge_log_is_read_in_bounded_memory(filler):
    chunks = [filler * (2**16 // len(filler))] * 256
    tracemalloc.start()
    values = read(*chunks[:8], b"\naccuracy: 1\nACCURACY: 2\nno accuracy: 3\n", *chunks, b"\nlast: 4\n").metrics()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (values["accuracy"], values["last"]) == (2, 4)
    assert peak < 24 * WINDOW


def test_the_end_of_an_overlong_line_is_no_line():
    assert read(b"x", *[b" " * WINDOW] * 5, b"accuracy: 1\n").metrics() == {}


PIECES = [b"accuracy", b"x", b":", b"=", b" ", b"1", b".", b"e", b"nan", b"\n", b"\r", b"{", b"}", b'"', b"\x1b[0m"]


@given(
    st.lists(
        st.sampled_from([*PIECES, b",", b"ms", b"("]) | st.binary(max_size=4) | st.text(max_size=4).map(str.encode)
    )
)
def test_any_output_gives_storable_metrics_or_advice_however_it_is_cut(chunks):
    captured = capture(*chunks)
    values = captured.finish().metrics()
    assert values == read(b"".join(chunks)).metrics()
    assert all(storable(name) == name and isinstance(value, float) for name, value in values.items())
    assert all(isinstance(value, float) for value in read(*chunks, pattern=r"x(.*)").metrics().values())
    assert advice.not_found("score", "maximize", captured.text()).startswith(" It printed")
