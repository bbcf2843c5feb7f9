"""What two unlike pictures of one place share: where their edges lie, and which way they run.

Features are computed at twice a grid's resolution and pooled onto it. Each is taken relative to its
surroundings and scaled to an even contrast, so that neither brightness nor one strong edge decides.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy import float32

from ...image import gradient, kernel
from ...model import Array

ORIENTATION, ENERGY, DETAIL = slice(2), 2, slice(3, None)
"""The planes: the edges' doubled angle as a vector, their log strength, and each color's own fine detail."""

# Standard deviations, in grid pixels, of the surroundings that are subtracted. Wider keeps what survives
# a misalignment; narrower leaves more independent points.
_ORIENTATION_REACH, _ENERGY_REACH, _DETAIL_REACH = 6.0, 2.5, 1.5
_CONTRAST_REACH = 3.0  # and of the window in which contrast is made even
# A gradient is compared with these shares of the energy near it and of the picture's. Less amplifies noise.
_NEAR_FLOOR, _WHOLE_FLOOR = 0.05, 0.001
_LOG_FLOOR = 0.02  # the same for the energy, before its log
_EVEN_FLOOR = 0.25  # the same for a feature's contrast
_PLACES = 16  # a side, in which agreement is judged apart
_FLAT = 1e-10  # squared gradients of pixels of unit range: less is rounding error


@kernel
def _add_tensor(picture: Array, tensor: Array) -> None:
    """Add the square of the complex Scharr gradient, and its modulus, to three planes."""
    height, width = picture.shape
    middle, side = float32(10 / 32), float32(3 / 32)
    for y in range(height):
        above, here, below = picture[max(y - 1, 0)], picture[y], picture[min(y + 1, height - 1)]
        real, imaginary, energy = tensor[0, y], tensor[1, y], tensor[2, y]
        for x in range(width - 2):
            falling, rising = below[x + 2] - above[x], below[x] - above[x + 2]
            down = middle * (below[x + 1] - above[x + 1]) + side * (falling + rising)
            across = middle * (here[x + 2] - here[x]) + side * (falling - rising)
            real[x + 1] += down * down - across * across
            imaginary[x + 1] += float32(2) * down * across
            energy[x + 1] += down * down + across * across
        energy[0], energy[width - 1] = energy[1], energy[width - 2]


@kernel
def _tensors(pictures: Array, tensors: Array) -> None:
    for n in range(pictures.shape[1]):
        for color in range(pictures.shape[0]):
            _add_tensor(pictures[color, n], tensors[n])


@kernel
def _normalize(tensors: Array, floors: Array) -> None:
    """Divide the squared gradient by its modulus plus a floor, which is at half the resolution."""
    for n in range(tensors.shape[0]):
        for y in range(tensors.shape[2]):
            real, imaginary, energy = tensors[n, 0, y], tensors[n, 1, y], tensors[n, 2, y]
            floor = floors[n, y // 2]
            for x in range(floor.size):
                energy[2 * x] += floor[x]
                energy[2 * x + 1] += floor[x]
            for x in range(energy.size):
                share = float32(1) / energy[x]
                real[x] *= share
                imaginary[x] *= share


@kernel
def _pool(planes: Array, which: int, line: Array, out: Array) -> None:
    """Halve plane ``which`` of each (count, planes, rows, cols) through the filter [1 3 3 1] / 8."""
    height, width = planes.shape[2], planes.shape[3]
    three = float32(3)
    for n in range(out.shape[0]):
        plane = planes[n, which]
        for y in range(out.shape[1]):
            a, b = plane[max(2 * y - 1, 0)], plane[2 * y]
            c, d = plane[2 * y + 1], plane[min(2 * y + 2, height - 1)]
            for x in range(width):
                line[x + 1] = a[x] + d[x] + three * (b[x] + c[x])
            line[0], line[width + 1] = line[1], line[width]
            row = out[n, y]
            for x in range(row.size):
                row[x] = (
                    line[2 * x] + line[2 * x + 3] + three * (line[2 * x + 1] + line[2 * x + 2])
                ) / float32(64)


def _pooled(planes: Array, which: int, out: Array) -> Array:
    _pool(planes, which, np.empty(planes.shape[3] + 2, float32), out)
    return out


@lru_cache(256)
def _cosines(size: int, reach: float) -> Array:
    """Return the (size, few) ``C`` for which ``C @ C.T`` is a Gaussian blur with mirrored ends."""
    frequencies = np.arange(min(math.ceil(size / reach) + 1, size)) * math.pi / size
    gains = np.exp(-((frequencies * reach) ** 2) / 4) * np.sqrt((1 + (frequencies > 0)) / size)
    return (np.cos(np.outer(np.arange(size) + 0.5, frequencies)) * gains).astype(float32)


def smoothed(planes: Array, reach: float) -> Array:
    """Blur the last two axes by a Gaussian of this standard deviation. The wider it is, the less it costs."""
    rows, cols = planes.shape[-2:]
    down, across = _cosines(rows, reach), _cosines(cols, reach)
    spectrum = down.T @ (planes.reshape(-1, cols) @ across).reshape(-1, rows, across.shape[1])
    return ((down @ spectrum).reshape(-1, across.shape[1]) @ across.T).reshape(planes.shape)


def _mean(planes: Array) -> Array:
    flat = planes.reshape(*planes.shape[:-2], 1, -1)
    return flat @ np.full((flat.shape[-1], 1), 1 / flat.shape[-1], float32)  # far quicker than mean()


def _stand_out(planes: Array, reach: float, seen: Array | None) -> None:
    """Subtract the surroundings from the (parts, count, rows, cols) of one feature, and even its contrast."""
    if seen is None:
        planes -= smoothed(planes, reach)
    else:
        planes -= smoothed(planes * seen, reach) / (smoothed(seen, reach) + float32(0.02))
        planes *= seen
    contrast = smoothed(np.einsum("p...,p...->...", planes, planes), _CONTRAST_REACH)
    contrast += _EVEN_FLOOR * _mean(contrast) + _FLAT
    planes /= np.sqrt(np.abs(contrast, out=contrast), out=contrast)


def features(pictures: Array, seen: Array | None = None, only_orientation: bool = False) -> Array:
    """Return the (features, count, rows, cols) structure of (colors, count, 2 rows, 2 cols) pictures.

    ``seen`` is (count, rows, cols): how much of each grid point is data. Features are zero where none is.
    """
    colors, count, height, width = pictures.shape
    out = np.empty((3 if only_orientation else 3 + colors, count, height // 2, width // 2), float32)
    tensors = np.zeros((count, 3, height, width), float32)
    _tensors(pictures, tensors)
    energy = _pooled(tensors, 2, out[ENERGY])
    whole = _mean(energy) + float32(_FLAT)
    near = np.abs(smoothed(energy, _CONTRAST_REACH))
    _normalize(tensors, _NEAR_FLOOR * (energy + near) + _WHOLE_FLOOR * whole)
    for part in range(2):
        _pooled(tensors, part, out[part])
    seen = None if seen is None or seen.min() >= 1 else seen
    _stand_out(out[ORIENTATION], _ORIENTATION_REACH, seen)
    if only_orientation:
        return out[ORIENTATION]
    np.log(energy / whole + _LOG_FLOOR, out=energy)
    _stand_out(energy[None], _ENERGY_REACH, seen)
    for color in range(colors):
        detail = _pooled(pictures[color, :, None], 0, out[DETAIL][color])
        detail -= _mean(detail) if seen is None else _mean(detail * seen) / (_mean(seen) + _FLAT)
        _stand_out(detail[None], _DETAIL_REACH, seen)
    return out


def independence(planes: Array) -> Array:
    """Return how many independent points each point of (features, rows, cols) is worth, about 1 on average.

    Along one long edge the orientation hardly varies, and any other edge can be lined up with it.
    """
    down, across = gradient(planes[ORIENTATION])
    pairs = (down, down), (across, across), (down, across), (planes[ORIENTATION],) * 2
    first, second, cross, contrast = smoothed(np.array([(a * b).sum(0) for a, b in pairs]), _CONTRAST_REACH)
    points = np.sqrt(np.maximum(first * second - cross**2, 0)) / (np.abs(contrast) + _EVEN_FLOOR**2)
    return points / (points.mean() + float32(_FLAT))


def spread(ours: Array, theirs: Array) -> Array:
    """Return the share of the template over which the orientations of each of some patches agree with it."""
    products = (ours[ORIENTATION, None] * theirs[ORIENTATION]).sum(0)
    local = smoothed(products, math.sqrt(ours[0].size) / _PLACES)
    return (np.maximum(_mean(local), 0) ** 2 / (_mean(local**2) + _FLAT)).ravel()
