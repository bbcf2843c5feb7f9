"""The screening kernel: a few robust, inverse-compositional Gauss-Newton steps for each candidate."""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ...fit import BLOCK, eliminate, weighted_gram
from ...model import Array, kernel
from ...verdict import CORRELATION, DETAIL, OURS, SHARED, TELLING, THEIRS, WORK_ROWS, local_agreement

SUPPORT, ROWS, COLS, TEMPLATE = range(4)
"""The rows of a flattened grid: its mask, its offsets and the template."""
APPEARANCE = 2
"""Rows of a design before its motion rows: the template and its Laplacian. All are high-passed, so
that shading does nothing and a cover spoils only its own place."""

_OUTLIER = 1.5  # of the typical squared residual. Looser lets a cover drag the pose; tighter slows the rest
_FIRST_REACH, _GROWTH = 0.7, 1.5  # of the proposing disc: its middle is in place even when its rim is not
_DAMPING = 0.003  # holds still the directions that the template does not determine
_CORRELATED = 0.4  # a place that correlates keeps some weight, or sparse detail would lose to flat noise
_PROGRESS = 0.02  # in agreement: a step that gains less is the last
_ANCHORED = 2  # steps that are always taken, while the weights still favor the anchor's surroundings
_HALF_IN_VIEW = 0.55  # well below this share of a stage's points, agreement is worth little
_LONGEST_STEP = 0.25  # in the change of the linear map


@kernel
def _read(level: Array, valid: Array, to_level: Array, grid: Array, places: Array, work: Array) -> None:
    """Sample a level bilinearly under a 2 x 3 map, into the first two rows of ``work``: patch and seen.

    The places are worked out first, since that loop can be vectorized.
    """
    last_row, last_col = float32(level.shape[0] - 1.001), float32(level.shape[1] - 1.001)
    zero, one, width, size = float32(0), float32(1), np.int32(level.shape[1]), places.size
    a, b, top = to_level[0, 0], to_level[0, 1], to_level[0, 2]
    c, d, left = to_level[1, 0], to_level[1, 1], to_level[1, 2]
    for i in range(size):
        row, col = a * grid[ROWS, i] + b * grid[COLS, i] + top, c * grid[ROWS, i] + d * grid[COLS, i] + left
        inside = min(row, last_row - row, col, last_col - col)
        row, col = min(max(row, zero), last_row), min(max(col, zero), last_col)
        places[i] = np.int32(row) * width + np.int32(col)
        work[1, i] = grid[SUPPORT, i] * min(max(inside + one, zero), one)
        work[2, i], work[3, i] = row - np.floor(row), col - np.floor(col)
    pixels, known, below, beside = level.reshape(-1), valid.reshape(-1), uintp(width), uintp(1)
    for i in range(size):
        at, v = uintp(places[i]), work[3, i]
        upper = pixels[at] + v * (pixels[at + beside] - pixels[at])
        lower = pixels[at + below] + v * (pixels[at + below + beside] - pixels[at + below])
        work[0, i] = upper + work[2, i] * (lower - upper)
    for i in range(size if known.size else 0):
        work[1, i] *= known[uintp(places[i])] * known[uintp(places[i]) + below + beside]


@kernel
def _weigh(work: Array, seen: Array, gain: float, weight: Array) -> None:
    """Weigh each place by its local residual. Without a gain yet, start from the places that correlate."""
    size, tiny = seen.size, float32(1e-14)
    if not gain:  # a robust mean of the local ratios of contrast: sum(w sqrt(ratio)) / sum(w / sqrt(ratio))
        above, below = tiny, tiny
        for i in range(size):
            weight[i] = work[TELLING, i] * (max(work[CORRELATION, i], float32(0)) ** 2 + float32(0.01))
            root = np.sqrt(np.sqrt((work[THEIRS, i] + tiny) / (work[OURS, i] + tiny)))
            above += weight[i] * root
            below += weight[i] / root
        ratio = above / below
    else:
        ratio = float32(gain)
    for i in range(size):  # the local sum of (patch - ratio * template)^2
        work[THEIRS, i] = max(
            work[THEIRS, i] + ratio * (ratio * work[OURS, i] - float32(2) * work[SHARED, i]), tiny
        )
    for _ in range(1 if gain else 3):
        total, weights = tiny, tiny
        for i in range(size):
            total += weight[i] * work[THEIRS, i]
            weights += weight[i]
        typical = float32(_OUTLIER) * total / weights
        for i in range(size):
            share = typical / (typical + work[THEIRS, i])
            local = max(work[CORRELATION, i], float32(0))
            weight[i] = seen[i] * share * (share + float32(_CORRELATED) * local * local)


