"""Simulated runs of the real search, with and without the proxy and a screening stage."""

import random
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

from evolve.core.budget import Budget
from evolve.core.jobs import Job, Outcome
from evolve.core.ledger import Ledger
from evolve.core.settings import Settings
from evolve.core.snapshot import Snapshot
from evolve.evaluators.proxy.ranks import crashes_last, standing
from evolve.evaluators.proxy.trust import proxy_record
from evolve.evaluators.screening import stage_records
from evolve.experiments.benchmark.simulate import InstantModel, drive, scored
from evolve.experiments.benchmark.worlds import PATH, SPEC, World
from evolve.ideation.triage import Triage
from evolve.search.search import Search
from evolve.task.spec import Stage

STAGE_COST = 0.1  # of a full execution
STAGE_BIAS = 0.5  # the standard deviation of a stage's lasting error about each idea, in good ideas
TOPIC_SIGNAL = 0.75  # the correlation between an idea's topic and the rank of its effect
WORKERS = 4

_TOPICS = ("tying", "depth", "dropout", "window", "init", "batch", "schedule", "optimizer")
_FILLERS = [f"{a}{b}{c}" for a in "bdfgk" for b in "aeiou" for c in "lmnr"]
_STAGED = SPEC.model_copy(
    update={"fitness": SPEC.fitness.model_copy(update={"stages": (Stage(name="short", command="simulated"),)})}
)


@dataclass(frozen=True)
class Arm:
    proxy: bool = False
    stage: bool = False
    signal: bool = True  # without it, neither titles nor the stage have anything to do with the truth


@dataclass(frozen=True)
class ArmResult:
    gain: float  # true
    cost: float  # in full executions, confirmation included
    ideas: int
    proxy_spearman: float | None
    had_say: bool  # at any time
    stage_spearman: float | None


def simulate(world: World, arm: Arm, executions: int) -> ArmResult:
    """One run, with an instant model that writes each new idea on the present base."""
    spec = _STAGED if arm.stage else SPEC
    ledger = Ledger()
    ledger.add_candidate(world.baseline)
    settings = Settings(executions=executions, workers=WORKERS, seed=world.seed)
    search = Search(ledger, spec, settings, Budget(ledger, settings))
    model = InstantModel(ledger, spec, search, world.seed)
    edits = (partial(world.implement, change) for change in world.changes)
    model.unwritten = list(zip(_titles(world, arm.signal), edits, strict=True))
    if arm.proxy:
        model.screen = Triage(ledger, spec, [], world.seed).update

    def measure(job: Job) -> Outcome:
        if job.stage:
            return scored(_screen(world, job.snapshot, job.seed, arm.signal), STAGE_COST)
        return scored(world.score(job.snapshot, job.seed), 1.0)

    drive(model, measure, WORKERS)
    return ArmResult(
        gain=world.truth(ledger.snapshot(ledger.candidates[search.verdict().candidate].snapshot)) or 0.0,
        cost=sum(execution.seconds for execution in ledger.finished),
        ideas=len(ledger.ideas),
        proxy_spearman=proxy_record(ledger, spec.fitness).skill.spearman,
        had_say=any(prediction.trusted for prediction in ledger.predictions.values()),
        stage_spearman=next((stage.spearman for stage in stage_records(ledger, spec.fitness)), None),
    )


def _titles(world: World, signal: bool) -> list[str]:
    """A topic among two idle words. With signal, the topic tells something of what the idea does on its own."""
    draw, normal, weight = random.Random(f"titles {world.seed}"), NormalDist(), TOPIC_SIGNAL * signal
    titles = []
    for place in standing(crashes_last([None if change.crashes else change.effect for change in world.changes])):
        hint = weight * normal.inv_cdf(place) + (1 - weight**2) ** 0.5 * draw.gauss(0, 1)
        titles.append(" ".join([_TOPICS[int(normal.cdf(hint) * len(_TOPICS))], *draw.sample(_FILLERS, 2)]))
    return titles


def _screen(world: World, program: Snapshot, seed: int, signal: bool) -> float | None:
    """As noisy as the full score, and wrong about each idea by an amount that no repeat would remove."""
    lines = set(program.files[PATH].split(b"\n")) - set(world.baseline.files[PATH].split(b"\n"))
    bias = sum(random.Random(b"%d %s" % (world.seed, line)).gauss(0, STAGE_BIAS) for line in sorted(lines))
    score = world.score(program if signal else world.baseline, seed + int(program.id[:8], 16))
    return None if score is None else score + bias
