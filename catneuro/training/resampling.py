"""The compiled loops of augmentation. Beyond its edges, a row repeats its edge."""

import numpy as np

from catneuro_base.jit import compiler

_fast = compiler(fastmath=True)

_ZERO = np.float32(0)
_NEXT = np.uint32(1)


@_fast
def resample_series(
    values: np.ndarray,
    amounts: np.ndarray,
    curves: np.ndarray,
    factors: np.ndarray,
    terms: np.ndarray,
) -> np.ndarray:
    """Read each row at steps that are moved by its `amounts` of the `curves`.

    Each channel is then multiplied by its factor, and has its term added.
    """
    count, channels, length = values.shape
    varied = np.empty_like(values)
    last = np.float32(length - 1)
    last_start = np.uint32(length - 2)
    starts = np.empty(length, np.uint32)
    shares = np.empty(length, np.float32)
    for row in range(count):
        for step in range(length):
            shares[step] = step
        for curve in range(len(curves)):
            amount = amounts[row, curve]
            for step in range(length):
                shares[step] += amount * curves[curve, step]
        for step in range(length):
            place = min(max(shares[step], _ZERO), last)
            starts[step] = min(np.uint32(place), last_start)
            shares[step] = place - np.float32(starts[step])
        for channel in range(channels):
            factor = factors[row, channel]
            term = terms[row, channel]
            for step in range(length):
                left = values[row, channel, starts[step]]
                right = values[row, channel, starts[step] + _NEXT]
                value = left + shares[step] * (right - left)
                varied[row, channel, step] = factor * value + term
    return varied


@_fast
def resample_pictures(
    values: np.ndarray, maps: np.ndarray, factors: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """Read each picture bilinearly, through its affine map about the centre.

    Each channel is then multiplied by its factor, and has its term added.
    """
    count, channels, height, width = values.shape
    size = height * width
    flat = values.reshape(count, channels, size)
    varied = np.empty_like(flat)
    bottom = np.float32(height - 1)
    right = np.float32(width - 1)
    last_top = np.float32(max(height - 2, 0))
    last_left = np.float32(max(width - 2, 0))
    below = np.uint32(width if height > 1 else 0)
    beside = np.uint32(1 if width > 1 else 0)
    ys = np.empty(size, np.float32)
    xs = np.empty(size, np.float32)
    for place in range(size):
        ys[place] = place // width - bottom / 2
        xs[place] = place % width - right / 2
    corners = np.empty(size, np.uint32)
    downs = np.empty(size, np.float32)
    acrosses = np.empty(size, np.float32)
    for row in range(count):
        y_by_y, y_by_x, y_shift = maps[row, 0]
        x_by_y, x_by_x, x_shift = maps[row, 1]
        y_shift += bottom * np.float32(0.5)
        x_shift += right * np.float32(0.5)
        for place in range(size):
            y = y_by_y * ys[place] + y_by_x * xs[place] + y_shift
            x = x_by_y * ys[place] + x_by_x * xs[place] + x_shift
            y = min(max(y, _ZERO), bottom)
            x = min(max(x, _ZERO), right)
            top = min(np.floor(y), last_top)
            left = min(np.floor(x), last_left)
            corners[place] = np.uint32(top * np.float32(width) + left)
            downs[place] = y - top
            acrosses[place] = x - left
        for channel in range(channels):
            factor = factors[row, channel]
            term = terms[row, channel]
            for place in range(size):
                corner = corners[place]
                across = acrosses[place]
                upper = flat[row, channel, corner]
                upper += across * (flat[row, channel, corner + beside] - upper)
                lower = flat[row, channel, corner + below]
                lower += across * (flat[row, channel, corner + below + beside] - lower)
                value = upper + downs[place] * (lower - upper)
                varied[row, channel, place] = factor * value + term
    return varied.reshape(values.shape)


@_fast
def turn_sensors(values: np.ndarray, angles: np.ndarray) -> None:
    """Turn every three channels of a row by its angle about each axis, in place."""
    count, channels, length = values.shape
    for row in range(count):
        for axis in range(3):
            cosine = np.cos(angles[row, axis])
            sine = np.sin(angles[row, axis])
            for sensor in range(0, channels, 3):
                first = values[row, sensor + (axis + 1) % 3]
                second = values[row, sensor + (axis + 2) % 3]
                for step in range(length):
                    turned = cosine * first[step] - sine * second[step]
                    second[step] = sine * first[step] + cosine * second[step]
                    first[step] = turned


@_fast
def add_noise(
    rows: np.ndarray, noise: np.ndarray, starts: np.ndarray, amount: np.float32
) -> None:
    """Add to each row the stretch of `noise` at its start, in place."""
    for row in range(len(rows)):
        stretch = noise[starts[row] :]
        for place in range(rows.shape[1]):
            rows[row, place] += amount * stretch[place]


@_fast
def blank(pictures: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> None:
    """Set each picture to zero between its two corners, in place."""
    for row in range(len(pictures)):
        for channel in range(pictures.shape[1]):
            for y in range(starts[row, 0], ends[row, 0]):
                for x in range(starts[row, 1], ends[row, 1]):
                    pictures[row, channel, y, x] = 0
