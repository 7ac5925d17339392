"""Further changes of genes, which tell apart the offspring of one brood."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from catneuro.genome.breeder import Breeder
from catneuro.genome.graph import Graph
from catneuro.genome.lowering import Assembly, species_used
from catneuro.ops.genes import Span

# The chance of one more change of each kind.
_REDRAW_PROBABILITY = 0.3
_NUDGE_PROBABILITY = 0.5


def _with_nudged_cell(graph: Graph, breeder: Breeder) -> Graph:
    rng = breeder.rng
    nodes = [node for node in graph.trimmed if node in graph.cells]
    if not nodes:
        return graph
    node = nodes[rng.integers(len(nodes))]
    cell = graph.cells[node]
    genes = list(breeder.space.genes(type(cell), breeder.species_count).items())
    name, gene = genes[rng.integers(len(genes))]
    present = getattr(cell, name)
    # Given samples, a number is drawn near them.
    samples = [present, present] if isinstance(gene, Span) else []
    nudged = replace(cell, **{name: gene.draw(rng, samples)})
    return replace(graph, cells=graph.cells | {node: nudged})


def _nudged(
    assembly: Assembly, breeder: Breeder, open_species: Collection[int]
) -> Assembly:
    """Change a gene of a module or a node, the learning rate, or the training."""
    rng = breeder.rng
    space = breeder.space
    blueprint = assembly.blueprint
    modules = assembly.modules
    target = ("module", "node", "rate", "training")[rng.integers(4)]
    kinds = [
        kind
        for kind in species_used(blueprint)
        if kind in modules and kind in open_species
    ]
    if target == "module" and kinds:
        kind = kinds[rng.integers(len(kinds))]
        modules = modules | {kind: _with_nudged_cell(modules[kind], breeder)}
    elif target == "rate":
        rate = space.learning_rate.draw(rng, [blueprint.learning_rate] * 2)
        blueprint = replace(blueprint, learning_rate=rate)
    elif target == "training":
        recipes = space.recipes
        recipe = recipes.draw(rng, (), blueprint.recipe) if recipes else None
        density = space.density(rng, [blueprint.density] * 2)
        blueprint = replace(blueprint, recipe=recipe, density=density)
    else:
        blueprint = _with_nudged_cell(blueprint, breeder)
    return Assembly(blueprint, modules)


def varied(
    assembly: Assembly,
    breeder: Breeder,
    norms: Sequence[Graph],
    open_species: Collection[int],
) -> Assembly:
    """The assembly after a few random changes, or none.

    `open_species` are those whose modules' parameters may change.
    """
    while breeder.rng.random() < _REDRAW_PROBABILITY:
        blueprint = breeder.mutate_parameter(assembly.blueprint, norms)
        assembly = Assembly(blueprint, assembly.modules)
    while breeder.rng.random() < _NUDGE_PROBABILITY:
        assembly = _nudged(assembly, breeder, open_species)
    return assembly
