"""Simulated tasks: a tiny source file, ideas that edit it, and a true score that only the benchmark can read.

Each idea owns a line of the file. Rivals share one, and a knob is a number on one. Effects are in units of a typical
good idea, so noise of 1 is "as large as a good idea".
"""

import math
import random
from dataclasses import dataclass
from functools import cached_property

from evolve.core.snapshot import Snapshot
from evolve.task.spec import Fitness, TaskSpec

PATH = "program.txt"
METRIC = "score"
_BEST_PUSH = 2.0
SPEC = TaskSpec(goal="Raise the score.", editable=(PATH,), fitness=Fitness(command="simulated", maximize=(METRIC,)))


@dataclass(frozen=True)
class Kind:
    """How a world's ideas behave. Each share is of all ideas."""

    good: float = 0.3  # the rest do nothing, or harm
    harmful: float = 0.4
    ruinous: float = 0.03  # ten times as harmful
    crashing: float = 0.08
    rivals: float = 0.1  # they replace an earlier idea's line
    dependent: float = 0.0  # they crash, or do nothing, without an earlier idea
    interacting: float = 0.0  # together with an earlier idea they gain, lose or crash
    knobs: float = 0.0  # they change a number, and seldom to its best value
    pushing: float = 0.0  # they move one hidden quantity that has a best value, as many ideas move the step size
    ceiling: float = math.inf  # gains flatten out toward it


KINDS = {
    "additive": Kind(),
    "interacting": Kind(interacting=0.6, dependent=0.1),
    "saturating": Kind(ceiling=10, interacting=0.1),
    "knobs": Kind(good=0.25, knobs=0.3),
    "training": Kind(ceiling=12, pushing=0.4, knobs=0.1, interacting=0.1),
    "mixed": Kind(ceiling=20, pushing=0.15, interacting=0.3, dependent=0.1, knobs=0.15, rivals=0.15),
    "fragile": Kind(good=0.25, ruinous=0.1, crashing=0.2, dependent=0.2, interacting=0.3, knobs=0.1),
    "sparse": Kind(good=0.12, harmful=0.3, interacting=0.2, knobs=0.05),
    "null": Kind(good=0, harmful=0, ruinous=0),
}


@dataclass(frozen=True)
class WorldChange:
    """An idea, with the truth about it."""

    name: str
    line: int
    effect: float
    crashes: bool = False
    needs: str | None = None
    fatal_alone: bool = False  # without what it needs
    partner: str | None = None
    synergy: float = 0.0  # with the partner; minus infinity is a crash
    push: float = 0.0
    peak: float | None = None  # for a knob, which the idea doubles from 1: the best value's logarithm to base 2


@dataclass(frozen=True)
class World:
    kind: str
    seed: int
    ideas: int
    noise: float

    @cached_property
    def changes(self) -> list[WorldChange]:
        draw, changes = random.Random(f"{self.kind} {self.seed}"), list[WorldChange]()
        for index in range(self.ideas):
            changes.append(_invent(KINDS[self.kind], draw, index, changes))
        return changes

    @cached_property
    def baseline(self) -> Snapshot:
        lines = (f"{c.name} = {'off' if c.peak is None else 1.0}" for c in self.changes)
        return Snapshot({PATH: "\n".join(lines).encode()})

    def implement(self, change: WorldChange, base: Snapshot) -> Snapshot:
        lines = base.files[PATH].split(b"\n")
        value = change.name if change.peak is None else 2.0
        lines[change.line] = f"{self.changes[change.line].name} = {value}".encode()
        return Snapshot({PATH: b"\n".join(lines)})

    def truth(self, snapshot: Snapshot) -> float | None:
        """The score without noise, which is 0 for the baseline. `None` if the program crashes."""
        active: dict[str, tuple[WorldChange, str]] = {}
        for owner, line in zip(self.changes, snapshot.files[PATH].decode().split("\n"), strict=True):
            value = line.partition(" = ")[2]
            if value not in ("off", "1.0"):
                change = self.changes[int(value[1:])] if owner.peak is None else owner
                active[change.name] = change, value
        total = sum(_contribution(change, value, active) for change, value in active.values())
        pushed = sum(change.push for change, _ in active.values())
        total += 2 * (math.hypot(1, _BEST_PUSH) - math.hypot(1, pushed - _BEST_PUSH)) - 20 * (pushed > _BEST_PUSH + 2)
        if total == -math.inf:
            return None
        ceiling = KINDS[self.kind].ceiling
        return total if total <= 0 or ceiling == math.inf else ceiling * -math.expm1(-total / ceiling)

    def score(self, snapshot: Snapshot, seed: int) -> float | None:
        """Programs share no noise on one seed, which is the worst case for pairing."""
        truth = self.truth(snapshot)
        return None if truth is None else truth + random.Random(f"{snapshot.id} {seed}").gauss(0, self.noise)


def _invent(kind: Kind, draw: random.Random, index: int, earlier: list[WorldChange]) -> WorldChange:
    name, size, lot = f"x{index}", draw.lognormvariate(0, 0.6), draw.random()
    if draw.random() < kind.knobs:
        return WorldChange(name, index, size * draw.choice((0.3, 1.0)), peak=draw.uniform(-0.5, 3.5))
    effect = 0.0
    if lot < kind.good + kind.harmful + kind.ruinous:
        effect = size * (1 if lot < kind.good else -1 if lot < kind.good + kind.harmful else -10)
    switches = [change for change in earlier if change.peak is None]
    rival, needed, partner = (
        draw.choice(switches[-20:]) if switches and draw.random() < share else None
        for share in (kind.rivals, kind.dependent, kind.interacting)
    )
    return WorldChange(
        name,
        rival.line if rival else index,
        abs(effect) + 0.5 if needed else effect,
        crashes=draw.random() < kind.crashing,
        needs=needed.name if needed else None,
        fatal_alone=draw.random() < 0.5,
        partner=partner.name if partner else None,
        synergy=-math.inf if draw.random() < 0.1 else draw.gauss(-0.2, 1),
        push=draw.gauss(0.4, 0.8) if draw.random() < kind.pushing else 0.0,
    )


def _contribution(change: WorldChange, value: str, active: dict[str, tuple[WorldChange, str]]) -> float:
    if change.peak is not None:
        level = math.log2(float(value))
        if level > change.peak + 4:
            return -math.inf
        return change.effect * (math.hypot(1, change.peak) - math.hypot(1, level - change.peak))
    if change.crashes:
        return -math.inf
    if change.needs and change.needs not in active:
        return -math.inf if change.fatal_alone else 0.0
    return change.effect + (change.synergy if change.partner in active else 0.0)
