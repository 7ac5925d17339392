"""What a network for signals may be made of: the values of every cell's genes."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, PositiveFloat

from catneuro.genome.graph import Reduction, Stage
from catneuro.genome.settings import Recipes, SpaceSettings, Width
from catneuro.network.values import Shape
from catneuro.ops.activation import Activation
from catneuro.ops.cell import Cell
from catneuro.ops.genes import Gene, Ladder, Options, Span, flag
from catneuro.ops.signal_cells import (
    Augmentation,
    Convolution,
    ConvolutionForm,
    Head,
    Sound,
    Summary,
)

Variation = Literal[
    "shift",
    "stretch",
    "warp",
    "rotation",
    "flip",
    "gain",
    "offset",
    "noise",
    "mask",
    "mixup",
]

_VARIATION_GENES: dict[Variation, Gene] = {
    "shift": Ladder((0.0, 0.02, 0.05, 0.1, 0.2)),
    "stretch": Ladder((0.0, 0.05, 0.1, 0.2, 0.3)),
    "warp": Ladder((0.0, 0.015, 0.03, 0.06)),
    "rotation": Ladder((0.0, 5.0, 10.0, 20.0, 40.0)),
    "flip": flag(0.3),
    "gain": Ladder((0.0, 0.05, 0.1, 0.2, 0.4)),
    "offset": Ladder((0.0, 0.05, 0.1, 0.2, 0.4)),
    "noise": Ladder((0.0, 0.03, 0.1, 0.3)),
    "mask": Ladder((0.0, 0.1, 0.2, 0.35)),
    "mixup": Ladder((0.0, 0.15, 0.4)),
}
_SERIES_KERNELS = (3, 5, 7, 9, 13, 19, 29)
_PICTURE_KERNELS = (3, 5)
_HEAD_ODDS = {"mean": 4, "max": 4, "mean and max": 2, "flatten": 3, "gru": 0.4}


def _odd(kernels: tuple[int, ...]) -> tuple[int, ...]:
    if any(each % 2 == 0 for each in kernels):
        raise ValueError(f"kernels must be odd, but are {list(kernels)}")
    return tuple(sorted(kernels))


class SignalSpaceSettings(SpaceSettings):
    """What a network for signals may be made of.

    Example:
        >>> SignalSpaceSettings().fitted((1, 28, 28), is_sound=False).kernels
        (3, 5)
    """

    widths: tuple[Width, Width] = Field(
        (8, 32), description="Range of a layer's channels, before it is widened to fit."
    )
    activations: tuple[Activation, ...] = Field(
        ("silu", "relu"),
        min_length=1,
        description="Activations of convolutions. Default: only relu for a device.",
    )
    learning_rates: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.008, 0.08), description="Range of learning rates."
    )
    scales: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.3, 3.0), description="Range of a stage's factor on its module's widths."
    )
    recipes: Recipes | None = Field(
        Recipes(
            dropouts=(0.0, 0.1, 0.25),
            weight_decays=(0.001, 0.1),
            schedules=("anneal",),
            bin_steps=(1,),
            bin_widths=(4, 4),
            category_widths=(4, 4),
        ),
        description="Makes genes of dropout, decay and schedule.",
    )
    kernels: Annotated[tuple[Width, ...], AfterValidator(_odd)] = Field(
        (), description="Odd lengths of kernels. Default: 3 to 29, or 3 and 5 in 2-D."
    )
    heads: tuple[Summary, ...] = Field(
        get_args(Summary), min_length=1, description="Ways to sum up all positions."
    )
    augmentations: tuple[Variation, ...] | None = Field(
        None, description="Ways to vary the rows. Default: all that suit the data."
    )
    bands: tuple[Annotated[int, Field(ge=0, le=256)], ...] = Field(
        (), description="Numbers of mel bands for sound; 0 stands for raw samples."
    )

    def fitted(self, shape: Shape, is_sound: bool, is_long: bool = False) -> Self:
        """With the settings that depend on the data filled in, unless they were given.

        A series that `is_long` may be read as sound, or as it is.
        """
        is_picture = len(shape) == 3
        unsuited = {"warp"} if is_picture else {"flip"}
        if not is_picture and (is_sound or is_long or shape[0] % 3):
            unsuited.add("rotation")
        wanted = self.augmentations
        if wanted is None:
            wanted = get_args(Variation)
        bands: tuple[int, ...] = ()
        if is_sound:
            bands = self.bands or (16, 30, 40)
        elif is_long:
            bands = self.bands or (0, 30)
        heads = tuple(each for each in self.heads if each != "gru" or not is_picture)
        kernels = _PICTURE_KERNELS if is_picture else _SERIES_KERNELS
        changes = {
            "kernels": self.kernels or kernels,
            "heads": heads or ("mean",),
            "augmentations": tuple(each for each in wanted if each not in unsuited),
            "bands": tuple(sorted(bands)),
        }
        return self.model_copy(update=changes)

    def genes(self, kind: type[Cell], species_count: int) -> dict[str, Gene]:
        if kind is Stage:
            return {
                "species": Options(range(species_count)),
                "scale": Span(*self.scales),
                "stride": Ladder((1, 2, 4)),
                "reduction": Options(get_args(Reduction), (3, 3, 1)),
                "dilation": Options((1, 2, 4), (4, 2, 1)),
                "residual": flag(0.3),
            }
        if kind is Convolution:
            return {
                "form": Options(get_args(ConvolutionForm), (2, 5, 1, 1)),
                "width": Span(*self.widths, whole=True),
                "kernel": Ladder(self.kernels),
                "multiplier": Ladder((1, 2, 4, 8)),
                "activation": Options(self.activations),
                "inner_activation": flag(0.5),
            }
        if kind is Head:
            return {
                "summary": Options(self.heads, [_HEAD_ODDS[h] for h in self.heads]),
                "segments": Ladder((2, 3, 4, 6, 10, 16)),
                "hidden": Options((0, 8, 12, 24), (4, 1, 1, 1)),
                "activation": Options(("none", self.activations[0])),
            }
        if kind is Sound:
            return {
                "bands": Ladder(self.bands),
                "hop_ms": Ladder((10, 20)),
                "cepstrum": flag(0.5),
            }
        if kind is Augmentation:
            genes: dict[str, Gene] = {"epochs": Ladder((30, 100, 300, 1000))}
            for name in self.augmentations or ():
                genes[name] = _VARIATION_GENES[name]
            return genes
        return super().genes(kind, species_count)
