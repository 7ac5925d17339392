from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from catneuro.genome.breeder import OPERATIONS, Breeder, split
from catneuro.genome.distance import distance
from catneuro.genome.graph import Graph, Recipe, Slot, minimal
from catneuro.genome.lowering import Assembly, Lowering
from catneuro.genome.perceptron import mlp
from catneuro.genome.settings import Recipes, SpaceSettings
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.ops.dense import Dense
from catneuro.ops.dropout import Dropout
from catneuro.ops.embed import Embed
from catneuro.ops.genes import Options, Span
from catneuro.ops.merge import Merge
from catneuro.ops.norm import Norm

SPACE = SpaceSettings(recipes=Recipes(), norm_probability=0.4)
INPUTS = (
    Input("numbers", (5,), fitted=10),
    Input("bins", (2,), levels=(7, 3), ordered=True, fitted=12),
    Input("categories", (2,), levels=(4, 9)),
)
seeds = st.integers(0, 2**32)


def family(seed, blueprints=True, steps=25):
    """Graphs that random operations made from one ancestor, and their breeder."""
    rng = np.random.default_rng(seed)
    graph, counters = minimal(3, Slot(0)) if blueprints else minimal(1, Dense(16))
    graphs = [
        replace(graph, learning_rate=0.01, recipe=Recipe(weight_decay=0.01))
        if blueprints
        else graph
    ]
    breeder = Breeder(SPACE, 2, 9 if blueprints else 6, counters, rng)
    for _ in range(steps):
        parent = graphs[-1 - rng.integers(min(3, len(graphs)))]
        mate = graphs[rng.integers(len(graphs))]
        graphs.append(breeder.apply(OPERATIONS[rng.integers(5)], parent, mate, graphs))
    return graphs, breeder


def assembly_of(seed):
    modules = family(seed + 1, blueprints=False, steps=12)[0]
    return Assembly(family(seed)[0][-1], {0: modules[-1], 1: modules[-2]})


@given(seeds, st.booleans())
def test_operations_keep_graphs_acyclic_connected_and_within_their_limit(
    seed, blueprints
):
    graphs, breeder = family(seed, blueprints)
    for graph in graphs:
        innovations = [e.innovation for e in graph.edges]
        pairs = [(e.source, e.target) for e in graph.edges]
        assert nx.is_directed_acyclic_graph(graph.digraph())
        enabled = replace(
            graph, edges=tuple(edge for edge in graph.edges if edge.enabled)
        ).digraph()
        assert any(
            nx.has_path(enabled, node, graph.output) for node in range(graph.inputs)
        )
        assert graph.node_count == len(graph.digraph()) <= breeder.max_nodes
        assert innovations == sorted(set(innovations))
        assert len(set(pairs)) == len(pairs)
        assert all(
            target >= graph.inputs and source != graph.output
            for source, target in pairs
        )
        assert not any(
            all(isinstance(graph.cells.get(node), Norm) for node in pair)
            for pair in pairs
        )


@given(seeds)
def test_each_operation_changes_only_its_own_part(seed):
    graphs, breeder = family(seed, steps=6)
    graph = graphs[-1]
    breeder = replace(breeder, max_nodes=50)
    grown = breeder.add_node(graph)
    assert (len(grown.cells), len(grown.edges)) == (
        len(graph.cells) + 1,
        len(graph.edges) + 2,
    )
    linked = breeder.add_connection(grown)
    assert (linked.cells, linked.edges[:-1]) == (grown.cells, grown.edges)
    assert (
        sum(
            a != b
            for a, b in zip(
                breeder.toggle_connection(linked).edges, linked.edges, strict=True
            )
        )
        == 1
    )
    mutated = breeder.mutate_parameter(graph, [])
    assert mutated.edges == graph.edges
    assert sum(mutated.cells[node] != cell for node, cell in graph.cells.items()) <= 1


def test_crossover_is_the_union_with_the_mates_shared_genes():
    shared, counters = minimal(1, Dense(8))
    first = split(shared, shared.edges[0], Dense(5), counters)
    mate = split(
        replace(shared, cells={2: Dense(9)}), shared.edges[1], Dense(6), counters
    )
    child = Breeder(SPACE, 1, 9, counters, np.random.default_rng(0)).crossover(
        first, mate
    )
    assert child.cells == {2: Dense(9), 3: Dense(5), 4: Dense(6)}
    assert [edge.enabled for edge in child.edges] == [
        True,
        False,
        True,
        True,
        True,
        True,
    ]


@given(seeds)
def test_distance_is_symmetric_and_zero_to_itself(seed):
    graphs = family(seed, blueprints=False, steps=10)[0]
    assert distance(graphs[-1], graphs[-1]) == 0
    assert distance(graphs[3], graphs[-1]) == pytest.approx(
        distance(graphs[-1], graphs[3])
    )


