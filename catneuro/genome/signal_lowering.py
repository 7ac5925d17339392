"""The network that a signal's assembly makes, widened to fill the limits."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from catneuro.genome.graph import Graph, Join, Recipe, Stage
from catneuro.genome.limits import Limit
from catneuro.genome.lowering import Assembly, Lowering, cell_name, largest_scale
from catneuro.network.network import Network
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.dense import add_output
from catneuro.ops.norm import StandardiseChannels
from catneuro.ops.signal_cells import Augmentation, Convolution, Sound, pooled_to

# Every blueprint has these nodes, but for the first if its signal is not sound.
SOUND_NODE = 2
AUGMENTATION_NODE = 3
HEAD_NODE = 4

STANDARDISED = "standardised"
"""The value after the sound features and the standardising, which learn nothing."""

_WIDEST_SCALE = 16.0
_WIDENING_STEPS = 11
_LEAST_SCALE_FOR_SPEED = 0.5


def augmentation_of(assembly: Assembly) -> Augmentation:
    cell = assembly.blueprint.cells[AUGMENTATION_NODE]
    assert isinstance(cell, Augmentation)
    return cell


def with_augmentation(assembly: Assembly, augmentation: Augmentation) -> Assembly:
    cells = assembly.blueprint.cells | {AUGMENTATION_NODE: augmentation}
    return replace(assembly, blueprint=replace(assembly.blueprint, cells=cells))


class _Assembler:
    """Builds one assembly, with all of its widths multiplied by `scale`."""

    def __init__(
        self, lowering: "SignalLowering", assembly: Assembly, scale: float
    ) -> None:
        self._lowering = lowering
        self._assembly = assembly
        self._scale = scale
        recipe = assembly.blueprint.recipe or Recipe()
        self._builder = Builder(lowering.inputs, recipe.dropout)

    def network(self) -> Network:
        builder = self._builder
        lowering = self._lowering
        blueprint = self._assembly.blueprint
        (source,) = lowering.inputs
        values: dict[int, Parts] = {0: (source.name,)}
        for node, sources in blueprint.trimmed.items():
            name = f"n{node}"
            incoming = [values[each] for each in sources]
            parts = tuple(dict.fromkeys(itertools.chain(*incoming)))
            cell = blueprint.cells.get(node)
            if cell is None:
                add_output(builder, parts, lowering.outputs)
            elif isinstance(cell, Sound):
                rate = lowering.sample_rate
                values[node] = cell.features(builder, name, parts, rate, lowering.level)
            elif isinstance(cell, Augmentation):
                values[node] = builder.add(StandardiseChannels(STANDARDISED, parts))
            elif isinstance(cell, Stage):
                joined = self._join(name, incoming, cell.join)
                values[node] = self._stage(node, cell, joined)
            else:
                values[node] = cell.build(builder, name, parts, self._scale)
        # The channels' means and scales are taken from the data, so they count.
        fitted = 2 * builder.types[STANDARDISED].shape[0]
        return builder.network(inputs=(replace(source, fitted=fitted),))

    def _lengths(self, parts: Parts) -> tuple[int, ...]:
        return self._builder.types[parts[0]].shape[1:]

    def _join(self, name: str, incoming: Sequence[Parts], how: Join) -> Parts:
        """One value. Longer sources are first pooled to the length of the shortest."""
        builder = self._builder
        sources = list(dict.fromkeys(incoming))
        if len(sources) == 1:
            return sources[0]
        lengths = [self._lengths(each) for each in sources]
        if len(set(map(len, lengths))) == 1:
            shortest = tuple(map(min, zip(*lengths, strict=True)))
            sources = [
                pooled_to(builder, f"{name}.fit{place}", part, shortest, "max")
                for place, (part,) in enumerate(sources)
            ]
        if how == "sum":
            return builder.sum(f"{name}.sum", sources)
        return builder.whole(f"{name}.joined", tuple(itertools.chain(*sources)))

    def _stage(self, at: int, stage: Stage, given: Parts) -> Parts:
        name = f"n{at}"
        before = self._lengths(given)
        value = self._module(at, stage, self._assembly.modules[stage.species], given)
        lengths = self._lengths(value)
        if stage.residual and given != (STANDARDISED,) and len(lengths) == len(before):
            value = self._join(f"{name}.residual", [given, value], "sum")
        if lengths != before:
            return value
        shorter = tuple(max(1, each // stage.stride) for each in lengths)
        function = "max" if stage.reduction == "stride" else stage.reduction
        return pooled_to(self._builder, f"{name}.pool", value[0], shorter, function)

    def _module(self, at: int, stage: Stage, module: Graph, given: Parts) -> Parts:
        builder = self._builder
        scale = stage.scale * self._scale
        values = {0: given}
        for place, (node, sources) in enumerate(module.trimmed.items()):
            name = cell_name(at, place)
            value = self._join(name, [values[each] for each in sources], stage.join)
            cell = module.cells.get(node)
            if isinstance(cell, Convolution):
                strides = stage.reduction == "stride" and sources == [0]
                stride = stage.stride if strides else 1
                value = cell.build(builder, name, value, scale, stride, stage.dilation)
            elif cell:
                value = cell.build(builder, name, value, scale)
            values[node] = value
        return values[module.output]


@dataclass(frozen=True)
class SignalLowering(Lowering):
    """Turns assemblies into whole networks, from raw series or pictures to outputs.

    Attributes:
        sample_rate: The samples in a second, for sound features.
        level: The root mean square of the samples, for the floor of their logarithm.
        speed: A limit on the time that training takes. Networks are not widened
            beyond it, but none is refused for it.
    """

    sample_rate: int = 0
    level: float = 1.0
    speed: Limit | None = None

    def __call__(self, assembly: Assembly) -> Network:
        """The widest network within the limits, or else the narrowest of all."""

        def allowed(scale: float) -> bool:
            network = self.at_scale(assembly, scale)
            if self.speed and scale > _LEAST_SCALE_FOR_SPEED:
                return self.speed.allows(network) and self.fits(network)
            return self.fits(network)

        scale = largest_scale(allowed, 0.0, _WIDEST_SCALE, _WIDENING_STEPS)
        return self.at_scale(assembly, scale)

    def at_scale(self, assembly: Assembly, scale: float) -> Network:
        return _Assembler(self, assembly, scale).network()
