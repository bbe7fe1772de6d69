"""The manual's examples work as written, and its links lead somewhere."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from evolve.cli.main import app
from evolve.task.spec import TaskSpec
from tests.support.commands import evolve, get_command
from tests.support.logs import long_log

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FIRST = ("runs", "search", "steering")  # they make the runs that the other pages use
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = re.findall(r"^(`{3,})(\w*)\n(.*?)^\1$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for _, language, code in found if language in languages]


def test_the_examples_run(tmp_path, monkeypatch, inline):
    monkeypatch.chdir(tmp_path)
    long_log(tmp_path / "results.tsv")
    first = [ROOT / f"docs/{name}.md" for name in FIRST]
    for page in [*first, *(page for page in sorted(ROOT.glob("docs/*.md")) if page not in first)]:
        for language, code in blocks(page, "sh", "python"):
            if language == "python":
                exec(compile(code, page, "exec"), {"__name__": "__main__"})
                continue
            for line in code.splitlines():
                program, *arguments = shlex.split(line.partition(" > ")[0], comments=True)
                assert program == "evolve"
                evolve(*arguments)
                if arguments[0] == "init":
                    scorer = Path(arguments[1], "score.py")  # a short training will do to try the commands
                    scorer.write_text(scorer.read_text().replace("STEPS = 300", "STEPS = 40"))
                    task_file = Path(arguments[1], "evolve.toml")  # and a function need not import NumPy every time
                    quicker = task_file.read_text().replace(
                        'command = "python score.py"', 'function = "score.py:score"'
                    )
                    task_file.write_text(quicker.replace("python score.py --held-out", "echo accuracy: 0.9"))
                    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
                    subprocess.run(commit, shell=True, cwd=arguments[1], check=True)
    assert {run["run"] for run in evolve("runs", "--json")} == {"demo", "second", "own", "from-python"}


@each_page
def test_task_file_examples_are_valid(page):
    for _, code in blocks(page, "toml"):
        example = tomllib.loads(code)
        fitness = {"maximize": "score", **example.get("fitness", {})}
        if fitness.keys().isdisjoint(("command", "function", "manual")):
            fitness["command"] = "true"
        assert TaskSpec.model_validate({"goal": "-", "editable": ["a.py"], **example, "fitness": fitness}).goal


@each_page
def test_commands_and_options_exist(page):
    shown = "\n".join(code for _, code in blocks(page, "text", "")) + "\n"
    inline = re.findall(r"`(evolve [a-z][^`]*)`", page.read_text())
    for line in [*inline, *re.findall(r"^(?:\$ | *)(evolve [^#\n]*)", shown, re.MULTILINE)]:
        command, words = get_command(app), line.partition("|")[0].split()[1:]
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
