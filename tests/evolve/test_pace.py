import logging

from evolve import pace


def test_a_slow_step_says_how_far_it_is_and_a_quick_one_is_silent(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("evolve"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("evolve"), "propagate", False)
    with caplog.at_level(logging.INFO, "evolve"):
        monkeypatch.setattr(pace, "QUIET_SECONDS", 3600)
        assert (list(pace.paced("ab", "Reading")), caplog.messages) == (["a", "b"], [])
        monkeypatch.setattr(pace, "QUIET_SECONDS", 0)
        assert list(pace.paced("ab", "Reading")) == ["a", "b"]
    assert caplog.messages == ["Reading: 0 of 2.", "Reading: 1 of 2."]
