import logging

from evolve.core import pace
from tests.support.processes import until


def test_a_slow_step_says_how_far_it_is_and_a_quick_one_is_silent(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("evolve"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("evolve"), "propagate", False)
    with caplog.at_level(logging.INFO, "evolve"):
        monkeypatch.setattr(pace, "QUIET_SECONDS", 3600)
        assert (list(pace.paced("ab", "Reading")), caplog.messages) == (["a", "b"], [])
        monkeypatch.setattr(pace, "QUIET_SECONDS", 0)
        assert list(pace.paced("ab", "Reading")) == ["a", "b"]
    assert caplog.messages == ["Reading: 0 of 2.", "Reading: 1 of 2."]


def test_a_step_that_cannot_count_is_announced_while_it_lasts(caplog, monkeypatch):
    monkeypatch.setattr(pace, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(logging.getLogger("evolve"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "evolve"), pace.announced("Storing the task"):
        until(lambda: caplog.messages)
    assert caplog.messages[0] == "Storing the task (0 s so far)."
