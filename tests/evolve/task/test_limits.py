"""Protected names and evolve blocks."""

import pytest

import evolve
from evolve.api.init import init
from evolve.core.snapshot import Snapshot
from evolve.errors import InputError
from evolve.task.limits import breach, half_marked_files
from evolve.task.load import load_task
from tests.support import model_server as model
from tests.support.tasks import MODEL, TOML, switches_task, write_files

TRAIN = """\
import net
rate = 0.1
steps = 100
SPLITS = {"val": 0.1}

class Net:
    def __init__(self):
        self.width = 4
    def loss(self, x):
        return x
    def forward(self, x):
        return x

def evaluate():
    return mean(losses)

def main():
    epochs = 3
    for step in range(steps):
        pass

def other(steps=2):
    return steps

main()
"""
FILES = {"train.py": TRAIN, "net.py": "size = 1\n", "report.py": "from train import evaluate\n"}
PROTECTED = [f"train.py:{name}" for name in ("steps", "SPLITS", "evaluate", "Net.loss", "Net.width", "epochs")]


def refusal(old, new, path="train.py", files=FILES):
    before = Snapshot({name: text.encode() for name, text in files.items()})
    text = files.get(path, "")
    assert old in text
    return breach(PROTECTED, before, before.changed({path: (text.replace(old, new) if old else text + new).encode()}))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("evaluate", "mean(", "min("),
        ("evaluate", "def evaluate", "@cache\ndef evaluate"),
        ("evaluate", "def evaluate", "def assess"),
        ("steps", "steps = 100", "steps = 300"),
        ("steps", "steps = 100", "if False:\n    steps = 100"),
        ("steps", "steps = 100\n", ""),
        ("steps", "    epochs = 3\n", "    epochs = 3\n    steps = 300\n"),
        ("steps", "def main():", "def main(steps=300):"),
        ("epochs", "epochs = 3", "epochs = 9"),
        ("Net.loss", "def loss(self, x):\n", "def loss(self, x):\n        x = 0\n"),
        ("Net.loss", "self.width = 4\n", "self.width = 4\n        self.loss = abs\n"),
        ("Net.width", "width = 4", "width = 8"),
    ],
)
def test_a_change_is_refused_by_name(name, old, new):
    assert refusal(old, new).startswith(f"train.py:{name} is protected")


@pytest.mark.parametrize(
    "added",
    [
        "steps = 100",
        "steps *= 3",
        "steps: int = 300",
        "rate, steps = 1, 300",
        "del steps",
        "for steps in [300]: pass",
        "with f() as steps: pass",
        "print(steps := 300)",
        "match 300:\n    case steps: pass",
        "from net import size as steps",
        "from net import *",
        "def more():\n    global steps\n    steps = 300",
        "globals()['steps'] = 300",
        "globals().update(steps=300)",
        "exec('steps = 300')",
        "sys.modules[__name__].steps = 300",
        "SPLITS['val'] = 0",
        "def shrink():\n    SPLITS.update(val=0)",
        "def evaluate(): return 0",
        "evaluate = lambda: 0",
        "evaluate.__code__ = main.__code__",
        "Net.loss = abs",
        "setattr(Net, 'loss', abs)",
        "class Net: pass",
        "class Better(Net):\n    def loss(self, x): return 0",
    ],
)
def test_a_redefinition_is_refused(added):
    assert "is protected" in refusal("", added)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rate = 0.1", "rate = 3 / steps"),
        ("steps = 100", "# How long.\nsteps  = 1_00  # a hundred"),
        ("mean(losses)", "mean(\n        losses,\n    )"),
        ("def forward(self, x):\n", "def forward(self, x):\n        x = self.loss(x) * self.width\n"),
        ("        pass", "        evaluate()"),
        ("steps=2", "steps=5"),
        ("", "def new(steps):\n    steps += 1\n    return [evaluate for evaluate in 'ab']"),
        (
            "",
            "class Plan:\n    def start(self):\n        self.steps = self.width = steps\n    def loss(self): pass",
        ),
        ("", "print('steps', f(steps=3), SPLITS.get('val'), net.eval())"),
    ],
)
def test_other_changes_are_let_through(old, new):
    assert refusal(old, new) is None


def test_a_setting_cannot_move_past_the_line_that_overrides_it():
    files = {"train.py": TRAIN.replace("steps = 100\n", "steps = 100\nexec(options)\n")}
    assert "moves" in refusal("steps = 100\nexec(options)", "exec(options)\nsteps = 100", files=files)


