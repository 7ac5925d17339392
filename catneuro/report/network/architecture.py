"""A network as its drawings show it: graphs whose boxes hold lines of text.

Finding a network's shapes may run PyTorch and a user's own layers. So a search
describes its network once and stores the description, and a report needs neither.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from catneuro.genome.graph import Graph, Slot
from catneuro.genome.lowering import Assembly, cell_name, species_used
from catneuro.network.network import Network
from catneuro.network.values import Input, Shape
from catneuro.ops.dense import OUTPUT

# The arrows and the modules' boxes already show these kinds of operation.
_UNLISTED = {"activate", "dropout", "merge", "multiply"}
_LABELS = {"linear": "dense", "embed": "embedding"}


class Step(NamedTuple):
    """What a drawing needs of one operation. `source` is the first value it reads."""

    name: str
    source: str
    kind: str
    label: str
    shape: Shape


@dataclass(frozen=True)
class Box:
    """A node's text. `species` is that of the module to which the node belongs."""

    lines: list[str]
    species: int | None = None


@dataclass(frozen=True)
class Diagram:
    """The part of a blueprint or module that leads from an input to the output.

    Attributes:
        sources: For each node but the inputs, the nodes that it reads.
        boxes: The box of each node. A blueprint has none for its inputs.
    """

    sources: dict[int, list[int]]
    boxes: dict[int, Box]


@dataclass(frozen=True)
class Architecture:
    """An evolved network, as it was built.

    Attributes:
        inputs: The network's inputs, which are the blueprint's first nodes.
        input_lines: By an input's name, what is done to it before any module.
        blueprint: The blueprint, with each module's operations and their shapes.
        modules: The module of each species that the blueprint uses.
        training: The learning rate and the other genes of training, by title.
        kept: The share of its connections that pruning kept, if it is pruned.

    Example:
        >>> architecture = architecture_of(trained.assembly, trained.network)
        >>> architecture.blueprint.boxes[2].lines
        ['module 1', 'dense 64']
    """

    inputs: Sequence[Input]
    input_lines: dict[str, list[str]]
    blueprint: Diagram
    modules: dict[int, Diagram]
    training: dict[str, float]
    kept: float | None = None

    @property
    def unread_inputs(self) -> list[str]:
        read = {node for nodes in self.blueprint.sources.values() for node in nodes}
        return [each.name for node, each in enumerate(self.inputs) if node not in read]


def shape_text(shape: Shape) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(f"{length:,}" for length in shape)


def _slots(blueprint: Graph) -> dict[int, Slot]:
    cells = {node: blueprint.cells.get(node) for node in blueprint.trimmed}
    return {node: cell for node, cell in cells.items() if isinstance(cell, Slot)}


def _lines_by_owner(assembly: Assembly, steps: Sequence[Step]) -> dict[str, list[str]]:
    """The operations' lines, under the name of the cell, output or input they serve.

    An operation that is not named after a cell or the output goes with its source.
    """
    named = [OUTPUT]
    for node, slot in _slots(assembly.blueprint).items():
        places = range(len(assembly.modules[slot.species].trimmed))
        named += [cell_name(node, place) for place in places]

    owners: dict[str, str] = {}
    lines: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        owner = owners.get(step.source, step.source)
        for name in named:
            if f"{step.name}.".startswith(f"{name}."):
                owner = name
        owners[step.name] = owner
        label = _LABELS.get(step.label, step.label.replace("_", " "))
        line = f"{label} {shape_text(step.shape)}"
        # A gate has the same line as the layer that it belongs to.
        if step.kind not in _UNLISTED and lines[owner][-1:] != [line]:
            lines[owner].append(line)
    return lines


def _slot_box(
    assembly: Assembly, node: int, slot: Slot, lines: dict[str, list[str]]
) -> Box:
    """Takes the lines of the node's cells out of `lines`."""
    blueprint = assembly.blueprint
    module = assembly.modules[slot.species]
    text = [f"module {slot.species + 1}"]
    modules_read = [each for each in blueprint.trimmed[node] if each > blueprint.output]
    if slot.join == "sum" and len(modules_read) > 1:
        text.append("sums modules")
    for place, inner in enumerate(module.trimmed):
        built = lines.pop(cell_name(node, place), [])
        if inner in module.cells and not built:
            built = [f"{module.cells[inner].describe()[0]} left out"]
        text += built
    return Box(text, slot.species)


def _module_diagram(species: int, module: Graph) -> Diagram:
    boxes = {0: Box(["in"]), module.output: Box(["out"])}
    for node in module.trimmed.keys() & module.cells.keys():
        boxes[node] = Box(module.cells[node].describe(), species)
    return Diagram(module.trimmed, dict(sorted(boxes.items())))


def _training(blueprint: Graph) -> Mapping[str, float | None]:
    genes = {"learning rate": blueprint.learning_rate}
    if blueprint.recipe:
        genes["dropout"] = blueprint.recipe.dropout
        genes["weight decay"] = blueprint.recipe.weight_decay
    return genes


def architecture_from_steps(
    assembly: Assembly,
    steps: Sequence[Step],
    inputs: Sequence[Input] = (),
    kept: float | None = None,
) -> Architecture:
    """Describe an assembly, given the operations that it was built into."""
    blueprint = assembly.blueprint
    lines = _lines_by_owner(assembly, steps)
    boxes = {blueprint.output: Box(["output", *lines.pop(OUTPUT, [])])}
    for node, slot in _slots(blueprint).items():
        boxes[node] = _slot_box(assembly, node, slot, lines)
    return Architecture(
        inputs=tuple(inputs),
        input_lines=dict(lines),
        blueprint=Diagram(blueprint.trimmed, boxes),
        modules={
            species: _module_diagram(species, assembly.modules[species])
            for species in species_used(blueprint)
        },
        training={name: gene for name, gene in _training(blueprint).items() if gene},
        kept=kept,
    )


def architecture_of(assembly: Assembly, network: Network) -> Architecture:
    """Describe an assembly and the network that it was built into."""
    steps = [
        Step(op.name, op.sources[0], op.kind, op.label, network.shapes[op.name])
        for op in network.ops
    ]
    kept = network.kept / network.connection_count if network.kept else None
    return architecture_from_steps(assembly, steps, network.inputs, kept)
