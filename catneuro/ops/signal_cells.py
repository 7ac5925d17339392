"""The cells of networks for series, sound and pictures.

A blueprint for a signal is a path: `Sound` if it is sound, `Augmentation`, stages of
modules, and `Head`. A module's cells are `Convolution`s and users' layers. The values
that their genes take depend on the data, and are in `catneuro.genome.signal_genes`.
"""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal

from catneuro.network.values import Shape
from catneuro.ops.activation import Activate, Activation
from catneuro.ops.builder import Builder, Parts
from catneuro.ops.cell import Cell, scaled
from catneuro.ops.convolution import Convolve
from catneuro.ops.dense import Dense
from catneuro.ops.dropout import Dropout
from catneuro.ops.pooling import GlobalPool, Pool, Pooling
from catneuro.ops.recurrent import GRU
from catneuro.ops.sound import Cepstrum, Log, MelBands, PowerSpectrum

ConvolutionForm = Literal["full", "separable", "depthwise", "pointwise"]
Summary = Literal["mean", "max", "mean and max", "flatten", "gru"]

_MOST_FILTERS = 512
_GRU_STEPS = 12
_GRU_WIDTH = 12
_LOG_FLOOR = 1e-3  # of the mean square sample, times the frame's length


def _pooling_stride(length: int, wanted: int) -> int:
    """Windows cover every position, unless they would then overlap a great deal.

    That is so beside a strided convolution, whose positions are then matched.
    """
    stride = length // wanted
    overlap = length - wanted * stride
    if overlap > stride + 1 and (wanted - 1) * (stride + 1) < length:
        return stride + 1
    return stride


def pooled_to(
    builder: Builder, name: str, part: str, lengths: Shape, function: Pooling
) -> Parts:
    """The value pooled to lengths that are at most its own."""
    own = builder.types[part].shape[1:]
    if own == lengths:
        return (part,)
    stride = tuple(map(_pooling_stride, own, lengths))
    kernel = tuple(
        length - (wanted - 1) * step
        for length, wanted, step in zip(own, lengths, stride, strict=True)
    )
    return builder.add(Pool(name, (part,), function, kernel, stride))


