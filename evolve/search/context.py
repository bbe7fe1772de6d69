"""What every part of the search reads."""

from evolve.core.settings import Settings
from evolve.core.view import LedgerView
from evolve.operators.build import ProgramBuilder
from evolve.operators.genome import Genes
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
        self.builder = ProgramBuilder(ledger, self.genes)  # the code for a set of genes
        self.evidence = Evidence(ledger, spec.fitness, self.genes, self.config)  # each candidate's scores
