from evolve.experiments.benchmark.stopping import markdown, measure


def test_time_is_saved_where_curves_tell_and_nothing_is_stopped_where_they_mislead():
    rows = harmful, misleading = measure(seeds=2, budgets=[30], kinds=["harmful", "misleading"])
    assert harmful["seconds"][0] < 0.9
    assert harmful["wrong"] < 0.1 * harmful["stopped"]
    assert (misleading["stopped"], misleading["gain"][0]) == (0, 1)
    assert "| Most ideas do clear harm | 30 | 0." in markdown(rows)
