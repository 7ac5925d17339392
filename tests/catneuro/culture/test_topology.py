import networkx as nx
import pytest

from catneuro.culture import TOPOLOGIES, CultureError, neighbours

DEGREES = {
    "ring": 2,
    "square": 4,
    "hexagonal": 6,
    "octagonal": 8,
    "hexadecagonal": 16,
    "global": 1000,
}


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_networks_are_regular_symmetric_and_connected_at_every_size(topology):
    for size in range(2, 51):
        network = neighbours(size, topology)
        links = {
            (i, int(other)) for i, circle in enumerate(network) for other in circle
        }
        assert network.shape == (size, min(DEGREES[topology], size - 1))
        assert len(links) == network.size
        assert all(i != other and (other, i) in links for i, other in links)
        assert nx.is_connected(nx.Graph(list(links)))


def test_the_default_is_the_published_honeycomb():
    network = neighbours(36)
    assert set(network[14]) == {13, 15, 8, 20, 19, 21}
    assert set(network[15]) == {14, 16, 9, 21, 8, 10}


def test_a_mistyped_topology_gets_a_suggestion():
    with pytest.raises(CultureError, match="Did you mean 'hexagonal'"):
        neighbours(36, "hexagon")
