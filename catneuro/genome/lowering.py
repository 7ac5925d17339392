"""A blueprint assembled with its modules (Waris 9.3), and the network it makes."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from catneuro.genome.graph import Graph, Join, Recipe, Slot
from catneuro.genome.limits import Limit, weights_of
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


def largest_scale(
    allowed: Callable[[float], bool], fitting: float, too_large: float, steps: int
) -> float:
    """The largest factor on widths that bisection between those two finds allowed."""
    for _ in range(steps):
        middle = (fitting + too_large) / 2
        if allowed(middle):
            fitting = middle
        else:
            too_large = middle
    return fitting


@dataclass(frozen=True)
class Lowering:
    """Turns assemblies into networks for one problem.

    Attributes:
        inputs: The networks' inputs.
        outputs: How many numbers the networks give for a row.
        concatenate_up_to: Sources that are wider than this in all are summed.
        max_weights: The limit to which networks are shrunk.
        limits: Further limits to which they are shrunk. The search also aims to lower
            each of these costs, beside the loss and the weights.
    """

    inputs: tuple[Input, ...]
    outputs: int
    concatenate_up_to: int
    max_weights: int | None = None
    limits: tuple[Limit, ...] = ()

    def __call__(self, assembly: Assembly) -> Network:
        """A network that is too large has all its widths shrunk in proportion.

        The result still does not fit if layers of width 1 would be too large.
        """
        network = self.unlimited(assembly)
        if self.fits(network):
            return network
        scale = largest_scale(
            lambda scale: self.fits(self.at_scale(assembly, scale)),
            fitting=0.0,
            too_large=_own_scale(assembly),
            steps=_SHRINK_STEPS,
        )
        return self.at_scale(assembly, scale)

    def shrunk(self, assembly: Assembly, factor: int) -> Network:
        """The network with that many times fewer weights, beside its encodings'."""
        network = self(assembly)
        if factor == 1:
            return network
        least = self.at_scale(assembly, 0.0).weight_count
        size = least + (network.weight_count - least) // factor
        return replace(self, max_weights=size)(assembly)

    @property
    def all_limits(self) -> tuple[Limit, ...]:
        if self.max_weights is None:
            return self.limits
        return (Limit("size", "weights", self.max_weights, weights_of), *self.limits)

    def fits(self, network: Network) -> bool:
        return all(limit.allows(network) for limit in self.all_limits)

    def room(self, network: Network) -> float:
        """By what factor its costs may grow; below 1 if it exceeds a limit."""
        rooms = (each.most / max(each.cost(network), 1) for each in self.all_limits)
        return min(rooms, default=math.inf)

    def unlimited(self, assembly: Assembly) -> Network:
        """The network with the widths that its genes give."""
        return self.at_scale(assembly, _own_scale(assembly))

    def at_scale(self, assembly: Assembly, scale: float) -> Network:
        """The network with all its widths multiplied by `scale`, but at least 1."""
        network = _Assembler(self, assembly, scale).network()
        density = assembly.blueprint.density
        return network if density == 1 else network.thinned(density)


def _own_scale(assembly: Assembly) -> float:
    """Layers that will be pruned start wider."""
    return assembly.blueprint.density**-0.5
