"""Recognises an autoresearch repository, whose `program.md` tells an agent what to run, change and measure."""

import os
import re
import shlex
from collections import Counter
from pathlib import Path

from evolve.task.draft import Draft
from evolve.task.seeds import fixed_seeds
from evolve.task.survey import Survey, words

_INSTRUCTIONS = "program.md"
# These sections tell the agent how to keep its books, which a run does by itself.
_BOOKKEEPING = re.compile(r"#+ .*\b(set-?up|logging|loop|output format)\b", re.IGNORECASE)
_CHANGING = re.compile(r"\b(modify|edit|change)\b", re.IGNORECASE)
_FORBIDDING = re.compile(r"\b(not|never|cannot|don't|read-only)\b", re.IGNORECASE)
_LAUNCH = re.compile(r"\b(?:uv run(?: python3?)?|python3?)(?: -u)? ([\w/.-]+\.py)((?: +--?[\w=.-]+(?: \w[\w./-]*)?)*)")
_DOWNLOADING = re.compile(r"\b(get_kernel|from_pretrained|hf_hub_download|snapshot_download)\(")
_HUB_CACHE = "~/.cache/huggingface/hub"  # and not the folder above it, which holds the user's token
# How instructions ask for a metric to be minimized (True) or maximized (False).
_WISHES = {
    True: r"\b(lower|lowest|minimi[sz]e|reduce)( the| possible)* NAME\b|\bNAME\b[^.\n]{0,40}lower( is better|\))",
    False: r"\b(higher|highest|maximi[sz]e|raise)( the| possible)* NAME\b|\bNAME\b[^.\n]{0,40}higher( is better|\))",
}


def autoresearch(survey: Survey) -> Draft | None:
    text = survey.text(_INSTRUCTIONS)
    launches = _LAUNCH.findall(text)
    counts = Counter(run for run in launches if run[0] in survey.files and "prepare" not in words(run[0]))
    if not counts and text and {"train.py", "prepare.py"} <= set(survey.files):
        counts["train.py", ""] = 1
    if not counts:
        return None
    script, options = counts.most_common(1)[0][0]
    draft = Draft("autoresearch", goal=_goal(text), command=f"{survey.python} {shlex.quote(script)}{options}")
    draft.editable = _editable(survey, text) or (["train.py"] if script == "train.py" else [])
    helpers = [name for name in (script, *survey.imported(script)) if name not in draft.editable]
    draft.context = [name for name in ("README.md", *helpers) if name in survey.files]
    code = "\n".join(map(survey.text, dict.fromkeys([script, *helpers, *draft.editable])))
    _choose_objective(draft, text, code)
    limit = re.search(r"(?:exceeds|longer than|more than) (\d{1,4}) min", text)
    draft.timeout = (limit and int(limit[1]) * 60) or 3600
    draft.seeds = fixed_seeds({name: survey.text(name).encode() for name in dict.fromkeys([script, *draft.editable])})
    draft.gpus = int(_wants_gpu(survey.text(script)))
    caches = re.findall(r"""\.cache(?:/|["']\s*[,/]\s*["'])(\w[\w.-]*\w)""", f"{code}\n{survey.text('prepare.py')}")
    mentioned = re.findall(r"~/\.cache/(\w[\w.-]*\w)", text)
    caches += [name for name in mentioned if (Path.home() / ".cache" / name).is_dir()]
    draft.data = [f"~/.cache/{name}" for name in dict.fromkeys(caches) if name != "huggingface"]
    missing = (path for path in draft.data if not Path(path).expanduser().exists())
    draft.notes += [f"{path} is missing. Prepare the data first: executions cannot download." for path in missing]
    _share_hub_cache(draft, survey, script)
    if script in draft.editable:
        draft.notes.append(f"{script} prints its own score, so protect what computes it, and read the winner's diff.")
    return draft


def _share_hub_cache(draft: Draft, survey: Survey, script: str) -> None:
    """What the script downloads as it starts, such as a GPU kernel, an execution must find on disk."""
    is_moved = not {"HF_HOME", "HF_HUB_CACHE"}.isdisjoint(os.environ)  # a failed execution then says what to add
    if is_moved or not any(_DOWNLOADING.search(survey.text(name)) for name in (script, *draft.editable)):
        return
    draft.data.append(_HUB_CACHE)
    draft.notes.append(f"{script} downloads from Hugging Face. Run it once yourself, to fill {_HUB_CACHE}.")


def _goal(text: str) -> str:
    sections = re.split(r"(?m)^(?=##+ )", text)
    kept = [section for section in sections if not _BOOKKEEPING.match(section)]
    return "".join(kept if len(kept) > 1 else sections)


def _editable(survey: Survey, text: str) -> list[str]:
    """The files that the instructions offer for change, in a sentence that neither forbids it nor is headed so."""
    offered: set[str] = set()
    forbidden: set[str] = set()
    heading = ""
    for line in text.splitlines():
        if re.fullmatch(r"#+ .*|\S.*:\**", line.strip()) and not line.lstrip().startswith("- "):
            heading = line
        for sentence in re.split(r"(?<=[.;]) +(?=[A-Z`])", line):
            names = [name for name in re.findall(r"[\w/.-]*\w", sentence) if name in survey.sources]
            if names and _CHANGING.search(sentence):
                (forbidden if _FORBIDDING.search(f"{heading} {sentence}") else offered).add(names[0])
    return [name for name in sorted(offered - forbidden) if {"prepare", "eval", "evaluate"}.isdisjoint(words(name))]


def _choose_objective(draft: Draft, text: str, code: str) -> None:
    """The one printed name that the instructions ask to lower or to raise."""
    printed = list(dict.fromkeys(re.findall(r"""print\(\s*f?["'](?:\\n)?(\w+)\s*[:=]""", code)))
    draft.likely["fitness.maximize"] = printed
    prose = re.sub(r"[`*]", "", text)
    names = {*printed, *re.findall(r"grep \W*(\w+):", text)}
    wishes = {
        (name, minimize)
        for name in names
        for minimize, wish in _WISHES.items()
        if re.search(wish.replace("NAME", name), prose, re.IGNORECASE)
    }
    if not wishes and "val_bpb" in printed:
        wishes.add(("val_bpb", True))  # bits per byte, the measure that autoresearch comes with
    if len(wishes) == 1:
        draft.objective, draft.minimize = wishes.pop()


def _wants_gpu(script: str) -> bool:
    """A script that can fall back on the CPU asks for a GPU only where this machine has one."""
    falls_back = re.search(r"(?<!assert )(?<!not )torch\.cuda\.is_available", script)
    return bool(re.search(r"\bcuda\b", script)) and (not falls_back or Path("/dev/nvidiactl").exists())
