"""Tiny tasks for tests."""

import textwrap

from evolve.core.patch import diff_text
from evolve.core.snapshot import Snapshot

# Without `site`, Python starts in a third of the time, and the tests start it thousands of times.
TOML = """\
goal = "Raise the score."
editable = ["model.py"]

[fitness]
command = "python -S score.py"
maximize = "score"
timeout = 60
"""
SWITCHES = "abcdef"
MODEL = "".join(f"{name} = False\n" for name in SWITCHES)
SCORE = """\
import model
if noise := {noise}:  # these imports take a third of an execution's time
    import os, random
    noise = random.Random(os.environ["EVOLVE_SEED"] + open("model.py").read()).gauss(0, noise)
print("score:", 10 + 3 * model.a + 2 * model.b + 1 * model.c - 2 * model.d + noise)
assert not model.f, "f is broken"
"""


def write_files(folder, files):
    """Write text (dedented) or bytes at each relative path, and return the folder."""
    for path, content in files.items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return folder


def idea_file(title, before, after, path="model.py"):
    diff = diff_text(Snapshot({path: before.encode()}), Snapshot({path: after.encode()}))
    return f"# {title}\n\nIt may help.\n\n```diff\n{diff}```\n".encode()


def switch_on(name):
    return MODEL.replace(f"{name} = False", f"{name} = True")


def switches_task(folder, ideas=SWITCHES, noise=0.0, toml=TOML, files=None):
    """The baseline scores 10. Ideas a, b and c add 3, 2 and 1; d takes 2 away; e does nothing; f crashes."""
    starters = {f"ideas/{name}.md": idea_file(f"Turn on {name}", MODEL, switch_on(name)) for name in ideas}
    task = {"evolve.toml": toml, "model.py": MODEL, "score.py": SCORE.format(noise=noise)}
    return write_files(folder, task | starters | (files or {}))


def gated_task(folder, gate, script, ideas=SWITCHES, noise=0.1, toml=TOML):
    """A task of switches whose scorer begins with `script`. There, `{gate}` is a folder that the sandbox can see."""
    write_files(gate, {"placeholder": ""})
    files = {"score.py": script.format(gate=gate) + SCORE.format(noise=noise)}
    toml = toml.replace("timeout = 60\n", "timeout = 600\n")  # on a crowded machine, a gate stays shut for long
    return switches_task(folder, ideas, toml=f"{toml}\n[sandbox]\nread = ['{gate}']\n", files=files)
