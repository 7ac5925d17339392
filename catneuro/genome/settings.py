"""The settings that say what a network may be made of."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator

from catneuro.genome.graph import Join, Recipe, Schedule, Slot
from catneuro.ops.activation import Activation
from catneuro.ops.cell import Cell
from catneuro.ops.genes import Gene, Options, Span

MAX_WIDTH = 4096

Probability = Annotated[float, Field(ge=0, le=1)]
Density = Annotated[float, Field(ge=0.05, le=1)]
Width = Annotated[int, Field(ge=1, le=MAX_WIDTH)]


class _Ranges(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        for name in (
            "widths",
            "scales",
            "learning_rates",
            "densities",
            "weight_decays",
            "bin_widths",
            "category_widths",
        ):
            low, high = getattr(self, name, (0, 0))
            if low > high:
                raise ValueError(
                    f"{name} must be [lowest, highest], but is [{low}, {high}]"
                )
        return self


class Recipes(_Ranges):
    """The genes that a blueprint has beside its learning rate."""

    dropouts: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field(
        (0.0, 0.05, 0.1, 0.2),
        min_length=1,
        description="Shares of a dense layer's outputs dropped in training.",
    )
    weight_decays: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.003, 0.2), description="Range of AdamW's decay."
    )
    schedules: tuple[Schedule, ...] = Field(
        ("anneal", "cosine", "plateau"),
        min_length=1,
        description="Schedules of the learning rate.",
    )
    bin_steps: tuple[Width, ...] = Field(
        (1, 2, 4), min_length=1, description="How many bins may be merged into one."
    )
    bin_widths: tuple[Width, Width] = Field(
        (1, 12), description="Range of the width of a binned number's embedding."
    )
    category_widths: tuple[Width, Width] = Field(
        (2, 12), description="Range of the width of a category's embedding."
    )

    def draw(
        self,
        rng: np.random.Generator,
        samples: Sequence[Recipe] = (),
        parent: Recipe | None = None,
    ) -> Recipe:
        """Given a parent, each gene is redrawn with a chance of one in three."""
        genes: dict[str, Gene] = {
            "dropout": Options(self.dropouts),
            "weight_decay": Span(*self.weight_decays),
            "schedule": Options(self.schedules),
            "bin_step": Options(self.bin_steps),
            "bin_width": Span(*self.bin_widths, whole=True),
            "category_width": Span(*self.category_widths, whole=True),
        }
        drawn = {
            name: gene.draw(rng, [getattr(each, name) for each in samples])
            for name, gene in genes.items()
            if parent is None or rng.random() < 1 / 3
        }
        return replace(parent or Recipe(), **drawn)


class SpaceSettings(_Ranges):
    """What a network may be made of."""

    widths: tuple[Width, Width] = Field(
        (12, 80), description="Narrowest and widest dense layer of a module."
    )
    activations: tuple[Activation, ...] = Field(
        ("none", "elu", "relu", "leaky_relu", "tanh", "silu"),
        min_length=1,
        description="Activations of dense layers.",
    )
    bias_probability: Probability = Field(
        0.75, description="Chance that a new dense layer has a bias."
    )
    gate_probability: Probability = Field(
        0.3, description="Chance that a new dense layer is gated."
    )
    norm_probability: Probability = Field(
        0.1, description="Chance that a node added after a dense layer normalises."
    )
    layers: tuple[str, ...] = Field(
        (), description="Layers of your own, each as module:Class or FILE.py:Class."
    )
    layer_probability: Probability = Field(
        0.5, description="Chance that a new layer is one of your own, if you give any."
    )
    scales: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.15, 2.0),
        description=(
            "Range of the factor by which a blueprint's node scales its module's"
            " widths."
        ),
    )
    joins: tuple[Join, ...] = Field(
        ("concatenate", "sum"),
        min_length=1,
        description="Ways in which a blueprint's node may join its sources.",
    )
    concatenate_up_to: Width = Field(
        1024, description="Sources wider than this in all are padded and summed."
    )
    learning_rates: tuple[PositiveFloat, PositiveFloat] = Field(
        (0.002, 0.03), description="Range of learning rates."
    )
    densities: tuple[Density, Density] = Field(
        (1, 1),
        description=(
            "Range of the share of connections that survive training. Thinner networks"
            " are wider."
        ),
    )
    recipes: Recipes | None = Field(
        None, description="Makes genes of dropout, decay, schedule and embeddings."
    )

    @property
    def learning_rate(self) -> Span:
        return Span(*self.learning_rates)

    def density(self, rng: np.random.Generator, samples: Sequence[float] = ()) -> float:
        low, high = self.densities
        return low if low == high else Span(low, high).draw(rng, samples)

    def genes(self, kind: type[Cell], species_count: int) -> dict[str, Gene]:
        if kind is Slot:
            return {
                "species": Options(range(species_count)),
                "scale": Span(*self.scales),
                "join": Options(self.joins),
            }
        return kind.genes(self)
