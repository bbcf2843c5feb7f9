"""What two unlike pictures of one place share: where their edges lie, and which way they run.

Features are computed at twice a grid's resolution and pooled onto it. Each is taken relative to its
surroundings and scaled to an even contrast, so that neither brightness nor one strong edge decides.
The kernels run a plane's rows together, since one long loop is far quicker than many short ones.
"""

from __future__ import annotations

import math

import numpy as np
from numpy import float32, intp, uintp

from ...image import gradient
from ...model import Array, kernel

ORIENTATION, ENERGY, DETAIL = slice(2), 2, slice(3, None)
"""The planes: the edges' doubled angle as a vector, their strength, and each color's own fine detail."""

# The ``_smooth`` reaches of the surroundings that are subtracted from the orientation, the energy and the
# detail. Wider keeps what survives a misalignment; narrower leaves more independent points.
_WIDE, _NEAR, _FINE = intp(4), intp(2), intp(1)
# A gradient is compared with these shares of the energy near it and of the picture's. Less amplifies noise.
_NEAR_FLOOR, _WHOLE_FLOOR = float32(0.05), float32(0.001)
_ENERGY_FLOOR = float32(0.02)  # the same for the energy, before it is compressed
_EVEN_FLOOR = float32(0.25)  # the same for a feature's contrast
_COARSE = float32(0.85)  # the share of the local mean that is taken off before the gradient is
_FLAT = float32(1e-10)  # squared gradients of pixels of unit range: less is rounding error


@kernel
def _five_taps(flat: Array, stride: int, out: Array) -> None:
    a, b, c, d, e = flat, flat[stride:], flat[2 * stride :], flat[3 * stride :], flat[4 * stride :]
    for i in range(e.size):
        out[i] = (a[i] + e[i] + float32(2) * (b[i] + d[i]) + float32(3) * c[i]) / float32(9)


@kernel
def _smooth(flat: Array, cols: int, reach: int) -> Array:
    """Blur a flattened plane, mirrored at its edges, by [1 2 3 2 1] and by the same taps ``reach`` apart."""
    rows, pad = flat.size // cols, 2 + 2 * reach
    width, out = cols + 2 * pad, np.empty(flat.size, float32)
    one, two = np.empty((rows + 2 * pad) * width, float32), np.empty((rows + 2 * pad) * width, float32)
    for y in range(rows + 2 * pad):
        row = max(min(max(y - pad, pad - 1 - y), 2 * rows + pad - 1 - y, rows - 1), 0)
        source, target = uintp(row * cols), uintp(y * cols)
        for x in range(uintp(cols)):
            one[target + x] = flat[source + x]
    _five_taps(one[: (rows + 2 * pad) * cols], cols, two)
    _five_taps(two[: (rows + 4 * reach) * cols], reach * cols, out)
    for y in range(rows):
        source, target = uintp(y * cols), uintp(y * width + pad)
        for x in range(uintp(cols)):
            one[target + x] = out[source + x]
    for x in range(pad):
        inner = min(x, cols - 1)
        for y in range(rows):
            one[uintp(y * width + pad - 1 - x)] = out[uintp(y * cols + inner)]
            one[uintp(y * width + pad + cols + x)] = out[uintp(y * cols + cols - 1 - inner)]
    _five_taps(one[: rows * width], intp(1), two)
    _five_taps(two[: rows * width - 4], reach, one)
    for y in range(rows):
        source, target = uintp(y * width), uintp(y * cols)
        for x in range(uintp(cols)):
            out[target + x] = one[source + x]
    return out


@kernel
def _mean(flat: Array) -> float32:
    """Return the mean, in single precision."""
    total = float32(0)
    for i in range(flat.size):
        total += flat[i]
    return total / float32(flat.size)


@kernel
def _add_tensor(picture: Array, width: int, tensor: Array) -> None:
    """Add the square of a flattened picture's complex Scharr gradient, and its modulus, to three planes."""
    above, here, below = picture, picture[width:], picture[2 * width :]
    real, imaginary, energy = tensor[0, width + 1 :], tensor[1, width + 1 :], tensor[2, width + 1 :]
    middle, side = float32(10 / 32), float32(3 / 32)
    for x in range(below.size - 2):
        falling, rising = below[x + 2] - above[x], below[x] - above[x + 2]
        down = middle * (below[x + 1] - above[x + 1]) + side * (falling + rising)
        across = middle * (here[x + 2] - here[x]) + side * (falling - rising)
        real[x] += down * down - across * across
        imaginary[x] += float32(2) * down * across
        energy[x] += down * down + across * across


@kernel
def _repeat_border(flat: Array, width: int) -> None:
    for start in range(0, flat.size, width):
        flat[start], flat[start + width - 1] = flat[start + 1], flat[start + width - 2]
    for x in range(width):
        flat[x], flat[flat.size - 1 - x] = flat[width + x], flat[flat.size - 1 - width - x]


