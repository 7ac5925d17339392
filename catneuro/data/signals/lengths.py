"""Bringing series and clips of different lengths to one length, and filling gaps."""

import math
from collections.abc import Sequence

import numpy as np

LONGEST_CLIP_S = 10.0
_WHOLE_CLIPS = 0.95


def filled(series: np.ndarray) -> np.ndarray:
    """(channels, time) with each NaN on the line between its neighbours.

    A channel that has no value at all becomes zeros.
    """
    gaps = np.isnan(series)
    if not gaps.any():
        return series
    series = np.where(gaps, 0, series)
    steps = np.arange(series.shape[1])
    for channel, gap in zip(series, gaps, strict=True):
        if not gap.all():
            channel[gap] = np.interp(steps[gap], steps[~gap], channel[~gap])
    return series


def without_padding(series: np.ndarray) -> np.ndarray:
    """(channels, time) without the steps at its end that are NaN in every channel."""
    present = np.flatnonzero(~np.isnan(series).all(0))
    return series[:, : present[-1] + 1] if len(present) else series[:, :0]


def stretched(series: np.ndarray, length: int) -> np.ndarray:
    """(channels, time) interpolated to that many steps."""
    if series.shape[1] == length:
        return series
    steps = np.arange(series.shape[1])
    places = np.linspace(0, steps[-1], length)
    return np.array([np.interp(places, steps, channel) for channel in series])


def clip_length(
    samples: Sequence[float], sample_rate: int, seconds: float | None
) -> int:
    """The length for clips that have so many samples each."""
    if seconds:
        return max(2, round(seconds * sample_rate))
    usual = np.quantile(samples, _WHOLE_CLIPS, method="higher")
    return max(2, math.ceil(min(usual, LONGEST_CLIP_S * sample_rate)))


def fitted_clip(clip: np.ndarray, length: int) -> np.ndarray:
    """(channels, samples) centred in silence, or cut to its loudest stretch."""
    missing = length - clip.shape[1]
    if missing >= 0:
        return np.pad(clip, ((0, 0), (missing // 2, missing - missing // 2)))
    energy = np.cumsum(np.square(clip, dtype=float).sum(0))
    energy = np.concatenate([[0.0], energy])
    loudness = energy[length:] - energy[:-length]
    # Of the stretches that hold nearly all of a short sound, the middle one centres it.
    loudest = np.flatnonzero(loudness >= 0.99 * loudness.max())
    start = loudest[len(loudest) // 2]
    return clip[:, start : start + length]
