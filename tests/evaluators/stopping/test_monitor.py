import pytest

from evolve.core.jobs import Checkpoint, Cutoffs
from evolve.evaluators.stopping.monitor import Monitor
from evolve.task.spec import Fitness
from tests.support.sites import FUNCTION, make_site, run

# From the third of ten reports on, a score below 5 is hopeless.
CUTOFFS = Cutoffs((Checkpoint(3, 0.0, 5.0, (2.0, 5.0), (4.0, 7.0)),), 10, (9.0,) * 10)
HOPELESS = """
import subprocess, time

def score(seed):
    subprocess.Popen(["sleep", "1000"])
    for step in range(7):
        print(f"step {step}, score 3")
        time.sleep(0.05)
    time.sleep(1000)

if __name__ == "__main__":
    score(0)
"""


def watched(chunks, stream=0, **fitness):
    monitor = Monitor(CUTOFFS, Fitness(command="true", maximize="score", **fitness))
    for chunk in chunks:
        monitor.feed(stream, chunk.encode())
    return monitor.stopped


@pytest.mark.parametrize("fitness", [{}, FUNCTION])
def test_a_hopeless_process_is_ended_and_the_next_one_runs(tmp_path, fitness):
    site = make_site(tmp_path, fitness=fitness)
    outcome = run(site, HOPELESS, cutoffs=CUTOFFS)
    assert (outcome.status, outcome.bound, outcome.metrics) == ("stopped", 5, {})
    assert outcome.curve == (3,) * outcome.reports
    assert outcome.seconds_saved > 0
    assert "step 2" in outcome.output
    assert run(site, "print('score: 9')\ndef score(seed): return 9", cutoffs=CUTOFFS).metrics == {"score": 9}


@pytest.mark.parametrize("fitness", [{}, FUNCTION])
def test_a_thinned_curve_comes_with_its_length(tmp_path, fitness):
    code = "for step in range(1000): print(f'step {step}, score {step}')\ndef score(seed): return 1e3"
    outcome = run(make_site(tmp_path, fitness=fitness), code)
    assert (len(outcome.curve), outcome.reports) == (200, pytest.approx(1000, abs=5))


@pytest.mark.parametrize("stream", [0, 1])
@pytest.mark.parametrize("line", ["step 1, score 1\n", "\r 10%|# | score=1", '{"score": 1}\n'])
def test_reports_are_read_in_any_form_and_in_pieces(line, stream):
    stopped = watched(line * 5, stream)
    assert (stopped.bound, stopped.curve) == (4, (1, 1, 1))


def test_a_pattern_is_followed():
    assert watched(["got 1 right\n"] * 3, patterns={"score": r"got (\d+) right"}).bound == 4


@pytest.mark.parametrize(
    "chunks",
    [
        ["score: 1\n" * 10],
        ["score: 1\n" * 4, "score: 1\n" * 6],
        ["score: 1\n", *["score: nan\n"] * 8],
        ["score: 6\n", "score: 6\n", "score: 1", "0\n"],
        ["train score 1, test score 1\n"] * 8,
        ["loss: 1\n"] * 8,
    ],
    ids=["buffered", "in blocks", "nan", "half a line", "ambiguous", "another metric"],
)
def test_what_is_late_or_unclear_stops_nothing(chunks):
    assert watched(chunks) is None
