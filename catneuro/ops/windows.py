"""The geometry of a window that slides over a series or a picture."""

from typing import NamedTuple

from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op
from catneuro.network.values import Shape


class Window(NamedTuple):
    """Each field has one number for each axis: time, or height and width.

    Attributes:
        kernel: How many positions it reads.
        stride: How far it moves from one output to the next.
        dilation: How far apart the positions that it reads are.
        padding: How many zeros are added at each end of the axis.
    """

    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: Shape

    def positions(self, lengths: Shape) -> Shape:
        """How many times it fits along axes of those lengths; 0 or less if never."""
        return tuple(
            (length + 2 * padding - dilation * (kernel - 1) - 1) // stride + 1
            for length, kernel, stride, dilation, padding in zip(
                lengths, *self, strict=True
            )
        )


def output_positions(op: Op, window: Window, shape: Shape) -> Shape:
    """The lengths of the operation's output, given the shape of its source."""
    lengths = shape[1:]
    about = f"The {op.kind} operation {op.name!r}"
    if len(lengths) not in (1, 2) or any(len(each) != len(lengths) for each in window):
        raise NetworkError(
            f"{about} reads (channels, time) or (channels, height, width), and needs"
            f" one setting for each axis. It has {window} and the shape {shape}."
        )
    steps = window.kernel + window.stride + window.dilation
    if min(steps) < 1 or min(window.padding) < 0:
        raise NetworkError(f"{about} has a setting that is too small: {window}.")
    positions = window.positions(lengths)
    if min(positions) < 1:
        raise NetworkError(f"{about} has {window}, too large for the shape {shape}.")
    return positions


def as_plane(numbers: Shape, absent: int = 1) -> Shape:
    """One number for the height and one for the width. A series is one line high."""
    return (absent, absent, *numbers)[-2:]
