"""Resampling, blurring and interpolation of float32 planes."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy import float32, uintp

from ..model import Array, Pair, kernel

TAPS = 8
"""The width of the resampling filter: one vector register, and enough for a step of up to 2."""
SPLINE_VARIANCE = 1 / 3
"""The blur, in square pixels, of ``sample`` on pixels that ``spline_coefficients`` has not prepared."""

_SPLINE_REACH = 6  # the prefilter's taps fall 3.7 times each


@kernel
def _gaussian_taps(count: int, first: float, step: float, sigma: float) -> tuple[Array, Array]:
    """Return the first source pixel and the normalized Gaussian weights of each output pixel."""
    starts, weights = np.empty(count, np.intp), np.empty((count, TAPS), float32)
    change = math.exp(-1 / sigma**2)
    for i in range(count):
        center = first + i * step
        starts[i] = math.floor(center) - TAPS // 2 + 1
        # w(x + 1) = w(x) exp(-(x + 1/2) / sigma^2), and that factor shrinks by exp(-1 / sigma^2) each tap.
        ratio = math.exp(-(starts[i] - center + 0.5) / sigma**2)
        weight, total = math.exp(-0.5 * ((starts[i] - center) / sigma) ** 2), 0.0
        for tap in range(TAPS):
            weights[i, tap] = weight if weight > 1e-6 else 0.0
            total += weight
            weight *= ratio
            ratio *= change
        for tap in range(TAPS):
            weights[i, tap] *= float32(1 / total)
    return starts, weights


@kernel
def _resample(planes: Array, rows: int, cols: int, filters: Array) -> Array:
    """Filter down the rows, then along them. ``filters`` has each axis's first place, step and sigma."""
    count, height, width = planes.shape
    tops, down = _gaussian_taps(rows, filters[0, 0], filters[1, 0], filters[2, 0])
    lefts, across = _gaussian_taps(cols, filters[0, 1], filters[1, 1], filters[2, 1])
    out, line = np.empty((count, rows, cols), float32), np.empty(width + 2 * TAPS, float32)
    halves = filters[1, 1] == 2 and lefts[0] >= -TAPS and lefts[-1] <= width
    for k in range(count):
        for y in range(rows):
            for x in range(width):
                line[TAPS + x] = 0
            for tap in range(0, TAPS, 4):
                top, last = tops[y] + tap, height - 1
                r0, r1 = uintp(min(max(top, 0), last)), uintp(min(max(top + 1, 0), last))
                r2, r3 = uintp(min(max(top + 2, 0), last)), uintp(min(max(top + 3, 0), last))
                w0, w1, w2, w3 = down[y, tap], down[y, tap + 1], down[y, tap + 2], down[y, tap + 3]
                for x in range(width):
                    upper = w0 * planes[k, r0, x] + w1 * planes[k, r1, x]
                    line[TAPS + x] += upper + w2 * planes[k, r2, x] + w3 * planes[k, r3, x]
            for x in range(TAPS):
                line[x], line[TAPS + width + x] = line[TAPS], line[TAPS + width - 1]
            if halves:  # all pixels have the same weights, so the loop over them is vectorized
                left = uintp(lefts[0] + TAPS)
                for x in range(cols):
                    total = float32(0)
                    for tap in range(TAPS):
                        total += across[0, tap] * line[left + uintp(2 * x + tap)]
                    out[k, y, x] = total
                continue
            for x in range(cols):
                left, total = uintp(min(max(lefts[x] + TAPS, 0), width + TAPS)), float32(0)
                for tap in range(across.shape[1]):
                    total += across[x, tap] * line[left + uintp(tap)]
                out[k, y, x] = total
    return out


def resample(planes: Array, shape: tuple[int, int], first: Pair, step: Pair, sigma: Pair) -> Array:
    """Read (channels, rows, cols) at ``first + step * index`` through a Gaussian, repeating the edge."""
    return _resample(np.ascontiguousarray(planes, float32), *shape, np.array([first, step, sigma], float))


