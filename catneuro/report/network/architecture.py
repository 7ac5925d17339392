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


def _is_within(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")


def _lines_by_owner(blueprint: Graph, steps: Sequence[Step]) -> dict[str, list[str]]:
    """The operations' lines, under the name of the node or the input that has them.

    An operation that is not named after a node goes with its source.
    """
    nodes = {OUTPUT, *(f"n{node}" for node in blueprint.trimmed)}
    owners: dict[str, str] = {}
    lines: dict[str, list[str]] = defaultdict(list)
    for step in steps:
        owner = step.name.partition(".")[0]
        if owner not in nodes:
            owner = owners.get(step.source, step.source)
        owners[step.name] = owner
        if step.kind not in _UNLISTED and not step.name.endswith(".gate"):
            label = _LABELS.get(step.label, step.label)
            lines[owner].append(f"{label} {shape_text(step.shape)}")
    return lines


def _cell_box(
    assembly: Assembly, node: int, steps: Sequence[Step], built: Sequence[str]
) -> Box:
    """The box of a blueprint's node, whose operations have the lines `built`."""
    blueprint = assembly.blueprint
    cell = blueprint.cells[node]
    title, *genes = cell.describe()
    if built:
        genes = [f"({gene})" for gene in genes]  # so that they look like no operation
    if not isinstance(cell, Slot):
        return Box([title, *genes, *built])
    lines = [f"module {cell.species + 1}", *genes]
    nodes_read = [each for each in blueprint.trimmed[node] if each > blueprint.output]
    if cell.join == "sum" and len(nodes_read) > 1:
        lines.append("sums modules")
    lines += built
    module = assembly.modules[cell.species]
    for place, inner in enumerate(module.trimmed):
        name = cell_name(node, place)
        was_built = any(_is_within(step.name, name) for step in steps)
        if inner in module.cells and not was_built:
            lines.append(f"{module.cells[inner].describe()[0]} left out")
    return Box(lines, cell.species)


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
    lines = _lines_by_owner(blueprint, steps)
    boxes = {blueprint.output: Box(["output", *lines.pop(OUTPUT, [])])}
    for node in blueprint.trimmed:
        if node in blueprint.cells:
            boxes[node] = _cell_box(assembly, node, steps, lines.pop(f"n{node}", []))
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
