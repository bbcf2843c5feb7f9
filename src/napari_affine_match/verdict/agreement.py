"""How well two patches agree in their finest detail, place by place.

Patches are padded and flattened (see ``flatten``), so that each pass is one long vector loop.
"""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ..model import Array, kernel

PAD = 2
WORK_ROWS = 8
CORRELATION, TELLING, DETAIL, OURS, THEIRS, SHARED, OWN_DETAIL = range(7)
"""What ``local_agreement`` leaves in its scratch rows: the local correlation, how much each place tells, the
high-passed patch, the local sums of the template's squares, the patch's and their products, and the
high-passed template."""

# Template detail weaker than this share of its average counts for less: it may be only noise.
_FAINT = 0.05


def flatten(planes: Array) -> Array:
    """Pad the last two axes with zeros and flatten them. The stride is then their width plus ``PAD``."""
    *leading, height, width = planes.shape
    stride = width + PAD
    flat = np.zeros((*leading, (height + 2 * PAD) * stride), float32)
    unflatten(flat, height, width)[...] = planes
    return flat


def unflatten(flat: Array, height: int, width: int) -> Array:
    """Return the view of a flattened array that leaves its padding out."""
    stride = width + PAD
    return flat.reshape(*flat.shape[:-1], height + 2 * PAD, stride)[..., PAD:-PAD, :width]


@kernel
def window(work: Array, row: int, stride: int) -> None:
    """Replace one row of the scratch array by its weighted sums over 5 x 5, using the last row."""
    start, one, line = uintp(PAD * stride), uintp(1), uintp(stride)
    count, at, spare = work.shape[1] - 2 * PAD * stride, uintp(row), uintp(work.shape[0] - 1)
    for source, target, step in ((at, spare, one), (spare, at, line)):
        for n in range(count):
            i = start + uintp(n)
            near = work[source, i - step] + work[source, i + step]
            far = work[source, i - step - step] + work[source, i + step + step]
            work[target, i] = float32(0.3) * work[source, i] + float32(0.24) * near + float32(0.11) * far


@kernel
def high_pass(work: Array, stride: int) -> Array:
    """Return flattened images less their local means. The last two rows are their support, and scratch."""
    images, support = work[:-2].copy(), work.shape[0] - 2
    for row in range(support):
        for i in range(work.shape[1]):
            work[row, i] *= work[support, i]
    for row in range(support + 1):
        window(work, row, stride)
    for row in range(support):
        for i in range(work.shape[1]):
            images[row, i] -= work[row, i] / (work[support, i] + float32(1e-6))
    return images


@kernel
def local_agreement(template: Array, patch: Array, seen: Array, stride: int, work: Array) -> float:
    """Return the mean Fisher z of local, high-passed correlation, where the patch is seen."""
    size = patch.size
    for i in range(size):
        work[0, i], work[1, i], work[2, i] = seen[i], seen[i] * template[i], seen[i] * patch[i]
    for row in range(3):
        window(work, row, stride)
    total, count = float32(0), float32(1e-6)
    for i in range(size):
        share = float32(1) / (work[0, i] + float32(1e-6))
        ours, theirs = template[i] - work[1, i] * share, patch[i] - work[2, i] * share
        work[OWN_DETAIL, i], work[DETAIL, i], work[OURS, i] = ours, theirs, seen[i] * ours * ours
        work[THEIRS, i], work[SHARED, i] = seen[i] * theirs * theirs, seen[i] * ours * theirs
        total += work[OURS, i]
        count += seen[i]
    for row in range(OURS, SHARED + 1):
        window(work, row, stride)
    faint = float32(_FAINT) * total / count + float32(1e-12)
    total, weights = float32(0), float32(1e-6)
    for i in range(size):
        r = work[SHARED, i] / np.sqrt(work[OURS, i] * work[THEIRS, i] + float32(1e-24))
        weight = seen[i] * work[OURS, i] / (work[OURS, i] + faint)
        work[CORRELATION, i], work[TELLING, i] = r, weight
        total += weight * r / (float32(1) - float32(0.5) * r * r)  # atanh, but finite at 1
        weights += weight
    return float(total / weights)
