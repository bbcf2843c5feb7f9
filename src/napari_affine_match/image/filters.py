"""Resampling, blurring and interpolation of float32 planes."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy import float32, uintp

from ..model import Array, Pair
from .compiling import kernel

TAPS = 8
"""The width of the resampling filter: one vector register, and enough for a step of up to 2."""
SPLINE_VARIANCE = 1 / 3
"""The blur, in square pixels, of ``sample`` on pixels that ``spline_coefficients`` has not prepared."""

_SPLINE_REACH = 6  # the prefilter's taps fall 3.7 times each


@kernel
def _resample(source: Array, starts: Array, weights: Array, line: Array, out: Array) -> None:
    """Filter down the rows, then along them. The tables list the output's rows, then its columns."""
    height, width = source.shape
    for y in range(out.shape[0]):
        for x in range(width):
            line[TAPS + x] = 0
        for tap in range(0, TAPS, 4):
            top = starts[y] + tap
            r0, r1 = uintp(min(max(top, 0), height - 1)), uintp(min(max(top + 1, 0), height - 1))
            r2, r3 = uintp(min(max(top + 2, 0), height - 1)), uintp(min(max(top + 3, 0), height - 1))
            w0, w1, w2, w3 = weights[y, tap], weights[y, tap + 1], weights[y, tap + 2], weights[y, tap + 3]
            for x in range(width):
                line[TAPS + x] += (
                    w0 * source[r0, x] + w1 * source[r1, x] + w2 * source[r2, x] + w3 * source[r3, x]
                )
        for x in range(TAPS):
            line[x], line[TAPS + width + x] = line[TAPS], line[TAPS + width - 1]
        for x in range(out.shape[1]):
            entry = uintp(out.shape[0] + x)
            left = uintp(min(max(starts[entry] + TAPS, 0), width + TAPS))
            total = float32(0)
            for tap in range(TAPS):
                total += weights[entry, tap] * line[left + uintp(tap)]
            out[y, x] = total


@kernel
def _gaussian_taps(first: float, step: float, sigma: float, starts: Array, weights: Array) -> None:
    """Fill the first source pixel and the normalized Gaussian weights of each output pixel."""
    for i in range(starts.size):
        center = first + i * step
        starts[i] = math.floor(center) - TAPS // 2 + 1
        # w(x + 1) = w(x) exp(-(x + 1/2) / sigma^2), and that factor shrinks by exp(-1 / sigma^2) each tap.
        ratio, change = math.exp(-(starts[i] - center + 0.5) / sigma**2), math.exp(-1 / sigma**2)
        weight, total = math.exp(-0.5 * ((starts[i] - center) / sigma) ** 2), 0.0
        for tap in range(TAPS):
            weights[i, tap] = weight if weight > 1e-6 else 0.0
            total += weight
            weight *= ratio
            ratio *= change
        for tap in range(TAPS):
            weights[i, tap] /= total


def resample(planes: Array, shape: tuple[int, int], first: Pair, step: Pair, sigma: Pair) -> Array:
    """Read (channels, rows, cols) at ``first + step * index`` through a Gaussian, repeating the edge."""
    starts, weights = np.empty(sum(shape), np.intp), np.empty((sum(shape), TAPS), float32)
    for axis, part in enumerate((slice(shape[0]), slice(shape[0], None))):
        _gaussian_taps(float(first[axis]), float(step[axis]), float(sigma[axis]), starts[part], weights[part])
    out, line = np.empty((len(planes), *shape), float32), np.empty(planes.shape[2] + 2 * TAPS, float32)
    for plane, target in zip(planes, out, strict=True):
        _resample(plane, starts, weights, line, target)
    return out


@kernel
def _convolve(source: Array, taps: Array, down: int, across: int, padded: Array, out: Array) -> None:
    """Apply a symmetric filter along the direction (down, across), repeating the edge."""
    height, width = source.shape
    reach = taps.size - 1
    stride = width + 2 * reach
    for y in range(height):
        start = uintp(y * stride)
        for x in range(reach):
            padded[start + uintp(x)] = source[y, 0]
            padded[start + uintp(reach + width + x)] = source[y, width - 1]
        for x in range(width):
            padded[start + uintp(reach + x)] = source[y, x]
    for y in range(height):
        for x in range(width):
            out[y, x] = taps[0] * source[y, x]
        for tap in range(1, reach + 1):
            before = uintp(max(y - tap * down, 0) * stride + reach - tap * across)
            after = uintp(min(y + tap * down, height - 1) * stride + reach + tap * across)
            weight = taps[tap]
            for x in range(width):
                out[y, x] += weight * (padded[before + uintp(x)] + padded[after + uintp(x)])


