"""A blueprint assembled with its modules (Waris 9.3), and the network it makes."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from catneuro.genome.graph import Graph, Join, Recipe, Slot
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import scaled
from catneuro.ops.dense import add_output

_SHRINK_STEPS = 8


@dataclass(frozen=True)
class Assembly:
    """A blueprint, and the module of each species that it uses.

    Where a module is used several times, the copies share structure but not weights.
    """

    blueprint: Graph
    modules: dict[int, Graph]

    def to_json(self) -> dict[str, Any]:
        return _adapter().dump_python(self, mode="json")


@functools.cache
def _adapter() -> TypeAdapter[Assembly]:
    return TypeAdapter(Assembly)


def species_used(blueprint: Graph) -> list[int]:
    cells = (blueprint.cells.get(node) for node in blueprint.trimmed)
    return sorted({cell.species for cell in cells if isinstance(cell, Slot)})


def cell_name(node: int, place: int) -> str:
    """The name of the cell at that place in the module at that node of the blueprint.

    Relatives share these names, and so can inherit weights.
    """
    return f"n{node}.{place}"


def embedded_name(source: Input) -> str:
    return f"{source.name}.embedded"


class _Assembler:
    """Builds one assembly, with all of its widths multiplied by `scale`."""

    def __init__(self, lowering: "Lowering", assembly: Assembly, scale: float) -> None:
        self._lowering = lowering
        self._assembly = assembly
        self._scale = scale
        self._recipe = assembly.blueprint.recipe or Recipe()
        self._builder = Builder(lowering.inputs, self._recipe.dropout)
        self._raw = {each.name for each in lowering.inputs}

    def network(self) -> Network:
        blueprint = self._assembly.blueprint
        read = set(itertools.chain(*blueprint.trimmed.values()))
        values = {
            node: self._read(source)
            for node, source in enumerate(self._lowering.inputs)
            if node in read
        }
        for node, sources in blueprint.trimmed.items():
            incoming = [values[source] for source in sources]
            slot = blueprint.cells.get(node)
            if isinstance(slot, Slot):
                parts = self._join(f"n{node}", incoming, slot.join)
                values[node] = self._module(node, slot, parts)
            else:
                parts = self._join("output", incoming, "concatenate")
                add_output(self._builder, parts, self._lowering.outputs)
        return self._builder.network()

    def _read(self, source: Input) -> Parts:
        if not source.levels:
            return (source.name,)
        from catneuro.ops.embed import Embed  # it imports PyTorch

        recipe = self._recipe
        step = recipe.bin_step if source.ordered else 0
        width = recipe.bin_width if source.ordered else recipe.category_width
        width = scaled(width, self._scale**0.5)
        levels = tuple(-(-level // max(step, 1)) for level in source.levels)
        name = embedded_name(source)
        self._raw.add(name)
        return self._builder.add(Embed(name, (source.name,), width, levels, step))

    def _join(self, name: str, incoming: Iterable[Parts], how: Join) -> Parts:
        builder = self._builder
        sources: Sequence[Parts] = list(dict.fromkeys(incoming))
        learned = [parts for parts in sources if self._raw.isdisjoint(parts)]
        if how == "sum" and len(learned) > 1:
            # Raw inputs mean different things, so they stay side by side.
            raw = [parts for parts in sources if parts not in learned]
            sources = [*raw, builder.sum(f"{name}.sum", learned)]
        parts = tuple(dict.fromkeys(itertools.chain(*sources)))
        if len(sources) > 1 and builder.size(parts) > self._lowering.concatenate_up_to:
            return builder.sum(f"{name}.fit", sources)
        return parts

    def _module(self, at: int, slot: Slot, parts: Parts) -> Parts:
        module = self._assembly.modules[slot.species]
        scale = slot.scale * self._scale
        values = {0: parts}
        for place, (node, sources) in enumerate(module.trimmed.items()):
            name = cell_name(at, place)
            value = self._join(name, [values[each] for each in sources], slot.join)
            if cell := module.cells.get(node):
                value = cell.build(self._builder, name, value, scale)
            values[node] = value
        return values[module.output]


@dataclass(frozen=True)
class Lowering:
    """Turns assemblies into networks for one problem.

    Attributes:
        inputs: The networks' inputs.
        outputs: How many numbers the networks give for a row.
        concatenate_up_to: Sources that are wider than this in all are summed.
        max_weights: The limit to which networks are shrunk.
    """

    inputs: tuple[Input, ...]
    outputs: int
    concatenate_up_to: int
    max_weights: int | None = None

    def __call__(self, assembly: Assembly) -> Network:
        """A network that is too large has all its widths shrunk in proportion.

        The result still does not fit if layers of width 1 would be too large.
        """
        too_large = assembly.blueprint.density**-0.5  # pruned layers start wider
        network = self._at_scale(assembly, too_large)
        if self.fits(network):
            return network
        fitting = 0.0
        for _ in range(_SHRINK_STEPS):
            middle = (fitting + too_large) / 2
            if self.fits(self._at_scale(assembly, middle)):
                fitting = middle
            else:
                too_large = middle
        return self._at_scale(assembly, fitting)

    def fits(self, network: Network) -> bool:
        return self.max_weights is None or network.weight_count <= self.max_weights

    def _at_scale(self, assembly: Assembly, scale: float) -> Network:
        network = _Assembler(self, assembly, scale).network()
        density = assembly.blueprint.density
        return network if density == 1 else network.thinned(density)
