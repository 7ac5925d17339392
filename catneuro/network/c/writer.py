"""The steps of a C model, which operations add to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from catneuro.network.c.arena import Buffer, place
from catneuro.network.c.basics import SCALE_CHANNELS
from catneuro.network.c.routine import Routine
from catneuro.network.errors import NetworkError
from catneuro.network.int8 import Coding
from catneuro.network.values import FLOAT_BYTES, Input, Shape, Weights

FLOATS = Coding(0.0, 0)
"""The coding of a value that is not stored in bytes."""

_LARGEST = {"uint8_t": 0xFF, "uint16_t": 0xFFFF}


class Named(Protocol):
    """What the writer needs of an operation."""

    @property
    def name(self) -> str: ...
    def key(self, part: str) -> str: ...


@dataclass(frozen=True)
class Value:
    """Where and how a value lies in memory.

    Attributes:
        buffer: Its memory.
        shape: Its shape in the network, with the channels first.
        coding: How its numbers are stored.
        start: The place of its first number in the buffer.
        channels_first: Only the caller's input lies so. All else has them last.
    """

    buffer: Buffer
    shape: Shape
    coding: Coding = FLOATS
    start: int = 0
    channels_first: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[0]

    @property
    def positions(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def steps(self) -> dict[str, int]:
        """How far apart its positions lie, and its channels."""
        if self.channels_first:
            return {"position_step": 1, "channel_step": self.positions}
        return {"position_step": self.channels, "channel_step": 1}


class Arguments(NamedTuple):
    """A routine's constant struct.

    A field is a number, a `Coding`, an array, None for no array, another routine, or
    another struct.
    """

    routine: Routine
    fields: Mapping[str, Any]


class Step(NamedTuple):
    """One call. Its operands are the values that follow the struct."""

    about: str
    arguments: Arguments
    operands: tuple[Value, ...]


def arguments(routine: Routine, **fields: Any) -> Arguments:
    assert fields.keys() == routine.members.keys(), routine.name
    for name, kind in routine.members.items():
        if kind in _LARGEST and fields[name] > _LARGEST[kind]:
            raise NetworkError(
                f"The C export takes at most {_LARGEST[kind]:,} as the {name} of a"
                f" layer, and this model has {fields[name]:,}."
            )
    return Arguments(routine, fields)


class CWriter:
    """Collects the steps that compute a network for one row.

    Args:
        inputs: The model's inputs, which lie side by side in the caller's memory.
        shapes: The shape of every value, by name.
        readers: For every value, the operations that read it.
        weights: The model's arrays.
        codings: The values that are stored in bytes, by name.
        sparse: Whether dense layers store only the connections that pruning kept.

    Attributes:
        about: The comment on the steps that are added next.
        steps: The calls, in order.
        arena_bytes: The size of the working memory, once it is finished.
        pointer_count: The length of the array of pointers.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        shapes: Mapping[str, Shape],
        readers: Mapping[str, Sequence[Named]],
        weights: Weights,
        codings: Mapping[str, Coding],
        sparse: bool,
    ) -> None:
        self.shapes = shapes
        self.readers = readers
        self.weights = weights
        self.sparse = sparse
        self.about = ""
        self.steps: list[Step] = []
        self.arena_bytes = 0
        self.pointer_count = 0
        self._codings = codings
        self._values: dict[str, Value] = {}
        self._buffers: list[Buffer] = []
        given = Buffer(0, "input")
        start = 0
        for each in inputs:
            first = each.shape[0] not in (1, each.width)
            self._values[each.name] = Value(given, each.shape, FLOATS, start, first)
            start += each.width

    def has(self, name: str) -> bool:
        return name in self._values

    def array(self, op: Named, part: str) -> np.ndarray:
        return self.weights[op.key(part)]

    def as_it_lies(self, name: str) -> Value:
        """A source, for a routine that follows its `steps`."""
        return self._values[name]

    def source(self, name: str) -> Value:
        """A source with its channels last."""
        value = self._values[name]
        if value.channels_first:
            self._values[name] = self.copy(value, self.scratch(value.shape))
        return self._values[name]

    def scratch(self, shape: Shape, coding: Coding = FLOATS) -> Value:
        """New memory, which is free again after the last step that uses it."""
        number_bytes = FLOAT_BYTES if coding == FLOATS else 1
        self._buffers.append(Buffer(number_bytes * math.prod(shape)))
        return Value(self._buffers[-1], shape, coding)

    def pointers(self, count: int) -> Value:
        """An array of pointers, apart from the arena, for use within one step."""
        self.pointer_count = max(self.pointer_count, count)
        return Value(Buffer(0, "pointers"), (count,))

    def target(self, op: Named) -> Value:
        """New memory for an operation's value."""
        shape = self.shapes[op.name]
        return self.define(op, self.scratch(shape, self.coding_of(op)))

    def coding_of(self, op: Named) -> Coding:
        return self._codings.get(op.name, FLOATS)

    def define(self, op: Named, value: Value) -> Value:
        """Say that an operation's value is that one."""
        self._values[op.name] = value
        return value

    def call(self, routine: Routine, *operands: Value, **fields: Any) -> None:
        for each in operands:
            each.buffer.use(len(self.steps))
        self.steps.append(Step(self.about, arguments(routine, **fields), operands))

    def copy(
        self,
        x: Value,
        y: Value,
        centres: np.ndarray | None = None,
        gains: np.ndarray | None = None,
        shifts: np.ndarray | None = None,
    ) -> Value:
        """Make y from `(x - centres) * gains + shifts`, with one number a channel."""
        self.call(
            SCALE_CHANNELS,
            x,
            y,
            centres=centres,
            gains=gains,
            shifts=shifts,
            positions=x.positions,
            channels=x.channels,
            **x.steps,
            **codings(x, y),
        )
        return y

    def flattened(self, x: Value) -> Value:
        """The value as floats along one axis, with the channels first."""
        in_order = x.channels_first or 1 in (x.channels, x.positions)
        if in_order and x.coding == FLOATS:
            return replace(x, shape=(x.size,), channels_first=False)
        # To put the channels first is to put the positions last.
        swapped = replace(x, shape=(x.positions, x.channels), channels_first=True)
        return self.copy(swapped, self.scratch((x.size,)))

    def finish(self, output: str) -> None:
        """Have the last value made in the caller's memory, and share what can be."""
        result = self.flattened(self._values[output])
        if result.buffer.pointer:
            result = self.copy(result, self.scratch(result.shape))
        for number, step in enumerate(self.steps):
            x, y, *_ = step.operands
            if _may_overwrite(step) and x.buffer.last == number == y.buffer.first:
                y.buffer.shares = x.buffer
                x.buffer.owner.last = y.buffer.last
        result.buffer.owner.pointer = "output"
        self.arena_bytes = place(self._buffers)


def _may_overwrite(step: Step) -> bool:
    x, y, *_ = step.operands
    routine = step.arguments.routine
    keeps_order = routine is SCALE_CHANNELS and not x.channels_first
    is_own = not x.buffer.pointer and x.buffer.size == y.buffer.size
    return is_own and x.size == y.size and (routine.in_place or keeps_order)


def codings(x: Value, y: Value) -> dict[str, Coding]:
    """The fields `from` and `to` of a routine that reads x and writes y."""
    return {"from": x.coding, "to": y.coding}