def _along(planes: Array, taps: Array, down: int, across: int) -> Array:
    out = np.empty(planes.shape, float32)
    height, width = planes.shape[-2:]
    padded = np.empty(height * (width + 2 * len(taps)), float32)
    for plane, target in zip(planes.reshape(-1, height, width), out.reshape(-1, height, width), strict=True):
        _convolve(plane, taps, down, across, padded, target)
    return out


@lru_cache(64)
def _half_gaussian(variance: float) -> Array:
    """The center tap and those after it, of a filter with this variance."""
    if variance < 0.4:  # too narrow to sample
        return np.array([1 - variance, variance / 2], float32)
    taps = np.exp(np.arange(int(3 * math.sqrt(variance) + 1.5)) ** 2 / (-2 * variance))
    return (taps / (2 * taps.sum() - taps[0])).astype(float32)


def blur(planes: Array, rows: float, cols: float, cross: float = 0.0) -> Array:
    """Blur the last two axes by the Gaussian of covariance ``[[rows, cross], [cross, cols]]``."""
    slant = min(abs(cross), rows, cols)
    for variance, down, across in (
        (rows - slant, 1, 0),
        (cols - slant, 0, 1),
        (slant, 1, 1 if cross > 0 else -1),
    ):
        if variance > 0.01:
            planes = _along(planes, _half_gaussian(variance), down, across)
    return planes


def spline_coefficients(planes: Array, variance: Pair) -> Array:
    """Prepare planes so that ``sample`` interpolates them, blurred by this variance on each axis."""
    for axis, wanted in enumerate(variance):
        if wanted >= SPLINE_VARIANCE:
            taps = _half_gaussian(wanted - SPLINE_VARIANCE)
        else:
            # Undo the spline's excess blur, [side, 1 - 2 side, side]. Its inverse has the taps pole^|n|.
            side = (SPLINE_VARIANCE - wanted) / 2
            pole = (math.sqrt(1 - 4 * side) - 1 + 2 * side) / (2 * side)
            taps = pole ** np.arange(_SPLINE_REACH + 1, dtype=float32)
            taps /= 2 * taps.sum() - 1
        planes = _along(planes, taps, 1 - axis, axis)
    return planes


@kernel
def _sample(plane: Array, points: Array, out: Array) -> None:
    last_row, last_col = plane.shape[0] - 1, plane.shape[1] - 1
    one, two, three, four = float32(1), float32(2), float32(3), float32(4)
    for i in range(out.size):
        row, col = min(max(points[0, i], 0.0), float(last_row)), min(max(points[1, i], 0.0), float(last_col))
        top, left = int(row), int(col)
        u, v = float32(row - top), float32(col - left)
        c0, c1 = uintp(max(left - 1, 0)), uintp(left)
        c2, c3 = uintp(min(left + 1, last_col)), uintp(min(left + 2, last_col))
        # Six times the B-spline's weights: (1 - v)^3, 4 - 6 v^2 + 3 v^3, and their mirror images.
        s, t = one - u, one - v
        w0, w1, w2, w3 = (
            t * t * t,
            four + three * v * v * (v - two),
            four + three * t * t * (t - two),
            v * v * v,
        )
        down = (s * s * s, four + three * u * u * (u - two), four + three * s * s * (s - two), u * u * u)
        total = float32(0)
        for tap in range(4):
            y = uintp(min(max(top - 1 + tap, 0), last_row))
            total += down[tap] * (
                w0 * plane[y, c0] + w1 * plane[y, c1] + w2 * plane[y, c2] + w3 * plane[y, c3]
            )
        out[i] = total * float32(1 / 36)


def sample(planes: Array, points: Array) -> Array:
    """Evaluate the cubic B-spline on (channels, rows, cols) at (2, N) points, repeating the edge."""
    out, points = np.empty((len(planes), points.shape[1]), float32), np.ascontiguousarray(points, float)
    for plane, target in zip(planes, out, strict=True):
        _sample(plane, points, target)
    return out


def gradient(planes: Array, axis: int | None = None) -> Array:
    """Return central differences down the rows (0), along the columns (1), or both, stacked first."""
    if axis is None:
        return np.array([gradient(planes, 0), gradient(planes, 1)])
    out, flat, step = np.empty(planes.shape, float32), planes.ravel(), 1 if axis else planes.shape[-1]
    np.subtract(flat[2 * step :], flat[: -2 * step], out=out.ravel()[step:-step])
    out.ravel()[step:-step] *= 0.5
    source, target = (planes.swapaxes(-1, -2), out.swapaxes(-1, -2)) if axis else (planes, out)
    target[..., 0, :], target[..., -1, :] = (
        source[..., 1, :] - source[..., 0, :],
        source[..., -1, :] - source[..., -2, :],
    )
    return out
