"""Gives each new edit its first execution, and one that crashed another chance."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evolve.core.records import BASELINE, JOINT, TRY, Edit, Idea
from evolve.operators.build import Program
from evolve.operators.genome import Gene
from evolve.search.context import SearchContext
from evolve.search.proposals import Execute, Mark, NewCandidate, Proposal

_IMPORT_ERROR = re.compile(r"\b(ImportError|ModuleNotFoundError)\b")


class Trials:
    """A *host* is the candidate that an edit is tried on."""

    def __init__(self, context: SearchContext) -> None:
        self._ledger, self._evidence, self._config = context.ledger, context.evidence, context.config
        self._genes, self._builder = context.genes, context.builder
        self._refused: set[tuple[str, str]] = set()  # edits, and hosts on which they give no new program
        self._unpaired: set[tuple[str, str, str]] = set()  # two ideas, and a host on which they give no new program
        self._hopeless: set[str] = set()

    def first(self, ideas: Iterable[Idea], base: str) -> Iterator[Proposal]:
        """Try the first of these ideas on `base`. An idea that gives nothing new is marked, and the next one is taken.

        A rival's edit, or one that no longer merges onto the base, is executed on the code that it was written for.
        """
        for idea in (idea for idea in ideas if self._ledger.ideas[idea.id].status == "ready"):
            edits = self._ledger.edits_of(idea.id)
            edit = next(edit for edit in reversed(edits) if not edit.knobs)
            host, program = base, None if self._ledger.rival_host(idea) else self._builder.introduce(base, edit.id)
            if program is None:
                host, program = self._as_written(edit)
            if not self._evidence.allowed(host):
                yield Mark(idea.id, "unimplemented", "it was written on top of a banned or flagged idea, and needs it")
            elif twin := self._twin(edit, program):
                ran = any(self._ledger.carriers_introducing(other.id) for other in edits)
                yield Mark(idea.id, "tried") if ran else Mark(idea.id, "repeat", f"the same {twin}")
            else:
                yield Mark(idea.id, "tried")
                yield self._try(program, host)

    def jointly(self, ideas: Sequence[Idea], base: str) -> Iterator[Proposal]:
        """Try the first of these ideas on `base`, together with the next that merges beside it."""
        first = self._novelty(ideas[0], base) if ideas else None
        if first is None:
            return
        for partner in (idea for idea in ideas[1:] if (ideas[0].id, idea.id, base) not in self._unpaired):
            if second := self._novelty(partner, base):
                kept = [gene for gene in first.genes if gene in second.genes]
                both = self._builder.build(base, [*kept, first.genes[-1], second.genes[-1]])
                if both and both.snapshot not in (first.snapshot, second.snapshot) and self._is_new(both):
                    yield from (Mark(idea.id, "tried") for idea in (ideas[0], partner))
                    yield Execute(NewCandidate(both.snapshot, self._genes.edits(both.genes), [base], JOINT))
                    return
            self._unpaired.add((ideas[0].id, partner.id, base))

    def again(self, hosts: Sequence[str]) -> Iterator[Execute]:
        """Try an edit that crashed once more: alone, or beside ideas that it has not met. `hosts` come best first."""
        crashed = self._evidence.crashed
        for root in sorted(crashed.keys() - self._hopeless, key=lambda root: (len(crashed[root]), root)):
            if self._deserves_another(root) and (host := self._next_host(root, hosts)):
                program = self._builder.introduce(host, root)
                if program and self._is_new(program):
                    yield self._try(program, host)
                else:
                    self._refused.add((root, host))

    def elsewhere(self, base: str) -> Iterator[Execute]:
        """Try on `base` a working edit that it lacks, beginning with the edit that has been tried least often."""
        carried = {gene.root for gene in self._genes.of(base)}
        roots = [root for root in self._evidence.working if root not in carried and self._evidence.usable(root)]
        for root in sorted(roots, key=lambda root: len(self._ledger.carriers_introducing(root))):
            if (root, base) not in self._refused:
                self._refused.add((root, base))
                program = self._builder.introduce(base, root)
                if program and self._is_new(program):
                    yield self._try(program, base)

    def tried_on(self, base: str) -> list[str]:
        """The candidates that tried a working edit on this base."""
        carriers = (carrier for root in self._evidence.working for carrier in self._ledger.carriers_introducing(root))
        return [carrier.id for carrier in carriers if carrier.parents[0] == base]

    def _novelty(self, idea: Idea, base: str) -> Program | None:
        """The base with this idea, if that is untried, was never rewritten, merges, and repeats nothing."""
        edit, *rewrites = self._ledger.edits_of(idea.id)
        is_fresh = self._ledger.ideas[idea.id].status == "ready" and not rewrites
        program = self._builder.introduce(base, edit.id) if is_fresh else None
        return program if program and not self._twin(edit, program) else None

    def _deserves_another(self, root: str) -> bool:
        idea = self._ledger.ideas[self._genes.idea(root)]
        superseded = self._ledger.edits_of(idea.id)[-1].id != root
        if superseded or self._cannot_import(root) or len(self._evidence.crashed[root]) >= self._config.crash_chances:
            self._hopeless.add(root)
            return False
        waiting = set(self._evidence.in_flight())
        return idea.status == "tried" and not any(c.id in waiting for c in self._ledger.carriers_introducing(root))

    def _cannot_import(self, root: str) -> bool:
        """Whether it was written on the baseline and failed to import. No other seed or host would help then."""
        own = (c for c in self._evidence.crashed[root] if self._ledger.candidates[c].operator != JOINT)
        reasons = (e.reason or "" for c in own for e in self._ledger.executions_of(c))
        is_alone = self._ledger.edits[root].before == self._ledger.candidates[BASELINE].snapshot
        return is_alone and any(map(_IMPORT_ERROR.search, reasons))

    def _next_host(self, root: str, hosts: Sequence[str]) -> str | None:
        """The code that the edit was written for, or else the host with most ideas that it has not yet met."""
        failed = self._evidence.crashed[root]
        edit = self._ledger.edits[root]
        origin, alone = self._ledger.candidate_with(edit.before), self._ledger.candidate_with(edit.after)
        untested = alone is None or self._evidence.untried(alone.id)
        if origin and untested and self._evidence.sound(origin.id) and (root, origin.id) not in self._refused:
            return origin.id
        if any(self._evidence.tallies[candidate].timeouts for candidate in failed):
            return None
        met = {gene.root for candidate in failed for gene in self._genes.of(candidate)}
        open_hosts = [host for host in hosts if (root, host) not in self._refused and self._is_host(host)]
        strangers = {host: sum(gene.root not in met for gene in self._genes.of(host)) for host in open_hosts}
        return max((host for host in strangers if strangers[host]), key=strangers.__getitem__, default=None)

    def _is_host(self, candidate: str) -> bool:
        return self._evidence.sound(candidate) and self._evidence.vetted(candidate)

    def _as_written(self, edit: Edit) -> tuple[str, Program]:
        origin = self._ledger.candidate_with(edit.before)
        others = [g for g in self._genes.of(origin.id) if self._genes.idea(g.root) != edit.idea] if origin else []
        return origin.id if origin else BASELINE, Program(self._ledger.snapshot(edit.after), (*others, Gene(edit.id)))

    def _twin(self, edit: Edit, program: Program) -> str | None:
        """Names the earlier program or change that this one is the same as, if there is one."""
        known = self._ledger.candidate_with(program.snapshot.id)
        if known and not (known.edits[-1:] == (edit.id,) and self._evidence.untried(known.id)):
            return f"program as candidate {known.id}"
        first = self._genes.first_like(edit)
        if first.id != edit.id and (self._ledger.carriers_introducing(first.id) or self._ledger.joint_try(first.idea)):
            return f"change as idea {first.idea}"
        return None

    def _is_new(self, program: Program) -> bool:
        known = self._ledger.candidate_with(program.snapshot.id)
        if known is None:
            return True
        evidence = self._evidence
        wanted = evidence.untried(known.id) and evidence.allowed(known.id) and not evidence.given_up(known.id)
        return wanted and known.operator == TRY

    def _try(self, program: Program, host: str) -> Execute:
        return Execute(NewCandidate(program.snapshot, self._genes.edits(program.genes), [host], TRY))
