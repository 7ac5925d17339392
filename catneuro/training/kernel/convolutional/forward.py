"""Turns a network's operations into the kernel's forward instructions."""

import math
from collections import Counter

from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Shape
from catneuro.ops.activation import Activate
from catneuro.ops.constants import LEAKY_SLOPE
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Linear
from catneuro.ops.dropout import Dropout
from catneuro.ops.merge import Flatten, Merge, Multiply
from catneuro.ops.norm import Normalise
from catneuro.ops.pooling import GlobalPool, Pool
from catneuro.ops.windows import Window
from catneuro.training.kernel.activations import FUNCTIONS
from catneuro.training.kernel.buffers import WeightLayout
from catneuro.training.kernel.convolutional.instructions import (
    NO_PLANES,
    Code,
    Instruction,
    Planes,
)
from catneuro.training.kernel.convolutional.links import links_of
from catneuro.training.kernel.convolutional.memory import Memory
from catneuro.training.kernel.simd import BLOCK

# The activations that a normalisation applies in passing, with their slopes below zero.
_RECTIFIERS = {"relu": 0.0, "leaky_relu": LEAKY_SLOPE, "none": 1.0}


def supports(network: Network) -> bool:
    """Whether it has one dense input, a flat output, and only operations known here."""
    first, *others = network.inputs
    if others or first.entries or len(network.output_shape) > 1:
        return False
    return all(map(_is_known, network.ops))


def _is_known(op: Op) -> bool:
    if isinstance(op, Normalise):
        return op.over == "batch"
    return hasattr(ForwardPass, f"_write_{op.kind}")


def _sole_rectifiers(network: Network) -> dict[str, Activate]:
    """For each value that only a rectifier reads, that rectifier."""
    readers = Counter(source for op in network.ops for source in op.sources)
    return {
        op.sources[0]: op
        for op in network.ops
        if isinstance(op, Activate)
        and op.function in _RECTIFIERS
        and readers[op.sources[0]] == 1
    }


def _whole_window(lengths: Shape) -> Window:
    ones = (1,) * len(lengths)
    return Window(lengths, stride=ones, dilation=ones, padding=(0,) * len(lengths))


