"""Further changes of genes, which tell apart the offspring of one brood."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from catneuro.genome.breeder import Breeder
from catneuro.genome.graph import Graph
from catneuro.genome.lowering import species_used
from catneuro.genome.settings import Span
from catneuro.search.individual import Individual

# of one more of each
_REDRAW_PROBABILITY = 0.3
_NUDGE_PROBABILITY = 0.5


def _in_a_cell(graph: Graph, breeder: Breeder) -> Graph:
    rng = breeder.rng
    nodes = [node for node in graph.trimmed if node in graph.cells]
    if not nodes:
        return graph
    cell = graph.cells[node := nodes[rng.integers(len(nodes))]]
    genes = list(breeder.space.genes(type(cell), breeder.species_count).items())
    name, gene = genes[rng.integers(len(genes))]
    value = gene.draw(rng, [getattr(cell, name)] * 2 if isinstance(gene, Span) else ())
    return replace(graph, cells=graph.cells | {node: replace(cell, **{name: value})})


def _nudged(
    blueprint: Individual, breeder: Breeder, open_species: Collection[int]
) -> Individual:
    """One gene of a module or of a node, the learning rate, or the rest of the
    training.

    A number moves a little.
    """
    rng = breeder.rng
    space = breeder.space
    graph = blueprint.graph
    modules = blueprint.modules
    part = ("module", "node", "rate", "training")[rng.integers(4)]
    if part == "module" and (
        kinds := [
            each
            for each in species_used(graph)
            if each in modules and each in open_species
        ]
    ):
        kind = kinds[rng.integers(len(kinds))]
        return replace(
            blueprint, modules=modules | {kind: _in_a_cell(modules[kind], breeder)}
        )
    if part == "rate":
        graph = replace(
            graph,
            learning_rate=space.learning_rate.draw(rng, [graph.learning_rate] * 2),
        )
    elif part == "training":
        recipe = space.recipes.draw(rng, (), graph.recipe) if space.recipes else None
        graph = replace(
            graph, recipe=recipe, density=space.density(rng, [graph.density] * 2)
        )
    else:
        graph = _in_a_cell(graph, breeder)
    return replace(blueprint, graph=graph)


def varied(
    blueprint: Individual,
    breeder: Breeder,
    norms: Sequence[Graph],
    open_species: Collection[int],
) -> Individual:
    """`open_species` are those whose modules' parameters may change."""
    while breeder.rng.random() < _REDRAW_PROBABILITY:
        blueprint = replace(
            blueprint, graph=breeder.mutate_parameter(blueprint.graph, norms)
        )
    while breeder.rng.random() < _NUDGE_PROBABILITY:
        blueprint = _nudged(blueprint, breeder, open_species)
    return blueprint
