import json

import pytest

from evolve.core.settings import Settings
from evolve.experiments.benchmark import networks, simulated
from evolve.experiments.benchmark.networks import Network
from evolve.experiments.benchmark.simulate import simulate
from evolve.experiments.benchmark.worlds import KINDS, World


@pytest.mark.parametrize("kind", KINDS)
def test_the_baseline_of_every_world_scores_zero(kind):
    world = World(kind, 0, 40, noise=0)
    assert world.truth(world.baseline) == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_network_has_ideas_that_help_that_harm_and_that_crash(seed, monkeypatch):
    monkeypatch.setattr(networks, "_TRUE_SEEDS", networks._TRUE_SEEDS[:2])
    network = Network(seed)
    truths = [network.truth(network.implement(change, network.baseline)) for change in network.changes]
    effects = sorted(truth for truth in truths if truth is not None)
    assert (network.truth(network.baseline), truths.count(None)) == (0, 2)
    assert effects[0] < -0.02 < 0.02 < effects[-1]


def test_greedy_spends_as_many_executions_as_evolve():
    world = World("additive", 0, 24, noise=1)
    ours, greedy = (simulate(world, Settings(executions=70, workers=4, strategy=s), True) for s in ("evolve", "greedy"))
    assert len(ours.ledger.executions) == len(greedy.ledger.executions) == 70


def test_the_results_are_json_and_make_a_table(monkeypatch):
    monkeypatch.setattr(simulated, "SCENARIOS", [simulated.Scenario("Tiny", 0.3, 2, 16, 8, False)])
    monkeypatch.setattr(simulated, "KINDS", ["mixed", "additive"])
    results = json.loads(json.dumps(simulated.measure(seeds=1)))
    assert results["scenarios"][0]["strategies"]["greedy"]["ratio"] == 1
    assert "| evolve without knobs |" in simulated.markdown(results)