@kernel
def _convolve(planes: Array, taps: Array, down: int, across: int) -> Array:
    """Apply a symmetric filter along the direction (down, across), repeating the edge.

    Each plane is padded and flattened, so that each pair of taps is one long vector loop.
    """
    count, height, width = planes.shape
    reach = taps.size - 1
    above, beside = reach * down, reach * abs(across)
    stride, out = width + 2 * beside, np.empty(planes.shape, float32)
    padded, total = np.empty((height + 2 * above) * stride, float32), np.empty(height * stride, float32)
    middle, size = above * stride + beside, height * stride - 2 * beside
    for k in range(count):
        for y in range(height + 2 * above):
            start, row = uintp(y * stride), uintp(min(max(y - above, 0), height - 1))
            for x in range(beside):
                padded[start + uintp(x)] = planes[k, row, 0]
                padded[start + uintp(beside + width + x)] = planes[k, row, width - 1]
            for x in range(width):
                padded[start + uintp(beside + x)] = planes[k, row, x]
        for i in range(size):
            total[i] = taps[0] * padded[uintp(middle) + uintp(i)]
        for tap in range(1, reach + 1):
            shift, weight = tap * (down * stride + across), taps[tap]
            # Without the max, LLVM sees an address that falls with each tap, and does not vectorize.
            before, after = uintp(max(middle - shift, 0)), uintp(max(middle + shift, 0))
            for i in range(size):
                total[i] += weight * (padded[before + uintp(i)] + padded[after + uintp(i)])
        for y in range(height):
            for x in range(width):
                out[k, y, x] = total[uintp(y * stride) + uintp(x)]
    return out


def _stacked(planes: Array) -> Array:
    """Return any number of planes as the one type of array that the kernels are compiled for."""
    return np.ascontiguousarray(planes, float32).reshape(-1, *planes.shape[-2:])


@lru_cache(64)
def _half_gaussian(variance: float) -> Array:
    """The center tap and those after it, of a filter with this variance."""
    if variance < 0.4:  # too narrow to sample
        return np.array([1 - variance, variance / 2], float32)
    taps = np.exp(np.arange(int(3 * math.sqrt(variance) + 1.5)) ** 2 / (-2 * variance))
    return (taps / (2 * taps.sum() - taps[0])).astype(float32)


def blur(planes: Array, rows: float, cols: float, cross: float = 0.0) -> Array:
    """Blur the last two axes by the Gaussian of covariance ``[[rows, cross], [cross, cols]]``."""
    slant, out = min(abs(cross), rows, cols), _stacked(planes)
    for variance, down, across in (rows - slant, 1, 0), (cols - slant, 0, 1), (slant, 1, 1 - 2 * (cross < 0)):
        if variance > 0.01:
            out = _convolve(out, _half_gaussian(variance), down, int(across))
    return out.reshape(planes.shape)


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
        planes = _convolve(_stacked(planes), taps, 1 - axis, axis)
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


@kernel
def _differences(planes: Array, axis: int, out: Array) -> None:
    count, height, width = planes.shape
    for k in range(count):
        for y in range(height):
            if axis:
                for x in range(width - 2):
                    out[k, y, x + 1] = float32(0.5) * (planes[k, y, x + 2] - planes[k, y, x])
                out[k, y, 0] = planes[k, y, min(1, width - 1)] - planes[k, y, 0]
                out[k, y, width - 1] = planes[k, y, width - 1] - planes[k, y, max(width - 2, 0)]
            else:
                above, below = uintp(max(y - 1, 0)), uintp(min(y + 1, height - 1))
                share = float32(0.5 if 0 < y < height - 1 else 1)
                for x in range(width):
                    out[k, y, x] = share * (planes[k, below, x] - planes[k, above, x])


def gradient(planes: Array, axis: int | None = None) -> Array:
    """Return central differences down the rows (0), along the columns (1), or both, stacked first."""
    stacked, axes = _stacked(planes), (0, 1) if axis is None else (axis,)
    out = np.empty((len(axes), *stacked.shape), float32)
    for place, each in enumerate(axes):
        _differences(stacked, each, out[place])
    return out.reshape((2, *planes.shape) if axis is None else planes.shape)
