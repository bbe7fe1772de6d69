from tests.support.tasks import TOML, idea_file, write_files

PROMPT = "Sort the mail. Read with care. Pick one desk. End with its name.\n"
CHANGES = {"Sort the": "First sort all the", "with care": "it twice, first", "one desk": "the first desk that fits"}


def test_edits_to_one_paragraph_end_up_in_one_winner(launch, tmp_path):
    files = {
        f"ideas/{n}.md": idea_file(f"Say {new}", PROMPT, PROMPT.replace(old, new), "prompt.txt")
        for n, (old, new) in enumerate(CHANGES.items())
    }
    score = "print('score:', open('prompt.txt').read().lower().count('first'))\n"
    files |= {"evolve.toml": TOML.replace("model.py", "prompt.txt"), "prompt.txt": PROMPT, "score.py": score}
    run = launch(write_files(tmp_path / "task", files), executions=14, workers=4)
    assert run.status()["best"]["gain"] == 3
