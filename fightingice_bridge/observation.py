"""Encodes measures as a network's sparse input, which is divided into semantic units.

A slot is one input of the network. A sparse observation has a fixed number of entries,
each a slot and a value. Adding each value to its slot gives the dense observation.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.measures import ABSENT, MEASURE_NAMES

# Bounds on a stored layout, whose look-up tables grow with both.
_MAX_POINT = 10_000
_MAX_POINTS = 2_000


@dataclass(frozen=True)
class Feature:
    """How one measure is encoded for a network. A measure that is ABSENT sets nothing.

    "flags" is a one-hot encoding, with a slot for each point. "bins" also has a slot
    for each point, and interpolates between the two points around the measure. "scalar"
    has one slot, which holds the measure divided by the last point. "bins" and "scalar"
    clip the measure to the range of their points.
    """

    measure: str
    kind: Literal["flags", "bins", "scalar"]
    points: tuple[int, ...]

    @property
    def is_valid(self) -> bool:
        if self.kind not in ("flags", "bins", "scalar"):
            return False
        fewest_points = 1 if self.kind == "flags" else 2
        if len(self.points) < fewest_points:
            return False
        return all(
            isinstance(point, int) and abs(point) <= _MAX_POINT for point in self.points
        )

    @property
    def entry_count(self) -> int:
        return 2 if self.kind == "bins" else 1

    @property
    def width(self) -> int:
        return 1 if self.kind == "scalar" else len(self.points)

    def entries(self, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each entry's slots and values, for these values of the measure."""
        points = np.array(self.points)
        if self.kind == "scalar":
            scaled = values.clip(points[0], points[-1]) / points[-1]
            return [(np.zeros_like(values), scaled)]
        if self.kind == "flags":
            matches = values[:, None] == points
            return [(matches.argmax(1), matches.any(1))]
        position = np.interp(values, points, np.arange(len(points)))
        below = np.minimum(position.astype(int), len(points) - 2)
        fraction = position - below
        return [(below, 1 - fraction), (below + 1, fraction)]


class Unit(NamedTuple):
    """A semantic unit: a named group of related inputs."""

    name: str
    width: int  # slots
    entries: int


class Encoder(NamedTuple):
    """A layout as look-up tables for compiled code.

    An entry's measure, clipped to its range, picks one of `slots` and `values`.
    """

    # (entries, 4): measure, lowest, highest, position of 0 in the tables
    ranges: np.ndarray
    slots: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Layout:
    """The features of each semantic unit.

    Every policy table and model stores its layout, so it still works after the default
    layout has changed.
    """

    features: dict[str, tuple[Feature, ...]]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a layout from what `dataclasses.asdict` gave, and check it."""
        features = {}
        for unit, listed in fields["features"].items():
            features[unit] = tuple(
                Feature(each["measure"], each["kind"], tuple(each["points"]))
                for each in listed
            )
        every = list(chain.from_iterable(features.values()))
        unknown = {feature.measure for feature in every} - set(MEASURE_NAMES)
        if unknown:
            raise GameError(
                f"The observation reads {', '.join(sorted(unknown))}, which needs a"
                " newer CATNeuro."
            )
        points = sum(len(feature.points) for feature in every)
        is_valid = all(feature.is_valid for feature in every)
        if not is_valid or not 0 < points <= _MAX_POINTS:
            raise GameError("The stored description of the observation is damaged.")
        return cls(features)

    @cached_property
    def units(self) -> tuple[Unit, ...]:
        return tuple(
            Unit(
                name,
                sum(each.width for each in listed),
                sum(each.entry_count for each in listed),
            )
            for name, listed in self.features.items()
        )

    @property
    def width(self) -> int:
        return sum(unit.width for unit in self.units)

    @property
    def entries(self) -> int:
        return sum(unit.entries for unit in self.units)

    @cached_property
    def encoder(self) -> Encoder:
        ranges = []
        slots = []
        values = []
        first_slot = 0
        size = 0
        for feature in chain.from_iterable(self.features.values()):
            measure = MEASURE_NAMES.index(feature.measure)
            lowest = min(feature.points) - 1
            highest = max(feature.points) + 1
            possible = np.arange(lowest, highest + 1)
            for entry_slots, entry_values in feature.entries(possible):
                ranges.append((measure, lowest, highest, size + 1 - lowest))
                slots.append(np.append(first_slot, first_slot + entry_slots))
                values.append(np.append(0.0, entry_values))  # for ABSENT
                size += len(entry_slots) + 1
            first_slot += feature.width
        return Encoder(
            np.array(ranges, np.int32),
            np.concatenate(slots).astype(np.int16),
            np.concatenate(values).astype("f4"),
        )


@compiler(_nrt=False)
def encode(
    measures: np.ndarray, encoder: Encoder, slots: np.ndarray, values: np.ndarray
) -> None:
    """Write one observation, from the measures in the order of MEASURE_NAMES."""
    for entry in range(len(encoder.ranges)):
        value = measures[np.uint32(encoder.ranges[entry, 0])]
        lowest = encoder.ranges[entry, 1]
        highest = encoder.ranges[entry, 2]
        clipped = lowest - 1 if value == ABSENT else min(max(value, lowest), highest)
        position = np.uint32(encoder.ranges[entry, 3] + clipped)
        slots[entry] = encoder.slots[position]
        values[entry] = encoder.values[position]


@compiler()
def densify(slots: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """Turn sparse observations into a dense array of shape (rows, width)."""
    dense = np.zeros((len(slots), width), np.float32)
    for row in range(len(slots)):
        for entry in range(slots.shape[1]):
            dense[row, slots[row, entry]] += values[row, entry]
    return dense