@kernel
def _pool(flat: Array, width: int, out: Array) -> None:
    """Halve a flattened plane through the filter [1 3 3 1] / 8, repeating its edge."""
    height, three, rows = flat.size // width, float32(3), np.empty(2 * out.size + 2, float32)
    rows[0] = rows[-1] = 0
    for y in range(0, height, 2):
        a, b, c = uintp(max(y - 1, 0) * width), uintp(y * width), uintp((y + 1) * width)
        d, first = uintp(min(y + 2, height - 1) * width), uintp(y // 2 * width + 1)
        for x in range(uintp(width)):
            rows[first + x] = (flat[a + x] + flat[d + x] + three * (flat[b + x] + flat[c + x])) / float32(64)
    for i in range(out.size):
        out[i] = rows[2 * i] + rows[2 * i + 3] + three * (rows[2 * i + 1] + rows[2 * i + 2])
    for start in range(0, out.size, width // 2):  # each row's ends took a sample of the neighboring rows
        out[start] += rows[2 * start + 1] - rows[2 * start]
        out[start + width // 2 - 1] += rows[2 * start + width] - rows[2 * start + width + 1]


@kernel
def _take_off_mean(fine: Array, cols: int, pooled: Array) -> None:
    """Take most of its local mean off a flattened plane, given that plane pooled."""
    mean, rows = _smooth(pooled, cols, _FINE), pooled.size // cols
    line, near, far = np.empty(cols + 2, float32), float32(0.75), float32(0.25)
    for y in range(2 * rows):
        own, other = mean[y // 2 * cols :], mean[min(max(y // 2 - 1 + y % 2 * 2, 0), rows - 1) * cols :]
        for x in range(cols):
            line[x + 1] = _COARSE * (near * own[x] + far * other[x])
        line[0], line[-1], out = line[1], line[-2], fine[2 * y * cols :]
        for x in range(cols):
            out[2 * x] -= near * line[x + 1] + far * line[x]
            out[2 * x + 1] -= near * line[x + 1] + far * line[x + 2]


@kernel
def _stand_out(planes: Array, seen: Array, cols: int, reach: int) -> None:
    """Subtract the surroundings from the flattened planes of one feature, and even its contrast."""
    squares, is_whole = np.zeros(seen.size, float32), _mean(seen) >= 1
    weight = seen if is_whole else _smooth(seen, cols, reach)
    for part in range(len(planes)):
        plane = planes[part]
        level = _mean(plane)
        for i in range(plane.size):
            plane[i] = (plane[i] - level) * seen[i]
        around = _smooth(plane, cols, reach)
        for i in range(plane.size):
            plane[i] -= seen[i] * around[i] / max(weight[i], float32(0.02))
            squares[i] += plane[i] * plane[i]
    contrast, floor = _smooth(squares, cols, _NEAR), _EVEN_FLOOR * _mean(squares) + _FLAT
    for part in range(len(planes)):
        plane = planes[part]
        for i in range(plane.size):
            plane[i] /= math.sqrt(abs(contrast[i]) + floor)


@kernel
def describe(picture: Array, seen: Array, cols: int, band_pass: bool, out: Array) -> None:
    """Fill the (features, points) structure of a (colors, 4 points) picture, or as many planes as fit.

    With ``band_pass``, which overwrites the picture, coarser content counts little. That tells a true pose
    from a chance one better, and places it less precisely under noise.
    """
    energy = np.empty(seen.size, float32)
    tensor = np.zeros((3, picture.shape[1]), float32)
    for color in range(len(picture)):
        detail = out[ENERGY + 1 + color] if len(out) > ENERGY + 1 + color else energy
        _pool(picture[color], 2 * cols, detail)
        if band_pass:
            _take_off_mean(picture[color], cols, detail)
        _add_tensor(picture[color], 2 * cols, tensor)
    for part in range(3):
        _repeat_border(tensor[part], 2 * cols)
    _pool(tensor[2], 2 * cols, energy)
    floor, whole = _smooth(energy, cols, _NEAR), _mean(energy) + _FLAT
    for i in range(floor.size):
        floor[i] = _NEAR_FLOOR * (energy[i] + abs(floor[i])) + _WHOLE_FLOOR * whole
    real, imaginary, modulus = tensor[0], tensor[1], tensor[2]
    for y in range(2 * seen.size // cols):
        fine, coarse = modulus[2 * y * cols :], floor[y // 2 * cols :]
        for x in range(cols):
            fine[2 * x] += coarse[x]
            fine[2 * x + 1] += coarse[x]
    for i in range(real.size):
        share = float32(1) / modulus[i]
        real[i] *= share
        imaginary[i] *= share
    for part in range(2):
        _pool(tensor[part], 2 * cols, out[part])
    _stand_out(out[:ENERGY], seen, cols, _WIDE)
    for part in range(ENERGY, len(out)):
        plane = out[part]
        if part == ENERGY:
            for i in range(plane.size):  # the eighth root: nearly a log, and far quicker
                plane[i] = math.sqrt(math.sqrt(math.sqrt(abs(energy[i]) / whole + _ENERGY_FLOOR)))
        _stand_out(out[part : part + 1], seen, cols, _NEAR if part == ENERGY else _FINE)


def features(picture: Array, seen: Array) -> Array:
    """Return the (features, rows, cols) structure of a (colors, 2 rows, 2 cols) picture.

    ``seen`` is (rows, cols): how much of each grid point is data. Features are zero where none is.
    """
    out = np.empty((DETAIL.start + len(picture), seen.size), float32)
    describe(picture.reshape(len(picture), -1), seen.astype(float32).ravel(), seen.shape[1], False, out)
    return out.reshape(-1, *seen.shape)


def independence(planes: Array) -> Array:
    """Return the weight of each point of (features, rows, cols): the root of its worth in independent points.

    Along one long edge the orientation hardly varies, and any other edge can be lined up with it.
    """
    down, across = gradient(planes[ORIENTATION])
    pairs = (down, down), (across, across), (down, across), (planes[ORIENTATION],) * 2
    first, second, cross, contrast = (
        _smooth((a * b).sum(0).ravel(), planes.shape[2], _NEAR) for a, b in pairs
    )
    points = np.sqrt(np.maximum(first * second - cross**2, 0)) / (np.abs(contrast) + _EVEN_FLOOR**2)
    return np.sqrt(points / (points.mean() + _FLAT)).reshape(planes.shape[1:])
