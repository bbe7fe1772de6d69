"""A model as a blind reviewer: what it is asked, and how its answer is read."""

import json
import re
from importlib.resources import files
from string import Template

from evolve.store.run import StoredRun
from evolve.study.blind import HIGHEST, LOWEST, Card, instructions
from evolve.study.gap import SCALES, Stage


def messages(run: StoredRun, stage: Stage, card: Card) -> tuple[dict[str, str], ...]:
    prompt = Template(files("evolve.operators").joinpath("prompts/review.txt").read_text(encoding="utf-8"))
    return (
        {"role": "system", "content": prompt.substitute(instructions=instructions(run, stage))},
        {"role": "user", "content": json.dumps(card.shown, indent=1, ensure_ascii=False)},
    )


def read_scores(reply: str) -> dict[str, float] | None:
    """The last score given on each scale, in JSON or in `scale: N` lines. `None` unless all are there and in range."""
    scores = {}
    for scale in SCALES:
        given = re.findall(rf"""\b{scale}["'*]{{0,2}} ?[:=]["'* ]{{0,4}}(-?\d+(?:\.\d+)?)""", reply, re.IGNORECASE)
        if not given or not LOWEST <= float(given[-1]) <= HIGHEST:
            return None
        scores[scale] = float(given[-1])
    return scores
