"""Blueprints and modules for signals, as a space for the Cultural Algorithm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from catneuro.genome.graph import Counters, Graph, Stage, minimal
from catneuro.genome.graph_space import GraphGenes, GraphSpace
from catneuro.genome.lowering import Assembly
from catneuro.genome.signal_breeder import BlueprintBreeder, ModuleBreeder
from catneuro.genome.signal_designs import Designs, path_of
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.genome.signal_lowering import HEAD_NODE, SignalLowering
from catneuro.genome.signal_traits import signal_traits
from catneuro.genome.species import Species
from catneuro.genome.starts import first_modules, wandered
from catneuro.ops.signal_cells import Augmentation, Head, Sound

FIXED_NODES = HEAD_NODE + 1
"""The most nodes of a blueprint that are not stages."""

# The operations that each knowledge source favours. New edges seldom help here.
_ODDS: dict[str, dict[str, float]] = {
    "normative": {"mutate_parameter": 1.0},
    "history": {"mutate_parameter": 0.7, "toggle_connection": 0.3},
    "situational": {"mutate_parameter": 0.7, "add_node": 0.2, "add_connection": 0.1},
    "topographic": {"crossover": 0.6, "mutate_parameter": 0.4},
    "domain": {"add_node": 0.4, "mutate_parameter": 0.4, "crossover": 0.2},
}
_NUDGE_PROBABILITY = 0.6  # of one more change
_RANDOM_DEPTHS = range(2, 7)


class _Modules(GraphGenes):
    """One species of modules, which all start as that species' design."""

    def __init__(
        self,
        settings: SignalSpaceSettings,
        limits: Sequence[Species],
        species: int,
        designs: Designs,
    ) -> None:
        super().__init__(settings, limits[species], len(limits))
        self._species = species
        self._designs = designs

    def _breeder(self, rng: np.random.Generator) -> ModuleBreeder:
        return ModuleBreeder(**vars(super()._breeder(rng)))

    def sample(
        self, count: int, rng: np.random.Generator, anywhere: bool = False
    ) -> list[Graph]:
        shared, self._counters = minimal(1, self._designs.cell(self._species, 0))
        if anywhere:
            breeder = self._breeder(rng)
            graphs = first_modules(shared, count, breeder)
            return [wandered(each, self._limits.operations, breeder) for each in graphs]
        (node,) = shared.cells
        cells = [self._designs.cell(self._species, place) for place in range(count)]
        return [replace(shared, cells={node: cell}) for cell in cells]

    def odds(self, source: str) -> Mapping[str, float]:
        return _ODDS[source]


class SignalSpace(GraphSpace):
    """Paths of stages between fixed ends, each stage filled with a module.

    Args:
        lowering: Turns an assembly into a network for the data.
        settings: What a network may be made of, fitted to the data.
        blueprint: The limits of the blueprints.
        modules: The limits of each species of modules.
        keep_module_probability: The chance that an offspring keeps a parent's module.
    """

    _lowering: SignalLowering
    _settings: SignalSpaceSettings

    def __init__(
        self,
        lowering: SignalLowering,
        settings: SignalSpaceSettings,
        blueprint: Species,
        modules: Sequence[Species],
        keep_module_probability: float,
    ) -> None:
        super().__init__(
            lowering, settings, blueprint, modules, True, keep_module_probability
        )
        self._most_stages = blueprint.max_nodes - FIXED_NODES
        self._designs = Designs(settings, lowering, len(modules), self._most_stages)
        self.species = [
            _Modules(settings, modules, species, self._designs)
            for species in range(len(modules))
        ]

    def _breeder(self, rng: np.random.Generator) -> BlueprintBreeder:
        return BlueprintBreeder(**vars(super()._breeder(rng)))

    def sample(
        self, count: int, rng: np.random.Generator, anywhere: bool = False
    ) -> list[Graph]:
        self._counters = Counters(node=self._limits.max_nodes)
        if anywhere:
            return [self._random_blueprint(rng) for _ in range(count)]
        return [self._designs.blueprint(place) for place in range(count)]

    def _random_blueprint(self, rng: np.random.Generator) -> Graph:
        breeder = self._breeder(rng)
        space = self._settings
        depth = min(rng.choice(_RANDOM_DEPTHS), self._most_stages)
        path = path_of(
            sound=breeder.draw_cell(Sound) if space.bands else None,
            augmentation=breeder.draw_cell(Augmentation),
            stages=[breeder.draw_cell(Stage) for _ in range(depth)],
            head=breeder.draw_cell(Head),
        )
        recipe = space.recipes.draw(rng) if space.recipes else None
        path = replace(path, learning_rate=space.learning_rate.draw(rng), recipe=recipe)
        return wandered(path, self._limits.operations, breeder)

    def odds(self, source: str) -> Mapping[str, float]:
        return _ODDS[source]

    def features(self, assembly: Assembly) -> list[float]:
        return signal_traits(assembly, self._lowering, self._settings)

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
        while rng.random() < _NUDGE_PROBABILITY:
            changeable = set(parts).intersection(self._open_species)
            used = [each for each in self.species_used(genome) if each in changeable]
            if used and rng.random() < 0.5:
                species = used[rng.integers(len(used))]
                parts = parts | {species: breeder.with_changed_gene(parts[species])}
            else:
                genome = breeder.mutate_parameter(genome, norms)
        return genome, parts
