"""Seeded one-worker runs make the same decisions as when they were recorded.

A trace lists a run's ideas, candidates, seeds, prompts and verdict. After a deliberate change to the search or to a
prompt, record them again with `RECORD_TRACES=1 pytest tests/evolve/test_traces.py`, and read the diff.
"""

import hashlib
import os
import re
import signal
from pathlib import Path

import pytest

import evolve
from evolve.loop import coordinator
from evolve.store.store import Store
from tests.support import model_server as model
from tests.support.tasks import idea_file, write_files

TRACES = Path(__file__).with_name("traces")
MODEL = "rate = 0.5\nwidth = 8\n" + "".join(f"{name} = False\n" for name in "abcdefgh")
SCORE = """\
import os, random
from model import *
draw = random.Random(os.environ["EVOLVE_SEED"] + open("model.py").read())
assert not (f and not a), "f needs a"
quality = 3 * a + 2 * b + c - 2 * d + f + 1.5 * g * b - h - 4 * (rate - 0.9) ** 2 + min(width, 24) / 12
print(f"score: {10 + quality + draw.gauss(0, NOISE):.6f}")
print(f"cost: {width + 3 * a + 5 * b - 2 * e}")
"""
TOML = 'goal = "Raise the score."\neditable = ["model.py"]\n[fitness]\ncommand = "python -S score.py"\n'
TOML += 'maximize = "score"\n'
STAGES = 'held_out = "python -S score.py"\n[[fitness.stages]]\nname = "short"\ncommand = "python -S score.py"\n'
MANUAL = 'goal = "Raise the score."\n[fitness]\nmanual = true\nmaximize = "score"\n'
CHANGES = {f"Turn on {name}": (f"{name} = False", f"{name} = True") for name in "fabcdegh"} | {
    "Raise the rate": ("rate = 0.5", "rate = 0.7"),
    "Lower the rate": ("rate = 0.5", "rate = 0.2"),
    "Widen it": ("width = 8", "width = 16"),
    "Switch a on": ("a = False", "a = True"),
}


@pytest.fixture(autouse=True)
def _in_lockstep(decisions_only, monkeypatch):
    """Results come back in the order of their jobs, and nothing is done by the clock."""
    monkeypatch.setattr(coordinator, "TICK_SECONDS", 1e9)


def task(folder, starters=tuple(CHANGES), noise=0.3, toml=TOML):
    ideas = {
        f"ideas/{place:02}.md": idea_file(title, MODEL, MODEL.replace(*CHANGES[title]))
        for place, title in enumerate(starters)
    }
    files = {"evolve.toml": toml, "model.py": MODEL, "score.py": SCORE.replace("NOISE", str(noise))}
    return write_files(folder / "task", files | ideas)


def scripted(interrupt_at=None):
    """A model that proposes the changes three at a time, and gets every fifth edit wrong."""
    titles = list(CHANGES)

    def script(request):
        if request.number == interrupt_at:
            os.kill(os.getpid(), signal.SIGTERM)
        if request.invents:
            return model.ideas(*(titles.pop(0) for _ in range(min(3, len(titles)))))
        if request.number % 5 == 0:
            return model.edit("model.py", "absent = 1", "absent = 2")
        crashed = "f = True" in request.files["model.py"] and request.idea == "Turn on f"
        new = "a = True" if crashed else CHANGES[request.idea][1]
        return model.edit("model.py", re.search(f"(?m)^{new.split()[0]} = .*", request.files["model.py"])[0], new)

    return model.serve(script)


def rounded(value):
    return re.sub(r"-?\d+\.\d+(e-?\d+)?", lambda number: f"{round(float(number[0]), 6) + 0:.4g}", repr(value))


