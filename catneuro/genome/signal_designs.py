"""The standard designs from which a search on signals starts."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from catneuro.genome.graph import Edge, Graph, Recipe, Reduction, Stage
from catneuro.genome.signal_genes import SignalSpaceSettings
from catneuro.genome.signal_lowering import (
    AUGMENTATION_NODE,
    HEAD_NODE,
    SOUND_NODE,
    SignalLowering,
)
from catneuro.network.values import Shape
from catneuro.ops.cell import Cell
from catneuro.ops.signal_cells import Augmentation, Convolution, Head, Sound, Summary

# The species of modules, by what they start as.
_FULL, _FILTER_FIRST, _SEPARABLE, _LONG, _OTHER = range(5)

_WIDTH = 16
_LEARNING_RATE = 0.03
_WEIGHT_DECAY = 0.005
_BOTTLENECK = 12
_MANY_OUTPUTS = 20
_LIGHT_AUGMENTATION = 0.4
# About how many positions along each axis reach the head.
_LAST_SERIES_LENGTH = 7
_LAST_PICTURE_LENGTH = 3.5
_USUAL_AMOUNTS = {
    "shift": 0.1,
    "stretch": 0.15,
    "warp": 0.015,
    "rotation": 10.0,
    "gain": 0.1,
    "offset": 0.15,
}
_HEAVY_AMOUNTS = {
    "shift": 0.15,
    "stretch": 0.2,
    "warp": 0.03,
    "rotation": 15.0,
    "gain": 0.2,
    "offset": 0.2,
    "noise": 0.1,
    "mask": 0.2,
    "mixup": 0.4,
}


class _Design(NamedTuple):
    """A first module and then several of another species, each wider than the last.

    A `late` design keeps its first stage at full length, and ends twice as long.
    """

    first: int
    rest: int
    depth: int
    reduction: Reduction
    summary: Summary
    late: bool = False
    growth: float = 2.0
    residual: bool = False
    dilated: bool = False


_DESIGNS = (
    _Design(_FULL, _SEPARABLE, 4, "stride", "mean"),
    _Design(_FILTER_FIRST, _SEPARABLE, 4, "stride", "max", late=True, growth=1.2),
    _Design(_FULL, _LONG, 4, "max", "mean"),
    _Design(_FILTER_FIRST, _OTHER, 5, "stride", "mean", True, 1.0, residual=True),
    _Design(_FULL, _FULL, 3, "max", "flatten", growth=1.3),
    _Design(_FULL, _LONG, 3, "max", "mean and max", True, 1.0, dilated=True),
    _Design(_OTHER, _LONG, 4, "max", "max", late=True, growth=1.3),
    _Design(_FULL, _SEPARABLE, 5, "max", "mean", True, 1.6, residual=True),
)


def _nearest(values: Sequence[Any], wanted: float) -> Any:
    return min(values, key=lambda each: abs(each - wanted))


def _within(bounds: tuple[float, float], value: float) -> float:
    return min(max(value, bounds[0]), bounds[1])


def edges_between(pairs: Iterable[tuple[int, int]]) -> tuple[Edge, ...]:
    """An edge's number follows from its ends, so that all blueprints' edges align."""
    edges = {Edge((a + b) * (a + b + 1) // 2 + b, a, b) for a, b in pairs}
    return tuple(sorted(edges, key=lambda each: each.innovation))


def path_of(
    sound: Cell | None, augmentation: Cell, stages: Sequence[Cell], head: Cell
) -> Graph:
    """A blueprint in which each cell feeds the next."""
    cells = {SOUND_NODE: sound} if sound else {}
    cells[AUGMENTATION_NODE] = augmentation
    cells.update(enumerate(stages, HEAD_NODE + 1))
    cells[HEAD_NODE] = head
    return Graph(1, cells, edges_between(itertools.pairwise([0, *cells, 1])))


def _allowed(space: SignalSpaceSettings, amounts: Mapping[str, Any]) -> Augmentation:
    names = amounts.keys() & set(space.augmentations or ())
    return Augmentation(**{name: amounts[name] for name in names})


def usual_augmentation(space: SignalSpaceSettings) -> Augmentation:
    """Moderate amounts of the variations that help on most data."""
    return _allowed(space, _USUAL_AMOUNTS)


def heavy_augmentation(space: SignalSpaceSettings) -> Augmentation:
    """What helps a network that would else learn its few examples by heart."""
    return _allowed(space, _HEAVY_AMOUNTS)


def _strides(design: _Design, lengths: Shape) -> list[int]:
    last = _LAST_SERIES_LENGTH if len(lengths) == 1 else _LAST_PICTURE_LENGTH
    halvings = max(0, math.floor(math.log2(max(lengths) / last)))
    if design.late and halvings > 2:
        halvings -= 1
    places = list(range(design.depth - 1))
    if design.reduction == "stride":
        places.append(design.depth - 1)
        if design.late and halvings < design.depth:
            del places[0]
    strides = [1] * design.depth
    for place in itertools.islice(itertools.cycle(places), halvings):
        strides[place] *= 2
    return strides


class Designs:
    """The first modules and blueprints for one kind of data.

    Args:
        space: The settings, fitted to the data.
        lowering: Knows the shapes of a row and of the output.
        species_count: How many species of modules there are.
        most_stages: How many stages a blueprint has room for.
    """

    def __init__(
        self,
        space: SignalSpaceSettings,
        lowering: SignalLowering,
        species_count: int,
        most_stages: int,
    ) -> None:
        self._space = space
        self._shape = lowering.inputs[0].shape
        self._sample_rate = lowering.sample_rate
        self._outputs = lowering.outputs
        self._species_count = species_count
        self._most_stages = most_stages

    def cell(self, species: int, place: int) -> Cell:
        """The one cell of the first module at that place in a species' population."""
        space = self._space
        width = round(_within(space.widths, _WIDTH))
        if space.layers and species == _OTHER % self._species_count:
            from catneuro.ops.user_layer import Layer  # it imports PyTorch

            return Layer(space.layers[place % len(space.layers)], width)
        is_series = len(self._shape) == 2
        kernels = (7, 7, 9, 13, 5) if is_series else (3, 5, 3, 3, 5)
        kernel = _nearest(space.kernels, kernels[species % len(kernels)])
        cell = Convolution("separable", width, kernel, 1, space.activations[0])
        if species == _FULL:
            return replace(cell, form="full")
        if species == _FILTER_FIRST:
            channels = _WIDTH if space.bands else self._shape[0]
            filters = _nearest((1, 2, 4, 8), 16 / channels)
            return replace(cell, multiplier=filters, inner_activation=False)
        return replace(cell, inner_activation=species == _SEPARABLE)

    def _sound(self, place: int) -> Sound | None:
        bands = self._space.bands
        if not bands:
            return None
        if bands[0] == 0 and place % 3 == 2:
            return Sound(0, 20, cepstrum=False)
        if place % 4 == 3:
            return Sound(_nearest(bands, 16), 20, cepstrum=False)
        return Sound(_nearest(bands, 30), 20, cepstrum=True)

    def _lengths(self, sound: Sound | None) -> Shape:
        if sound is None or not sound.bands:
            return self._shape[1:]
        frames = 1000 * self._shape[1] / self._sample_rate / sound.hop_ms
        return (math.ceil(frames),)

    def _stages(self, design: _Design, lengths: Shape) -> list[Stage]:
        scales = np.geomspace(1, design.growth, design.depth) / design.growth**0.5
        stages = []
        for place, stride in enumerate(_strides(design, lengths)):
            species = design.rest if place else design.first
            stage = Stage(
                species % self._species_count,
                scale=_within(self._space.scales, round(float(scales[place]), 2)),
                stride=stride,
                reduction=design.reduction,
                dilation=2 if design.dilated and place else 1,
                residual=design.residual,
            )
            stages.append(stage)
        return stages[: self._most_stages]

    def blueprint(self, place: int) -> Graph:
        """The designs in turn: first with the usual augmentation, then with less."""
        space = self._space
        turn, number = divmod(place, len(_DESIGNS))
        design = _DESIGNS[number]
        strength = _LIGHT_AUGMENTATION * (number % 3 > 0) if turn else 1
        augmentation = usual_augmentation(space).times(strength)
        if "flip" in (space.augmentations or ()) and turn and number % 4 > 1:
            augmentation = replace(augmentation, flip=True)
        sound = self._sound(place + turn)
        summary = design.summary if design.summary in space.heads else space.heads[0]
        # With many outputs, the last layer would take most of the weights.
        hidden = _BOTTLENECK if self._outputs >= _MANY_OUTPUTS and number % 2 else 0
        stages = self._stages(design, self._lengths(sound))
        recipe = None
        if space.recipes:
            recipe = Recipe(
                dropout=min(space.recipes.dropouts),
                weight_decay=_within(space.recipes.weight_decays, _WEIGHT_DECAY),
                schedule=space.recipes.schedules[0],
            )
        return replace(
            path_of(sound, augmentation, stages, Head(summary, hidden=hidden)),
            learning_rate=_within(space.learning_rates, _LEARNING_RATE),
            recipe=recipe,
        )
