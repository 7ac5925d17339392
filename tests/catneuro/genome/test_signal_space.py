import numpy as np
import pytest

from catneuro.genome.limits import Limit, macs_of
from catneuro.genome.signal_lowering import STANDARDISED, SignalLowering
from catneuro.network.errors import NetworkError
from catneuro.network.values import Input
from catneuro.runs.graph_search import graph_evolution
from catneuro.search.ranking import Score
from catneuro.tasks.signal.config import SignalConfig

SHAPES = [(6, 50), (1, 3), (3, 9, 5), (1, 1, 12), (1, 1500)]


def search(shape, method="cultural", limits=()):
    is_sound = shape[-1] > 1000
    fields = {"method": method, "population": 8, "brood": 2, "generations": 9}
    settings = SignalConfig(search=fields).search
    space = settings.space.fitted(shape, is_sound)
    settings = settings.model_copy(update={"space": space})
    lowering = SignalLowering((Input("x", shape),), 4, 1024, 1500, limits, 8000)
    return graph_evolution(settings, lowering, seed=1), lowering


@pytest.mark.parametrize("method", ["cultural", "random"])
@pytest.mark.parametrize("shape", SHAPES)
def test_whatever_is_bred_is_a_network_behind_the_standardising(shape, method):
    evolution, lowering = search(shape, method)
    rng = np.random.default_rng(0)
    structures = set()
    while not evolution.finished:
        candidate = evolution.ask()
        network = lowering.at_scale(candidate.assembly, rng.uniform(0, 2))
        assert network.output_shape == (4,)
        place = [op.name for op in network.ops].index(STANDARDISED)
        front = {"x", *(op.name for op in network.ops[:place])}
        assert all(front.isdisjoint(op.sources) for op in network.ops[place + 1 :])
        structures.add(network.structure)
        evolution.tell(candidate.number, Score((rng.random(), network.weight_count)))
    assert len(structures) > 30


def test_the_first_designs_are_widened_to_fill_a_limit_and_no_further():
    evolution, lowering = search((6, 50))
    for candidate in evolution.ask_generation():
        assert 1300 < lowering(candidate.assembly).weight_count <= 1500
    evolution, lowering = search((6, 50), limits=(Limit("macs", "", 9000, macs_of),))
    for candidate in evolution.ask_generation():
        assert 6500 < macs_of(lowering(candidate.assembly)) <= 9000


def test_a_network_that_cannot_be_measured_is_only_too_large():
    def measure(network):
        if network.weight_count > 900:
            raise NetworkError("It is too large for the C export.")
        return 1

    evolution, lowering = search((6, 50), limits=(Limit("flash", "", 9, measure),))
    for _ in range(2):
        for candidate in evolution.ask_generation():
            assert lowering(candidate.assembly).weight_count <= 900
            evolution.tell(candidate.number, Score((candidate.number, 1)))
