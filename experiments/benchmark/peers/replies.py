"""Reads each tool's prompt and answers in that tool's format."""

import json
import re
from collections.abc import Callable

from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.peers.drivers.harness import END, START, join, split
from evolve.experiments.benchmark.peers.source import ScriptedIdeas

Responder = Callable[[ScriptedIdeas, str], str]


def to_evolve(source: ScriptedIdeas, prompt: str) -> str:
    """A script can neither revise nor repair. Its forecasts are all alike, since the peers get none."""
    job = prompt.rpartition("# Your job: ")[2]
    if job.startswith("repair"):
        return "INFEASIBLE: a script cannot repair an idea."
    if not job.startswith("implement"):
        wanted = re.search(r"Propose (?:the )?(\d+) ideas", job)
        ideas = source.take(int(wanted[1])) if wanted else []
        forecast = {"expected_gain": 0.01, "chance": 0.5}
        return json.dumps({"ideas": [{"title": i.title, "rationale": i.rationale, **forecast} for i in ideas]})
    idea = source.ideas[job.partition("Idea: ")[2].partition("\n")[0]]
    shown = re.findall(r"^FILE: (\S+)\n```\n(.*?)^```$", prompt, re.DOTALL | re.MULTILINE)
    parent = Snapshot({path: text.encode() for path, text in shown})
    child = source.implement(idea, parent)
    files = (f"FILE: {path}\n```\n{child.files[path].decode()}```\n" for path in parent.differences(child))
    return "\n".join(files) or "INFEASIBLE: the code holds this idea already."


def to_openevolve(source: ScriptedIdeas, prompt: str) -> str:
    parent = _program_after("# Current Program\n", prompt)
    return _replacement(parent, source.improve(Snapshot(split(parent))))


def to_gepa(source: ScriptedIdeas, prompt: str) -> str:
    parent = _program_after("## Current Component\n", prompt)
    return f"```\n{join(source.improve(Snapshot(split(parent))).files)}```"


def to_shinka(source: ScriptedIdeas, prompt: str) -> str:
    text = _program_after("# Current program\n|# Incorrect Program to Fix\n", prompt)
    parent = Snapshot(split(text))
    crossover = "# Crossover Inspiration Programs\n"
    if crossover in prompt:
        child = source.cross(parent, Snapshot(split(_program_after(crossover, prompt))))
    else:
        child = source.improve(parent)
    head = "<NAME>\nnext_idea\n</NAME>\n<DESCRIPTION>\nThe next idea.\n</DESCRIPTION>\n"
    if "<DIFF>" in prompt:
        return f"{head}<DIFF>\n{_replacement(text, child)}\n</DIFF>"
    return f"{head}<CODE>\n```python\n{join(child.files)}```\n</CODE>"


def _program_after(heading: str, prompt: str) -> str:
    match = re.search(f"(?:{heading}).*?({START}.*?{END})", prompt, re.DOTALL)
    if not match:
        raise ValueError(f"The prompt shows no program under {heading!r}.")
    return match[1]


def _replacement(parent: str, child: Snapshot) -> str:
    old, new = (text.partition(START)[2].partition(END)[0].strip("\n") for text in (parent, join(child.files)))
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"
