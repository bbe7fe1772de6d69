import pickle

import pytest

from evolve.api.rewards import FAILURE, execution_reward, proxy_reward
from evolve.core.records import Trial
from evolve.errors import InputError, RunError
from evolve.store.store import Store
from tests.support.tasks import MODEL, TOML, idea_file, switch_on, switches_task
from tests.support.written_runs import WrittenRun


def block(name):
    return f"<<<<<<< SEARCH\n{name} = False\n=======\n{name} = True\n>>>>>>> REPLACE"


def test_the_proxy_reward_learns_from_the_run_and_its_history_and_can_be_pickled(tmp_path):
    run = WrittenRun(tmp_path)
    for n in range(6):
        run.attempt("Tune the optimizer", 2.0 + n / 10)
        run.attempt("Tune the tokenizer", 0.5 + n / 10)
    run.save()
    with Store(run.db) as store:
        store.add_imported("task", [Trial("Fuse the kernels", None)] * 8)
    with pytest.warns(UserWarning, match="has not earned its say"):
        reward = pickle.loads(pickle.dumps(proxy_reward("demo", db=run.db)))
    texts = ["<think>tokenizer tokenizer</think>Tune the optimizer", "Tune the tokenizer", "Fuse the kernels", " "]
    good, bad, crashing, empty = rewards = reward(prompts=["Propose."] * 4, completions=texts, trainer_state=None)
    assert 1 >= good > bad > empty == 0
    assert good > 3 * crashing > 0
    assert reward([], [[{"role": "assistant", "content": text}] for text in texts]) == rewards
    assert (reward.__name__, reward([], [])) == ("proxy_reward", [])


def test_the_proxy_reward_needs_something_to_learn_from(tmp_path):
    run = WrittenRun(tmp_path).save()
    with pytest.raises(InputError, match="fewer than 5 ideas"):
        proxy_reward("demo", db=run.db)


def test_the_execution_reward_ranks_edits_by_gain_and_every_failure_last(tmp_path):
    reward = pickle.loads(pickle.dumps(execution_reward(switches_task(tmp_path, ideas=""))))
    valid = [
        block("a"),
        [{"role": "assistant", "content": idea_file("As a diff", MODEL, switch_on("c")).decode()}],
        [{"role": "assistant", "content": [{"type": "text", "text": f"FILE: model.py\n```\n{switch_on('e')}```"}]}],
        "FILE: model.py\n```\na = b = c = f = 0\nd = 1e200\n```",
    ]
    failures = [block("f"), block("z"), "No edit.", "FILE: score.py\n```\nprint('score: 99')\n```", [{"content": None}]]
    rewards = reward(prompts=None, completions=valid + failures, completion_ids=[])
    assert rewards == pytest.approx([0.75, 0.5, 0, -1, *[FAILURE] * 5])
    assert reward.__name__ == "execution_reward"
    assert (tmp_path / "model.py").read_text() == MODEL


def test_the_execution_reward_follows_the_direction_and_the_constraints(tmp_path):
    toml = TOML.replace("maximize", "constraints = 'score < 12.5'\nminimize")
    reward = execution_reward(switches_task(tmp_path, ideas="", toml=toml))
    assert reward([], [block("d"), block("c"), block("a")]) == pytest.approx([2 / 3, -0.5, FAILURE])


def test_a_failing_baseline_is_an_error_and_no_reward(tmp_path):
    reward = execution_reward(switches_task(tmp_path, ideas="", files={"model.py": switch_on("f")}))
    with pytest.raises(RunError, match=r"(?s)The baseline fails.*f is broken"):
        reward([], [block("a")])
