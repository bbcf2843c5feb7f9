"""Rough poses in bulk, as proposing makes them and screening refines them.

A candidate's ``agreement`` is the mean local correlation of its detail with the template's, on the
latest grid. Its ``screening`` score adds up the agreements on every grid so far, the finer counting more.
"""

from __future__ import annotations

import math

import numpy as np

from .compiling import kernel
from .types import Array

CANDIDATE = np.dtype(
    [
        ("linear", float, (2, 2)),  # template pixels to image pixels
        ("center", float, 2),
        ("sign", float),  # -1 for reversed contrast
        ("anchor", float, 2),  # the offset in the template near which the pose is known to be good
        ("reach", float),  # and how near, in template pixels; 0 for everywhere
        ("agreement", float),
        ("screening", float),
    ]
)

MOVES = np.array(
    [
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0]],
        [[1, 0, 0], [0, 1, 0]],
        [[1, 0, 0], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0]],
    ],
    float,
)
"""The movements that screening fits, as 2 x 3 maps: two shifts, a turn, a zoom and two stretches."""

SAME_POSE = 0.04
"""Poses whose pixels differ by less than this share of the object's size are one pose."""


def best_first(candidates: Array) -> Array:
    """Sort candidates by their screening scores."""
    return candidates.take((-candidates["screening"]).argsort(kind="stable"))


def joined(*groups: Array) -> Array:
    """Concatenate candidates. As plain numbers that takes a tenth of the time."""
    return np.concatenate([np.ascontiguousarray(each).view(float) for each in groups]).view(CANDIDATE)


def place_all(candidates: Array, offsets: Array) -> Array:
    """Take (2, N) template offsets to (candidates, 2, N) image points."""
    return candidates["linear"] @ offsets + candidates["center"][:, :, None]


@kernel
def _apart(candidates: Array, one: int, others: Array, other: int, rows: int, cols: int) -> float:
    """Return the root mean square distance between two poses' pixels, in sizes of the second."""
    ours, theirs, squares, size = candidates[one], others[other], 0.0, 0.0
    for axis in range(2):
        squares += (ours["center"][axis] - theirs["center"][axis]) ** 2
        for own, length in enumerate((rows, cols)):
            squares += ((ours["linear"][axis, own] - theirs["linear"][axis, own]) * length) ** 2 / 12
            size += (theirs["linear"][axis, own] * length) ** 2 / 2
    return math.sqrt(squares / size) if ours["sign"] == theirs["sign"] else 1e6


@kernel
def _each_apart(candidates: Array, others: Array, rows: int, cols: int) -> Array:
    distances = np.empty(len(candidates))
    for i in range(len(candidates)):
        distances[i] = _apart(candidates, i, others, min(i, len(others) - 1), rows, cols)
    return distances


def apart(candidates: Array, others: Array, shape: tuple[int, int]) -> Array:
    """Return how far each candidate's pixels lie from its partner's, or a lone other's, in sizes of that."""
    return _each_apart(np.ascontiguousarray(candidates), np.ascontiguousarray(others), *shape)


@kernel
def _unrepeated(candidates: Array, by_row: Array, rows: int, cols: int, tolerance: float) -> Array:
    """Each candidate is compared with those near it in ``by_row``, the order of their centers' rows."""
    keep = np.full(len(candidates), True)
    for place, earlier in enumerate(by_row):
        linear, center = candidates[earlier]["linear"], candidates[earlier]["center"]
        down, across = linear[0, 0] ** 2 + linear[1, 0] ** 2, linear[0, 1] ** 2 + linear[1, 1] ** 2
        reach = tolerance * math.sqrt((down * rows**2 + across * cols**2) / 2)
        for way in (-1, 1):
            at = place + way
            while 0 <= at < len(by_row) and abs(candidates[by_row[at]]["center"][0] - center[0]) < reach:
                later = by_row[at]
                if (
                    later > earlier
                    and keep[later]
                    and abs(candidates[later]["center"][1] - center[1]) < reach
                ):
                    keep[later] = _apart(candidates, later, candidates, earlier, rows, cols) >= tolerance
                at += way
    return keep


def distinct(candidates: Array, shape: tuple[int, int], tolerance: float) -> Array:
    """Drop each candidate that differs from an earlier one by less than ``tolerance`` of its size."""
    if len(candidates) < 2:
        return candidates
    by_row = candidates["center"][:, 0].argsort()
    return candidates.compress(_unrepeated(np.ascontiguousarray(candidates), by_row, *shape, tolerance))
