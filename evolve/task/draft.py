"""A first task file: what is known about a folder, and the commented TOML that says so."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evolve.core.text import one_line, printable
from evolve.task.survey import MOST_LISTED

_MAX_GOAL = 20_000

_TEMPLATE = """\
# A task for idea-evolve. Fill in any line marked TODO, and look over the guesses.
# Then `evolve check .` tries it, and `evolve run . --model NAME` starts a run.
{notes}
# {goal_remark} The model reads this.
goal = {goal}

# {editable_remark}
# Globs work. The model reads all of it. Leave out whatever computes the score.
editable = {editable}

# Python functions, classes and variables in those files that no idea may change: the evaluation, the budget.
# protected = {protect}

# Shown to the model, read-only.
context = {context}

# Large or git-ignored paths that executions need. They are read in place, and never copied or stored.
{data}

[fitness]
# {scorer_remark}
# It runs in a fresh copy of this folder, with a random seed in the variable EVOLVE_SEED.
{scorer}

# {objective_remark}
{objective}
{constraints}
timeout = {timeout}  # seconds for one execution
{seed}

{extras}# keep = ["model.pt"]                      # files to keep from the winner's executions
# held_out = "python score.py --held-out"  # checks the winner on data that the search never saw

# The Python of executions. By default it is the first on the PATH.
{environment}

# What one execution gets.
{resources}
# memory = "8GB"

# Executions have no network, no secrets and no files outside the task, unless allowed here.
{sandbox}
# network = true
# variables = ["HF_HOME"]
# read = ["~/.cache/huggingface/hub"]

# In the place of --model and --base-url. The key is read from OPENAI_API_KEY.
# [[models]]
# name = "NAME"
# base_url = "http://localhost:8080/v1"
"""
_COMMAND_EXTRAS = """\
# results = "metrics.json"                 # scores in a JSON or CSV file that the command writes
# patterns.ns = '([0-9.]+) ns/op'          # a score that is not printed after its name
# judge = "python judge.py"                # scores the command's files, out of the candidate's reach
# hidden = ["labels/*"]                    # files that only the judge can read
"""


@dataclass
class Draft:
    """An empty goal, editable, scorer or objective is written as a TODO, with the likely answers beside it."""

    kind: str | None = None  # the tool that the folder was written for
    goal: str = ""
    editable: list[str] = field(default_factory=list)
    protect: list[str] = field(default_factory=list)  # only suggested, since a wrong entry would bar honest ideas
    context: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    command: str = ""
    results: list[str] = field(default_factory=list)
    function: str | None = None  # in the place of the command; it is called with the path of the one editable file
    objective: str = ""
    minimize: bool = False
    constraints: list[str] = field(default_factory=list)
    timeout: float = 600
    seeds: list[str] = field(default_factory=list)
    python: str | None = None
    gpus: int = 0
    write: list[str] = field(default_factory=list)
    likely: dict[str, list[str]] = field(default_factory=dict)  # by the key that is left to do
    notes: list[str] = field(default_factory=list)  # what the user should know before the first run

    def todo(self) -> dict[str, list[str]]:
        """The keys that must still be filled in, each with its likely answers."""
        answers: dict[str, object] = {"goal": self.goal, "editable": self.editable}
        if self.function is None:
            answers["fitness.command"] = self.command
        else:
            answers |= {"fitness.function": self.function, "fitness.program": self.editable}
        answers["fitness.maximize"] = self.objective
        return {key: self.likely.get(key, []) for key, answer in answers.items() if not answer}

    def toml(self) -> str:
        scorer_key = "fitness.command" if self.function is None else "fitness.function"
        return _TEMPLATE.format(
            notes="".join(f"# {one_line(note)}\n" for note in self.notes),
            goal_remark=self._remark("goal", "What should get better, and any rules, in words."),
            goal=_long_string(printable(self.goal).strip()[: _MAX_GOAL - 1]),
            editable_remark=self._remark("editable", "The files that ideas may change."),
            editable=_value(self.editable),
            protect=_value(self.protect or ["train.py:evaluate", "train.py:max_steps"]),
            context=_value(self.context),
            data=_key("data", self.data, '["data", "~/.cache/corpus"]'),
            scorer_remark=self._remark(scorer_key, "What scores the code."),
            scorer="\n".join(self._scorer()),
            objective_remark=self._remark(
                "fitness.maximize", 'The name of the score, under "maximize", or "minimize" if lower is better.'
            ),
            objective=f"{'minimize' if self.minimize else 'maximize'} = {_value(self.objective)}",
            constraints=_key("constraints", self.constraints, '["tests_failed == 0"]  # what a winner must respect'),
            timeout=f"{self.timeout:.10g}",
            seed=_key("seed", self.seeds, '"train.py:seed(42)"  # a fixed seed, to vary in each execution\'s copy'),
            extras="" if self.kind else _COMMAND_EXTRAS,
            environment=_table("environment", "python", self.python, '".venv"'),
            resources=_table("resources", "gpus", self.gpus, "1"),
            sandbox=_table("sandbox", "write", self.write, '["~/.cache/kernels"]'),
        )

    def _scorer(self) -> list[str]:
        if self.function is not None:
            program = f"program = {_value(self.editable[0])}" if self.editable else 'program = ""  # TODO: as editable'
            return [f"function = {_value(self.function)}", program]
        return [f"command = {_value(self.command)}", *([f"results = {_value(self.results)}"] if self.results else [])]

    def _remark(self, key: str, meaning: str) -> str:
        likely = self.todo().get(key)
        if likely is None:
            return meaning
        return f"TODO: {meaning}" + (f"\n# Perhaps: {listing(likely)}" if likely else "")


def listing(names: Sequence[str]) -> str:
    rest = f", and {len(names) - 2 * MOST_LISTED} more" if len(names) > 2 * MOST_LISTED else ""
    return one_line(", ".join(names[: 2 * MOST_LISTED]) + rest)


def _key(name: str, value: list[str], example: str) -> str:
    return f"{name} = {_value(value)}" if value else f"# {name} = {example}"


def _table(table: str, name: str, value: str | int | list[str] | None, example: str) -> str:
    return f"[{table}]\n{name} = {_value(value)}" if value else f"# [{table}]\n# {name} = {example}"


def _value(value: str | int | list[str]) -> str:
    """Printable strings, and lists of them, are written alike in JSON and TOML."""
    return json.dumps(value, ensure_ascii=False)


def _long_string(text: str) -> str:
    if "\n" not in text:
        return _value(text)
    return '"""\n' + re.sub(r'\\|"(?="")', r"\\\g<0>", text) + '\n"""'