def test_distance_counts_unmatched_edges_switches_and_cells():
    graph, counters = minimal(1, Dense(10))
    assert (
        distance(graph, split(graph, graph.edges[1], Dense(5), counters)) == 5 + 5 + 1
    )
    assert (
        distance(graph, replace(graph, cells={2: Dense(30, "tanh")})) == (0.5 + 1) / 4
    )


@given(seeds)
def test_genomes_and_networks_survive_json(seed):
    assembly = assembly_of(seed)
    for kind, value in (
        (Assembly, assembly),
        (Network, Lowering(INPUTS, 3, 64)(assembly)),
    ):
        assert (
            TypeAdapter(kind).validate_json(TypeAdapter(kind).dump_json(value)) == value
        )


@given(seeds)
def test_a_network_defines_each_value_once_before_its_use_and_wastes_none(seed):
    network = Lowering(INPUTS, 3, 64)(assembly_of(seed))
    known = {unit.name for unit in INPUTS}
    for op in network.ops:
        assert known.issuperset(op.sources)
        assert op.name not in known
        known.add(op.name)
    assert {op.name for op in network.ops[:-1]} <= {
        source for op in network.ops for source in op.sources
    }
    assert network.output_shape == (3,)


@given(seeds, st.integers(400, 4000))
def test_lowering_shrinks_to_the_limit_and_leaves_smaller_networks_alone(seed, limit):
    free, held = (
        Lowering(INPUTS, 3, 64, each)(assembly_of(seed)) for each in (None, limit)
    )
    assert held.weight_count <= limit
    assert (held == free) == (free.weight_count <= limit)


def stack(recipe, join="concatenate", bins=True):
    graph, counters = minimal(3, Slot(0, join=join))
    graph = split(graph, graph.edges[-1], Slot(0, join=join), counters)
    graph = split(graph, graph.edges[-1], Slot(0, join=join), counters)
    edges = [
        replace(edge, enabled=bins) if edge.source == 1 else edge
        for edge in graph.edges
    ]
    blueprint = Graph(3, graph.cells, (*edges, counters.new_edge(4, 6)), 0.01, recipe)
    return Lowering(INPUTS, 3, 64)(Assembly(blueprint, {0: minimal(1, Dense(8))[0]}))


def test_the_recipe_sets_embeddings_and_dropout_and_all_of_it_is_counted():
    network = stack(Recipe(dropout=0.1, bin_step=2, bin_width=3, category_width=2))
    assert [(op.levels, op.width) for op in network.ops if isinstance(op, Embed)] == [
        ((4, 2), 3),
        ((4, 9), 2),
    ]
    assert [op.rate for op in network.ops if isinstance(op, Dropout)] == [0.1] * 3
    layers = (5 + 6 + 4 + 1) * 8 + 9 * 8 + 17 * 8 + 9 * 3
    assert network.weight_count == 10 + 12 + 6 * 3 + 13 * 2 + layers


def test_unread_bins_cost_nothing_and_a_sum_is_residual():
    network = stack(Recipe(category_width=2), "sum", bins=False)
    assert network.weight_count == 10 + 13 * 2 + (5 + 4 + 1) * 8 + 9 * 8 + 9 * 8 + 9 * 3
    assert [op.width for op in network.ops if isinstance(op, Merge)] == [8]


def test_structure_ignores_names():
    network = mlp([Input("x", (2,))], [], 1)
    assert (
        network.structure
        == Network(network.inputs, (replace(network.ops[0], name="other"),)).structure
    )
    assert network.structure != mlp([Input("x", (2,))], [], 2).structure


def test_genes_are_drawn_near_good_samples_and_within_bounds():
    rng = np.random.default_rng(0)
    span = Span(1, 1000, whole=True)
    assert 500 < np.median([span.draw(rng, [900, 950]) for _ in range(200)]) <= 1000
    assert 10 < np.median([span.draw(rng) for _ in range(200)]) < 100
    assert (
        0.85 < np.mean([Options("ab").draw(rng, "aaaa") == "a" for _ in range(400)]) < 1
    )


def test_the_default_space_has_no_recipe_and_ranges_must_rise():
    graph, counters = minimal(1, Slot(0))
    breeder = Breeder(SpaceSettings(), 1, 9, counters, np.random.default_rng(0))
    assert (
        breeder.mutate_parameter(replace(graph, learning_rate=0.01), []).recipe is None
    )
    with pytest.raises(ValueError, match="bin_widths must be"):
        Recipes(bin_widths=(4, 2))
