"""The screening kernel: a few robust, inverse-compositional Gauss-Newton steps for each candidate."""

from __future__ import annotations

import numpy as np
from numpy import float32, uintp

from ...fit import weighted_gram
from ...image import kernel
from ...model import Array
from ...verdict import CORRELATION, DETAIL, OURS, SHARED, TELLING, THEIRS, local_agreement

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
def _read(
    level: Array, valid: Array, to_level: Array, offsets: Array, support: Array, patch: Array, seen: Array
) -> None:
    """Sample a level bilinearly under a 2 x 3 map."""
    last_row, last_col = float32(level.shape[0] - 1.001), float32(level.shape[1] - 1.001)
    zero, one, next_one = float32(0), float32(1), uintp(1)
    for i in range(patch.size):
        if not support[i]:
            continue
        row = to_level[0, 0] * offsets[0, i] + to_level[0, 1] * offsets[1, i] + to_level[0, 2]
        col = to_level[1, 0] * offsets[0, i] + to_level[1, 1] * offsets[1, i] + to_level[1, 2]
        inside = min(row, last_row - row, col, last_col - col)
        row, col = min(max(row, zero), last_row), min(max(col, zero), last_col)
        y, x = uintp(np.int32(row)), uintp(np.int32(col))
        u, v = row - np.floor(row), col - np.floor(col)
        upper = level[y, x] + v * (level[y, x + next_one] - level[y, x])
        lower = level[y + next_one, x] + v * (level[y + next_one, x + next_one] - level[y + next_one, x])
        patch[i] = upper + u * (lower - upper)
        seen[i] = support[i] * min(max(inside + one, zero), one)
        if valid.size:
            seen[i] *= valid[y, x] * valid[y + next_one, x + next_one]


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
    for j in range(count):  # Gaussian elimination of a symmetric matrix, then back substitution
        for k in range(j + 1, count):
            factor = normal[j, k] / normal[j, j]
            for column in range(k, count + 1):
                normal[k, column] -= factor * normal[j, column]
    for j in range(count - 1, -1, -1):
        for k in range(j + 1, count):
            normal[j, count] -= normal[j, k] * normal[k, count]
        normal[j, count] /= normal[j, j]


@kernel
def screen_steps(
    level: Array,
    valid: Array,
    maps: Array,
    anchors: Array,
    template: Array,
    design: Array,
    generators: Array,
    offsets: Array,
    support: Array,
    stride: int,
    enough: float,
    steps: int,
    buffers: tuple[Array, Array, Array, Array, Array, Array, Array],
    agreements: Array,
) -> None:
    """Improve (N, 2, 3) maps from template offsets to a level, in place, and give each an agreement.

    ``anchors`` holds each candidate's anchor, reach and sign; ``generators`` holds the 2 x 3
    displacement that each motion row of the design stands for. An agreement is lessened where the
    support in view sums to less than ``enough``.
    """
    patch, seen, weight, weighted, work, normal, move = buffers
    size, count = patch.size, design.shape[0]
    for n in range(maps.shape[0]):
        to_level, sign, gain = maps[n], anchors[n, 3], 0.0
        for step in range(steps + 1):
            _read(level, valid, to_level, offsets, support, patch, seen)
            total = float32(0)
            for i in range(size):
                patch[i] *= sign
                total += seen[i]
            in_view = min(float(total) / enough, 1.0)
            agreement = local_agreement(template, patch, seen, seen, stride, work)
            agreement *= min(np.sqrt(in_view), (in_view / _HALF_IN_VIEW) ** 2)
            stalled = step > (_ANCHORED if anchors[n, 2] else 0) and agreement < agreements[n] + _PROGRESS
            agreements[n] = agreement
            if step == steps or stalled:
                break
            _weigh(work, seen, gain, weight)
            if anchors[n, 2]:  # trust the anchor's surroundings first, and more of the template each step
                scale = float32(1 / (anchors[n, 2] * _FIRST_REACH * _GROWTH**step) ** 2)
                for i in range(size):
                    down, across = offsets[0, i] - anchors[n, 0], offsets[1, i] - anchors[n, 1]
                    excess = scale * (down * down + across * across)
                    weight[i] /= float32(1) + excess * excess
            _regress(design, work[DETAIL], weight, weighted, normal)
            gain, length = normal[0, count], 0.0
            if gain <= 1e-9:
                agreements[n] = -1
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
                first = twice * (to_level[y, 0] * (1 + d) - to_level[y, 1] * c)
                second = twice * (to_level[y, 1] * (1 + a) - to_level[y, 0] * b)
                to_level[y, 0], to_level[y, 1] = first - to_level[y, 0], second - to_level[y, 1]
                to_level[y, 2] -= half * (first * move[0, 2] + second * move[1, 2])
