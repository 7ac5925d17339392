"""The five operations, as they apply to networks for signals.

A blueprint keeps its sound features and augmentation in front and its head at the end.
Genes change one at a time, since the search starts from designs that already work.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from catneuro.genome.breeder import Breeder
from catneuro.genome.graph import Graph, Stage
from catneuro.genome.signal_designs import edges_between
from catneuro.genome.signal_lowering import AUGMENTATION_NODE, HEAD_NODE
from catneuro.ops.cell import Cell
from catneuro.ops.genes import Options
from catneuro.ops.signal_cells import Convolution

_TRIES = 8  # to draw a value other than the present one
_OWN_VALUE_PROBABILITY = 0.7  # that a gene is drawn near its value, not the norms'
_TRAINING_PROBABILITY = 0.15
_MOVE_STRIDE_PROBABILITY = 0.1
_NEW_KIND_PROBABILITY = 0.25


def _pairs(graph: Graph) -> list[tuple[int, int]]:
    return [(edge.source, edge.target) for edge in graph.edges]


def stages_of(blueprint: Graph) -> dict[int, Stage]:
    """The stages by their nodes, from the first to the last."""
    cells = ((node, blueprint.cells.get(node)) for node in blueprint.trimmed)
    return {node: cell for node, cell in cells if isinstance(cell, Stage)}


@dataclass(frozen=True)
class ModuleBreeder(Breeder):
    """Varies modules of convolutions and users' layers."""

    def draw_kind(
        self, before: Cell | None = None, after: Cell | None = None
    ) -> type[Cell]:
        if self.space.layers and self.rng.random() < self.space.layer_probability:
            return Cell.kinds()["layer"]
        return Convolution

    def with_changed_gene(self, graph: Graph, norms: Sequence[Graph] = ()) -> Graph:
        """One gene of one working cell has another value."""
        genes = [
            (node, name, gene)
            for node in graph.trimmed
            if node in graph.cells
            for name, gene in self.space.genes(
                type(graph.cells[node]), self.species_count
            ).items()
        ]
        if not genes:
            return graph
        for _ in range(_TRIES):
            node, name, gene = genes[self.rng.integers(len(genes))]
            cell = graph.cells[node]
            present = getattr(cell, name)
            samples = [] if isinstance(gene, Options) else [present, present]
            alike = [each.cells.get(node) for each in norms]
            alike = [each for each in alike if type(each) is type(cell)]
            if len(alike) > 1 and self.rng.random() > _OWN_VALUE_PROBABILITY:
                samples = [getattr(each, name) for each in alike]
            value = gene.draw(self.rng, samples)
            if value != present:
                changed = replace(cell, **{name: value})
                return replace(graph, cells=graph.cells | {node: changed})
        return graph

    def mutate_parameter(self, graph: Graph, norms: Sequence[Graph]) -> Graph:
        if self.space.layers and self.rng.random() < _NEW_KIND_PROBABILITY:
            node = list(graph.cells)[self.rng.integers(len(graph.cells))]
            cell = self.draw_cell(self.draw_kind())
            return replace(graph, cells=graph.cells | {node: cell})
        return self.with_changed_gene(graph, norms)


@dataclass(frozen=True)
class BlueprintBreeder(ModuleBreeder):
    """Varies blueprints of stages. They have no disabled edges."""

    def mutate_parameter(self, graph: Graph, norms: Sequence[Graph]) -> Graph:
        point = self.rng.random()
        if point < _TRAINING_PROBABILITY:
            return self._with_changed_training(graph)
        if point < _TRAINING_PROBABILITY + _MOVE_STRIDE_PROBABILITY:
            return self._with_moved_stride(graph)
        return self.with_changed_gene(graph, norms)

    def _with_changed_training(self, graph: Graph) -> Graph:
        recipes = self.space.recipes
        if recipes and self.rng.random() < 0.5:
            return replace(graph, recipe=recipes.draw(self.rng, (), graph.recipe))
        rate = self.space.learning_rate.draw(self.rng, [graph.learning_rate] * 2)
        return replace(graph, learning_rate=rate)

    def _with_moved_stride(self, graph: Graph) -> Graph:
        """Two neighbouring stages swap their strides, so the head sees as much."""
        neighbours = list(itertools.pairwise(stages_of(graph).items()))
        if not neighbours:
            return graph
        (at, first), (to, second) = neighbours[self.rng.integers(len(neighbours))]
        swapped: dict[int, Cell] = {
            at: replace(first, stride=second.stride),
            to: replace(second, stride=first.stride),
        }
        return replace(graph, cells=graph.cells | swapped)

    def add_node(self, graph: Graph) -> Graph:
        """Repeat a stage right after itself, without its stride."""
        if self.is_full(graph):
            return graph
        stages = stages_of(graph)
        before = list(stages)[self.rng.integers(len(stages))]
        species = stages[before].species
        if before == next(iter(stages)):  # a first module seldom suits a later place
            species = int(self.rng.integers(self.species_count))
        stage = replace(stages[before], species=species, stride=1)
        node = self.counters.new_node()
        pairs = [
            (node if source == before else source, target)
            for source, target in _pairs(graph)
        ]
        edges = edges_between([*pairs, (before, node)])
        return replace(graph, cells=graph.cells | {node: stage}, edges=edges)

    def add_connection(self, graph: Graph) -> Graph:
        """Lead a stage's output past the next, to a later stage or to the head."""
        pairs = _pairs(graph)
        order = [*stages_of(graph), HEAD_NODE]
        missing = [
            pair for pair in itertools.combinations(order, 2) if pair not in pairs
        ]
        if not missing:
            return graph
        pairs.append(missing[self.rng.integers(len(missing))])
        return replace(graph, edges=edges_between(pairs))

    def toggle_connection(self, graph: Graph) -> Graph:
        """Take out an edge that skips a stage; or, if there is none, a stage."""
        stages = stages_of(graph)
        path = [AUGMENTATION_NODE, *stages, HEAD_NODE]
        pairs = _pairs(graph)
        skips = [
            pair
            for pair in pairs
            if pair[0] in stages and pair not in itertools.pairwise(path)
        ]
        if skips:
            pairs.remove(skips[self.rng.integers(len(skips))])
            return replace(graph, edges=edges_between(pairs))
        if len(stages) == 1:
            return graph
        place = int(self.rng.integers(1, len(path) - 1))
        before, node, after = path[place - 1 : place + 2]
        pairs = [pair for pair in pairs if node not in pair]
        cells = {at: cell for at, cell in graph.cells.items() if at != node}
        heir = after if after in stages else before
        stride = stages[heir].stride * stages[node].stride
        cells[heir] = replace(stages[heir], stride=stride)
        edges = edges_between([*pairs, (before, after)])
        return replace(graph, cells=cells, edges=edges)

    def crossover(self, graph: Graph, mate: Graph) -> Graph:
        """Each cell that both have, and the training's genes, come from either."""
        cells = dict(graph.cells)
        for node in graph.cells:
            if node in mate.cells and self.rng.random() < 0.5:
                cells[node] = mate.cells[node]
        teacher = mate if self.rng.random() < 0.5 else graph
        return replace(teacher, cells=cells, edges=graph.edges)
