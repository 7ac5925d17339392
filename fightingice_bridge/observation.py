"""From measures to a network's sparse input, cut into semantic units.

An observation has a fixed number of entries, each a slot and a value. The dense form
has their sums in the slots.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from catneuro_base.jit import compiler
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.measures import ABSENT, MEASURE_NAMES


@dataclass(frozen=True)
class Feature:
    """How one measure is shown to a network. A measure that is ABSENT sets nothing.

    `flags` has a slot per point, set when the measure equals it. `bins` has a slot per
    point, and shares 1 between the two points around the measure. `scalar` has one
    slot, the measure over its last point. The last two kinds clip the measure to the
    range of their points.
    """

    measure: str
    kind: Literal["flags", "bins", "scalar"]
    points: tuple[int, ...]

    @property
    def width(self) -> int:
        return 1 if self.kind == "scalar" else len(self.points)

    def entries(self, values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The slot and the value of each entry, for every given value of the measure."""
        points = np.array(self.points)
        if self.kind == "scalar":
            return [
                (np.zeros_like(values), values.clip(points[0], points[-1]) / points[-1])
            ]
        if self.kind == "flags":
            matches = values[:, None] == points
            return [(matches.argmax(1), matches.any(1))]
        position = np.interp(values, points, np.arange(len(points)))
        below = np.minimum(position.astype(int), len(points) - 2)
        return [(below, 1 - (position - below)), (below + 1, position - below)]


class Unit(NamedTuple):
    name: str
    width: int  # slots
    entries: int


class Encoder(NamedTuple):
    """A layout as look-up tables: an entry's measure, clipped to its range, picks one
    of `slots` and `values`.
    """

    # (entries, 4): measure, lowest, highest, position of 0 in the tables
    ranges: np.ndarray
    slots: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Layout:
    """The features of each semantic unit.

    It is stored with every table and model, which so outlive the defaults.
    """

    features: dict[str, tuple[Feature, ...]]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        features = {
            unit: tuple(
                Feature(each["measure"], each["kind"], tuple(each["points"]))
                for each in listed
            )
            for unit, listed in fields["features"].items()
        }
        unknown = {
            feature.measure for listed in features.values() for feature in listed
        } - set(MEASURE_NAMES)
        if unknown:
            raise GameError(
                f"The observation reads {', '.join(sorted(unknown))}, which needs a"
                " newer CATNeuro."
            )
        return cls(features)

    @cached_property
    def units(self) -> tuple[Unit, ...]:
        return tuple(
            Unit(
                name,
                sum(each.width for each in listed),
                sum(1 + (each.kind == "bins") for each in listed),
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
        first_slot = size = 0
        for feature in (
            feature for listed in self.features.values() for feature in listed
        ):
            lowest = min(feature.points) - 1
            highest = max(feature.points) + 1
            for entry_slots, entry_values in feature.entries(
                np.arange(lowest, highest + 1)
            ):
                ranges.append(
                    (
                        MEASURE_NAMES.index(feature.measure),
                        lowest,
                        highest,
                        size + 1 - lowest,
                    )
                )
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
        clipped = (
            lowest - 1
            if value == ABSENT
            else min(max(value, lowest), encoder.ranges[entry, 2])
        )
        position = np.uint32(encoder.ranges[entry, 3] + clipped)
        slots[entry] = encoder.slots[position]
        values[entry] = encoder.values[position]


@compiler()
def densify(slots: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    dense = np.zeros((len(slots), width), np.float32)
    for row in range(len(slots)):
        for entry in range(slots.shape[1]):
            dense[row, slots[row, entry]] += values[row, entry]
    return dense
