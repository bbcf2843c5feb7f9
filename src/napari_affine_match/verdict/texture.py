"""Whether two patches share their texture, and not only their edges.

Any two edges can be lined up, so agreement across one says little. Here the gradients are whitened
by the template's own, place by place, so that what varies along an edge counts as much as the edge.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import float32, uintp

from ..model import Array, kernel
from .agreement import (
    DETAIL,
    OURS,
    OWN_DETAIL,
    PAD,
    TELLING,
    THEIRS,
    WORK_ROWS,
    flatten,
    local_agreement,
    unflatten,
    window,
)

_ROWS = 10
_WHITE = 4.0  # white noise's squared gradient over its variance
_ROUNDNESS = 0.02  # of the gradient energy, added in all directions so that a perfect edge still counts


@kernel
def _texture(details: Array, seen: Array, stride: int, work: Array) -> tuple[float, float, float]:
    one, line, two = uintp(1), uintp(stride), float32(2)
    for first, image in ((0, details[OWN_DETAIL]), (3, details[DETAIL])):
        for n in range(seen.size - stride - 1):
            at, below = uintp(n), uintp(n) + line
            root = min(seen[at], seen[at + one], seen[below], seen[below + one])
            work[first, at] = root * (image[below + one] - image[at])
            work[first + 1, at] = root * (image[below] - image[at + one])
    for i in range(seen.size):
        a, b, c, d = work[0, i], work[1, i], work[3, i], work[4, i]
        work[6, i], work[7, i], work[8, i] = a * c, b * d, a * d + b * c
    for first in (0, 3):
        for i in range(seen.size):
            a, b = work[first, i], work[first + 1, i]
            work[first, i], work[first + 1, i], work[first + 2, i] = a * a, b * b, a * b
    for row in range(9):
        window(work, row, stride)
    correlation = telling = float32(0)
    freedom = weights = tiny = float32(1e-14)
    for i in range(seen.size):
        scale = float32(1) / (work[0, i] + work[1, i] + float32(1e-20))
        p, q = work[1, i] * scale + float32(_ROUNDNESS), work[0, i] * scale + float32(_ROUNDNESS)
        s = work[2, i] * scale
        own = p * work[0, i] + q * work[1, i] - two * s * work[2, i]
        other = p * work[3, i] + q * work[4, i] - two * s * work[5, i]
        r = (p * work[6, i] + q * work[7, i] - s * work[8, i]) / np.sqrt(max(own * other, float32(1e-28)))
        # Independent points come with variation in both directions, which the determinant measures.
        ours, theirs = float32(1) / (details[OURS, i] + tiny), float32(1) / (details[THEIRS, i] + tiny)
        p, q = ours * work[0, i] + theirs * work[3, i], ours * work[1, i] + theirs * work[4, i]
        s = ours * work[2, i] + theirs * work[5, i]
        free = details[TELLING, i] * min(np.sqrt(max(p * q - s * s, float32(0))), float32(_WHITE))
        z = r / (float32(1) - float32(0.8) * r * r)  # like atanh, but 5 at 1
        correlation += details[TELLING, i] * r
        telling += free * z
        freedom += free
        weights += details[TELLING, i]
        work[9, i] = details[TELLING, i] * max(r, float32(0)) ** 2
    return (
        float(correlation / weights),
        float(telling / freedom),
        float(freedom / _WHITE),
    )


class Texture(NamedTuple):
    """How two patches' finest detail agrees."""

    correlation: float
    """The mean local correlation."""
    z: float
    """Its mean Fisher z, with each place weighted by its independent points."""
    points: float
    """Those points: one a pixel for white noise, and few for smooth patches and straight edges."""
    support: Array
    """(rows, cols): where they agree."""


def texture_agreement(ours: Array, theirs: Array, seen: Array) -> Texture:
    """Compare two (rows, cols) patches where they are seen."""
    flat, (rows, cols) = flatten(np.array([ours, theirs, seen])), seen.shape
    work = np.zeros((WORK_ROWS + _ROWS, flat.shape[1]), float32)
    local_agreement(flat[0], flat[1], flat[2], cols + PAD, work[:WORK_ROWS])
    correlation, z, count = _texture(work[:WORK_ROWS], flat[2], cols + PAD, work[WORK_ROWS:])
    return Texture(correlation, z, count, unflatten(work[-1], rows, cols))