@dataclass(frozen=True)
class Convolution(Cell):
    """A convolution with batch normalisation and an activation.

    Attributes:
        form: A `separable` one is `depthwise` and then `pointwise`.
        width: The output channels, unless it is depthwise.
        kernel: The odd length of the window along each axis.
        multiplier: The filters that a depthwise convolution has for each channel.
        activation: The function at its end.
        inner_activation: Whether a separable one has it between its parts too.
    """

    kind = "convolution"

    form: ConvolutionForm
    width: int
    kernel: int
    multiplier: int = 1
    activation: Activation = "relu"
    inner_activation: bool = True

    def build(
        self,
        builder: Builder,
        name: str,
        parts: Parts,
        scale: float,
        stride: int = 1,
        dilation: int = 1,
    ) -> Parts:
        """It is left out after a layer that has flattened the value."""
        value = builder.whole(f"{name}.all", parts)
        channels, *lengths = builder.types[value[0]].shape
        if not lengths:
            return value
        # No tap may lie so far out that it only ever reads padding.
        reach = (self.kernel - 1) // 2
        kernel = tuple(2 * min(reach, (each - 1) // dilation) + 1 for each in lengths)
        if self.form in ("separable", "depthwise"):
            activated = self.inner_activation or self.form == "depthwise"
            multiplier = min(self.multiplier, scaled(self.multiplier, 4 * scale))
            # Multipliers in a row would else multiply one another without bound.
            multiplier = max(1, min(multiplier, _MOST_FILTERS // channels))
            depthwise = Convolve.padded(
                f"{name}.depthwise",
                value,
                channels * multiplier,
                kernel,
                stride,
                dilation,
                depthwise=True,
                bias=activated,
                norm=activated,
            )
            value = builder.add(depthwise)
            if activated:
                value = self._activated(builder, value)
            if self.form == "depthwise":
                return value
            stride = 1
        if self.form != "full":
            kernel = (1,) * len(lengths)
            dilation = 1
        width = scaled(self.width, scale)
        mixing = Convolve.padded(
            name, value, width, kernel, stride, dilation, norm=True
        )
        return self._activated(builder, builder.add(mixing))

    def _activated(self, builder: Builder, value: Parts) -> Parts:
        if self.activation == "none":
            return value
        return builder.add(Activate(f"{value[0]}.a", value, self.activation))

    def describe(self) -> list[str]:
        lines = [f"{self.form} convolution"]
        if self.form != "pointwise":
            lines.append(f"kernel {self.kernel}")
        if self.form in ("separable", "depthwise") and self.multiplier > 1:
            lines.append(f"{self.multiplier} filters a channel")
        return [*lines, self.activation.replace("none", "linear")]


@dataclass(frozen=True)
class Head(Cell):
    """Makes a flat value of all positions, for the output layer.

    Attributes:
        summary: Each channel's mean or maximum; the channels of a few segments side by
            side (`flatten`); or the last state of a GRU.
        segments: Into how many segments `flatten` pools each axis.
        hidden: The width of a dense layer after it; 0 for none.
        activation: That layer's activation.
    """

    kind = "head"

    summary: Summary
    segments: int = 3
    hidden: int = 0
    activation: Activation = "none"

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        value: Parts = ()
        for place, part in enumerate(parts):
            value += self._summarised(builder, f"{name}.{place}", part, scale)
        if builder.dropout:
            whole = builder.whole(f"{name}.all", value)
            value = builder.add(Dropout(f"{name}.dropped", whole, builder.dropout))
        if self.hidden:
            hidden = Dense(self.hidden, self.activation, self.activation != "none")
            value = hidden.build(builder, f"{name}.hidden", value, scale)
        return value

    def _summarised(
        self, builder: Builder, name: str, part: str, scale: float
    ) -> Parts:
        lengths = builder.types[part].shape[1:]
        if not lengths:
            return (part,)
        if self.summary == "flatten":
            segments = tuple(min(each, self.segments) for each in lengths)
            return builder.flat(pooled_to(builder, name, part, segments, "mean"))
        if self.summary == "gru" and len(lengths) == 1:
            steps = (min(lengths[0], _GRU_STEPS),)
            value = pooled_to(builder, name, part, steps, "max")
            return builder.add(GRU(f"{name}.gru", value, scaled(_GRU_WIDTH, scale)))
        value = ()
        if self.summary != "max":
            value += builder.add(GlobalPool(f"{name}.mean", (part,), "mean"))
        if "max" in self.summary:
            value += builder.add(GlobalPool(f"{name}.max", (part,), "max"))
        return value

    def describe(self) -> list[str]:
        return ["head", self.summary]


@dataclass(frozen=True)
class Sound(Cell):
    """The logarithm of a mel spectrogram, or its first cepstral coefficients (MFCCs).

    Attributes:
        bands: The mel bands; 0 to read the samples as they are.
        hop_ms: The time from one frame to the next. A frame is about twice as long.
        cepstrum: Whether it gives a third as many coefficients in place of the bands.
    """

    kind = "sound"

    bands: int
    hop_ms: int
    cepstrum: bool

    def features(
        self, builder: Builder, name: str, parts: Parts, sample_rate: int, level: float
    ) -> Parts:
        """`level` is the root mean square of the data, in its own units."""
        if not self.bands:
            return parts
        samples = builder.types[parts[0]].shape[1]
        hop = max(1, round(sample_rate * self.hop_ms / 1000))
        exponent = min(round(math.log2(1.6 * hop)), int(math.log2(samples)))
        frame = 2 ** max(exponent, 1)
        floor = float(f"{_LOG_FLOOR * frame * level**2:.2g}")
        value = builder.add(PowerSpectrum(f"{name}.spectrum", parts, frame, hop))
        value = builder.add(MelBands(f"{name}.bands", value, self.bands, sample_rate))
        value = builder.add(Log(f"{name}.log", value, floor))
        if self.cepstrum:
            coefficients = math.ceil(self.bands / 3)
            value = builder.add(Cepstrum(f"{name}.cepstrum", value, coefficients))
        return value

    def describe(self) -> list[str]:
        if not self.bands:
            return ["raw samples"]
        title = "MFCC" if self.cepstrum else "log-mel"
        return [title, f"{self.bands} bands", f"every {self.hop_ms} ms"]


@dataclass(frozen=True)
class Augmentation(Cell):
    """How long a network trains, and how each row is varied at random as it does.

    It adds no operation. For sound, it is the features that are varied.

    Attributes:
        epochs: The most passes over the rows that a candidate makes.
        shift: The largest shift, as a share of each axis.
        stretch: The largest change of scale along each axis, as a share.
        warp: How far a series' time bends back and forth, as a share of its length.
        rotation: In degrees: the largest turn of a picture, or the usual turn of a
            series' channels, taken in threes as the axes of a sensor.
        flip: Whether half of the pictures are mirrored left to right.
        gain: The spread of a factor on the whole row.
        offset: The spread of each channel's level, in its standard deviations.
        noise: The spread of the noise on each number, in the same unit.
        mask: The largest part of each axis that is blanked out.
        mixup: The largest share of another row, and of its target, that is mixed in.

    Example:
        >>> Augmentation(shift=0.1, flip=True).times(2).shift
        0.2
    """

    kind = "augmentation"

    epochs: int = 1000
    shift: float = 0.0
    stretch: float = 0.0
    warp: float = 0.0
    rotation: float = 0.0
    flip: bool = False
    gain: float = 0.0
    offset: float = 0.0
    noise: float = 0.0
    mask: float = 0.0
    mixup: float = 0.0

    @property
    def strengths(self) -> dict[str, float]:
        """The genes that are amounts, by name."""
        names = [each.name for each in fields(self) if each.type is float]
        return {name: getattr(self, name) for name in names}

    def times(self, factor: float) -> "Augmentation":
        """With every amount multiplied by that factor. No share passes one half."""
        changes: dict = {}
        for name, amount in self.strengths.items():
            most = 180.0 if name == "rotation" else 0.5
            changes[name] = min(round(amount * factor, 3), most)
        return replace(self, **changes)

    def build(self, builder: Builder, name: str, parts: Parts, scale: float) -> Parts:
        return parts

    def describe(self) -> list[str]:
        lines = [f"{name} {each:g}" for name, each in self.strengths.items() if each]
        if self.flip:
            lines.append("flip")
        return ["augmentation", *(lines or ["none"])]
