import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.evaluators.metrics import MAX_METRICS, WINDOW, MetricReader
from evolve.text import storable


def read(*chunks):
    reader = MetricReader(["accuracy"])
    for chunk in chunks:
        reader.feed(chunk)
    return reader.finish()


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
        (b'{"accuracy": 2}\naccuracy: 1\naccuracy: improving', {"accuracy": 1}),
        (b"train accuracy: 1\naccuracy: 1,5\naccuracy: 1_0\naccuracy: 2 of 3", {"train accuracy": 1}),
        (b'{"accuracy": ' + b"9" * 5000 + b"}", {"accuracy": float("inf")}),
        (b'{"a":' * 10**5 + b"}", {}),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_case_colour_codes_progress_bars_and_bad_bytes_are_read_correctly(output, values):
    assert read(output).values == values


def test_feedback_comes_from_a_line_or_a_key():
    assert read(b"Feedback: x = 1 is off\n").feedback == "x = 1 is off"
    assert read(b'{"feedback": "two\\nlines\\u0000\\ud800"}').feedback == "two\nlines\ufffd"


def test_the_number_of_metrics_is_bounded_and_the_objective_stays():
    values = read(b"accuracy: 1\n", *(b"step %d: 0\n" % step for step in range(1000))).values
    assert (len(values), values["accuracy"], values["step 999"]) == (MAX_METRICS + 1, 1, 0)


@pytest.mark.parametrize("filler", [b"step 1 of many, loss: 0.25\n", b"x"], ids=["lines", "one line"])
def test_a_huge_log_is_read_in_bounded_memory(filler):
    chunks = [filler * (2**16 // len(filler))] * 1024
    tracemalloc.start()
    readings = read(b"accuracy: 1\nACCURACY: 2\nno accuracy: 3\n", *chunks, b"\nlast: 4\n")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (readings.values["accuracy"], readings.values["last"]) == (2, 4)
    assert peak < 20 * WINDOW


def test_the_end_of_an_overlong_line_is_no_line():
    assert read(b"x", *[b" " * WINDOW] * 5, b"accuracy: 1\n").values == {}


PIECES = [b"accuracy", b"x", b":", b"=", b" ", b"1", b".", b"e", b"nan", b"\n", b"\r", b"{", b"}", b'"', b"\x1b[0m"]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4) | st.text(max_size=4).map(str.encode)))
def test_any_output_gives_storable_metrics_however_it_is_cut(chunks):
    values = read(*chunks).values
    assert repr(values) == repr(read(b"".join(chunks)).values)
    assert all(storable(name) == name and isinstance(value, float) for name, value in values.items())