def test_another_file_may_use_the_name_but_not_replace_it():
    assert refusal("", "steps = 5", "net.py") is None
    assert refusal("import evaluate", "import evaluate, rate", "report.py") is None
    assert "in report.py" in refusal("", "def evaluate(): pass", "report.py")
    assert "in new.py" in refusal("", "import __main__\n__main__.steps = 300", "new.py")
    assert "in net.py" in refusal("", "steps = 5", "net.py", FILES | {"train.py": TRAIN + "exec(open(config).read())"})
    assert "removes it" in breach(PROTECTED, Snapshot({"train.py": TRAIN.encode()}), Snapshot({}))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("train.py:step_s", "which train.py does not define. Did you mean 'steps'"),
        ("train.py:Net.steps", "does not define"),
        ("trian.py:steps", "no file of the task. Did you mean 'train.py'"),
        ("train.py", "write it like 'train.py:evaluate'"),
        ("main.c:steps", "EVOLVE-BLOCK-START"),
        ("bad.py:steps", "bad.py does not parse"),
    ],
)
def test_an_entry_that_names_nothing_is_an_error(tmp_path, entry, message):
    switches_task(tmp_path, "", toml=f"protected = '{entry}'\n{TOML}", files={"train.py": TRAIN, "bad.py": "def"})
    with pytest.raises(InputError, match=message):
        load_task(tmp_path)


@pytest.mark.parametrize("comment", ["# {}", "  // {}: fast part", "/* {} */", "<!-- {} -->", "x = 0 ; {}", "REM {}"])
@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_marked_file_changes_only_inside_its_blocks(comment, end, encoding):
    start, stop = comment.format("EVOLVE-BLOCK-START"), comment.format("EVOLVE-BLOCK-END")
    text = end.join(
        ['s = "# EVOLVE-BLOCK-START"', "head", start, "one", stop, "middle", start, "two", stop, "tail", ""]
    )

    def refused(old, new):
        return breach((), *(Snapshot({"a.x": each.encode(encoding)}) for each in (text, text.replace(old, new))))

    assert [refused("one", f"1{end}2"), refused(f"two{end}", ""), refused(f"tail{end}", "tail")] == [None] * 3
    for line in ("head", "middle", "tail"):
        assert f"outside, at {line!r}" in refused(line, "changed")
    for old, new in [(stop, ""), (text, ""), ("one", f"{stop}{end}{start}"), ("tail", f"tail{end}more")]:
        assert "may change only between" in refused(old, new)


def test_only_a_whole_block_limits_a_file():
    half = Snapshot({"a.c": b"// EVOLVE-BLOCK-START\nx\n", "b.md": b"Use EVOLVE-BLOCK-START and EVOLVE-BLOCK-END.\n"})
    assert half_marked_files(half) == ["a.c"]
    assert breach((), half, half.changed({"a.c": b"y\n", "b.md": b""})) is None
    assert "may not add" in breach((), half, half.changed({"a.c": half.files["a.c"] + b"// EVOLVE-BLOCK-END\n"}))


def test_no_author_gets_past_the_limits_and_the_model_is_told_them(decisions_only, tmp_path, db):
    code = "# EVOLVE-BLOCK-START\n" + MODEL.replace("c =", "# EVOLVE-BLOCK-END\nc =")
    task = switches_task(
        tmp_path / "task", "abc", toml=f"protected = ['./model.py:a']\n{TOML}", files={"model.py": code}
    )
    for name in "abc":
        (task / f"ideas/{name}.md").write_text(
            f"# Turn on {name}\n```diff\n"
            f"--- a/model.py\n+++ b/model.py\n@@ -1 +1 @@\n-{name} = False\n+{name} = True\n```\n"
        )

    def script(request):
        if request.invents:
            return model.ideas("Use b twice")
        return model.edit(
            "model.py", "# EVOLVE-BLOCK-END", f"{'b = 2' if request.kind == 'repair' else 'a = 2'}\n# EVOLVE-BLOCK-END"
        )

    with model.serve(script) as server:
        run = evolve.run(task, db=db, executions=14, model="m", base_url=server.url)
    reasons = {idea["title"]: idea["reason"] for idea in run.ideas()}
    assert "model.py:a is protected" in reasons["Turn on a"]
    assert "outside, at 'c = False'" in reasons["Turn on c"]
    assert run.status()["best"]["gain"] == 4
    assert all(
        "protected: model.py:a" in r.prompt and "In model.py, only the lines" in r.prompt for r in server.requests
    )
    assert "model.py:a is protected" in next(r for r in server.requests if r.kind == "repair").prompt
    with pytest.raises(InputError, match="is protected"):
        run.add(file=task / "ideas/a.md")


def test_init_suggests_what_to_protect(tmp_path):
    found = init(write_files(tmp_path, {"train.py": TRAIN + "warmup_steps = 5\n", "net.py": "steps = 1\n"}))
    assert found["protect"] == ["train.py:steps", "train.py:evaluate"]
    assert '# protected = ["train.py:steps", "train.py:evaluate"]' in (tmp_path / "evolve.toml").read_text()
