"""Assembly of a blueprint with its modules (Waris 9.3), and its lowering to a network."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from catneuro.genome.graph import Dense, Graph, Join, Norm, Recipe, Slot
from catneuro.network.network import (
    Activate,
    Dropout,
    Embed,
    Linear,
    Merge,
    Multiply,
    Network,
    Normalise,
)
from catneuro.network.values import Input

Parts = tuple[str, ...]  # values that stand side by side, not yet copied together

_SHRINK_STEPS = 8


@dataclass(frozen=True)
class Assembly:
    """A blueprint, and the module of each species that it uses.

    Repeated modules share structure, not weights.
    """

    blueprint: Graph
    modules: dict[int, Graph]

    def to_json(self) -> dict[str, Any]:
        return TypeAdapter(Assembly).dump_python(self, mode="json")


def species_used(blueprint: Graph) -> list[int]:
    cells = (blueprint.cells.get(node) for node in blueprint.trimmed)
    return sorted({cell.species for cell in cells if isinstance(cell, Slot)})


def cell_name(node: int, place: int) -> str:
    """Operations are named by blueprint node and place in the module, so that relatives
    share names and weights.
    """
    return f"n{node}.{place}"


class _Builder:
    def __init__(
        self, inputs: Sequence[Input], concatenate_up_to: int, recipe: Recipe
    ) -> None:
        self.ops: list[Any] = []
        self._widths = {unit.name: unit.width for unit in inputs}
        self._raw = set(self._widths)
        self._limit = concatenate_up_to
        self._recipe = recipe

    def add(self, op: Any) -> Parts:
        self.ops.append(op)
        self._widths[op.name] = op.shape[0]
        return (op.name,)

    def read(self, unit: Input, shrink: float) -> Parts:
        if not unit.levels:
            return (unit.name,)
        recipe = self._recipe
        name = f"{unit.name}.embedded"
        step, width = (
            (recipe.bin_step, recipe.bin_width)
            if unit.ordered
            else (0, recipe.category_width)
        )
        levels = tuple(-(-level // max(step, 1)) for level in unit.levels)
        self._raw.add(name)
        return self.add(
            Embed(
                name,
                (unit.name,),
                (unit.width * max(1, round(width * shrink**0.5)),),
                levels,
                step,
            )
        )

    def _sum(self, name: str, sources: Sequence[Parts]) -> Parts:
        """Centre each source in the width of the widest, and add them up."""
        totals = [sum(self._widths[part] for part in parts) for parts in sources]
        offsets = [
            (max(totals) - total) // 2 + start
            for parts, total in zip(sources, totals, strict=True)
            for start in itertools.accumulate(
                (self._widths[part] for part in parts[:-1]), initial=0
            )
        ]
        return self.add(
            Merge(
                name, tuple(itertools.chain(*sources)), (max(totals),), tuple(offsets)
            )
        )

    def join(self, name: str, incoming: Iterable[Parts], how: Join) -> Parts:
        sources = list(dict.fromkeys(incoming))
        learned = [parts for parts in sources if self._raw.isdisjoint(parts)]
        # raw inputs mean different things, so they stay side by side
        if how == "sum" and len(learned) > 1:
            sources = [parts for parts in sources if parts not in learned] + [
                self._sum(f"{name}.sum", learned)
            ]
        parts = tuple(dict.fromkeys(itertools.chain(*sources)))
        if len(sources) > 1 and sum(self._widths[part] for part in parts) > self._limit:
            return self._sum(f"{name}.fit", sources)
        return parts

    def dense(self, name: str, parts: Parts, cell: Dense, scale: float) -> Parts:
        shape = (max(1, round(cell.width * scale)),)
        value = self.add(Linear(name, parts, shape, cell.bias))
        if cell.activation != "none":
            value = self.add(Activate(f"{name}.a", value, shape, cell.activation))
        if cell.gated:
            gate = self.add(Linear(f"{name}.gate", parts, shape))
            value = self.add(Multiply(f"{name}.gated", value + gate, shape))
        if self._recipe.dropout:
            value = self.add(
                Dropout(f"{name}.dropped", value, shape, self._recipe.dropout)
            )
        return value

    def norm(self, name: str, parts: Parts, cell: Norm) -> Parts:
        whole = parts if len(parts) == 1 else self._sum(f"{name}.all", [parts])
        return self.add(
            Normalise(f"{name}.norm", whole, (self._widths[whole[0]],), cell.over)
        )

    def module(
        self, at: int, parts: Parts, module: Graph, slot: Slot, shrink: float
    ) -> Parts:
        values = {0: parts}
        for place, (node, sources) in enumerate(module.trimmed.items()):
            label = cell_name(at, place)
            cell = module.cells.get(node)
            values[node] = self.join(
                label, (values[source] for source in sources), slot.join
            )
            if isinstance(cell, Dense):
                values[node] = self.dense(
                    label, values[node], cell, slot.scale * shrink
                )
            elif isinstance(cell, Norm):
                values[node] = self.norm(label, values[node], cell)
        return values[module.output]


@dataclass(frozen=True)
class Lowering:
    """Turns assemblies into networks for one task."""

    inputs: tuple[Input, ...]
    outputs: int
    concatenate_up_to: int
    max_weights: int | None = None

    def __call__(self, assembly: Assembly) -> Network:
        """Past `max_weights` all widths shrink in proportion.

        The result is still too large if width 1 would be.
        """
        widest = assembly.blueprint.density**-0.5
        network = self._lower(assembly, widest)
        if self.max_weights is None or network.weight_count <= self.max_weights:
            return network
        fits = 0.0
        too_large = widest
        for _ in range(_SHRINK_STEPS):
            middle = (fits + too_large) / 2
            if self._lower(assembly, middle).weight_count <= self.max_weights:
                fits = middle
            else:
                too_large = middle
        return self._lower(assembly, fits)

    def _lower(self, assembly: Assembly, shrink: float) -> Network:
        blueprint = assembly.blueprint
        builder = _Builder(
            self.inputs, self.concatenate_up_to, blueprint.recipe or Recipe()
        )
        read = set(itertools.chain(*blueprint.trimmed.values()))
        values = {
            node: builder.read(unit, shrink)
            for node, unit in enumerate(self.inputs)
            if node in read
        }
        for node, sources in blueprint.trimmed.items():
            incoming = [values[source] for source in sources]
            slot = blueprint.cells.get(node)
            if isinstance(slot, Slot):
                parts = builder.join(f"n{node}", incoming, slot.join)
                values[node] = builder.module(
                    node, parts, assembly.modules[slot.species], slot, shrink
                )
            else:
                builder.add(
                    Linear(
                        "output",
                        builder.join("output", incoming, "concatenate"),
                        (self.outputs,),
                    )
                )
        network = Network(self.inputs, tuple(builder.ops))
        return network if blueprint.density == 1 else network.thinned(blueprint.density)
