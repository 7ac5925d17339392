"""A whole model as steps in C, and what they cost on a microcontroller."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from catneuro.export.simplify import simplified
from catneuro.export.whole_model import Probabilities
from catneuro.network.c.routine import WORD_BYTES, Routine, in_whole_words
from catneuro.network.c.writer import Arguments, CWriter
from catneuro.network.int8 import Coding
from catneuro.network.network import Network
from catneuro.network.operation import Op
from catneuro.network.values import Weights
from catneuro.ops.activation import Activate, Softmax
from catneuro.ops.quantise import Quantise
from catneuro.ops.sound import SoundFeature

# What `model_predict` itself takes, at the most: to begin and end, for a call, for each
# pointer that a call passes, and on the stack.
_ENTRY_BYTES = 24
_CALL_BYTES = 4
_POINTER_BYTES = 5
_ENTRY_STACK_BYTES = 32
_CODE_MARGIN = 1.04  # for another release of the compiler


class DeviceCost(NamedTuple):
    """What a model's C export takes on a Cortex-M4, built by GCC at -O2.

    Attributes:
        flash: The bytes of code and constants.
        ram: The bytes of arena and stack. The input and output are the caller's.
        macs: The multiply-adds for one row.
    """

    flash: int
    ram: int
    macs: int


def _codings(network: Network) -> dict[str, Coding]:
    """A step whose value is only ever rounded writes bytes at once.

    Bytes that start at zero have no negatives, so that also does the work of a ReLU.
    """
    codings = {}
    for op in reversed(network.ops):
        readers = network.readers[op.name]
        if len(readers) != 1 or isinstance(op, SoundFeature):
            continue
        (reader,) = readers
        is_relu = isinstance(reader, Activate) and reader.function == "relu"
        if isinstance(reader, Quantise):
            codings[op.name] = reader.coding
        elif is_relu and reader.name in codings and codings[reader.name].zero == 0:
            codings[op.name] = codings[reader.name]
    return codings


class CProgram(CWriter):
    """The finished steps of a network that is ready for predictions."""

    def __init__(self, network: Network, weights: Weights) -> None:
        super().__init__(
            network.inputs,
            network.shapes,
            network.readers,
            weights,
            _codings(network),
            sparse=network.kept is not None,
        )
        self.network = network
        for op in network.ops:
            if not self.has(op.name):  # or the one before has covered it
                self.about = op.label
                op.write_c(self)
        self.about = "output"
        self.finish(network.ops[-1].name)


def _within(given: Any) -> Iterator[Any]:
    """All that a field refers to, each after what it needs, and then the field."""
    if isinstance(given, Arguments):
        for field in given.fields.values():
            yield from _within(field)
        yield from given.routine.with_needs()
    if isinstance(given, Routine):
        yield from given.with_needs()
    elif isinstance(given, Arguments | np.ndarray):
        yield given


def definitions(code: CWriter) -> list[Routine | Arguments | np.ndarray]:
    """The routines, structs and arrays of the steps, each once and in a valid order."""
    found = (each for step in code.steps for each in _within(step.arguments))
    return list({id(each): each for each in found}.values())


def _flash(code: CWriter) -> int:
    pointers = sum(1 + len(step.operands) for step in code.steps)
    instructions = _ENTRY_BYTES + _CALL_BYTES * len(code.steps)
    instructions += _POINTER_BYTES * pointers
    constants = 0
    for each in definitions(code):
        if isinstance(each, Routine):
            instructions += each.code_bytes
        elif isinstance(each, Arguments):
            constants += each.routine.struct_bytes
        else:
            constants += in_whole_words(max(each.nbytes, 1))
    return constants + round(_CODE_MARGIN * instructions)


def _stack(code: CWriter) -> int:
    depths = []
    for _, (routine, fields), _ in code.steps:
        passed = [each for each in fields.values() if isinstance(each, Routine)]
        depths.append(routine.stack_bytes + sum(each.stack_bytes for each in passed))
    return _ENTRY_STACK_BYTES + max(depths)


def cost_of(code: CProgram) -> DeviceCost:
    network = code.network
    macs = sum(op.macs(inputs) for op, inputs in network.typed_ops())
    if network.kept is not None:
        macs -= network.connection_count - network.kept
    ram = code.arena_bytes + WORD_BYTES * code.pointer_count + _stack(code)
    return DeviceCost(_flash(code), ram, macs)


def c_program(
    network: Network, weights: Weights, probabilities: Probabilities
) -> CProgram:
    """A pruned network is stored sparse, unless that is the larger.

    Args:
        network: A whole model, from raw numbers to logits or values.
        weights: Its arrays.
        probabilities: What turns the logits into probabilities, if anything.
    """
    network, weights = simplified(network, weights)
    if probabilities:
        logits = (network.ops[-1].name,)
        last: Op = Softmax("probabilities", logits)
        if probabilities == "sigmoid":
            last = Activate("probabilities", logits, "sigmoid")
        network = replace(network, ops=(*network.ops, last))
    code = CProgram(network, weights)
    if network.kept is None:
        return code
    dense = CProgram(replace(network, kept=None), weights)
    return min(code, dense, key=_flash)