@kernel
def _regress(design: Array, patch: Array, weight: Array, weighted: Array, normal: Array) -> None:
    """Solve the damped, weighted least squares of a patch on a design, into ``normal``'s last column."""
    count = design.shape[0]
    weighted_gram(design, patch, weight, weighted, normal)
    motion = (normal[APPEARANCE, APPEARANCE] + normal[APPEARANCE + 1, APPEARANCE + 1]) / 2
    for j in range(count):
        normal[j, j] += 1e-9 + (_DAMPING * motion if j >= APPEARANCE - 1 else 1e-5 * normal[j, j])
    eliminate(normal)


@kernel
def screen_steps(
    level: Array,
    valid: Array,
    frame: Array,
    candidates: Array,
    grid: Array,
    design: Array,
    generators: Array,
    stride: int,
    enough: float,
    steps: int,
) -> None:
    """Improve candidates against a level, in place, and give each an agreement.

    ``frame`` holds the level's origin and step; ``generators`` holds the 2 x 3 displacement that each motion
    row of the design stands for. An agreement is lessened where the support in view is less than ``enough``.
    """
    size, count = grid.shape[1], design.shape[0]
    read, work = np.zeros((5, size), float32), np.zeros((WORK_ROWS, size), float32)
    patch, seen, weight, template, detail = read[0], read[1], read[4], grid[TEMPLATE], work[DETAIL]
    places, weighted = np.empty(size, np.uint32), np.empty((2, BLOCK), float32)
    normal, move, to_level = np.empty((count, count + 1)), np.empty((2, 3)), np.empty((2, 3), float32)
    for one in candidates:
        linear, center, sign, gain = one["linear"], one["center"], float32(one["sign"]), 0.0
        reach, anchor_row, anchor_col = one["reach"], float32(one["anchor"][0]), float32(one["anchor"][1])
        one["reach"] = 0
        for step in range(steps + 1):
            for y in range(2):
                to_level[y, 0], to_level[y, 1] = linear[y, 0] / frame[1, y], linear[y, 1] / frame[1, y]
                to_level[y, 2] = (center[y] - frame[0, y]) / frame[1, y]
            _read(level, valid, to_level, grid, places, read)
            total = float32(0)
            for i in range(size):
                patch[i] *= sign
                total += seen[i]
            in_view = min(float(total) / enough, 1.0)
            agreement = local_agreement(template, patch, seen, stride, work)
            agreement *= min(np.sqrt(in_view), (in_view / _HALF_IN_VIEW) ** 2)
            stalled = step > (_ANCHORED if reach else 0) and agreement < one["agreement"] + _PROGRESS
            one["agreement"] = agreement
            if step == steps or stalled:
                break
            _weigh(work, seen, gain, weight)
            if reach:  # trust the anchor's surroundings first, and more of the template each step
                scale = float32(1 / (reach * _FIRST_REACH * _GROWTH**step) ** 2)
                for i in range(size):
                    down, across = grid[ROWS, i] - anchor_row, grid[COLS, i] - anchor_col
                    excess = scale * (down * down + across * across)
                    weight[i] /= float32(1) + excess * excess
            _regress(design, detail, weight, weighted, normal)
            gain, length = normal[0, count], 0.0
            if gain <= 1e-9:
                one["agreement"] = -1
                break
            for y in range(2):
                for x in range(3):
                    move[y, x] = 0
                    for j in range(APPEARANCE, count):
                        move[y, x] += normal[j, count] / gain * generators[j - APPEARANCE, y, x]
                    length += move[y, x] ** 2 if x < 2 else 0.0
            # Compose with the inverse of the move M, as (I - M/2) (I + M/2)^-1 = 2 (I + M/2)^-1 - I.
            # Unlike I - M, this keeps a rotation a rotation.
            half = 0.5 * min(1.0, _LONGEST_STEP / (np.sqrt(length) + 1e-9))
            a, b, c, d = half * move[0, 0], half * move[0, 1], half * move[1, 0], half * move[1, 1]
            twice = 2 / ((1 + a) * (1 + d) - b * c)
            for y in range(2):
                first = twice * (linear[y, 0] * (1 + d) - linear[y, 1] * c)
                second = twice * (linear[y, 1] * (1 + a) - linear[y, 0] * b)
                linear[y, 0], linear[y, 1] = first - linear[y, 0], second - linear[y, 1]
                center[y] -= half * (first * move[0, 2] + second * move[1, 2])
