"""How much is to be gained by evaluating a candidate, given its forecasts."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import erfcx

from catneuro.search.warping import Warp

_DRAWS = 128
_MARGIN = 0.6  # from the front's worst to the reference point, in spans of the front
_TIE_BREAK = 1e-9  # among candidates that gain nothing, the nearest miss is best


def log_expected_improvement(
    best: float, means: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """The logarithm of the expected fall below `best`, up to a constant.

    It stays finite where the improvement itself would round to 0.
    """
    shortfall = ((means - best) / deviations).clip(-30, 1e4)
    tail = shortfall * math.sqrt(math.pi / 2) * erfcx(shortfall / math.sqrt(2))
    deviations = np.maximum(deviations, (best - means) / 30)
    return np.log(deviations) - shortfall**2 / 2 + np.log1p(-tail)


def reference_point(front: np.ndarray) -> np.ndarray:
    """The worst value of each aim that is still of interest beside this front."""
    return front.max(0) + _MARGIN * np.ptp(front, axis=0)


class HypervolumeGain:
    """The expected growth of the volume that a Pareto front dominates.

    The volume is measured along random rays from a reference point, which works for
    any number of aims (Golovin and Zhang's hypervolume scalarisation). Each ray is
    paired with one draw from the forecasts.

    Args:
        front: A row of aims for each point of the front.
        warps: For each aim, how its forecast's targets relate to its values.
        rng: Draws the rays.
    """

    def __init__(
        self, front: np.ndarray, warps: Sequence[Warp], rng: np.random.Generator
    ) -> None:
        self._warps = warps
        best = front.min(0)
        typical = np.array([warp.values_of(np.zeros(())) for warp in warps])
        # A front of one point has no extent, so the typical result gives the scale.
        span = np.maximum(reference_point(front) - best, 0.2 * np.abs(typical - best))
        span[span == 0] = 1.0
        self._reference = best + span
        rays, self._draws = rng.normal(size=(2, len(warps), _DRAWS))
        self._rays = np.abs(rays) / np.linalg.norm(rays, axis=0) * span[:, None]
        self._reached = self._reach(front.T[:, :, None]).max(0).clip(0)

    def log_gain(self, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """The logarithm of each gain. Both arrays are (aims, candidates)."""
        targets = means[:, :, None] + deviations[:, :, None] * self._draws[:, None]
        pairs = zip(self._warps, targets, strict=True)
        aims = np.array([warp.values_of(each) for warp, each in pairs])
        further = self._reach(aims) - self._reached
        gains = further.clip(0) @ self._reached ** (len(aims) - 1)
        nearest_miss = (-further).min(1).clip(0)
        return np.log(gains + _TIE_BREAK / (1 + nearest_miss))

    def _reach(self, aims: np.ndarray) -> np.ndarray:
        """How far each point reaches along each ray, from (aims, points, rays)."""
        room = self._reference[:, None, None] - aims
        return (room / self._rays[:, None]).min(0)