class ForwardPass:
    """The instructions from a batch of data to the network's outputs.

    An operation is known if there is a method `_write_KIND` for it, which returns the
    planes of its value. Its gradient follows from the instructions; see `backward.py`.

    Args:
        network: The architecture.
        layout: Where its arrays lie.
        rows: The rows in a batch.
        training: Whether a backward pass will follow.

    Attributes:
        instructions: The result. The first gathers, and the last reports.
        memory: Where its values lie.
    """

    def __init__(
        self, network: Network, layout: WeightLayout, rows: int, training: bool
    ) -> None:
        self._shapes = network.shapes
        self._layout = layout
        self._blocks = math.ceil(rows / BLOCK)
        self._training = training
        self._rectifiers = _sole_rectifiers(network)
        self.memory = Memory(rows)
        self.instructions: list[Instruction] = []

        name = network.inputs[0].name
        self._values = {name: self._new_value(name)}
        self._emit(Instruction(Code.GATHER, self._values[name]))
        for op in network.ops:
            if op.name not in self._values:  # else a normalisation has applied it
                self._values[op.name] = getattr(self, f"_write_{op.kind}")(op)
        self._emit(Instruction(Code.REPORT, source=self._values[network.ops[-1].name]))

    def _emit(self, instruction: Instruction) -> Planes:
        self.instructions.append(instruction)
        return instruction.out

    def _new_value(self, name: str) -> Planes:
        """Fresh planes for a value with the shape of the named one."""
        channels, *lengths = self._shapes[name]
        return self.memory.new_value(channels, self._blocks * math.prod(lengths))

    def _source(self, op: Op) -> Planes:
        return self._values[op.sources[0]]

    def _links(self, window: Window, lengths: Shape) -> int:
        return self.memory.add_links(links_of(window, lengths, self._blocks))

    def _write_convolve(self, op: Convolve) -> Planes:
        source = self._source(op)
        out = self._new_value(op.name)
        taps = math.prod(op.kernel)
        product = Instruction(
            Code.CONVOLVE,
            out,
            source,
            links=self._links(op.window, self._shapes[op.sources[0]][1:]),
            taps=taps,
            weights=self._layout.offset(op.key("kernel")),
            out_weight_step=source.channels * taps,
            source_weight_step=taps,
        )
        if op.depthwise:
            self._emit_depthwise(product)
        else:
            self._emit(product)
        if op.bias:
            return self._emit_normalise(op, out, statistics=op.norm)
        return out

    def _emit_depthwise(self, product: Instruction) -> None:
        """A source channel feeds several neighbours. Each pass takes one of them."""
        channels = product.source.channels
        multiplier = product.out.channels // channels
        for first in range(multiplier):
            one_pass = product._replace(
                out=product.out.slice(first, channels, every=multiplier),
                weights=product.weights + first * product.taps,
                out_weight_step=multiplier * product.taps,
                source_weight_step=multiplier * product.taps,
                depthwise=True,
            )
            self._emit(one_pass)

    def _write_linear(self, op: Linear) -> Planes:
        out = self._new_value(op.name)
        links = self._links(_whole_window((1,)), (1,))
        for index, name in enumerate(op.sources):
            product = Instruction(
                Code.CONVOLVE,
                out,
                self._values[name],
                adds=index > 0,
                links=links,
                weights=self._layout.offset(op.key(name)),
                out_weight_step=1,
                source_weight_step=op.width,
            )
            self._emit(product)
        if op.bias:
            return self._emit_normalise(op, out, statistics=False)
        return out

    def _write_normalise(self, op: Normalise) -> Planes:
        return self._emit_normalise(op, self._source(op), statistics=True)

    def _emit_normalise(self, op: Op, source: Planes, statistics: bool) -> Planes:
        """The operation's bias, any batch normalisation, and a rectifier after it."""
        out = self._new_value(op.name)
        bias = self._layout.offset(op.key("bias"))
        instruction = Instruction(Code.NORMALISE, out, source, bias=bias)
        if statistics:
            instruction = instruction._replace(
                weights=self._layout.offset(op.key("gain")),
                statistics=self._layout.offset(op.key("mean")),
                scratch=self.memory.room(2 * out.channels),
            )
        if rectifier := self._rectifiers.get(op.name):
            instruction = instruction._replace(factor=_RECTIFIERS[rectifier.function])
            self._values[rectifier.name] = out
        return self._emit(instruction)

    def _write_activate(self, op: Activate) -> Planes:
        out = self._new_value(op.name)
        source = self._source(op)
        if op.function in _RECTIFIERS:
            slope = _RECTIFIERS[op.function]
            return self._emit(Instruction(Code.NORMALISE, out, source, factor=slope))
        slopes = self._new_value(op.name) if self._training else NO_PLANES
        function = FUNCTIONS.index(op.function)
        return self._emit(
            Instruction(Code.ACTIVATE, out, source, slopes, function=function)
        )

    def _write_pool(self, op: Pool) -> Planes:
        return self._emit_pool(op, op.window)

    def _write_global_pool(self, op: GlobalPool) -> Planes:
        return self._emit_pool(op, _whole_window(self._shapes[op.sources[0]][1:]))

    def _emit_pool(self, op: Pool | GlobalPool, window: Window) -> Planes:
        instruction = Instruction(
            Code.POOL,
            out=self._new_value(op.name),
            source=self._source(op),
            other=self._new_value(op.name) if op.function == "max" else NO_PLANES,
            links=self._links(window, self._shapes[op.sources[0]][1:]),
            taps=math.prod(window.kernel),
        )
        return self._emit(instruction)

    def _write_multiply(self, op: Multiply) -> Planes:
        first, second = (self._values[name] for name in op.sources)
        out = self._new_value(op.name)
        return self._emit(Instruction(Code.COPY, out, first, second))

    def _write_dropout(self, op: Dropout) -> Planes:
        if not self._training:
            return self._source(op)
        mask = self._new_value(op.name)
        out = self._new_value(op.name)
        self._emit(Instruction(Code.DRAW_MASK, mask, factor=op.rate))
        return self._emit(Instruction(Code.COPY, out, self._source(op), mask))

    def _write_merge(self, op: Merge) -> Planes:
        out = self._new_value(op.name)
        for index, name in enumerate(op.sources):
            source = self._values[name]
            part = out.slice(op.offsets[index], source.channels)
            overwrites = index == 0 and part == out
            if index == 0 and not overwrites:
                self._emit(Instruction(Code.COPY, out))
            self._emit(Instruction(Code.COPY, part, source, adds=not overwrites))
        return out

    def _write_flatten(self, op: Flatten) -> Planes:
        """Each position of each channel becomes a channel of its own."""
        source = self._source(op)
        out = self._new_value(op.name)
        positions = source.sites // self._blocks
        for channel in range(source.channels):
            for block in range(self._blocks):
                read = source.start + channel * source.step + block * positions * BLOCK
                written = out.start + channel * positions * out.step + block * BLOCK
                instruction = Instruction(
                    Code.COPY,
                    out=Planes(written, out.step, channels=positions, sites=1),
                    source=Planes(read, BLOCK, channels=positions, sites=1),
                )
                self._emit(instruction)
        return out
