"""Blueprints and modules as a space for the Cultural Algorithm.

The classes here fit the protocols of `catneuro.search.space`, which describe their
methods. Blueprints are the main population, and modules are the parts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from catneuro.genome.breeder import Breeder, Operation
from catneuro.genome.distance import distance
from catneuro.genome.graph import Counters, Graph, Slot, minimal
from catneuro.genome.lowering import Assembly, Lowering, species_used
from catneuro.genome.settings import SpaceSettings
from catneuro.genome.species import Species
from catneuro.genome.starts import first_blueprints, first_modules, wandered
from catneuro.genome.traits import traits
from catneuro.genome.variation import varied
from catneuro.ops.dense import Dense

# The operations that each knowledge source favours (Waris, Table 9-1).
_ODDS: dict[str, dict[str, float]] = {
    "normative": {"mutate_parameter": 1.0},
    "history": {
        "add_connection": 0.2,
        "mutate_parameter": 0.2,
        "toggle_connection": 0.2,
    },
    "situational": {"add_node": 0.1, "add_connection": 0.5, "mutate_parameter": 0.1},
    "topographic": {"crossover": 0.5, "add_node": 0.1, "add_connection": 0.1},
    "domain": {"crossover": 0.1, "add_node": 0.5, "add_connection": 0.1},
}


class GraphGenes:
    """One population of graphs. As it is, it holds the modules of one species."""

    def __init__(
        self, settings: SpaceSettings, limits: Species, species_count: int
    ) -> None:
        self._settings = settings
        self._limits = limits
        self._species_count = species_count
        self._counters = Counters(node=0)  # `sample` starts them

    def _breeder(self, rng: np.random.Generator) -> Breeder:
        max_nodes = self._limits.max_nodes
        return Breeder(
            self._settings, self._species_count, max_nodes, self._counters, rng
        )

    def _first_graphs(self, count: int, rng: np.random.Generator) -> list[Graph]:
        shared, self._counters = minimal(1, Dense(1))
        return first_modules(shared, count, self._breeder(rng))

    def sample(
        self, count: int, rng: np.random.Generator, anywhere: bool = False
    ) -> list[Graph]:
        graphs = self._first_graphs(count, rng)
        if not anywhere:
            return graphs
        breeder = self._breeder(rng)
        return [wandered(graph, self._limits.operations, breeder) for graph in graphs]

    def operations(self, genome: Graph) -> Sequence[str]:
        allowed = self._limits.operations
        if not self.is_full(genome):
            return allowed
        return [name for name in allowed if name != "add_node"] or ["mutate_parameter"]

    def vary(
        self,
        operation: str,
        parent: Graph,
        mate: Graph,
        norms: Sequence[Graph],
        rng: np.random.Generator,
    ) -> Graph:
        return self._breeder(rng).apply(cast(Operation, operation), parent, mate, norms)

    def distance(self, first: Graph, second: Graph) -> float:
        return distance(first, second)

    def odds(self, source: str) -> Mapping[str, float]:
        return _ODDS[source]

    def is_full(self, genome: Graph) -> bool:
        return genome.node_count >= self._limits.max_nodes

    def state(self) -> dict[str, int]:
        return asdict(self._counters)

    def restore(self, state: Mapping[str, int]) -> None:
        self._counters = Counters(**state)


class GraphSpace(GraphGenes):
    """Blueprints, each of which is assembled with modules.

    Args:
        lowering: Turns an assembly into a network for the task.
        settings: What a network may be made of.
        blueprint: The limits of the blueprints.
        modules: The limits of each species of modules.
        varied_start: Start from stacks of several depths, not from one module.
        keep_module_probability: The chance that an offspring keeps a parent's module.
    """

    genome_type: Any = Graph
    assembly_type: Any = Assembly

    def __init__(
        self,
        lowering: Lowering,
        settings: SpaceSettings,
        blueprint: Species,
        modules: Sequence[Species],
        varied_start: bool,
        keep_module_probability: float,
    ) -> None:
        # Optional inputs are the search's own doing, so they take no room from layers.
        optional = sum(each.optional for each in lowering.inputs)
        roomier = {"max_nodes": blueprint.max_nodes + optional}
        super().__init__(settings, blueprint.model_copy(update=roomier), len(modules))
        self.species = [GraphGenes(settings, each, len(modules)) for each in modules]
        self._lowering = lowering
        self._varied_start = varied_start
        self._keep_module_probability = keep_module_probability
        self._open_species = [
            kind
            for kind, limits in enumerate(modules)
            if "mutate_parameter" in limits.operations
        ]

    def _first_graphs(self, count: int, rng: np.random.Generator) -> list[Graph]:
        inputs = self._lowering.inputs
        shared, self._counters = minimal(len(inputs), Slot(0))
        breeder = self._breeder(rng)
        return first_blueprints(shared, inputs, count, self._varied_start, breeder)

    def features(self, assembly: Assembly) -> list[float]:
        return traits(assembly, self._lowering, self._settings)

    def species_used(self, genome: Graph) -> Sequence[int]:
        return species_used(genome)

    def keeps_part(self, rng: np.random.Generator) -> bool:
        return rng.random() < self._keep_module_probability

    def assemble(self, genome: Graph, parts: dict[int, Graph]) -> Assembly:
        return Assembly(genome, {kind: parts[kind] for kind in species_used(genome)})

    def nudge(
        self,
        genome: Graph,
        parts: dict[int, Graph],
        norms: Sequence[Graph],
        rng: np.random.Generator,
    ) -> tuple[Graph, dict[int, Graph]]:
        if "mutate_parameter" not in self._limits.operations:
            return genome, parts
        breeder = self._breeder(rng)
        assembly = varied(Assembly(genome, parts), breeder, norms, self._open_species)
        return assembly.blueprint, assembly.modules
