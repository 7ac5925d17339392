"""Standardising rows of series or pictures, and varying them at random."""

import functools

import numpy as np

from catneuro.data.rows import Rows
from catneuro.ops.signal_cells import Augmentation
from catneuro.training.resampling import (
    add_noise,
    blank,
    resample_pictures,
    resample_series,
    turn_sensors,
)

_NOISE_TABLE = 1 << 16
_MASKED_SHARE = 0.5
_EVEN_SPREAD = 3**0.5  # times the standard deviation is an even distribution's reach

# The columns of a row's random numbers. The channels' offsets follow them.
_SHIFT = slice(0, 2)
_STRETCH = slice(2, 4)
_BENDS = slice(4, 7)
_ANGLES = slice(7, 10)
_MASK_PLACE = slice(10, 12)
_FLIP, _GAIN, _OFFSET, _NOISE, _MASK, _MIXUP, _CHANNELS = range(12, 19)


@functools.cache
def _noise(size: int) -> np.ndarray:
    """Noise is cut from one table, since drawing it would take longer than training."""
    return np.random.default_rng(0).standard_normal(_NOISE_TABLE + size, np.float32)


class Augmenter:
    """Makes the float32 rows that a network trains on.

    A row's variation depends only on how many rows came before it, and not on how they
    were divided among the calls.

    Args:
        genes: The amounts of variation.
        means: What standardising takes off each channel.
        scales: What it then divides each channel by.
        rng: The source of the variations.

    Example:
        >>> ones = np.ones(2, np.float32)
        >>> augmenter = Augmenter(Augmentation(), ones, ones, np.random.default_rng(0))
        >>> augmenter(np.full((1, 2, 2), 3), Rows.of(np.empty((1, 0))), 1).dense
        array([[2., 2., 2., 2.]], dtype=float32)
    """

    def __init__(
        self,
        genes: Augmentation,
        means: np.ndarray,
        scales: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._genes = genes
        self._means = means
        self._scales = scales
        self._rng = rng

    def __call__(self, values: np.ndarray, labels: Rows, batch_size: int) -> Rows:
        """Whole batches of raw `values`, varied, with the targets of `labels`."""
        genes = self._genes
        count, channels = values.shape[:2]
        draws = self._rng.uniform(-1, 1, (count, _CHANNELS + channels))
        draws = draws.astype(np.float32)
        values = values.astype(np.float32)
        if values.ndim == 3:
            varied = self._series(values, draws)
        else:
            varied = self._pictures(values, draws)
        if genes.mask:
            self._mask(varied, draws)
        flat = varied.reshape(count, -1)
        if genes.noise:
            starts = (np.abs(draws[:, _NOISE]) * (_NOISE_TABLE - 1)).astype(np.int64)
            add_noise(flat, _noise(flat.shape[1]), starts, np.float32(genes.noise))
        targets = labels.targets
        if genes.mixup:
            shares = np.float32(genes.mixup) * draws[:, _MIXUP, None] ** 2
            flat = _mixed(flat, shares, batch_size)
            targets = _mixed(targets, shares, batch_size)
        return Rows.of(flat, targets)._replace(sample_weight=labels.sample_weight)

    def _levels(self, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row and channel, the factor and the term that follow resampling."""
        genes = self._genes
        gains = np.exp(genes.gain * _EVEN_SPREAD * draws[:, _GAIN, None])
        factors = gains / self._scales
        offsets = (draws[:, _OFFSET, None] + draws[:, _CHANNELS:]) / 2**0.5
        terms = genes.offset * _EVEN_SPREAD * offsets - factors * self._means
        return factors.astype(np.float32), terms.astype(np.float32)

    def _shifts(self, draws: np.ndarray, lengths: tuple[int, ...]) -> np.ndarray:
        """Whole steps, since interpolation would blur what changes fast."""
        shares = self._genes.shift * draws[:, _SHIFT][:, : len(lengths)]
        return np.rint(shares * np.array(lengths, np.float32))

    def _series(self, values: np.ndarray, draws: np.ndarray) -> np.ndarray:
        genes = self._genes
        length = values.shape[2]
        if genes.rotation:
            reach = np.float32(np.radians(genes.rotation) * _EVEN_SPREAD)
            turn_sensors(values, reach * draws[:, _ANGLES])
        steps = np.arange(length, dtype=np.float32)
        waves = [np.sin(np.pi * turns * steps / length) / turns for turns in (1, 2, 3)]
        curves = np.array([np.ones(length), steps - (length - 1) / 2, *waves], "f4")
        amounts = np.hstack(
            [
                self._shifts(draws, (length,)),
                np.expm1(genes.stretch * draws[:, _STRETCH][:, :1]),
                genes.warp * length * draws[:, _BENDS],
            ]
        )
        return resample_series(values, amounts, curves, *self._levels(draws))

    def _pictures(self, values: np.ndarray, draws: np.ndarray) -> np.ndarray:
        genes = self._genes
        angles = np.float32(np.radians(genes.rotation)) * draws[:, _ANGLES][:, 0]
        zooms = np.exp(genes.stretch * draws[:, _STRETCH])
        if genes.flip:
            zooms[:, 1] *= np.where(draws[:, _FLIP] < 0, -1, 1)
        maps = np.empty((len(values), 2, 3), np.float32)
        maps[:, 0, 0] = zooms[:, 0] * np.cos(angles)
        maps[:, 0, 1] = zooms[:, 0] * np.sin(angles)
        maps[:, 1, 0] = zooms[:, 1] * -np.sin(angles)
        maps[:, 1, 1] = zooms[:, 1] * np.cos(angles)
        maps[:, :, 2] = self._shifts(draws, values.shape[2:])
        return resample_pictures(values, maps, *self._levels(draws))

    def _mask(self, varied: np.ndarray, draws: np.ndarray) -> None:
        """Set a stretch of a series, or a patch of a picture, to the mean."""
        pictures = varied if varied.ndim == 4 else varied[:, :, None]
        lengths = np.array(pictures.shape[2:])
        chances = (draws[:, _MASK, None] + 1) / 2
        shares = self._genes.mask * (1 - chances / _MASKED_SHARE).clip(0)
        sizes = np.ceil(shares * lengths).astype(np.int64)
        places = (draws[:, _MASK_PLACE] + 1) / 2
        starts = np.rint(places * (lengths - sizes)).astype(np.int64)
        blank(pictures, starts, starts + sizes)


def _mixed(rows: np.ndarray, shares: np.ndarray, batch_size: int) -> np.ndarray:
    """Each row with its share of its neighbour in the batch."""
    batches = rows.reshape(-1, batch_size, rows.shape[1])
    mixed = np.roll(batches, 1, axis=1).reshape(rows.shape)
    mixed -= rows
    mixed *= shares
    mixed += rows
    return mixed
