"""The stand-in for a model's invention: a fixed list of ideas, in a seeded order, put into any program."""

import random
from contextlib import suppress
from itertools import cycle, islice

from evolve.core import merge
from evolve.core.snapshot import Snapshot
from evolve.experiments.benchmark.peers.problems import Problem, ScriptedIdea


class ScriptedIdeas:
    """When the ideas run out they come again, so that a tool can try each on a later parent."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.baseline = problem.baseline
        order = random.Random(seed).sample(problem.ideas, len(problem.ideas))
        self.ideas = {idea.title: idea for idea in order}
        self._queue = cycle(order)
        original = _lines(self.baseline)
        self._added = {idea.title: _lines(idea.after) - original for idea in order}
        self._removed = {idea.title: original - _lines(idea.after) for idea in order}

    def take(self, count: int) -> list[ScriptedIdea]:
        return list(islice(self._queue, count))

    def improve(self, program: Snapshot) -> Snapshot:
        """The program with the next idea that it lacks."""
        carried = self.carried(program)
        idea = next((idea for idea in islice(self._queue, len(self.ideas)) if idea not in carried), None)
        return self.implement(idea, program) if idea else program

    def cross(self, program: Snapshot, other: Snapshot) -> Snapshot:
        """The program with those of the other's ideas that fit; if that is nothing new, with the next idea."""
        child, carried = program, self.carried(program)
        for idea in self.carried(other):
            if idea not in carried and self._fits(idea, child):
                child = merge.apply(self.baseline, idea.after, child)
        return self.improve(program) if child in (program, other) else child

    def implement(self, idea: ScriptedIdea, program: Snapshot) -> Snapshot:
        """The program with this idea, in the place of any rival."""
        carried = self.carried(program)
        if idea in carried:
            return program
        for other in carried:
            if not self._removed[idea.title].isdisjoint(self._removed[other.title]):
                with suppress(merge.Conflict):
                    program = merge.apply(other.after, self.baseline, program)
        if not self._fits(idea, program):  # a rival whose numbers were tuned is not recognised as carried
            program = self._clear(idea, program)
        return merge.apply(self.baseline, idea.after, program)

    def carried(self, program: Snapshot) -> list[ScriptedIdea]:
        lines = _lines(program)
        seen = [title for title in self.ideas if self._added[title] <= lines and self._removed[title].isdisjoint(lines)]
        # An idea that only deletes a line also seems present where a rival has rewritten that line.
        rewritten = {line for title in seen if self._added[title] for line in self._removed[title]}
        return [self.ideas[title] for title in seen if self._added[title] or rewritten.isdisjoint(self._removed[title])]

    def _fits(self, idea: ScriptedIdea, program: Snapshot) -> bool:
        try:
            merge.apply(self.baseline, idea.after, program)
        except merge.Conflict:
            return False
        return True

    def _clear(self, idea: ScriptedIdea, program: Snapshot) -> Snapshot:
        """Undo the program's changes to the lines that the idea changes."""
        for path in self.baseline.differences(idea.after):
            original = self.baseline.files[path]
            wanted = merge.hunks(original, idea.after.files[path])
            lines = original.split(b"\n")
            for hunk in reversed(merge.hunks(original, program.files[path])):
                if not any(hunk.start < other.end and other.start < hunk.end for other in wanted):
                    lines[hunk.start : hunk.end] = hunk.lines
            program = program.changed({path: b"\n".join(lines)})
        return program


def _lines(program: Snapshot) -> set[tuple[str, bytes]]:
    return {(path, line) for path, content in program.files.items() for line in content.split(b"\n")}
