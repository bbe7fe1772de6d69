"""What every part of the search reads."""

from functools import cache

from evolve.core.settings import Settings
from evolve.core.specialists import Specialists
from evolve.core.view import LedgerView
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Gene, Genes
from evolve.operators.variables import assignment
from evolve.search.config import SearchConfig
from evolve.search.evidence import Evidence
from evolve.task.spec import TaskSpec


class SearchContext:
    def __init__(self, ledger: LedgerView, spec: TaskSpec, settings: Settings, config: SearchConfig | None) -> None:
        self.ledger = ledger
        self.fitness = spec.fitness
        self.settings = settings
        self.config = config or SearchConfig()
        self.genes = Genes(ledger, spec)  # each candidate's ideas and knob values
        self.assignment = cache(lambda root: assignment(*self.genes.snapshots(Gene(root))))  # what each edit sets
        self.builder = ProgramBuilder(ledger, self.genes)  # the code for a set of genes
        self.evidence = Evidence(ledger, spec.fitness, self.genes, self.config)  # each candidate's scores
        self.specialists = Specialists(ledger, spec.fitness.objectives[0])  # who is the best on which examples
