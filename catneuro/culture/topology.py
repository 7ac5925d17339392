"""Social networks, which say who each individual's neighbours are.

Every network is regular, symmetric and connected, at any size.
"""

import numpy as np
from numpy.typing import NDArray

from catneuro.culture.errors import CultureError, unknown

# Steps (rows, columns) on a torus. Each stands for two neighbours, one either way.
_STEPS = {
    "ring": [(0, 1)],
    "square": [(0, 1), (1, 0)],
    "hexagonal": [(0, 1), (1, 0), (1, 1)],
    "octagonal": [(0, 1), (1, 0), (1, 1), (1, -1)],
    "hexadecagonal": [(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0), (2, 2), (2, -2)],
}
TOPOLOGIES = (*_STEPS, "global")


def grid_width(size: int) -> int:
    """Individuals in a row when a population is laid out as a grid."""
    return round(size**0.5)


def neighbours(size: int, topology: str = "hexagonal") -> NDArray[np.uint32]:
    """Row i lists the neighbours of individual i.

    A population too small for its topology is fully connected.
    """
    if topology not in TOPOLOGIES:
        raise unknown("topology", topology, TOPOLOGIES)
    if size < 2:
        raise CultureError(
            f"A social network needs at least 2 individuals, not {size}."
        )
    everyone = np.arange(size)[:, None]
    width = grid_width(size)
    if topology == "global" or size <= 2 * len(_STEPS[topology]) + 1:
        offsets = np.arange(1, size)
    elif topology == "hexagonal" and size % 2 == width % 2 == 0 and width >= 4:
        # The published honeycomb, whose odd columns sit half a cell higher. It closes
        # only at even sizes.
        diagonal = np.where(everyone % 2 == 0, width, -width)
        is_diagonal = np.array([0, 0, 0, 0, 1, 1])
        offsets = np.array([1, -1, width, -width, 1, -1]) + diagonal * is_diagonal
    else:
        # On a small torus steps coincide or wrap round; the nearest unused ones take
        # their place.
        wanted = [rows * width + columns for rows, columns in _STEPS[topology]]
        preferred = dict.fromkeys([*wanted, *range(1, size)])
        usable = [step for step in preferred if 0 < 2 * step < size]
        offsets = np.outer(usable[: len(wanted)], [1, -1]).ravel()
    return ((everyone + offsets) % size).astype(np.uint32)
