from tests.support.tasks import TOML, idea_file, write_files


def test_an_idea_that_differs_only_in_comments_costs_no_execution_not_even_a_screening(launch, tmp_path):
    files = {
        "evolve.toml": TOML + '[[fitness.stages]]\nname = "quick"\ncommand = "python -S score.py"\n',
        "model.py": "WIDE = False\n",
        "score.py": "import model\nprint('score:', 1 + model.WIDE)\n",
        "ideas/1.md": idea_file("Widen", "WIDE = False\n", "WIDE = True\n"),
        "ideas/2.md": idea_file("Give it room", "WIDE = False\n", "# More room.\nWIDE = True  # It was not.\n"),
    }
    run = launch(write_files(tmp_path / "task", files), executions=12)
    assert {idea["title"]: idea["status"] for idea in run.ideas()} == {"Widen": "tried", "Give it room": "repeat"}
    assert {title for execution in run.executions() for title in execution["ideas"]} == {"Widen"}
    assert any("only new comments" in warning for warning in run.status()["warnings"])