def trace(db):
    with Store(db) as store:
        run = store.run("r")
        ledger = store.ledger(run)
        lines = [f"{i.id} {i.title!r} {i.origin} {i.parents} {i.status} {i.reason}" for i in ledger.ideas.values()]
        lines += [f"{d.id} {d.idea} {d.after[:8]} {d.revises} {d.knobs}" for d in ledger.edits.values()]
        lines += [f"{c.id} {c.snapshot[:8]} {c.operator} {c.parents} {c.edits}" for c in ledger.candidates.values()]
        for e in ledger.executions.values():
            lines.append(f"{e.id} {e.candidate} {e.seed} {e.purpose} {e.stage} {e.round} {e.status} {e.metrics}")
        for call in ledger.calls.values():
            prompt = "".join(message["content"] for message in ledger.transcript(call.id).messages)
            digest = hashlib.sha256(re.sub(r', in [0-9.e-]+ s|File "/.*/task/', "", prompt).encode()).hexdigest()
            lines.append(f"{call.id} {call.kind} {call.idea} {call.status} prompt {digest[:12]}")
        lines += [*map(rounded, store.credits(run).values()), rounded(run.verdict), f"{run.status}: {run.stop_reason}"]
    return re.sub(r"[0-9,]+ are spent", "some are spent", "\n".join([*lines, ""]))


@pytest.fixture
def launch(tmp_path, db, request):
    """Starts the run. When the test ends, its trace is compared with the recorded one."""
    yield lambda folder, **options: evolve.run(folder, name="r", db=db, workers=1, seed=7, **options)
    recorded = TRACES / f"{re.sub(r'[^a-z]+', '-', request.node.name.removeprefix('test_')).strip('-')}.txt"
    if os.environ.get("RECORD_TRACES"):
        recorded.write_text(trace(db))
    assert trace(db) == recorded.read_text()


each_strategy = pytest.mark.parametrize("strategy", ["evolve", "greedy", "best-of-n"])


@each_strategy
def test_starters(launch, tmp_path, strategy):
    assert launch(task(tmp_path), executions=40, strategy=strategy).status()["best"]["gain"] > 0


@each_strategy
def test_model(launch, tmp_path, strategy):
    with scripted() as server:
        run = launch(task(tmp_path, ()), executions=36, strategy=strategy, model="m", base_url=server.url)
    assert run.status()["best"]["gain"] > 0


def test_two_objectives(launch, tmp_path):
    toml = TOML + 'minimize = "cost"\nconstraints = ["cost < 24"]\n'
    assert len(launch(task(tmp_path, toml=toml), executions=40).status()["front"]) > 1


def test_stages(launch, tmp_path):
    assert launch(task(tmp_path, toml=TOML + STAGES), executions=64).status()["held_out"]


def test_exact_and_ablated(launch, tmp_path):
    run = launch(task(tmp_path, noise=0), executions=30)
    assert run.ablate()["by_purpose"]["ablation"]


def test_extended(launch, tmp_path):
    run = launch(task(tmp_path), executions=16)
    run.ban("Turn on b")
    assert run.resume(executions=36)["confirmations"] == 2


def test_interrupted(launch, tmp_path, db):
    with scripted(interrupt_at=9) as server:
        with pytest.raises(KeyboardInterrupt):
            launch(task(tmp_path, ["Turn on c"]), executions=30, model="m", base_url=server.url)
        assert evolve.Run("r", db).resume()["status"] == "finished"


def test_token_cap(launch, tmp_path):
    with scripted() as server:
        run = launch(task(tmp_path, ()), executions=60, model="m", base_url=server.url, max_tokens=12_000)
    assert "token cap" in run.status()["stop_reason"]


def test_operator(launch, tmp_path):
    def set_rate(files, seed):
        return {"model.py": re.sub(r"rate = .*", f"rate = {seed % 9 / 5}", files["model.py"])}

    assert launch(task(tmp_path, ["Turn on a"]), executions=24, operators=[set_rate]).ideas(source="operator 1")


def test_manual(launch, tmp_path):
    with scripted() as server:
        run = launch(task(tmp_path, ["Turn on a"], toml=MANUAL), executions=18, model="m", base_url=server.url)
        while asked := [each for each in (run.ask(), run.ask()) if each["execution"]]:
            for each in asked:
                worth = sum(len(idea["title"]) % 3 + ord(idea["title"][-1]) % 4 - 1 for idea in each["ideas"])
                run.tell(each["execution"], 10 + worth + int(each["execution"][1:]) % 3 / 10)
    assert run.status()["status"] == "finished"
